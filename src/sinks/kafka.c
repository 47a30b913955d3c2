// One record for each event, in a lane for each topic. Each sender has a producer of its own.
#include "net/client/kafka.h"

#include "codec/json.h"
#include "codec/text.h"
#include "event/record.h"
#include "pipeline/template.h"
#include "sinks/gather.h"

enum { SENDERS = 4, PARCEL_ROWS = 50000, PARCEL_BYTES = 8 << 20, POLL_MS = 100 };

typedef struct {
    KafkaOptions client;
    const char *topic_text, *healthcheck_topic, *key_field, *headers_key;
    bool unconfined;
    Encoding encoding;
    enum { PACK_NONE, PACK_GZIP, PACK_SNAPPY, PACK_LZ4, PACK_ZSTD } compression;
    BatchOptions batch;
    uint64_t message_timeout_ms, rate_limit_num;
    int64_t rate_limit_ms;

    BatchOptions parcel;
    Template topic;
    EventPath key, key_tag, headers, timestamp;
    const Cancel *cancel;
} KafkaSink;

static const char *const compressions[] = {"none", "gzip", "snappy", "lz4", "zstd", NULL};

// As it is spooled: the time, whether there is a key, the key, the headers' names and values, and the rest.
typedef struct {
    int64_t time_ms; // zero for the time of sending
    bool has_key;
    Str key, headers, value;
    rd_kafka_resp_err_t outcome;
} Record;

static Record record_read(Str bytes)
{
    Wire in = {bytes};
    Record record = {(int64_t)wire_varint(&in)};
    record.has_key = wire_u8(&in);
    record.key = wire_str(&in);
    record.headers = wire_str(&in);
    record.value = in.rest;
    return record;
}

static const Value *find_field(const Event *event, EventPath at)
{
    const Value *found = at.path.count ? event_find(event, at) : NULL;
    return found && found->kind != VALUE_NULL ? found : NULL;
}

static bool record_write(const KafkaSink *k, Arena *arena, const Event *event, Buf *out, Error *err)
{
    bool is_metric = event->type == EVENT_METRIC;
    const Value *time = is_metric ? object_get(event->body.object, KEY("timestamp")) : find_field(event, k->timestamp);
    const Value *key = find_field(event, is_metric ? k->key_tag : k->key);
    const Value *headers = is_metric ? NULL : find_field(event, k->headers);
    Buf pairs = {.arena = arena};
    for (size_t i = 0; headers && headers->kind == VALUE_OBJECT && i < headers->object->count; i++) {
        wire_put_str(&pairs, headers->object->keys[i]);
        wire_put_str(&pairs, text_of_value(arena, headers->object->values[i]));
    }
    int64_t time_ms = time && time->kind == VALUE_TIMESTAMP ? timestamp_ms(as_timestamp(*time)) : 0;
    wire_put_varint(out, (uint64_t)MAX(time_ms, 0));
    wire_put_u8(out, key != NULL);
    wire_put_str(out, key ? text_of_value(arena, *key) : STR(""));
    wire_put_str(out, buf_str(&pairs));
    return encoding_write(&k->encoding, arena, event, out, err);
}

// For a reject: an event of which the same record would be made again.
static Event record_restore(const KafkaSink *k, Arena *arena, const Record *record)
{
    Event event = {.type = EVENT_LOG};
    if (k->encoding.codec != CODEC_JSON || !json_parse(arena, record->value, &event.body, &(Error){0})) {
        event.body = value_object(object_new(arena, 1));
        event_set(arena, &event, k->encoding.message, value_string(record->value));
    }
    if (record->has_key && k->key.path.count && !event_find(&event, k->key))
        event_set(arena, &event, k->key, value_string(record->key));
    FieldList headers = {0};
    for (Wire in = {record->headers}; in.rest.len > 0;) {
        Str name = wire_str(&in);
        fields_add(arena, &headers, name, value_string(wire_str(&in)));
    }
    if (headers.count && k->headers.path.count && !event_find(&event, k->headers))
        event_set(arena, &event, k->headers, value_object(object_of_fields(arena, headers.items, headers.count)));
    return event;
}

