#include "sources/prometheus_query/query.h"

#include "base/log.h"
#include "base/number.h"
#include "codec/json.h"

#include <inttypes.h>

enum {
    FIRST_STEPS = 4,
    MAX_STEPS = 11000, // Prometheus's limit, which cannot be raised
    MAX_GROWTH = 32,
    MAX_WINDOW_DAYS = 90, // a table may have a partition for each day, and an insert may touch 100
    RAISE_CEILING_EVERY = 16,
    FIRST_BACKOFF_MS = 250,
    MAX_BACKOFF_MS = 15000,
};

static size_t most_steps(const PromQuery *query)
{
    return (size_t)MIN(MAX_WINDOW_DAYS * (int64_t)SECONDS_PER_DAY * 1000 / query->step_ms + 1, MAX_STEPS);
}

Walk walk_start(const PromQuery *query, int64_t from, const Cancel *cancel)
{
    int64_t step = query->step_ms / 1000;
    return (Walk){query,       cancel,           prom_open(&query->server, cancel), (from + step - 1) / step * step,
                  FIRST_STEPS, most_steps(query)};
}

void walk_end(Walk *walk) { prom_close(&walk->client); }

typedef struct {
    PromCall call;
    Matrix *matrix;
    Arena *arena;
    size_t max_bytes;
} Reply;

static bool reply_take(void *context, Str bytes, Error *err)
{
    Reply *reply = context;
    if (!matrix_take(reply->matrix, bytes, err))
        return false;
    reply->call.may_be_too_large = arena_used(reply->arena) > reply->max_bytes;
    return !reply->call.may_be_too_large ||
           fail(err, ERR_FATAL, "the series of one step take more than `memory_bytes`, %s; aggregate them, or raise it",
                number_as_bytes(reply->max_bytes).text);
}

static bool reply_finish(void *context, Str *rest, Error *err)
{
    return matrix_finish(((Reply *)context)->matrix, rest, err);
}

typedef struct {
    uint64_t hash;
    const Series *series;
} Identity;

static int by_hash(const void *a, const void *b)
{
    uint64_t left = ((const Identity *)a)->hash, right = ((const Identity *)b)->hash;
    return (left > right) - (left < right);
}

static bool share_a_step(const Series *a, const Series *b)
{
    int64_t shift = (a->first - b->first) / a->step_secs;
    for (int64_t i = MAX(-shift, 0); i < a->values.len && i + shift < b->values.len; i++)
        if (array_items(a->values)[i].kind != VALUE_NULL && array_items(b->values)[i + shift].kind != VALUE_NULL)
            return true;
    return false;
}

static bool check_distinct(const Series *series, size_t count, Error *err)
{
    // The server's series are distinct, so only those of different names can meet.
    size_t namesakes = 0;
    while (namesakes < count && str_eq(as_str(series[namesakes].name), as_str(series->name)))
        namesakes++;
    if (namesakes == count)
        return true;
    AUTO(mem_free) Identity *all = mem_alloc(count * sizeof *all);
    for (size_t i = 0; i < count; i++)
        all[i] = (Identity){value_hash(value_object(series[i].labels)), &series[i]};
    qsort(all, count, sizeof *all, by_hash);
    for (size_t i = 0; i < count; i++) {
        for (size_t j = i + 1; j < count && all[j].hash == all[i].hash; j++) {
            const Series *a = all[i].series, *b = all[j].series;
            if (value_equal(value_object(a->labels), value_object(b->labels)) && share_a_step(a, b))
                return fail(err, ERR_FATAL,
                            "%s and %s have the same labels, and so the same cell; make two queries of it, or keep the "
                            "name as a label with label_replace()",
                            series_describe(a).text, series_describe(b).text);
        }
    }
    return true;
}

