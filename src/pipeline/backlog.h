// backlog.h: what waits in a spool, by sink and destination.
#pragma once

#include "pipeline/names.h"

typedef struct {
    SinkName sink;
    Str destination;
    uint64_t rows, bytes;
    int64_t oldest; // Unix seconds
    Str trouble;    // why the last attempt failed; empty if it did not
    Str address;    // as the sink last gave it
} Backlog;

typedef VEC(Backlog) Backlogs;

// In the arena; those of one sink are neighbours.
Backlogs backlog_list(Spool *spool, Arena *arena);

// Discards all that waits for sinks of this id, and returns how many rows that was.
uint64_t backlog_drop(Spool *spool, Str id);

Run rejects_waiting(Spool *spool);

// What the spool needs to know of a config.
SpoolSettings spool_settings_of(const Globals *globals);
