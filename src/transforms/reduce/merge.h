// merge.h: how several logs become one, field by field.
#pragma once

#include "base/log.h"
#include "base/vec.h"
#include "event/event.h"

typedef enum {
    MERGE_DISCARD,
    MERGE_RETAIN,
    MERGE_SUM,
    MERGE_MAX,
    MERGE_MIN,
    MERGE_ARRAY,
    MERGE_CONCAT,
    MERGE_CONCAT_NEWLINE,
    MERGE_CONCAT_RAW,
    MERGE_SHORTEST_ARRAY,
    MERGE_LONGEST_ARRAY,
    MERGE_FLAT_UNIQUE,
} Strategy;

#define STRATEGY_CHOICES                                                                                 \
    CHOICES("discard", "retain", "sum", "max", "min", "array", "concat", "concat_newline", "concat_raw", \
            "shortest_array", "longest_array", "flat_unique")

typedef struct {
    EventPath at;
    Strategy strategy;
} Rule;

typedef struct {
    VEC(Rule) rules;
    const char *id;
    LogGate misfits;
} Merging;

// Each log goes through this once, before it is merged.
Event merge_admit(const Merging *merging, Arena *arena, Event log);

Event merge_logs(Merging *merging, Arena *arena, const Event *logs, size_t count);

// Gives two logs that merge, with any later ones, to what these would: the second holds only their last timestamps.
void merge_partly(Merging *merging, Arena *arena, const Event *logs, size_t count, Event *pair);
