#include "series/compare.h"

#include "base/log.h"
#include "series/names.h"

#include <math.h>

enum { MAX_NAMED_SERIES = 20 };

static int64_t millis_of(Point point, bool keeps_millis)
{
    return (int64_t)point.time * 1000 + (keeps_millis ? point.nanos / 1000000 : 0);
}

// The step that a stored point seems to have, by its distance from its neighbours; zero if they show none.
static int64_t apparent_step(Points stored, size_t i)
{
    size_t middle = MAX(i, 1);
    if (middle + 1 >= stored.count)
        return 0;
    const Point *at = &stored.items[middle];
    int64_t before = at[0].time - at[-1].time, after = at[1].time - at[0].time, step = MIN(before, after);
    bool is_regular = step > 0 && step <= SECONDS_PER_DAY && MAX(before, after) % step == 0;
    return is_regular && stored.items[i].time % step == 0 ? step : 0;
}

static bool is_same(double a, double b) { return a == b || (isnan(a) && isnan(b)); }

typedef struct {
    Arena *arena;
    const Series *series;
    Points stored;
    bool keeps_millis;
    size_t next;         // the first stored point that is not before the one being compared
    const Point *agreed; // the last stored point that the series has too, and which therefore is no rollup
    Comparison result;
} Comparer;

static bool is_rolled_up(const Comparer *c, Point point, uint32_t width, bool has_same_time)
{
    if (!has_same_time && c->next == 0)
        return false;
    size_t i = has_same_time ? c->next : c->next - 1;
    int64_t step = &c->stored.items[i] == c->agreed ? 0 : apparent_step(c->stored, i);
    return step > width && point.time < c->stored.items[i].time + step;
}

// Whether the store's points break off within this one, as after an earlier import, while the series goes on past it.
static bool ends_within(const Comparer *c, Point point, uint32_t width, Points within)
{
    size_t after = c->next + within.count;
    int64_t end = (int64_t)point.time + width;
    return end <= c->series->last_second && (after == c->stored.count || c->stored.items[after].time >= end + width);
}

// False if something is amiss.
static bool compare_point(Comparer *c, const Point *point, uint32_t width)
{
    const Point *stored = c->stored.items;
    int64_t start = millis_of(*point, c->keeps_millis),
            end = start + (width > 1 || !c->keeps_millis ? width * 1000LL : 1);
    while (c->next < c->stored.count && millis_of(stored[c->next], true) < start)
        c->next++;
    Points within = {stored + c->next, 0};
    bool is_doubled = false;
    for (size_t i = c->next; i < c->stored.count && millis_of(stored[i], true) < end; i++, within.count++)
        is_doubled |= i > c->next && millis_of(stored[i], true) == millis_of(stored[i - 1], true);
    bool has_same_time = within.count == 1 && millis_of(*within.items, true) == start;

    Comparison *result = &c->result;
    if (is_doubled) {
        result->doubled++;
        return false;
    }
    if (has_same_time && is_same(within.items->value, point->value)) {
        c->agreed = within.items;
        return true;
    }
    if ((within.count == 0 || has_same_time) && is_rolled_up(c, *point, width, has_same_time)) {
        result->rolled_up++;
        return true;
    }
    if (within.count > 0 && !has_same_time &&
        fabs(points_combine(within, c->series->method) - point->value) <= 1e-9 * fabs(point->value))
        return true;
    result->different += within.count > 0;
    if (within.count > 0 && !has_same_time && !ends_within(c, *point, width, within))
        return false;
    result->replacements += within.count > 0;
    VEC_EACH (old, &within)
        VEC_PUSH_IN(c->arena, &result->outdated, *old);
    stretches_add(c->arena, &result->missing, (Points){point, 1}, width);
    result->missing_rows++;
    return false;
}

Comparison series_compare(Arena *arena, const Series *series, Points stored, bool keeps_millis)
{
    Stretches flat = series_flatten(arena, series);
    if (stored.count == 0)
        return (Comparison){flat, .missing_rows = series->rows,
                            .first_fault = flat.count ? flat.items->points.items->time : 0};
    Comparer c = {arena, series, stored, keeps_millis};
    VEC_EACH (stretch, &flat)
        for (size_t i = 0; i < stretch->points.count; i++)
            if ((keeps_millis || !point_is_superseded(stretch->points, i)) &&
                !compare_point(&c, &stretch->points.items[i], stretch->width) && c.result.first_fault == 0)
                c.result.first_fault = stretch->points.items[i].time;
    return c.result;
}

void comparison_count(const Comparison *c, const Series *series, bool is_verifying, Arena *arena)
{
    static _Atomic size_t named;
    size_t absent = c->missing_rows - c->replacements;
    series_tally.missing += absent;
    series_tally.different += c->different;
    series_tally.replaced += c->replacements;
    series_tally.rolled_up += c->rolled_up;
    series_tally.doubled += c->doubled;
    series_tally.present += series->rows - MIN(c->missing_rows, series->rows);
    if (!is_verifying || absent + c->different + c->doubled == 0 || named++ >= MAX_NAMED_SERIES)
        return;
    Buf when = {.arena = arena};
    timestamp_print(&when, (Timestamp){c->first_fault});
    log_warn(NULL, "%.*s: %zu points are missing, %zu different and %zu doubled, from %s on",
             STR_ARG(carbon_name(arena, series->metric)), absent, c->different, c->doubled, buf_text(&when));
}
