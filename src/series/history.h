// history.h: a series in a store, of any length, and how it is cut into windows that fit in memory.
#pragma once

#include "base/option.h"
#include "series/rules.h"

typedef struct History {
    Series series;
    bool lacks_method;  // the store records none
    bool lacks_rollups; // its coarse archives do not reach the present

    // Gives an archive's points from `from` up to `until`. NULL if the series has them all.
    bool (*read)(struct History *history, size_t archive, int64_t from, int64_t until, Arena *arena, Points *points,
                 Error *err);
} History;

// What every source of series can do to them: OPTION_INLINE(Mine, shaping, shaping_options).
typedef struct {
    const char *name_prefix, *name_filter, *import_from, *import_until, *dst_schemas, *dst_aggregation;

    Regex *filter;
    int64_t from, until;
    Rules schemas, aggregation;
} Shaping;

extern const Option shaping_options[];

bool shaping_prepare(Shaping *shaping, const char **option,
                     Error *err); // after a failure, `option` is the one at fault
void shaping_release(Shaping *shaping);

// Adds the prefix to the metric's name. False if the filter leaves it out.
bool shaping_admits(const Shaping *shaping, Arena *arena, Value *metric);

// Unix seconds, RFC 3339, or a date, which is in UTC.
bool instant_parse(const char *text, int64_t *seconds, Error *err);

typedef struct {
    const Shaping *shaping;
    History *history;
    Archives converted; // none if the series keeps its own
    float x_files_factor;
    int64_t grid;      // windows end at multiples of this, so that none splits a bucket or a chunk
    int64_t next, end; // set `next` to where an earlier cutter's was, to go on from there
} Cutter;

Cutter cutter_start(const Shaping *shaping, History *history, Arena *arena);
static inline bool cutter_is_done(const Cutter *cutter) { return cutter->next >= cutter->end; }

// Packs the next window, unless it has no points, and counts it in the tally. The arena is for scratch.
bool cutter_next(Cutter *cutter, Arena *arena, Buf *out, Error *err);
