// sink.h: a component that takes events out. It has two halves, with the spool between them.
//
// Workers encode: each batch's events become blocks, which are bytes in the sink's own final form. A block goes in a
// lane, a queue in the spool named by the sink (a table and its columns, say). Senders deliver: they take a run of one
// lane's blocks, called a parcel, and try until the sink says that it has arrived.
#pragma once

#include "pipeline/component.h"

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
    size_t max_bytes;
    int64_t linger_ms;
    size_t in_flight;
    int64_t first_backoff_ms, max_backoff_ms;
    uint64_t max_parcels; // in each `window_ms`
    int64_t window_ms;
} Pace;

typedef struct {
    ComponentType component;

    // Before the first encode() and after the last deliver(). Either may be NULL. A server that is down is no reason
    // for start() to fail.
    bool (*start)(void *self, Sink *sink, Pace *pace, Error *err);
    void (*stop)(void *self);

    // Each worker has its own zeroed encoder of this size. It is given a batch's events, a slice at a time, and then
    // finish(), by which it must have passed every one of them to work_block(), work_drop() or work_reject().
    size_t encoder_size;
    void (*encode)(void *self, void *encoder, Work *work, const Event *events, size_t count);
    void (*finish)(void *self, void *encoder, Work *work);
    void (*encoder_release)(void *encoder); // may be NULL

    // True once the parcel has arrived. After ERR_FATAL millrace stops; after any other error it is tried again.
    bool (*deliver)(void *self, Parcel *parcel, Error *err);
} SinkType;

// Copies a block of `rows` events into the batch's commit.
void work_block(Work *work, Str lane, size_t rows, Str bytes);

typedef struct {
    Str bytes;
    size_t rows;
} Block;

struct Parcel {
    Str lane;
    Block *blocks;
    size_t count, rows;
};
