// Every type of component that a config can name.
#include "cli/command.h"
#include "pipeline/sink.h"
#include "pipeline/source.h"
#include "pipeline/transform.h"

// X(SourceType, file_source) stands for `const SourceType file_source`.
// clang-format off
#define COMPONENTS(X) \
    /* sources */ \
    X(SourceType, chunk_file_source) \
    X(SourceType, clickhouse_series_source) \
    X(SourceType, demo_logs_source) \
    X(SourceType, exec_source) \
    X(SourceType, file_source) \
    X(SourceType, fluent_source) \
    X(SourceType, graphite_source) \
    X(SourceType, gnmi_source) \
    X(SourceType, host_metrics_source) \
    X(SourceType, metrictank_source) \
    X(SourceType, http_server_source) \
    X(SourceType, internal_logs_source) \
    X(SourceType, internal_metrics_source) \
    X(SourceType, journald_source) \
    X(SourceType, kafka_source) \
    X(SourceType, opentelemetry_source) \
    X(SourceType, prometheus_remote_write_source) \
    X(SourceType, prometheus_scrape_source) \
    X(SourceType, prometheus_query_source) \
    X(SourceType, socket_source) \
    X(SourceType, statsd_source) \
    X(SourceType, syslog_source) \
    X(SourceType, vector_source) \
    X(SourceType, stdin_source) \
    X(SourceType, whisper_source) \
    /* transforms */ \
    X(TransformType, aggregate_transform) \
    X(TransformType, dedupe_transform) \
    X(TransformType, exclusive_route_transform) \
    X(TransformType, filter_transform) \
    X(TransformType, log_to_metric_transform) \
    X(TransformType, metric_to_log_transform) \
    X(TransformType, pipeline_transform) \
    X(TransformType, reduce_transform) \
    X(TransformType, remap_transform) \
    X(TransformType, route_transform) \
    X(TransformType, sample_transform) \
    X(TransformType, tag_cardinality_limit_transform) \
    X(TransformType, throttle_transform) \
    X(TransformType, series_names_transform) \
    /* sinks */ \
    X(SinkType, blackhole_sink) \
    X(SinkType, clickhouse_sink) \
    X(SinkType, console_sink) \
    X(SinkType, file_sink) \
    X(SinkType, http_sink) \
    X(SinkType, kafka_sink) \
    X(SinkType, prometheus_exporter_sink) \
    X(SinkType, prometheus_remote_write_sink) \
    X(SinkType, socket_sink) \
    X(SinkType, vector_sink) \
    X(SinkType, chunk_file_sink) \
    X(SinkType, clickhouse_series_sink) \
    X(SinkType, metrictank_sink) \
    X(SinkType, series_list_sink) \
    X(SinkType, whisper_sink) \
    /* the end */
// clang-format on

#define DECLARE(Type, name) extern const Type name;
COMPONENTS(DECLARE)

#define LIST(Type, name) &(name).component,
const ComponentType *const component_types[] = {COMPONENTS(LIST) NULL};

static int by_name(const void *a, const void *b)
{
    return strcmp((*(const ComponentType *const *)a)->name, (*(const ComponentType *const *)b)->name);
}

TypeList component_types_of(Arena *arena, ComponentKind kind)
{
    TypeList types = {ARENA_ARRAY(arena, const ComponentType *, COUNT(component_types))};
    for (const ComponentType *const *type = component_types; *type; type++)
        if ((*type)->kind == kind)
            types.items[types.count++] = *type;
    qsort(types.items, types.count, sizeof(ComponentType *), by_name);
    return types;
}
