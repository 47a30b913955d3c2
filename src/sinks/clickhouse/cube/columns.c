// A column's comment says which label or metric it holds, so that nothing depends on the order in which they came.
#include "sinks/clickhouse/cube/cube.h"

#include "clickhouse/draft.h"
#include "clickhouse/sql.h"
#include "pipeline/graph.h"

#include <inttypes.h>

enum { DAILY_PARTITIONS_UP_TO_DAYS = 90 };

static const struct {
    const char *name;
    Str type;
} roles[] = {
    [CUBE_LABEL] = {"label", STR_INIT("LowCardinality(String)")},
    [CUBE_METRIC] = {"metric", STR_INIT("Nullable(Float64)")},
};

// A column without such a comment may have been made by hand, and goes by its name and type.
CubeRole cube_column_role(const ChDescription *column, Str *name)
{
    for (CubeRole role = CUBE_LABEL; role <= CUBE_METRIC; role++) {
        if (!str_eq(column->type, roles[role].type) ||
            (column->default_kind.len && !str_is(column->default_kind, "DEFAULT")))
            continue;
        *name = column->comment;
        if (!str_consume(name, str_of(roles[role].name)) || !str_consume(name, STR(": ")))
            *name = column->name;
        return role;
    }
    return CUBE_OTHER;
}

// The table's columns, with those that are about to be added.
typedef struct {
    Arena *arena;
    Map by_name[CUBE_METRIC + 1]; // of ChHeading: by column under CUBE_OTHER, else by label or metric
    VEC(const char *) additions;  // as in a statement
} Layout;

static void layout_free(Layout *layout)
{
    for (size_t i = 0; i < COUNT(layout->by_name); i++)
        map_free(&layout->by_name[i]);
}

static void layout_add(Layout *layout, CubeRole role, Str name, ChHeading column)
{
    ChHeading *heading = ARENA_NEW(layout->arena, ChHeading);
    *heading = (ChHeading){arena_copy(layout->arena, column.name), arena_copy(layout->arena, column.type)};
    map_set(&layout->by_name[CUBE_OTHER], column.name, heading);
    if (role != CUBE_OTHER)
        map_set(&layout->by_name[role], name, heading);
}

// The server's virtual columns, of which each version has more, and what could be a part of a metric's column.
static bool is_reserved(Str name)
{
    static const Str prefixes[] = {STR_INIT("_part"), STR_INIT("_block_"), STR_INIT("_disk_"), STR_INIT("_bucket_")};
    for (size_t i = 0; i < COUNT(prefixes); i++)
        if (str_starts_with(name, prefixes[i]))
            return true;
    return name.len == 0 || str_is(name, CUBE_TIME) ||
           str_has_word(STR("_table _database _row_exists _sample_factor _shard_num _distance"), name) ||
           str_ends_with(name, STR(".null"));
}

static bool is_free(const Layout *layout, Str name)
{
    return !is_reserved(name) && !map_get(&layout->by_name[CUBE_OTHER], name);
}

static void add_column(Layout *layout, CubeRole role, Str name)
{
    Arena *arena = layout->arena;
    Str column = name;
    for (int number = 1; !is_free(layout, column); number++)
        column = str_of(number == 1 ? arena_format(arena, "%s_%.*s", roles[role].name, STR_ARG(name))
                                    : arena_format(arena, "%s_%.*s_%d", roles[role].name, STR_ARG(name), number));
    layout_add(layout, role, name, (ChHeading){column, roles[role].type});
    Buf sql = {.arena = arena}, comment = {.arena = arena};
    buf_format(&comment, "%s: ", roles[role].name);
    buf_add(&comment, name);
    sql_identifier(&sql, column);
    buf_format(&sql, " %s COMMENT ", roles[role].type.ptr);
    sql_literal(&sql, buf_str(&comment));
    VEC_PUSH_IN(arena, &layout->additions, buf_text(&sql));
}

static bool place_metric(Layout *layout, Str name, Error *err)
{
    if (map_get(&layout->by_name[CUBE_METRIC], name))
        return true;
    const ChHeading *namesake = map_get(&layout->by_name[CUBE_OTHER], name);
    if (namesake && !is_reserved(name))
        return fail(err, ERR_CONFIG,
                    "the metric %s is named like a column of the type %.*s; rename the metric or that column, or drop "
                    "the table",
                    quoted(name).text, STR_ARG(namesake->type));
    add_column(layout, CUBE_METRIC, name);
    return true;
}

// Metrics keep their names, and then those labels that can.
static bool lay_out(Layout *layout, const CubeOptions *options, const Schema *schema, const CubeWindow *window,
                    Error *err)
{
    for (size_t i = 0; schema && i < schema->columns.count; i++) {
        const ChDescription *column = &schema->columns.items[i];
        Str name = {0};
        CubeRole role = cube_column_role(column, &name);
        layout_add(layout, role, name, (ChHeading){column->name, column->type});
    }
    const ChHeading *time = map_get(&layout->by_name[CUBE_OTHER], STR(CUBE_TIME));
    if (schema && !(time && (str_is(time->type, "DateTime") || str_starts_with(time->type, STR("DateTime(")))))
        return fail(err, ERR_CONFIG, "this table is no cube, as it has no column `" CUBE_TIME "` of the type DateTime");
    VEC_EACH (metric, &options->metrics)
        if (!place_metric(layout, str_of(*metric), err))
            return false;
    VEC_EACH (metric, &window->metrics)
        if (!place_metric(layout, *metric, err))
            return false;
    for (int pass = 0; pass < 2; pass++)
        VEC_EACH (label, &window->labels)
            if (!map_get(&layout->by_name[CUBE_LABEL], *label) && (pass == 1 || is_free(layout, *label)))
                add_column(layout, CUBE_LABEL, *label);
    return layout->by_name[CUBE_OTHER].count <= DRAFT_MAX_COLUMNS || layout->additions.count == 0 ||
           fail(err, ERR_CONFIG, "the cube would have %zu columns, and the limit is %d; aggregate some labels away",
                layout->by_name[CUBE_OTHER].count, DRAFT_MAX_COLUMNS);
}

