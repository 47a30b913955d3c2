// trial.h: one of a config's unit tests. It gets a graph of its own, of the transforms that lie between its inputs and
// its outputs, which is then rehearsed (pipeline/rehearsal.h).
#pragma once

#include "config/config.h"

typedef struct {
    const char *name;
    Buf failures; // empty if it passed
} Trial;

// False if the test could not be set up; the report then says why. The result is in the arena.
bool trial_run(Arena *arena, const Config *config, const ConfigNode *test, Trial *trial, Report *report);
