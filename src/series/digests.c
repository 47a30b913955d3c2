#include "series/digests.h"

static uint64_t *find(const Digests *set, uint64_t digest)
{
    for (size_t at = digest;; at++) {
        uint64_t *slot = &set->slots[at & (set->capacity - 1)];
        if (*slot == 0 || *slot == digest)
            return slot;
    }
}

bool digests_has(const Digests *set, uint64_t digest) { return set->count > 0 && *find(set, digest) != 0; }

bool digests_add(Digests *set, uint64_t digest)
{
    if (set->count * 4 >= set->capacity * 3) {
        Digests old = *set;
        set->capacity = MAX(old.capacity * 2, 256);
        set->slots = mem_alloc(set->capacity * sizeof(uint64_t));
        for (size_t i = 0; i < old.capacity; i++)
            if (old.slots[i])
                *find(set, old.slots[i]) = old.slots[i];
        free(old.slots);
    }
    uint64_t *slot = find(set, digest);
    bool is_new = *slot == 0;
    *slot = digest;
    set->count += is_new;
    return is_new;
}

void digests_free(Digests *set)
{
    free(set->slots);
    *set = (Digests){0};
}
