// query.h: the prometheus_query source, and its walk along a range, which `cube verify` takes too.
//
// A window is all of the queries' samples for a run of steps. It is fetched whole or not at all, and is one batch.
#pragma once

#include "pipeline/source.h"
#include "sources/prometheus_query/matrix.h"
#include "sources/prometheus_query/server.h"

#define NO_TIME INT64_MAX

typedef struct {
    PromServer server;
    TextMap queries; // PromQL, by metric
    int64_t step_ms, delay_ms, retry_ms;
    const char *from_text, *until_text;
    bool refresh;

    const char *id;
    int64_t from, until; // Unix seconds, or NO_TIME
    int64_t resume_by;   // without `from`: where to start if the saved position is later, or there is none; or NO_TIME
    size_t window_bytes, max_step_bytes;

    // For a progress bar.
    _Atomic uint64_t samples;
    _Atomic int64_t next_time;
} PromQuery;

extern const SourceType prometheus_query_source;

// RFC 3339. A fraction of a second is rounded so as to keep the range within what was written.
bool prom_parse_time(const char *text, bool is_start, int64_t *seconds, Error *err);

int64_t prom_first_start(const PromQuery *query); // for a cube that has never run

typedef struct {
    Grid grid;
    SeriesList series; // in the order of the queries
    uint64_t samples;
} Window;

typedef struct {
    const PromQuery *query;
    const Cancel *cancel;
    PromClient client;
    int64_t next;          // the first step that has not been fetched
    size_t steps, ceiling; // how many to ask for next, and the most that the server seems to take
    size_t windows;        // fetched so far
    size_t failures;       // in a row
    int64_t failing_since_ms;
} Walk;

Walk walk_start(const PromQuery *query, int64_t from, const Cancel *cancel); // from the first step at or after `from`
void walk_end(Walk *walk);

// Fetches the next window into the arena, which is left as it was on failure. `until` is at least walk->next.
bool walk_fetch(Walk *walk, int64_t until, Arena *arena, Window *window, Error *err);

// After a failure: waits for the time to try again. False if there is no use in that, or the wait was cancelled.
bool walk_retry(Walk *walk, bool for_ever, Error *err);
