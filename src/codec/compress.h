// compress.h: whole buffers to and from the usual compressed formats. Each thread keeps its libraries' contexts.
#pragma once

#include "base/buf.h"
#include "base/error.h"

typedef enum {
    COMPRESSION_GZIP, // reads several members in a row, as zstd and LZ4 frames do
    COMPRESSION_ZLIB,
    COMPRESSION_ZSTD,
    COMPRESSION_ZSTD_UNSIZED, // written as a stream is, with no size in the header
    COMPRESSION_LZ4_FRAME,
    COMPRESSION_LZ4_BLOCK, // has no header, so its size must be known or guessed from outside
    COMPRESSION_SNAPPY,    // the raw format, not the framed one
} Compression;

enum { COMPRESSION_USUAL_LEVEL = INT32_MIN };

// Appends to `out`. A level outside the format's range counts as the nearest one; LZ4 and Snappy have none.
// The input must be under 2 GB.
void compress_bytes(Buf *out, Compression format, int level, Str input);

// Appends to `out`. Damaged or truncated input is an error, and so is one that holds more than `max_bytes`, which is
// found without taking much more memory than that. Errors are ERR_DATA.
bool decompress_bytes(Buf *out, Compression format, Str input, size_t max_bytes, Error *err);
bool decompress_was_too_large(const Error *err);
