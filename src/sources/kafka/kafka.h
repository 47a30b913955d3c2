// kafka.h: the kafka source. Each of its consumers is a member of the group, with a thread of its own that only copies
// records into batches; workers decode them.
//
// The spool knows exactly how far each partition has been read, as that is saved in one commit with the rows. The group
// hears of it a little later, after the fsync. offsets.c reconciles the two.
#pragma once

#include "base/map.h"
#include "net/client/kafka.h"
#include "pipeline/meter.h"
#include "sources/decoding/decoder.h"

typedef struct {
    Decoder decoder;
    KafkaOptions client;
    TextList topics;
    const char *group_id, *key_field, *topic_key, *partition_key, *offset_key, *headers_key, *timestamp_key;
    enum { RESET_SMALLEST, RESET_EARLIEST, RESET_BEGINNING, RESET_LARGEST, RESET_LATEST, RESET_END } auto_offset_reset;
    uint64_t consumers, commit_interval_ms, session_timeout_ms, fetch_wait_max_ms;
    bool topic_lag_metric;
} Kafka;

// One that is assigned to a consumer. Offsets are negative while unknown.
typedef struct {
    Arena arena;
    const char *topic;
    int32_t number;
    Str position_key;
    int64_t next;      // all before this is in a batch
    int64_t saved;     // or in a batch that has been submitted
    int64_t committed; // the group has confirmed this
    Meter *lag;
} Partition;

typedef struct {
    KafkaClient client;
    const Kafka *kafka;
    Source *source;
    size_t number;
    bool is_rehearsal; // such as a dry run, in which nothing reaches the disk
    pthread_t thread;
    Map partitions;   // by position key
    uint64_t cluster; // a hash of its id, or 0 if that is unknown

    Batch *batch; // or NULL
    int64_t batch_due_ms, commit_due_ms;

    // Records come in runs of one partition. This is the current run's, or NULL, and its topic's name in the batch.
    Partition *run;
    const rd_kafka_topic_t *run_topic;
    Str run_name;
} Consumer;

Partition *consumer_partition(Consumer *consumer, const char *topic, int32_t number); // NULL unless it is assigned

// Submits the batch, if there is one, with the positions that it reaches.
void consumer_submit(Consumer *consumer);

// The same, then waits for the disk, and starts to tell the group.
void consumer_commit(Consumer *consumer);

void consumer_set_offset_callbacks(rd_kafka_conf_t *conf);
void consumer_free_partitions(Consumer *consumer);
