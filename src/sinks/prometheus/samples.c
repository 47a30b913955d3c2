#include "sinks/prometheus/samples.h"

#include "base/number.h"

#include <math.h>

// Beyond this many, a distribution's observations are rounded so that they can be merged.
enum { MAX_POINTS = 8192 };

const Option sample_options[] = {
    OPTION(SampleOptions, default_namespace, OPT_TEXT, NULL, "For metrics that have none. A name is `NAMESPACE_NAME`.",
           .alias = "namespace"),
    OPTION_NAMED("buckets", SampleOptions, bucket_texts, OPT_TEXTS,
                 "0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10",
                 "For a distribution that becomes a histogram."),
    OPTION_NAMED("quantiles", SampleOptions, quantile_texts, OPT_TEXTS, "0.5, 0.75, 0.9, 0.95, 0.99",
                 "For one that becomes a summary."),
    {0},
};

static bool parse_numbers(TextList texts, double least, double most, Numbers *numbers, Arena *arena)
{
    *numbers = (Numbers){ARENA_ARRAY(arena, double, texts.count), texts.count};
    for (size_t i = 0; i < texts.count; i++)
        if (!number_parse_float(str_of(texts.items[i]), &numbers->items[i]) ||
            !(numbers->items[i] >= least && numbers->items[i] <= most))
            return false;
    return true;
}

bool sample_options_prepare(SampleOptions *options, Setup *setup)
{
    options->id = setup->id;
    options->max_bytes = setup_state_bytes(setup);
    const Numbers *buckets = &options->buckets;
    bool rises = parse_numbers(options->bucket_texts, -INFINITY, INFINITY, &options->buckets, setup->arena);
    for (size_t i = 1; rises && i < buckets->count; i++)
        rises = buckets->items[i - 1] < buckets->items[i];
    if (!rises)
        return setup_fail(setup, "buckets", "expected numbers in rising order");
    return parse_numbers(options->quantile_texts, 0, 1, &options->quantiles, setup->arena) ||
           setup_fail(setup, "quantiles", "expected numbers from 0 to 1");
}

void samples_bucket(const SampleOptions *options, Arena *arena, Metric *metric)
{
    if (metric->form != METRIC_DISTRIBUTION || metric->wants_quantiles)
        return;
    size_t count = options->buckets.count;
    MetricPoint *buckets = ARENA_ARRAY(arena, MetricPoint, count);
    for (size_t i = 0; i < count; i++)
        buckets[i].at = options->buckets.items[i];
    VEC_EACH (point, &metric->points) {
        size_t i = 0;
        while (i < count && !(point->at <= buckets[i].at))
            i++;
        if (i < count)
            buckets[i].amount += point->amount;
    }
    metric->form = METRIC_HISTOGRAM;
    metric->points.items = buckets;
    metric->points.count = metric->points.capacity = count;
}

static int by_value(const void *a, const void *b)
{
    double left = ((const MetricPoint *)a)->at, right = ((const MetricPoint *)b)->at;
    return isnan(left) || isnan(right) ? !!isnan(left) - !!isnan(right) : (left > right) - (left < right);
}

// Keeps as many leading bits of each value as leave half of MAX_POINTS. The sum and the count stay exact.
static void thin(Metric *metric)
{
    MetricPoint *points = metric->points.items;
    qsort(points, metric->points.count, sizeof *points, by_value);
    for (int bits = 12; bits >= 0 && metric->points.count > MAX_POINTS / 2; bits--) {
        size_t kept = 0;
        VEC_EACH (point, &metric->points) {
            int exponent;
            double fraction = frexp(point->at, &exponent);
            point->at = ldexp(round(ldexp(fraction, bits)), exponent - bits);
            if (kept > 0 && by_value(&points[kept - 1], point) == 0)
                points[kept - 1].amount += point->amount;
            else
                points[kept++] = *point;
        }
        metric->points.count = kept;
    }
}

void samples_accumulate(Lru *table, Series *series, const Metric *metric)
{
    if (!metric->is_incremental || !series_add(table, series, metric))
        series_set(table, series, metric);
    if (metric->form == METRIC_DISTRIBUTION && series->metric.points.count > MAX_POINTS)
        thin(&series->metric);
}

