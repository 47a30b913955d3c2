// The opentelemetry source.
#include "sources/decoding/decoder.h"
#include "sources/decoding/requests.h"
#include "sources/opentelemetry/otlp.h"

typedef struct {
    Receiver receiver;
    TextList headers;
} Door;

typedef struct {
    Door grpc, http;
    enum { SHAPE_VECTOR, SHAPE_CLICKHOUSE } shape;
    const ConfigNode *use_otlp_decoding;

    Port ports[SIGNAL_COUNT];
    Receiver *receivers[2];
    size_t receiver_count;
    EventPath renamed[3]; // by `standard_fields`, where log_schema differs
    bool is_renamed[3];
} Otel;

static const char *const signal_names[] = {"logs", "metrics", "traces"};
static const char *const standard_fields[] = {"message", "timestamp", "source_type"};

typedef struct {
    const Otel *otel;
    const Shaper *shaper;
    Signal signal;
    Request *request;
    Work *work;
    Reader lasting; // for what must outlive a checkpoint: the resources and scopes, which share one quota
    Context context;
    Value metadata;
    LogFields extras;
} Walk;

static void rename_fields(const Otel *otel, Arena *arena, Event *log)
{
    for (size_t i = 0; i < COUNT(standard_fields); i++) {
        Value value;
        if (otel->is_renamed[i] &&
            path_remove(arena, &log->body, (Path){&(Segment){key_of(str_of(standard_fields[i]))}, 1}, false, &value) &&
            otel->renamed[i].path.count > 0)
            event_set(arena, log, otel->renamed[i], value);
    }
}

static void take_item(Walk *walk, Str bytes, uint32_t attributes)
{
    static const EventType types[] = {EVENT_LOG, EVENT_METRIC, EVENT_TRACE};
    Reader in = {work_arena(walk->work), walk->shaper->as_text, quota_start(work_arena(walk->work))};
    Message item;
    message_read(&item, &in, bytes, attributes);
    bool is_row = walk->shaper == &collector_rows;
    Event event = {walk->shaper->make[walk->signal](&in, &walk->context, &item), walk->metadata,
                   .type = is_row ? EVENT_LOG : types[walk->signal]};
    if ((walk->lasting.malformed |= in.malformed))
        return;
    Error err;
    if (UNLIKELY(!quota_settle(&in.quota, &err))) {
        error_wrap(&err, "one of OTLP's %s cannot be read", signal_names[walk->signal]);
        unreadable_reject(walk->work, bytes, err.text);
        return;
    }
    if (walk->signal == SIGNAL_LOGS && !is_row)
        rename_fields(walk->otel, in.arena, &event);
    if (walk->extras.defaults && event.type == EVENT_LOG)
        log_add_extras(in.arena, &event, &walk->extras);
    request_emit(walk->request, walk->work, walk->otel->ports[walk->signal], &event);
}

static bool next_in(Walk *walk, Proto *each, uint32_t field)
{
    Reader *in = &walk->lasting;
    while (!in->malformed && quota_lasts(&in->quota) && !in->quota.is_spent && proto_next(each))
        if (each->tag == PROTO_BYTES(field))
            return true;
    return false;
}

#define EACH(each, walk, bytes, field) \
    for (Proto each = proto_open(bytes, &(walk)->lasting.malformed); next_in(walk, &(each), field);)

static void take_metric(Walk *walk, Str bytes)
{
    static const uint32_t attributes[] = {
        [DATA_GAUGE] = NUMBER_ATTRIBUTES,        [DATA_SUM] = NUMBER_ATTRIBUTES,
        [DATA_HISTOGRAM] = HISTOGRAM_ATTRIBUTES, [DATA_EXPONENTIAL] = EXPONENTIAL_ATTRIBUTES,
        [DATA_SUMMARY] = SUMMARY_ATTRIBUTES,
    };
    Context *context = &walk->context;
    message_read(&context->metric, &walk->lasting, bytes, 0);
    for (context->kind = DATA_GAUGE; context->kind <= DATA_SUMMARY; context->kind++) {
        if (!attributes[context->kind] || !has_bytes(&context->metric, context->kind))
            continue;
        message_read(&context->data, &walk->lasting, bytes_at(&context->metric, context->kind), 0);
        if (walk->shaper == &collector_rows)
            walk->metadata = collector_metadata(walk->lasting.arena, SIGNAL_METRICS, context->kind);
        EACH(point, walk, context->data.whole, DATA_POINTS)
        take_item(walk, point.bytes, attributes[context->kind]);
    }
}

