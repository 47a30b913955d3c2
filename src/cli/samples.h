// samples.h: events that would reach a graph's sinks, kept in memory for a command to look at.
#pragma once

#include "cli/command.h"

#include <pthread.h>

typedef struct {
    VEC(Event) kept; // the first ones
    uint64_t count;  // of all
    size_t bytes;
} SinkSamples;

typedef struct {
    pthread_mutex_t lock;
    Arena *arena;
    SinkSamples *sinks; // by Component.index
} Samples;

Samples samples_new(const Graph *graph, Arena *arena);
void samples_take(void *context, const Component *sink, const Event *event); // a Samples; from any thread

// simulate.c: takes the events in these files through the graph, as that command does, and prints nothing.
bool samples_from_files(Samples *samples, const Graph *graph, TextList files, const char *from, Error *err);

// dry_run.c
typedef struct {
    bool is_on, json;
    int64_t duration_ms;
    uint64_t rows;
} DryRun;

extern const Option dry_run_flags[];
bool dry_run(const DryRun *flags, const ConfigInput *input, Arena *arena, Error *err);
