// cef.h: ArcSight's Common Event Format: `CEF:0|vendor|product|version|class|name|severity|key=value key=value`.
#pragma once

#include "base/error.h"
#include "event/value.h"

typedef struct {
    bool applies_labels; // `cs1Label=user cs1=ann` gives `user`
    bool is_strict;      // an "=" in a value needs its backslash, and nothing may be left over
} CefOptions;

// Whatever comes before "CEF:", such as a syslog header, is passed over. Values are strings.
bool cef_parse(Arena *arena, Str line, CefOptions options, Value *object, Error *err);
