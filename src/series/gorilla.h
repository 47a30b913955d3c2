// gorilla.h: Metrictank's chunks. Times are stored as the change in their difference, and values as the bits in which
// they differ from the one before.
#pragma once

#include "series/series.h"

int gorilla_span_code(uint32_t span); // -1 unless a chunk can be this many seconds long

// The archive's own, or else the shortest that holds 100 points.
uint32_t gorilla_span(const Archive *archive);

// The points lie in the span that starts at `start`, which the chunk does not record.
void gorilla_encode(Buf *out, Points points, uint32_t start, uint32_t span);

// Appends to `out`, in the arena, and stops early once that has `most` points. Errors are ERR_DATA.
bool gorilla_decode(Arena *arena, Str chunk, uint32_t start, size_t most, PointList *out, Error *err);
