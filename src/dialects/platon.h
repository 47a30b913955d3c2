// platon.h: what a command line adds to a file of cubes. It goes in ConfigInput.context, which may also be NULL.
#pragma once

#include "base/option.h"

typedef struct {
    const char *to; // ClickHouse's URL, or NULL
    TextList names; // of the cubes to keep; all if there are none
    bool was_used;  // set if there was such a file
} PlatonChoices;