static void take_scope(Walk *walk, Str bytes)
{
    Context *context = &walk->context;
    message_read(&context->scope_group, &walk->lasting, bytes, 0);
    message_read(&context->scope, &walk->lasting, bytes_at(&context->scope_group, GROUP_OWNER), SCOPE_ATTRIBUTES);
    context->common = walk->shaper->share(&walk->lasting, context, walk->signal);
    EACH(item, walk, bytes, GROUP_ITEMS)
    {
        if (walk->signal == SIGNAL_METRICS)
            take_metric(walk, item.bytes);
        else
            take_item(walk, item.bytes, walk->signal == SIGNAL_LOGS ? RECORD_ATTRIBUTES : SPAN_ATTRIBUTES);
    }
}

static bool decode(const void *self, Request *request, Work *work, Error *err);

// For protobuf, and then for JSON. An empty message says that all was taken.
#define PROTOBUF                                  \
    {                                             \
        decode, { 200, "application/x-protobuf" } \
    }
#define JSON                                                \
    {                                                       \
        decode, { 200, "application/json", STR_INIT("{}") } \
    }
static const RequestType request_types[2 * SIGNAL_COUNT] = {PROTOBUF, PROTOBUF, PROTOBUF, JSON, JSON, JSON};

static bool decode(const void *self, Request *request, Work *work, Error *err)
{
    const Otel *otel = self;
    Arena *arena = &request->exchange->arena;
    size_t type = (size_t)(request->type - request_types);
    const Shaper *shaper = otel->shape == SHAPE_CLICKHOUSE ? &collector_rows : &vector_events;
    Walk walk = {otel, shaper, type % SIGNAL_COUNT, request, work, {arena, shaper->as_text}, {request->received}};
    Str body = request->body;
    if (type >= SIGNAL_COUNT && !otlp_from_json(arena, walk.signal, body, &body, err))
        return false;
    if (shaper == &collector_rows)
        walk.metadata = collector_metadata(arena, walk.signal, DATA_GAUGE);
    if (!str_starts_with(request->exchange->path, STR("/opentelemetry.")))
        walk.extras.defaults = exchange_pick_headers(request->exchange, &otel->http.headers);

    walk.lasting.quota = quota_start(arena);
    Context *context = &walk.context;
    EACH(resource, &walk, body, 1)
    {
        message_read(&context->resource_group, &walk.lasting, resource.bytes, 0);
        message_read(&context->resource, &walk.lasting, bytes_at(&context->resource_group, GROUP_OWNER),
                     RESOURCE_ATTRIBUTES);
        EACH(scope, &walk, resource.bytes, GROUP_ITEMS)
        take_scope(&walk, scope.bytes);
    }
    if (walk.lasting.quota.is_spent)
        return fail(err, ERR_DATA, "the request has too much in its resources and scopes: " QUOTA_PROBLEM);
    return !walk.lasting.malformed ||
           fail(err, ERR_DATA, "the protobuf is damaged, nested over 100 deep, or not OTLP's %s",
                signal_names[walk.signal]);
}

static const RequestType *route(const void *self, Exchange *exchange)
{
    (void)self;
    static const char *const http_paths[] = {"/v1/logs", "/v1/metrics", "/v1/traces"};
    static const char *const grpc_paths[] = {"/opentelemetry.proto.collector.logs.v1.LogsService/Export",
                                             "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export",
                                             "/opentelemetry.proto.collector.trace.v1.TraceService/Export"};
    bool is_grpc = exchange_is_grpc(exchange);
    size_t signal = 0;
    while (signal < SIGNAL_COUNT && !str_is(exchange->path, (is_grpc ? grpc_paths : http_paths)[signal]))
        signal++;
    Str content = exchange_header(exchange, "content-type");
    bool is_json = str_starts_with(content, STR("application/json"));
    if (signal == SIGNAL_COUNT)
        exchange_refuse(exchange, 404, "nothing is at %s; this takes OTLP's logs, metrics and traces%s",
                        quoted(exchange->path).text, is_grpc ? "" : ", at /v1/logs and so on");
    else if (!is_grpc && !is_json && !str_starts_with(content, STR("application/x-protobuf")))
        exchange_refuse(exchange, 415, "the Content-Type must be application/x-protobuf or application/json");
    else if (exchange_expect_method(exchange, "POST"))
        return &request_types[signal + (is_json ? SIGNAL_COUNT : 0)];
    return NULL;
}

