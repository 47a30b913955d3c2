// families.h: Prometheus's samples as metrics. Those that make up a histogram or a summary become one metric, if they
// are all there; otherwise each stays a metric of its own, as nothing may be made up for the missing ones.
#pragma once

#include "base/map.h"
#include "codec/prometheus_text.h"
#include "pipeline/work.h"

// Start with `work` set, and the rest zero.
typedef struct {
    Work *work;
    size_t emitted;

    Map types, by_series;
    VEC(struct Group *) groups;
    Arena arena;
    Buf key;
} Families;

// False if the name has another type already, which it keeps.
bool families_declare(Families *families, Str name, FamilyType type);

// The head may be in the work's arena: the caller calls work_checkpoint() afterwards.
void families_add(Families *families, const MetricHead *head, double value);
void families_emit(Families *families, Value metric);

// Emits what was held back, and forgets the types. It calls work_checkpoint().
void families_finish(Families *families);
