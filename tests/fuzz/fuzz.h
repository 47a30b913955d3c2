// fuzz.h: what the targets share. A target is a function that reads any bytes, and one that makes sound bytes for it.
// A fault is a sanitizer's report, a failed assertion, or too much time or memory.
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "event/event.h"

#define TARGETS(X)        \
    X(vrl)                \
    X(vrl_argument)       \
    X(dns)                \
    X(grok_rule)          \
    X(json)               \
    X(msgpack)            \
    X(syslog)             \
    X(statsd)             \
    X(influxdb)           \
    X(config)             \
    X(config_toml)        \
    X(validate)           \
    X(steps)              \
    X(gnmi_processor)     \
    X(jq)                 \
    X(csv_table)          \
    X(storage_rules)      \
    X(ddl)                \
    X(names)              \
    X(frames)             \
    X(fluent)             \
    X(http_1)             \
    X(http_2)             \
    X(prometheus_text)    \
    X(prometheus_matrix)  \
    X(remote_write)       \
    X(otlp)               \
    X(otlp_json)          \
    X(gnmi)               \
    X(vector_event)       \
    X(grpc)               \
    X(clickhouse_native)  \
    X(clickhouse_http)    \
    X(clickhouse_row)     \
    X(whisper)            \
    X(whisper_compressed) \
    X(chunks)             \
    X(spool)              \
    X(rejects)

#define DECLARE(name)            \
    void fuzz_##name(Str input); \
    void seed_##name(void);
TARGETS(DECLARE)
#undef DECLARE

extern Arena *const scratch;    // emptied after each input
extern const char *work_folder; // the target's own, for files
extern Str current_input;       // which any other file holds
extern Error last_error;        // for whoever needs one

void seed(Str bytes);
void seed_each(const char *const *texts, size_t count);
void seed_lines(const char *lines); // each by itself

Value from_json(const char *text);

struct Graph *graph_of(const char *yaml); // NULL if it is wrong

struct Component;
void send_to_source(const struct Component *source, uint8_t choice, Str bytes);

// Does with them what sinks and the spool would, which touches every byte, and checks that those can read it back.
void use_value(Value value);
void use_event(const Event *event);

// Takes bytes from the front, copied so that reading past them is caught. The input's length chooses how many.
Str take_piece(Str *rest);

// For a source's decode(). Its events go to use_event(), and every checkpoint empties its arena.
struct Work *fuzz_work(void);

// Declares stand_in_NAME(), to which the linker sends calls of NAME, and real_NAME().
#define STAND_IN(name)                                     \
    __typeof__(name) real_##name __asm__("__real_" #name); \
    __typeof__(name) stand_in_##name __asm__("__wrap_" #name)
