#include "pipeline/graph.h"

#include "config/options.h"
#include "pipeline/enrichment.h"
#include "pipeline/graph_edges.h"
#include "pipeline/sink.h"
#include "pipeline/transform.h"

enum { MAX_COMPONENTS = 10000 };

// Vector's types, so that a user who has spelt one correctly is not told to check the spelling.
static const char *const vector_types[] = {
    [COMPONENT_SOURCE] =
        "amqp apache_metrics aws_ecs_metrics aws_kinesis_firehose aws_s3 aws_sqs datadog_agent demo_logs dnstap "
        "docker_logs eventstoredb_metrics exec file file_descriptor fluent gcp_pubsub heroku_logs host_metrics http "
        "http_client http_server internal_logs internal_metrics journald kafka kubernetes_logs logstash "
        "mongodb_metrics mqtt nats nginx_metrics okta opentelemetry postgresql_metrics prometheus_pushgateway "
        "prometheus_remote_write prometheus_scrape pulsar redis socket splunk_hec static_metrics statsd stdin syslog "
        "vector websocket windows_event_log",
    [COMPONENT_TRANSFORM] =
        "aggregate aws_ec2_metadata dedupe delay exclusive_route filter incremental_to_absolute log_to_metric lua "
        "metric_to_log reduce remap route sample tag_cardinality_limit throttle trace_to_log window",
    [COMPONENT_SINK] =
        "amqp appsignal aws_cloudwatch_logs aws_cloudwatch_metrics aws_kinesis_firehose aws_kinesis_streams aws_s3 "
        "aws_sns aws_sqs axiom azure_blob azure_logs_ingestion blackhole clickhouse console databend "
        "databricks_zerobus datadog_events datadog_logs datadog_metrics datadog_traces doris elasticsearch file "
        "gcp_chronicle_unstructured gcp_cloud_storage gcp_pubsub gcp_stackdriver_logs gcp_stackdriver_metrics "
        "greptimedb greptimedb_logs greptimedb_metrics honeycomb http humio_logs humio_metrics influxdb_logs "
        "influxdb_metrics kafka keep loki mezmo mqtt nats new_relic opentelemetry papertrail postgres "
        "prometheus_exporter prometheus_remote_write pulsar redis sematext_logs sematext_metrics socket "
        "splunk_hec_logs splunk_hec_metrics statsd vector webhdfs websocket websocket_server",
};

typedef struct {
    const char *type;
    TextList inputs;
    const ConfigNode *log_namespace, *acknowledgements;
} Common;

static const Option every_kind_options[] = {
    OPTION(Common, type, OPT_TEXT, NULL, "One of the types below.", .required = true),
    OPTION_IGNORED("graph", "`millrace graph` draws every component of a kind alike."),
    OPTION_IGNORED("proxy", "this component makes no HTTP requests."),
    {0},
};

static const Option source_options[] = {
    {.name = "", .type = OPT_INLINE, .group = every_kind_options},
    OPTION(Common, log_namespace, OPT_NODE, NULL, "Only `false` is supported."),
    OPTION(Common, acknowledgements, OPT_NODE, NULL, "Always on; `false` gets a warning."),
    {0},
};

static const Option reader_options[] = {
    {.name = "", .type = OPT_INLINE, .group = every_kind_options},
    OPTION(Common, inputs, OPT_TEXTS, NULL,
           "The outputs to read: a source's or a transform's id, `id.name` for a named output, or a wildcard.",
           .required = true),
    {0},
};

const Option *common_options(ComponentKind kind) { return kind == COMPONENT_SOURCE ? source_options : reader_options; }

const char *component_kind_name(ComponentKind kind)
{
    return kind == COMPONENT_SOURCE ? "source" : kind == COMPONENT_TRANSFORM ? "transform" : "sink";
}

typedef struct {
    Graph *graph;
    const ComponentType *const *types;
    Report *report;
} Builder;

static void refuse_type(const Builder *builder, ComponentKind kind, const ConfigNode *name, const char *owner)
{
    const char *kind_name = component_kind_name(kind);
    Suggestion suggestion = {.typed = node_str(name)};
    const ComponentType *namesake = NULL;
    for (const ComponentType *const *type = builder->types; *type; type++) {
        if ((*type)->kind == kind)
            suggestion_offer(&suggestion, str_of((*type)->name));
        else if (str_is(suggestion.typed, (*type)->name))
            namesake = *type;
    }
    if (str_has_word(str_of(vector_types[kind]), suggestion.typed))
        report_error(builder->report, name->place,
                     "%s: Vector's %s %s is not supported; `millrace list` shows the types that are", owner,
                     quoted(suggestion.typed).text, kind_name);
    else if (namesake)
        report_error(builder->report, name->place, "%s: %s is a type of %s, not of %s", owner, node_describe(name).text,
                     component_kind_name(namesake->kind), kind_name);
    else
        report_error(builder->report, name->place, "%s: %s is not a type of %s%s", owner, node_describe(name).text,
                     kind_name, report_hint(&suggestion).text);
}

