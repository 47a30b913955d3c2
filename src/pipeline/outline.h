// outline.h: what is known, before any event flows, of those that reach a component.
//
// Each way through the graph keeps an outline of its own, so that a fault on one is not hidden by the others. An
// outline may allow more than ever comes, but never less.
#pragma once

#include "pipeline/graph.h"
#include "vrl/infer.h"

typedef struct {
    Str name;
    VrlWrites writes;
    bool is_sifted; // events were held back since, so all those of one write may be gone
} FieldSource;

typedef VEC(FieldSource) FieldSources;

typedef struct Outline {
    EventType events;
    Type body;               // of a log
    const Component *shaper; // the last one that made or changed them
    FieldSources fields;     // those whose value comes from VRL

    bool is_sifted;      // set by TransformType.outline if it holds events back
    bool may_not_arrive; // they were sifted among others, so all of these may be gone
} Outline;

typedef VEC(Outline) Outlines;

Outlines outlines_into(const Component *reader, Arena *arena);

FieldSource outline_field(const Outline *outline, Str name); // without writes if no VRL sets it

// For TransformType.outline.
void outline_keep(const void *self, Outline *outline, Port port, Arena *arena); // passes some on, unchanged
void outline_run(Outline *outline, const Program *program, Arena *arena);
