// statsd.h: one line of StatsD, with DogStatsD's additions:
// `name:value[:value...]|type|@rate|#key:value,key|T1700000000`.
#pragma once

#include "base/error.h"
#include "event/value.h"

typedef struct {
    bool sanitize;
    enum { TIMERS_IN_SECONDS, TIMERS_IN_MILLISECONDS } convert_to;
} StatsdOptions;

// Gives an array with a metric (event.h) for each value.
bool statsd_parse(Arena *arena, Str line, StatsdOptions options, Value *metrics, Error *err);
