#include "base/log.h"
#include "codec/packed.h"
#include "pipeline/series.h"
#include "pipeline/transform.h"

#include <math.h>

typedef struct {
    int64_t interval_ms;
    enum { MODE_AUTO, MODE_SUM, MODE_LATEST, MODE_COUNT, MODE_DIFF, MODE_MAX, MODE_MIN, MODE_MEAN, MODE_STDEV } mode;

    const char *id;
    size_t max_bytes;
    Lru current; // of Window
    Lru before;  // of Series: what `Diff` saw last
    LogGate full_gate;
} Aggregate;

// What few events have.
typedef struct {
    Buf metadata, failure;
} Extras;

typedef struct {
    Series series;
    Extras *extras;              // or NULL
    double count, mean, squares; // Welford's running deviation
} Window;

static bool aggregate_prepare(void *self, Setup *setup)
{
    Aggregate *a = self;
    a->id = setup->id;
    a->max_bytes = setup_state_bytes(setup);
    setup_tick(setup, a->interval_ms);
    return true;
}

static Extras *extras_of(Window *window) { return window->extras ? window->extras : (window->extras = NEW(Extras)); }

static void forget_extras(Window *window)
{
    if (!window->extras)
        return;
    buf_free(&window->extras->metadata);
    buf_free(&window->extras->failure);
    free(window->extras);
    window->extras = NULL;
}

static void remove_window(Aggregate *a, Window *window)
{
    forget_extras(window);
    series_remove(&a->current, &window->series);
}

static void aggregate_release(void *self)
{
    Aggregate *a = self;
    while (a->current.oldest)
        remove_window(a, (Window *)a->current.oldest);
    lru_free(&a->current);
    series_free_all(&a->before);
}

static void subtract_histogram(Metric *metric, const Metric *before)
{
    bool has_grown = metric->count >= before->count && metric_same_buckets(metric, before);
    for (size_t i = 0; has_grown && i < metric->points.count; i++)
        has_grown = metric->points.items[i].amount >= before->points.items[i].amount;
    if (!has_grown)
        return;
    for (size_t i = 0; i < metric->points.count; i++)
        metric->points.items[i].amount -= before->points.items[i].amount;
    metric->count -= before->count;
    metric->sum -= before->sum;
}

static void subtract_observations(Metric *metric, const Metric *before)
{
    AUTO(map_free) Map old = {0};
    VEC_EACH (point, &before->points)
        map_set(&old, (Str){(const char *)point, sizeof *point}, &old);
    size_t kept = 0;
    VEC_EACH (point, &metric->points)
        if (!map_get(&old, (Str){(const char *)point, sizeof *point}))
            metric->points.items[kept++] = *point;
    metric->points.count = kept;
}

// What has gone down where it can only grow has been reset, and stays whole.
static void subtract(Arena *arena, Metric *metric, const Series *series)
{
    const Metric *before = &series->metric;
    Value now = metric->value, then = before->value;
    if (metric->form == METRIC_GAUGE || (metric->form == METRIC_COUNTER && as_double(now) >= as_double(then))) {
        bool negates = then.kind == VALUE_INT && then.integer != INT64_MIN;
        metric->value = value_sum(now, negates ? value_int(-then.integer) : value_float(-as_double(then)));
    } else if (metric->form == METRIC_HISTOGRAM) {
        subtract_histogram(metric, before);
    } else if (metric->form == METRIC_DISTRIBUTION) {
        subtract_observations(metric, before);
    } else if (metric->form == METRIC_SET) {
        metric->value = array_new(arena, now.len);
        for (size_t i = 0; i < now.len; i++)
            if (!map_get(&series->members, as_str(array_items(now)[i])))
                array_push(arena, &metric->value, array_items(now)[i]);
    }
}

static void take_difference(Aggregate *a, Arena *arena, const Window *window, Metric *metric)
{
    Series *before = lru_use(&a->before, window->series.entry.key, sizeof *before);
    if (before->has_value && before->metric.form == metric->form)
        subtract(arena, metric, before);
    Metric whole = series_metric(arena, &window->series);
    series_set(&a->before, before, &whole);
    while (a->before.bytes > a->max_bytes)
        series_remove(&a->before, (Series *)a->before.oldest);
}

static void emit_value(Aggregate *a, Work *work, Window *window)
{
    Arena *arena = work_arena(work);
    Metric metric = series_metric(arena, &window->series);
    if (a->mode == MODE_DIFF)
        take_difference(a, arena, window, &metric);
    else if (a->mode == MODE_MEAN)
        metric.value = value_float(as_double(metric.value) / window->count);
    else if (a->mode == MODE_STDEV)
        metric.value = value_float(sqrt(window->squares / window->count));
    Event event = {metric_body(arena, &metric), .type = EVENT_METRIC};
    const Extras *extras = window->extras;
    if (extras)
        event.failure = failure_copy(arena, &extras->failure);
    if (extras && extras->metadata.len > 0)
        event.metadata = packed_get(arena, &(Wire){arena_copy(arena, buf_str(&extras->metadata))});
    work_emit(work, PORT_MAIN, &event);
}

