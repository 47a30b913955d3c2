// arena.h: memory that is taken by moving a pointer, and given back all at once.
// An event has a dozen small parts and lives for a microsecond; malloc() and free() would cost more than its work.
// A zeroed Arena is ready for use. One thread uses it at a time.
#pragma once

#include "base/str.h"

#include <sanitizer/asan_interface.h>
#include <stdarg.h>

typedef struct ArenaChunk ArenaChunk;

typedef struct {
    char *next, *end;
    ArenaChunk *chunk; // the one being filled, linked to those before it
    ArenaChunk *spare; // emptied chunks, kept for reuse
} Arena;

typedef struct {
    ArenaChunk *chunk;
    char *next;
} ArenaMark;

enum { ARENA_ALIGN = 8 };

void arena_add_chunk(Arena *arena, size_t bytes);

// Not zeroed; never NULL.
__attribute__((returns_nonnull)) static inline void *arena_alloc(Arena *arena, size_t bytes)
{
    if (UNLIKELY(bytes >= (size_t)(arena->end - arena->next)))
        arena_add_chunk(arena, bytes);
    char *memory = arena->next;
    arena->next += (bytes + ARENA_ALIGN - 1) & -(size_t)ARENA_ALIGN;
    ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
    return memory;
}

static inline void *arena_zeroed(Arena *arena, size_t bytes) { return memset(arena_alloc(arena, bytes), 0, bytes); }
#define ARENA_NEW(arena, Type) ((Type *)arena_zeroed(arena, sizeof(Type)))
#define ARENA_ARRAY(arena, Type, count) ((Type *)arena_zeroed(arena, sizeof(Type) * (count)))

// Like realloc(), and in place if `memory` was the last thing taken. The old bytes stay readable either way.
void *arena_grow(Arena *arena, void *memory, size_t old_bytes, size_t new_bytes);

Str arena_copy(Arena *arena, Str text);
char *arena_text(Arena *arena, Str text); // with a final NUL
PRINTF(2, 3) char *arena_format(Arena *arena, const char *format, ...);

// Bytes taken so far, counting the unused ends of earlier chunks.
size_t arena_used(const Arena *arena);

static inline ArenaMark arena_mark(const Arena *arena) { return (ArenaMark){arena->chunk, arena->next}; }
void arena_rewind(Arena *arena, ArenaMark mark); // ends the life of all that was taken since the mark
void arena_reset(Arena *arena);                  // the same for everything; ordinary chunks are kept for reuse
void arena_free(Arena *arena);
