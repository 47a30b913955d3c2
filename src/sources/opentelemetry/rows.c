// OTLP as rows for the tables of the OpenTelemetry Collector's ClickHouse exporter (clickhouse/otel_tables.c).
#include "sources/opentelemetry/otlp.h"

static Value share(Reader *in, const Context *context, Signal signal)
{
    (void)in, (void)signal;
    const Value *service = object_get(context->resource.attributes.object, key_of(STR("service.name")));
    return service && service->kind != VALUE_NULL ? *service : value_string(STR(""));
}

// An id of zeros stands for none.
static Value id_at(Reader *in, const Message *m, uint32_t field)
{
    static const char zeros[16];
    return value_string(str_starts_with((Str){zeros, sizeof zeros}, bytes_at(m, field)) ? STR("")
                                                                                        : hex_at(in, m, field));
}

static Value make_log(Reader *in, const Context *context, const Message *log)
{
    uint32_t time = number_at(log, RECORD_TIME) ? RECORD_TIME : RECORD_OBSERVED;
    Value body = any_at(in, log, RECORD_BODY);
    return RECORD(
        in->arena, {"Timestamp", number_at(log, time) ? time_at(log, time) : value_timestamp(context->received)},
        {"TraceId", id_at(in, log, RECORD_TRACE_ID)}, {"SpanId", id_at(in, log, RECORD_SPAN_ID)},
        {"TraceFlags", value_int((uint8_t)number_at(log, RECORD_FLAGS))},
        {"SeverityText", text_at(log, RECORD_SEVERITY_TEXT)}, {"SeverityNumber", int_at(log, RECORD_SEVERITY_NUMBER)},
        {"ServiceName", context->common}, {"Body", body.kind ? body : value_string(STR(""))},
        {"ResourceSchemaUrl", text_at(&context->resource_group, GROUP_SCHEMA_URL)},
        {"ResourceAttributes", context->resource.attributes},
        {"ScopeSchemaUrl", text_at(&context->scope_group, GROUP_SCHEMA_URL)},
        {"ScopeName", text_at(&context->scope, SCOPE_NAME)}, {"ScopeVersion", text_at(&context->scope, SCOPE_VERSION)},
        {"ScopeAttributes", context->scope.attributes}, {"LogAttributes", log->attributes},
        // Older tables lack this column.
        {"EventName", string_unless_empty(bytes_at(log, RECORD_EVENT_NAME))});
}

static Value make_moment(Reader *in, const Message *event)
{
    return RECORD(in->arena, {"Timestamp", time_at(event, MOMENT_TIME)}, {"Name", text_at(event, MOMENT_NAME)},
                  {"Attributes", event->attributes});
}

static Value make_link(Reader *in, const Message *link)
{
    return RECORD(in->arena, {"TraceId", id_at(in, link, LINK_TRACE_ID)}, {"SpanId", id_at(in, link, LINK_SPAN_ID)},
                  {"TraceState", text_at(link, LINK_STATE)}, {"Attributes", link->attributes});
}

static Value name_of(uint64_t number, const char *const *names, size_t count)
{
    return value_string(str_of(number < count ? names[number] : ""));
}

static Value make_span(Reader *in, const Context *context, const Message *span)
{
    static const char *const kinds[] = {"Unspecified", "Internal", "Server", "Client", "Producer", "Consumer"};
    static const char *const codes[] = {"Unset", "Ok", "Error"};
    Message status;
    message_read(&status, in, bytes_at(span, SPAN_STATUS), 0);
    uint64_t start = number_at(span, SPAN_START), end = number_at(span, SPAN_END);
    return RECORD(in->arena, {"Timestamp", time_at(span, SPAN_START)}, {"TraceId", id_at(in, span, SPAN_TRACE_ID)},
                  {"SpanId", id_at(in, span, SPAN_ID)}, {"ParentSpanId", id_at(in, span, SPAN_PARENT)},
                  {"TraceState", text_at(span, SPAN_STATE)}, {"SpanName", text_at(span, SPAN_NAME)},
                  {"SpanKind", name_of(number_at(span, SPAN_KIND), kinds, COUNT(kinds))},
                  {"ServiceName", context->common}, {"ResourceAttributes", context->resource.attributes},
                  {"ScopeName", text_at(&context->scope, SCOPE_NAME)},
                  {"ScopeVersion", text_at(&context->scope, SCOPE_VERSION)}, {"SpanAttributes", span->attributes},
                  {"Duration", value_int(end > start ? (int64_t)(end - start) : 0)},
                  {"StatusCode", name_of(number_at(&status, STATUS_CODE), codes, COUNT(codes))},
                  {"StatusMessage", text_at(&status, STATUS_MESSAGE)},
                  {"Events", list_at(in, span, SPAN_EVENTS, MOMENT_ATTRIBUTES, make_moment)},
                  {"Links", list_at(in, span, SPAN_LINKS, LINK_ATTRIBUTES, make_link)});
}

static Value make_exemplar(Reader *in, const Message *exemplar)
{
    Str span = hex_at(in, exemplar, EXEMPLAR_SPAN_ID), trace = hex_at(in, exemplar, EXEMPLAR_TRACE_ID);
    return RECORD(in->arena, {"FilteredAttributes", exemplar->attributes},
                  {"TimeUnix", time_at(exemplar, EXEMPLAR_TIME)},
                  {"Value", value_float(either_at(exemplar, EXEMPLAR_DOUBLE, EXEMPLAR_INT, 0))},
                  {"SpanId", value_string(span.len ? span : STR("0000000000000000"))},
                  {"TraceId", value_string(trace.len ? trace : STR("00000000000000000000000000000000"))});
}

