// running.h: a Pipeline's insides, for pipeline.c and reload.c.
#pragma once

#include "pipeline/pipeline.h"
#include "pipeline/stage.h"

struct Pipeline {
    PipelineOptions options;
    Commons commons;
    uint64_t earlier_rejects;
    size_t memory_bytes;
    Stages stages;
    VEC(Graph *) graphs; // the current one last, after those in which some stage's `running` still lies
    Source *replay;
    Probe *probe;
    bool is_flushed; // since the input ended
    unsigned news;   // heard while waiting for something else
};

// A sink that makes no progress for this long during a stop or a reload is taken for dead.
enum { STALL_MS = 5000 };

// Gives each sink one last try at what it holds, and waits while any of them gets somewhere.
void pipeline_drain(Pipeline *pipeline, const Stages *stages);

// Frees a stage's sink, if any, logs its counts, and frees it.
void stage_retire(Stage *stage);
