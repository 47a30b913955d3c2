// The clickhouse_series source. A table records no steps, so each series' archives are worked out from its times.
#include "base/log.h"
#include "clickhouse/link.h"
#include "clickhouse/sql.h"
#include "series/table.h"
#include "sources/series/reader.h"

enum { FETCH_ROWS = 250000, FETCH_SERIES = 1000, TIMEOUT_MS = 600000, ATTEMPTS = 6, MIN_ARCHIVE_POINTS = 8 };

typedef struct {
    ReaderOptions reading;
    ServerOptions server;
    const char *database, *table;
    Layout layout;
    Endpoint endpoint;
    const Globals *globals;
} TableSource;

typedef struct {
    Reader reader;
    Client *client;
    SeriesTable table;
    uint64_t rows, rows_done;
} Scan;

// A server that is restarting gets half a minute. After that the run fails, and the next one goes on from here.
static bool may_try_again(Scan *scan, const Failure *failure, size_t *attempts, Error *err)
{
    *err = failure->error;
    err->kind = ERR_FATAL;
    if (++*attempts == ATTEMPTS || cancel_fired(source_cancel(scan->reader.source)))
        return false;
    log_warn(source_id(scan->reader.source), "%s; trying again", err->text);
    return source_wait(scan->reader.source, NULL, 0, 500 << *attempts);
}

static bool fetch(Scan *scan, StoredList wanted, Arena *arena, Error *err)
{
    Failure failure;
    for (size_t attempts = 0; !series_table_fetch(scan->client, &scan->table, wanted, true, arena, &failure);)
        if (!may_try_again(scan, &failure, &attempts, err))
            return false;
    return true;
}

// Older points are coarser. So, oldest first, an archive ends where a time is no multiple of its step.
typedef struct {
    Archives coarsest_first;
    size_t points; // in the last of them
    int64_t previous;
} Steps;

static void steps_add(Steps *steps, Points points)
{
    Archives *archives = &steps->coarsest_first;
    VEC_EACH (point, &points) {
        if (archives->count == 0)
            archives->items[archives->count++] = (Archive){SECONDS_PER_DAY, .since = point->time};
        Archive *last = &archives->items[archives->count - 1];
        uint32_t step = (uint32_t)time_gcd(point->nanos ? 1 : point->time, last->step);
        if (step < last->step && steps->points >= MIN_ARCHIVE_POINTS) { // fewer may be aligned by chance
            archives->items[archives->count++] =
                (Archive){step, .since = (uint32_t)time_floor(point->time, last->step)};
            steps->points = 0;
        } else {
            last->step = step;
        }
        steps->points++;
        steps->previous = point->time;
    }
}

// The coarsest archive gets a day more than it needs, so that Graphite still shows all of it for a while.
static void steps_finish(const Steps *steps, Series *series)
{
    const Archives *found = &steps->coarsest_first;
    for (size_t i = found->count; i-- > 0;) {
        Archive archive = found->items[i];
        int64_t seconds = time_floor(steps->previous, archive.step) - archive.since + archive.step;
        seconds = i > 0 ? MAX(seconds, found->items[i - 1].step) : seconds + SECONDS_PER_DAY;
        archive.slots = (uint32_t)(seconds / archive.step);
        series->archives.items[series->archives.count++] = archive;
    }
    series->last_second = (uint32_t)MIN(steps->previous + series->archives.items->step - 1, (int64_t)UINT32_MAX);
}

typedef struct {
    History history;
    Scan *scan;
    StoredSeries stored; // has its points, unless there are too many
} TableHistory;

static bool read_range(TableHistory *h, int64_t from, int64_t until, Arena *arena, Points *points, Error *err)
{
    StoredSeries part = {h->stored.key, h->stored.metric, from, until - 1, .points = h->stored.points};
    if (h->stored.rows > FETCH_ROWS && from < until && !fetch(h->scan, (StoredList){&part, 1}, arena, err))
        return false;
    *points = points_between(part.points, from, until);
    return true;
}

static bool read_archive(History *history, size_t index, int64_t from, int64_t until, Arena *arena, Points *points,
                         Error *err)
{
    int64_t end = index > 0 ? MIN(until, history->series.archives.items[index - 1].since) : until;
    return read_range((TableHistory *)history, from, end, arena, points, err);
}

static bool add_series(Scan *scan, const StoredSeries *stored, Value metric, Error *err)
{
    TableHistory h = {
        {{metric, METHOD_AVERAGE}, .lacks_method = true, .lacks_rollups = true, read_archive}, scan, *stored};
    AUTO(arena_free) Arena arena = {0};
    Steps steps = {0};
    int64_t page = stored->rows > FETCH_ROWS ? 2 * FETCH_ROWS : UINT32_MAX;
    for (int64_t from = stored->first; from <= stored->last; from += page, arena_reset(&arena)) {
        Points points;
        if (!read_range(&h, from, from + page, &arena, &points, err))
            return false;
        steps_add(&steps, points);
    }
    if (steps.coarsest_first.count == 0)
        return true;
    steps_finish(&steps, &h.history.series);
    return reader_add(&scan->reader, stored->key, &h.history, err);
}

