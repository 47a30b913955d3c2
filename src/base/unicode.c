#include "base/unicode.h"

#include "base/simd.h"

#include <unicase.h>
#include <unictype.h>
#include <unigbrk.h>

SIMD static size_t flip_ahead(char *out, Str text, uint8_t first)
{
    size_t len = 0;
    for (; len + SIMD_BYTES <= text.len; len += SIMD_BYTES) {
        Bytes32 bytes = simd_load(text.ptr + len);
        if (simd_bits(bytes))
            break;
        simd_store(out + len, bytes ^ (simd_between(bytes, first, first + 25) & 0x20));
    }
    return len;
}

// Flips the case of the 26 letters from `first` on, as far as the text is ASCII, and returns what is left of it.
static Str flip_ascii(Buf *out, Str text, uint8_t first)
{
    char *at = buf_reserve(out, text.len);
    size_t len = text.len >= SIMD_BYTES && simd_is_available() ? flip_ahead(at, text, first) : 0;
    for (uint8_t c; len < text.len && (c = (uint8_t)text.ptr[len]) < 0x80; len++)
        at[len] = (char)(c ^ ((uint8_t)(c - first) < 26) << 5);
    out->len += len;
    return str_skip(text, len);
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
    Buf out = {.arena = arena};
    for (Str rest = text; (rest = flip_ascii(&out, rest, upper ? 'a' : 'A')).len > 0;) {
        uint32_t code;
        rest = str_skip(rest, utf8_decode(rest, &code));
        if (!has_special_case(code) || (code == 0xdf && !upper))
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
