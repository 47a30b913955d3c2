// selection.h: the part of a sink's `encoding` that chooses a log's fields and the form of its timestamps.
//     OPTION(Mine, encoding, OPT_GROUP, NULL, "...", .group = selection_options)
#pragma once

#include "pipeline/component.h"

typedef struct {
    EventPath *items;
    size_t count;
} PathList;

typedef struct {
    TextList only_fields, except_fields;
    enum { TIME_RFC3339, TIME_UNIX, TIME_UNIX_MS, TIME_UNIX_US, TIME_UNIX_NS, TIME_UNIX_FLOAT } timestamp_format;

    PathList only, except;
    bool active; // whether it can change an event
} Selection;

extern const Option selection_options[];

bool selection_prepare(Selection *selection, Setup *setup);

Event selection_apply_to_log(const Selection *selection, Arena *arena, const Event *log);

// Leaves the event itself as it is. Only logs are affected.
static inline Event selection_apply(const Selection *selection, Arena *arena, const Event *event)
{
    return selection->active && event->type == EVENT_LOG ? selection_apply_to_log(selection, arena, event) : *event;
}

// Parses an option's list of paths, and reports errors under its name.
bool paths_prepare(PathList *paths, TextList texts, Setup *setup, const char *option);

// Appends bytes that are equal for two events if, and only if, their values at these paths are.
void paths_identify(const PathList *paths, const Event *event, Buf *out);
