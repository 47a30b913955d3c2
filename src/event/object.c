#include "event/object.h"

#include <endian.h>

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

bool object_search(const Object *object, Str key, size_t *index)
{
    size_t low = 0, high = object->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        int order = str_compare(object->keys[middle], key);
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

typedef struct {
    uint64_t head; // the key's first eight bytes, as a number that sorts as they do
    const Field *field;
} Ranked;

static inline Ranked ranked(const Field *field)
{
    Str key = field->key;
    if (key.len >= 8)
        return (Ranked){be64toh(load_u64(key.ptr)), field};
    uint64_t head = 0;
    for (size_t i = 0; i < key.len; i++)
        head |= (uint64_t)(uint8_t)key.ptr[i] << (56 - 8 * i);
    return (Ranked){head, field};
}

// By key, and then by place in the input.
static inline int compare_ranked(const void *a, const void *b)
{
    const Ranked *left = a, *right = b;
    if (LIKELY(left->head != right->head))
        return left->head < right->head ? -1 : 1;
    int order = str_compare(left->field->key, right->field->key);
    return order ? order : (left->field > right->field) - (left->field < right->field);
}

// By insertion, which is the fastest for few keys and for keys nearly in order, until that has taken too long.
static void rank_fields(Ranked *sorted, const Field *fields, size_t count)
{
    size_t moves_left = 16 * count, done = 0;
    for (; done < count && moves_left >= done; done++) {
        Ranked next = ranked(&fields[done]);
        size_t at = done;
        for (; at > 0 && compare_ranked(&next, &sorted[at - 1]) < 0; at--, moves_left--)
            sorted[at] = sorted[at - 1];
        sorted[at] = next;
    }
    if (done == count)
        return;
    for (; done < count; done++)
        sorted[done] = ranked(&fields[done]);
    qsort(sorted, count, sizeof *sorted, compare_ranked);
}

static NOINLINE Object *sort_fields(Arena *arena, const Field *fields, size_t count)
{
    Object *object = object_unshaped(arena, count + 4); // a source will add its own fields
    ArenaMark mark = arena_mark(arena);
    Ranked *sorted = arena_alloc(arena, count * sizeof *sorted);
    rank_fields(sorted, fields, count);
    for (size_t i = 0; i < count; i++) {
        const Field *field = sorted[i].field;
        if (i + 1 < count && sorted[i].head == sorted[i + 1].head && str_eq(field->key, sorted[i + 1].field->key))
            continue;
        object->keys[object->count] = field->key;
        object->values[object->count++] = value_shared(field->value);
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
            if (!shape_locate(layout->shape, fields[i].key, &index))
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
    static _Thread_local uint64_t sums[COUNT(layouts)];

    found->shape = NULL;
    uint64_t sum = 0; // the same in any order
    for (size_t i = 0; i < count; i++)
        sum += str_sketch(fields[i].key);
    size_t slot = sum % COUNT(layouts);
    KeyOrder *layout = &layouts[slot];
    if (LIKELY(sums[slot] == sum && layout->shape && layout->shape->count == count)) {
        Object *object = object_of_shape(arena, layout->shape, 0);
        if (LIKELY(place_fields(layout, fields, count, object->values))) {
            if (count <= MAX_ORDERED_KEYS)
                *found = *layout;
            return object;
        }
    }
    Object *object = sort_fields(arena, fields, count);
    if (object->shape) {
        layout->shape = object->shape;
        sums[slot] = sum;
    }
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
