// monitor.h: what a running pipeline shows of itself, on the control socket (cli/control.h) and the status page.
// These are for the pipeline's own thread.
#pragma once

#include "pipeline/pipeline.h"

typedef struct Monitor Monitor;

// What cannot be opened is logged, and the pipeline runs without it.
Monitor *monitor_open(Pipeline *pipeline, const Graph *graph);
void monitor_close(Monitor *monitor); // between monitor_stop() and pipeline_free()

bool monitor_reload(Monitor *monitor, Graph *graph, Error *err); // pipeline_reload(), and shows the outcome
bool monitor_stop(Monitor *monitor, Error *err);                 // pipeline_stop(), during which /health says so
void monitor_attend(Monitor *monitor, unsigned news);            // to PIPELINE_REPLAY and PIPELINE_REPLAYED
bool monitor_is_replaying(const Monitor *monitor);

// A config without its values, in the arena:
//     files        absolute paths
//     digest       of all of it
//     components   each with `id`, `kind`, `type`, `digest` and `inputs`: {`from`, `output`}; each after its inputs
// A digest is of the options as written, whatever their order and format, and whatever their variables hold.
Value monitor_describe(Arena *arena, const Graph *graph);
