#include "base/unicode.h"

#include <unicase.h>
#include <unictype.h>
#include <unigbrk.h>

// Flips the case of the 26 letters from `first` on, eight bytes at a time.
static Str flip_ascii(Arena *arena, Str text, char first)
{
    const uint64_t ones = 0x0101010101010101U;
    char *out = arena_alloc(arena, text.len + 8);
    memset(mempcpy(out, text.ptr, text.len), 0, 8);
    for (size_t i = 0; i < text.len; i += 8) {
        uint64_t word = load_u64(out + i);
        uint64_t from_first = word + ones * (uint64_t)(0x80 - first), past_last = from_first - ones * 26;
        word ^= (from_first & ~past_last & ones * 0x80) >> 2;
        memcpy(out + i, &word, 8);
    }
    return (Str){out, text.len};
}

// Whether a character becomes several, or depends on its neighbours, by Unicode's SpecialCasing.txt.
static bool has_special_case(uint32_t c)
{
    return c == 0xdf || c == 0x130 || c == 0x149 || c == 0x1f0 || c == 0x390 || c == 0x3a3 || c == 0x3b0 ||
           c == 0x587 || (c >= 0x1e96 && c <= 0x1e9a) || (c >= 0x1f50 && c <= 0x1ffc) || (c >= 0xfb00 && c <= 0xfb17);
}

static Str map_in_context(Arena *arena, Str text, bool upper)
{
    size_t len = 0;
    AUTO(mem_free)
    uint8_t *mapped = (upper ? u8_toupper : u8_tolower)((const uint8_t *)text.ptr, text.len, NULL, NULL, NULL, &len);
    assert(mapped);
    return arena_copy(arena, (Str){(char *)mapped, len});
}

static Str map_case(Arena *arena, Str text, bool upper)
{
    if (text.len == 0)
        return text;
    if (utf8_ascii_prefix(text) == text.len)
        return flip_ascii(arena, text, upper ? 'a' : 'A');
    Buf out = {.arena = arena};
    buf_reserve(&out, text.len + 4);
    for (Str rest = text; rest.len > 0;) {
        uint32_t code;
        rest = str_skip(rest, utf8_decode(rest, &code));
        if (code < 0x80)
            buf_add_char(&out, (char)(code - (upper ? 'a' : 'A') < 26 ? code ^ 0x20 : code));
        else if (!has_special_case(code) || (code == 0xdf && !upper))
            utf8_encode(&out, upper ? uc_toupper(code) : uc_tolower(code));
        else if (code == 0xdf)
            buf_add(&out, STR("SS"));
        else
            return map_in_context(arena, text, upper);
    }
    return buf_str(&out);
}

Str unicode_lower(Arena *arena, Str text) { return map_case(arena, text, false); }
Str unicode_upper(Arena *arena, Str text) { return map_case(arena, text, true); }

bool unicode_is_space(uint32_t code)
{
    return code < 0x80 ? code == ' ' || (code >= '\t' && code <= '\r') : uc_is_property_white_space(code);
}

Str unicode_trim(Str text)
{
    if (LIKELY(text.len > 0 && (signed char)text.ptr[0] > ' ' && (signed char)text.ptr[text.len - 1] > ' '))
        return text;
    uint32_t code;
    for (size_t len; text.len > 0 && (len = utf8_decode(text, &code), unicode_is_space(code));)
        text = str_skip(text, len);
    while (text.len > 0) {
        size_t last = text.len - 1;
        while (last > 0 && (text.ptr[last] & 0xc0) == 0x80)
            last--;
        utf8_decode(str_skip(text, last), &code);
        if (!unicode_is_space(code))
            break;
        text.len = last;
    }
    return text;
}

size_t unicode_grapheme_len(Str text)
{
    const uint8_t *bytes = (const uint8_t *)text.ptr;
    if (text.len == 1 || ((bytes[0] | bytes[1]) < 0x80 && bytes[0] != '\r'))
        return 1;
    // The library sees one pair of characters at a time, and so misses the rules for flags and for joined emoji.
    uint32_t before, code;
    size_t len = utf8_decode(text, &before);
    for (; len < text.len; before = code) {
        size_t next = utf8_decode(str_skip(text, len), &code);
        bool is_flag =
            uc_graphemeclusterbreak_property(before) == GBP_RI && uc_graphemeclusterbreak_property(code) == GBP_RI;
        bool is_joined = before == 0x200d && uc_is_property_extended_pictographic(code);
        if (is_flag ? len > 4 : !is_joined && uc_is_grapheme_break(before, code))
            break;
        len += next;
    }
    return len;
}
