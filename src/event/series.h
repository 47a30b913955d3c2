// series.h: a stretch of one time series as a single log, so that a remap runs once for it and not for each sample.
//     {"labels": {"pod": "a"}, "metric": "requests", "name": "http_requests_total", "step_secs": 60,
//      "timestamp": t'2026-01-02T03:04:00Z', "values": [1.0, null, 2.5]}
#pragma once

#include "base/error.h"
#include "event/object.h"

typedef struct {
    Str metric;     // what the user calls the query that gave it
    Value name;     // the server's `__name__`, or null
    Object *labels; // of strings
    int64_t first;  // the Unix seconds of the first value
    int64_t step_secs;
    Value values;   // an array of numbers, with null where there is no sample
    size_t samples; // how many of those are numbers, if the maker has counted
} Series;

Value series_to_value(Arena *arena, const Series *series);

// Checks all but the items of `values`, and leaves `name` out. Errors are ERR_DATA.
bool series_from_value(Value value, Series *series, Error *err);

// The times from, from + step_secs, and so on.
typedef struct {
    int64_t from, step_secs;
    size_t steps;
} Grid;

static inline int64_t grid_time(Grid grid, size_t step) { return grid.from + (int64_t)step * grid.step_secs; }
