// simd.h: 32 bytes at a time, for the long middle of a job on text.
//
// The binary must run on any CPU of its kind. So a function marked SIMD is called only if simd_is_available(), and does
// the part of a job that suits it; a loop over bytes does the rest, and on an older CPU all of it.
#pragma once

#include "base/common.h"

enum { SIMD_BYTES = 32 };
typedef uint8_t Bytes32 __attribute__((vector_size(SIMD_BYTES)));
typedef uint16_t Pairs16 __attribute__((vector_size(SIMD_BYTES)));
typedef uint32_t Words8 __attribute__((vector_size(SIMD_BYTES)));
typedef int8_t Signed32 __attribute__((vector_size(SIMD_BYTES)));

#ifdef __x86_64__
#include <immintrin.h>
#define SIMD __attribute__((target("avx2,popcnt")))
static inline bool simd_is_available(void) { return __builtin_cpu_supports("avx2"); }
// The top bit of each byte.
SIMD static inline uint32_t simd_bits(Bytes32 bytes) { return (uint32_t)_mm256_movemask_epi8((__m256i)bytes); }
// table[index] for each index, which is below 16.
SIMD static inline Bytes32 simd_look_up(const uint8_t table[16], Bytes32 indexes)
{
    return (Bytes32)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)table)),
                                        (__m256i)indexes);
}
#else
#define SIMD
static inline bool simd_is_available(void) { return false; }
#define simd_bits(bytes) ((void)(bytes), 0U)
#define simd_look_up(table, indexes) ((void)(table), indexes)
#endif

SIMD static inline Bytes32 simd_load(const char *at)
{
    Bytes32 bytes;
    memcpy(&bytes, at, sizeof bytes);
    return bytes;
}

SIMD static inline void simd_store(char *at, Bytes32 bytes) { memcpy(at, &bytes, sizeof bytes); }

// These give 0xff for each byte of which they are true, and otherwise zero.
SIMD static inline Bytes32 simd_is(Bytes32 bytes, uint8_t value) { return (Bytes32)(bytes == value); }
SIMD static inline Bytes32 simd_between(Bytes32 bytes, uint8_t low, uint8_t high)
{
    // The CPU compares only signed bytes, so the range is moved to their lower end.
    return (Bytes32)((Signed32)(bytes + (uint8_t)(0x80 - low)) < (int8_t)(INT8_MIN + high - low + 1));
}
