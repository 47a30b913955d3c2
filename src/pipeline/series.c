#include "pipeline/series.h"

#include "codec/packed.h"

enum { MEMBER_BYTES = 80 }; // beside its text

Buf series_key(Arena *arena, const Metric *metric)
{
    Buf key = {.arena = arena};
    buf_reserve(&key, 200);
    wire_put_str(&key, metric->name);
    packed_put(&key, metric->namespace);
    packed_put(&key, metric->tags.kind == VALUE_OBJECT && metric->tags.object->count ? metric->tags : value_null());
    return key;
}

static void gather(Lru *table, Series *series, const Metric *metric, bool with_points)
{
    for (size_t i = 0; with_points && i < metric->points.count; i++)
        VEC_PUSH(&series->metric.points, metric->points.items[i]);
    for (size_t i = 0; metric->form == METRIC_SET && i < metric->value.len; i++) {
        MapEntry *member = map_claim(&series->members, as_str(array_items(metric->value)[i]));
        series->member_bytes += member->value ? 0 : MEMBER_BYTES + member->key.len;
        member->value = series;
    }
    lru_charge(table, &series->entry,
               sizeof *series + series->metric.points.capacity * sizeof(MetricPoint) + series->member_bytes);
}

static void clear(Series *series)
{
    free(series->metric.points.items);
    map_free(&series->members);
    *series = (Series){series->entry};
}

void series_set(Lru *table, Series *series, const Metric *metric)
{
    clear(series);
    series->has_value = true;
    series->metric = (Metric){.timestamp = metric->timestamp,
                              .interval_ms = metric->interval_ms,
                              .is_incremental = metric->is_incremental,
                              .form = metric->form,
                              .wants_quantiles = metric->wants_quantiles,
                              .value = metric->form <= METRIC_GAUGE ? metric->value : value_null(),
                              .sum = metric->sum,
                              .count = metric->count};
    gather(table, series, metric, true);
}

static bool can_add(const Metric *a, const Metric *b)
{
    if (a->form != b->form || a->form == METRIC_SUMMARY || a->wants_quantiles != b->wants_quantiles)
        return false;
    return a->form != METRIC_HISTOGRAM || metric_same_buckets(a, b);
}

// Two intervals become one that spans both. Otherwise the later time stands.
static void add_times(Metric *total, const Metric *more)
{
    bool has_both = total->timestamp.kind != VALUE_NULL && more->timestamp.kind != VALUE_NULL;
    int64_t ahead_ms =
        !has_both ? 0 : timestamp_ms(as_timestamp(more->timestamp)) - timestamp_ms(as_timestamp(total->timestamp));
    int64_t span_ms = MAX(ahead_ms + more->interval_ms, total->interval_ms) - MIN(ahead_ms, 0);
    bool spans = has_both && total->interval_ms && more->interval_ms && span_ms <= UINT32_MAX;
    if (total->timestamp.kind == VALUE_NULL || (spans ? ahead_ms < 0 : ahead_ms > 0))
        total->timestamp = more->timestamp;
    total->interval_ms = spans ? (uint32_t)span_ms : 0;
}

bool series_add(Lru *table, Series *series, const Metric *metric)
{
    Metric *total = &series->metric;
    if (!series->has_value || !can_add(total, metric))
        return false;
    add_times(total, metric);
    total->sum += metric->sum;
    total->count += metric->count;
    if (total->form <= METRIC_GAUGE)
        total->value = value_sum(total->value, metric->value);
    for (size_t i = 0; total->form == METRIC_HISTOGRAM && i < total->points.count; i++)
        total->points.items[i].amount += metric->points.items[i].amount;
    gather(table, series, metric, total->form == METRIC_DISTRIBUTION);
    return true;
}

static Value sorted_members(Arena *arena, const Map *members)
{
    Str *texts = ARENA_ARRAY(arena, Str, members->count), *next = texts;
    MAP_EACH (member, members)
        *next++ = arena_copy(arena, member->key);
    qsort(texts, members->count, sizeof *texts, str_compare_at);
    Value array = array_new(arena, members->count);
    for (Str *text = texts; text < next; text++)
        array_push(arena, &array, value_string(*text));
    return array;
}

Metric series_metric(Arena *arena, const Series *series)
{
    Metric metric = series->metric;
    Wire key = {arena_copy(arena, series->entry.key)};
    metric.name = wire_str(&key);
    metric.namespace = packed_get(arena, &key);
    metric.tags = packed_get(arena, &key);
    metric.points.items = ARENA_ARRAY(arena, MetricPoint, metric.points.count);
    metric.points.capacity = metric.points.count;
    mem_copy(metric.points.items, series->metric.points.items, metric.points.count * sizeof(MetricPoint));
    if (metric.form == METRIC_SET)
        metric.value = sorted_members(arena, &series->members);
    return metric;
}

void series_remove(Lru *table, Series *series)
{
    clear(series);
    lru_remove(table, &series->entry);
}

void series_free_all(Lru *table)
{
    while (table->oldest)
        series_remove(table, (Series *)table->oldest);
    lru_free(table);
}
