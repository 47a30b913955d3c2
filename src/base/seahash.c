#include "base/seahash.h"

static uint64_t diffuse(uint64_t x)
{
    x *= 0x6eed0e9da4d94a4f;
    return (x ^ x >> 32 >> (x >> 60)) * 0x6eed0e9da4d94a4f;
}

// Words go to four sums in turn. Moving the sums round instead keeps them in registers.
typedef struct {
    uint64_t a, b, c, d;
} Sums;

static Sums absorb(Sums sums, uint64_t word) { return (Sums){sums.b, sums.c, sums.d, diffuse(sums.a ^ word)}; }

uint64_t seahash(Str text)
{
    Sums sums = {0x16f11fe89b0d677c, 0xb480a793d8e6c86c, 0x6fe2e5aaf078ebc9, 0x14f994a4c5259381};
    size_t done = 0;
#pragma GCC unroll 4
    for (; done + 8 <= text.len; done += 8)
        sums = absorb(sums, load_u64(text.ptr + done));
    if (done < text.len) {
        uint64_t last = 0;
        memcpy(&last, text.ptr + done, text.len - done);
        sums = absorb(sums, last);
    }
    return diffuse(sums.a ^ sums.b ^ sums.c ^ sums.d ^ text.len);
}
