// lru.h: records by key, in the order of their last use, with a count of the memory that they take. It is for state
// whose keys come from events: the owner removes the oldest when there is too much. A zeroed one is empty.
#pragma once

#include "base/map.h"

// The first member of a record.
typedef struct LruEntry {
    struct LruEntry *older, *newer;
    Str key;
    size_t bytes;
} LruEntry;

typedef struct {
    Map map;
    LruEntry *oldest, *newest;
    size_t bytes;
} Lru;

static inline void *lru_find(const Lru *lru, Str key) { return map_get(&lru->map, key); }

// The key's record, which becomes the newest. A new one is zeroed, and of this size.
void *lru_use(Lru *lru, Str key, size_t size);

// Says how much memory the record now points to.
void lru_charge(Lru *lru, LruEntry *entry, size_t bytes);

void lru_remove(Lru *lru, LruEntry *entry);

// For records that point to nothing.
void lru_trim(Lru *lru, size_t max_bytes);
void lru_free(Lru *lru);
