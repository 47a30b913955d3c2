// series.h: the running value of each series of metrics, which is a name, a namespace and a set of tags.
#pragma once

#include "base/lru.h"
#include "event/metric_data.h"

// A record in an Lru. Its user may put it first in a larger one.
typedef struct {
    LruEntry entry;
    bool has_value;
    Metric metric; // without what is in the key; its points are on the heap
    Map members;   // of a set
    size_t member_bytes;
} Series;

// A user may append to the key.
Buf series_key(Arena *arena, const Metric *metric);

void series_set(Lru *table, Series *series, const Metric *metric);

// False, with no change, if the series has no value yet or the two cannot be added, as summaries never can.
bool series_add(Lru *table, Series *series, const Metric *metric);

Metric series_metric(Arena *arena, const Series *series); // a copy

void series_remove(Lru *table, Series *series);
void series_free_all(Lru *table);
