// reject.h: an event that could not be stored, with what it takes to try again.
// Rejects wait in one lane of the spool. A block is a run of packed objects, which `rejects list` prints as they are.
#pragma once

#include "base/log.h"
#include "base/wire.h"
#include "pipeline/work.h"

typedef struct {
    Str component; // that rejected it
    Fault fault;
    Event event;

    // Each may be empty.
    Str replay_at;   // the remap that failed earlier, if that is why; `event` is then as that remap got it
    Str replay_to;   // the only sink that missed it
    Str destination; // for a row that was already bound for a table

    bool is_rehearsed; // so nothing will store it
} Reject;

// For one of `count` events that are made from this one. Replaying each from its remap would repeat the others.
static inline Event event_part(Event whole, size_t count)
{
    whole.origin = count == 1 ? whole.origin : NULL;
    return whole;
}

// For a sink's reject: if a remap had failed on the event, that is where its replay is to start.
void reject_trace_back(Reject *reject);

// Appends the reject, and tells the log of each cause.
void reject_keep(Buf *out, const Reject *reject);

uint64_t reject_cause(const Reject *reject); // the same for those that differ only in their values

// Reads the next one of a block, and also gives it as an object. Both borrow from the block and the arena.
bool reject_next(Arena *arena, Wire *block, Reject *reject, Value *record);

// Empty members match anything.
typedef struct {
    const char *component, *column, *reason; // the reason need only contain the text
} RejectFilter;

bool reject_matches(const Reject *reject, const RejectFilter *filter);
