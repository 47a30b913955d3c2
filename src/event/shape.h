// shape.h: sorted key lists that objects share.
//
// Nearly all events of a stream have the same few sets of keys. Storing each set once makes an object a bare array
// of values, a lookup one probe, and adding or removing a key one cached step to another shape.
//
// Shapes and prepared keys never change and live for ever, so any thread may read them. Keys can be as varied as
// values, so a set that comes from data earns a shape only by turning up again and again, and only within a fixed
// budget. Objects without one carry their own keys, and behave the same.
#pragma once

#include "base/str.h"

typedef struct {
    const char *ptr;
    uint32_t len;
    uint32_t hash; // zero unless prepared
} Key;

// For a key known when the config loads. Preparing is slow and permanent; lookups are then a pointer comparison.
Key key_prepare(Str text);
// For a key that comes from data. It borrows the text.
static inline Key key_of(Str text) { return (Key){text.ptr, (uint32_t)text.len, 0}; }
static inline Str key_text(Key key) { return (Str){key.ptr, key.len}; }

// The sketch of a short key covers all of its bytes.
static inline uint64_t key_hash(Str text) { return text.len <= 16 ? str_sketch(text) : str_hash(text); }

typedef struct {
    Str *keys; // in bytewise order
    uint32_t count;
    uint32_t mask;
    uint32_t *slots; // an open-addressed table from a prepared key's hash to its index + 1
} Shape;

enum { SHAPE_MAX_KEYS = 512 }; // for shapes that come from data

extern const Shape empty_shape;

// The shape of distinct keys, in any order, that are known when the config loads.
const Shape *shape_prepare(const Str *keys, size_t count);

// The shape of sorted, distinct keys that came from data, or NULL if they have not earned one.
const Shape *shape_find(const Str *keys, size_t count);

// The same, for a caller that has the sum of the keys' hashes.
const Shape *shape_find_by_sum(const Str *keys, size_t count, uint64_t sum);

// What shape_find() lately gave this thread for keys with this sum, in any order; or NULL. The caller checks the keys.
const Shape *shape_guess(uint64_t sum);

// shape_find() for a shape with one key more, at `index`, or one fewer.
const Shape *shape_with(const Shape *shape, Key key, size_t index);
const Shape *shape_without(const Shape *shape, size_t index);

// shape_with() for a prepared key, without knowing its index; NULL unless this thread took that step lately.
const Shape *shape_recall_with(const Shape *shape, Key key, size_t *index);

// The shape of the keys whose bits are set in `kept`, for a shape of fewer than 64.
const Shape *shape_subset(const Shape *shape, uint64_t kept);

// The index of a key that came from data.
static inline bool shape_locate(const Shape *shape, Str key, size_t *index)
{
    for (uint32_t at = (uint32_t)key_hash(key), slot; (slot = shape->slots[at & shape->mask]) != 0; at++) {
        *index = slot - 1;
        if (LIKELY(str_eq(shape->keys[*index], key)))
            return true;
    }
    return false;
}

// The index of a prepared key, or -1.
static inline ptrdiff_t shape_index(const Shape *shape, Key key)
{
    for (uint32_t at = key.hash;; at++) {
        uint32_t slot = shape->slots[at & shape->mask];
        if (slot == 0 || shape->keys[slot - 1].ptr == key.ptr)
            return (ptrdiff_t)slot - 1;
    }
}
