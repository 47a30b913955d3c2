#include "base/encoding.h"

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

void hex_encode(Buf *out, Str bytes)
{
    char *at = buf_reserve(out, bytes.len * 2);
    for (size_t i = 0; i < bytes.len; i++) {
        uint8_t byte = (uint8_t)bytes.ptr[i];
        *at++ = "0123456789abcdef"[byte >> 4];
        *at++ = "0123456789abcdef"[byte & 15];
    }
    out->len += bytes.len * 2;
}

bool hex_decode(Buf *out, Str text)
{
    need_tables();
    char *at = buf_reserve(out, text.len / 2);
    const uint8_t *digits = (const uint8_t *)text.ptr;
    int all = 0;
    for (size_t i = 0; i + 1 < text.len; i += 2) {
        int byte = nibbles[digits[i]] * 16 | nibbles[digits[i + 1]];
        *at++ = (char)byte;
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

void base64_encode(Buf *out, Str bytes, Base64Alphabet alphabet, bool padded)
{
    char *start = buf_reserve(out, bytes.len / 3 * 4 + 4), *at = start;
    size_t left = bytes.len % 3, whole = bytes.len - left;
    for (size_t i = 0; i < whole; i += 3, at += 4)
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

bool base64_decode(Buf *out, Str text, Base64Alphabet alphabet)
{
    need_tables();
    size_t len = text.len;
    while (len > 0 && text.ptr[len - 1] == '=')
        len--;
    size_t left = len % 4, whole = len - left;
    if (left == 1 || (len == 0 && text.len > 0))
        return false;
    char *at = buf_reserve(out, whole / 4 * 3 + 3);
    int all = 0;
    for (size_t i = 0; i < whole; i += 4, at += 3)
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
