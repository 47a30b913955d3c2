#include "base/map.h"

// Linear probing in a table that is at most half full. An entry is free if its key is null.
static MapEntry *probe(const Map *map, Str key, uint64_t hash)
{
    for (size_t i = hash;; i++) {
        MapEntry *entry = &map->entries[i & (map->capacity - 1)];
        if (!entry->key.ptr || (entry->hash == hash && str_eq(entry->key, key)))
            return entry;
    }
}

static void grow(Map *map)
{
    Map larger = {.count = map->count, .capacity = MAX(map->capacity * 2, 8)};
    larger.entries = mem_alloc(larger.capacity * sizeof(MapEntry));
    MAP_EACH (entry, map)
        *probe(&larger, entry->key, entry->hash) = *entry;
    free(map->entries);
    *map = larger;
}

void *map_get(const Map *map, Str key) { return map->count ? probe(map, key, str_hash(key))->value : NULL; }

void map_prefetch(const Map *map, Str key)
{
    if (map->count > 0)
        __builtin_prefetch(&map->entries[str_hash(key) & (map->capacity - 1)]);
}

MapEntry *map_claim(Map *map, Str key)
{
    if (map->count * 2 >= map->capacity)
        grow(map);
    uint64_t hash = str_hash(key);
    MapEntry *entry = probe(map, key, hash);
    if (!entry->key.ptr) {
        char *copy = mem_alloc(key.len + 1);
        mem_copy(copy, key.ptr, key.len);
        *entry = (MapEntry){.key = {copy, key.len}, .hash = hash};
        map->count++;
    }
    return entry;
}

void *map_remove(Map *map, Str key)
{
    MapEntry *entry = map->count ? probe(map, key, str_hash(key)) : NULL;
    if (!entry || !entry->key.ptr)
        return NULL;
    void *value = entry->value;
    free((char *)entry->key.ptr);
    *entry = (MapEntry){0};
    map->count--;

    // The entries after the gap may have probed past it, so they are placed again.
    size_t mask = map->capacity - 1;
    for (size_t i = (size_t)(entry - map->entries + 1) & mask; map->entries[i].key.ptr; i = (i + 1) & mask) {
        MapEntry moved = map->entries[i];
        map->entries[i] = (MapEntry){0};
        *probe(map, moved.key, moved.hash) = moved;
    }
    return value;
}

void map_free(Map *map)
{
    for (size_t i = 0; i < map->capacity; i++)
        free((char *)map->entries[i].key.ptr);
    free(map->entries);
    *map = (Map){0};
}

MapEntry *map_next(const Map *map, MapEntry *after)
{
    for (size_t i = after ? (size_t)(after - map->entries) + 1 : 0; i < map->capacity; i++)
        if (map->entries[i].key.ptr)
            return &map->entries[i];
    return NULL;
}
