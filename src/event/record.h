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
    uint8_t order[63]; // the field in each of the shape's slots
} RecordLayout;

Value record_make(RecordLayout *layout, Arena *arena, const RecordField *fields, size_t count);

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
