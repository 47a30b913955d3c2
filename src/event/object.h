// object.h: making, reading and changing objects. To iterate, index `keys` and `values` up to `count`.
// Objects borrow their keys as they do their values.
#pragma once

#include "base/vec.h"
#include "event/value.h"

typedef struct {
    Str key;
    Value value;
} Field;

// The fastest way, where the keys are known beforehand: the caller fills in every one of `values`, in the shape's
// order.
static inline Object *object_of_shape(Arena *arena, const Shape *shape, size_t spare)
{
    Object *object = arena_alloc(arena, sizeof(Object) + (shape->count + spare) * sizeof(Value));
    *object = (Object){shape, shape->keys, (Value *)(object + 1), shape->count, shape->count + (uint32_t)spare};
    return object;
}

// The way for keys that come from data: any order, and the last of equal keys wins.
Object *object_of_fields(Arena *arena, const Field *fields, size_t count);

// A set of keys, and the place in it of each key of some input, in the input's order.
enum { MAX_ORDERED_KEYS = 56 };
typedef struct {
    const Shape *shape;
    uint8_t order[MAX_ORDERED_KEYS];
} KeyOrder;

// The same, and tells where the fields went. The shape in `found` is NULL unless their keys are few and familiar.
Object *object_and_order(Arena *arena, const Field *fields, size_t count, KeyOrder *found);

// The same, but the values of equal keys are gathered in an array, in their order.
Object *object_gathering(Arena *arena, const Field *fields, size_t count);

// Fields on their way to an object. FIELD_LIST(name) declares a list that starts on the stack.
typedef VEC(Field) FieldList;
#define FIELD_LIST(name)    \
    Field name##_first[32]; \
    FieldList name = {name##_first, 0, COUNT(name##_first)}

// One more, for the caller to fill in. A copy would load in wide words what was just stored in narrow ones, and stall.
static inline Field *fields_grow(Arena *arena, FieldList *list)
{
    if (UNLIKELY(list->count == list->capacity))
        list->items = vec_grow(arena, list->items, &list->capacity, sizeof(Field));
    return &list->items[list->count++];
}

static inline void fields_add(Arena *arena, FieldList *list, Str key, Value value)
{
    Field *field = fields_grow(arena, list);
    field->key = key;
    field->value = value;
}

// Empty, with room for some calls of object_set().
static inline Object *object_new(Arena *arena, size_t spare) { return object_of_shape(arena, &empty_shape, spare); }

// One level deep: the children are shared with the original.
Object *object_copy(Arena *arena, const Object *object, size_t spare);

// Where the key is, or else where it would go.
bool object_search(const Object *object, Str key, size_t *index);

// NULL if absent. The pointer lasts until the object is next changed.
static inline Value *object_get(const Object *object, Key key)
{
    if (LIKELY(key.hash && object->shape)) {
        ptrdiff_t index = shape_index(object->shape, key);
        return index < 0 ? NULL : &object->values[index];
    }
    size_t index;
    return object_search(object, key_text(key), &index) ? &object->values[index] : NULL;
}

// These change the object in place, so they are only for one that the caller made or copied. Adding and removing
// take time in proportion to its size: gather many fields first, for object_of_fields().
void object_remove_at(Arena *arena, Object *object, size_t index);
Value *object_claim_slowly(Arena *arena, Object *object, Key key);

// Adds the key, as null, if it is absent.
static inline Value *object_claim(Arena *arena, Object *object, Key key)
{
    ptrdiff_t index = key.hash && object->shape ? shape_index(object->shape, key) : -1;
    return index >= 0 ? &object->values[index] : object_claim_slowly(arena, object, key);
}

static inline void object_set(Arena *arena, Object *object, Key key, Value value)
{
    *object_claim(arena, object, key) = value_shared(value);
}
