// otlp.h: what the parts of the opentelemetry source share.
//
//     source.c    options, routes, and the walk from a request down to its logs, spans and points
//     message.c   reading any of OTLP's messages
//     events.c    each of those as Vector's event
//     rows.c      or as a row of the OpenTelemetry Collector's ClickHouse tables
//     json.c      OTLP/JSON, rewritten as protobuf
//
// Field numbers are those of opentelemetry-proto, version 1.
#pragma once

#include "base/error.h"
#include "codec/protobuf.h"
#include "codec/quota.h"
#include "event/metric.h"

typedef enum { SIGNAL_LOGS, SIGNAL_METRICS, SIGNAL_TRACES, SIGNAL_COUNT } Signal;

enum { ANY_STRING = 1, ANY_BOOL, ANY_INT, ANY_DOUBLE, ANY_ARRAY, ANY_MAP, ANY_BYTES };
enum { PAIR_KEY = 1, PAIR_VALUE };
enum { GROUP_OWNER = 1, GROUP_ITEMS, GROUP_SCHEMA_URL }; // of ResourceLogs, ScopeLogs and their like
enum { RESOURCE_ATTRIBUTES = 1 };
enum { SCOPE_NAME = 1, SCOPE_VERSION, SCOPE_ATTRIBUTES, SCOPE_DROPPED };

// clang-format off
enum {
    RECORD_TIME = 1, RECORD_SEVERITY_NUMBER, RECORD_SEVERITY_TEXT, RECORD_BODY = 5, RECORD_ATTRIBUTES, RECORD_DROPPED,
    RECORD_FLAGS, RECORD_TRACE_ID, RECORD_SPAN_ID, RECORD_OBSERVED, RECORD_EVENT_NAME,
};
enum {
    SPAN_TRACE_ID = 1, SPAN_ID, SPAN_STATE, SPAN_PARENT, SPAN_NAME, SPAN_KIND, SPAN_START, SPAN_END, SPAN_ATTRIBUTES,
    SPAN_DROPPED, SPAN_EVENTS, SPAN_DROPPED_EVENTS, SPAN_LINKS, SPAN_DROPPED_LINKS, SPAN_STATUS,
};
enum { MOMENT_TIME = 1, MOMENT_NAME, MOMENT_ATTRIBUTES, MOMENT_DROPPED }; // a span's event
enum { LINK_TRACE_ID = 1, LINK_SPAN_ID, LINK_STATE, LINK_ATTRIBUTES, LINK_DROPPED };
enum { STATUS_MESSAGE = 2, STATUS_CODE };

enum { METRIC_NAME = 1, METRIC_DESCRIPTION, METRIC_UNIT };
typedef enum { DATA_GAUGE = 5, DATA_SUM = 7, DATA_HISTOGRAM = 9, DATA_EXPONENTIAL, DATA_SUMMARY } DataKind;
enum { DATA_POINTS = 1, DATA_TEMPORALITY, DATA_IS_MONOTONIC };
enum { POINT_START = 2, POINT_TIME, POINT_COUNT, POINT_SUM };
enum { NUMBER_DOUBLE = 4, NUMBER_EXEMPLARS, NUMBER_INT, NUMBER_ATTRIBUTES, NUMBER_FLAGS };
enum {
    HISTOGRAM_COUNTS = 6, HISTOGRAM_BOUNDS, HISTOGRAM_EXEMPLARS, HISTOGRAM_ATTRIBUTES, HISTOGRAM_FLAGS, HISTOGRAM_MIN,
    HISTOGRAM_MAX,
};
enum {
    EXPONENTIAL_ATTRIBUTES = 1, EXPONENTIAL_SCALE = 6, EXPONENTIAL_ZEROS, EXPONENTIAL_POSITIVE, EXPONENTIAL_NEGATIVE,
    EXPONENTIAL_FLAGS, EXPONENTIAL_EXEMPLARS, EXPONENTIAL_MIN, EXPONENTIAL_MAX,
};
enum { BUCKETS_OFFSET = 1, BUCKETS_COUNTS };
enum { SUMMARY_QUANTILES = 6, SUMMARY_ATTRIBUTES, SUMMARY_FLAGS };
enum { QUANTILE_RANK = 1, QUANTILE_VALUE };
enum { EXEMPLAR_TIME = 2, EXEMPLAR_DOUBLE, EXEMPLAR_SPAN_ID, EXEMPLAR_TRACE_ID, EXEMPLAR_INT, EXEMPLAR_ATTRIBUTES };
// clang-format on

