#include "vrl/enrichment/csv_file.h"

#include "base/file.h"
#include "base/utf8.h"
#include "codec/scan.h"

#include <csv.h>

enum { MAX_COLUMNS = 4096 };

typedef struct {
    Str name;
    const CellType *type;
    size_t index; // in a row's object
} Column;

typedef struct {
    Arena *arena;
    const CsvTableOptions *options;
    CsvFile *file;
    VEC(Column) columns;
    VEC(Str) cells;        // of the row being read
    size_t line, row_line; // where reading is, and where that row started
    bool has_failed;
    Error *err;
} Reader;

// Spreadsheets save the empty cells around a table too.
static size_t filled_width(const Reader *in)
{
    size_t width = in->cells.count;
    while (width > 0 && str_trim(in->cells.items[width - 1]).len == 0)
        width--;
    return width;
}

static bool apply_schema(Reader *in)
{
    VEC_EACH (entry, &in->options->schema) {
        const CellType *type = cell_type_parse(in->arena, str_of(entry->value), in->options->zone, in->err);
        if (!type)
            return fail_in(in->err, "schema.%s", entry->name);
        Column *found = NULL, *other_case = NULL;
        VEC_EACH (column, &in->columns) {
            found = str_is(column->name, entry->name) ? column : found;
            other_case = str_eq_nocase(column->name, str_of(entry->name)) ? column : other_case;
        }
        if (found)
            found->type = type;
        else if (other_case)
            return fail(in->err, ERR_CONFIG, "`schema` has \"%s\", but the column is %s", entry->name,
                        quoted(other_case->name).text);
    }
    return true;
}

static bool read_header(Reader *in)
{
    bool has_header = in->options->has_header;
    size_t count = has_header ? filled_width(in) : in->cells.count;
    if (count > MAX_COLUMNS)
        return fail(in->err, ERR_CONFIG, "there are more than %d columns", MAX_COLUMNS);
    Str *names = ARENA_ARRAY(in->arena, Str, count);
    for (size_t i = 0; i < count; i++) {
        names[i] = has_header ? str_trim(in->cells.items[i]) : str_of(arena_format(in->arena, "%zu", i));
        for (size_t k = 0; k < i; k++)
            if (str_eq(names[k], names[i]))
                return fail(in->err, ERR_CONFIG, "columns %zu and %zu are both named %s", k + 1, i + 1,
                            quoted(names[i]).text);
    }
    in->file->shape = shape_prepare(names, count);
    for (size_t i = 0; i < count; i++)
        VEC_PUSH_IN(in->arena, &in->columns,
                    (Column){names[i], .index = (size_t)shape_index(in->file->shape, key_prepare(names[i]))});
    return apply_schema(in);
}

static bool read_row(Reader *in)
{
    size_t count = in->columns.count;
    if (in->cells.count < count || filled_width(in) > count)
        return fail(in->err, ERR_CONFIG,
                    "it has %zu cells, but the first row has %zu; remove any title or note around the table, and quote "
                    "cells that hold the delimiter",
                    in->cells.count, count);
    Object *row = object_of_shape(in->arena, in->file->shape, 0);
    for (size_t i = 0; i < count; i++) {
        const Column *column = &in->columns.items[i];
        if (!cell_parse(column->type, in->cells.items[i], &row->values[column->index], in->err))
            return fail_in(in->err, "column %s", quoted(column->name).text);
    }
    VEC_PUSH(&in->file->rows, row);
    return true;
}

static void on_cell(void *bytes, size_t len, void *reader)
{
    Reader *in = reader;
    VEC_PUSH(&in->cells, arena_copy(in->arena, (Str){bytes, len}));
}

static void on_row(int terminator, void *reader)
{
    (void)terminator;
    Reader *in = reader;
    if (!in->has_failed && filled_width(in) > 0) {
        bool is_first = in->columns.count == 0;
        in->has_failed = (is_first && !read_header(in)) || ((!is_first || !in->options->has_header) && !read_row(in));
    }
    in->cells.count = 0;
}

static int is_never_padding(unsigned char c)
{
    (void)c;
    return false;
}

static Str next_line(Str *text)
{
    Str line = scan_before_any(text, "\r\n");
    line.len += scan_char(text, '\r');
    line.len += scan_char(text, '\n');
    return line;
}

// Spreadsheets choose the delimiter by the user's language, so a header that lacks the expected one is believed.
static char delimiter_of(Str header, char expected)
{
    Str rest = header;
    scan_before_any(&rest, ",;\t|");
    return (char)(scan_find(header, expected) || rest.len == 0 ? expected : rest.ptr[0]);
}

static bool is_filler(char c) { return is_blank(c) || c == ',' || c == ';' || c == '|'; }

// Whether a blank follows a delimiter outside quotes.
static bool is_padded(Str header, char delimiter)
{
    bool is_quoted = false;
    for (size_t i = 0; i + 1 < header.len; i++) {
        is_quoted ^= header.ptr[i] == '"';
        char next = header.ptr[i + 1];
        if (!is_quoted && header.ptr[i] == delimiter && next != delimiter && is_blank(next))
            return true;
    }
    return false;
}

static bool read_lines(Reader *in, Str text)
{
    Str rest = text, first = str_trim(next_line(&rest));
    char delimiter = in->options->delimiter;
    bool is_named = first.len == strlen("sep=;") && str_starts_with(first, STR("sep=")); // Excel's way
    if (is_named) {
        delimiter = first.ptr[first.len - 1];
        in->line++;
        text = rest;
        first = STR("");
    }
    // Spreadsheets save an empty row as its delimiters.
    for (Str cells = first; scan_while(&cells, is_filler), cells.len == 0 && rest.len > 0;)
        cells = first = str_trim(next_line(&rest));
    if (in->options->has_header && !is_named)
        delimiter = delimiter_of(first, delimiter);
    AUTO(csv_free) struct csv_parser parser;
    csv_init(&parser, 0);
    csv_set_delim(&parser, (unsigned char)delimiter);
    // Blanks are part of a cell, unless the header shows that the file is padded with them.
    if (!is_padded(first, delimiter) || !in->options->has_header)
        csv_set_space_func(&parser, is_never_padding);

    for (bool is_last = false; !is_last && !in->has_failed;) {
        is_last = text.len == 0;
        Str line = is_last ? STR("\n") : next_line(&text);
        in->line++;
        if (parser.entry_pos == 0 && in->cells.count == 0)
            in->row_line = in->line;
        if (!utf8_is_valid(line) || scan_find(line, '\0'))
            return fail(in->err, ERR_CONFIG, "the text is not UTF-8; save the file as \"CSV UTF-8\"");
        csv_parse(&parser, line.ptr, line.len, on_cell, on_row, in);
    }
    return !in->has_failed && (parser.entry_pos == 0 || fail(in->err, ERR_CONFIG, "a quote is never closed"));
}

bool csv_file_read(Arena *arena, const CsvTableOptions *options, CsvFile *file, Error *err)
{
    AUTO(buf_free) Buf text = {0};
    if (!file_read(options->path, GIB, &text, err))
        return false;
    Reader in = {arena, options, file, .err = err};
    bool is_read = read_lines(&in, utf8_skip_bom(buf_str(&text)));
    free(in.cells.items);
    if (!is_read)
        return fail_in(err, "%s, line %zu", options->path, in.row_line);
    return file->shape || fail(err, ERR_CONFIG, "%s is empty", options->path);
}
