// json_walk.h: going through a JSON text that is too large to be parsed at once, without taking any memory.
// This goes by brackets and quotes alone. Whether a value is sound shows when json.h is given it.
//
//     JsonWalk walk = json_walk(&rest);
//     for (Str key, value; json_walk_next(&walk, &key) && json_take(&rest, SIZE_MAX, SIZE_MAX, &value);)
#pragma once

#include "base/str.h"

// Takes the value at the front of *rest, which lies within a container. False, with nothing taken, if it has no end,
// or more bytes or commas than these.
bool json_take(Str *rest, size_t max_bytes, size_t max_commas, Str *value);

typedef struct {
    Str *rest;
    char closing; // zero if the text starts with no container
    size_t count; // of the items that it has come to
    bool is_closed;
} JsonWalk;

// Enters the array or object at the front of *rest.
JsonWalk json_walk(Str *rest);
// Moves *rest to the next value, which the caller must take or walk through. A member's key is given as it is written
// between its quotes. False at damage, or else past the container's end, with `is_closed`.
bool json_walk_next(JsonWalk *walk, Str *key);

// Whether the container was sound and is all that there is.
bool json_walk_was_whole(const JsonWalk *walk);
