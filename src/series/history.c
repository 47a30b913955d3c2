#include "series/history.h"

#include "base/log.h"
#include "base/number.h"
#include "series/gorilla.h"
#include "series/names.h"
#include "series/resample.h"
#include "vrl/regex.h"

enum { WINDOW_POINTS = 100000 }; // of each archive
static const int64_t end_of_time = (int64_t)UINT32_MAX + 1;

bool instant_parse(const char *text, int64_t *seconds, Error *err)
{
    AUTO(buf_free) Buf midnight = {0};
    buf_format(&midnight, "%sT00:00:00Z", text);
    Timestamp time = {0};
    if (!number_parse_int(str_of(text), &time.seconds) && !timestamp_parse(str_of(text), &time) &&
        !timestamp_parse(buf_str(&midnight), &time))
        return fail(err, ERR_CONFIG, "%s is not a time such as 1700000000, 2023-11-14 or 2023-11-14T22:13:20Z",
                    quoted(str_of(text)).text);
    *seconds = time.seconds;
    return (*seconds >= 0 && *seconds <= end_of_time) ||
           fail(err, ERR_CONFIG, "%s is not between 1970 and 2106; a number counts seconds", quoted(str_of(text)).text);
}

bool shaping_prepare(Shaping *s, const char **option, Error *err)
{
    s->until = end_of_time;
    *option = "name_filter";
    if (s->name_filter && !(s->filter = regex_new_pcre(str_of(s->name_filter), err)))
        return false;
    *option = "import_from";
    if (s->import_from && !instant_parse(s->import_from, &s->from, err))
        return false;
    *option = "import_until";
    if (s->import_until && !instant_parse(s->import_until, &s->until, err))
        return false;
    if (s->until <= s->from)
        return fail(err, ERR_CONFIG, "the range ends before it starts");
    *option = "dst_schemas";
    if (s->dst_schemas && !rules_read(s->dst_schemas, RULES_SCHEMAS, &s->schemas, err))
        return false;
    *option = "dst_aggregation";
    return !s->dst_aggregation || rules_read(s->dst_aggregation, RULES_AGGREGATION, &s->aggregation, err);
}

void shaping_release(Shaping *shaping)
{
    regex_free(shaping->filter);
    rules_free(&shaping->schemas);
    rules_free(&shaping->aggregation);
}

bool shaping_admits(const Shaping *shaping, Arena *arena, Value *metric)
{
    Str prefix = str_of(shaping->name_prefix ? shaping->name_prefix : "");
    if (prefix.len > 0) {
        const char *first = metric_text(*metric, "namespace").len ? "namespace" : "name";
        Buf name = {.arena = arena};
        buf_add(&name, prefix);
        if (!str_ends_with(prefix, STR(".")) && !str_ends_with(prefix, STR("_")) && !str_ends_with(prefix, STR("-")))
            buf_add_char(&name, '.');
        buf_add(&name, metric_text(*metric, first));
        object_set(arena, metric->object, key_of(str_of(first)), value_string(buf_str(&name)));
    }
    return !shaping->filter || regex_test(shaping->filter, carbon_name(arena, *metric), &(Error){0}) == REGEX_HIT;
}

static void widen_grid(int64_t *grid, int64_t step)
{
    assert(*grid > 0 && step > 0);
    int64_t factor = step / time_gcd(*grid, step);
    *grid = factor > end_of_time / *grid ? end_of_time : *grid * factor;
}

