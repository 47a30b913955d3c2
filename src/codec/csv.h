// csv.h: the row of CSV that one event holds. Whole files go through libcsv instead.
#pragma once

#include "event/value.h"

typedef struct {
    char delimiter, quote;
    bool trims; // blanks outside quotes
} CsvSyntax;

// The first row, as an array of strings. Any text is a row: a quote in the wrong place stands for itself.
Value csv_parse_cells(Arena *arena, Str text, CsvSyntax syntax);
static inline Value csv_parse_row(Arena *arena, Str text, char delimiter)
{
    return csv_parse_cells(arena, text, (CsvSyntax){delimiter, '"'});
}
