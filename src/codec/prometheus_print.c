#include "codec/prometheus_print.h"

#include "base/number.h"
#include "base/utf8.h"

#include <ctype.h>
#include <math.h>

static void print_name(Buf *out, Str name, bool is_label)
{
    if (name.len == 0 || is_digit(name.ptr[0]))
        buf_add_char(out, '_');
    for (const char *at = name.ptr; at < str_end(name); at++)
        buf_add_char(out, (char)(isalnum((unsigned char)*at) || (*at == ':' && !is_label) ? *at : '_'));
}

void prometheus_print_name(Buf *out, Str name) { print_name(out, name, false); }
void prometheus_print_label_name(Buf *out, Str name) { print_name(out, name, true); }

void prometheus_print_label(Buf *out, Arena *arena, Str name, Str value)
{
    bool follows_another = str_ends_with(buf_str(out), STR("}"));
    out->len -= follows_another;
    buf_add_char(out, follows_another ? ',' : '{');
    print_name(out, name, true);
    buf_add_text(out, "=\"");
    value = utf8_lossy(arena, value);
    for (const char *at = value.ptr; at < str_end(value); at++) {
        if (*at == '\\' || *at == '"' || *at == '\n')
            buf_add_char(out, '\\');
        buf_add_char(out, (char)(*at == '\n' ? 'n' : *at));
    }
    buf_add_text(out, "\"}");
}

void prometheus_print_value(Buf *out, double value)
{
    buf_add_text(out, value == INFINITY ? " +" : " ");
    number_print_float(out, value);
}
