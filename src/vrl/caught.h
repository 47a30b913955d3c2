// caught.h: the text that `value, err = ...` gives a program. Configs store it and test it, so its frame is Vector's.
#pragma once

#include "vrl/program.h"

// `given` is the failed call's first argument, unless that is a constant.
Str caught_text(Arena *arena, const Expr *culprit, Value given, const char *reason);
