// quote.h: users' text as parts of a VRL program that millrace writes. Whatever the text holds, it stays one literal.
// The results are in the arena: buf_format(&code, "%s = %s\n", quote_path(arena, ".", path), quote_string(arena, text))
#pragma once

#include "event/path.h"

const char *quote_string(Arena *arena, Str text);
const char *quote_regex(Arena *arena, Str pattern);

// Fields and items below `root`, which is ".", "%", a variable or a longer path.
const char *quote_path(Arena *arena, const char *root, Path path);
const char *quote_field(Arena *arena, const char *root, Str name);