static void kafka_encode(void *self, void *state, Work *work, const Event *events, size_t count)
{
    const KafkaSink *k = self;
    Arena *arena = work_arena(work);
    Buf record = {.arena = arena};
    for (const Event *event = events; event < events + count; event++, record.len = 0) {
        // A fixed topic is not spooled, so that mending it in the config redirects what waits.
        Str topic = work_destination(work);
        Error err;
        bool has_topic = topic.len > 0 || template_is_constant(&k->topic) ||
                         (template_render(&k->topic, event, arena, &topic, &err) && kafka_check_topic(topic, &err));
        if (!has_topic || !record_write(k, arena, event, &record, &err)) {
            work_reject(work, event, (Fault){.reason = err.text});
            continue;
        }
        Pile *pile = gather_pile(state, topic);
        pile_add_record(pile, buf_str(&record));
        pile_check(pile, work, &k->parcel);
    }
}

static void on_delivery(__attribute__((unused)) rd_kafka_t *handle, const rd_kafka_message_t *message,
                        __attribute__((unused)) void *state)
{
    ((Record *)message->_private)->outcome = message->err;
}

static void set_callbacks(__attribute__((unused)) const KafkaClient *client, rd_kafka_conf_t *conf)
{
    rdk.conf_set_dr_msg_cb(conf, on_delivery);
}

