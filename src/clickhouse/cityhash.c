// The algorithm is Geoff Pike's and Jyrki Alakuijala's. Its steps have no meaning beyond mixing bits, so neither
// have the names here.
#include "clickhouse/cityhash.h"

static const uint64_t K0 = 0xc3a5c85c97cb3127U, K1 = 0xb492b66fbe98f273U;
static const uint64_t K2 = 0x9ae16a3b2f90404fU, K3 = 0xc949d7c7509e6557U;

static uint64_t rotate(uint64_t word, size_t bits) { return word >> bits | word << (64 - bits); }
static uint64_t fold(uint64_t word) { return word ^ word >> 47; }
static uint64_t scramble(uint64_t word) { return fold(word * K1) * K1; }

uint64_t city_join(uint64_t u, uint64_t v)
{
    const uint64_t factor = 0x9ddfea08eb382d69U;
    return fold((v ^ fold((u ^ v) * factor)) * factor) * factor;
}

static uint64_t hash_up_to_16(const char *s, size_t len)
{
    if (len > 8) {
        uint64_t last = load_u64(s + len - 8);
        return city_join(load_u64(s), rotate(last + len, len)) ^ last;
    }
    if (len >= 4)
        return city_join(len + ((uint64_t)load_u32(s) << 3), load_u32(s + len - 4));
    if (len == 0)
        return K2;
    const uint8_t *bytes = (const uint8_t *)s;
    uint64_t y = bytes[0] + ((uint64_t)bytes[len / 2] << 8), z = len + ((uint64_t)bytes[len - 1] << 2);
    return fold(y * K2 ^ z * K3) * K2;
}

static Hash128 hash_below_128(const char *s, size_t len, uint64_t a, uint64_t b)
{
    uint64_t c, d;
    if (len <= 16) {
        a = scramble(a);
        c = b * K1 + hash_up_to_16(s, len);
        d = fold(a + (len >= 8 ? load_u64(s) : c));
    } else {
        c = city_join(load_u64(s + len - 8) + K1, a);
        d = city_join(b + len, c + load_u64(s + len - 16));
        a += d;
        for (size_t at = 0; at + 16 < len; at += 16) {
            a = (a ^ scramble(load_u64(s + at))) * K1;
            c = (c ^ scramble(load_u64(s + at + 8))) * K1;
            b ^= a;
            d ^= c;
        }
    }
    a = city_join(a, c);
    b = city_join(d, b);
    return (Hash128){a ^ b, city_join(b, a)};
}

static inline Hash128 absorb_32(const char *s, uint64_t a, uint64_t b)
{
    uint64_t first = a + load_u64(s), three = first + load_u64(s + 8) + load_u64(s + 16), last = load_u64(s + 24);
    return (Hash128){three + last, rotate(b + first + last, 21) + rotate(three, 44) + first};
}

typedef struct {
    uint64_t x, y, z;
    Hash128 v, w;
} Mixer;

static ALWAYS_INLINE Mixer absorb_64s(Mixer m, const char *at, const char *end)
{
    for (; at < end; at += 64) {
        uint64_t next_z = rotate(m.x + m.y + m.v.low + load_u64(at + 16), 37) * K1 ^ m.w.high;
        m.y = rotate(m.y + m.v.high + load_u64(at + 48), 42) * K1 ^ m.v.low;
        m.x = rotate(m.z ^ m.w.low, 33);
        m.z = next_z;
        m.v = absorb_32(at, m.v.high * K1, m.z + m.w.low);
        m.w = absorb_32(at + 32, m.x + m.w.high, m.y);
    }
    return m;
}

static Hash128 hash_seeded(const char *s, size_t len, uint64_t x, uint64_t y)
{
    if (len < 128)
        return hash_below_128(s, len, x, y);

    uint64_t z = len * K1;
    Hash128 v, w = {rotate(y + z, 35) * K1 + x, rotate(x + load_u64(s + 88), 53) * K1};
    v.low = rotate(y ^ K1, 49) * K1 + load_u64(s);
    v.high = rotate(v.low, 42) * K1 + load_u64(s + 8);

    const char *tail = s + len / 128 * 128;
    Mixer m = absorb_64s((Mixer){x, y, z, v, w}, s, tail);
    v = m.v;
    w = m.w;
    y = m.y + rotate(w.low, 37) * K0 + m.z;
    x = m.x + rotate(v.low + m.z, 49) * K0;

    // From the end backwards; the last piece may reach into bytes that were hashed above.
    for (const char *at = s + len; at > tail;) {
        at -= 32;
        y = rotate(y - x, 42) * K0 + v.high;
        w.low += load_u64(at + 16);
        x = rotate(x, 49) * K0 + w.low;
        w.low += v.low;
        v = absorb_32(at, v.low, v.high);
    }
    x = city_join(x, v.low);
    y = city_join(y, w.low);
    return (Hash128){city_join(x + v.high, w.high) + y, city_join(x + w.high, y + v.high)};
}

Hash128 city_hash128(Str bytes)
{
    const char *s = bytes.ptr;
    size_t len = bytes.len;
    if (len >= 16)
        return hash_seeded(s + 16, len - 16, load_u64(s) ^ K3, load_u64(s + 8));
    if (len >= 8)
        return hash_seeded(s, 0, load_u64(s) ^ len * K0, load_u64(s + len - 8) ^ K1);
    return hash_seeded(s, len, K0, K1);
}

static uint64_t hash_up_to_32(const char *s, size_t len)
{
    uint64_t a = load_u64(s) * K1, b = load_u64(s + 8), c = load_u64(s + len - 8) * K2, d = load_u64(s + len - 16) * K0;
    return city_join(rotate(a - b, 43) + rotate(c, 30) + d, a + rotate(b ^ K3, 20) - c + len);
}

static Hash128 absorb_half(const char *s, uint64_t a, uint64_t z)
{
    uint64_t two = a + load_u64(s + 8), three = two + load_u64(s + 16);
    return (Hash128){three + z, rotate(a + z, 52) + rotate(three, 31) + rotate(a, 37) + rotate(two, 7)};
}

static uint64_t hash_up_to_64(const char *s, size_t len)
{
    const char *tail = s + len - 32;
    Hash128 v = absorb_half(s, load_u64(s) + (len + load_u64(tail + 16)) * K0, load_u64(s + 24));
    Hash128 w = absorb_half(tail, load_u64(s + 16) + load_u64(tail), load_u64(tail + 24));
    return fold(fold((v.low + w.high) * K2 + (w.low + v.high) * K0) * K0 + v.high) * K2;
}

uint64_t city_hash64(Str bytes)
{
    const char *s = bytes.ptr;
    size_t len = bytes.len;
    if (len <= 64)
        return (len <= 16 ? hash_up_to_16 : len <= 32 ? hash_up_to_32 : hash_up_to_64)(s, len);

    uint64_t y = load_u64(s + len - 16) ^ K1, z = load_u64(s + len - 56) ^ K0;
    Mixer m = {.v = absorb_32(s + len - 64, len, y), .w = absorb_32(s + len - 32, len * K1, K0)};
    m.z = z + fold(m.v.high) * K1;
    m.x = rotate(m.z + load_u64(s), 39) * K1;
    m.y = rotate(y, 33) * K1;
    m = absorb_64s(m, s, s + (len - 1) / 64 * 64);
    return city_join(city_join(m.v.low, m.w.low) + fold(m.y) * K1 + m.z, city_join(m.v.high, m.w.high) + m.x);
}
