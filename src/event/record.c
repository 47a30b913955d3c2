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

const Shape *record_learn(RecordLayout *layout, const char *const *keys, size_t count)
{
    LOCK(&lock);
    if (layout->shape)
        return atomic_load(&layout->shape);
    Str texts[COUNT(layout->places)];
    assert(count <= COUNT(texts));
    for (size_t i = 0; i < count; i++)
        texts[i] = str_of(keys[i]);
    const Shape *shape = shape_prepare(texts, count);
    for (size_t i = 0; i < count; i++)
        layout->places[i] = (uint8_t)shape_index(shape, key_prepare(texts[i]));
    atomic_store(&layout->shape, shape);
    return shape;
}

void record_drop_nulls(Arena *arena, Object *object)
{
    const Shape *whole = object->shape;
    Value *values = object->values;
    uint64_t present = 0;
    uint32_t kept = 0;
    for (size_t i = 0, count = whole->count; i < count; i++) {
        if (values[i].kind != VALUE_NULL) {
            values[kept++] = values[i];
            present |= UINT64_C(1) << i;
        }
    }
    object->count = kept;
    if (LIKELY(object->shape = shape_subset(whole, present))) {
        object->keys = object->shape->keys;
        return;
    }
    object->keys = arena_alloc(arena, whole->count * sizeof(Str));
    for (size_t i = 0, at = 0; i < whole->count; i++)
        if (present >> i & 1)
            object->keys[at++] = whole->keys[i];
}
