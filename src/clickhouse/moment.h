// moment.h: a time, from any of the forms in which events carry one.
#pragma once

#include "base/timestamp.h"

typedef struct {
    Timestamp time;
    enum {
        MOMENT_INSTANT,
        MOMENT_COUNT, // an instant too, but from a bare number
        MOMENT_WALL,  // no zone was given: `time` is what a clock showed, read as if in UTC
    } form;
} Moment;

// Counts since 1970 are told apart by magnitude. Each unit covers the years 1973 to 5138.
#define MOMENT_MAX_SECONDS INT64_C(100000000000)

static inline int64_t moment_units_per_second(__int128 count)
{
    __int128 size = count < 0 ? -count : count;
    int64_t per_second = 1;
    while (per_second < NANOS_PER_SECOND && size >= (__int128)MOMENT_MAX_SECONDS * per_second)
        per_second *= 1000;
    return per_second;
}

// Takes a count, RFC 3339, and the looser forms of ClickHouse's parser: "2023-11-14", "20231114221320",
// "14/Nov/2023:22:13:20 +0000", "Tue, 14 Nov 2023 10:13 PM GMT". Unlike that parser, it refuses February 30.
bool moment_parse(Str text, Moment *moment);
bool moment_parse_count(Str text, Moment *moment); // "1700000000.5" alone
