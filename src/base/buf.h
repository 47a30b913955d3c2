// buf.h: bytes that grow at the end.
// A zeroed Buf lives on the heap until buf_free(). With `.arena` set it lives there instead and needs no freeing,
// so buf_str() can be kept for as long as the arena is.
#pragma once

#include "base/arena.h"

typedef struct {
    char *ptr;
    size_t len, capacity;
    Arena *arena;
} Buf;

void buf_grow(Buf *buf, size_t more);
void buf_free(Buf *buf);

// Room for `more` bytes at the end. Write there, then add what was written to `len`.
static inline char *buf_reserve(Buf *buf, size_t more)
{
    if (UNLIKELY(more >= buf->capacity - buf->len))
        buf_grow(buf, more);
    return buf->ptr + buf->len;
}

static inline void buf_add_bytes(Buf *buf, const void *bytes, size_t count)
{
    mem_copy(buf_reserve(buf, count), bytes, count);
    buf->len += count;
}

static inline void buf_add(Buf *buf, Str text) { buf_add_bytes(buf, text.ptr, text.len); }
static inline void buf_add_text(Buf *buf, const char *terminated) { buf_add(buf, str_of(terminated)); }
static inline void buf_add_char(Buf *buf, char c) { buf_add_bytes(buf, &c, 1); }
static inline Str buf_str(const Buf *buf) { return (Str){buf->ptr ? buf->ptr : "", buf->len}; }

PRINTF(2, 3) void buf_format(Buf *buf, const char *format, ...);
PRINTF(2, 0) void buf_vformat(Buf *buf, const char *format, va_list arguments);

char *buf_text(Buf *buf);                    // the contents, with a NUL after them that `len` does not count
void buf_drop_front(Buf *buf, size_t count); // moves the rest down

// Empties the buffer, and gives its memory back if one large use left it holding more than `keep_bytes`.
void buf_clear(Buf *buf, size_t keep_bytes);
