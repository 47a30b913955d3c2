// pipeline.h: a graph, running. All but pipeline_interrupt() is for the one thread that started it.
#pragma once

#include "pipeline/graph.h"
#include "pipeline/replay.h"

typedef struct Pipeline Pipeline;

typedef struct {
    size_t threads;        // workers; zero for one for each core
    int64_t stop_limit_ms; // how long a stop may go on delivering; zero for no limit
    bool without_sources;  // for a replay alone
} PipelineOptions;

// Takes over the graph, also on failure.
Pipeline *pipeline_start(Graph *graph, PipelineOptions options, Error *err);

// Bits. The last three come from pipeline_interrupt().
typedef enum {
    PIPELINE_FAILED = 2,
    PIPELINE_FINISHED = 4, // every source has ended, and all is delivered
    PIPELINE_REPLAYED = 8,
    PIPELINE_STOP = 16,
    PIPELINE_RELOAD = 32,
    PIPELINE_REPLAY = 64,
} PipelineNews;

unsigned pipeline_wait(Pipeline *pipeline, int64_t deadline_ms); // zero at the deadline
void pipeline_interrupt(Pipeline *pipeline, PipelineNews news);

// Moves to a new graph, which it takes over, and restarts only the sources and sinks whose config has changed.
// After a failure the old graph is still running.
bool pipeline_reload(Pipeline *pipeline, Graph *graph, Error *err);

const Config *pipeline_config(const Pipeline *pipeline);
Spool *pipeline_spool(const Pipeline *pipeline); // any thread may use it

// Starts a replay, which is borrowed until PIPELINE_REPLAYED or the stop. False if one is running.
bool pipeline_replay(Pipeline *pipeline, Replay *replay);

// Stops the sources, delivers what a live server will take, and logs the counts. False if a component had failed.
bool pipeline_stop(Pipeline *pipeline, Error *err);
uint64_t pipeline_rejects(Pipeline *pipeline);               // how many the spool holds
uint64_t pipeline_earlier_rejects(const Pipeline *pipeline); // how many it held at the start
void pipeline_free(Pipeline *pipeline);                      // after pipeline_stop()
