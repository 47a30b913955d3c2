#include "codec/percent.h"

#include "base/utf8.h"
#include "codec/scan.h"

static Str decode(Arena *arena, Str text, char plus)
{
    size_t len = 0;
    while (len < text.len && text.ptr[len] != '%' && text.ptr[len] != '+')
        len++;
    if (len == text.len)
        return text;
    char *out = memcpy(arena_alloc(arena, text.len), text.ptr, len);
    for (size_t i = len; i < text.len; i++) {
        char c = text.ptr[i];
        if (c == '%' && i + 2 < text.len && hex_digit(text.ptr[i + 1]) >= 0 && hex_digit(text.ptr[i + 2]) >= 0) {
            c = (char)(hex_digit(text.ptr[i + 1]) * 16 + hex_digit(text.ptr[i + 2]));
            i += 2;
        } else if (c == '+') {
            c = plus;
        }
        out[len++] = c;
    }
    return (Str){out, len};
}

Str percent_decode(Arena *arena, Str text) { return decode(arena, text, '+'); }

Str percent_encode(Arena *arena, Str text, const char *also)
{
    bool is_escaped[128] = {[0x7f] = true};
    for (; *also; also++)
        is_escaped[*also & 0x7f] = true;
    char *out = NULL;
    size_t len = 0;
    for (size_t i = 0; i < text.len; i++, len++) {
        uint8_t c = (uint8_t)text.ptr[i];
        if (c < ' ' || c >= 0x80 || is_escaped[c]) {
            out = out ? out : memcpy(arena_alloc(arena, i + 3 * (text.len - i)), text.ptr, i);
            out[len++] = '%';
            out[len++] = "0123456789ABCDEF"[c / 16];
            out[len] = "0123456789ABCDEF"[c % 16];
        } else if (out) {
            out[len] = (char)c;
        }
    }
    return out ? (Str){out, len} : text;
}

void query_parse(Arena *arena, Str query, FieldList *pairs)
{
    for (Str pair, key; str_next(&query, '&', &pair);)
        if (str_next(&pair, '=', &key))
            fields_add(arena, pairs, utf8_lossy(arena, decode(arena, key, ' ')),
                       value_string(utf8_lossy(arena, decode(arena, pair, ' '))));
}
