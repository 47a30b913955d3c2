#include "vrl/sieve.h"

#include <stdatomic.h>

Sieve sieve_new(void)
{
    static _Atomic Sieve last;
    return ++last;
}

static Sifting *place_of(Sieve sieve, const Shape *from)
{
    static _Thread_local Sifting siftings[256];
    return &siftings[(((uintptr_t)from + sieve) * 0x9e3779b97f4a7c15U) >> 56];
}

const Sifting *sieve_recall(Sieve sieve, const Shape *from)
{
    const Sifting *sifting = place_of(sieve, from);
    return sifting->sieve == sieve && sifting->from == from ? sifting : NULL;
}

void sieve_learn(Sieve sieve, const Shape *from, const Shape *to)
{
    if (!from || !to || from->count > 64)
        return;
    uint64_t kept = 0;
    for (size_t i = 0, next = 0; i < from->count && next < to->count; i++) {
        if (from->keys[i].ptr == to->keys[next].ptr) {
            kept |= UINT64_C(1) << i;
            next++;
        }
    }
    *place_of(sieve, from) = (Sifting){sieve, from, to, kept};
}
