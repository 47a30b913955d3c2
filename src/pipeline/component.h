// component.h: what sources, transforms and sinks have in common.
//
// A component's state is one zeroed struct, filled from its options table and then handed to prepare(). The three
// kinds (source.h, transform.h, sink.h) each put a ComponentType first in their own type.
#pragma once

#include "base/option.h"
#include "config/config.h"
#include "pipeline/work.h"

typedef enum { COMPONENT_SOURCE, COMPONENT_TRANSFORM, COMPONENT_SINK } ComponentKind;

typedef struct {
    const char *id;
    const ConfigNode *node; // the component's own map, for the places of errors
    const Globals *globals;
    Arena *arena; // lives as long as the component, as do all of the above
    Report *report;
    struct Graph *graph;
    struct Component *component;
} Setup;

typedef struct {
    ComponentKind kind;
    const char *name, *alias, *help;
    size_t size;
    const Option *options;
    EventType takes, gives; // sets; `gives` of a transform is 0 if it passes on the types that it gets
    bool takes_series;      // whole, as series/series.h has them; others get a gauge for each point

    // Checks the options together and compiles what it can. `validate` runs it too, so it starts nothing and writes
    // nothing. Problems go in setup->report. May be NULL.
    bool (*prepare)(void *self, Setup *setup);
    // Frees what is not in the arena, also after a prepare() that failed. May be NULL.
    void (*release)(void *self);
} ComponentType;

// Every source and transform has the unnamed output, PORT_MAIN, unless prepare() removes it.
Port setup_add_output(Setup *setup, const char *name);
void setup_remove_main_output(Setup *setup);

void setup_restrict_input(Setup *setup, EventType types); // for options that rule some of `takes` out

// How much a component may keep about the keys or series that it has seen.
static inline size_t setup_state_bytes(const Setup *setup) { return setup->globals->memory_bytes / 4; }

// Reads a map that lies within one of the component's OPT_NODE options, such as an item of a list.
bool setup_parse(Setup *setup, const char *option, const ConfigNode *map, const Option *options, void *settings);

// Reads an option's text as a path in an event. An empty or absent one gives the empty path.
bool setup_path(Setup *setup, const char *option, const char *text, EventPath *path);

// Where the option was written, or else the component. The name may be dotted: "multiline.mode".
Place setup_place(const Setup *setup, const char *option);

// Reports an error in an option, at its place and under its full name, and gives false.
PRINTF(3, 4) void setup_error(Setup *setup, const char *option, const char *format, ...);
#define setup_fail(setup, option, ...) (setup_error(setup, option, __VA_ARGS__), false)