const Component *cube_source(const Component *sink)
{
    const Component *source = sink->inputs.count == 0 ? sink : NULL;
    VEC_EACH (input, &sink->inputs) {
        const Component *found = cube_source(input->from);
        if (!found || (source && source != found))
            return NULL;
        source = found;
    }
    return source;
}

bool cube_check(const ClickHouse *ch, const Schema *schema, Error *err)
{
    if (!cube_source(ch->component))
        return fail(err, ERR_CONFIG, "a cube takes one source, which fetches all of its metrics for a step together");
    AUTO(arena_free) Arena arena = {0};
    AUTO(layout_free) Layout layout = {&arena};
    return lay_out(&layout, ch->cube, schema, &(CubeWindow){0}, err) ||
           fail_in(err, "%.*s", STR_ARG(ch->only_destination));
}

static int64_t ttl_seconds(const CubeOptions *options) { return (options->ttl_ms + 999) / 1000; }

// Within an hour, rows stay as they were sent: series by series, which compresses well and needs no sorting by labels
// that may not exist yet.
static bool create(Delivery *delivery, const CubeOptions *options, const Layout *layout)
{
    int64_t ttl = ttl_seconds(options);
    bool is_daily = ttl > 0 && ttl <= DAILY_PARTITIONS_UP_TO_DAYS * (int64_t)SECONDS_PER_DAY;
    Buf sql = {.arena = layout->arena};
    buf_add_text(&sql, "(" CUBE_TIME " DateTime('UTC')");
    VEC_EACH (column, &layout->additions)
        buf_format(&sql, ", %s", *column);
    buf_format(&sql, ") ENGINE = MergeTree PARTITION BY %s(" CUBE_TIME ") ORDER BY toStartOfHour(" CUBE_TIME ")",
               is_daily ? "toDate" : "toYYYYMM");
    if (ttl > 0)
        buf_format(&sql, " TTL " CUBE_TIME " + INTERVAL %" PRId64 " SECOND", ttl);
    buf_add_text(&sql, " SETTINGS " SAFE_TABLE_SETTINGS " COMMENT ");
    sql_literal(&sql, str_of(options->description ? options->description : ""));
    return table_create(delivery->ch, delivery->client, delivery->parcel->lane.destination, buf_text(&sql),
                        &delivery->failure) &&
           table_refetch(delivery);
}

static bool add_columns(Delivery *delivery, const Layout *layout)
{
    Buf sql = {.arena = layout->arena};
    buf_format(&sql, "ALTER TABLE %.*s", STR_ARG(delivery->parcel->lane.destination));
    VEC_EACH (column, &layout->additions)
        buf_format(&sql, "%s ADD COLUMN IF NOT EXISTS %s", column == layout->additions.items ? "" : ",", *column);
    return table_alter(delivery, buf_str(&sql));
}

static bool keep_ttl(Delivery *delivery, int64_t ttl)
{
    if (ttl == 0 || ttl == delivery->schema->ttl_seconds || delivery->schema->is_distributed)
        return true;
    return table_alter(delivery,
                       str_of(arena_format(delivery->parcel->arena,
                                           "ALTER TABLE %.*s MODIFY TTL " CUBE_TIME " + INTERVAL %" PRId64 " SECOND",
                                           STR_ARG(delivery->parcel->lane.destination), ttl)));
}

static void list_headings(const Layout *layout, const CubeWindow *window, Headings *headings)
{
    VEC_PUSH_IN(layout->arena, headings, *(ChHeading *)map_get(&layout->by_name[CUBE_OTHER], STR(CUBE_TIME)));
    VEC_EACH (label, &window->labels)
        VEC_PUSH_IN(layout->arena, headings, *(ChHeading *)map_get(&layout->by_name[CUBE_LABEL], *label));
    VEC_EACH (metric, &window->metrics)
        VEC_PUSH_IN(layout->arena, headings, *(ChHeading *)map_get(&layout->by_name[CUBE_METRIC], *metric));
}

bool cube_fit_table(Delivery *delivery, const CubeWindow *window, Headings *headings)
{
    // The window may have been spooled under an earlier config.
    const CubeOptions *options = delivery->ch->cube ? delivery->ch->cube : &(CubeOptions){0};
    // Another process may have been first, so what was made is read back.
    for (int round = 0; round < 3; round++) {
        AUTO(layout_free) Layout layout = {delivery->parcel->arena};
        if (!lay_out(&layout, options, delivery->schema, window, &delivery->failure.error))
            return false;
        if (delivery->schema && layout.additions.count == 0) {
            list_headings(&layout, window, headings);
            return keep_ttl(delivery, ttl_seconds(options));
        }
        if (!(delivery->schema ? add_columns(delivery, &layout) : create(delivery, options, &layout)))
            return false;
    }
    return fail(&delivery->failure.error, ERR_RETRY, "the columns that were added do not show");
}
