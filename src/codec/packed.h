// packed.h: values as bytes, exactly: timestamps stay timestamps, and strings may hold anything. The spool keeps
// rejects in this form, and events whose table is not known yet. It is a stored format; see docs/formats.md.
#pragma once

#include "base/wire.h"
#include "event/value.h"

void packed_put(Buf *out, Value value); // a regex becomes its pattern

// Strings borrow from the input. Sets in->failed on malformed bytes.
Value packed_get(Arena *arena, Wire *in);
