#include "base/seahash.h"

static uint64_t diffuse(uint64_t x)
{
    x *= 0x6eed0e9da4d94a4f;
    return (x ^ x >> 32 >> (x >> 60)) * 0x6eed0e9da4d94a4f;
}

uint64_t seahash(Str text)
{
    uint64_t lanes[] = {0x16f11fe89b0d677c, 0xb480a793d8e6c86c, 0x6fe2e5aaf078ebc9, 0x14f994a4c5259381}, last = 0;
    size_t words = text.len / 8, left = text.len % 8;
    for (size_t i = 0; i < words; i++)
        lanes[i % 4] = diffuse(lanes[i % 4] ^ load_u64(text.ptr + i * 8));
    if (left > 0) {
        memcpy(&last, text.ptr + words * 8, left);
        lanes[words % 4] = diffuse(lanes[words % 4] ^ last);
    }
    return diffuse(lanes[0] ^ lanes[1] ^ lanes[2] ^ lanes[3] ^ text.len);
}
