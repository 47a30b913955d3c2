// vrl_repl.h: the prompt of `millrace vrl`.
#pragma once

#include "base/error.h"
#include "event/value.h"

// Runs until the input ends, with `event` as the first `.`.
bool vrl_repl(Value event, const Zone *zone, Error *err);
