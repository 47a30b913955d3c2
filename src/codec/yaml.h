// yaml.h: a YAML document as a value, with the scalars of YAML 1.2's core schema.
#pragma once

#include "base/error.h"
#include "event/value.h"

// An empty text is null. An alias shares its anchor's value, and is refused if it would make the document, written
// out in full, more than a hundred times its size.
bool yaml_parse(Arena *arena, Str text, Value *value, Error *err);

// What a scalar without quotes means: null, a boolean, a number, or else the text itself.
Value yaml_plain_value(Str text);