// Takes series from the front of the list, as many as one query should fetch, and reads them.
static bool read_some(Scan *scan, StoredList *list, Error *err)
{
    AUTO(arena_free) Arena arena = {0};
    StoredList wanted = {0};
    VEC(Value) metrics = {0};
    uint64_t rows = 0;
    for (; list->count > 0 && wanted.count < FETCH_SERIES && (rows == 0 || rows + list->items->rows <= FETCH_ROWS);
         list->items++, list->count--) {
        Value metric = value_object(object_copy(&arena, list->items->metric.object, 0));
        scan->rows_done += list->items->rows;
        if (reader_has_passed(&scan->reader, list->items->key) ||
            !shaping_admits(&scan->reader.options->shaping, &arena, &metric))
            continue;
        rows += list->items->rows;
        VEC_PUSH_IN(&arena, &wanted, *list->items);
        VEC_PUSH_IN(&arena, &metrics, metric);
    }
    if (rows > 0 && rows <= FETCH_ROWS && !fetch(scan, wanted, &arena, err))
        return false;
    for (size_t i = 0; i < wanted.count && !scan->reader.is_stopping; i++)
        if (!add_series(scan, &wanted.items[i], metrics.items[i], err))
            return false;
    series_tally.share_read = (double)scan->rows_done / (double)MAX(MAX(scan->rows, scan->rows_done), 1);
    return true;
}

static bool read_table(Scan *scan, Error *err)
{
    Reader *reader = &scan->reader;
    AUTO(arena_free) Arena arena = {0};
    AUTO(buf_free) Buf after = {0};
    // A prefix of a key comes before it, so the series that was under way is listed again.
    buf_add(&after, str_take(buf_str(&reader->key), reader->key.len - 1));
    Failure failure;
    if (!series_table_count(scan->client, &scan->table, buf_str(&after), &scan->rows, &failure))
        return fail(err, ERR_FATAL, "%s", failure.error.text);
    for (; !reader->is_stopping && !reader->is_complete; arena_reset(&arena)) {
        StoredList list;
        for (size_t attempts = 0;
             !series_table_list(scan->client, &scan->table, buf_str(&after), &arena, &list, &failure);)
            if (!may_try_again(scan, &failure, &attempts, err))
                return false;
        reader->is_complete = list.count == 0;
        after.len = 0;
        buf_add(&after, list.count ? list.items[list.count - 1].key : STR(""));
        while (list.count > 0 && !reader->is_stopping)
            if (!read_some(scan, &list, err))
                return false;
    }
    return true;
}

static bool has_series(void *store, Str key)
{
    Scan *scan = store;
    AUTO(arena_free) Arena arena = {0};
    StoredList list;
    Failure failure;
    Error err;
    for (size_t attempts = 0;
         !series_table_list(scan->client, &scan->table, str_take(key, key.len - 1), &arena, &list, &failure);)
        if (!may_try_again(scan, &failure, &attempts, &err))
            return false;
    VEC_EACH (series, &list)
        if (str_eq(series->key, key))
            return true;
    return false;
}

static bool table_run(void *self, Source *source, Error *err)
{
    const TableSource *t = self;
    AUTO(link_close) Link link;
    if (!link_open(&link, &t->endpoint, t->globals->data_dir, t->globals->embedded.memory_bytes, TIMEOUT_MS,
                   source_cancel(source), err))
        return false;
    AUTO(arena_free) Arena arena = {0};
    TableName name = {str_of(t->database), str_of(t->table)};
    Buf printed = {.arena = &arena};
    sql_table(&printed, name.database, name.table);
    Scan scan = {.client = link.client};
    Failure failure;
    AUTO(schema_release) Schema *schema = schema_fetch(scan.client, name, &failure);
    bool ok = schema ? series_table_open(&arena, t->layout, buf_str(&printed), schema, &scan.table, err)
                     : fail(err, ERR_FATAL, "%s: %s", buf_text(&printed), failure.error.text);
    if (ok) {
        const char *path = t->endpoint.path ? t->endpoint.path : "/";
        reader_begin(&scan.reader, &t->reading, source,
                     arena_format(&arena, "%s%s%s", t->endpoint.shown, path, buf_text(&printed)), has_series, &scan);
        ok = read_table(&scan, err);
        reader_end(&scan.reader);
    }
    return ok || cancel_fired(source_cancel(source)) || fail_in(err, "%s", t->endpoint.shown);
}

static bool table_prepare(void *self, Setup *setup)
{
    TableSource *t = self;
    Error err;
    Endpoints endpoints;
    if (!server_options_endpoints(&t->server, &setup->globals->proxy, setup->arena, &endpoints, &err))
        return setup_fail(setup, "endpoint", "%s", err.text);
    t->endpoint = endpoint_copy(endpoints.items);
    t->globals = setup->globals;
    t->database = t->database ? t->database : t->endpoint.database ? t->endpoint.database : "default";
    t->table = t->table ? t->table : layout_word(t->layout);
    return reader_prepare(self, setup);
}

static const Option options[] = {
    OPTION_INLINE(TableSource, server, server_options),
    OPTION(TableSource, database, OPT_TEXT, NULL, "By default the URL's, else `default`."),
    LAYOUT_OPTION(TableSource),
    OPTION(TableSource, table, OPT_TEXT, NULL, TABLE_HELP),
    OPTION_INLINE(TableSource, reading, reader_options),
    {0},
};

const SourceType clickhouse_series_source = {
    .component = {.kind = COMPONENT_SOURCE,
                  .name = "clickhouse_series",
                  .help = "Read the series of a ClickHouse table, once.",
                  .size = sizeof(TableSource),
                  .options = options,
                  .gives = EVENT_METRIC,
                  .prepare = table_prepare,
                  .release = reader_release},
    .run = table_run,
    .decode = reader_decode,
};
