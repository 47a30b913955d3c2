// Where each partition starts, and how the spool and the group learn how far it has been read.
#include "sources/kafka/kafka.h"

#include "base/wire.h"

#include <inttypes.h>

enum { POSITION_VERSION = 1, ASK_TIMEOUT_MS = 5000, ASK_PAUSE_MS = 500, SYNC_POLL_MS = 2 };

typedef rd_kafka_topic_partition_list_t OffsetList;
#define OFFSETS_EACH(item, list) \
    for (rd_kafka_topic_partition_t * (item) = (list)->elems; (item) && (item) < (list)->elems + (list)->cnt; (item)++)

static void list_free(OffsetList **list) { rdk.topic_partition_list_destroy(*list); }

static void list_add(OffsetList *list, const Partition *partition, int64_t offset)
{
    rdk.topic_partition_list_add(list, partition->topic, partition->number)->offset = offset;
}

static Str position_key(Buf *key, const Consumer *consumer, const char *topic, int32_t number)
{
    buf_format(key, "%s/%s/%d", consumer->kafka->group_id, topic, number);
    return buf_str(key);
}

Partition *consumer_partition(Consumer *consumer, const char *topic, int32_t number)
{
    AUTO(buf_free) Buf key = {0};
    return map_get(&consumer->partitions, position_key(&key, consumer, topic, number));
}

static void partition_free(Partition *partition)
{
    if (!partition)
        return;
    meter_free(partition->lag);
    arena_free(&partition->arena);
    free(partition);
}

static void add_partition(Consumer *consumer, const rd_kafka_topic_partition_t *item)
{
    Partition *p = NEW(Partition);
    p->topic = arena_text(&p->arena, str_of(item->topic));
    p->number = item->partition;
    p->position_key = position_key(&(Buf){.arena = &p->arena}, consumer, p->topic, p->number);
    p->next = p->saved = p->committed = item->offset;
    if (consumer->kafka->topic_lag_metric)
        p->lag = meter_new(
            (Reading){source_id(consumer->source), "kafka_consumer_lag", METER_GAUGE,
                      TAGS({"topic_id", p->topic}, {"partition_id", arena_format(&p->arena, "%d", p->number)})});
    MapEntry *entry = map_claim(&consumer->partitions, p->position_key);
    partition_free(entry->value);
    entry->value = p;
}

void consumer_free_partitions(Consumer *consumer)
{
    MAP_EACH (entry, &consumer->partitions)
        partition_free(entry->value);
    map_free(&consumer->partitions);
}

void consumer_submit(Consumer *consumer)
{
    Batch *batch = consumer->batch;
    if (!batch)
        return;
    MAP_EACH (entry, &consumer->partitions) {
        Partition *partition = entry->value;
        if (partition->saved == partition->next)
            continue;
        Buf position = {.arena = &batch->arena};
        wire_put_u8(&position, POSITION_VERSION);
        wire_put_u64(&position, (uint64_t)partition->next);
        wire_put_u64(&position, (uint64_t)partition->committed);
        wire_put_u64(&position, consumer->cluster);
        batch_set_position(batch, partition->position_key, buf_str(&position));
        partition->saved = partition->next;
    }
    source_submit(consumer->source, batch);
    consumer->batch = NULL;
    consumer->run = NULL;
}

// source_sync() alone would wait for the other consumers to fall idle.
static bool await_disk(const Consumer *consumer)
{
    Source *source = consumer->source;
    if (consumer->is_rehearsal)
        return false;
    for (uint64_t wanted = source_request_sync(source); source_synced(source) < wanted;)
        if (!source_wait(source, NULL, 0, SYNC_POLL_MS))
            return source_sync(source);
    return true;
}

static void on_commit(__attribute__((unused)) rd_kafka_t *handle, rd_kafka_resp_err_t code, OffsetList *list,
                      void *state)
{
    Consumer *consumer = state;
    if (code)
        log_gated(&consumer->client.gate, LOG_WARN, source_id(consumer->source),
                  "the group did not take the offsets, which are safe in the spool: %s", rdk.err2str(code));
    if (code || !list)
        return;
    OFFSETS_EACH(item, list)
    {
        Partition *partition = consumer_partition(consumer, item->topic, item->partition);
        if (partition && !item->err)
            partition->committed = item->offset;
    }
}

static void commit_offsets(Consumer *consumer, bool waits)
{
    consumer_submit(consumer);
    AUTO(list_free) OffsetList *list = rdk.topic_partition_list_new(1);
    MAP_EACH (entry, &consumer->partitions) {
        const Partition *partition = entry->value;
        if (partition->next >= 0 && partition->next != partition->committed)
            list_add(list, partition, partition->next);
    }
    // Partitions that were lost may have a new owner, whose offsets must not be set back.
    if (list->cnt == 0 || !await_disk(consumer) || rdk.assignment_lost(consumer->client.handle))
        return;
    rd_kafka_resp_err_t code = rdk.commit(consumer->client.handle, list, !waits);
    if (waits)
        on_commit(NULL, code, list, consumer);
}

void consumer_commit(Consumer *consumer)
{
    commit_offsets(consumer, false);
    consumer->commit_due_ms = monotonic_ms() + (int64_t)consumer->kafka->commit_interval_ms;
    MAP_EACH (entry, &consumer->partitions) {
        const Partition *p = entry->value;
        int64_t low, high;
        if (p->lag && !rdk.get_watermark_offsets(consumer->client.handle, p->topic, p->number, &low, &high))
            meter_set(p->lag, MAX(0, high - MAX(p->next, low)));
    }
}

