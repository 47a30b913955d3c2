// ruby_hash.h: a hash as Ruby prints it: `{ "a" => 1, :b => [nil, :c], d: true }`.
#pragma once

#include "base/error.h"
#include "event/value.h"

// Every number becomes a float and every symbol a string. Strings keep their backslashes.
bool ruby_hash_parse(Arena *arena, Str text, Value *object, Error *err);
