// collection.h: what the functions on arrays and objects share.
#pragma once

#include "vrl/stdlib/text.h"

// An array's items or an object's values. The count of a string is its length.
static inline size_t container_count(Value container)
{
    return container.kind == VALUE_OBJECT ? container.object->count : container.len;
}
static inline Value *container_items(Value container)
{
    return container.kind == VALUE_OBJECT ? container.object->values : array_items(container);
}

// The key or the index of one of them.
static inline Value container_key(Value container, size_t i)
{
    return container.kind == VALUE_OBJECT ? value_string(container.object->keys[i]) : value_int((int64_t)i);
}

// One level deep, for the caller to change.
static inline Value container_copy(Arena *arena, Value container)
{
    return container.kind == VALUE_OBJECT ? value_object(object_copy(arena, container.object, 0))
                                          : array_of(arena, array_items(container), container.len);
}

// Gathers some of a container's members, in order and maybe with new values, into another of its kind.
typedef struct {
    Value from, to;
    uint64_t kept; // a bit for each of the first members
} Subset;

static inline Subset subset_start(Arena *arena, Value from)
{
    if (from.kind == VALUE_ARRAY)
        return (Subset){from, array_new(arena, from.len)};
    Object *object = object_new(arena, from.object->count);
    object->keys = arena_alloc(arena, from.object->count * sizeof(Str));
    return (Subset){from, value_object(object)};
}

static inline void subset_keep(Arena *arena, Subset *subset, size_t index, Value value)
{
    if (subset->from.kind == VALUE_ARRAY) {
        array_push(arena, &subset->to, value);
        return;
    }
    Object *object = subset->to.object;
    object->keys[object->count] = subset->from.object->keys[index];
    object->values[object->count++] = value_shared(value);
    subset->kept |= UINT64_C(1) << index % 64;
}

static inline Value subset_finish(const Subset *subset)
{
    if (subset->from.kind == VALUE_OBJECT) {
        Object *object = subset->to.object;
        const Shape *whole = subset->from.object->shape;
        object->shape =
            whole && whole->count < 64 ? shape_subset(whole, subset->kept) : shape_find(object->keys, object->count);
        if (object->shape)
            object->keys = object->shape->keys;
    }
    return subset->to;
}

static inline Value value_of_fields(Arena *arena, const FieldList *fields)
{
    return value_object(object_of_fields(arena, fields->items, fields->count));
}

static inline FieldList fields_new(Arena *arena, size_t capacity)
{
    return (FieldList){arena_alloc(arena, capacity * sizeof(Field)), 0, capacity};
}

// A hash table over values that lie in an array elsewhere.
typedef struct {
    const Value *items;
    uint32_t *slots; // an item's index + 1, or 0
    size_t mask;
    bool is_small; // so a weak hash will do
} ValueIndex;

ValueIndex value_index_new(Arena *arena, const Value *items, size_t capacity); // empty
ValueIndex *value_index_of(Arena *arena, const Value *items, size_t count);    // of them all

// The slot of an item that equals the value, or else the empty one where it belongs.
uint32_t *value_index_slot(const ValueIndex *index, Value value);

// A refine hook: the result is an array of anything if the first argument is surely an array, else such an object.
void refine_like_first(CallSite *site);

bool is_nullish(Value value);
