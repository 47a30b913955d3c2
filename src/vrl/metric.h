// metric.h: how a program sees a metric. It reads like any object, with `.type` added. Only the name, namespace,
// kind, tags, timestamp and interval can be changed, and only to values that fit; any other write does nothing.
#pragma once

#include "event/path.h"

// A tag holds a string, null if it is bare, or an array of those if it has several values. This says how it is shown.
typedef enum {
    TAGS_SINGLE, // as its last value
    TAGS_FULL,   // as an array
    TAGS_AUTO,   // as it is held
} TagValues;
#define TAG_VALUES_CHOICES CHOICES("single", "full", "auto")
#define TAG_VALUES_HELP \
    "How a metric's tag is shown: as its last value, as an array, or as an array only if it has several."

// Shows the metric's tags so. False if that changed nothing.
bool metric_show_tags(Arena *arena, Value *metric, TagValues shown);

bool metric_may_differ_at(Path path); // from the object that holds it

// The root in which to look up such a path: `metric` itself, or `scratch`.
Value *metric_view(Arena *arena, Value *metric, Path path, TagValues shown, Value *scratch);

void metric_set(Arena *arena, Value *metric, Path path, Value value, TagValues shown);
bool metric_may_remove(Path path);
