// sink.h: a component that takes events out. It has two halves, with the spool between them.
//
// Workers encode: each batch's events become blocks, which are bytes in the sink's own final form. A block goes in a
// lane, a queue in the spool named by the sink (a table and its columns, say). Senders deliver: they take a run of one
// lane's blocks, called a parcel, and try until the sink says that it has arrived.
#pragma once

#include "net/cancel.h"
#include "pipeline/component.h"
#include "spool/spool.h"

typedef struct Sink Sink;
typedef struct Parcel Parcel;

// The options that every sink has, beside its own.
typedef struct {
    enum { BUFFER_MEMORY, BUFFER_DISK } type;
    enum { WHEN_FULL_BLOCK, WHEN_FULL_DROP_NEWEST } when_full;
    uint64_t max_events;
    size_t max_size;
} BufferOptions;

typedef struct {
    const ConfigNode *buffer_node, *healthcheck_node, *acknowledgements_node;
    BufferOptions buffer;
    bool healthcheck;
} SinkOptions;

extern const Option sink_options[];

// Completes the options once `sink_options` has been parsed into them.
bool sink_options_prepare(SinkOptions *options, Setup *setup);

// When a parcel closes, and how hard to try. A zeroed one sends whatever waits, at once and in order.
typedef struct {
    uint64_t max_rows;
    size_t max_bytes; // before compression
    int64_t linger_ms;
    size_t in_flight; // to one destination
    size_t senders;   // parcels under way in all; at least `in_flight`
    int64_t first_backoff_ms, max_backoff_ms;
    uint64_t max_parcels; // in each `window_ms`
    int64_t window_ms;
} Pace;

// The `batch` and `request` of a sink that sends requests to a server.
typedef struct {
    uint64_t max_events;
    size_t max_bytes;
    int64_t timeout_ms;
} BatchOptions;

typedef struct {
    const char *concurrency;
    int64_t timeout_ms, rate_limit_ms, first_backoff_ms, max_backoff_ms;
    uint64_t rate_limit_num, retry_attempts;
    uint64_t in_flight; // from request_prepare()
} RequestOptions;

#define BATCH_OPTIONS(events, bytes)                                                                                \
    OPTION(BatchOptions, max_events, OPT_COUNT, events, "A request closes at this many events,", .positive = true), \
        OPTION(BatchOptions, max_bytes, OPT_BYTES, bytes, "or at about this many bytes before compression,",        \
               .positive = true),                                                                                   \
        OPTION_NAMED("timeout_secs", BatchOptions, timeout_ms, OPT_SECONDS, "1",                                    \
                     "or when its first event has waited this long."),                                              \
        OPTION_OTHERS_IGNORED
#define OPTION_BATCH(Struct, field, events, bytes)                   \
    OPTION(Struct, field, OPT_GROUP, NULL, "When a request closes.", \
           .group = ((const Option[]){BATCH_OPTIONS(events, bytes), {0}}))

extern const Option request_options[];
#define OPTION_REQUEST(Struct, field) \
    OPTION(Struct, field, OPT_GROUP, NULL, "How requests are sent and retried.", .group = request_options)

bool request_prepare(RequestOptions *request, Setup *setup);
Pace pace_of(const BatchOptions *batch, const RequestOptions *request);

typedef struct {
    ComponentType component;

    // For `validate`: asks the server, without changing anything. May be NULL.
    void (*check)(void *self, Place place, Report *report);

    // Instead of check(), for a sink that can only say whether its server is there. Also run at the start, if the
    // config requires healthy sinks. May be NULL.
    bool (*reach)(void *self, Patience patience, Error *err);

    // Before the first encode() and after the last deliver(). Either may be NULL. A server that is down is no reason
    // for start() to fail.
    bool (*start)(void *self, Sink *sink, Pace *pace, Error *err);
    void (*stop)(void *self);

    // For a sink that listens. A reload calls start() while the sink that it replaces still runs, and this only once
    // that has stopped. A failure stops millrace at its start, and is tried again after a reload. May be NULL.
    bool (*open)(void *self, Error *err);

    // Where the data goes, without secrets. If a sink is renamed, one with the same answer takes over its backlog.
    const char *(*address)(const void *self); // may be NULL

    // Before a replay: learns afresh what it knows of the destination, which the user may just have mended.
    void (*refresh)(void *self); // may be NULL

    // Each worker has its own zeroed encoder of this size. It is given a batch's events, a slice at a time, and then
    // finish(), by which it must have passed every one of them to work_block(), work_drop() or work_reject().
    size_t encoder_size;
    void (*encode)(void *self, void *encoder, Work *work, const Event *events, size_t count);
    void (*finish)(void *self, void *encoder, Work *work);
    void (*encoder_release)(void *encoder); // may be NULL
    // Comes first for a batch that replaces a range, even if none of its events follows. May be NULL.
    void (*replace)(void *self, void *encoder, Work *work, const TimeRange *range);

    // True once the parcel is dealt with. After ERR_FATAL millrace stops; after any other error it is tried again, and
    // meanwhile nothing newer goes to its destination. Each sender has a zeroed `parcel->sender` of this size.
    size_t sender_size;
    bool (*deliver)(void *self, Parcel *parcel, Error *err);
    void (*sender_release)(void *sender); // may be NULL
} SinkType;

// Calls reach(), unless the sink has none or its health check is off. Errors are ERR_CONFIG.
bool sink_check_health(const struct Component *sink, Error *err);

// Fired when a stop has waited long enough.
const Cancel *sink_cancel(const Sink *sink);

// A zeroed one will do for a sink with one place to write to.
typedef struct {
    Str destination; // a table, say: trouble with one does not hold up another
    Str variant;     // blocks of different variants never share a parcel
    bool solo;       // each block is a parcel of its own
    // Solo too, and alone: it waits for its destination's earlier blocks, and the later ones wait for it. Other solo
    // blocks count as earlier, since they are what an earlier parcel put back.
    bool barrier;
} LaneName;

// Copies a block into the batch's commit.
void work_block(Work *work, LaneName lane, Block block);

// While rows that parcel_reject() kept are replayed: where they were bound. Otherwise empty.
Str work_destination(const Work *work);

struct Parcel {
    LaneName lane;
    Blocks blocks;
    size_t rows;
    Str memo;        // as parcel_save() left it, in this run or an earlier one
    size_t failures; // in this run
    Arena *arena;    // for this attempt
    void *sender;
};

// Fixes which blocks the parcel holds, and keeps a memo with it, both on disk before this returns. This is how a
// retry after a crash can be the very same request. An empty memo undoes it.
bool parcel_save(Parcel *parcel, Str memo, Error *err);

// Until this is called, and by default, no later parcel sets out for the destination while this one is under way.
void parcel_allow_overtakes(Parcel *parcel, size_t parcels);

// Keeps only its first blocks; the others come in the next parcel. Call it before anything else here.
void parcel_shorten(Parcel *parcel, size_t blocks);

// These take effect together with the parcel's retirement, if deliver() returns true. Rows that are neither put back
// nor rejected count as delivered.
void parcel_put_back(Parcel *parcel, LaneName lane, Block block);
void parcel_reject(Parcel *parcel, const Event *row, Fault fault);
void parcel_undo(Parcel *parcel); // forgets both

// Whether the spool still has a block of the same sink for a destination that starts so, such as a table or its shard.
bool parcel_finds_waiting(const Parcel *parcel, Str destination);

// Counts rows that the destination may now get for a second time.
void parcel_count_doubled(Parcel *parcel, size_t rows);
