// scan.h: small steps for reading text by hand. Each takes from the front of *rest, and only if it succeeds.
#pragma once

#include "base/number.h"

static inline bool is_blank(char c) { return c == ' ' || c == '\t'; }
static inline bool is_white(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
static inline bool is_letter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }
static inline bool is_word_char(char c) { return is_letter(c) || is_digit(c) || c == '_'; }
static inline bool is_visible(char c) { return (unsigned char)c > ' ' || !is_white(c); }

static inline bool next_is(Str rest, char c) { return rest.len > 0 && rest.ptr[0] == c; }

// There must be that many.
static inline Str scan_bytes(Str *rest, size_t count)
{
    Str taken = {rest->ptr, count};
    *rest = (Str){str_end(taken), rest->len - count};
    return taken;
}

static inline bool scan_char(Str *rest, char c) { return next_is(*rest, c) && scan_bytes(rest, 1).len; }

static inline Str scan_while(Str *rest, bool (*belongs)(char))
{
    size_t len = 0;
    while (len < rest->len && belongs(rest->ptr[len]))
        len++;
    return scan_bytes(rest, len);
}

// Takes all before the first of the bytes in `stops`, or else everything.
static inline Str scan_before_any(Str *rest, const char *stops)
{
    uint64_t set[4] = {0};
#pragma GCC unroll 8
    for (size_t i = 0; i < strlen(stops); i++)
        set[(uint8_t)stops[i] / 64] |= UINT64_C(1) << (uint8_t)stops[i] % 64;
    size_t len = 0;
    while (len < rest->len && !(set[(uint8_t)rest->ptr[len] / 64] >> (uint8_t)rest->ptr[len] % 64 & 1))
        len++;
    return scan_bytes(rest, len);
}

static inline const char *scan_find(Str text, char c) { return text.len ? memchr(text.ptr, c, text.len) : NULL; }

// Takes all up to the next `end`, which must be there, and drops that too.
static inline bool scan_through(Str *rest, char end, Str *before)
{
    const char *at = scan_find(*rest, end);
    if (!at)
        return false;
    *before = scan_bytes(rest, (size_t)(at - rest->ptr));
    return scan_char(rest, end);
}

// The same, passing over any byte that follows a backslash. The backslashes stay in `before`.
static inline bool scan_through_unescaped(Str *rest, char end, Str *before)
{
    for (size_t i = 0; i < rest->len; i += rest->ptr[i] == '\\' ? 2 : 1) {
        if (rest->ptr[i] == end) {
            *before = scan_bytes(rest, i);
            return scan_char(rest, end);
        }
    }
    return false;
}

// One or more digits that make a number no larger than `max`.
static inline bool scan_number(Str *rest, uint32_t max, int64_t *number)
{
    size_t len = 0;
    for (*number = 0; len < rest->len && is_digit(rest->ptr[len]) && *number <= max; len++)
        *number = *number * 10 + (rest->ptr[len] - '0');
    return *number <= max && scan_bytes(rest, len).len;
}

// Resolves backslashes. `pairs` lists each byte that may follow one and then what it stands for: "n\n\\\\". Other
// backslashes stay. Text without any is not copied.
Str text_unescape(Arena *arena, Str text, const char *pairs);

// 1 to 12 for an English month, whole or as its first three letters, in any case; otherwise zero.
int month_of_name(Str name);

// For logs that give no year: this one, or the last for a December line that is read in January.
int32_t year_of_month(int month);
