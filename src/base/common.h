// common.h: the few macros and the allocator that every file uses.
#pragma once

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define KIB ((size_t)1024)
#define MIB (KIB * KIB)
#define GIB (KIB * MIB)

#define LIKELY(x) __builtin_expect(!!(x), 1)
#define UNLIKELY(x) __builtin_expect(!!(x), 0)
#define NOINLINE __attribute__((noinline))
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define PRINTF(format_at, arguments_at) __attribute__((format(printf, format_at, arguments_at)))

// Calls release(&variable) when the variable goes out of scope.
#define AUTO(release) __attribute__((cleanup(release)))

// These never return NULL. The memory budget keeps the process far from exhaustion, and should it happen anyway,
// dying is safe: what was acknowledged is in the spool.
__attribute__((returns_nonnull)) void *mem_alloc(size_t bytes); // zeroed
__attribute__((returns_nonnull)) void *mem_resize(void *memory, size_t bytes);
#define NEW(Type) ((Type *)mem_alloc(sizeof(Type)))

// For AUTO(mem_free) on any pointer from malloc().
static inline void mem_free(void *pointer_address) { free(*(void **)pointer_address); }

// memcpy() that accepts a null pointer with a length of zero, as an empty Str may hold.
static inline void mem_copy(void *to, const void *from, size_t bytes)
{
    if (bytes > 0)
        memcpy(to, from, bytes);
}

// Unaligned little-endian loads. Every format that millrace stores is little-endian, as are the hosts it builds on.
#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "millrace needs a little-endian host"
#endif

static inline uint32_t load_u32(const void *at)
{
    uint32_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

static inline uint64_t load_u64(const void *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word;
}
