#include "base/arena.h"

#include "base/buf.h"

struct ArenaChunk {
    ArenaChunk *previous;
    size_t size;
    size_t size_before; // of all previous chunks together
    char bytes[];
};

// Chunks double up to the largest ordinary size, so that a small arena stays small.
static const size_t smallest_chunk = 4 * KIB, largest_chunk = 64 * KIB;
enum { MAX_SPARE_CHUNKS = 32 };

static size_t aligned(size_t bytes) { return (bytes + ARENA_ALIGN - 1) & -(size_t)ARENA_ALIGN; }

static void use_chunk(Arena *arena, ArenaChunk *chunk, char *next)
{
    arena->chunk = chunk;
    arena->next = next;
    arena->end = chunk ? chunk->bytes + chunk->size : NULL;
    ASAN_POISON_MEMORY_REGION(next, (size_t)(arena->end - next));
}

void arena_add_chunk(Arena *arena, size_t bytes)
{
    size_t before = arena->chunk ? arena->chunk->size_before + arena->chunk->size : 0;
    ArenaChunk *chunk = arena->spare;
    if (chunk)
        arena->spare = chunk->previous;
    if (!chunk || chunk->size <= bytes) {
        free(chunk);
        size_t size = MAX(aligned(bytes + 1), MIN(MAX(before, smallest_chunk), largest_chunk));
        chunk = mem_resize(NULL, sizeof *chunk + size);
        chunk->size = size;
    }
    chunk->previous = arena->chunk;
    chunk->size_before = before;
    use_chunk(arena, chunk, chunk->bytes);
}

void *arena_grow(Arena *arena, void *memory, size_t old_bytes, size_t new_bytes)
{
    char *start = memory;
    if (start && start + aligned(old_bytes) == arena->next && new_bytes < (size_t)(arena->end - start)) {
        arena->next = start;
        return arena_alloc(arena, new_bytes);
    }
    void *moved = arena_alloc(arena, new_bytes);
    if (memory)
        memcpy(moved, memory, MIN(old_bytes, new_bytes));
    return moved;
}

Str arena_copy(Arena *arena, Str text)
{
    char *copy = arena_alloc(arena, text.len);
    mem_copy(copy, text.ptr, text.len);
    return (Str){copy, text.len};
}

char *arena_text(Arena *arena, Str text)
{
    char *copy = arena_alloc(arena, text.len + 1);
    mem_copy(copy, text.ptr, text.len);
    copy[text.len] = '\0';
    return copy;
}

char *arena_format(Arena *arena, const char *format, ...)
{
    Buf text = {.arena = arena};
    va_list arguments;
    va_start(arguments, format);
    buf_vformat(&text, format, arguments);
    va_end(arguments);
    return buf_text(&text);
}

size_t arena_used(const Arena *arena)
{
    return arena->chunk ? arena->chunk->size_before + (size_t)(arena->next - arena->chunk->bytes) : 0;
}

void arena_rewind(Arena *arena, ArenaMark mark)
{
    for (ArenaChunk *chunk = arena->chunk, *previous; chunk != mark.chunk; chunk = previous) {
        previous = chunk->previous;
        if (chunk->size > largest_chunk || chunk->size_before > MAX_SPARE_CHUNKS * largest_chunk) {
            free(chunk);
            continue;
        }
        ASAN_POISON_MEMORY_REGION(chunk->bytes, chunk->size);
        chunk->previous = arena->spare;
        arena->spare = chunk;
    }
    use_chunk(arena, mark.chunk, mark.next);
}

void arena_reset(Arena *arena) { arena_rewind(arena, (ArenaMark){0}); }

void arena_free(Arena *arena)
{
    arena_reset(arena);
    for (ArenaChunk *chunk = arena->spare, *previous; chunk; chunk = previous) {
        previous = chunk->previous;
        free(chunk);
    }
    arena->spare = NULL;
}
