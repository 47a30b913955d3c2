// metric.h: making the body of a metric (event.h).
#pragma once

#include "event/record.h"

#include <math.h>

typedef struct {
    Str name;
    Value tags, timestamp; // either may be null
    bool is_incremental;
} MetricHead;

Value metric_number(Arena *arena, const MetricHead *head, bool is_counter, Value number); // else a gauge
Value metric_counter(Arena *arena, const MetricHead *head, double value);
Value metric_gauge(Arena *arena, const MetricHead *head, double value);
Value metric_member(Arena *arena, const MetricHead *head, Str member); // of a set
Value metric_observation(Arena *arena, const MetricHead *head, double value, int64_t rate, bool is_summary);

// These take arrays made with the two after them. A bucket counts its own samples, not those of lower ones.
Value metric_histogram(Arena *arena, const MetricHead *head, Value buckets, double count, double sum);
Value metric_summary(Arena *arena, const MetricHead *head, Value quantiles, double count, double sum);
void metric_add_bucket(Arena *arena, Value *buckets, double upper_limit, double count);
Value metric_quantile(Arena *arena, double quantile, double value);

// In an exponential histogram, base^index, where the base is 2^(2^-scale).
static inline double metric_bucket_bound(int32_t scale, int64_t index)
{
    return exp2(ldexp((double)index, -MAX(scale, -64)));
}
