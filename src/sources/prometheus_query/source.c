#include "sources/prometheus_query/query.h"

#include "base/log.h"
#include "base/wire.h"
#include "codec/json.h"
#include "codec/scan.h"
#include "pipeline/graph.h"

enum { POSITION_VERSION = 1, FIRST_REACH_MS = 3600000, MAX_STEP_DAYS = 366, MAX_SLEEP_MS = 10000 };
#define POSITION_KEY STR("next")

bool prom_parse_time(const char *text, bool is_start, int64_t *seconds, Error *err)
{
    Timestamp time;
    if (!timestamp_parse(str_trim(str_of(text)), &time) || time.seconds < 0 || time.seconds >= UINT32_MAX)
        return fail(err, ERR_CONFIG,
                    "expected a time from 1970 to 2105 with its zone, such as 2026-01-02T15:04:00Z, not %s",
                    quoted(str_of(text)).text);
    *seconds = time.seconds + (is_start && time.nanos > 0);
    return true;
}

static bool depends_on_range(Str promql)
{
    for (Str skipped; scan_before_any(&promql, "@#\"'`"), promql.len > 0;) {
        char mark = scan_bytes(&promql, 1).ptr[0];
        if (mark == '#' || mark == '`')
            scan_through(&promql, mark == '#' ? '\n' : mark, &skipped);
        else if (mark != '@')
            scan_through_unescaped(&promql, mark, &skipped);
        else if (scan_while(&promql, is_white), scan_while(&promql, is_letter).len > 0)
            return true;
    }
    return false;
}

static bool prepare_queries(const PromQuery *query, Setup *setup)
{
    bool ok = query->queries.count > 0 || setup_fail(setup, "queries", "there are none");
    VEC_EACH (each, &query->queries) {
        const char *option = arena_format(setup->arena, "queries.%s", each->name);
        if (!*each->name || str_trim(str_of(each->value)).len == 0)
            ok = setup_fail(setup, option, "expected a metric's name and a query");
        else if (depends_on_range(str_of(each->value)))
            ok = setup_fail(setup, option,
                            "with `@ start()` or `@ end()`, a value would depend on how the range is split");
    }
    return ok;
}

// Sources of this type fetch side by side, so they share what one would use.
static size_t count_peers(const Setup *setup)
{
    size_t count = 0;
    VEC_EACH (node, setup->graph->config->sources)
        count += node_equal(node_get(*node, "type"), node_get(setup->node, "type"));
    return MAX(count, 1);
}

static bool query_prepare(void *self, Setup *setup)
{
    PromQuery *query = self;
    Error err;
    query->id = setup->id;
    query->from = query->until = query->resume_by = NO_TIME;
    query->max_step_bytes = setup->globals->memory_bytes;
    query->window_bytes = MAX(MIN(query->max_step_bytes / 16, 12 * MIB) / count_peers(setup), MIB);
    proxy_inherit(&query->server.proxy, &setup->globals->proxy);
    if (!prom_check(&query->server, setup->arena, &err))
        return setup_fail(setup, "endpoint", "%s", err.text);
    if (query->step_ms % 1000 != 0 || query->step_ms / 1000 > MAX_STEP_DAYS * (int64_t)SECONDS_PER_DAY)
        return setup_fail(setup, "step", "expected whole seconds, up to a year");
    if (query->from_text && !prom_parse_time(query->from_text, true, &query->from, &err))
        return setup_fail(setup, "from", "%s", err.text);
    if (query->until_text && !prom_parse_time(query->until_text, false, &query->until, &err))
        return setup_fail(setup, "until", "%s", err.text);
    if (query->from > query->until || (query->refresh && query->from == NO_TIME))
        return setup_fail(setup, query->until_text ? "until" : "refresh",
                          "this needs a `from` that comes before the end");
    return prepare_queries(query, setup);
}

static void read_position(void *context, Str key, Str value)
{
    Wire in = {value};
    if (str_eq(key, POSITION_KEY) && wire_u8(&in) == POSITION_VERSION)
        *(int64_t *)context = (int64_t)wire_u64(&in);
}

int64_t prom_first_start(const PromQuery *query)
{
    int64_t reach_ms = MAX(FIRST_REACH_MS, query->delay_ms + query->step_ms);
    return MAX(timestamp_now().seconds - reach_ms / 1000, 0);
}

static int64_t find_start(const PromQuery *query, Source *source)
{
    if (query->from != NO_TIME)
        return query->from;
    int64_t saved = NO_TIME;
    source_positions(source, read_position, &saved);
    int64_t start = MIN(saved, query->resume_by);
    return start == NO_TIME ? prom_first_start(query) : start;
}

typedef struct {
    PromQuery *query;
    Source *source;
    Walk walk;
    bool *has_given; // by query
    bool has_given_any, has_named_silent;
} Reader;

static Quoted time_text(int64_t seconds) { return json_excerpt(value_timestamp((Timestamp){seconds})); }

