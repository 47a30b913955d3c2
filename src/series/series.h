// series.h: one metric's points over a stretch of time, as they travel from store to store.
//
// An event for each point would cost ten times what reading and storing it does. So a series travels whole, as one
// metric event with the field `series` in place of a value, through components that set `takes_series`. A long one is
// cut into windows of time, each with all of its archives.
#pragma once

#include "base/vec.h"
#include "base/wire.h"
#include "event/event.h"

// Packed, so that points can be read where they lie in a batch or a block.
typedef struct __attribute__((packed)) {
    uint32_t time, nanos;
    double value;
} Point;

// Oldest first.
typedef struct {
    const Point *items;
    size_t count;
} Points;

typedef VEC(Point) PointList;

static inline Points points_of(const PointList *list) { return (Points){list->items, list->count}; }
Points points_between(Points points, int64_t from, int64_t until); // `until` is left out
void points_sort(PointList *list);

// For stores that count in seconds, where the last point of a second wins.
static inline bool point_is_superseded(Points points, size_t i)
{
    return i + 1 < points.count && points.items[i + 1].time == points.items[i].time;
}

// How a finer archive's points become a coarser one's. The first eight have Whisper's numbers.
typedef enum {
    METHOD_AVERAGE = 1,
    METHOD_SUM,
    METHOD_LAST,
    METHOD_MAX,
    METHOD_MIN,
    METHOD_AVG_ZERO,
    METHOD_ABSMAX,
    METHOD_ABSMIN,
    METHOD_FIRST,
} Method;

// A point at T, a multiple of the step, stands for [T, T + step).
typedef struct {
    uint32_t step, slots;
    uint32_t since;      // it knows nothing of earlier times
    uint32_t chunk_span; // in seconds; zero unless a schema chose one
    Points points;
} Archive;

enum { MAX_ARCHIVES = 16 };

// Finest first. Each step divides the next, and they overlap in time.
typedef struct {
    Archive items[MAX_ARCHIVES];
    size_t count;
} Archives;

static inline int64_t time_floor(int64_t time, int64_t step) { return time - time % step; }
static inline int64_t time_gcd(int64_t a, int64_t b) { return b == 0 ? a : time_gcd(b, a % b); }

// Of an archive that is not yet checked, any length beyond 32 bits counts as the first such.
static inline int64_t archive_retention(const Archive *archive)
{
    return (int64_t)MIN((uint64_t)archive->step * archive->slots, (uint64_t)UINT32_MAX + 1);
}

void archives_end_at(Archives *archives, int64_t time); // sets each `since`, so that the last slot holds this time

// Whisper's rules for a list of archives. Errors are ERR_DATA.
bool archives_check(const Archives *archives, Error *err);

typedef struct {
    Value metric; // an object with `name` and `kind`, and maybe `namespace` and `tags`
    Method method;
    float x_files_factor; // the share of a coarse bucket that must be known
    uint32_t last_second; // that the whole series covers, in this window or a later one
    uint32_t rows;        // its points in this window, each instant counted once
    Archives archives;
} Series;

// A stored format. What is unpacked borrows from the input; malformed bytes set in->failed.
void series_pack(Buf *out, const Series *series);
Series series_unpack(Arena *arena, Wire *in);

Event series_event(Arena *arena, Value metric, Str packed);
bool series_of_event(Arena *arena, const Event *event, Series *series); // false for an ordinary metric

Value metric_at(Arena *arena, Value metric, Point point); // as a gauge

// What the sources and sinks of series in this process have done, for a command to show.
typedef struct {
    _Atomic double share_read, share_resumed; // of the source's work, from 0 to 1
    _Atomic uint64_t series, points, dropped, damaged, future_points, thin_buckets;
    _Atomic uint32_t oldest, newest;

    _Atomic uint64_t settled; // points that a sink has finished with
    _Atomic uint64_t present; // those that the store had, or had an equivalent of
    _Atomic uint64_t missing, different, doubled, replaced, rolled_up; // as compare.h has them
} SeriesTally;

extern SeriesTally series_tally;
