#include "event/record.h"

#include "base/thread.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

const Key *record_key(_Atomic(const Key *) *kept, Key *room, const char *text)
{
    LOCK(&lock);
    if (!atomic_load(kept))
        *room = key_prepare(str_of(text));
    atomic_store(kept, room);
    return room;
}

static NOINLINE const Shape *learn(RecordLayout *layout, const RecordField *fields, size_t count)
{
    LOCK(&lock);
    if (layout->shape)
        return atomic_load(&layout->shape);
    Str keys[COUNT(layout->order)];
    assert(count <= COUNT(keys));
    for (size_t i = 0; i < count; i++)
        keys[i] = str_of(fields[i].key);
    const Shape *shape = shape_prepare(keys, count);
    for (size_t i = 0; i < count; i++)
        layout->order[shape_index(shape, key_prepare(keys[i]))] = (uint8_t)i;
    atomic_store(&layout->shape, shape);
    return shape;
}

Value record_make(RecordLayout *layout, Arena *arena, const RecordField *fields, size_t count)
{
    const Shape *shape = atomic_load_explicit(&layout->shape, memory_order_acquire);
    if (UNLIKELY(!shape))
        shape = learn(layout, fields, count);
    Object *object = object_of_shape(arena, shape, 0);
    uint64_t present = 0;
    uint32_t filled = 0;
    for (size_t slot = 0; slot < count; slot++) {
        Value value = fields[layout->order[slot]].value;
        object->values[filled] = value_shared(value);
        filled += value.kind != VALUE_NULL;
        present |= (uint64_t)(value.kind != VALUE_NULL) << slot;
    }
    if (filled == count)
        return value_object(object);
    object->count = filled;
    if (LIKELY(object->shape = shape_subset(shape, present))) {
        object->keys = object->shape->keys;
        return value_object(object);
    }
    object->keys = arena_alloc(arena, count * sizeof(Str));
    for (size_t slot = 0, at = 0; slot < count; slot++)
        if (present >> slot & 1)
            object->keys[at++] = shape->keys[slot];
    return value_object(object);
}
