#include "base/number.h"
#include "codec/json.h"
#include "codec/prometheus_print.h"
#include "sources/gnmi/gnmi.h"

static const char *const state_names[] = {"connecting", "subscribed", "synced", "waiting", "done"};

// gnmic's numbers for the states of a gRPC connection.
enum { CONNECTION_IDLE = 1, CONNECTION_CONNECTING, CONNECTION_READY, CONNECTION_FAILED };

static int connection_state(const Device *device)
{
    int state = CONNECTION_IDLE;
    VEC_EACH (session, &device->sessions) {
        SessionState now = session->state;
        if (now == SESSION_SUBSCRIBED || now == SESSION_SYNCED)
            return CONNECTION_READY;
        if (now != SESSION_DONE)
            state = MAX(state, now == SESSION_WAITING ? CONNECTION_FAILED : CONNECTION_CONNECTING);
    }
    return state;
}

// Negative if there has been none.
static double data_age_seconds(const Session *session)
{
    int64_t last_ms = session->last_data_ms;
    return last_ms ? (double)(monotonic_ms() - last_ms) / 1000 : -1;
}

void gnmi_read_meters(void *self, Readings *out)
{
    Gnmi *gnmi = self;
    LOCK(&gnmi->lock);
    VEC_EACH (device, &gnmi->devices) {
        int state = connection_state(*device);
        TextMap name = TAGS({"name", (*device)->name});
        readings_add(out, (Reading){gnmi->id, "gnmic_target_up", METER_GAUGE, name,
                                    state == CONNECTION_READY || state == CONNECTION_IDLE});
        readings_add(out, (Reading){gnmi->id, "gnmic_target_connection_state", METER_GAUGE, name, state});
        VEC_EACH (session, &(*device)->sessions) {
            TextMap tags = TAGS({"source", (*device)->name}, {"subscription", session->subscription->node->key});
            readings_add(out,
                         (Reading){gnmi->id, "gnmic_subscribe_number_of_received_subscribe_response_messages_total",
                                   METER_COUNTER, tags, (double)session->responses});
            readings_add(out, (Reading){gnmi->id, "gnmic_subscribe_number_of_failed_subscribe_request_messages_total",
                                        METER_COUNTER, tags, (double)session->failures});
            readings_add(out, (Reading){gnmi->id, "gnmi_subscription_synced", METER_GAUGE, tags,
                                        session->state == SESSION_SYNCED});
            if (data_age_seconds(session) >= 0)
                readings_add(out, (Reading){gnmi->id, "gnmi_subscription_data_age_seconds", METER_GAUGE, tags,
                                            data_age_seconds(session)});
        }
    }
}

static void print_targets(Gnmi *gnmi, Buf *out)
{
    Arena *arena = out->arena;
    LOCK(&gnmi->lock);
    FIELD_LIST(targets);
    VEC_EACH (device, &gnmi->devices) {
        FIELD_LIST(subscriptions);
        VEC_EACH (session, &(*device)->sessions) {
            double age = data_age_seconds(session);
            Field fields[] = {
                {STR("state"), value_string(str_of(state_names[atomic_load(&session->state)]))},
                {STR("last_error"), session->last_error ? value_string(str_of(session->last_error)) : value_null()},
                {STR("data_age_secs"), age >= 0 ? value_float(age) : value_null()},
                {STR("responses"), value_int((int64_t)session->responses)},
                {STR("failures"), value_int((int64_t)session->failures)},
            };
            fields_add(arena, &subscriptions, str_of(session->subscription->node->key),
                       value_object(object_of_fields(arena, fields, COUNT(fields))));
        }
        Field fields[] = {
            {STR("address"), value_string(str_of((*device)->address))},
            {STR("subscriptions"), value_object(object_of_fields(arena, subscriptions.items, subscriptions.count))},
        };
        fields_add(arena, &targets, str_of((*device)->name),
                   value_object(object_of_fields(arena, fields, COUNT(fields))));
    }
    json_print_pretty(out, value_object(object_of_fields(arena, targets.items, targets.count)));
    buf_add_char(out, '\n');
}

static void print_sample(Buf *out, const char *name, const Reading *reading, const ConfigNode *labels)
{
    buf_add_text(out, name);
    VEC_EACH (tag, &reading->tags)
        prometheus_print_label(out, out->arena, str_of(tag->name), str_of(tag->value));
    for (size_t i = 0; labels && i < labels->count; i++)
        if (labels->items[i]->key && labels->items[i]->text)
            prometheus_print_label(out, out->arena, str_of(labels->items[i]->key), str_of(labels->items[i]->text));
    prometheus_print_value(out, reading->value);
    buf_add_char(out, '\n');
}

