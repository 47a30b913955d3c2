// csv.h: the row of CSV that one event holds. Whole files go through libcsv instead.
#pragma once

#include "codec/quota.h"
#include "event/value.h"

typedef struct {
    char delimiter, quote;
    bool trims; // blanks outside quotes
} CsvSyntax;

// The first row, as an array of strings. Any text is a row: a quote in the wrong place stands for itself.
Value csv_parse_cells(Quota *quota, Str text, CsvSyntax syntax);
