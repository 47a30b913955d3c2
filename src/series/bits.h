// bits.h: reading and writing fields of any width, high bit first.
#pragma once

#include "base/buf.h"

// Reading past the end gives zeros, so a decoder can ask bits_overran() once a point.
typedef struct {
    Str bytes;
    size_t at;
} BitReader;

static inline bool bits_overran(const BitReader *in) { return in->at > in->bytes.len * 8; }

// From 1 to 56 bits.
static inline uint64_t bits_take_few(BitReader *in, unsigned width)
{
    Str rest = str_skip(in->bytes, in->at / 8);
    uint64_t word = 0;
    if (LIKELY(rest.len >= sizeof word))
        word = load_u64(rest.ptr);
    else
        mem_copy(&word, rest.ptr, rest.len);
    word = __builtin_bswap64(word) << in->at % 8;
    in->at += width;
    return word >> (64 - width);
}

static inline uint64_t bits_take(BitReader *in, unsigned width)
{
    uint64_t high = width > 32 ? bits_take_few(in, width - 32) << 32 : 0;
    return high | bits_take_few(in, MIN(width, 32));
}

// Counts ones up to the first zero, which it takes too, or up to `most`.
static inline unsigned bits_take_ones(BitReader *in, unsigned most)
{
    unsigned ones = (unsigned)__builtin_clzll(~(bits_take_few(in, most) << (64 - most)));
    in->at -= most - MIN(ones + 1, most);
    return ones;
}

typedef struct {
    Buf *out;
    uint64_t pending; // its lowest `count` bits
    unsigned count;
} BitWriter;

// Up to 32 bits, of a field that has none above them.
static inline void bits_put_few(BitWriter *w, uint64_t field, unsigned width)
{
    w->pending = w->pending << width | field;
    w->count += width;
    if (w->count >= 32) {
        w->count -= 32;
        buf_add_bytes(w->out, &(uint32_t){__builtin_bswap32((uint32_t)(w->pending >> w->count))}, 4);
    }
}

static inline void bits_put(BitWriter *w, uint64_t field, unsigned width)
{
    if (width > 32)
        bits_put_few(w, field >> 32, width - 32);
    bits_put_few(w, (uint32_t)field, MIN(width, 32));
}

// Pads the last byte with zeros.
static inline void bits_finish(BitWriter *w)
{
    uint32_t last = __builtin_bswap32((uint32_t)(w->pending << (32 - w->count)));
    buf_add_bytes(w->out, &last, (w->count + 7) / 8);
}

static inline uint64_t bits_of_double(double value) { return load_u64(&value); }

static inline double double_of_bits(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}
