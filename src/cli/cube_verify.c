// Both sides add up a hash of each sample and its labels, for each step and metric. Equal totals mean equal samples,
// and so equal sums under any grouping, and no row has to leave the server.
#include "cli/cube.h"

#include "base/number.h"
#include "cli/progress.h"
#include "clickhouse/sql.h"
#include "codec/json.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

enum { MAX_SHOWN = 20 };

typedef struct {
    CubeFlags cube;
    PrometheusFlags prometheus;
    bool json;
    Progress progress;
    uint64_t differences;
} Verify;

typedef struct {
    uint64_t samples, hash;
    double sum;
} Digest;

typedef struct {
    Verify *verify;
    const Cube *cube;
    Client *client;
    Buf select; // for each query: its samples, hash and sum
    uint64_t samples, differences;
} Check;

static void print_select(Check *check, const Schema *schema)
{
    Buf *sql = &check->select;
    buf_add_text(sql, "WITH arraySum([toUInt64(0)");
    Str name;
    VEC_EACH (column, &schema->columns) {
        if (cube_column_role(column, &name) != CUBE_LABEL)
            continue;
        buf_add_text(sql, ", toUInt64(notEmpty(");
        sql_identifier(sql, column->name);
        buf_add_text(sql, ") * xxHash64(concat(");
        sql_literal(sql, name);
        buf_add_text(sql, ", '\\0', ");
        sql_identifier(sql, column->name);
        buf_add_text(sql, ")))");
    }
    buf_add_text(sql, "]) AS `hash of labels` SELECT toInt64(" CUBE_TIME ")");
    VEC_EACH (query, &check->cube->query->queries) {
        Buf metric = {.arena = sql->arena};
        VEC_EACH (column, &schema->columns)
            if (cube_column_role(column, &name) == CUBE_METRIC && str_is(name, query->name))
                sql_identifier(&metric, column->name);
        const char *value = metric.len ? buf_text(&metric) : "CAST(NULL, 'Nullable(Float64)')";
        buf_format(sql,
                   ", count(%s), toInt64(sumIf(xxHash64(`hash of labels` + reinterpretAsUInt64(assumeNotNull(%s))), %s "
                   "IS NOT NULL))"
                   ", toString(ifNull(sum(%s), 0))",
                   value, value, value, value);
    }
    buf_format(sql, " FROM %.*s", STR_ARG(check->cube->sink->only_destination));
}

static uint64_t hash_labels(const Object *labels, Buf *scratch)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < labels->count; i++) {
        scratch->len = 0;
        buf_add(scratch, labels->keys[i]);
        buf_add_char(scratch, '\0');
        buf_add(scratch, as_str(labels->values[i]));
        hash += XXH64(scratch->ptr, scratch->len, 0);
    }
    return hash;
}

// By step, and within that by query.
static Digest *digest_window(const Window *window, TextMap queries, Arena *arena)
{
    Digest *digests = ARENA_ARRAY(arena, Digest, window->grid.steps * queries.count);
    Buf scratch = {.arena = arena};
    size_t query = 0;
    VEC_EACH (series, &window->series) {
        while (queries.items[query].name != series->metric.ptr)
            query++;
        uint64_t labels = hash_labels(series->labels, &scratch);
        Digest *digest =
            digests + (size_t)((series->first - window->grid.from) / series->step_secs) * queries.count + query;
        for (size_t i = 0; i < series->values.len; i++, digest += queries.count) {
            Value value = array_items(series->values)[i];
            uint64_t cell = labels + (uint64_t)value.integer;
            if (value.kind != VALUE_NULL)
                *digest = (Digest){digest->samples + 1, digest->hash + XXH64(&cell, sizeof cell, 0),
                                   digest->sum + value.real};
        }
    }
    return digests;
}

static void compare(Check *check, int64_t time, const char *metric, Digest served, Digest stored, Arena *arena)
{
    if (served.samples == stored.samples && served.hash == stored.hash)
        return;
    Value at = value_timestamp((Timestamp){time});
    Str cube = check->cube->sink->table.text;
    progress_erase();
    if (check->verify->json) {
        Field fields[] = {
            {STR("cube"), value_string(cube)},
            {STR("time"), at},
            {STR("metric"), value_string(str_of(metric))},
            {STR("prometheus_samples"), value_int((int64_t)served.samples)},
            {STR("prometheus_sum"), value_float(served.sum)},
            {STR("table_samples"), value_int((int64_t)stored.samples)},
            {STR("table_sum"), value_float(stored.sum)},
        };
        command_print_json(value_object(object_of_fields(arena, fields, COUNT(fields))));
    } else if (check->differences < MAX_SHOWN) {
        printf("%.*s: %s at %s: Prometheus has %" PRIu64 " samples with the sum %.15g, and the table %" PRIu64
               " with %.15g%s\n",
               STR_ARG(cube), quoted(str_of(metric)).text, json_excerpt(at).text, served.samples, served.sum,
               stored.samples, stored.sum, served.samples == stored.samples ? "; values or labels differ" : "");
    }
    check->differences++;
}

