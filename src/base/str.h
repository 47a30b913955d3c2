// str.h: a borrowed run of bytes. It may hold NUL or bad UTF-8, and is not terminated.
#pragma once

#include "base/common.h"

typedef struct {
    const char *ptr;
    size_t len;
} Str;

#define STR_INIT(literal)                  \
    {                                      \
        "" literal, sizeof("" literal) - 1 \
    }
#define STR(literal) ((Str)STR_INIT(literal))
// The two arguments of printf's "%.*s".
#define STR_ARG(s) (int)(s).len, (s).len ? (s).ptr : ""

static inline Str str_of(const char *terminated) { return (Str){terminated, strlen(terminated)}; }
static inline Str str_span(const char *from, const char *to) { return (Str){from, (size_t)(to - from)}; }
static inline const char *str_end(Str s) { return s.len ? s.ptr + s.len : s.ptr; }

// The first `count` bytes, and all but those; both stop at the end of the text.
static inline Str str_take(Str s, size_t count) { return (Str){s.ptr, MIN(count, s.len)}; }
static inline Str str_skip(Str s, size_t count) { return str_span(str_end(str_take(s, count)), str_end(s)); }

// Keys and tag values are short, and for them two overlapping loads beat a call to memcmp().
static inline bool str_eq(Str a, Str b)
{
    size_t n = a.len;
    if (n != b.len)
        return false;
    if (n > 16)
        return memcmp(a.ptr, b.ptr, n) == 0;
    if (n >= 8)
        return load_u64(a.ptr) == load_u64(b.ptr) && load_u64(a.ptr + n - 8) == load_u64(b.ptr + n - 8);
    if (n >= 4)
        return load_u32(a.ptr) == load_u32(b.ptr) && load_u32(a.ptr + n - 4) == load_u32(b.ptr + n - 4);
    return n == 0 || (a.ptr[0] == b.ptr[0] && a.ptr[n / 2] == b.ptr[n / 2] && a.ptr[n - 1] == b.ptr[n - 1]);
}

static inline bool str_is(Str s, const char *terminated) { return str_eq(s, str_of(terminated)); }
static inline bool str_starts_with(Str s, Str prefix) { return str_eq(str_take(s, prefix.len), prefix); }
static inline bool str_ends_with(Str s, Str end)
{
    return s.len >= end.len && str_eq(str_skip(s, s.len - end.len), end);
}

// Bytewise order, as a negative number, zero or a positive number.
static inline int str_compare(Str a, Str b)
{
    size_t common = MIN(a.len, b.len);
    if (common > 0 && a.ptr[0] != b.ptr[0])
        return (unsigned char)a.ptr[0] - (unsigned char)b.ptr[0];
    int order = common ? memcmp(a.ptr, b.ptr, common) : 0;
    return order ? order : (a.len > b.len) - (a.len < b.len);
}

int str_compare_at(const void *a, const void *b); // for qsort(), on items that start with a Str

bool str_eq_nocase(Str a, Str b);        // ASCII letters only
const char *str_find(Str s, Str needle); // NULL if absent
Str str_trim(Str s);                     // of ASCII white space

// A quick test, which is false only if the text lacks the word in any ASCII letter case. The word is not empty.
bool str_may_hold(Str s, Str word);

// Removes `prefix` from the front of *s, if it is there.
bool str_consume(Str *s, Str prefix);

// Takes the text up to the next `separator`, or else to the end, from *rest. False once *rest is empty, so a final
// separator adds no empty piece: for (Str line; str_next(&text, '\n', &line);)
bool str_next(Str *rest, char separator, Str *piece);

// The same for words between runs of ASCII white space.
bool str_next_word(Str *rest, Str *word);

bool str_has_word(Str words, Str word);

uint64_t str_hash(Str s);

// A hash of the length and the two ends alone, for caches that check their hits and can afford a collision.
static inline uint64_t str_sketch(Str s)
{
    uint64_t head = 0, tail = 0;
    if (s.len >= 8) {
        head = load_u64(s.ptr);
        tail = load_u64(s.ptr + s.len - 8);
    } else if (s.len >= 4) {
        head = load_u32(s.ptr);
        tail = load_u32(s.ptr + s.len - 4);
    } else if (s.len > 0) {
        head = (uint64_t)(uint8_t)s.ptr[0] << 8 | (uint8_t)s.ptr[s.len / 2];
        tail = (uint8_t)s.ptr[s.len - 1];
    }
    unsigned __int128 product =
        (unsigned __int128)(head ^ 0x9e3779b97f4a7c15U) * ((tail ^ 0xd1b54a32d192ed03U) + s.len);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}
