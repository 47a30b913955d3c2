// kafka.h: librdkafka, and the options that the kafka source and sink share.
//
// The library and those that it needs would add megabytes to every millrace, so it is loaded when a config first asks
// for it. rd_kafka_poll() is then `rdk.poll()`, and so on.
#pragma once

#include "base/library.h"
#include "base/log.h"
#include "base/vec.h"
#include "net/options.h"

#include <librdkafka/rdkafka.h>

// clang-format off
#define KAFKA_SYMBOLS(X) \
    X(rd_kafka_, assign) X(rd_kafka_, assignment_lost) X(rd_kafka_, commit) X(rd_kafka_, committed) \
    X(rd_kafka_, conf_destroy) X(rd_kafka_, conf_new) X(rd_kafka_, conf_set) X(rd_kafka_, conf_set_consume_cb) \
    X(rd_kafka_, conf_set_dr_msg_cb) X(rd_kafka_, conf_set_error_cb) X(rd_kafka_, conf_set_log_cb) \
    X(rd_kafka_, conf_set_offset_commit_cb) X(rd_kafka_, conf_set_opaque) X(rd_kafka_, conf_set_rebalance_cb) \
    X(rd_kafka_, consumer_close) X(rd_kafka_, destroy) X(rd_kafka_, destroy_flags) X(rd_kafka_, err2str) \
    X(rd_kafka_, error_destroy) X(rd_kafka_, fatal_error) X(rd_kafka_, flush) X(rd_kafka_, get_watermark_offsets) \
    X(rd_kafka_, header_add) X(rd_kafka_, header_get_all) X(rd_kafka_, headers_destroy) X(rd_kafka_, headers_new) \
    X(rd_kafka_, incremental_assign) X(rd_kafka_, incremental_unassign) X(rd_kafka_, message_headers) \
    X(rd_kafka_, message_timestamp) X(rd_kafka_, metadata) X(rd_kafka_, metadata_destroy) X(rd_kafka_, new) \
    X(rd_kafka_, offsets_for_times) X(rd_kafka_, opaque) X(rd_kafka_, poll) X(rd_kafka_, poll_set_consumer) \
    X(rd_kafka_, producev) X(rd_kafka_, purge) X(rd_kafka_, rebalance_protocol) X(rd_kafka_, sasl_set_credentials) \
    X(rd_kafka_, subscribe) X(rd_kafka_, topic_destroy) X(rd_kafka_, topic_name) X(rd_kafka_, topic_new) \
    X(rd_kafka_, topic_partition_list_add) X(rd_kafka_, topic_partition_list_destroy) \
    X(rd_kafka_, topic_partition_list_new) X(rd_kafka_, clusterid) X(rd_kafka_, mem_free)
// clang-format on

extern struct KafkaLibrary {
    KAFKA_SYMBOLS(LIBRARY_MEMBER)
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
