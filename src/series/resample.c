#include "series/resample.h"

#include <math.h>

typedef struct {
    Arena *arena;
    const Series *series;
    uint32_t split_above; // a bucket wider than this keeps the finer points that cover its end
    Points rest[MAX_ARCHIVES];
    Stretches out;
} Flattening;

void stretches_add(Arena *arena, Stretches *stretches, Points points, uint32_t width)
{
    assert(stretches->items || stretches->capacity == 0);
    Stretch *last = stretches->count ? &stretches->items[stretches->count - 1] : NULL;
    if (last && last->width == width && last->points.items + last->points.count == points.items)
        last->points.count += points.count;
    else
        VEC_PUSH_IN(arena, stretches, (Stretch){points, width});
}

static void put(Flattening *f, const Point *points, size_t count, uint32_t width)
{
    stretches_add(f->arena, &f->out, (Points){points, count}, width);
}

static const Point *take_before(Points *points, int64_t until, size_t *count)
{
    const Point *first = points->items;
    for (*count = 0; *count < points->count && first[*count].time < until;)
        ++*count;
    if (*count > 0)
        *points = (Points){first + *count, points->count - *count};
    return first;
}

static bool has_finer(const Flattening *f, size_t level, int64_t until)
{
    for (size_t i = 0; i < level; i++)
        if (f->rest[i].count > 0 && f->rest[i].items->time < until)
            return true;
    return false;
}

static void flatten_before(Flattening *f, size_t level, int64_t until);

// The bucket began before the finer archive did, so the finer points in it tell only of its end.
static void put_seam(Flattening *f, size_t level, const Point *bucket)
{
    const Archive *archive = &f->series->archives.items[level];
    Stretches before = f->out;
    f->out = (Stretches){0};
    flatten_before(f, level - 1, (int64_t)bucket->time + archive->step);
    Stretches finer = f->out;
    f->out = before;
    if (archive->step <= f->split_above) {
        put(f, bucket, 1, archive->step);
        return;
    }
    Point *start = memcpy(ARENA_NEW(f->arena, Point), bucket, sizeof(Point));
    put(f, start, 1, archive[-1].since - bucket->time);
    VEC_EACH (stretch, &finer) {
        put(f, stretch->points.items, stretch->points.count, stretch->width);
        if (f->series->method == METHOD_SUM)
            VEC_EACH (point, &stretch->points)
                start->value -= point->value;
    }
}

static void flatten_before(Flattening *f, size_t level, int64_t until)
{
    const Archive *archive = &f->series->archives.items[level];
    size_t count;
    const Point *points = take_before(&f->rest[level], until, &count);
    if (level == 0 && count > 0)
        put(f, points, count, archive->step);
    if (level == 0)
        return;
    for (size_t i = 0; i < count; i++) {
        if (has_finer(f, level, points[i].time))
            flatten_before(f, level - 1, points[i].time);
        if (!has_finer(f, level, (int64_t)points[i].time + archive->step))
            put(f, &points[i], 1, archive->step);
        else if (points[i].time < archive[-1].since)
            put_seam(f, level, &points[i]);
    }
    flatten_before(f, level - 1, until);
}

static Stretches flatten(Arena *arena, const Series *series, size_t archive_count, uint32_t split_above)
{
    Flattening f = {arena, series, split_above};
    for (size_t i = 0; i < archive_count; i++)
        f.rest[i] = series->archives.items[i].points;
    flatten_before(&f, archive_count - 1, INT64_MAX);
    return f.out;
}

Stretches series_flatten(Arena *arena, const Series *series)
{
    return flatten(arena, series, series->archives.count, UINT32_MAX);
}

// The bucket being filled. Weights are relative to the first point's, so that equal points give the plain mean exactly.
typedef struct {
    Arena *arena;
    const Series *series;
    uint32_t step;
    int64_t time, known_seconds;
    double value, weight, unit_seconds;
    PointList out;
    size_t thin_buckets;
} Binning;

static void close_bucket(Binning *b)
{
    Method method = b->series->method;
    if (b->known_seconds == 0)
        return;
    if (method == METHOD_AVERAGE)
        b->value /= b->weight;
    else if (method == METHOD_AVG_ZERO)
        b->value /= b->step / b->unit_seconds;
    if (method == METHOD_SUM || (float)((double)b->known_seconds / b->step) >= b->series->x_files_factor)
        VEC_PUSH_IN(b->arena, &b->out, (Point){(uint32_t)b->time, 0, b->value});
    else
        b->thin_buckets++;
    b->known_seconds = 0;
}

