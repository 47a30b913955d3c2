#include "base/encoding.h"

#include "base/simd.h"

#include <pthread.h>

#define ALPHANUMERICS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
static const char *const alphabets[] = {ALPHANUMERICS "+/", ALPHANUMERICS "-_"};

// From a character to its value, or to -1.
static int8_t sextets[2][256], nibbles[256];

static void fill_tables(void)
{
    memset(sextets, -1, sizeof sextets);
    for (size_t i = 0; i < 128; i++)
        sextets[i / 64][(uint8_t)alphabets[i / 64][i % 64]] = (int8_t)(i % 64);
    for (size_t i = 0; i < 256; i++)
        nibbles[i] = (int8_t)(digit_value((char)i) < 16 ? (int)digit_value((char)i) : -1);
}

static void need_tables(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_tables);
}

typedef uint8_t Bytes16 __attribute__((vector_size(SIMD_BYTES / 2)));

// Each of the functions named "ahead" returns how much of its input it has dealt with.
SIMD static size_t hex_encode_ahead(char *out, Str bytes)
{
    size_t done = 0;
    for (Bytes16 some; done + sizeof some <= bytes.len; done += sizeof some) {
        memcpy(&some, bytes.ptr + done, sizeof some);
        Pairs16 wide = __builtin_convertvector(some, Pairs16);
        Bytes32 values = (Bytes32)(wide >> 4 | (wide & 15) << 8);
        simd_store(out + 2 * done, values + '0' + (simd_between(values, 10, 15) & ('a' - 10 - '0')));
    }
    return done;
}

SIMD static size_t hex_decode_ahead(char *out, Str text)
{
    size_t done = 0;
    for (; done + SIMD_BYTES <= text.len; done += SIMD_BYTES) {
        Bytes32 digits = simd_load(text.ptr + done), is_letter = simd_between(digits | 0x20, 'a', 'f');
        if (~simd_bits(is_letter | simd_between(digits, '0', '9')))
            break;
        Pairs16 values = (Pairs16)((digits & 15) + (is_letter & 9));
        Bytes16 bytes = __builtin_convertvector(values << 4 | values >> 8, Bytes16);
        memcpy(out + done / 2, &bytes, sizeof bytes);
    }
    return done;
}

void hex_encode(Buf *out, Str bytes)
{
    char *at = buf_reserve(out, bytes.len * 2);
    for (size_t i = simd_is_available() ? hex_encode_ahead(at, bytes) : 0; i < bytes.len; i++) {
        uint8_t byte = (uint8_t)bytes.ptr[i];
        at[2 * i] = "0123456789abcdef"[byte >> 4];
        at[2 * i + 1] = "0123456789abcdef"[byte & 15];
    }
    out->len += bytes.len * 2;
}

bool hex_decode(Buf *out, Str text)
{
    need_tables();
    char *at = buf_reserve(out, text.len / 2);
    const uint8_t *digits = (const uint8_t *)text.ptr;
    int all = 0;
    for (size_t i = simd_is_available() ? hex_decode_ahead(at, text) : 0; i + 1 < text.len; i += 2) {
        int byte = nibbles[digits[i]] * 16 | nibbles[digits[i + 1]];
        at[i / 2] = (char)byte;
        all |= byte;
    }
    out->len += text.len / 2;
    return all >= 0 && text.len % 2 == 0;
}

static inline void encode_three(char *at, const uint8_t *in, const char *digits)
{
    uint32_t bits = (uint32_t)(in[0] << 16 | in[1] << 8 | in[2]);
    at[0] = digits[bits >> 18];
    at[1] = digits[bits >> 12 & 63];
    at[2] = digits[bits >> 6 & 63];
    at[3] = digits[bits & 63];
}

SIMD static size_t base64_encode_ahead(char *out, Str bytes, const char *digits)
{
    // What to add to a value, by its class: 0 for upper case, 1 for lower case, and one more for each value from 52 on.
    uint8_t to_digit[16] = {'A', 'a' - 26};
    for (size_t value = 52; value < 64; value++)
        to_digit[value - 50] = (uint8_t)((uint8_t)digits[value] - value);
    size_t done = 0;
    for (; done + SIMD_BYTES <= bytes.len; done += 24, out += SIMD_BYTES) {
        Bytes32 in = simd_load(bytes.ptr + done);
        // Each half of a word gets the two bytes that hold two values, and a multiplier is its own shift.
        Pairs16 bits = (Pairs16)__builtin_shufflevector(in, in, 1, 0, 2, 1, 4, 3, 5, 4, 7, 6, 8, 7, 10, 9, 11, 10, 13,
                                                        12, 14, 13, 16, 15, 17, 16, 19, 18, 20, 19, 22, 21, 23, 22);
        bits *= (Pairs16){1, 16, 1, 16, 1, 16, 1, 16, 1, 16, 1, 16, 1, 16, 1, 16};
        Bytes32 values = (Bytes32)(bits >> 10 | (bits << 4 & 63 << 8));
        Bytes32 classes = ((Bytes32)((Signed32)values > 51) & (values - 51)) - (Bytes32)((Signed32)values > 25);
        simd_store(out, values + simd_look_up(to_digit, classes));
    }
    return done;
}

