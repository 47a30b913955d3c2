#include "base/lru.h"

// The record, its slot in the map, and what malloc() adds.
enum { RECORD_BYTES = 192 };

static void unlink_entry(Lru *lru, const LruEntry *entry)
{
    *(entry->older ? &entry->older->newer : &lru->oldest) = entry->newer;
    *(entry->newer ? &entry->newer->older : &lru->newest) = entry->older;
}

void *lru_use(Lru *lru, Str key, size_t size)
{
    MapEntry *slot = map_claim(&lru->map, key);
    LruEntry *entry = slot->value;
    if (entry) {
        unlink_entry(lru, entry);
    } else {
        entry = slot->value = mem_alloc(size);
        entry->key = slot->key;
        lru_charge(lru, entry, 0);
    }
    entry->older = lru->newest;
    entry->newer = NULL;
    *(lru->newest ? &lru->newest->newer : &lru->oldest) = entry;
    return lru->newest = entry;
}

void lru_charge(Lru *lru, LruEntry *entry, size_t bytes)
{
    lru->bytes -= entry->bytes;
    entry->bytes = RECORD_BYTES + entry->key.len + bytes;
    lru->bytes += entry->bytes;
}

void lru_remove(Lru *lru, LruEntry *entry)
{
    if (!entry->older && entry->newer) // the next oldest is likely to go next
        map_prefetch(&lru->map, entry->newer->key);
    unlink_entry(lru, entry);
    lru->bytes -= entry->bytes;
    free(map_remove(&lru->map, entry->key));
}

void lru_trim(Lru *lru, size_t max_bytes)
{
    while (lru->bytes > max_bytes)
        lru_remove(lru, lru->oldest);
}

void lru_free(Lru *lru)
{
    lru_trim(lru, 0);
    map_free(&lru->map);
}