void samples_trim(SampleOptions *options, Lru *table)
{
    while (table->bytes > options->max_bytes) {
        log_gated(&options->full_gate, LOG_WARN, options->id,
                  "its %zu series take a quarter of memory_bytes, so the quietest are forgotten; raise memory_bytes",
                  table->map.count);
        series_remove(table, (Series *)table->oldest);
    }
}

FamilyType family_type(const Metric *metric)
{
    static const FamilyType types[] = {[METRIC_COUNTER] = FAMILY_COUNTER,     [METRIC_GAUGE] = FAMILY_GAUGE,
                                       [METRIC_SET] = FAMILY_GAUGE,           [METRIC_DISTRIBUTION] = FAMILY_SUMMARY,
                                       [METRIC_HISTOGRAM] = FAMILY_HISTOGRAM, [METRIC_SUMMARY] = FAMILY_SUMMARY};
    return types[metric->form];
}

Str family_name(const SampleOptions *options, Arena *arena, const Metric *metric)
{
    Str namespace = metric->namespace.kind == VALUE_STRING ? as_str(metric->namespace)
                    : options->default_namespace           ? str_of(options->default_namespace)
                                                           : STR("");
    if (namespace.len == 0)
        return metric->name;
    Buf name = {.arena = arena};
    buf_add(&name, namespace);
    buf_add_char(&name, '_');
    buf_add(&name, metric->name);
    return buf_str(&name);
}

static void add_bounded(Arena *arena, Samples *samples, bool is_bucket, double bound, double value)
{
    Buf text = {.arena = arena};
    if (isinf(bound))
        buf_add_text(&text, bound > 0 ? "+Inf" : "-Inf");
    else
        number_print_float(&text, bound);
    VEC_PUSH_IN(
        arena, samples,
        (Sample){is_bucket ? STR("_bucket") : STR(""), is_bucket ? STR("le") : STR("quantile"), buf_str(&text), value});
}

// Each is the least observation that so large a share of them does not exceed.
static void add_quantiles(const SampleOptions *options, Arena *arena, Samples *samples, const Metric *metric)
{
    MetricPoint *points = metric->points.items, *last = points + metric->points.count - 1;
    qsort(points, metric->points.count, sizeof *points, by_value);
    VEC_EACH (quantile, &options->quantiles) {
        const MetricPoint *point = points;
        for (double rank = round(*quantile * metric->count); point < last && rank > point->amount; point++)
            rank -= point->amount;
        add_bounded(arena, samples, false, *quantile, point->at);
    }
}

Samples samples_of(const SampleOptions *options, Arena *arena, const Metric *metric)
{
    Samples samples = {0};
    if (metric->form <= METRIC_SET) {
        Sample *only = ARENA_NEW(arena, Sample);
        only->value = metric->form == METRIC_SET ? metric->value.len : as_double(metric->value);
        return (Samples){only, 1, 1};
    }
    double so_far = 0;
    VEC_EACH (point, &metric->points) {
        if (metric->form == METRIC_SUMMARY)
            add_bounded(arena, &samples, false, point->at, point->amount);
        else if (metric->form == METRIC_HISTOGRAM && point->at != INFINITY)
            add_bounded(arena, &samples, true, point->at, so_far += point->amount);
    }
    if (metric->form == METRIC_HISTOGRAM)
        add_bounded(arena, &samples, true, INFINITY, metric->count);
    if (metric->form == METRIC_DISTRIBUTION && metric->points.count > 0)
        add_quantiles(options, arena, &samples, metric);
    VEC_PUSH_IN(arena, &samples, (Sample){STR("_sum"), .value = metric->sum});
    VEC_PUSH_IN(arena, &samples, (Sample){STR("_count"), .value = metric->count});
    return samples;
}

Labels labels_of(Arena *arena, const Metric *metric, const Label *own, size_t own_count)
{
    const Object *tags = metric->tags.kind == VALUE_OBJECT ? metric->tags.object : &(Object){0};
    Labels labels = {arena_alloc(arena, (tags->count + own_count) * sizeof(Label))};
    for (size_t i = 0, j = 0; i < tags->count || j < own_count;) {
        int order = i == tags->count ? 1 : j == own_count ? -1 : str_compare(tags->keys[i], own[j].name);
        Label label = order < 0 ? (Label){tags->keys[i]} : own[j++];
        if (order < 0)
            metric_tag_text(tags->values[i], &label.value);
        i += order <= 0;
        if (label.value.len > 0)
            labels.items[labels.count++] = label;
    }
    return labels;
}
