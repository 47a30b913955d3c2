// job.h: runs a config to its end, with signals, reloads and replays. Every command that moves data does so this way.
#pragma once

#include "cli/command.h"
#include "pipeline/pipeline.h"

// What is left zero is not done. A command may take the first few as flags: OPTION_INLINE(Mine, job, job_flags).
typedef struct {
    uint64_t threads;
    int64_t stop_limit_ms;
    bool no_graceful_shutdown_limit;
    Switch require_healthy;
    int64_t watch_interval_ms; // how often to look for a change in the config's files

    ConfigInput input;
    bool must_finish; // a stop by signal, or a new reject, is a failure

    // Called on the main thread. The graph's components are those that run, so a command can read what they count.
    void *context;
    bool (*adjust)(void *context, Graph *graph, Error *err); // after each load, before anything starts
    void (*started)(void *context, const Graph *graph);
    void (*tick)(void *context, const Graph *graph); // a few times a second, and once more when all has stopped
} JobPlan;

extern const Option job_flags[];

// Returns once every source has ended and all is delivered, or after a stop. Call it before any thread starts.
bool job_run(const JobPlan *plan, Error *err);

// A config that a command has written as YAML, to go in the invocation's data folder. Variables are not expanded.
// Users' text goes in it by job_quote(), which keeps it one string whatever it holds, and gives "null" for NULL.
ConfigInput job_input(const Invocation *call, const char *yaml);
const char *job_quote(Arena *arena, const char *text);
