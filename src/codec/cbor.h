// cbor.h: the part of CBOR that JSON has too.
#pragma once

#include "base/error.h"
#include "event/value.h"

// Reads the first item. Strings of text and of bytes borrow from `bytes`; keys must be strings; tags are refused.
bool cbor_parse(Arena *arena, Str bytes, Value *value, Error *err);
