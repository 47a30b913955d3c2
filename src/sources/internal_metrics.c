#include "event/metric_data.h"
#include "pipeline/meter.h"
#include "sources/ticker.h"

#include <unistd.h>

typedef struct {
    const char *namespace, *host_key, *pid_key;
    int64_t interval_ms;
    const char *host, *pid;
} InternalMetrics;

static bool internal_metrics_prepare(void *self, Setup *setup)
{
    InternalMetrics *m = self;
    m->host_key = m->host_key ? m->host_key : setup->globals->log_schema.host_key;
    m->host = setup->globals->hostname;
    m->pid = arena_format(setup->arena, "%d", getpid());
    return true;
}

static void add_tag(Arena *arena, FieldList *tags, const char *name, const char *value)
{
    if (*name && value)
        fields_add(arena, tags, str_of(name), value_string(str_of(value)));
}

static Event metric_of(const InternalMetrics *m, Batch *batch, const Reading *reading)
{
    Arena *arena = &batch->arena;
    FIELD_LIST(tags);
    add_tag(arena, &tags, m->host_key, m->host);
    add_tag(arena, &tags, m->pid_key, m->pid);
    add_tag(arena, &tags, "component_id", reading->component);
    add_tag(arena, &tags, "component_kind", reading->component_kind);
    add_tag(arena, &tags, "component_type", reading->component_type);
    VEC_EACH (tag, &reading->tags)
        add_tag(arena, &tags, tag->name, tag->value);
    Metric metric = {str_of(reading->name),
                     *m->namespace ? value_string(str_of(m->namespace)) : value_null(),
                     value_object(object_of_fields(arena, tags.items, tags.count)),
                     value_timestamp(batch->received),
                     .form = reading->kind == METER_GAUGE ? METRIC_GAUGE : METRIC_COUNTER,
                     .value = value_float(reading->value)};
    return (Event){metric_body(arena, &metric), .type = EVENT_METRIC};
}

static bool internal_metrics_run(void *self, Source *source, __attribute__((unused)) Error *err)
{
    const InternalMetrics *m = self;
    for (Ticker ticker = ticker_start(m->interval_ms); ticker_wait(&ticker, source);) {
        Batch *batch = source_acquire(source);
        Readings readings = meters_read(&batch->arena);
        VEC_EACH (reading, &readings)
            batch_add(batch, metric_of(m, batch, reading));
        source_submit(source, batch);
    }
    return true;
}

static const Option tag_options[] = {
    OPTION(InternalMetrics, host_key, OPT_TEXT, NULL,
           "For the host's name, instead of `log_schema.host_key`. Empty for none."),
    OPTION(InternalMetrics, pid_key, OPT_TEXT, "", "For the process's id."),
    {0},
};

static const Option options[] = {
    OPTION_NAMED("scrape_interval_secs", InternalMetrics, interval_ms, OPT_SECONDS, "1", "Time between readings.",
                 .positive = true),
    OPTION(InternalMetrics, namespace, OPT_TEXT, "vector", "Vector's, so that its dashboards work. Empty for none."),
    OPTION_SUBTABLE("tags", "The names of further tags.", tag_options),
    {0},
};

const SourceType internal_metrics_source = {
    .component = {.kind = COMPONENT_SOURCE,
                  .name = "internal_metrics",
                  .help = "Read millrace's own counters and gauges.",
                  .size = sizeof(InternalMetrics),
                  .options = options,
                  .gives = EVENT_METRIC,
                  .prepare = internal_metrics_prepare},
    .run = internal_metrics_run,
};