static Value make_quantile(Reader *in, const Message *quantile)
{
    return RECORD(in->arena, {"Quantile", value_float(double_at(quantile, QUANTILE_RANK))},
                  {"Value", value_float(double_at(quantile, QUANTILE_VALUE))});
}

#define POINT_ROW(flags, ...)                                                                                         \
    RECORD(in->arena, {"ResourceAttributes", context->resource.attributes},                                           \
           {"ResourceSchemaUrl", text_at(&context->resource_group, GROUP_SCHEMA_URL)},                                \
           {"ScopeName", text_at(&context->scope, SCOPE_NAME)},                                                       \
           {"ScopeVersion", text_at(&context->scope, SCOPE_VERSION)}, {"ScopeAttributes", context->scope.attributes}, \
           {"ScopeDroppedAttrCount", int_at(&context->scope, SCOPE_DROPPED)},                                         \
           {"ScopeSchemaUrl", text_at(&context->scope_group, GROUP_SCHEMA_URL)}, {"ServiceName", context->common},    \
           {"MetricName", text_at(&context->metric, METRIC_NAME)},                                                    \
           {"MetricDescription", text_at(&context->metric, METRIC_DESCRIPTION)},                                      \
           {"MetricUnit", text_at(&context->metric, METRIC_UNIT)}, {"Attributes", point->attributes},                 \
           {"StartTimeUnix", time_at(point, POINT_START)}, {"TimeUnix", time_at(point, POINT_TIME)},                  \
           {"Flags", int_at(point, flags)}, __VA_ARGS__)
#define TOTALS \
    {"Count", int_at(point, POINT_COUNT)}, { "Sum", value_float(double_at(point, POINT_SUM)) }
#define TEMPORALITY                                                        \
    {                                                                      \
        "AggregationTemporality", int_at(&context->data, DATA_TEMPORALITY) \
    }
#define EXEMPLARS(field)                                                           \
    {                                                                              \
        "Exemplars", list_at(in, point, field, EXEMPLAR_ATTRIBUTES, make_exemplar) \
    }
#define EXTREMES(min, max) \
    {"Min", value_float(double_at(point, min))}, { "Max", value_float(double_at(point, max)) }

static Value make_exponential(Reader *in, const Context *context, const Message *point)
{
    Message positive, negative;
    message_read(&positive, in, bytes_at(point, EXPONENTIAL_POSITIVE), 0);
    message_read(&negative, in, bytes_at(point, EXPONENTIAL_NEGATIVE), 0);
    return POINT_ROW(EXPONENTIAL_FLAGS, TOTALS, TEMPORALITY, EXEMPLARS(EXPONENTIAL_EXEMPLARS),
                     EXTREMES(EXPONENTIAL_MIN, EXPONENTIAL_MAX),
                     {"Scale", value_int(proto_signed(number_at(point, EXPONENTIAL_SCALE)))},
                     {"ZeroCount", int_at(point, EXPONENTIAL_ZEROS)},
                     {"PositiveOffset", value_int(proto_signed(number_at(&positive, BUCKETS_OFFSET)))},
                     {"PositiveBucketCounts", numbers_at(in, &positive, PROTO_VARINT(BUCKETS_COUNTS), false)},
                     {"NegativeOffset", value_int(proto_signed(number_at(&negative, BUCKETS_OFFSET)))},
                     {"NegativeBucketCounts", numbers_at(in, &negative, PROTO_VARINT(BUCKETS_COUNTS), false)});
}

static Value make_point(Reader *in, const Context *context, const Message *point)
{
    Value number = value_float(either_at(point, NUMBER_DOUBLE, NUMBER_INT, 0));
    switch (context->kind) {
    case DATA_GAUGE: return POINT_ROW(NUMBER_FLAGS, {"Value", number}, EXEMPLARS(NUMBER_EXEMPLARS));
    case DATA_SUM:
        return POINT_ROW(NUMBER_FLAGS, {"Value", number}, EXEMPLARS(NUMBER_EXEMPLARS), TEMPORALITY,
                         {"IsMonotonic", value_bool(number_at(&context->data, DATA_IS_MONOTONIC))});
    case DATA_HISTOGRAM:
        return POINT_ROW(HISTOGRAM_FLAGS, TOTALS, TEMPORALITY, EXEMPLARS(HISTOGRAM_EXEMPLARS),
                         EXTREMES(HISTOGRAM_MIN, HISTOGRAM_MAX),
                         {"BucketCounts", numbers_at(in, point, PROTO_FIXED64(HISTOGRAM_COUNTS), false)},
                         {"ExplicitBounds", numbers_at(in, point, PROTO_FIXED64(HISTOGRAM_BOUNDS), true)});
    case DATA_EXPONENTIAL: return make_exponential(in, context, point);
    case DATA_SUMMARY: break;
    }
    Value quantiles = list_at(in, point, SUMMARY_QUANTILES, 0, make_quantile);
    return POINT_ROW(SUMMARY_FLAGS, TOTALS, {"ValueAtQuantiles", quantiles.kind ? quantiles : array_new(in->arena, 0)});
}

Value collector_metadata(Arena *arena, Signal signal, DataKind kind)
{
    static const char *const metrics[] = {
        [DATA_GAUGE] = "metrics_gauge",         [DATA_SUM] = "metrics_sum",
        [DATA_HISTOGRAM] = "metrics_histogram", [DATA_EXPONENTIAL] = "metrics_exponential_histogram",
        [DATA_SUMMARY] = "metrics_summary",
    };
    const char *table = signal == SIGNAL_LOGS ? "logs" : signal == SIGNAL_TRACES ? "traces" : metrics[kind];
    return RECORD(arena, {"table", value_string(str_of(table))});
}

const Shaper collector_rows = {true, share, {make_log, make_point, make_span}};
