#include "cli/table.h"

#include "codec/json.h"

static Str cell_text(Arena *arena, Value value)
{
    Buf text = {.arena = arena};
    if (value.kind == VALUE_TIMESTAMP) {
        timestamp_print(&text, as_timestamp(value));
    } else if (value.kind == VALUE_STRING) {
        for (size_t i = 0; i < value.len; i++)
            buf_format(&text, (unsigned char)value.bytes[i] < ' ' ? "\\x%02x" : "%c", (unsigned char)value.bytes[i]);
    } else {
        json_print(&text, value);
    }
    return buf_str(&text);
}

static size_t characters(Str text)
{
    size_t count = 0;
    for (size_t i = 0; i < text.len; i++)
        count += (text.ptr[i] & 0xc0) != 0x80;
    return count;
}

void table_print(Buf *out, const Rows *rows)
{
    AUTO(arena_free) Arena arena = {0};
    size_t width = rows->width, cell_count = (rows->count + 1) * width;
    Str *texts = ARENA_ARRAY(&arena, Str, cell_count);
    size_t *widths = ARENA_ARRAY(&arena, size_t, width);
    bool *numeric = ARENA_ARRAY(&arena, bool, width);
    for (size_t i = 0; i < cell_count; i++) {
        Value value = i < width ? value_string(rows->names[i]) : rows->cells[i - width];
        texts[i] = cell_text(&arena, value);
        size_t needed = characters(texts[i]);
        widths[i % width] = MAX(widths[i % width], needed);
        numeric[i % width] |= value_is_number(value);
    }
    for (size_t i = 0; i < cell_count; i++) {
        size_t column = i % width;
        bool last = column == width - 1;
        int padding = (int)(widths[column] - characters(texts[i]));
        buf_format(out, "%*s%.*s%*s%s", numeric[column] ? padding : 0, "", STR_ARG(texts[i]),
                   numeric[column] || last ? 0 : padding, "", last ? "\n" : "  ");
    }
}
