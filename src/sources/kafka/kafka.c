#include "sources/kafka/kafka.h"

#include "base/thread.h"
#include "base/wire.h"
#include "net/cancel.h"

enum { LINGER_MS = 20, IDLE_POLL_MS = 100, MAX_CONSUMERS = 64, PREFETCH_SHARE = 32 };
enum { FIELD_KEY = FIELD_OWN, FIELD_TOPIC, FIELD_PARTITION, FIELD_HEADERS };

// In a batch, one of these stands before each record's key, its value, and the names and values of its headers.
typedef struct {
    Str topic;
    int64_t offset, time_ms;
    int32_t partition, key_len; // negative for no key
    uint32_t value_len, headers;
    bool has_value; // which may be empty
} Head;

static void kafka_decode(const void *self, const Batch *batch, Work *work)
{
    const Decoder *decoder = self;
    LogFields fields = decoder->fields;
    Value *values = fields.values;
    for (Wire in = {buf_str(&batch->bytes)}; in.rest.len > 0; work_checkpoint(work)) {
        Arena *arena = work_arena(work);
        Head head;
        memcpy(&head, wire_bytes(&in, sizeof head).ptr, sizeof head);
        values[FIELD_KEY] = head.key_len < 0 ? value_null() : value_string(wire_bytes(&in, (uint64_t)head.key_len));
        Str value = wire_bytes(&in, head.value_len);
        FieldList headers = {0};
        while (headers.count < head.headers) {
            Str name = wire_str(&in);
            fields_add(arena, &headers, name, value_string(wire_str(&in)));
        }
        values[FIELD_HEADERS] =
            value_object(headers.count ? object_of_fields(arena, headers.items, headers.count) : object_new(arena, 0));
        values[FIELD_TOPIC] = value_string(head.topic);
        values[FIELD_PARTITION] = value_int(head.partition);
        values[FIELD_OFFSET] = value_int(head.offset);
        bool has_time = head.time_ms >= 0 && timestamp_in_range(head.time_ms / 1000);
        values[FIELD_TIMESTAMP] =
            value_timestamp(has_time ? timestamp_from_units(head.time_ms, 1000) : batch->received);
        if (head.has_value)
            decoder_decode_frames(decoder, &fields, value, work);
    }
}

static uint32_t add_headers(Buf *out, const rd_kafka_message_t *record)
{
    rd_kafka_headers_t *headers;
    if (rdk.message_headers(record, &headers))
        return 0;
    uint32_t count = 0;
    const char *name;
    const void *value;
    for (size_t i = 0, size; !rdk.header_get_all(headers, i, &name, &value, &size); i++) {
        if (!value)
            continue;
        wire_put_str(out, str_of(name));
        wire_put_str(out, (Str){value, size});
        count++;
    }
    return count;
}

static NOINLINE bool start_run(Consumer *consumer, const rd_kafka_message_t *record)
{
    Source *source = consumer->source;
    // If the wait for room is long, the group will hand the partitions to another member.
    if (!consumer->batch && (monotonic_ms() >= consumer->commit_due_ms || !source_has_room(source)))
        consumer_commit(consumer);
    // What has been fetched by a stop is left with the brokers.
    if (cancel_fired(source_cancel(source))) {
        consumer->run = NULL;
        return false;
    }
    if (!consumer->batch) {
        consumer->batch = source_acquire(source);
        consumer->batch_due_ms = monotonic_ms() + LINGER_MS;
    }
    const char *topic = rdk.topic_name(record->rkt);
    consumer->run_topic = record->rkt;
    consumer->run_name = arena_copy(&consumer->batch->arena, str_of(topic));
    consumer->run = consumer_partition(consumer, topic, record->partition);
    return consumer->run != NULL;
}

