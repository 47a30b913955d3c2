// rehearsal.h: runs a graph's sources and transforms for a moment, and hands over what would reach its sinks.
// Nothing is written, and no sender is told that its data is safe, since it is not.
#pragma once

#include "pipeline/graph.h"
#include "pipeline/source.h"

typedef struct {
    int64_t duration_ms; // it ends sooner if all sources do
    bool from_beginning; // as on a first run, rather than from the saved positions

    // Called on several threads at once. The event lasts only for the call.
    void (*take)(void *context, const Component *sink, const Event *event);
    void *context;

    uint64_t rejected; // set by the run: by sources and transforms, which have logged why
} Rehearsal;

bool rehearse(const Graph *graph, Rehearsal *rehearsal, Error *err);

// Takes one batch through the graph, which `feeder` decodes from `input`. It starts no source and no thread.
void rehearse_batch(const Graph *graph, Rehearsal *rehearsal, const SourceType *feeder, void *input);
