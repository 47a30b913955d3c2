// frame.h: ClickHouse's compressed frames, the same on both transports:
//     CityHash128 of the rest (16) | method (1) | size from the method on (4) | size decompressed (4) | payload
// A stream of frames may be cut anywhere, so frames made at different times can be sent one after another.
#pragma once

#include "base/buf.h"
#include "base/error.h"

enum { FRAME_HEADER_BYTES = 25 };

// Appends the bytes as LZ4 frames of at most 1 MiB each.
void frames_compress(Buf *out, Str bytes);
void frames_store(Buf *out, Str bytes); // the same at the speed of a copy, and about the size

// Appends what whole frames hold, after checking their sums. Errors are ERR_DATA.
bool frames_decompress(Buf *out, Str frames, Error *err);

// From FRAME_HEADER_BYTES bytes, the size of the whole frame; zero if they are no frame's header.
size_t frame_size(const char *bytes);