void base64_encode(Buf *out, Str bytes, Base64Alphabet alphabet, bool padded)
{
    char *start = buf_reserve(out, bytes.len / 3 * 4 + 4);
    size_t left = bytes.len % 3, whole = bytes.len - left;
    size_t done =
        bytes.len >= SIMD_BYTES && simd_is_available() ? base64_encode_ahead(start, bytes, alphabets[alphabet]) : 0;
    char *at = start + done / 3 * 4;
    for (size_t i = done; i < whole; i += 3, at += 4)
        encode_three(at, (const uint8_t *)bytes.ptr + i, alphabets[alphabet]);
    if (left > 0) {
        uint8_t last[3] = {(uint8_t)bytes.ptr[whole], left == 2 ? (uint8_t)bytes.ptr[whole + 1] : 0};
        encode_three(at, last, alphabets[alphabet]);
        memset(at + left + 1, '=', 3 - left);
        at += padded ? 4 : left + 1;
    }
    out->len += (size_t)(at - start);
}

// Negative if a character is not of the alphabet.
static inline int decode_four(char *at, const uint8_t *in, const int8_t *values)
{
    int bits = values[in[0]] * (1 << 18) | values[in[1]] * (1 << 12) | values[in[2]] * (1 << 6) | values[in[3]];
    at[0] = (char)(bits >> 16);
    at[1] = (char)(bits >> 8);
    at[2] = (char)bits;
    return bits;
}

// Writes eight bytes too many.
SIMD static size_t base64_decode_ahead(char *out, Str text, const char *digits)
{
    static const uint8_t to_value[16] = {[3] = 52 - '0',
                                         (uint8_t) - 'A',
                                         (uint8_t) - 'A',
                                         (uint8_t)(26 - 'a'),
                                         (uint8_t)(26 - 'a')}; // by the upper half
    uint8_t digit_62 = (uint8_t)digits[62], digit_63 = (uint8_t)digits[63];
    size_t done = 0;
    for (; done + SIMD_BYTES <= text.len; done += SIMD_BYTES, out += 24) {
        Bytes32 in = simd_load(text.ptr + done), is_62 = simd_is(in, digit_62), is_63 = simd_is(in, digit_63);
        if (~simd_bits(simd_between(in | 0x20, 'a', 'z') | simd_between(in, '0', '9') | is_62 | is_63))
            break;
        // The last two digits become 0xff first, whatever they are.
        Pairs16 values = (Pairs16)((((in + simd_look_up(to_value, in >> 4)) | is_62 | is_63) + is_62) & 63);
        Words8 halves = (Words8)((values << 6 | values >> 8) & 0xfff);
        Bytes32 bits = (Bytes32)(halves << 12 | halves >> 16);
        simd_store(out, __builtin_shufflevector(bits, bits, 2, 1, 0, 6, 5, 4, 10, 9, 8, 14, 13, 12, 18, 17, 16, 22, 21,
                                                20, 26, 25, 24, 30, 29, 28, 0, 0, 0, 0, 0, 0, 0, 0));
    }
    return done;
}

bool base64_decode(Buf *out, Str text, Base64Alphabet alphabet)
{
    need_tables();
    size_t len = text.len;
    while (len > 0 && text.ptr[len - 1] == '=')
        len--;
    size_t left = len % 4, whole = len - left;
    if (left == 1 || (len == 0 && text.len > 0))
        return false;
    char *start = buf_reserve(out, whole / 4 * 3 + 8);
    size_t done = simd_is_available() ? base64_decode_ahead(start, str_take(text, whole), alphabets[alphabet]) : 0;
    char *at = start + done / 4 * 3;
    int all = 0;
    for (size_t i = done; i < whole; i += 4, at += 3)
        all |= decode_four(at, (const uint8_t *)text.ptr + i, sextets[alphabet]);
    out->len += len * 3 / 4;
    if (left == 0)
        return all >= 0;
    uint8_t last[4] = {'A', 'A', 'A', 'A'};
    memcpy(last, text.ptr + whole, left);
    all |= decode_four(at, last, sextets[alphabet]);
    return all >= 0 && at[left - 1] == 0; // spare bits must be zero
}

void percent_encode(Buf *out, Str bytes, const char *also)
{
    bool is_listed[128] = {[0x7f] = true};
    for (; *also; also++)
        is_listed[*also & 0x7f] = true;
    char *start = buf_reserve(out, bytes.len * 3), *at = start;
    for (size_t i = 0; i < bytes.len; i++) {
        uint8_t byte = (uint8_t)bytes.ptr[i];
        if (byte >= ' ' && byte < 0x80 && !is_listed[byte]) {
            *at++ = (char)byte;
            continue;
        }
        *at++ = '%';
        *at++ = "0123456789ABCDEF"[byte >> 4];
        *at++ = "0123456789ABCDEF"[byte & 15];
    }
    out->len += (size_t)(at - start);
}

Str percent_decode(Arena *arena, Str text)
{
    if (text.len == 0 || !memchr(text.ptr, '%', text.len))
        return text;
    char *start = arena_alloc(arena, text.len), *at = start;
    for (const char *in = text.ptr, *end = str_end(text); in < end; in++) {
        if (*in == '%' && end - in > 2 && (digit_value(in[1]) | digit_value(in[2])) < 16) {
            *at++ = (char)(digit_value(in[1]) << 4 | digit_value(in[2]));
            in += 2;
        } else {
            *at++ = *in;
        }
    }
    return str_span(start, at);
}
