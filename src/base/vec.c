#include "base/vec.h"

void *vec_grow(Arena *arena, void *items, size_t *capacity, size_t item_bytes)
{
    size_t old_bytes = *capacity * item_bytes;
    *capacity = MAX(*capacity * 2, 4);
    size_t new_bytes = *capacity * item_bytes;
    return arena ? arena_grow(arena, items, old_bytes, new_bytes) : mem_resize(items, new_bytes);
}
