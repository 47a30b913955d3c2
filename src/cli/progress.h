// progress.h: how far a long command has got, on stderr: a bar on a terminal, elsewhere a log line now and then.
#pragma once

#include "base/common.h"

// Set `unit` and leave the rest zero.
typedef struct {
    const char *unit; // what is counted: "points"
    bool has_started;
    int64_t started_ms, shown_ms;
    double first_share; // done by an earlier run, which says nothing of this one's speed
} Progress;

// Call it several times a second. `share` of the work is done, from 0 to 1, and this run has handled `count` units.
void progress_show(Progress *progress, double share, uint64_t count);

void progress_erase(void); // before the command prints its result
