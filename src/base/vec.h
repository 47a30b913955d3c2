// vec.h: a typed array that grows at the end, on the heap or in an arena. A zeroed one is empty.
#pragma once

#include "base/arena.h"

#define VEC(Type)               \
    struct {                    \
        Type *items;            \
        size_t count, capacity; \
    }

void *vec_grow(Arena *arena, void *items, size_t *capacity, size_t item_bytes);

#define VEC_ITEM_BYTES(vec) sizeof(__typeof__(*(vec)->items))

// Appends the value given last, which may be a compound literal. Growing moves the items. One vector must always
// be given the same arena; VEC_PUSH uses the heap, and then the items need free().
#define VEC_PUSH_IN(arena, vec, ...)                                                             \
    do {                                                                                         \
        __typeof__(*(vec)->items) pushed_ = __VA_ARGS__;                                         \
        if (UNLIKELY((vec)->count == (vec)->capacity))                                           \
            (vec)->items = vec_grow(arena, (vec)->items, &(vec)->capacity, VEC_ITEM_BYTES(vec)); \
        (vec)->items[(vec)->count++] = pushed_;                                                  \
    } while (0)
#define VEC_PUSH(vec, ...) VEC_PUSH_IN(NULL, vec, __VA_ARGS__)

// One more item on the heap, for the caller to fill in.
#define VEC_GROW(vec)                                                                                 \
    (UNLIKELY((vec)->count == (vec)->capacity)                                                        \
         ? (void)((vec)->items = vec_grow(NULL, (vec)->items, &(vec)->capacity, VEC_ITEM_BYTES(vec))) \
         : (void)0,                                                                                   \
     &(vec)->items[(vec)->count++])

// Removes `n` items from index `at` on, keeping the order of the rest.
#define VEC_REMOVE(vec, at, n) \
    memmove((vec)->items + (at), (vec)->items + (at) + (n), (((vec)->count -= (n)) - (at)) * VEC_ITEM_BYTES(vec))

// Loops with `item` pointing at each in turn, over anything that has `items` and `count`.
#define VEC_EACH(item, vec) \
    for (__typeof__(&*(vec)->items) item = (vec)->items; (vec)->count && (item) < (vec)->items + (vec)->count; (item)++)
