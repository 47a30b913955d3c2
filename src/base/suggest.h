// suggest.h: the valid name nearest to a misspelt one, for "did you mean".
#pragma once

#include "base/str.h"

// Start with {.typed = name}, then offer every valid name.
typedef struct {
    Str typed;
    Str nearest; // empty until something is offered
    size_t distance;
} Suggestion;

void suggestion_offer(Suggestion *suggestion, Str valid);

// Whether `nearest` is near enough to be a likely slip.
bool suggestion_is_close(const Suggestion *suggestion);