static bool wants_raw(const ConfigNode *node)
{
    bool truth = false;
    for (size_t i = 0; node && i < node->count; i++)
        truth |= wants_raw(node->items[i]);
    return truth || (node && node->kind == NODE_SCALAR && str_eq_nocase(node_str(node), STR("true")));
}

static bool otel_prepare(void *self, Setup *setup)
{
    Otel *otel = self;
    setup_remove_main_output(setup);
    for (size_t i = 0; i < SIGNAL_COUNT; i++)
        otel->ports[i] = setup_add_output(setup, signal_names[i]);
    if (wants_raw(otel->use_otlp_decoding))
        return setup_fail(setup, "use_otlp_decoding", "only false is supported");

    const LogSchema *schema = &setup->globals->log_schema;
    const char *keys[] = {schema->message_key, schema->timestamp_key, schema->source_type_key};
    for (size_t i = 0; i < COUNT(keys); i++) {
        Error err;
        otel->is_renamed[i] = strcmp(keys[i] + (keys[i][0] == '.'), standard_fields[i]) != 0;
        if (*keys[i] && !path_parse(setup->arena, str_of(keys[i]), &otel->renamed[i], &err))
            return setup_fail(setup, "log_schema", "%s", err.text);
    }

    const char *const names[] = {"grpc", "http"};
    Receiver *both[] = {&otel->grpc.receiver, &otel->http.receiver};
    bool names_any = node_get(setup->node, "grpc") || node_get(setup->node, "http");
    for (size_t i = 0; i < COUNT(both); i++) {
        if (names_any && !node_get(setup->node, names[i]))
            continue;
        both[i]->route = route;
        otel->receivers[otel->receiver_count++] = both[i];
        if (!receiver_prepare(both[i], setup, names[i]))
            return false;
    }
    return true;
}

static bool otel_run(void *self, Source *source, Error *err)
{
    const Otel *otel = self;
    return receivers_run(otel->receivers, otel->receiver_count, source, err);
}

static void otel_release(void *self)
{
    Otel *otel = self;
    receiver_release(&otel->grpc.receiver);
    receiver_release(&otel->http.receiver);
}

static const Option grpc_options[] = {RECEIVER_OPTIONS(Door, receiver, "127.0.0.1:4317"), {0}};

static const Option http_options[] = {
    RECEIVER_OPTIONS(Door, receiver, "127.0.0.1:4318"),
    OPTION(Door, headers, OPT_TEXTS, NULL, "Headers to add to logs as fields. `*` matches any text."),
    {0},
};

static const Option options[] = {
    OPTION(Otel, shape, OPT_CHOICE, "vector",
           "With `clickhouse`, each event is a row for the OpenTelemetry Collector's tables, and `%table` says which.",
           CHOICES("vector", "clickhouse")),
    OPTION(Otel, grpc, OPT_GROUP, NULL,
           "For OTLP over gRPC. If only one of this and `http` is given, the other is off.", .group = grpc_options),
    OPTION(Otel, http, OPT_GROUP, NULL, "For OTLP over HTTP, as protobuf or JSON.", .group = http_options),
    OPTION(Otel, use_otlp_decoding, OPT_NODE, NULL, "Only `false` is supported."),
    {0},
};

const SourceType opentelemetry_source = {
    .component =
        {
            .kind = COMPONENT_SOURCE,
            .name = "opentelemetry",
            .help = "Receive OTLP, into the outputs `logs`, `metrics` and `traces`.",
            .size = sizeof(Otel),
            .options = options,
            .gives = EVENT_ANY,
            .prepare = otel_prepare,
            .release = otel_release,
        },
    .run = otel_run,
    .decode = requests_decode,
    .replay = unreadable_replay,
};