static void print_own_metrics(const Gnmi *gnmi, Buf *out, const Readings *readings)
{
    Buf printed = {.arena = out->arena};
    VEC_EACH (first, readings) {
        if (!str_starts_with(str_of(first->name), STR("gnmi")) || str_has_word(buf_str(&printed), str_of(first->name)))
            continue;
        buf_format(&printed, "%s ", first->name);
        buf_format(out, "# TYPE %s %s\n", first->name, first->kind == METER_COUNTER ? "counter" : "gauge");
        VEC_EACH (reading, readings)
            if (strcmp(reading->name, first->name) == 0 && strcmp(reading->component, gnmi->id) == 0)
                print_sample(out, reading->name, reading, NULL);
    }
}

// Nothing is dropped or fails for the reasons that gnmic has, so those counts stay at zero. Rejects are "rejected".
static void print_sink_metrics(const ConfigNode *sinks, Buf *out, const Readings *readings)
{
    static const struct {
        const char *name, *type, *meter, *reason;
    } metrics[] = {
        {"received_rows_total", "counter", "component_received_events_total"},
        {"inserted_rows_total", "counter", "component_sent_events_total"},
        {"failed_rows_total", "counter", "component_errors_total", "rejected"},
        {"failed_rows_total", NULL, NULL, "shutdown"},
        {"failed_rows_total", NULL, NULL, "no_connection"},
        {"dropped_rows_total", "counter", NULL, "enqueue_timeout"},
        {"insert_batches_total", "counter", "clickhouse_insert_rows_count"},
        {"insert_batch_size", "histogram", "clickhouse_insert_rows"},
        {"insert_duration_seconds", "histogram", "clickhouse_insert_seconds"},
        {"buffer_len", "gauge", "buffer_size_events"},
    };
    for (size_t i = 0; sinks && i < COUNT(metrics); i++) {
        const char *name = arena_format(out->arena, "gnmic_clickhouse_output_%s", metrics[i].name);
        TextMap reason = TAGS({"reason", metrics[i].reason});
        if (metrics[i].type)
            buf_format(out, "# TYPE %s %s\n", name, metrics[i].type);
        VEC_EACH (sink, sinks)
            if (!metrics[i].meter)
                print_sample(out, name, &(Reading){.tags = reason}, *sink);
        VEC_EACH (reading, readings) {
            const ConfigNode *sink =
                reading->component && metrics[i].meter ? node_get(sinks, reading->component) : NULL;
            Str suffix = str_of(reading->name);
            if (sink && str_consume(&suffix, str_of(metrics[i].meter)))
                print_sample(out, arena_format(out->arena, "%s%s", name, suffix.ptr),
                             &(Reading){.tags = metrics[i].reason ? reason : reading->tags, .value = reading->value},
                             sink);
        }
    }
}

void gnmi_serve(void *self, Exchange *exchange)
{
    Gnmi *gnmi = self;
    AUTO(arena_free) Arena arena = {0};
    Buf body = {.arena = &arena};
    const char *type = "application/json";
    if (!str_is(exchange->method, "GET") && !str_is(exchange->method, "HEAD")) {
        exchange_refuse(exchange, 405, "this API only reads; to change targets while running, use a loader");
        return;
    }
    if (str_is(exchange->path, "/metrics") && gnmi->api->enable_metrics) {
        Readings readings = meters_read(&arena);
        print_own_metrics(gnmi, &body, &readings);
        print_sink_metrics(gnmi->api->sinks, &body, &readings);
        type = PROMETHEUS_CONTENT_TYPE;
    } else if (str_is(exchange->path, "/api/v1/targets")) {
        print_targets(gnmi, &body);
    } else if (str_is(exchange->path, "/api/v1/healthz")) {
        buf_add_text(&body, "{\"status\":\"healthy\"}\n");
    } else {
        exchange_refuse(exchange, 404, "there are /api/v1/targets, /api/v1/healthz and, if enabled, /metrics");
        return;
    }
    exchange_answer(exchange, (HttpAnswer){200, type, buf_str(&body)});
}

const Option api_options[] = {
    OPTION_NAMED("address", ApiOptions, http.listen.address, OPT_TEXT, "127.0.0.1:7890",
                 "Where to serve `/api/v1/targets` and `/api/v1/healthz`."),
    OPTION(ApiOptions, enable_metrics, OPT_BOOL, "true", "Serve `/metrics` too, under gnmic's names."),
    OPTION_NAMED("clickhouse_sinks", ApiOptions, sinks, OPT_NODE, NULL,
                 "Sinks to report there as gnmic's outputs: a map from an id to a map of labels."),
    OPTION_INLINE(ApiOptions, http, http_server_options),
    {0},
};
