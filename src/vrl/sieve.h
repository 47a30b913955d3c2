// sieve.h: keeping some of an object's fields, chosen by their keys alone. Which ones stay depends only on the
// object's shape, so each thread works that out once for a shape and then only copies values.
#pragma once

#include "event/object.h"

typedef uint64_t Sieve;
Sieve sieve_new(void); // an identity that is never used again

typedef struct {
    Sieve sieve;
    const Shape *from, *to;
    uint64_t kept; // a bit for each of the keys of `from`
} Sifting;

// NULL if this thread does not remember. The answer lasts until its next sieve_learn().
const Sifting *sieve_recall(Sieve sieve, const Shape *from);
void sieve_learn(Sieve sieve, const Shape *from, const Shape *to); // either may be NULL

// `to` may be `from`, and otherwise has room for the values.
static inline void sift(const Sifting *sifting, const Object *from, Object *to)
{
    const Value *values = from->values;
    Value *next = to->values;
    for (uint64_t kept = sifting->kept; kept; kept &= kept - 1)
        *next++ = value_shared(values[__builtin_ctzll(kept)]);
    to->shape = sifting->to;
    to->keys = sifting->to->keys;
    to->count = sifting->to->count;
}
