#include "codec/key_value.h"

#include "base/number.h"
#include "base/unicode.h"
#include "base/utf8.h"
#include "codec/text.h"
#include "event/object.h"

// Gathers the scalars under dotted keys, such as "a.0.b". False once the keys have spent `bytes_left`.
static bool flatten(Arena *arena, FieldList *fields, Str key, Value value, size_t *bytes_left)
{
    if (!value_is_container(value)) {
        fields_add(arena, fields, key, value);
        return true;
    }
    bool is_array = value.kind == VALUE_ARRAY;
    for (size_t i = 0; i < (is_array ? value.len : value.object->count); i++) {
        Buf inner = {.arena = arena};
        buf_add(&inner, key);
        buf_add_char(&inner, '.');
        text_print_value(&inner, is_array ? value_int((int64_t)i) : value_string(value.object->keys[i]));
        if (__builtin_sub_overflow(*bytes_left, inner.len, bytes_left) ||
            !flatten(arena, fields, buf_str(&inner), is_array ? array_items(value)[i] : value.object->values[i],
                     bytes_left))
            return false;
    }
    return true;
}

static const Object *flattened(Arena *arena, const Object *object, size_t max_bytes)
{
    bool is_flat = true;
    for (size_t i = 0; i < object->count; i++)
        is_flat &= !value_is_container(object->values[i]);
    if (is_flat)
        return object;
    FIELD_LIST(fields);
    for (size_t i = 0; i < object->count; i++)
        if (!flatten(arena, &fields, object->keys[i], object->values[i], &max_bytes))
            return NULL;
    return object_of_fields(arena, fields.items, fields.count);
}

static void print_word(Buf *out, Arena *arena, const KeyValueStyle *style, Str text)
{
    text = utf8_lossy(arena, text);
    bool needs_quotes = false, needs_escapes = false;
    for (size_t i = 0; i < text.len; i++) {
        uint32_t code = (uint8_t)text.ptr[i];
        if (code >= 0x80)
            i += utf8_decode(str_skip(text, i), &code) - 1;
        needs_quotes |= code == '"' || code == '=' || ((code <= ' ' || code >= 0x80) && unicode_is_space(code));
        needs_escapes |= code == '"' || code == '\\' || code == '\n';
    }
    buf_add(out, needs_quotes ? STR("\"") : STR(""));
    if (!needs_escapes)
        buf_add(out, text);
    for (size_t i = 0; needs_escapes && i < text.len; i++) {
        char c = text.ptr[i];
        if (c == '"' || c == '\\')
            buf_add_char(out, '\\');
        buf_add(out, c == '\n' ? style->newline : (Str){text.ptr + i, 1});
    }
    buf_add(out, needs_quotes ? STR("\"") : STR(""));
}

// With the separator after it.
static void print_pair(Buf *out, Arena *arena, const KeyValueStyle *style, Str key, Value value)
{
    bool is_flag = style->has_bare_flags && value.kind == VALUE_BOOL;
    if (is_flag && !as_bool(value))
        return;
    print_word(out, arena, style, key);
    buf_add(out, is_flag ? STR("") : style->assign);
    if (value.kind == VALUE_STRING || value.kind == VALUE_REGEX)
        print_word(out, arena, style, value.kind == VALUE_REGEX ? value.regex->pattern : as_str(value));
    else if (!is_flag)
        text_print_value(out, value.kind == VALUE_NULL ? value_string(STR("null")) : value);
    buf_add(out, style->separator);
}

static bool refuse_length(const KeyValueStyle *style, Error *err)
{
    return fail(err, ERR_DATA, "the line would be longer than %s", number_as_bytes(style->max_bytes).text);
}

bool key_value_print(Buf *out, Arena *arena, const Object *object, const KeyValueStyle *style, Error *err)
{
    const Object *flat = flattened(arena, object, style->max_bytes);
    if (!flat)
        return refuse_length(style, err);
    bool *is_written = ARENA_ARRAY(arena, bool, flat->count);
    size_t start = out->len, named = style->first.len;
    buf_reserve(out, (size_t)flat->count * 24);
    for (size_t turn = 0; turn < named + flat->count; turn++) {
        size_t i = turn - named;
        if ((turn < named && !object_search(flat, as_str(array_items(style->first)[turn]), &i)) || is_written[i])
            continue;
        is_written[i] = true;
        print_pair(out, arena, style, flat->keys[i], flat->values[i]);
        if (out->len - start > style->max_bytes)
            return refuse_length(style, err);
    }
    out->len -= out->len > start ? style->separator.len : 0;
    return true;
}
