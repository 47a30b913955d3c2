#include "base/buf.h"

#include <stdio.h>

void buf_grow(Buf *buf, size_t more)
{
    size_t capacity = MAX(MAX(buf->capacity * 2, buf->len + more + 1), 64);
    buf->ptr = buf->arena ? arena_grow(buf->arena, buf->ptr, buf->capacity, capacity) : mem_resize(buf->ptr, capacity);
    buf->capacity = capacity;
}

void buf_free(Buf *buf)
{
    if (!buf->arena)
        free(buf->ptr);
    *buf = (Buf){.arena = buf->arena};
}

void buf_format(Buf *buf, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buf_vformat(buf, format, arguments);
    va_end(arguments);
}

void buf_vformat(Buf *buf, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    char *end = buf_reserve(buf, 0);
    size_t room = buf->capacity - buf->len;
    int written = vsnprintf(end, room, format, arguments);
    size_t len = (size_t)MAX(written, 0);
    if (len >= room)
        vsnprintf(buf_reserve(buf, len), len + 1, format, again);
    va_end(again);
    buf->len += len;
}

char *buf_text(Buf *buf)
{
    *buf_reserve(buf, 0) = '\0';
    return buf->ptr;
}

void buf_drop_front(Buf *buf, size_t count)
{
    assert(count <= buf->len);
    buf->len -= count;
    if (count > 0)
        memmove(buf->ptr, buf->ptr + count, buf->len);
}

void buf_clear(Buf *buf, size_t keep_bytes)
{
    if (buf->capacity > keep_bytes)
        buf_free(buf);
    buf->len = 0;
}