static void emit_oldest(Aggregate *a, Work *work)
{
    Window *window = (Window *)a->current.oldest;
    emit_value(a, work, window);
    remove_window(a, window);
}

static bool takes(const Aggregate *a, const Metric *metric)
{
    if (a->mode == MODE_AUTO || a->mode == MODE_COUNT)
        return true;
    if (a->mode == MODE_SUM)
        return metric->is_incremental;
    return !metric->is_incremental && (a->mode < MODE_MEAN || metric->form == METRIC_GAUGE);
}

// False if the metric cannot be combined with what the window holds.
static bool combine(Aggregate *a, Window *window, const Metric *metric)
{
    const Metric *held = &window->series.metric;
    if (held->is_incremental != metric->is_incremental || held->form != metric->form)
        return false;
    if (metric->is_incremental || a->mode == MODE_COUNT || a->mode >= MODE_MEAN)
        return series_add(&a->current, &window->series, metric);
    bool is_rival = (a->mode == MODE_MAX || a->mode == MODE_MIN) && metric->form <= METRIC_GAUGE;
    double lead = is_rival ? as_double(metric->value) - as_double(held->value) : 0;
    if (!is_rival || (a->mode == MODE_MAX ? lead > 0 : lead < 0) || isnan(as_double(held->value)))
        series_set(&a->current, &window->series, metric);
    return true;
}

static void absorb(Aggregate *a, Work *work, const Event *event, const Metric *metric)
{
    Buf key = series_key(work_arena(work), metric);
    Window *window = lru_use(&a->current, buf_str(&key), sizeof *window);
    if (!window->series.has_value || !combine(a, window, metric)) {
        if (window->series.has_value)
            emit_value(a, work, window);
        series_set(&a->current, &window->series, metric);
        forget_extras(window);
        if (event->metadata.kind != VALUE_NULL)
            packed_put(&extras_of(window)->metadata, event->metadata);
    }
    if (event->failure)
        failure_keep(&extras_of(window)->failure, event);
    if (a->mode >= MODE_MEAN) {
        double value = as_double(metric->value), step = value - window->mean;
        window->mean += step / ++window->count;
        window->squares += step * (value - window->mean);
    }
}

static void aggregate_apply(void *self, Work *work, const Event *event)
{
    Aggregate *a = self;
    Metric metric;
    Error err;
    if (!metric_read(work_arena(work), event->body, &metric, &err)) {
        work_reject(work, event, (Fault){.reason = err.text});
        return;
    }
    if (!takes(a, &metric)) {
        work_emit(work, PORT_MAIN, event);
        return;
    }
    if (a->mode == MODE_COUNT)
        metric = (Metric){metric.name,        metric.namespace,      metric.tags,    metric.timestamp,
                          metric.interval_ms, metric.is_incremental, METRIC_COUNTER, .value = value_float(1)};
    absorb(a, work, event, &metric);
    while (a->current.bytes > a->max_bytes) {
        log_gated(&a->full_gate, LOG_WARN, a->id,
                  "its %zu series take a quarter of memory_bytes, so the quietest go on early; raise memory_bytes",
                  a->current.map.count);
        emit_oldest(a, work);
    }
}

static void aggregate_flush(void *self, Work *work)
{
    for (Aggregate *a = self; a->current.oldest; work_checkpoint(work))
        emit_oldest(a, work);
}

static const Option options[] = {
    OPTION(Aggregate, interval_ms, OPT_COUNT, "10000", "Each series gives one metric this often.", .positive = true),
    OPTION(
        Aggregate, mode, OPT_CHOICE, "Auto",
        "`Auto` adds up incremental metrics and keeps the latest absolute one. `Count` counts both. `Sum` takes only "
        "incremental ones, `Mean` and `Stdev` only absolute gauges, and the rest only absolute ones; others go "
        "straight on.",
        CHOICES("Auto", "Sum", "Latest", "Count", "Diff", "Max", "Min", "Mean", "Stdev")),
    {0},
};

const TransformType aggregate_transform = {
    .component = {.kind = COMPONENT_TRANSFORM,
                  .name = "aggregate",
                  .help = "Combine the metrics of each series over an interval.",
                  .size = sizeof(Aggregate),
                  .options = options,
                  .takes = EVENT_METRIC,
                  .prepare = aggregate_prepare,
                  .release = aggregate_release},
    .apply = aggregate_apply,
    .is_serial = true,
    .tick = aggregate_flush,
    .flush = aggregate_flush,
};
