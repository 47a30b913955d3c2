#include "codec/quota.h"

bool quota_allows(Quota *quota, size_t more_bytes)
{
    size_t before = arena_used(&(Arena){quota->start.next, .chunk = quota->start.chunk});
    quota->is_spent |= arena_used(quota->arena) - before + more_bytes > QUOTA_BYTES;
    return !quota->is_spent;
}
