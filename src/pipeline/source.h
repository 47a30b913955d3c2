// source.h: a component that brings events in.
//
// Each source has a thread of its own, on which it may block. It should do little there but I/O: it fills batches
// with raw bytes, and workers decode them in parallel. Batches are committed in the order in which they were submitted.
#pragma once

#include "base/vec.h"
#include "pipeline/component.h"

#include <poll.h>

typedef struct Source Source;

// About this much input makes a good batch: its rows are worth a block, and a few of them fit in the CPU's cache.
// Submit less rather than wait for more, unless the wait is a few milliseconds.
#define BATCH_BYTES MIB

// The source's to fill, from source_acquire() to source_submit(). Events may borrow from `bytes` and `arena`.
typedef struct {
    Buf bytes;             // for decode()
    void *context;         // for decode(): what it needs to know about the bytes, in `arena`
    Timestamp received;    // when the batch was acquired
    size_t borrowed_bytes; // that decode() reads from elsewhere, which count as if they were in `bytes`
    Arena arena;
    VEC(Event) events; // in `arena`: those that the source made itself, which go to PORT_MAIN

    // In `arena`, or NULL. Sinks that are set to (`replace_by`, `cube`) delete this range, after all that was committed
    // earlier has arrived and before this batch's rows or any later ones set out. That stalls their inserts for a
    // moment, so ask for few large ranges rather than many small ones.
    const TimeRange *replaces;
} Batch;

typedef struct {
    ComponentType component;

    // Reads until the input ends or source_wait() says to stop; then submits all that it holds, and returns true.
    // Returning false stops millrace, so trouble that may pass is logged and tried again instead.
    // A reload leaves a source running unless its own config has changed.
    bool (*run)(void *self, Source *source, Error *err);

    // Turns a batch's bytes into events, by work_emit(), with work_checkpoint() between frames. Runs on several
    // workers at once. NULL if the source makes its events itself.
    void (*decode)(const void *self, const Batch *batch, Work *work);

    // Takes an event that decode() rejected and tries again, under the current options. If NULL, it goes on as it is.
    void (*replay)(const void *self, const Event *rejected, Work *work);
} SourceType;

// An empty batch. Blocks while the memory budget is spent or the spool is full: this is how sources are slowed.
// Hold one at a time, and do not hold it while idle.
Batch *source_acquire(Source *source);
void source_submit(Source *source, Batch *batch); // an empty one is fine

static inline void batch_add(Batch *batch, Event event) { VEC_PUSH_IN(&batch->arena, &batch->events, event); }

// Saves where the source has got to, in the same commit as the batch's rows: after a crash, both happened or neither.
// Keys are private to the source's id, and an empty value forgets one. Start a value with its format's version.
void batch_set_position(Batch *batch, Str key, Str value);

// For a source whose keys do not tell what it reads: call this first, with a path or a URL that holds no secret.
// Positions then count only for this type of source and this subject. One that was saved without a subject is still
// visited, until its key is set again.
void source_set_subject(Source *source, const char *subject);

// Calls `visit` for each saved position.
void source_positions(Source *source, void (*visit)(void *context, Str key, Str value), void *context);

// The acknowledgement: blocks until all that was submitted is fsynced in the spool. False only in a dry run, or if
// millrace is stopping and the disk would not take it all; then nothing may be acknowledged.
bool source_sync(Source *source);

// The same without blocking, for an event loop (sources/inlet.h). A request gives the number of batches submitted so
// far. The descriptor is readable when source_synced(), the number that are on disk, may have grown.
uint64_t source_request_sync(Source *source);
uint64_t source_synced(Source *source);
int source_sync_fd(Source *source);

bool source_has_room(Source *source);     // false while source_acquire() would wait for the spool
int source_stop_fd(const Source *source); // readable once source_wait() would return false

const struct Cancel *source_cancel(const Source *source); // fired at the same time

// poll(), with -1 for no timeout, that ends early when millrace is stopping. Then, and from then on, it returns false.
// With no descriptors it is a sleep; with a timeout of zero, a check.
bool source_wait(Source *source, struct pollfd *fds, size_t count, int64_t timeout_ms);

// Whether this stop is for a reload, after which a source of the same id and type, with another `self`, takes over.
bool source_will_resume(const Source *source);

const char *source_id(const Source *source);
