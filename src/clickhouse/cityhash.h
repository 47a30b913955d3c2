// cityhash.h: CityHash as of version 1.0.2. Later versions give other sums, and ClickHouse keeps to this one.
#pragma once

#include "base/str.h"

typedef struct {
    uint64_t low, high;
} Hash128;

Hash128 city_hash128(Str bytes);
uint64_t city_hash64(Str bytes);
uint64_t city_join(uint64_t u, uint64_t v); // two hashes into one
