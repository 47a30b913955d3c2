// A step is stored whole or not at all, since an insert makes one part of each partition. So the table itself can say
// which steps are still to be written, and a window can be delivered any number of times. The plan made from that is
// kept with the insert's token: while the first attempt may still be running, a retry must be the very same insert.
#include "sinks/clickhouse/cube/cube.h"

#include "clickhouse/sql.h"
#include "codec/json.h"

#include <inttypes.h>

// A plan has one of these for each step of the window's grid.
enum { STEP_KEEP, STEP_ADD, STEP_REPLACE };

typedef struct {
    Delivery *delivery;
    Arena *arena;
    CubeWindow window;
    Headings headings;
} Errand;

static Str range_condition(const Errand *errand)
{
    TimeRange range = errand->window.heading.range;
    return str_of(arena_format(errand->arena, CUBE_TIME " BETWEEN %" PRId64 " AND %" PRId64, range.from,
                               MIN(range.until, (int64_t)UINT32_MAX)));
}

// Rows of a step's number and then `counts`, for the steps that the table has.
static bool take_census(Errand *errand, Str counts, Rows *rows)
{
    Delivery *delivery = errand->delivery;
    Grid grid = errand->window.heading.grid;
    const char *sql =
        arena_format(errand->arena,
                     "SELECT intDiv(toInt64(" CUBE_TIME ") - %" PRId64 ", %" PRId64 ")%.*s FROM %.*s WHERE " CUBE_TIME
                     " BETWEEN %" PRId64 " AND %" PRId64 " GROUP BY " CUBE_TIME " HAVING (toInt64(" CUBE_TIME
                     ") - %" PRId64 ") %% %" PRId64 " = 0",
                     grid.from, grid.step_secs, STR_ARG(counts), STR_ARG(delivery->parcel->lane.destination), grid.from,
                     grid_time(grid, grid.steps - 1), grid.from, grid.step_secs);
    return client_select(delivery->client, str_of(sql), (TextMap){0}, errand->arena, rows, &delivery->failure) ||
           fail_in(&delivery->failure.error, "counting the rows that are there");
}

static bool erase_steps(Errand *errand, const char *plan)
{
    Grid grid = errand->window.heading.grid;
    Buf times = {.arena = errand->arena};
    for (size_t i = 0; i < grid.steps; i++)
        if (plan[i] == STEP_REPLACE)
            buf_format(&times, "%s%" PRId64, times.len ? ", " : "", grid_time(grid, i));
    return times.len == 0 ||
           erase_where(errand->delivery, str_of(arena_format(errand->arena, CUBE_TIME " IN (%s)", buf_text(&times))));
}

// By step, and within that by metric.
static uint32_t *count_samples(const Errand *errand)
{
    const CubeWindow *window = &errand->window;
    uint32_t *counts = ARENA_ARRAY(errand->arena, uint32_t, window->heading.grid.steps * window->metrics.count);
    SampleRun run;
    VEC_EACH (series, &window->series)
        for (Wire runs = {series->runs}; window_next_run(&runs, &run);)
            for (size_t i = 0; i < run.count; i++)
                counts[(run.first_step + i) * window->metrics.count + series->metric]++;
    return counts;
}

// The samples of each of the window's metrics, and then those of all others together.
static Str list_counts(const Errand *errand)
{
    const CubeWindow *window = &errand->window;
    Buf own = {.arena = errand->arena}, others = {.arena = errand->arena};
    for (size_t i = 1 + window->labels.count; i < errand->headings.count; i++) {
        buf_add_text(&own, ", count(");
        sql_identifier(&own, errand->headings.items[i].name);
        buf_add_char(&own, ')');
    }
    VEC_EACH (column, &errand->delivery->schema->columns) {
        Str name;
        bool is_other = cube_column_role(column, &name) == CUBE_METRIC;
        VEC_EACH (metric, &window->metrics)
            is_other = is_other && !str_eq(*metric, name);
        if (is_other) {
            buf_add_text(&others, ", count(");
            sql_identifier(&others, column->name);
            buf_add_char(&others, ')');
        }
    }
    buf_format(&own, ", toUInt64(arraySum([0%s]))", buf_text(&others));
    return buf_str(&own);
}

// The server forgets old samples, so a step is replaced only by one that has more of some metric and less of none.
static bool plan_by_census(Errand *errand, char *plan)
{
    ClickHouse *ch = errand->delivery->ch;
    Str destination = errand->delivery->parcel->lane.destination;
    Rows rows;
    if (!take_census(errand, list_counts(errand), &rows))
        return false;
    size_t metrics = errand->window.metrics.count;
    const uint32_t *counts = rows.count > 0 ? count_samples(errand) : NULL;
    for (size_t i = 0; i < rows.count; i++) {
        const Value *row = rows_at(&rows, i);
        size_t step = (size_t)row[0].integer;
        bool gains = false, loses = row[1 + metrics].integer > 0;
        for (size_t metric = 0; metric < metrics; metric++) {
            gains |= counts[step * metrics + metric] > row[1 + metric].integer;
            loses |= counts[step * metrics + metric] < row[1 + metric].integer;
        }
        plan[step] = gains && !loses ? STEP_REPLACE : STEP_KEEP;
        if (plan[step] == STEP_KEEP && catalog_first_mention(ch, destination, gains ? STR("\0mixed") : STR("\0kept")))
            log_write(gains ? LOG_WARN : LOG_INFO, ch->id,
                      "%.*s %s, from %s on; they are kept, and --refresh replaces them", STR_ARG(destination),
                      gains ? "has steps with more of one metric, and less of another, than the queries give now"
                            : "has some of these steps already",
                      json_excerpt(value_timestamp((Timestamp){grid_time(errand->window.heading.grid, step)})).text);
    }
    return erase_steps(errand, plan);
}

