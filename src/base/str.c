#include "base/str.h"

#include <ctype.h>
#include <xxhash.h>

// millrace never leaves the "C" locale for character classes, so <ctype.h> means ASCII.
static bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

int str_compare_at(const void *a, const void *b) { return str_compare(*(const Str *)a, *(const Str *)b); }

bool str_eq_nocase(Str a, Str b)
{
    if (a.len != b.len)
        return false;
    for (size_t i = 0; i < a.len; i++)
        if (tolower((unsigned char)a.ptr[i]) != tolower((unsigned char)b.ptr[i]))
            return false;
    return true;
}

const char *str_find(Str s, Str needle)
{
    if (needle.len == 0)
        return s.ptr ? s.ptr : "";
    return s.len < needle.len ? NULL : memmem(s.ptr, s.len, needle.ptr, needle.len);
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
