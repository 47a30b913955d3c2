// quota.h: the limit on what one event may decode to.
// Two bytes of input can make a hundred of values, so a limit on frames does not bound memory. A decoder starts a
// Quota, asks it wherever a container grows, stops at a no, and settles it at the end.
#pragma once

#include "base/arena.h"
#include "base/error.h"

#define QUOTA_BYTES (64 * MIB)
#define QUOTA_PROBLEM "it decodes to more than the limit of 64 MiB for one event"

typedef struct {
    Arena *arena;
    ArenaMark start;
    bool is_spent;
} Quota;

static inline Quota quota_start(Arena *arena) { return (Quota){arena, arena_mark(arena)}; }

// Whether there is room for what the arena has given since the start, and this much more. A no is final.
bool quota_allows(Quota *quota, size_t more_bytes);

// For loops: one comparison, until the event outgrows the chunk that it began in.
static inline bool quota_lasts(Quota *quota)
{
    return LIKELY(quota->arena->chunk == quota->start.chunk) || quota_allows(quota, 0);
}

// Gives back all that was taken since the start, and fails with ERR_DATA.
static inline bool quota_fail(const Quota *quota, Error *err)
{
    arena_rewind(quota->arena, quota->start);
    return fail(err, ERR_DATA, QUOTA_PROBLEM);
}

static inline bool quota_settle(const Quota *quota, Error *err) { return !quota->is_spent || quota_fail(quota, err); }

static inline bool quota_is_to_blame(const char *problem) { return str_ends_with(str_of(problem), STR(QUOTA_PROBLEM)); }