// Deletes what the plan replaces.
static bool make_plan(Errand *errand, Str *made)
{
    const WindowHeading *heading = &errand->window.heading;
    char *plan = memset(arena_alloc(errand->arena, heading->grid.steps), STEP_ADD, heading->grid.steps);
    *made = (Str){plan, heading->grid.steps};
    if (heading->has_range && !heading->range.spares_fuller)
        return erase_where(errand->delivery, range_condition(errand));
    return !heading->has_range || errand->window.series.count == 0 || plan_by_census(errand, plan);
}

static bool find_plan(Errand *errand, Memo *memo)
{
    Delivery *delivery = errand->delivery;
    const Schema *schema = delivery->schema;
    bool stands = memo_read(delivery->parcel->memo, memo) && schema->deduplicates &&
                  str_eq(memo->fingerprint, schema->fingerprint);
    bool crashed = false;
    if (stands && !schema->is_replicated && !may_have_crashed(delivery, memo, &crashed))
        return false;
    if (stands && !crashed)
        return true;
    // A token must not outlive its rows, or it would turn their successors away.
    return (delivery->parcel->memo.len == 0 || parcel_save(delivery->parcel, STR(""), &delivery->failure.error)) &&
           make_plan(errand, &memo->plan) && memo_start(delivery, memo);
}

// Two processes, such as a follower and a backfill, may both have found a step missing. Whoever then sees it doubled
// deletes it and starts again, a random time later.
static bool check_alone(Errand *errand, const uint64_t *rows_by_step)
{
    Delivery *delivery = errand->delivery;
    Rows rows;
    if (!take_census(errand, STR(", count()"), &rows))
        return false;
    char *plan = NULL;
    for (size_t i = 0; i < rows.count; i++) {
        size_t step = (size_t)rows_at(&rows, i)[0].integer;
        if (rows_by_step[step] == 0 || (uint64_t)rows_at(&rows, i)[1].integer <= rows_by_step[step])
            continue;
        plan = plan ? plan : arena_zeroed(errand->arena, errand->window.heading.grid.steps);
        plan[step] = STEP_REPLACE;
    }
    return !plan ||
           (parcel_save(delivery->parcel, STR(""), &delivery->failure.error) && erase_steps(errand, plan) &&
            fail(&delivery->failure.error, ERR_RETRY, "another process wrote the same steps at the same time"));
}

static void count_expired(const Errand *errand, const uint64_t *rows_by_step)
{
    const Delivery *delivery = errand->delivery;
    Grid grid = errand->window.heading.grid;
    int64_t ttl = delivery->schema->ttl_seconds, oldest = timestamp_now().seconds - ttl;
    uint64_t expired = 0;
    for (size_t i = 0; ttl > 0 && i < grid.steps && grid_time(grid, i) < oldest; i++)
        expired += rows_by_step[i];
    delivery->ch->expired_rows += expired;
    Str destination = delivery->parcel->lane.destination;
    if (expired > 0 && catalog_first_mention(delivery->ch, destination, STR("")))
        log_warn(delivery->ch->id, "the TTL of %.*s erases rows from before %s at once; raise `ttl` to keep them",
                 STR_ARG(destination), json_excerpt(value_timestamp((Timestamp){oldest})).text);
}

static bool run_errand(Errand *errand)
{
    Delivery *delivery = errand->delivery;
    Memo memo = {0};
    if (!window_read(errand->arena, delivery->parcel->blocks.items[0].bytes, &errand->window,
                     &delivery->failure.error) ||
        !cube_fit_table(delivery, &errand->window, &errand->headings) || !find_plan(errand, &memo))
        return false;
    uint64_t *rows_by_step = ARENA_ARRAY(errand->arena, uint64_t, memo.plan.len);
    delivery->load = cube_pivot(errand->arena, &errand->window, errand->headings, memo.plan, rows_by_step);
    if (delivery->load.blocks.count == 0)
        return true;
    if (!send_insert(delivery, &memo) || (errand->window.heading.has_range && !check_alone(errand, rows_by_step)))
        return false;
    count_expired(errand, rows_by_step);
    return true;
}

bool cube_deliver(Delivery *delivery)
{
    Errand errand = {delivery, delivery->parcel->arena};
    bool ok = run_errand(&errand);
    window_free(&errand.window);
    return ok;
}
