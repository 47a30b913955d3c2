// transform.h: a component that turns events into other events.
//
// A stateless one runs on several workers at once, so all that it changes in `self` must be atomic.
//
// A serial one keeps state from event to event. One thread runs it at a time, and it sees each source's events in
// their order. What it keeps it must copy, and what it emits from that it must copy back into work_arena(). A reload
// leaves it as it is, but for a flush, unless its own config has changed.
#pragma once

#include "pipeline/component.h"

struct Outline;

typedef struct {
    ComponentType component;
    void (*apply)(void *self, Work *work, const Event *event);

    bool is_serial;

    // For a serial one; either may be NULL. Both may emit, and call work_checkpoint() after each event.
    void (*tick)(void *self, Work *work);  // as often as setup_tick() asked
    void (*flush)(void *self, Work *work); // emits all that is held back: at a stop, a reload, and the end of the input

    // Turns what is known of its input into what is known of one output (outline.h). NULL if that is nothing.
    void (*outline)(const void *self, struct Outline *outline, Port port, Arena *arena);
} TransformType;

// An event that stands for several carries the first `failure` among them. It has no one origin.
static inline void failure_keep(Buf *kept, const Event *event)
{
    if (UNLIKELY(event->failure) && kept->len == 0)
        buf_add_text(kept, event->failure);
}

static inline const char *failure_copy(Arena *arena, const Buf *kept)
{
    return kept->len > 0 ? arena_text(arena, buf_str(kept)) : NULL;
}

void setup_tick(Setup *setup, int64_t interval_ms);
void setup_serial(Setup *setup); // for a type that keeps state only under some options