static double combine(Method method, double so_far, double next, double weight)
{
    switch (method) {
    case METHOD_AVERAGE:
    case METHOD_AVG_ZERO: return so_far + next * weight;
    case METHOD_SUM: return so_far + next;
    case METHOD_LAST: return next;
    case METHOD_MAX: return next > so_far ? next : so_far;
    case METHOD_MIN: return next < so_far ? next : so_far;
    case METHOD_ABSMAX: return fabs(next) > fabs(so_far) ? next : so_far;
    case METHOD_ABSMIN: return fabs(next) < fabs(so_far) ? next : so_far;
    case METHOD_FIRST: break;
    }
    return so_far;
}

double points_combine(Points points, Method method)
{
    double value = points.items->value;
    for (size_t i = 1; i < points.count; i++)
        value = combine(method, value, points.items[i].value, 1);
    return method == METHOD_AVERAGE || method == METHOD_AVG_ZERO ? value / (double)points.count : value;
}

static void add_to_bucket(Binning *b, int64_t time, double value, int64_t seconds)
{
    if (time != b->time)
        close_bucket(b);
    if (b->known_seconds == 0) {
        b->time = time;
        b->value = value;
        b->weight = 1;
        b->unit_seconds = (double)seconds;
    } else {
        double weight = (double)seconds / b->unit_seconds;
        b->value = combine(b->series->method, b->value, value, weight);
        b->weight += weight;
    }
    b->known_seconds += seconds;
}

// A point that spans several buckets is repeated in each; a sum is shared out among them.
static void bin(Binning *b, Stretches flat, int64_t since)
{
    VEC_EACH (stretch, &flat) {
        VEC_EACH (point, &stretch->points) {
            int64_t start = point->time, end = MIN(start + stretch->width, (int64_t)UINT32_MAX);
            int64_t time = start >= b->time && start < b->time + b->step ? b->time : time_floor(start, b->step);
            for (time = MAX(time, since); time < end; time += b->step) {
                int64_t seconds = MIN(end, time + b->step) - MAX(start, time);
                bool is_shared = b->series->method == METHOD_SUM && seconds < stretch->width;
                add_to_bucket(b, time, is_shared ? point->value * (double)seconds / stretch->width : point->value,
                              seconds);
            }
        }
    }
    close_bucket(b);
}

static Points merge(Arena *arena, Points preferred, Points others)
{
    if (others.count == 0)
        return preferred;
    Point *all = arena_alloc(arena, (preferred.count + others.count) * sizeof(Point));
    size_t count = 0, other = 0;
    VEC_EACH (point, &preferred) {
        for (; other < others.count && others.items[other].time <= point->time; other++)
            if (others.items[other].time < point->time)
                all[count++] = others.items[other];
        all[count++] = *point;
    }
    while (other < others.count)
        all[count++] = others.items[other++];
    return (Points){all, count};
}

void series_roll_up(Arena *arena, Series *series)
{
    for (size_t i = 1; i < series->archives.count; i++) {
        Archive *archive = &series->archives.items[i];
        Binning b = {arena, series, archive->step};
        int64_t first_whole = time_floor((int64_t)archive[-1].since + archive->step - 1, archive->step);
        bin(&b, flatten(arena, series, i, UINT32_MAX), first_whole);
        archive->points = merge(arena, archive->points, points_of(&b.out));
    }
}

size_t series_convert(Arena *arena, Series *series, const Archives *to)
{
    Archives converted = *to;
    size_t thin_buckets = 0;
    VEC_EACH (archive, &converted) {
        Binning b = {arena, series, archive->step};
        bin(&b, flatten(arena, series, series->archives.count, archive->step), archive->since);
        archive->points = points_of(&b.out);
        thin_buckets += b.thin_buckets;
        // What Graphite shows at this very step stays as it is. But its sums lack the buckets that it found too thin.
        VEC_EACH (same, &series->archives)
            if (same->step == archive->step && series->method != METHOD_SUM)
                archive->points =
                    merge(arena, points_between(same->points, archive->since, INT64_MAX), archive->points);
    }
    series->archives = converted;
    return thin_buckets;
}

// A bound that falls within a point's seconds moves to their end.
static int64_t snap(Stretches flat, int64_t bound)
{
    VEC_EACH (stretch, &flat) {
        Points across = points_between(stretch->points, bound - stretch->width + 1, bound);
        if (across.count > 0)
            return (int64_t)across.items->time + stretch->width;
    }
    return bound;
}

void series_trim(Arena *arena, Series *series, int64_t from, int64_t until)
{
    Stretches flat = series_flatten(arena, series);
    from = snap(flat, from);
    until = snap(flat, until);
    VEC_EACH (archive, &series->archives)
        archive->points = points_between(archive->points, from, until - archive->step + 1);
}
