// time_format.h: strftime-style formats in the dialect of Rust's chrono, which is the one that Vector's users write.
// It differs from libc's: "%+" is RFC 3339, "%f" a count of nanoseconds, "%.f" a fraction with its dot, "%.3f" and
// "%3f" three digits with and without the dot, "%:z" an offset with a colon. A prepared format never changes, so
// threads may share it.
#pragma once

#include "base/error.h"
#include "base/timestamp.h"

typedef struct TimeFormat TimeFormat;

// Copies the text. NULL, with ERR_DATA, if it holds an unknown specifier.
const TimeFormat *time_format_prepare(Arena *arena, Str text, Error *err);

// Whether the text that it reads says its own offset from UTC.
bool time_format_has_offset(const TimeFormat *format);
// False for a format with "%#z", which is only for parsing; printing writes that as "%z".
bool time_format_can_print(const TimeFormat *format);

// A null `zone` is UTC, here and below.
void time_format_print(Buf *out, const TimeFormat *format, Timestamp time, const Zone *zone);

// Reads the whole text, which must give a date and a time to the minute, or else "%s". Text without an offset is read
// in `zone`; a time that its clocks skip or show twice is an error. Errors are ERR_DATA, and quote text and format.
bool time_format_parse(const TimeFormat *format, Str text, const Zone *zone, Timestamp *time, Error *err);

// The same, with a year to use where the text has none, as in "Jan  2 15:04:05".
bool time_format_parse_in_year(const TimeFormat *format, Str text, const Zone *zone, int32_t year, Timestamp *time,
                               Error *err);