Cutter cutter_start(const Shaping *shaping, History *history, Arena *arena)
{
    Series *series = &history->series;
    Cutter cutter = {shaping, history, .x_files_factor = series->x_files_factor, .grid = SECONDS_PER_DAY};
    Str name = carbon_name(arena, series->metric);
    const Rule *rule = history->lacks_method ? rules_match(&shaping->aggregation, name) : NULL;
    if (rule) {
        series->method = rule->method;
        cutter.x_files_factor = rule->x_files_factor;
    }
    static LogGate unmatched;
    if ((rule = rules_match(&shaping->schemas, name)))
        cutter.converted = rule->archives;
    else if (shaping->dst_schemas)
        log_gated(&unmatched, LOG_WARN, NULL, "no pattern of %s matches %s, which keeps its own archives",
                  shaping->dst_schemas, quoted(name).text);
    archives_end_at(&cutter.converted, series->last_second);

    const Archives *both[] = {&series->archives, &cutter.converted};
    for (size_t i = 0; i < COUNT(both); i++) {
        VEC_EACH (archive, both[i]) {
            widen_grid(&cutter.grid, archive->step);
            widen_grid(&cutter.grid, gorilla_span(archive));
        }
    }
    int64_t oldest = end_of_time;
    VEC_EACH (archive, &series->archives)
        oldest = MIN(oldest, archive->since);
    cutter.next = time_floor(MAX(oldest, shaping->from), cutter.grid);
    cutter.end = MIN((int64_t)series->last_second + 1, shaping->until);
    return cutter;
}

static int64_t limit_window(const Archives *archives, int64_t from, int64_t until)
{
    VEC_EACH (archive, archives)
        until = MIN(until, MAX(from, archive->since) + (int64_t)WINDOW_POINTS * archive->step);
    return until;
}

static void count_rows(Arena *arena, Series *window)
{
    Stretches flat = series_flatten(arena, window);
    window->rows = 0;
    VEC_EACH (stretch, &flat)
        window->rows += (uint32_t)stretch->points.count;
    if (window->rows == 0)
        return;
    const Points *last = &flat.items[flat.count - 1].points;
    uint32_t oldest = flat.items->points.items->time, newest = last->items[last->count - 1].time;
    if (series_tally.points == 0 || oldest < series_tally.oldest)
        series_tally.oldest = oldest;
    if (newest > series_tally.newest)
        series_tally.newest = newest;
    series_tally.points += window->rows;
}

bool cutter_next(Cutter *cutter, Arena *arena, Buf *out, Error *err)
{
    History *history = cutter->history;
    Series window = history->series;
    int64_t from = cutter->next;
    int64_t until = limit_window(&cutter->converted, from, limit_window(&window.archives, from, cutter->end));
    cutter->next = until = time_floor(until + cutter->grid - 1, cutter->grid);
    for (size_t i = 0; i < window.archives.count; i++) {
        Archive *archive = &window.archives.items[i];
        int64_t first = MAX(from, archive->since), end = MIN(until, (int64_t)window.last_second + 1);
        archive->points = points_between(archive->points, first, end);
        if (history->read && first < end && !history->read(history, i, first, end, arena, &archive->points, err))
            return false;
    }
    if (cutter->converted.count > 0)
        series_tally.thin_buckets += series_convert(arena, &window, &cutter->converted);
    else if (history->lacks_rollups)
        series_roll_up(arena, &window);
    if (cutter->shaping->from > from || cutter->shaping->until < until)
        series_trim(arena, &window, cutter->shaping->from, cutter->shaping->until);
    window.x_files_factor = cutter->x_files_factor;
    count_rows(arena, &window);
    if (window.rows > 0)
        series_pack(out, &window);
    return true;
}

const Option shaping_options[] = {
    OPTION(Shaping, name_prefix, OPT_TEXT, NULL,
           "Goes before each name, with a dot after it unless it ends in `.`, `_` or `-`.", .placeholder = "PREFIX"),
    OPTION(Shaping, name_filter, OPT_TEXT, NULL, "Take only the series whose name, with prefix and tags, matches.",
           .placeholder = "REGEX"),
    OPTION(Shaping, import_from, OPT_TEXT, NULL, "Take points from this time on: Unix seconds, a date or RFC 3339.",
           .placeholder = "TIME"),
    OPTION(Shaping, import_until, OPT_TEXT, NULL, "Take points before this time.", .placeholder = "TIME"),
    OPTION(Shaping, dst_schemas, OPT_TEXT, NULL, "Resample to the retentions of this storage-schemas.conf.",
           .placeholder = "FILE"),
    OPTION(Shaping, dst_aggregation, OPT_TEXT, NULL,
           "A storage-aggregation.conf, for series from a store that records no method. By default they are averaged.",
           .placeholder = "FILE"),
    {0},
};
