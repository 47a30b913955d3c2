// options.h: fills a struct of settings from a map in the config, by its table (base/option.h).
#pragma once

#include "base/option.h"
#include "config/report.h"

typedef struct {
    const Option *options;
    void *settings; // zeroed
} OptionTarget;

// Each key of `map` must belong to one of the targets. `map` may be NULL, which gives the defaults. Every problem goes
// in the report, and `owner` ("sinks.out") says whose option it was.
bool options_parse(Arena *arena, const ConfigNode *map, const char *owner, const OptionTarget *targets, size_t count,
                   Report *report);
