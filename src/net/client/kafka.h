// kafka.h: librdkafka, and the options that the kafka source and sink share.
//
// The library and those that it needs would add megabytes to every millrace, so it is loaded when a config first asks
// for it. rd_kafka_poll() is then `rdk.poll()`, and so on.
#pragma once

#include "base/log.h"
#include "base/vec.h"
#include "net/options.h"

#include <librdkafka/rdkafka.h>

// clang-format off
#define KAFKA_FUNCTIONS(X) \
    X(assign) X(assignment_lost) X(commit) X(committed) X(conf_destroy) X(conf_new) X(conf_set) \
    X(conf_set_consume_cb) X(conf_set_dr_msg_cb) X(conf_set_error_cb) X(conf_set_log_cb) \
    X(conf_set_offset_commit_cb) X(conf_set_opaque) X(conf_set_rebalance_cb) X(consumer_close) X(destroy) \
    X(destroy_flags) X(err2str) X(error_destroy) X(fatal_error) X(flush) X(get_watermark_offsets) X(header_add) \
    X(header_get_all) X(headers_destroy) X(headers_new) X(incremental_assign) X(incremental_unassign) \
    X(message_headers) X(message_timestamp) X(metadata) X(metadata_destroy) X(new) X(offsets_for_times) X(opaque) \
    X(poll) X(poll_set_consumer) X(producev) X(purge) X(rebalance_protocol) X(sasl_set_credentials) X(subscribe) \
    X(topic_destroy) X(topic_name) X(topic_new) X(topic_partition_list_add) X(topic_partition_list_destroy) \
    X(topic_partition_list_new)
// clang-format on

#define KAFKA_POINTER(name) __typeof__(rd_kafka_##name) *(name);
extern struct KafkaLibrary {
    KAFKA_FUNCTIONS(KAFKA_POINTER)
} rdk;

typedef struct {
    Switch enabled;
    const char *mechanism, *username, *password;
} KafkaSasl;

typedef struct {
    Switch enabled;
    TlsOptions files;
} KafkaTls;

typedef struct {
    const char *bootstrap_servers;
    uint64_t socket_timeout_ms;
    KafkaSasl sasl;
    KafkaTls tls;
    TextMap librdkafka_options;

    const char *id; // of the component
    Arena *arena;
    VEC(TextPair) properties; // the later of two wins
} KafkaOptions;

extern const Option kafka_options[];

// A component's prepare() calls these in order. What it sets before kafka_add_user_options(), the user can override.
// Errors are ERR_CONFIG.
bool kafka_prepare(KafkaOptions *options, const char *id, Arena *arena, Error *err);
void kafka_set(KafkaOptions *options, const char *name, const char *value); // does nothing for a NULL value
void kafka_set_number(KafkaOptions *options, const char *name, uint64_t value);
bool kafka_add_user_options(KafkaOptions *options, Error *err);

const char *kafka_user_option(const KafkaOptions *options, const char *name); // or NULL

// The start of the state that librdkafka's callbacks are given.
typedef struct {
    const KafkaOptions *options;
    rd_kafka_t *handle;
    bool is_quiet; // trouble is kept, and not logged
    char trouble[512];
    LogGate gate;
} KafkaClient;

typedef void KafkaCustomise(const KafkaClient *client, rd_kafka_conf_t *conf);

// `customise` sets the callbacks, or is NULL. Nothing connects yet, so errors are ERR_CONFIG.
bool kafka_open(KafkaClient *client, rd_kafka_type_t type, KafkaCustomise *customise, Error *err);

static inline bool kafka_allows_in_topic(char c)
{
    return (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '.' || c == '_' || c == '-';
}

bool kafka_check_topic(Str name, Error *err); // ERR_DATA
