// wide.h: integers of 128 bits, for checksums and ciphers.
#pragma once

#include <stdint.h>

typedef unsigned __int128 Wide;

static inline Wide swap_bytes(Wide bits)
{
    return (Wide)__builtin_bswap64((uint64_t)bits) << 64 | __builtin_bswap64((uint64_t)(bits >> 64));
}
