// text.h: values and metrics as lines for people and for line-based tools.
#pragma once

#include "event/value.h"

// A string as it is, a timestamp as RFC 3339, null as nothing, and a container as JSON.
void text_print_value(Buf *out, Value value);

// The same as a text of its own. A string is not copied.
Str text_of_value(Arena *arena, Value value);

// `2026-01-02T03:04:05Z host_load1{host="a"} = 0.5`, with "+" for "=" if the metric is incremental.
void text_print_metric(Buf *out, Value metric);

typedef struct {
    char delimiter, quote, escape; // with `escape` equal to `quote`, quotes are doubled
    enum { CSV_QUOTE_NECESSARY, CSV_QUOTE_ALWAYS, CSV_QUOTE_NON_NUMERIC, CSV_QUOTE_NEVER } quote_style;
} CsvStyle;

// One record, without its line end. libcsv's writer quotes every field, and cannot escape. The arena is for scratch.
void text_print_csv(Buf *out, Arena *arena, const CsvStyle *style, const Value *values, size_t count);