// Once its queue has been full, librdkafka fetches nothing for up to a second, however soon that is emptied. Setting
// the credentials, even to what they are, is the one call that wakes all of its broker threads.
static void wake_fetchers(const Consumer *consumer)
{
    const char *username = "", *password = "";
    VEC_EACH (pair, &consumer->kafka->client.properties) {
        username = strcmp(pair->name, "sasl.username") == 0 ? pair->value : username;
        password = strcmp(pair->name, "sasl.password") == 0 ? pair->value : password;
    }
    rdk.error_destroy(rdk.sasl_set_credentials(consumer->client.handle, username, password));
}

static void on_record(rd_kafka_message_t *record, void *state)
{
    Consumer *consumer = state;
    bool continues = consumer->run && consumer->run->number == record->partition && consumer->run_topic == record->rkt;
    if (UNLIKELY(record->err) || (UNLIKELY(!continues) && !start_run(consumer, record)))
        return;
    Buf *out = &consumer->batch->bytes;
    size_t start = out->len;
    Head head = {consumer->run_name,
                 record->offset,
                 rdk.message_timestamp(record, NULL),
                 record->partition,
                 record->key ? (int32_t)record->key_len : -1,
                 (uint32_t)record->len,
                 .has_value = record->payload != NULL};
    buf_reserve(out, sizeof head);
    out->len += sizeof head;
    if (record->key)
        buf_add_bytes(out, record->key, record->key_len);
    if (record->payload)
        buf_add_bytes(out, record->payload, record->len);
    head.headers = add_headers(out, record);
    memcpy(out->ptr + start, &head, sizeof head);
    consumer->run->next = record->offset + 1;
    if (UNLIKELY(out->len >= BATCH_BYTES)) {
        wake_fetchers(consumer);
        consumer_submit(consumer);
    }
}

static void customise(const KafkaClient *client, rd_kafka_conf_t *conf)
{
    const Consumer *consumer = (const Consumer *)client;
    const char *instance = kafka_user_option(client->options, "group.instance.id");
    if (consumer->is_rehearsal) {
        rdk.conf_set(conf, "group.instance.id", NULL, NULL, 0); // or it would fence the millrace that is running
    } else if (instance && consumer->number > 0) {
        AUTO(buf_free) Buf name = {0};
        buf_format(&name, "%s.%zu", instance, consumer->number);
        rdk.conf_set(conf, "group.instance.id", buf_text(&name), NULL, 0);
    }
    // With a callback for records, one poll takes all that has been fetched under one lock, in order with rebalances.
    rdk.conf_set_consume_cb(conf, on_record);
    consumer_set_offset_callbacks(conf);
}

static bool consumer_open(Consumer *consumer, Error *err)
{
    if (!kafka_open(&consumer->client, RD_KAFKA_CONSUMER, customise, err))
        return false;
    rdk.poll_set_consumer(consumer->client.handle);
    rd_kafka_topic_partition_list_t *topics = rdk.topic_partition_list_new(1);
    VEC_EACH (topic, &consumer->kafka->topics)
        rdk.topic_partition_list_add(topics, *topic, RD_KAFKA_PARTITION_UA);
    rd_kafka_resp_err_t code = rdk.subscribe(consumer->client.handle, topics);
    rdk.topic_partition_list_destroy(topics);
    return !code || fail(err, ERR_CONFIG, "topics: one is given twice, or is a bad pattern (%s)", rdk.err2str(code));
}

