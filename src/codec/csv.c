#include "codec/csv.h"

#include "base/utf8.h"
#include "codec/scan.h"

static bool is_line_end(char c) { return c == '\n' || c == '\r'; }

static inline Str read_bare(Str *rest, char delimiter)
{
    size_t len = 0;
    while (len < rest->len && rest->ptr[len] != delimiter && !is_line_end(rest->ptr[len]))
        len++;
    return scan_bytes(rest, len);
}

// From just after the opening quote. Text after the closing one belongs to the cell too.
static Str read_quoted(Arena *arena, Str *rest, CsvSyntax syntax)
{
    Buf cell = {.arena = arena};
    for (Str piece;;) {
        if (!scan_through(rest, syntax.quote, &piece))
            piece = scan_bytes(rest, rest->len);
        if (scan_char(rest, syntax.quote)) {
            buf_add_bytes(&cell, piece.ptr, piece.len + 1);
            continue;
        }
        Str tail = read_bare(rest, syntax.delimiter);
        tail = syntax.trims ? str_trim(tail) : tail;
        if (cell.len + tail.len == 0)
            return piece;
        buf_add(&cell, piece);
        buf_add(&cell, tail);
        return buf_str(&cell);
    }
}

Value csv_parse_cells(Quota *quota, Str text, CsvSyntax syntax)
{
    Arena *arena = quota->arena;
    Str rest = utf8_skip_bom(text);
    scan_while(&rest, is_line_end);
    Value row = array_new(arena, 16);
    for (bool more = rest.len > 0; more; more = scan_char(&rest, syntax.delimiter) && quota_lasts(quota)) {
        while (syntax.trims && rest.len > 0 && is_blank(rest.ptr[0]) && rest.ptr[0] != syntax.delimiter)
            scan_bytes(&rest, 1);
        bool is_quoted = scan_char(&rest, syntax.quote);
        Str cell = is_quoted ? read_quoted(arena, &rest, syntax) : read_bare(&rest, syntax.delimiter);
        array_push(arena, &row, value_string(syntax.trims && !is_quoted ? str_trim(cell) : cell));
    }
    return row;
}
