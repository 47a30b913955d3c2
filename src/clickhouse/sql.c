#include "clickhouse/sql.h"

#include "clickhouse/type.h"
#include "codec/scan.h"

static void add_quoted(Buf *out, Str text, char quote)
{
    buf_add_char(out, quote);
    for (size_t i = 0; i < text.len; i++) {
        char c = text.ptr[i];
        if (c == quote || c == '\\')
            buf_add_bytes(out, (char[]){'\\', c}, 2);
        else if ((unsigned char)c < ' ')
            buf_format(out, "\\x%02X", c);
        else
            buf_add_char(out, c);
    }
    buf_add_char(out, quote);
}

void sql_identifier(Buf *out, Str name) { add_quoted(out, name, '`'); }
void sql_literal(Buf *out, Str text) { add_quoted(out, text, '\''); }

void sql_table(Buf *out, Str database, Str table)
{
    if (database.len > 0) {
        sql_identifier(out, database);
        buf_add_char(out, '.');
    }
    sql_identifier(out, table);
}

bool sql_take_name(Arena *arena, Str *text, Str *name)
{
    if (str_starts_with(*text, STR("`")))
        return ch_unquote(arena, text, name);
    *name = scan_while(text, is_word_char);
    return name->len > 0;
}