// A range that is past the server's retention looks just like an empty one, and the store may have the only copy. So
// a refresh starts at the first sample.
static const TimeRange *range_of(Reader *reader, const Window *window, Arena *arena)
{
    const PromQuery *query = reader->query;
    TimeRange *range = ARENA_NEW(arena, TimeRange);
    *range = (TimeRange){window->grid.from, MIN(reader->walk.next - 1, query->until),
                         .spares_fuller = !query->refresh || (!reader->has_given_any && window->series.count == 0)};
    if (query->refresh && !reader->has_given_any && window->series.count > 0) {
        range->from = NO_TIME;
        VEC_EACH (series, &window->series)
            range->from = MIN(range->from, series->first);
        if (range->from - query->from < window->grid.step_secs)
            range->from = query->from;
        else
            log_warn(query->id, "the server has nothing before %s, so what is stored from before then is kept",
                     time_text(range->from).text);
    }
    return range;
}

static void fill_batch(Reader *reader, const Window *window, Batch *batch)
{
    PromQuery *query = reader->query;
    batch->replaces = range_of(reader, window, &batch->arena);
    size_t at = 0;
    VEC_EACH (series, &window->series) {
        batch_add(batch, (Event){series_to_value(&batch->arena, series), .type = EVENT_LOG});
        while (query->queries.items[at].name != series->metric.ptr)
            at++;
        reader->has_given[at] = reader->has_given_any = true;
    }
    if (query->until == NO_TIME) {
        Buf position = {.arena = &batch->arena};
        wire_put_u8(&position, POSITION_VERSION);
        wire_put_u64(&position, (uint64_t)grid_time(window->grid, window->grid.steps - 1) + 1);
        batch_set_position(batch, POSITION_KEY, buf_str(&position));
    }
    query->samples += window->samples;
    query->next_time = reader->walk.next;
}

static void name_silent_queries(Reader *reader, int64_t start)
{
    const PromQuery *query = reader->query;
    for (size_t i = 0; !reader->has_named_silent && i < query->queries.count; i++)
        if (!reader->has_given[i])
            log_warn(query->id, "the query for %s returned nothing from %s on: %s",
                     quoted(str_of(query->queries.items[i].name)).text, time_text(start).text,
                     quoted(str_of(query->queries.items[i].value)).text);
    reader->has_named_silent = true;
}

static bool read_window(Reader *reader, int64_t until, Error *err)
{
    Batch *batch = source_acquire(reader->source);
    Window window;
    bool ok = walk_fetch(&reader->walk, until, &batch->arena, &window, err);
    if (ok)
        fill_batch(reader, &window, batch);
    source_submit(reader->source, batch);
    return ok || walk_retry(&reader->walk, reader->query->until == NO_TIME, err) || cancel_fired(reader->walk.cancel);
}

static bool query_run(void *self, Source *source, Error *err)
{
    PromQuery *query = self;
    source_set_subject(source, query->server.identity);
    int64_t start = find_start(query, source);
    AUTO(mem_free) bool *has_given = mem_alloc(query->queries.count);
    Reader reader = {query, source, walk_start(query, start, source_cancel(source)), has_given};
    bool ok = true, has_waited = false;
    if (reader.walk.next > query->until)
        log_warn(query->id, "no multiple of the step lies between %s and %s", time_text(start).text,
                 time_text(query->until).text);
    while (ok && reader.walk.next <= query->until && source_wait(source, NULL, 0, 0)) {
        Timestamp now = timestamp_now();
        int64_t settled_ms = now.seconds * 1000 + now.nanos / 1000000 - query->delay_ms;
        if (reader.walk.next * 1000 <= settled_ms) {
            ok = read_window(&reader, MIN(settled_ms / 1000, query->until), err);
            continue;
        }
        if (reader.walk.windows > 0)
            name_silent_queries(&reader, start);
        if (!has_waited)
            log_info(query->id, "up to date; each further step is fetched when it is %g s old",
                     (double)query->delay_ms / 1000);
        has_waited = true;
        source_wait(source, NULL, 0, MIN(reader.walk.next * 1000 - settled_ms, MAX_SLEEP_MS));
    }
    if (reader.walk.windows > 0 && reader.walk.next > query->until)
        name_silent_queries(&reader, start);
    walk_end(&reader.walk);
    return ok;
}

static const Option options[] = {
    OPTION_INLINE(PromQuery, server, prom_server_options),
    OPTION(PromQuery, queries, OPT_TEXT_MAP, NULL, "PromQL, under the name that its samples get as `metric`.",
           .required = true),
    OPTION_NAMED("step", PromQuery, step_ms, OPT_DURATION, "1m", "The queries are evaluated at each multiple of this.",
                 .positive = true),
    OPTION_NAMED("delay", PromQuery, delay_ms, OPT_DURATION, "1m", "How old a step must be, so that late data is in."),
    OPTION_NAMED("from", PromQuery, from_text, OPT_TEXT, NULL,
                 "Start at this time, and not where the last run stopped or else an hour ago."),
    OPTION_NAMED("until", PromQuery, until_text, OPT_TEXT, NULL, "End at this time, which is included."),
    OPTION(PromQuery, refresh, OPT_BOOL, "false", "Replace what a cube holds for the range, however full it is."),
    OPTION_NAMED("retry_for", PromQuery, retry_ms, OPT_DURATION, "1m",
                 "With `until`: how long a failed query is tried again. Without, there is no limit."),
    {0},
};

const SourceType prometheus_query_source = {
    .component =
        {
            .kind = COMPONENT_SOURCE,
            .name = "prometheus_query",
            .help = "Evaluate PromQL on a grid of steps, for a cube. Each log is a stretch of one series.",
            .size = sizeof(PromQuery),
            .options = options,
            .gives = EVENT_LOG,
            .prepare = query_prepare,
        },
    .run = query_run,
};
