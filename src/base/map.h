// map.h: a hash table from text to a pointer. It copies its keys; the values are the caller's. A zeroed one is empty.
#pragma once

#include "base/str.h"

typedef struct {
    Str key; // terminated, and at a fixed address until it is removed
    uint64_t hash;
    void *value;
} MapEntry;

typedef struct {
    MapEntry *entries;
    size_t count, capacity;
} Map;

void *map_get(const Map *map, Str key); // NULL if absent

// The key's entry, added with a null value if it was absent. The entry moves at the next change to the map.
MapEntry *map_claim(Map *map, Str key);
static inline void map_set(Map *map, Str key, void *value) { map_claim(map, key)->value = value; }

void *map_remove(Map *map, Str key);        // returns the value, or NULL
void map_prefetch(const Map *map, Str key); // for a large map, a while before the key is used
void map_free(Map *map);

// Loops over the entries in no useful order. The map must not change meanwhile.
MapEntry *map_next(const Map *map, MapEntry *after);
#define MAP_EACH(entry, map) for (MapEntry * (entry) = map_next(map, NULL); entry; (entry) = map_next(map, entry))
