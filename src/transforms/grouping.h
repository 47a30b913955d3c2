// grouping.h: what `sample` and `throttle` share: a small record for each value of a template, and an `exclude`.
#pragma once

#include "base/lru.h"
#include "pipeline/program.h"
#include "pipeline/template.h"

typedef struct {
    const char *key_text;
    const ConfigNode *exclude_node;

    Template key;
    Condition exclude;
    Lru records;
    size_t max_bytes;
} Grouping;

bool grouping_prepare(Grouping *grouping, Setup *setup, const char *key_option);
void grouping_release(Grouping *grouping);

// The record of the event's group, or NULL if the event is excluded. Events that lack a field of the template share
// one. When there are too many, the one that has been idle the longest starts afresh.
void *grouping_find(Grouping *grouping, Arena *arena, const Event *event, size_t size);