typedef struct {
    Arena *arena;
    bool as_text; // an attribute that is no string, integer or boolean becomes the text that the Collector makes of it
    Quota quota;  // once it is spent, what is read is incomplete
    bool malformed;
} Reader;

// The last value of each field, by number. No message that is read here has a higher one that matters.
enum { MESSAGE_FIELDS = 16 };
typedef struct {
    uint32_t has_number, has_bytes; // bits
    uint64_t numbers[MESSAGE_FIELDS];
    Str bytes[MESSAGE_FIELDS];
    Value attributes; // an object
    Str whole;
} Message;

// `attributes` is the field that holds them, or zero.
void message_read(Message *message, Reader *in, Str bytes, uint32_t attributes);

static inline bool has_number(const Message *m, uint32_t field) { return m->has_number >> field & 1; }
static inline bool has_bytes(const Message *m, uint32_t field) { return m->has_bytes >> field & 1; }
static inline uint64_t number_at(const Message *m, uint32_t field)
{
    return has_number(m, field) ? m->numbers[field] : 0;
}
static inline Str bytes_at(const Message *m, uint32_t field) { return has_bytes(m, field) ? m->bytes[field] : STR(""); }
static inline double double_at(const Message *m, uint32_t field) { return proto_double(number_at(m, field)); }
static inline Value int_at(const Message *m, uint32_t field) { return value_int((int64_t)number_at(m, field)); }
static inline Value text_at(const Message *m, uint32_t field) { return value_string(bytes_at(m, field)); }

static inline Value time_at(const Message *m, uint32_t field)
{
    uint64_t nanos = number_at(m, field);
    return value_timestamp((Timestamp){(int64_t)(nanos / NANOS_PER_SECOND), (uint32_t)(nanos % NANOS_PER_SECOND)});
}

// Of a value that may be sent in either form; `absent` if it is in neither.
static inline double either_at(const Message *m, uint32_t as_double, uint32_t as_int, double absent)
{
    return has_number(m, as_int)      ? (double)(int64_t)m->numbers[as_int]
           : has_number(m, as_double) ? double_at(m, as_double)
                                      : absent;
}

Str hex_at(Reader *in, const Message *m, uint32_t field);
Value any_at(Reader *in, const Message *m, uint32_t field); // an AnyValue

// Arrays of a repeated field: of numbers, whose wire type `tag` gives; or of what `make` makes of each message, which
// is null if there are none.
Value numbers_at(Reader *in, const Message *m, uint32_t tag, bool are_doubles);
Value list_at(Reader *in, const Message *m, uint32_t field, uint32_t attributes,
              Value (*make)(Reader *, const Message *));

// All that lies above a log, a span or a point.
typedef struct {
    Timestamp received;
    Message resource_group, resource, scope_group, scope;
    Value common; // what Shaper.share() made of those

    Message metric, data;
    DataKind kind;
} Context;

typedef struct {
    bool as_text;
    Value (*share)(Reader *in, const Context *context, Signal signal);
    Value (*make[SIGNAL_COUNT])(Reader *in, const Context *context, const Message *item);
} Shaper;

extern const Shaper vector_events, collector_rows;

Value collector_metadata(Arena *arena, Signal signal, DataKind kind); // which names the row's table

bool otlp_from_json(Arena *arena, Signal signal, Str json, Str *protobuf, Error *err);
