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
    if (key.len >= 4) // the two halves overlap
        return (Ranked){be64toh(load_u32(key.ptr) | (uint64_t)load_u32(str_end(key) - 4) << 8 * (key.len - 4)), field};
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

static NOINLINE Object *sort_fields(Arena *arena, const Field *fields, size_t count, uint64_t sum)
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
    bool has_repeats = object->count < count;
    reshape(arena, object,
            has_repeats ? shape_find(object->keys, object->count) : shape_find_by_sum(object->keys, count, sum));
    return object;
}

// Fails unless the fields are exactly the object's keys.
static bool place_fields(Object *object, const Field *fields, uint8_t *order)
{
    const Shape shape = *object->shape;
    Value *values = object->values;
    uint64_t placed[SHAPE_MAX_KEYS / 64] = {0};
    for (size_t i = 0, index; i < shape.count; i++) {
        if (UNLIKELY(!shape_locate(&shape, fields[i].key, &index) || placed[index / 64] >> index % 64 & 1))
            return false;
        placed[index / 64] |= UINT64_C(1) << index % 64;
        values[index] = value_shared(fields[i].value);
        if (i < MAX_ORDERED_KEYS)
            order[i] = (uint8_t)index;
    }
    return true;
}

Object *object_and_order(Arena *arena, const Field *fields, size_t count, KeyOrder *found)
{
    found->shape = NULL;
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += key_hash(fields[i].key);
    const Shape *shape = shape_guess(sum);
    if (LIKELY(shape && shape->count == count)) {
        Object *object = object_of_shape(arena, shape, 0);
        if (LIKELY(place_fields(object, fields, found->order))) {
            found->shape = count <= MAX_ORDERED_KEYS ? shape : NULL;
            return object;
        }
    }
    return sort_fields(arena, fields, count, sum);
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
