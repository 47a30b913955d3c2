// tapping.h: the running millrace's side of `millrace tap`.
#pragma once

#include "pipeline/graph.h"

// What a tap can name: `outputs` and `readers`, as lists in the arena.
Value tap_list_names(Arena *arena, const Graph *graph);

// Until the client hangs up.
bool serve_tap(int fd, Value request, Value names, Arena *arena, Error *err);
