#include "codec/quota.h"

bool quota_allows(Quota *quota, size_t more_bytes)
{
    size_t before = arena_used(&(Arena){quota->start.next, .chunk = quota->start.chunk});
    quota->is_spent |= arena_used(quota->arena) - before + more_bytes > QUOTA_BYTES;
    return !quota->is_spent;
}

bool quota_fail(const Quota *quota, Error *err)
{
    arena_rewind(quota->arena, quota->start);
    return fail(err, ERR_DATA, QUOTA_PROBLEM);
}
