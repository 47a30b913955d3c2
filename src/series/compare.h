// compare.h: what a store lacks of a series. This is why an import can run twice, or after live traffic has begun.
//
// The store may hold an instant at another step than the series does: finer, if the Whisper file has aged since the
// last import, or coarser, if the store has rolled it up. To add the point then would count that instant twice.
#pragma once

#include "series/resample.h"

typedef struct {
    Stretches missing;  // the points to add
    PointList outdated; // the store's points that some of those replace
    size_t missing_rows, replacements;
    size_t different;     // the replacements, and the points that the store's finer ones do not add up to
    size_t rolled_up;     // within a coarser point of the store's
    size_t doubled;       // the store has two rows or more for the time
    uint32_t first_fault; // the time of the first that is missing, different or doubled
} Comparison;

// `stored` has all of the store's points from a day before the series to a day after it.
Comparison series_compare(Arena *arena, const Series *series, Points stored, bool keeps_millis);

// Adds it to the tally, and for --verify names the series in the log if anything is amiss.
void comparison_count(const Comparison *comparison, const Series *series, bool is_verifying, Arena *arena);
