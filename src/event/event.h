// event.h: what flows through a pipeline.
//
// A metric is an object too, in the shape that Vector prints: `name`, `kind`, optionally `namespace`, `tags`,
// `timestamp` and `interval_ms`, and one of `counter`, `gauge`, `set`, `distribution`, `aggregated_histogram` and
// `aggregated_summary`. So codecs, VRL and the spool need no second representation.
#pragma once

#include "event/path.h"

// Bits, so that a set of them can say what a component gives or takes.
typedef enum { EVENT_LOG = 1, EVENT_METRIC = 2, EVENT_TRACE = 4, EVENT_ANY = 7 } EventType;

typedef struct Origin Origin;

typedef struct {
    Value body;     // VRL's `.`
    Value metadata; // VRL's `%`; null stands for an empty object
    // Why a remap failed on this event and passed it on unchanged, or NULL. Sinks then make up no values for it.
    const char *failure;
    const Origin *origin; // goes with `failure`; the worker keeps it
    EventType type;
    const Object *secrets; // of VRL's set_secret(), or NULL; never stored or shown
} Event;

// The remap that failed, and the event as it got there. A reject is replayed from that point.
struct Origin {
    const char *component;
    Event event;
};

static inline const Value *event_find(const Event *event, EventPath at)
{
    return path_find(at.in_metadata ? &event->metadata : &event->body, at.path);
}

static inline void event_set(Arena *arena, Event *event, EventPath at, Value value)
{
    path_set(arena, at.in_metadata ? &event->metadata : &event->body, at.path, value);
}