static void producer_close(void *sender)
{
    KafkaClient *client = sender;
    if (!client->handle)
        return;
    rdk.purge(client->handle, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
    rdk.poll(client->handle, 0);
    rdk.destroy(client->handle);
    client->handle = NULL;
}

typedef struct {
    const KafkaSink *sink;
    Parcel *parcel;
    rd_kafka_t *handle;
    rd_kafka_topic_t *topic;
    size_t taken;
} Delivery;

static bool await_outcomes(const Delivery *d, Error *err)
{
    while (rdk.flush(d->handle, POLL_MS))
        if (!patience_check(patience_of(0, d->sink->cancel), err))
            return false;
    return true;
}

static rd_kafka_resp_err_t produce(const Delivery *d, Record *record)
{
    rd_kafka_headers_t *headers = record->headers.len ? rdk.headers_new(4) : NULL;
    for (Wire in = {record->headers}; in.rest.len > 0;) {
        Str name = wire_str(&in), value = wire_str(&in);
        rdk.header_add(headers, name.ptr, (ssize_t)name.len, value.ptr, (ssize_t)value.len);
    }
    rd_kafka_resp_err_t code = rdk.producev(
        d->handle, RD_KAFKA_V_RKT(d->topic), RD_KAFKA_V_VALUE((void *)record->value.ptr, record->value.len),
        RD_KAFKA_V_KEY(record->has_key ? record->key.ptr : NULL, record->key.len),
        RD_KAFKA_V_TIMESTAMP(record->time_ms), RD_KAFKA_V_HEADERS(headers), RD_KAFKA_V_OPAQUE(record), RD_KAFKA_V_END);
    if (code && headers)
        rdk.headers_destroy(headers);
    return code;
}

static bool is_refusal(rd_kafka_resp_err_t code)
{
    return code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE || code == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE ||
           code == RD_KAFKA_RESP_ERR_INVALID_RECORD || code == RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP;
}

// A broker refuses a whole batch for one record's sake, so those that were refused go again, by halves.
static bool send_records(Delivery *d, Record *records, size_t count, Error *err)
{
    for (Record *record = records; record < records + count; record++)
        while ((record->outcome = produce(d, record)) == RD_KAFKA_RESP_ERR__QUEUE_FULL)
            if (!await_outcomes(d, err))
                return false;
    if (!await_outcomes(d, err))
        return false;
    size_t refused = 0;
    rd_kafka_resp_err_t trouble = 0;
    for (const Record *record = records; record < records + count; record++) {
        if (!record->outcome)
            d->taken++;
        else if (is_refusal(record->outcome))
            records[refused++] = *record;
        else
            trouble = record->outcome;
    }
    if (trouble)
        return fail(err, ERR_RETRY, "topic %s: %s", rdk.topic_name(d->topic), rdk.err2str(trouble));
    if (refused > 0 && count > 1)
        return send_records(d, records, refused / 2, err) &&
               send_records(d, records + refused / 2, refused - refused / 2, err);
    if (refused > 0) {
        Event event = record_restore(d->sink, d->parcel->arena, records);
        parcel_reject(d->parcel, &event, (Fault){.reason = rdk.err2str(records->outcome)});
    }
    return true;
}

static bool kafka_deliver(void *self, Parcel *parcel, Error *err)
{
    const KafkaSink *k = self;
    KafkaClient *client = parcel->sender;
    client->options = &k->client;
    Str topic = parcel->lane.destination;
    if ((topic.len == 0 && !template_render(&k->topic, &(Event){.type = EVENT_LOG}, parcel->arena, &topic, err)) ||
        (!client->handle && !kafka_open(client, RD_KAFKA_PRODUCER, set_callbacks, err))) {
        err->kind = ERR_RETRY;
        return false;
    }
    Records spooled = parcel_records(parcel);
    Record *records = ARENA_ARRAY(parcel->arena, Record, spooled.count);
    for (size_t i = 0; i < spooled.count; i++)
        records[i] = record_read(spooled.items[i]);
    Delivery d = {k, parcel, client->handle, rdk.topic_new(client->handle, arena_text(parcel->arena, topic), NULL)};
    if (!d.topic)
        return fail(err, ERR_RETRY, "librdkafka cannot use the topic %s", quoted(topic).text);
    bool ok = send_records(&d, records, spooled.count, err);
    rdk.topic_destroy(d.topic);
    if (!ok) {
        producer_close(client); // it may still point into the parcel
        if (d.taken > 0)
            parcel_count_doubled(parcel, d.taken);
    }
    return ok;
}

// All topics are listed, because asking for one by name may create it.
static bool kafka_reach(void *self, Patience patience, Error *err)
{
    const KafkaSink *k = self;
    KafkaClient client = {&k->client, .is_quiet = true};
    if (!kafka_open(&client, RD_KAFKA_PRODUCER, NULL, err))
        return false;
    const rd_kafka_metadata_t *cluster;
    rd_kafka_resp_err_t code = rdk.metadata(client.handle, true, NULL, &cluster, patience_left_ms(patience));
    bool has_topic = !k->healthcheck_topic;
    for (int i = 0; !code && !has_topic && i < cluster->topic_cnt; i++)
        has_topic = strcmp(cluster->topics[i].topic, k->healthcheck_topic) == 0;
    if (!code)
        rdk.metadata_destroy(cluster);
    producer_close(&client);
    if (code)
        return fail(err, ERR_RETRY, "%s", *client.trouble ? client.trouble : rdk.err2str(code));
    return has_topic || fail(err, ERR_RETRY, "there is no topic %s", quoted(str_of(k->healthcheck_topic)).text);
}

static bool kafka_start(void *self, Sink *sink, Pace *pace, Error *err)
{
    KafkaSink *k = self;
    k->cancel = sink_cancel(sink);
    *pace = (Pace){k->parcel.max_events, k->parcel.max_bytes, k->batch.timeout_ms, .in_flight = 1};
    pace->senders = template_is_constant(&k->topic) ? 1 : SENDERS;
    pace->max_parcels = k->rate_limit_num / k->parcel.max_events;
    pace->window_ms = k->rate_limit_ms;
    // Only now does librdkafka check its properties against each other.
    AUTO(producer_close) KafkaClient client = {&k->client, .is_quiet = true};
    return kafka_open(&client, RD_KAFKA_PRODUCER, NULL, err);
}

static const char *kafka_address(const void *self)
{
    const KafkaSink *k = self;
    return k->client.bootstrap_servers;
}

// Idempotence keeps librdkafka's own retries from doubling or reordering records. It rules some properties out.
static bool allows_idempotence(const KafkaOptions *client)
{
    VEC_EACH (pair, &client->librdkafka_options)
        if (str_has_word(STR("acks request.required.acks retries message.send.max.retries max.in.flight "
                             "max.in.flight.requests.per.connection queuing.strategy"),
                         str_of(pair->name)) &&
            !str_has_word(STR("all -1"), str_of(pair->value)))
            return false;
    return true;
}

static bool prepare_client(KafkaSink *k, Setup *setup, Error *err)
{
    KafkaOptions *client = &k->client;
    if (!kafka_prepare(client, setup->id, setup->arena, err))
        return false;
    kafka_set(client, "enable.idempotence", allows_idempotence(client) ? "true" : NULL);
    kafka_set(client, "compression.codec", compressions[k->compression]);
    kafka_set_number(client, "message.timeout.ms", k->message_timeout_ms);
    kafka_set_number(client, "batch.num.messages", k->batch.max_events);
    kafka_set_number(client, "batch.size", k->batch.max_bytes);
    return kafka_add_user_options(client, err);
}

static bool kafka_sink_prepare(void *self, Setup *setup)
{
    KafkaSink *k = self;
    Error err;
    if (node_get(setup->node, "framing"))
        return setup_fail(setup, "framing", "each event is a record of its own");
    k->parcel = (BatchOptions){k->rate_limit_num ? MIN(k->rate_limit_num, PARCEL_ROWS) : PARCEL_ROWS, PARCEL_BYTES};
    k->encoding.framing.method = FRAME_BYTES;
    if (!template_prepare(&k->topic, k->topic_text, !k->unconfined, setup, "topic"))
        return false;
    if (template_is_constant(&k->topic) && !kafka_check_topic(k->topic.text, &err))
        return setup_fail(setup, "topic", "%s", err.text);
    if (!prepare_client(k, setup, &err))
        return refuse_at(setup->report, setup_place(setup, "librdkafka_options"), "sinks.%s: %s", setup->id, err.text);
    if (!setup_path(setup, "key_field", k->key_field, &k->key))
        return false;
    if (k->key.path.count > 0) {
        Segment *tag = ARENA_ARRAY(setup->arena, Segment, 2);
        tag[0].key = key_of(STR("tags"));
        tag[1] = k->key.path.items[k->key.path.count - 1];
        k->key_tag.path = (Path){tag, 2};
    }
    return setup_path(setup, "headers_key", k->headers_key, &k->headers) &&
           setup_path(setup, "log_schema.timestamp_key", setup->globals->log_schema.timestamp_key, &k->timestamp) &&
           encoding_prepare(&k->encoding, setup);
}

static const Option batch_options[] = {
    OPTION(BatchOptions, max_events, OPT_COUNT, "10000", "A batch holds at most this many records,", .positive = true),
    OPTION(BatchOptions, max_bytes, OPT_BYTES, "1000000", "and this many bytes.", .positive = true),
    OPTION_NAMED("timeout_secs", BatchOptions, timeout_ms, OPT_SECONDS, "0.05", "How long an event waits for others."),
    OPTION_OTHERS_IGNORED,
    {0},
};

static const Option options[] = {
    OPTION_INLINE(KafkaSink, client, kafka_options),
    OPTION_NAMED("topic", KafkaSink, topic_text, OPT_TEXT, NULL, "A template: `logs-{{ app }}`.", .required = true),
    OPTION_UNCONFINED(KafkaSink, unconfined),
    OPTION(KafkaSink, healthcheck_topic, OPT_TEXT, NULL, "A topic that must exist for the sink to be healthy."),
    OPTION(KafkaSink, key_field, OPT_TEXT, NULL, "The log's field, or the metric's tag, that is the record's key."),
    OPTION(KafkaSink, headers_key, OPT_TEXT, NULL, "The log's field that holds an object of headers.",
           .alias = "headers_field"),
    OPTION_INLINE(KafkaSink, encoding, encoding_options),
    OPTION(KafkaSink, compression, OPT_CHOICE, "none", "Of each batch of records.", .choices = compressions),
    OPTION(KafkaSink, batch, OPT_GROUP, NULL, "How records are sent together.", .group = batch_options),
    OPTION(KafkaSink, message_timeout_ms, OPT_COUNT, "300000",
           "How long librdkafka tries to send a record, before it is sent afresh from the spool."),
    OPTION(KafkaSink, rate_limit_num, OPT_COUNT, NULL, "At most this many records are sent", .positive = true),
    OPTION_NAMED("rate_limit_duration_secs", KafkaSink, rate_limit_ms, OPT_SECONDS, "1", "in this time.",
                 .positive = true),
    {0},
};

const SinkType kafka_sink = {
    .component = {.kind = COMPONENT_SINK,
                  .name = "kafka",
                  .help = "Write each event as a record of a Kafka topic.",
                  .size = sizeof(KafkaSink),
                  .options = options,
                  .takes = EVENT_ANY,
                  .prepare = kafka_sink_prepare},
    .reach = kafka_reach,
    .start = kafka_start,
    .address = kafka_address,
    GATHERER,
    .encode = kafka_encode,
    .sender_size = sizeof(KafkaClient),
    .deliver = kafka_deliver,
    .sender_release = producer_close,
};
