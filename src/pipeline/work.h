// work.h: a worker's services to the component that it is running.
//
// A worker takes a batch through the whole graph, a slice of a few hundred events at a time, so that they stay in
// the CPU's cache from decoding to encoding. Several workers run one component at once.
//
// Every event that a component takes must end in work_emit(), work_drop(), work_reject() or a sink's block.
#pragma once

#include "event/event.h"

typedef struct Work Work;

typedef uint32_t Port;
enum { PORT_MAIN = 0 };

// A stretch of time for which a batch holds all that there is, so that whatever a store has for it can go.
typedef struct {
    int64_t from, until; // Unix seconds, both included
    const Str *series;   // only these; or all, if there are none
    size_t series_count;
    bool spares_fuller; // a cube keeps each step that it holds at least as fully as the batch does
} TimeRange;

// For events and their parts. All of it dies when the slice has reached the sinks.
Arena *work_arena(Work *work);

// Sends a copy of the event on. Its values become shared: whoever writes to them next copies them first.
void work_emit(Work *work, Port port, const Event *event);

// Whether all that lies downstream sets `takes_series`.
bool work_passes_series(const Work *work);

// Counts an event that the config asked to drop.
void work_drop(Work *work);

typedef struct {
    const char *reason;
    const char *column; // if one value was at fault; or NULL
    const Value *value;
} Fault;

// Keeps an event that cannot go on, for `millrace rejects`, and says so in the log.
void work_reject(Work *work, const Event *event, Fault fault);

// Waits until the source's earlier batches are in the spool, for a sink or a decode() that must see events in order.
void work_await_turn(Work *work);

// For a source's decode(), between frames, and a transform's tick() and flush(): if a slice has gathered, takes it
// through the graph and empties the arena.
void work_checkpoint(Work *work);
