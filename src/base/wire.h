// wire.h: little-endian numbers, LEB128 varints and length-prefixed strings, as ClickHouse and the spool use them.
#pragma once

#include "base/buf.h"

static inline void wire_put_u8(Buf *out, uint8_t n) { buf_add_bytes(out, &n, sizeof n); }
static inline void wire_put_u32(Buf *out, uint32_t n) { buf_add_bytes(out, &n, sizeof n); }
static inline void wire_put_u64(Buf *out, uint64_t n) { buf_add_bytes(out, &n, sizeof n); }

static inline void wire_put_varint(Buf *out, uint64_t n)
{
    char *at = buf_reserve(out, 10);
    size_t len = 0;
    for (; n >= 0x80; n >>= 7)
        at[len++] = (char)(n | 0x80);
    at[len++] = (char)n;
    out->len += len;
}

static inline void wire_put_str(Buf *out, Str text)
{
    wire_put_varint(out, text.len);
    buf_add(out, text);
}

// Reading past the end gives zeros and sets `failed`, so a decoder can check once, after a run of reads.
typedef struct {
    Str rest;
    bool failed;
} Wire;

static inline Str wire_bytes(Wire *in, uint64_t count)
{
    if (UNLIKELY(count > in->rest.len)) {
        *in = (Wire){.rest = STR(""), .failed = true};
        return in->rest;
    }
    Str bytes = str_take(in->rest, count);
    in->rest = str_skip(in->rest, count);
    return bytes;
}

static inline uint64_t wire_fixed(Wire *in, size_t width)
{
    uint64_t n = 0;
    Str bytes = wire_bytes(in, width);
    if (bytes.len == width)
        memcpy(&n, bytes.ptr, width);
    return n;
}

static inline uint8_t wire_u8(Wire *in) { return (uint8_t)wire_fixed(in, 1); }
static inline uint32_t wire_u32(Wire *in) { return (uint32_t)wire_fixed(in, 4); }
static inline uint64_t wire_u64(Wire *in) { return wire_fixed(in, 8); }

static inline uint64_t wire_varint(Wire *in)
{
    uint64_t n = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = wire_u8(in);
        n |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return n;
    }
    in->failed = true;
    return 0;
}

static inline Str wire_str(Wire *in) { return wire_bytes(in, wire_varint(in)); }
