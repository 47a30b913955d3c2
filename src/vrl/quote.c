#include "vrl/quote.h"

#include "base/number.h"
#include "base/vec.h"
#include "vrl/lexer.h"

#include <inttypes.h>

const char *quote_string(Arena *arena, Str text)
{
    Buf out = {.arena = arena};
    buf_add_char(&out, '"');
    for (size_t i = 0; i < text.len; i++) {
        char c = text.ptr[i];
        bool opens_template = c == '{' && i + 1 < text.len && text.ptr[i + 1] == '{';
        if ((unsigned char)c < ' ' || opens_template)
            buf_format(&out, "\\u{%x}", (unsigned)c);
        else
            buf_format(&out, "%s%c", c == '"' || c == '\\' ? "\\" : "", c);
    }
    buf_add_char(&out, '"');
    return buf_text(&out);
}

const char *quote_regex(Arena *arena, Str pattern)
{
    Buf out = {.arena = arena};
    buf_add_text(&out, "r'");
    while (pattern.len > 0) {
        Str piece = str_take(pattern, pattern.ptr[0] == '\\' ? 2 : 1);
        pattern = str_skip(pattern, piece.len);
        char last = piece.ptr[piece.len - 1];
        if (last == '\'' || last == '\0')
            buf_format(&out, "\\x%02x", (unsigned)last);
        else
            buf_add(&out, str_is(piece, "\\") ? STR("\\x") : piece); // an escape that stops short stays an error
    }
    buf_add_char(&out, '\'');
    return buf_text(&out);
}

const char *quote_field(Arena *arena, const char *root, Str name)
{
    bool is_plain = name.len > 0 && !is_digit(name.ptr[0]);
    for (size_t i = 0; i < name.len; i++)
        is_plain &= is_word_character(name.ptr[i]);
    const char *dot = strcmp(root, ".") == 0 || strcmp(root, "%") == 0 ? "" : ".";
    return arena_format(arena, "%s%s%s", root, dot, is_plain ? arena_text(arena, name) : quote_string(arena, name));
}

const char *quote_path(Arena *arena, const char *root, Path path)
{
    VEC_EACH (segment, &path)
        root = segment->key.ptr ? quote_field(arena, root, key_text(segment->key))
                                : arena_format(arena, "%s[%" PRId64 "]", root, segment->index);
    return root;
}
