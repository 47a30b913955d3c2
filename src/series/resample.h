// resample.h: from archives that overlap to one line of time, and from that to other archives. Results lie in the arena
// or borrow from the series.
#pragma once

#include "series/series.h"

// Points that each stand for `width` seconds.
typedef struct {
    Points points;
    uint32_t width;
} Stretch;

typedef VEC(Stretch) Stretches;

// Each instant once, oldest first. A coarse bucket gives way to finer points if there are any in it, unless it began
// before the finer archive did.
Stretches series_flatten(Arena *arena, const Series *series);

// Fills the coarse buckets that are absent, from the finer archives.
void series_roll_up(Arena *arena, Series *series);

// Moves the series to other archives, which have their `since`. Returns how many buckets were left out for holding
// less than the xFilesFactor, which does not apply to sums.
size_t series_convert(Arena *arena, Series *series, const Archives *to);

// Leaves what series_flatten() would give from `from` up to `until`, so that adjacent ranges add up to the whole.
void series_trim(Arena *arena, Series *series, int64_t from, int64_t until);

// Adds points to the last stretch if they follow it in memory.
void stretches_add(Arena *arena, Stretches *stretches, Points points, uint32_t width);

double points_combine(Points points, Method method); // at least one, all of one width
