// metric_data.h: a metric as a struct, for code that computes with one. Between components it is an object (event.h).
#pragma once

#include "event/path.h"

typedef enum {
    METRIC_COUNTER,
    METRIC_GAUGE,
    METRIC_SET,
    METRIC_DISTRIBUTION,
    METRIC_HISTOGRAM,
    METRIC_SUMMARY,
} MetricForm;

// A distribution's value and rate, a histogram's upper limit and count, or a summary's quantile and value.
typedef struct {
    double at, amount;
} MetricPoint;

typedef struct {
    Str name;
    Value namespace, tags, timestamp; // a string, an object and a timestamp; each may be null
    uint32_t interval_ms;
    bool is_incremental;

    MetricForm form;
    bool wants_quantiles; // a distribution whose statistic is `summary`
    Value value;          // the number of a counter or a gauge, or a set's array of strings
    VEC(MetricPoint) points;
    double sum, count; // of the forms that have points
} Metric;

// Borrows from the body and the arena. Errors are ERR_DATA.
bool metric_read(Arena *arena, Value body, Metric *metric, Error *err);
Value metric_body(Arena *arena, const Metric *metric);

bool metric_same_buckets(const Metric *a, const Metric *b);

// The last value of a tag that is not bare. False if it has none.
bool metric_tag_text(Value tag, Str *text);
