#include "event/object.h"

// An object that holds its own keys.
static Object *object_unshaped(Arena *arena, size_t capacity)
{
    Object *object = object_new(arena, capacity);
    object->shape = NULL;
    object->keys = arena_alloc(arena, capacity * sizeof(Str));
    return object;
}

Object *object_copy(Arena *arena, const Object *object, size_t spare)
{
    Object *copy;
    if (LIKELY(object->shape)) {
        copy = object_of_shape(arena, object->shape, spare);
    } else {
        copy = object_unshaped(arena, object->count + spare);
        copy->count = object->count;
        mem_copy(copy->keys, object->keys, object->count * sizeof(Str));
    }
    for (size_t i = 0; i < object->count; i++)
        copy->values[i] = value_shared(object->values[i]);
    return copy;
}

static bool search_keys(const Str *keys, size_t count, Str key, size_t *index)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        int order = str_compare(keys[middle], key);
        if (order == 0) {
            *index = middle;
            return true;
        }
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *index = low;
    return false;
}

bool object_search(const Object *object, Str key, size_t *index)
{
    return search_keys(object->keys, object->count, key, index);
}

// Moves the object to `shape`. If that is NULL, leaves it with keys of its own for the caller to change.
static void reshape(Arena *arena, Object *object, const Shape *shape)
{
    if (LIKELY(shape)) {
        object->keys = shape->keys;
    } else if (object->shape) {
        object->keys = arena_alloc(arena, object->capacity * sizeof(Str));
        mem_copy(object->keys, object->shape->keys, object->count * sizeof(Str));
    }
    object->shape = shape;
}

static NOINLINE void grow(Arena *arena, Object *object)
{
    size_t count = object->count, capacity = MAX(count * 2, 8);
    object->values = arena_grow(arena, object->values, count * sizeof(Value), capacity * sizeof(Value));
    if (!object->shape)
        object->keys = arena_grow(arena, object->keys, count * sizeof(Str), capacity * sizeof(Str));
    object->capacity = (uint32_t)capacity;
}

static Value *insert_at(Arena *arena, Object *object, Key key, size_t index, const Shape *shape)
{
    if (UNLIKELY(object->count == object->capacity))
        grow(arena, object);
    reshape(arena, object, shape);
    size_t after = object->count++ - index;
    if (UNLIKELY(!shape)) {
        memmove(&object->keys[index + 1], &object->keys[index], after * sizeof(Str));
        object->keys[index] = key_text(key);
    }
    memmove(&object->values[index + 1], &object->values[index], after * sizeof(Value));
    object->values[index] = value_null();
    return &object->values[index];
}

Value *object_claim_slowly(Arena *arena, Object *object, Key key)
{
    size_t index;
    const Shape *shape = key.hash && object->shape ? shape_recall_with(object->shape, key, &index) : NULL;
    if (!shape && object_search(object, key_text(key), &index))
        return &object->values[index];
    if (!shape && object->shape)
        shape = shape_with(object->shape, key, index);
    return insert_at(arena, object, key, index, shape);
}

void object_remove_at(Arena *arena, Object *object, size_t index)
{
    reshape(arena, object, object->shape ? shape_without(object->shape, index) : NULL);
    size_t after = --object->count - index;
    if (!object->shape)
        memmove(&object->keys[index], &object->keys[index + 1], after * sizeof(Str));
    memmove(&object->values[index], &object->values[index + 1], after * sizeof(Value));
}

// By key, and then by place in the input.
static int compare_fields(const void *a, const void *b)
{
    const Field *left = *(const Field *const *)a, *right = *(const Field *const *)b;
    int order = str_compare(left->key, right->key);
    return order ? order : (left > right) - (left < right);
}

static NOINLINE Object *sort_fields(Arena *arena, const Field *fields, size_t count)
{
    Object *object = object_unshaped(arena, count);
    ArenaMark mark = arena_mark(arena);
    const Field **sorted = arena_alloc(arena, count * sizeof(Field *));
    bool in_order = true;
    for (size_t i = 0; i < count; i++) {
        sorted[i] = &fields[i];
        in_order = in_order && (i == 0 || compare_fields(&sorted[i - 1], &sorted[i]) < 0);
    }
    if (!in_order)
        qsort(sorted, count, sizeof(Field *), compare_fields);
    for (size_t i = 0; i < count; i++) {
        if (i + 1 < count && str_eq(sorted[i]->key, sorted[i + 1]->key))
            continue;
        object->keys[object->count] = sorted[i]->key;
        object->values[object->count++] = value_shared(sorted[i]->value);
    }
    arena_rewind(arena, mark);
    reshape(arena, object, shape_find(object->keys, object->count));
    return object;
}

// Fails unless the fields are exactly the layout's keys.
static bool place_fields(KeyOrder *layout, const Field *fields, size_t count, Value *values)
{
    const Str *keys = layout->shape->keys;
    uint64_t placed[SHAPE_MAX_KEYS / 64] = {0};
    for (size_t i = 0; i < count; i++) {
        size_t index = i < MAX_ORDERED_KEYS ? layout->order[i] : i;
        if (UNLIKELY(index >= count || !str_eq(keys[index], fields[i].key))) {
            if (!search_keys(keys, count, fields[i].key, &index))
                return false;
            if (i < MAX_ORDERED_KEYS)
                layout->order[i] = (uint8_t)index;
        }
        uint64_t bit = UINT64_C(1) << index % 64;
        if (UNLIKELY(placed[index / 64] & bit))
            return false;
        placed[index / 64] |= bit;
        values[index] = value_shared(fields[i].value);
    }
    return true;
}

Object *object_and_order(Arena *arena, const Field *fields, size_t count, KeyOrder *found)
{
    // The sets of keys that this thread has met, so that sorting is rare.
    static _Thread_local KeyOrder layouts[256];

    found->shape = NULL;
    uint64_t sum = 0; // the same in any order
    for (size_t i = 0; i < count; i++)
        sum += str_sketch(fields[i].key);
    KeyOrder *layout = &layouts[sum % COUNT(layouts)];
    if (LIKELY(layout->shape && layout->shape->count == count)) {
        Object *object = object_of_shape(arena, layout->shape, 0);
        if (LIKELY(place_fields(layout, fields, count, object->values))) {
            if (count <= MAX_ORDERED_KEYS)
                *found = *layout;
            return object;
        }
    }
    Object *object = sort_fields(arena, fields, count);
    if (object->shape)
        layout->shape = object->shape;
    return object;
}

Object *object_of_fields(Arena *arena, const Field *fields, size_t count)
{
    KeyOrder unused;
    return object_and_order(arena, fields, count, &unused);
}

Object *object_gathering(Arena *arena, const Field *fields, size_t count)
{
    Object *object = object_of_fields(arena, fields, count);
    if (LIKELY(object->count == count))
        return object;
    uint32_t *seen = ARENA_ARRAY(arena, uint32_t, object->count);
    for (size_t i = 0, index = 0; i < count; i++) {
        object_search(object, fields[i].key, &index);
        Value *slot = &object->values[index];
        if (++seen[index] == 2)
            *slot = array_of(arena, slot, 1);
        if (seen[index] == 1)
            *slot = value_shared(fields[i].value);
        else
            array_push(arena, slot, fields[i].value);
    }
    return object;
}
