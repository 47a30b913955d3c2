#include "base/str.h"

#include "base/simd.h"

#include <xxhash.h>

static bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

int str_compare_at(const void *a, const void *b) { return str_compare(*(const Str *)a, *(const Str *)b); }

bool str_eq_nocase(Str a, Str b)
{
    if (a.len != b.len)
        return false;
    for (size_t i = 0; i < a.len; i++)
        if (a.ptr[i] != b.ptr[i] && ((a.ptr[i] ^ b.ptr[i]) != 0x20 || (uint8_t)((a.ptr[i] | 0x20) - 'a') >= 26))
            return false;
    return true;
}

// Longer needles are left to memmem(), which is linear on any text.
static bool suits_simd(Str s, Str needle)
{
    return needle.len <= 64 && s.len >= needle.len - 1 + SIMD_BYTES && simd_is_available();
}

// Marks the places from `at` on where the needle's first and last bytes fit.
SIMD static ALWAYS_INLINE Bytes32 ends_fit(const char *at, Str needle, uint8_t fold)
{
    return simd_is(simd_load(at) | fold, (uint8_t)needle.ptr[0] | fold) &
           simd_is(simd_load(at + needle.len - 1) | fold, (uint8_t)needle.ptr[needle.len - 1] | fold);
}

SIMD static ALWAYS_INLINE const char *find_by_ends(Str s, Str needle, bool nocase)
{
    uint8_t fold = nocase ? 0x20 : 0;
    const char *final = str_end(s) - (needle.len - 1) - SIMD_BYTES;
    for (const char *at = s.ptr;; at += SIMD_BYTES) {
        while (final - at >= 64 && !simd_bits(ends_fit(at, needle, fold) | ends_fit(at + SIMD_BYTES, needle, fold)))
            at += 64;
        at = MIN(at, final);
        for (uint32_t places = simd_bits(ends_fit(at, needle, fold)); places; places &= places - 1) {
            Str place = {at + __builtin_ctz(places), needle.len};
            if (nocase ? str_eq_nocase(place, needle) : str_eq(place, needle))
                return place.ptr;
        }
        if (at == final)
            return NULL;
    }
}

SIMD static const char *find_exactly(Str s, Str needle) { return find_by_ends(s, needle, false); }
SIMD static const char *find_nocase(Str s, Str needle) { return find_by_ends(s, needle, true); }

const char *str_find(Str s, Str needle)
{
    if (needle.len == 0)
        return s.ptr ? s.ptr : "";
    if (suits_simd(s, needle))
        return find_exactly(s, needle);
    return s.len < needle.len ? NULL : memmem(s.ptr, s.len, needle.ptr, needle.len);
}

bool str_may_hold(Str s, Str word)
{
    if (suits_simd(s, word))
        return find_nocase(s, word);
    for (size_t at = 0; at + word.len <= s.len; at++)
        if (at == SIMD_BYTES ||
            (((s.ptr[at] ^ word.ptr[0]) & ~0x20) == 0 && str_eq_nocase((Str){s.ptr + at, word.len}, word)))
            return true;
    return false;
}

Str str_trim(Str s)
{
    while (s.len > 0 && is_space(s.ptr[0]))
        s = str_skip(s, 1);
    while (s.len > 0 && is_space(s.ptr[s.len - 1]))
        s.len--;
    return s;
}

bool str_consume(Str *s, Str prefix)
{
    if (!str_starts_with(*s, prefix))
        return false;
    *s = str_skip(*s, prefix.len);
    return true;
}

bool str_next(Str *rest, char separator, Str *piece)
{
    if (rest->len == 0)
        return false;
    const char *at = memchr(rest->ptr, separator, rest->len);
    *piece = at ? str_span(rest->ptr, at) : *rest;
    *rest = str_skip(*rest, piece->len + 1);
    return true;
}

bool str_next_word(Str *rest, Str *word)
{
    Str text = str_trim(*rest);
    size_t len = 0;
    while (len < text.len && !is_space(text.ptr[len]))
        len++;
    *word = str_take(text, len);
    *rest = str_skip(text, len);
    return len > 0;
}

uint64_t str_hash(Str s) { return XXH3_64bits(s.ptr, s.len); }

bool str_has_word(Str words, Str word)
{
    for (Str each; str_next_word(&words, &each);)
        if (str_eq(each, word))
            return true;
    return false;
}
