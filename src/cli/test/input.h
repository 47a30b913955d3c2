// input.h: the events that a config's unit test starts from.
#pragma once

#include "config/config.h"

typedef struct {
    const char *insert_at;
    Place place;
    Event event;
} TestInput;

bool test_input_read(Arena *arena, const Globals *globals, const ConfigNode *node, TestInput *input, Report *report);