// A position counts only while the group's offset lies between it and the offset that the group had when it was saved.
// Beyond it, another member has read on. Before that offset, someone has reset the group or made the topic anew.
static void apply_position(void *context, Str key, Str value)
{
    Consumer *consumer = context;
    Partition *p = map_get(&consumer->partitions, key);
    Wire in = {value};
    bool is_known = wire_u8(&in) == POSITION_VERSION;
    int64_t next = (int64_t)wire_u64(&in), committed_then = (int64_t)wire_u64(&in);
    uint64_t cluster = in.rest.len > 0 ? wire_u64(&in) : 0;
    bool is_foreign = cluster && consumer->cluster && cluster != consumer->cluster;
    if (!p || !is_known || is_foreign || in.failed || p->next >= next)
        return;
    if (p->committed >= committed_then) {
        p->next = p->saved = next;
        return;
    }
    log_warn(source_id(consumer->source),
             "the group's offset in partition %d of %s has gone back from %" PRId64 ", so it is read again from %s",
             p->number, p->topic, committed_then, p->committed < 0 ? "its start" : "there");
    if (p->committed < 0)
        p->next = p->saved = RD_KAFKA_OFFSET_BEGINNING;
}

// Fills the list's offsets, asking until it has them all. False if millrace stops first.
static bool ask(Consumer *consumer, __typeof__(rdk.committed) question, OffsetList *list, int64_t argument)
{
    for (rd_kafka_resp_err_t code = 0; list->cnt > 0;) {
        if (!source_wait(consumer->source, NULL, 0, code ? ASK_PAUSE_MS : 0))
            return false;
        OFFSETS_EACH(item, list)
        item->offset = argument, item->err = 0;
        code = question(consumer->client.handle, list, ASK_TIMEOUT_MS);
        OFFSETS_EACH(item, list)
        code = code ? code : item->err;
        if (!code)
            break;
        log_gated(&consumer->client.gate, LOG_WARN, source_id(consumer->source), "asking where to start: %s",
                  rdk.err2str(code));
    }
    return true;
}

static uint64_t cluster_of(const Consumer *consumer)
{
    char *id = rdk.clusterid(consumer->client.handle, ASK_TIMEOUT_MS);
    uint64_t hash = id ? str_hash(str_of(id)) : 0;
    rdk.mem_free(consumer->client.handle, id);
    return hash;
}

// The end is looked up here, and committed at once. Were that left to librdkafka, whoever took over before the first
// commit would start at a later end, and pass over all between.
static bool find_starts(Consumer *consumer, OffsetList *list)
{
    if (!ask(consumer, rdk.committed, list, RD_KAFKA_OFFSET_INVALID))
        return false;
    OFFSETS_EACH(item, list)
    add_partition(consumer, item);
    consumer->cluster = cluster_of(consumer);
    source_positions(consumer->source, apply_position, consumer);

    AUTO(list_free) OffsetList *ends = rdk.topic_partition_list_new(1);
    MAP_EACH (entry, &consumer->partitions) {
        const Partition *partition = entry->value;
        if (partition->next == RD_KAFKA_OFFSET_INVALID && consumer->kafka->auto_offset_reset >= RESET_LARGEST)
            list_add(ends, partition, RD_KAFKA_OFFSET_END);
    }
    if (!ask(consumer, rdk.offsets_for_times, ends, RD_KAFKA_OFFSET_END))
        return false;
    OFFSETS_EACH(item, ends)
    consumer_partition(consumer, item->topic, item->partition)->next = item->offset;
    OFFSETS_EACH(item, list)
    {
        int64_t next = consumer_partition(consumer, item->topic, item->partition)->next;
        item->offset = next < 0 ? RD_KAFKA_OFFSET_BEGINNING : next;
    }
    return true;
}

// A position that the group has is forgotten, so that the group's offsets can be reset while millrace is stopped.
static void give_up(Consumer *consumer, const OffsetList *list)
{
    commit_offsets(consumer, true);
    Batch *batch = source_acquire(consumer->source);
    OFFSETS_EACH(item, list)
    {
        Partition *partition = consumer_partition(consumer, item->topic, item->partition);
        if (!partition)
            continue;
        if (partition->committed == partition->next)
            batch_set_position(batch, partition->position_key, STR(""));
        partition_free(map_remove(&consumer->partitions, partition->position_key));
    }
    source_submit(consumer->source, batch);
    await_disk(consumer);
}

static void on_rebalance(rd_kafka_t *handle, rd_kafka_resp_err_t event, OffsetList *list, void *state)
{
    Consumer *consumer = state;
    bool gains = event == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
    consumer_submit(consumer);
    if (!gains)
        give_up(consumer, list);
    // With no starts there is a stop, after which no record is taken.
    bool reads = gains && find_starts(consumer, list);
    const char *protocol = rdk.rebalance_protocol(handle);
    if (protocol && strcmp(protocol, "COOPERATIVE") == 0)
        rdk.error_destroy((gains ? rdk.incremental_assign : rdk.incremental_unassign)(handle, list));
    else
        rdk.assign(handle, gains ? list : NULL);
    if (reads) {
        commit_offsets(consumer, true);
        log_info(source_id(consumer->source), "reading %zu partitions for the group %s", consumer->partitions.count,
                 consumer->kafka->group_id);
    }
}

void consumer_set_offset_callbacks(rd_kafka_conf_t *conf)
{
    rdk.conf_set_rebalance_cb(conf, on_rebalance);
    rdk.conf_set_offset_commit_cb(conf, on_commit);
}
