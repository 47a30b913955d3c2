#include "event/metric.h"

#define METRIC(arena, head, key, body)                                                                 \
    RECORD(arena, {"name", value_string((head)->name)}, {key, body}, {"timestamp", (head)->timestamp}, \
           {"kind", value_string((head)->is_incremental ? STR("incremental") : STR("absolute"))},      \
           {"tags", (head)->tags.kind ? object_unless_empty((head)->tags) : value_null()})

// Counts are whole but for the odd exporter's, which must not be cut.
static Value count_of(double count)
{
    return fabs(count) < 0x1p63 && count == trunc(count) ? value_int((int64_t)count) : value_float(count);
}

Value metric_number(Arena *arena, const MetricHead *head, bool is_counter, Value number)
{
    Value body = RECORD(arena, {"value", number});
    return is_counter ? METRIC(arena, head, "counter", body) : METRIC(arena, head, "gauge", body);
}

Value metric_counter(Arena *arena, const MetricHead *head, double value)
{
    return metric_number(arena, head, true, value_float(value));
}

Value metric_gauge(Arena *arena, const MetricHead *head, double value)
{
    return metric_number(arena, head, false, value_float(value));
}

Value metric_member(Arena *arena, const MetricHead *head, Str member)
{
    Value item = value_string(member), body = RECORD(arena, {"values", array_of(arena, &item, 1)});
    return METRIC(arena, head, "set", body);
}

Value metric_observation(Arena *arena, const MetricHead *head, double value, int64_t rate, bool is_summary)
{
    Value sample = RECORD(arena, {"value", value_float(value)}, {"rate", value_int(rate)});
    Value body = RECORD(arena, {"samples", array_of(arena, &sample, 1)},
                        {"statistic", value_string(is_summary ? STR("summary") : STR("histogram"))});
    return METRIC(arena, head, "distribution", body);
}

Value metric_histogram(Arena *arena, const MetricHead *head, Value buckets, double count, double sum)
{
    Value body = RECORD(arena, {"buckets", buckets}, {"count", count_of(count)}, {"sum", value_float(sum)});
    return METRIC(arena, head, "aggregated_histogram", body);
}

Value metric_summary(Arena *arena, const MetricHead *head, Value quantiles, double count, double sum)
{
    Value body = RECORD(arena, {"quantiles", quantiles}, {"count", count_of(count)}, {"sum", value_float(sum)});
    return METRIC(arena, head, "aggregated_summary", body);
}

void metric_add_bucket(Arena *arena, Value *buckets, double upper_limit, double count)
{
    // JSON has no infinity.
    Value limit = upper_limit == INFINITY ? value_string(STR("inf")) : value_float(upper_limit);
    array_push(arena, buckets, RECORD(arena, {"upper_limit", limit}, {"count", count_of(count)}));
}

Value metric_quantile(Arena *arena, double quantile, double value)
{
    return RECORD(arena, {"quantile", value_float(quantile)}, {"value", value_float(value)});
}