static const ComponentType *find_type(const Builder *builder, ComponentKind kind, const ConfigNode *node,
                                      const char *owner)
{
    const ConfigNode *name = node_get(node, "type");
    if (!name || name->kind != NODE_SCALAR) {
        report_error(builder->report, node->key_place, "%s: expected a map of options with a `type` among them", owner);
        return NULL;
    }
    for (const ComponentType *const *type = builder->types; *type; type++)
        if ((*type)->kind == kind &&
            (str_is(node_str(name), (*type)->name) || ((*type)->alias && str_is(node_str(name), (*type)->alias))))
            return *type;
    refuse_type(builder, kind, name, owner);
    return NULL;
}

static bool prepare(const Builder *builder, Component *component, const char *owner)
{
    Config *config = builder->graph->config;
    Arena *arena = &config->arena;
    Report *report = builder->report;
    const ComponentType *type = component->type;
    size_t errors = report->errors;
    bool is_sink = type->kind == COMPONENT_SINK;
    // On the heap, as a component may hold atomics and locks that need more alignment than an arena gives.
    component->self = mem_alloc(MAX(type->size, 1));
    component->takes = type->takes ? type->takes : EVENT_ANY;
    component->is_serial = type->kind == COMPONENT_TRANSFORM && ((const TransformType *)type)->is_serial;
    component->shared = is_sink ? ARENA_NEW(arena, SinkOptions) : NULL;
    if (!is_sink)
        VEC_PUSH_IN(arena, &component->outputs, (Output){0});

    Common common = {0};
    OptionTarget targets[] = {
        {type->options, component->self},
        {common_options(type->kind), &common},
        {is_sink ? sink_options : NULL, component->shared},
    };
    if (!options_parse(arena, component->node, owner, targets, COUNT(targets), report))
        return false;
    config_check_log_namespace(common.log_namespace, arena_format(arena, "%s.log_namespace", owner), report);
    config_check_acknowledgements(arena, common.acknowledgements, arena_format(arena, "%s.acknowledgements", owner),
                                  report);

    Setup setup = {component->id, component->node, &config->globals, arena, report, builder->graph, component};
    if (is_sink)
        sink_options_prepare(component->shared, &setup);
    if (type->prepare && !type->prepare(component->self, &setup) && report->errors == errors)
        setup_error(&setup, NULL, "it could not be prepared");
    if (report->errors > errors && type->release)
        type->release(component->self);
    return report->errors == errors;
}

static void add_components(const Builder *builder, ComponentKind kind, const ConfigNode *section)
{
    Graph *graph = builder->graph;
    Arena *arena = &graph->config->arena;
    if (section->count == 0 && kind != COMPONENT_TRANSFORM && !graph->config->allow_empty)
        report_error(builder->report, section->key_place, "the config has no %ss", component_kind_name(kind));
    VEC_EACH (node, section) {
        const char *owner = arena_format(arena, "%ss.%s", component_kind_name(kind), (*node)->key);
        Component *component = ARENA_NEW(arena, Component);
        *component = (Component){(*node)->key, find_type(builder, kind, *node, owner), *node};
        component->index = graph->components.count;
        if (component->type && !prepare(builder, component, owner)) {
            free(component->self);
            component->self = NULL;
        }
        VEC_PUSH_IN(arena, &graph->components, component);
    }
}

Graph *graph_build(Config *config, const ComponentType *const *types, Report *report)
{
    size_t errors = report->errors;
    Graph *graph = ARENA_NEW(&config->arena, Graph);
    graph->config = config;
    report->hidden = &config->variables;

    Builder builder = {graph, types, report};
    if (config->sources->count + config->transforms->count + config->sinks->count > MAX_COMPONENTS) {
        report_error(report, config->sources->key_place, "the config has more than the limit of %d components",
                     MAX_COMPONENTS);
    } else {
        graph->tables = enrichment_load(config, report);
        add_components(&builder, COMPONENT_SOURCE, config->sources);
        add_components(&builder, COMPONENT_TRANSFORM, config->transforms);
        add_components(&builder, COMPONENT_SINK, config->sinks);
        graph_connect(graph, report);
    }

    report->hidden = NULL;
    if (report->errors == errors)
        return graph;
    graph_free(graph);
    return NULL;
}

void graph_free(Graph *graph)
{
    if (!graph)
        return;
    VEC_EACH (component, &graph->components) {
        if ((*component)->self && (*component)->type->release)
            (*component)->type->release((*component)->self);
        free((*component)->self);
    }
    tables_free(graph->tables);
    config_free(graph->config);
}

Component *graph_find(const Graph *graph, Str id)
{
    VEC_EACH (component, &graph->components)
        if (str_is(id, (*component)->id))
            return *component;
    return NULL;
}

const char *output_name(Arena *arena, const Component *component, Port port)
{
    const char *name = component->outputs.items[port].name;
    return name ? arena_format(arena, "%s.%s", component->id, name) : component->id;
}

const char *event_types_name(EventType types)
{
    static const char *const names[] = {
        "nothing",  "logs", "metrics", "logs and metrics", "traces", "logs and traces", "metrics and traces",
        "any event"};
    return names[types & EVENT_ANY];
}
