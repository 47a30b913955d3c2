// tap.h: copies of some of the events that pass between components. Every function may be called from any thread.
//
// Workers never wait for a tap's reader: a tap takes events until it is full, and no more until it is emptied.
#pragma once

#include "pipeline/graph.h"
#include "vrl/vrl.h"

// Borrowed until tap_close(). The lists hold globs. Two empty ones mean every output.
typedef struct {
    TextList outputs_of;   // an id stands for all of a component's outputs, and `id.port` for one
    TextList inputs_of;    // whatever these are given
    const Program *filter; // a condition, or NULL
    size_t limit;          // events between two calls of tap_take()
} TapPlan;

typedef struct Tap Tap;
Tap *tap_open(const TapPlan *plan);
void tap_close(Tap *tap);

// An array of objects with `component_id`, `component_kind`, `component_type` and `event`.
// The first time that the filter has failed, `warning` says why; else its text is empty.
Value tap_take(Tap *tap, Arena *arena, Error *warning);

bool glob_list_matches(TextList globs, const char *name);

// For workers, which ask the first once a batch.
bool taps_have_room(void);
void taps_offer(Arena *arena, const Component *from, Port port, const Event *event);