static void consumer_close(Consumer *consumer)
{
    consumer_submit(consumer);
    if (consumer->client.handle) {
        rdk.consumer_close(consumer->client.handle);
        rdk.destroy_flags(consumer->client.handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    }
    consumer->client.handle = NULL;
    consumer_free_partitions(consumer);
}

// A fatal error, such as being fenced by a member with the same group.instance.id, ends only librdkafka's client.
static void *consumer_run(void *argument)
{
    Consumer *consumer = argument;
    Error err;
    do {
        rd_kafka_t *handle = consumer->client.handle;
        while (source_wait(consumer->source, NULL, 0, 0) && !rdk.fatal_error(handle, NULL, 0)) {
            rdk.poll(handle, consumer->batch ? LINGER_MS : IDLE_POLL_MS);
            if (monotonic_ms() >= consumer->batch_due_ms)
                consumer_submit(consumer);
            if (monotonic_ms() >= consumer->commit_due_ms)
                consumer_commit(consumer);
        }
        consumer_close(consumer);
        while (source_wait(consumer->source, NULL, 0, (int64_t)consumer->kafka->session_timeout_ms) &&
               !consumer_open(consumer, &err)) {
            log_error(source_id(consumer->source), "%s", err.text);
            consumer_close(consumer);
        }
    } while (consumer->client.handle);
    return NULL;
}

static bool kafka_run(void *self, Source *source, Error *err)
{
    const Kafka *kafka = self;
    AUTO(mem_free) Consumer *consumers = mem_alloc(kafka->consumers * sizeof *consumers);
    // The first request also starts the thread that the consumers share.
    bool is_rehearsal = source_request_sync(source) == UINT64_MAX;
    bool ok = true;
    for (size_t i = 0; i < kafka->consumers; i++) {
        consumers[i] = (Consumer){{&kafka->client}, kafka, source, i, is_rehearsal};
        ok = ok && consumer_open(&consumers[i], err);
    }
    for (size_t i = 0; ok && i < kafka->consumers; i++)
        consumers[i].thread = thread_start("consume", consumer_run, &consumers[i]);
    for (size_t i = 0; i < kafka->consumers; i++) {
        if (ok)
            pthread_join(consumers[i].thread, NULL);
        consumer_close(&consumers[i]);
    }
    return ok;
}

static bool prepare_client(Kafka *kafka, Setup *setup, Error *err)
{
    KafkaOptions *client = &kafka->client;
    if (!kafka_prepare(client, setup->id, setup->arena, err))
        return false;
    kafka_set(client, "group.id", kafka->group_id);
    kafka_set_number(client, "session.timeout.ms", kafka->session_timeout_ms);
    kafka_set_number(client, "heartbeat.interval.ms", MAX(1, MIN(1000, kafka->session_timeout_ms / 3)));
    kafka_set_number(client, "fetch.wait.max.ms", kafka->fetch_wait_max_ms);
    kafka_set(client, "topic.metadata.refresh.interval.ms", "15000"); // a new topic or partition is seen this soon
    size_t prefetch_bytes = setup->globals->memory_bytes / PREFETCH_SHARE / kafka->consumers;
    kafka_set_number(client, "queued.max.messages.kbytes", MAX(2 * MIB, MIN(prefetch_bytes, 64 * MIB)) / KIB);
    if (!kafka_add_user_options(client, err))
        return false;
    const char *reset = kafka_user_option(client, "auto.offset.reset");
    if (reset)
        kafka->auto_offset_reset = str_has_word(STR("largest latest end"), str_of(reset)) ? RESET_END : RESET_BEGINNING;
    // This is only for an offset that the topic no longer has, where a jump to the end would lose yet more.
    kafka_set(client, "auto.offset.reset", "earliest");
    kafka_set(client, "enable.auto.commit", "false");
    kafka_set(client, "enable.auto.offset.store", "false");
    return true;
}

static bool kafka_source_prepare(void *self, Setup *setup)
{
    Kafka *kafka = self;
    LogLayout *layout = &kafka->decoder.layout;
    Error err;
    if (kafka->topics.count == 0)
        return setup_fail(setup, "topics", "there is none");
    VEC_EACH (topic, &kafka->topics)
        if (**topic != '^' && !kafka_check_topic(str_of(*topic), &err))
            return setup_fail(setup, "topics", "%s", err.text);
    if (!*kafka->group_id)
        return setup_fail(setup, "group_id", "it is empty");
    if (kafka->consumers > MAX_CONSUMERS)
        return setup_fail(setup, "consumers", "at most %d", MAX_CONSUMERS);
    if (!prepare_client(kafka, setup, &err))
        return refuse_at(setup->report, setup_place(setup, "librdkafka_options"), "sources.%s: %s", setup->id,
                         err.text);
    kafka->decoder.host_key = "";
    kafka->decoder.timestamp_key = kafka->timestamp_key;
    layout->overwrites = true;
    return layout_name(layout, FIELD_KEY, kafka->key_field, "key_field", setup) &&
           layout_name(layout, FIELD_TOPIC, kafka->topic_key, "topic_key", setup) &&
           layout_name(layout, FIELD_PARTITION, kafka->partition_key, "partition_key", setup) &&
           layout_name(layout, FIELD_OFFSET, kafka->offset_key, "offset_key", setup) &&
           layout_name(layout, FIELD_HEADERS, kafka->headers_key, "headers_key", setup) &&
           decoder_prepare(&kafka->decoder, setup, "kafka", framing_of(FRAMING_BYTES));
}

static const Option metrics_options[] = {
    OPTION(Kafka, topic_lag_metric, OPT_BOOL, "false", "Report each partition's `kafka_consumer_lag`."),
    {0},
};

static const Option options[] = {
    OPTION_INLINE(Kafka, client, kafka_options),
    OPTION(Kafka, topics, OPT_TEXTS, NULL, "Names, or regular expressions that start with `^`.", .required = true),
    OPTION(Kafka, group_id, OPT_TEXT, NULL, "The consumer group. Its members share the partitions.", .required = true),
    OPTION(Kafka, consumers, OPT_COUNT, "1", "How many members of the group this source is, each on its own threads.",
           .positive = true),
    OPTION(Kafka, auto_offset_reset, OPT_CHOICE, "largest", "Where to start in a partition that is new to the group.",
           CHOICES("smallest", "earliest", "beginning", "largest", "latest", "end"), .lacking = "error"),
    OPTION(Kafka, commit_interval_ms, OPT_COUNT, "1000", "How often the group is told what is safe in the spool.",
           .positive = true),
    OPTION(Kafka, session_timeout_ms, OPT_COUNT, "10000",
           "A member that is silent for this long loses its partitions."),
    OPTION(Kafka, fetch_wait_max_ms, OPT_COUNT, "100", "How long a broker may wait for records to answer with."),
    OPTION(Kafka, key_field, OPT_TEXT, "message_key",
           "The field for the record's key. Empty for none, as for those below."),
    OPTION(Kafka, topic_key, OPT_TEXT, "topic", "The field for its topic."),
    OPTION(Kafka, partition_key, OPT_TEXT, "partition", "The field for its partition."),
    OPTION(Kafka, offset_key, OPT_TEXT, "offset", "The field for its offset."),
    OPTION(Kafka, headers_key, OPT_TEXT, "headers", "The field for its headers."),
    OPTION(Kafka, timestamp_key, OPT_TEXT, NULL, "The field for its time, instead of `log_schema.timestamp_key`."),
    DECODING_OPTIONS(Kafka),
    OPTION_SUBTABLE("metrics", "For `internal_metrics`.", metrics_options),
    OPTION_IGNORED("drain_timeout_ms", "a rebalance waits only for the spool's fsync, not for the sinks"),
    LOG_NAMESPACE_OPTION(Kafka),
    {0},
};

const SourceType kafka_source = {
    .component = {.kind = COMPONENT_SOURCE,
                  .name = "kafka",
                  .help = "Read Kafka topics as a member of a consumer group.",
                  .size = sizeof(Kafka),
                  .options = options,
                  .gives = EVENT_LOG | EVENT_METRIC,
                  .prepare = kafka_source_prepare},
    .run = kafka_run,
    .decode = kafka_decode,
    .replay = decoder_replay,
};
