// record.h: objects whose keys are written in the code.
//
//     Value point = RECORD(arena, {"name", value_string(name)}, {"tags", tags});
//
// Each such place works out its shape once, so that no key is compared or sorted again. Null values are left out.
#pragma once

#include "event/object.h"

#include <stdatomic.h>

typedef struct {
    const char *key;
    Value value;
} RecordField;

typedef struct {
    _Atomic(const Shape *) shape;
    uint8_t places[63]; // of each field, in the shape
} RecordLayout;

const Shape *record_learn(RecordLayout *layout, const char *const *keys, size_t count);
void record_drop_nulls(Arena *arena, Object *object);

// Unrolled where it is used, so that each value goes straight to its place.
static ALWAYS_INLINE Value record_make(RecordLayout *layout, Arena *arena, const RecordField *fields, size_t count)
{
    const Shape *shape = atomic_load_explicit(&layout->shape, memory_order_acquire);
    if (UNLIKELY(!shape)) {
        const char *keys[COUNT(layout->places)];
#pragma GCC unroll 64
        for (size_t i = 0; i < count; i++)
            keys[i] = fields[i].key;
        shape = record_learn(layout, keys, count);
    }
    Object *object = object_of_shape(arena, shape, 0);
    Value *values = object->values;
    bool has_null = false;
#pragma GCC unroll 64
    for (size_t i = 0; i < count; i++) {
        values[layout->places[i]] = value_shared(fields[i].value);
        has_null |= fields[i].value.kind == VALUE_NULL;
    }
    if (has_null)
        record_drop_nulls(arena, object);
    return value_object(object);
}

#define RECORD(arena, ...)                                     \
    ({                                                         \
        static RecordLayout layout_;                           \
        const RecordField fields_[] = {__VA_ARGS__};           \
        record_make(&layout_, arena, fields_, COUNT(fields_)); \
    })

// A prepared key, made when its place is first reached.
const Key *record_key(_Atomic(const Key *) *kept, Key *room, const char *text);
#define KEY(literal)                                                          \
    ({                                                                        \
        static _Atomic(const Key *) kept_;                                    \
        static Key room_;                                                     \
        const Key *key_ = atomic_load_explicit(&kept_, memory_order_acquire); \
        *(LIKELY(key_) ? key_ : record_key(&kept_, &room_, literal));         \
    })

// For fields that are there only if they say something.
static inline Value string_unless_empty(Str text) { return text.len ? value_string(text) : value_null(); }
static inline Value int_unless_zero(int64_t number) { return number ? value_int(number) : value_null(); }
static inline Value object_unless_empty(Value object) { return object.object->count ? object : value_null(); }
