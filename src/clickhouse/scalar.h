// scalar.h: values to and from the bytes of the types that have a fixed width.
#pragma once

#include "clickhouse/type.h"
#include "event/value.h"

// Stores the type's width in bytes, and returns NULL. If the value does not fit, returns the words that go between it
// and the type's name in a message: "is out of range for".
const char *ch_scalar_store(Arena *scratch, const ChType *type, Value value, char *to);

// May borrow from the bytes and from the type.
Value ch_scalar_load(Arena *arena, const ChType *type, const char *from);

// What a String column keeps of a value: a string itself, a time as RFC 3339, and anything else as JSON.
Str ch_text_of(Arena *arena, Value value);

// Whether the value is one that stands for "none" in a column of this type, once bare.
static inline bool ch_is_blank(const ChType *bare, Value value)
{
    return value.kind == VALUE_NULL || (value.kind == VALUE_STRING && value.len == 0 && bare->kind <= CH_DECIMAL);
}

int64_t ch_ticks_per_second(const ChType *type); // of a DateTime64