// Rows between the steps count as differences too.
static bool compare_window(Check *check, const Window *window, int64_t from, int64_t until, Arena *arena, Error *err)
{
    TextMap queries = check->cube->query->queries;
    const char *sql = arena_format(
        arena, "%s WHERE " CUBE_TIME " BETWEEN %" PRId64 " AND %" PRId64 " GROUP BY " CUBE_TIME " ORDER BY " CUBE_TIME,
        buf_text(&check->select), from, until);
    Rows rows;
    Failure failure;
    if (!client_select(check->client, str_of(sql), (TextMap){0}, arena, &rows, &failure))
        return fail(err, ERR_FATAL, "%s", failure.error.text);
    const Digest *digests = digest_window(window, queries, arena);
    for (size_t step = 0, row = 0; step < window->grid.steps || row < rows.count;) {
        int64_t step_time = step < window->grid.steps ? grid_time(window->grid, step) : NO_TIME;
        int64_t row_time = row < rows.count ? rows_at(&rows, row)->integer : NO_TIME, time = MIN(step_time, row_time);
        for (size_t i = 0; i < queries.count; i++) {
            Digest served = time == step_time ? digests[step * queries.count + i] : (Digest){0}, stored = {0};
            if (time == row_time) {
                const Value *cells = rows_at(&rows, row) + 1 + 3 * i;
                stored = (Digest){(uint64_t)cells[0].integer, (uint64_t)cells[1].integer};
                number_parse_float(as_str(cells[2]), &stored.sum);
            }
            compare(check, time, queries.items[i].name, served, stored, arena);
        }
        step += time == step_time;
        row += time == row_time;
    }
    check->samples += window->samples;
    return true;
}

static bool compare_range(Check *check, int64_t from, int64_t until, Error *err)
{
    AUTO(arena_free) Arena arena = {0};
    AUTO(walk_end) Walk walk = walk_start(check->cube->query, from, NULL);
    for (int64_t done = from; walk.next <= until; arena_reset(&arena)) {
        Window window;
        if (!walk_fetch(&walk, until, &arena, &window, err)) {
            if (!walk_retry(&walk, false, err))
                return false;
            continue;
        }
        if (!compare_window(check, &window, done, MIN(walk.next - 1, until), &arena, err))
            return false;
        done = walk.next;
        progress_show(&check->verify->progress, MIN((double)(done - from) / (double)(until + 1 - from), 1),
                      check->samples);
    }
    progress_erase();
    return true;
}

static bool verify_cube(Verify *verify, const Cube *cube, Arena *arena, Error *err)
{
    if (!cube->is_direct)
        return fail(err, ERR_CONFIG, "a transform reshapes its series, so they cannot be compared with Prometheus's");
    AUTO(link_close) Link link = {0};
    Failure failure;
    int64_t from, until, asked_from = NO_TIME, asked_until = NO_TIME;
    if (!prometheus_flags_apply(&verify->prometheus, &cube->query->server, arena, err) ||
        !prometheus_flags_range(&verify->prometheus, &asked_from, &asked_until, err) ||
        !cube_connect(cube, 0, &link, err) || !cube_extent(cube, link.client, &from, &until, err))
        return false;
    AUTO(schema_release)
    Schema *schema = schema_fetch(link.client, destination_name(arena, cube->sink->only_destination), &failure);
    if (!schema)
        return fail(err, ERR_FATAL, "%s", failure.error.text);
    from = asked_from == NO_TIME ? from : asked_from;
    until = asked_until == NO_TIME ? until : asked_until;
    if (from > until || until == NO_TIME)
        return fail(err, ERR_FATAL, "the table has no rows there; give both --from and --until");

    Check check = {verify, cube, link.client, {.arena = arena}};
    print_select(&check, schema);
    verify->progress = (Progress){"samples"};
    if (!compare_range(&check, from, until, err))
        return false;
    verify->differences += check.differences;
    if (!verify->json)
        printf("%.*s: compared %" PRIu64 " samples from %s to %s: %s\n", STR_ARG(cube->sink->table.text), check.samples,
               json_excerpt(value_timestamp((Timestamp){from})).text,
               json_excerpt(value_timestamp((Timestamp){until})).text,
               check.differences ? arena_format(arena, "%" PRIu64 " steps of a metric differ", check.differences)
                                 : "all agree");
    return true;
}

static bool cube_verify_run(void *self, const Invocation *call, Error *err)
{
    Verify *verify = self;
    ConfigInput input = cube_input(&verify->cube, call);
    Graph *graph = command_load_graph(&input, err);
    if (!graph)
        return false;
    Cubes cubes;
    bool ok = cubes_find(&verify->cube, graph, &cubes, err);
    VEC_EACH (cube, &cubes)
        ok = ok && (verify_cube(verify, cube, call->arena, err) ||
                    fail_in(err, "%.*s", STR_ARG(cube->sink->only_destination)));
    graph_free(graph);
    return ok && (verify->differences == 0 ||
                  fail(err, ERR_FATAL, "the cubes differ from Prometheus; `cube run --refresh` replaces a range"));
}

static const Option options[] = {
    OPTION_INLINE(Verify, cube, cube_flags),
    OPTION_INLINE(Verify, prometheus, prometheus_flags),
    OPTION(Verify, json, OPT_BOOL, NULL, "Print each difference as a line of JSON."),
    {0},
};

const Command cube_verify_command = {
    .name = "cube verify",
    .help = "Compare cubes with Prometheus, sample for sample: all that they hold, or a range.",
    .takes_config = true,
    .size = sizeof(Verify),
    .options = options,
    .run = cube_verify_run,
};