static bool fetch_query(Walk *walk, TextPair query, Reply *reply, Window *window, Error *err)
{
    AUTO(arena_free) Arena scratch = {0};
    Grid grid = window->grid;
    TextPair parameters[] = {
        {"query", query.value},
        {"start", arena_format(&scratch, "%" PRId64, grid.from)},
        {"end", arena_format(&scratch, "%" PRId64, grid_time(grid, grid.steps - 1))},
        {"step", arena_format(&scratch, "%" PRId64, grid.step_secs)},
    };
    size_t earlier = window->series.count;
    reply->call = (PromCall){"query_range", {parameters, COUNT(parameters)}, reply_take, reply_finish, reply};
    reply->matrix = matrix_new(reply->arena, str_of(query.name), grid, &window->series);
    Value data;
    bool ok = prom_call(&walk->client, &reply->call, &scratch, &data, err);
    const Value *left = ok && data.kind == VALUE_OBJECT ? object_get(data.object, key_of(STR("result"))) : NULL;
    if (ok && !(left && left->kind == VALUE_ARRAY && left->len == 0))
        ok = fail(err, ERR_RETRY, "the reply is no list of series: %s", json_excerpt(data).text);
    matrix_free(reply->matrix);
    size_t count = window->series.count - earlier;
    return (ok && (count == 0 || check_distinct(window->series.items + earlier, count, err))) ||
           fail_in(err, "the query for %s at %s", quoted(str_of(query.name)).text,
                   json_excerpt(value_timestamp((Timestamp){grid.from})).text);
}

static void learn(Walk *walk, Window *window, size_t bytes)
{
    VEC_EACH (series, &window->series)
        window->samples += series->samples;
    size_t steps = window->grid.steps, fitting = steps * walk->query->window_bytes / MAX(bytes, 1);
    walk->steps = MAX(MIN(fitting, MAX(walk->steps, steps * MAX_GROWTH)), 1);
    // What was too much may have been one crowded hour.
    if (++walk->windows % RAISE_CEILING_EVERY == 0)
        walk->ceiling = MIN(2 * walk->ceiling, most_steps(walk->query));
    log_debug(walk->query->id, "fetched %zu steps from %" PRId64 ", with %" PRIu64 " samples", steps, walk->next,
              window->samples);
    walk->next = grid_time(window->grid, steps);
    if (walk->failures > 0)
        log_info(walk->query->id, "the queries are answered again");
    walk->failures = 0;
}

bool walk_fetch(Walk *walk, int64_t until, Arena *arena, Window *window, Error *err)
{
    const PromQuery *query = walk->query;
    int64_t step = query->step_ms / 1000;
    ArenaMark mark = arena_mark(arena);
    for (;;) {
        size_t steps = MIN(MIN(walk->steps, walk->ceiling), (size_t)((until - walk->next) / step + 1));
        *window = (Window){{walk->next, step, steps}};
        Reply reply = {.arena = arena, .max_bytes = steps > 1 ? query->window_bytes * 3 / 2 : query->max_step_bytes};
        bool ok = true;
        for (size_t i = 0; ok && i < query->queries.count; i++)
            ok = fetch_query(walk, query->queries.items[i], &reply, window, err);
        size_t bytes = arena_used(arena);
        if (ok) {
            learn(walk, window, bytes);
            return true;
        }
        arena_rewind(arena, mark);
        if (!reply.call.may_be_too_large || steps == 1)
            return false;
        log_debug(query->id, "%zu steps are too many: %s", steps, err->text);
        *(bytes > reply.max_bytes ? &walk->steps : &walk->ceiling) = steps / 2;
    }
}

// Once a follower has worked, what stops it may well pass, and other cubes should go on meanwhile.
bool walk_retry(Walk *walk, bool for_ever, Error *err)
{
    int64_t now = monotonic_ms();
    if (walk->failures == 0)
        walk->failing_since_ms = now;
    bool may_pass = err->kind == ERR_RETRY || (for_ever && walk->windows > 0);
    if (cancel_fired(walk->cancel) || !may_pass || (!for_ever && now - walk->failing_since_ms >= walk->query->retry_ms))
        return false;
    if (walk->failures % 20 == 0)
        log_warn(walk->query->id, "%s. Nothing of it is stored, and it is asked for again", err->text);
    int wait_ms = MIN(FIRST_BACKOFF_MS << MIN(walk->failures, 10), MAX_BACKOFF_MS);
    walk->failures++;
    return patience_pause(patience_of(0, walk->cancel), wait_ms, &(Error){0}) && !cancel_fired(walk->cancel);
}
