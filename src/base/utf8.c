#include "base/utf8.h"

#include "base/simd.h"

size_t utf8_decode(Str text, uint32_t *code)
{
    const unsigned char *bytes = (const unsigned char *)text.ptr;
    unsigned lead = bytes[0];
    *code = lead < 0x80 ? lead : UTF8_INVALID;
    if (lead < 0xc2 || lead > 0xf4)
        return 1;

    // The second byte's range rules out overlong forms, surrogates and anything above U+10FFFF.
    unsigned low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    unsigned high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    size_t len = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    uint32_t sum = lead & (0x7fU >> len);
    for (size_t i = 1; i < len; i++, low = 0x80, high = 0xbf) {
        if (i == text.len || bytes[i] < low || bytes[i] > high)
            return i;
        sum = sum << 6 | (bytes[i] & 0x3f);
    }
    *code = sum;
    return len;
}

void utf8_encode(Buf *out, uint32_t code)
{
    static const unsigned char leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t len = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    char *bytes = buf_reserve(out, len);
    for (size_t i = len - 1; i > 0; i--, code >>= 6)
        bytes[i] = (char)(0x80 | (code & 0x3f));
    bytes[0] = (char)(leads[len] | code);
    out->len += len;
}

SIMD static size_t ascii_ahead(Str text)
{
    size_t len = 0;
    while (len + 64 <= text.len && !simd_bits(simd_load(text.ptr + len) | simd_load(text.ptr + len + SIMD_BYTES)))
        len += 64;
    return len;
}

size_t utf8_ascii_prefix(Str text)
{
    size_t len = text.len >= 64 && simd_is_available() ? ascii_ahead(text) : 0;
    while (len + 8 <= text.len && !(load_u64(text.ptr + len) & 0x8080808080808080U))
        len += 8;
    while (len < text.len && (unsigned char)text.ptr[len] < 0x80)
        len++;
    return len;
}

static bool is_continuation(char byte) { return (byte & 0xc0) == 0x80; }

// What can be wrong with two bytes in a row. Each fault is a set of upper halves and one of lower halves for the first
// byte, and a set of upper halves for the second, so three lookups find them all. The idea is Keiser and Lemire's.
SIMD static Bytes32 faults_of_pairs(Bytes32 first, Bytes32 second)
{
    enum {
        CUT = 1 << 0,       // c0..ff, and no continuation
        STRAY = 1 << 1,     // 00..7f 80..bf
        LONG_2 = 1 << 2,    // c0..c1 80..bf
        LONG_3 = 1 << 3,    // e0     80..9f
        SURROGATE = 1 << 4, // ed     a0..bf
        LONG_4 = 1 << 5,    // f0     80..8f, and f5..ff 80..8f too
        LARGE = 1 << 6,     // f4..ff 90..bf
        TWICE = 1 << 7,     // 80..bf 80..bf, which is right for a third or fourth byte
        ANY = CUT | STRAY | TWICE,
        BEYOND = ANY | LONG_4 | LARGE,
        TAIL = STRAY | TWICE | LONG_2,
    };
    // clang-format off
    static const uint8_t by_first_upper[] = {
        STRAY, STRAY, STRAY, STRAY, STRAY, STRAY, STRAY, STRAY,
        TWICE, TWICE, TWICE, TWICE, CUT | LONG_2, CUT, CUT | LONG_3 | SURROGATE, CUT | LONG_4 | LARGE};
    static const uint8_t by_first_lower[] = {
        ANY | LONG_2 | LONG_3 | LONG_4, ANY | LONG_2, ANY, ANY, ANY | LARGE, BEYOND, BEYOND, BEYOND,
        BEYOND, BEYOND, BEYOND, BEYOND, BEYOND, BEYOND | SURROGATE, BEYOND, BEYOND};
    static const uint8_t by_second_upper[] = {
        CUT, CUT, CUT, CUT, CUT, CUT, CUT, CUT,
        TAIL | LONG_3 | LONG_4, TAIL | LONG_3 | LARGE, TAIL | SURROGATE | LARGE, TAIL | SURROGATE | LARGE,
        CUT, CUT, CUT, CUT};
    // clang-format on
    return simd_look_up(by_first_upper, first >> 4) & simd_look_up(by_first_lower, first & 15) &
           simd_look_up(by_second_upper, second >> 4);
}

// Judges each byte by the three before it, which must exist. Returns the start of a character, up to which all is
// valid.
SIMD static const char *skip_valid(const char *start, const char *end)
{
    const char *at = start;
    for (; end - at >= SIMD_BYTES; at += SIMD_BYTES) {
        Bytes32 is_late = simd_between(simd_load(at - 2), 0xe0, 0xff) | simd_between(simd_load(at - 3), 0xf0, 0xff);
        if (~simd_bits((Bytes32)(faults_of_pairs(simd_load(at - 1), simd_load(at)) == (is_late & 0x80))))
            break;
    }
    while (at > start && is_continuation(*--at))
        continue;
    return at;
}

static size_t valid_prefix(Str text)
{
    Str rest = text;
    bool may_leap = simd_is_available();
    while ((rest = str_skip(rest, utf8_ascii_prefix(rest))).len > 0) {
        if (may_leap && rest.ptr - text.ptr >= 3) {
            rest = str_span(skip_valid(rest.ptr, str_end(rest)), str_end(rest));
            may_leap = false;
        }
        uint32_t code;
        size_t len = utf8_decode(rest, &code);
        if (code == UTF8_INVALID)
            break;
        rest = str_skip(rest, len);
    }
    return text.len - rest.len;
}

bool utf8_is_valid(Str text) { return valid_prefix(text) == text.len; }

SIMD static size_t count_ahead(Str text, size_t limit, size_t *count)
{
    size_t len = 0, seen = 0;
    for (; len + SIMD_BYTES <= text.len && seen + SIMD_BYTES <= limit; len += SIMD_BYTES)
        seen += (size_t)__builtin_popcount(~simd_bits(simd_between(simd_load(text.ptr + len), 0x80, 0xbf)));
    *count = seen;
    return len;
}

Utf8Prefix utf8_take(Str text, size_t characters)
{
    size_t count = 0, len = simd_is_available() ? count_ahead(text, characters, &count) : 0;
    for (; len < text.len && (count < characters || is_continuation(text.ptr[len])); len++)
        count += !is_continuation(text.ptr[len]);
    return (Utf8Prefix){str_take(text, len), count};
}

Str utf8_lossy(Arena *arena, Str text)
{
    size_t valid = valid_prefix(text);
    if (valid == text.len)
        return text;
    Buf out = {.arena = arena};
    buf_reserve(&out, text.len + text.len / 16); // as bad bytes are mostly few
    for (; valid < text.len; valid = valid_prefix(text)) {
        buf_add(&out, str_take(text, valid));
        utf8_encode(&out, UTF8_REPLACEMENT);
        uint32_t code;
        text = str_skip(text, valid + utf8_decode(str_skip(text, valid), &code));
    }
    buf_add(&out, text);
    return buf_str(&out);
}
