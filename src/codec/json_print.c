#include "codec/json.h"

#include "base/escape.h"
#include "base/number.h"

#include <math.h>

typedef struct {
    Buf *out;
    bool pretty;
    size_t stop_at_len;
} Printer;

static void print_value(const Printer *printer, Value value, size_t depth);

static void break_line(const Printer *printer, size_t depth)
{
    if (printer->pretty)
        buf_format(printer->out, "\n%*s", (int)depth * 2, "");
}

static void print_container(const Printer *printer, const Str *keys, const Value *values, size_t count, size_t depth)
{
    for (size_t i = 0; i < count && printer->out->len < printer->stop_at_len; i++) {
        if (i > 0)
            buf_add_char(printer->out, ',');
        break_line(printer, depth + 1);
        if (keys) {
            escape_json(printer->out, keys[i]);
            buf_add_char(printer->out, ':');
            if (printer->pretty)
                buf_add_char(printer->out, ' ');
        }
        print_value(printer, values[i], depth + 1);
    }
    if (count > 0)
        break_line(printer, depth);
}

static void print_value(const Printer *printer, Value value, size_t depth)
{
    Buf *out = printer->out;
    switch ((ValueKind)value.kind) {
    case VALUE_NULL: buf_add(out, STR("null")); break;
    case VALUE_BOOL: buf_add(out, as_bool(value) ? STR("true") : STR("false")); break;
    case VALUE_INT: number_print_int(out, value.integer); break;
    case VALUE_STRING: escape_json(out, str_take(as_str(value), printer->stop_at_len)); break;
    case VALUE_REGEX: escape_json(out, value.regex->pattern); break;
    case VALUE_FLOAT:
        if (isfinite(value.real))
            number_print_float_literal(out, value.real);
        else
            buf_add(out, STR("null"));
        break;
    case VALUE_TIMESTAMP:
        buf_add_char(out, '"');
        timestamp_print(out, as_timestamp(value));
        buf_add_char(out, '"');
        break;
    case VALUE_ARRAY:
        buf_add_char(out, '[');
        print_container(printer, NULL, array_items(value), value.len, depth);
        buf_add_char(out, ']');
        break;
    case VALUE_OBJECT:
        buf_add_char(out, '{');
        print_container(printer, value.object->keys, value.object->values, value.object->count, depth);
        buf_add_char(out, '}');
        break;
    }
}

void json_print(Buf *out, Value value) { print_value(&(Printer){out, false, SIZE_MAX}, value, 0); }

void json_print_pretty(Buf *out, Value value) { print_value(&(Printer){out, true, SIZE_MAX}, value, 0); }

bool json_print_within(Buf *out, Value value, bool pretty, size_t max_bytes)
{
    print_value(&(Printer){out, pretty, max_bytes}, value, 0);
    return out->len < max_bytes;
}

Quoted json_excerpt(Value value)
{
    Quoted excerpt;
    AUTO(buf_free) Buf text = {0};
    if (value.kind == VALUE_FLOAT && !isfinite(value.real))
        number_print_float(&text, value.real);
    else
        print_value(&(Printer){&text, false, sizeof excerpt.text}, value, 0);
    if (text.len >= sizeof excerpt.text) {
        text.len = sizeof excerpt.text - sizeof "...";
        while ((text.ptr[text.len] & 0xc0) == 0x80) // inside a character
            text.len--;
        buf_add(&text, STR("..."));
    }
    memcpy(excerpt.text, buf_text(&text), text.len + 1);
    return excerpt;
}
