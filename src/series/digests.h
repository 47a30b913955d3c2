// digests.h: a set of 64-bit hashes, for remembering millions of things at a tenth of what a Map would take.
// A zeroed one is empty.
#pragma once

#include "base/common.h"

typedef struct {
    uint64_t *slots; // open-addressed; zero is free
    size_t count, capacity;
} Digests;

bool digests_has(const Digests *set, uint64_t digest);
bool digests_add(Digests *set, uint64_t digest); // false if it was there
void digests_free(Digests *set);                 // leaves it empty
