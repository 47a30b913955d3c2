// leef.h: QRadar's Log Event Extended Format: `LEEF:1.0|vendor|product|version|event|key=value<tab>key=value`.
#pragma once

#include "base/error.h"
#include "event/value.h"

// Whatever comes before "LEEF:" is passed over. Values are strings, or arrays of them for a key that comes again.
bool leef_parse(Arena *arena, Str line, Value *object, Error *err);
