#include "series/table.h"

#include "base/map.h"
#include "clickhouse/sql.h"
#include "series/names.h"

#include <inttypes.h>

enum { LISTING_SERIES = 10000, CODE_UNKNOWN_IDENTIFIER = 47 };

const char *layout_word(Layout layout) { return layout == LAYOUT_GRAPHITE ? "graphite" : "metrics"; }

static const char *column_or(const Schema *schema, const char *name, const char *fallback)
{
    return schema_column(schema, str_of(name)) ? name : fallback;
}

// The key is the series' name as carbon spells it.
static void describe_metrics(Arena *arena, const Schema *schema, SeriesTable *table)
{
    table->has_host = schema_column(schema, STR("host"));
    table->keeps_millis = str_find(schema_column(schema, STR("timestamp"))->type, STR("DateTime64"));
    const char *space = column_or(schema, "namespace", "''");
    const char *tags = table->has_host
                           ? "if(host = '', CAST(tags, 'Map(String, String)'), "
                             "mapUpdate(CAST(tags, 'Map(String, String)'), map('host', CAST(host, 'String'))))"
                           : "CAST(tags, 'Map(String, String)')";
    table->key =
        arena_format(arena,
                     "concat(if(%s = '', '', concat(%s, '.')), metric_name, arrayStringConcat(arraySort(arrayMap("
                     "(k, v) -> if(v = '', '', concat(';', k, '=', v)), mapKeys(%s), mapValues(%s)))))",
                     space, space, tags, tags);
    table->seconds = "toUInt32(toUnixTimestamp(timestamp))";
    table->nanos = table->keeps_millis ? "toUInt32(toUnixTimestamp64Nano(timestamp) % 1000000000)" : "toUInt32(0)";
    table->value = "ifNull(toFloat64(value), nan)";
    table->metric = arena_format(arena, ", any(metric_name), any(%s), any(%s), any(%s)", tags, space,
                                 column_or(schema, "kind", "''"));
}

bool series_table_open(Arena *arena, Layout layout, Str name, const Schema *schema, SeriesTable *table, Error *err)
{
    Str needed =
        layout == LAYOUT_GRAPHITE ? STR("Path Value Time Date Timestamp") : STR("timestamp metric_name value tags");
    for (Str column; str_next_word(&needed, &column);)
        if (!schema_column(schema, column))
            return fail(err, ERR_CONFIG, "%.*s lacks the column %.*s, which the layout `%s` needs", STR_ARG(name),
                        STR_ARG(column), layout_word(layout));
    *table = (SeriesTable){layout,
                           name,
                           .key = "Path",
                           .seconds = "toUInt32(Time)",
                           .nanos = "toUInt32(0)",
                           .value = "toFloat64(Value)",
                           .metric = ""};
    if (layout == LAYOUT_METRICS)
        describe_metrics(arena, schema, table);
    return true;
}

Str series_table_key(Arena *arena, const SeriesTable *table, Value metric)
{
    return (table->layout == LAYOUT_GRAPHITE ? url_name : carbon_name)(arena, metric);
}

static bool select_rows(Client *client, const Buf *sql, Rows *rows, Failure *failure)
{
    TextPair settings[] = {{"max_query_size", arena_format(sql->arena, "%zu", sql->len + MIB)}};
    return client_select(client, buf_str(sql), (TextMap){settings, sql->len > 100 * KIB}, sql->arena, rows, failure);
}

static void print_rows_after(Buf *sql, const SeriesTable *table, Str after)
{
    buf_format(sql, " FROM %.*s WHERE %s > ", STR_ARG(table->name), table->key);
    sql_literal(sql, after);
}

static Value listed_metric(Arena *arena, const Value *cells)
{
    Value metric = metric_named(arena, as_str(cells[0]), NULL, 0);
    if (cells[1].kind == VALUE_OBJECT && cells[1].object->count > 0)
        object_set(arena, metric.object, key_of(STR("tags")), cells[1]);
    if (cells[2].len > 0)
        object_set(arena, metric.object, key_of(STR("namespace")), cells[2]);
    if (str_is(as_str(cells[3]), "incremental"))
        object_set(arena, metric.object, key_of(STR("kind")), cells[3]);
    return metric;
}

bool series_table_list(Client *client, const SeriesTable *table, Str after, Arena *arena, StoredList *list,
                       Failure *failure)
{
    Buf sql = {.arena = arena};
    buf_format(&sql, "SELECT %s AS _key, min(%s), max(%s), count()%s", table->key, table->seconds, table->seconds,
               table->metric);
    print_rows_after(&sql, table, after);
    buf_format(&sql, " GROUP BY _key ORDER BY _key LIMIT %d SETTINGS optimize_aggregation_in_order = 1",
               LISTING_SERIES);
    Rows rows;
    if (!select_rows(client, &sql, &rows, failure))
        return false;
    *list = (StoredList){0};
    for (size_t i = 0; i < rows.count; i++) {
        const Value *row = rows_at(&rows, i);
        Value metric =
            table->layout == LAYOUT_GRAPHITE ? url_name_parse(arena, as_str(row[0])) : listed_metric(arena, row + 4);
        VEC_PUSH_IN(arena, list,
                    (StoredSeries){as_str(row[0]), metric, row[1].integer, row[2].integer, (uint64_t)row[3].integer});
    }
    return true;
}

bool series_table_count(Client *client, const SeriesTable *table, Str after, uint64_t *count, Failure *failure)
{
    AUTO(arena_free) Arena arena = {0};
    Buf sql = {.arena = &arena};
    buf_add_text(&sql, "SELECT count()");
    print_rows_after(&sql, table, after);
    Rows rows;
    bool ok = select_rows(client, &sql, &rows, failure);
    *count = ok && rows.count > 0 ? (uint64_t)rows.cells->integer : 0;
    return ok;
}

static Str key_of_series(const StoredSeries *series) { return series->key; }
static Str name_of_series(const StoredSeries *series) { return metric_text(series->metric, "name"); }

static Str host_of_series(const StoredSeries *series)
{
    const Value *tags = segment_find(series->metric, (Segment){key_of(STR("tags"))});
    return tags ? metric_text(*tags, "host") : STR("");
}

static void print_among(Buf *sql, const char *expression, StoredList series, Str (*text_of)(const StoredSeries *))
{
    buf_format(sql, " AND %s IN (''", expression);
    VEC_EACH (one, &series) {
        buf_add_text(sql, ", ");
        sql_literal(sql, text_of(one));
    }
    buf_add_char(sql, ')');
}

// In the terms of the table's keys, so that the server reads little. Date is a day in the writer's zone.
static void print_bounds(Buf *sql, const SeriesTable *table, StoredList series)
{
    int64_t first = UINT32_MAX, last = 0;
    VEC_EACH (one, &series) {
        first = MIN(first, MAX(one->first, 0));
        last = MAX(last, MIN(one->last, (int64_t)UINT32_MAX));
    }
    if (table->layout == LAYOUT_GRAPHITE) {
        buf_format(sql,
                   "Time BETWEEN %" PRId64 " AND %" PRId64 " AND Date BETWEEN toDate(%" PRId64 ") AND toDate(%" PRId64
                   ")",
                   first, last, MAX(first / SECONDS_PER_DAY - 1, 0), last / SECONDS_PER_DAY + 1);
    } else {
        buf_format(sql, "timestamp >= toDateTime64(%" PRId64 ", 0) AND timestamp < toDateTime64(%" PRId64 ", 0)", first,
                   last + 1);
        print_among(sql, "metric_name", series, name_of_series);
        if (table->has_host)
            print_among(sql, "host", series, host_of_series);
    }
    print_among(sql, table->key, series, key_of_series);
}

// The server packs each series' points just as they lie in memory.
bool series_table_fetch(Client *client, const SeriesTable *table, StoredList wanted, bool only_latest, Arena *arena,
                        Failure *failure)
{
    only_latest &= table->layout == LAYOUT_GRAPHITE;
    Buf sql = {.arena = arena};
    buf_format(
        &sql,
        "SELECT _key, arrayStringConcat(groupArray(concat(reinterpretAsFixedString(_seconds), "
        "reinterpretAsFixedString(%s), reinterpretAsFixedString(_value)))) FROM (SELECT %s AS _key, %s AS _seconds, ",
        only_latest ? table->nanos : "_nanos", table->key, table->seconds);
    if (only_latest)
        buf_format(&sql, "argMax(%s, Timestamp) AS _value", table->value);
    else
        buf_format(&sql, "%s AS _value, %s AS _nanos", table->value, table->nanos);
    buf_format(&sql, " FROM %.*s WHERE ", STR_ARG(table->name));
    print_bounds(&sql, table, wanted);
    buf_add_text(&sql, only_latest ? " GROUP BY _key, _seconds) GROUP BY _key" : ") GROUP BY _key");
    Rows rows;
    if (!select_rows(client, &sql, &rows, failure))
        return false;
    AUTO(map_free) Map found = {0};
    for (size_t i = 0; i < rows.count; i++) {
        Value *row = rows_at(&rows, i);
        PointList *points = ARENA_NEW(arena, PointList);
        *points = (PointList){(Point *)row[1].bytes, row[1].len / sizeof(Point)};
        points_sort(points);
        map_set(&found, as_str(row[0]), points);
    }
    VEC_EACH (series, &wanted) {
        const PointList *points = map_get(&found, series->key);
        series->points = points ? points_of(points) : (Points){0};
    }
    return true;
}

Str series_table_condition(Arena *arena, const SeriesTable *table, StoredList series)
{
    Buf sql = {.arena = arena};
    print_bounds(&sql, table, series);
    buf_format(&sql, " AND (%s, %s, %s) IN (('', 0, 0)", table->key, table->seconds, table->nanos);
    VEC_EACH (one, &series) {
        VEC_EACH (point, &one->points) {
            buf_add_text(&sql, ", (");
            sql_literal(&sql, one->key);
            buf_format(&sql, ", %u, %u)", point->time, point->nanos);
        }
    }
    buf_add_char(&sql, ')');
    return buf_str(&sql);
}

// Takes the text up to a comma that is outside all brackets and quotes.
static bool next_rule(Arena *arena, Str *rules, Str *rule)
{
    Str rest = *rules;
    for (int depth = 0; rest.len > 0 && (depth > 0 || rest.ptr[0] != ',');) {
        depth += (rest.ptr[0] == '(' || rest.ptr[0] == '[') - (rest.ptr[0] == ')' || rest.ptr[0] == ']');
        if ((rest.ptr[0] != '\'' && rest.ptr[0] != '`') || !ch_unquote(arena, &rest, &(Str){0}))
            rest = str_skip(rest, 1);
    }
    *rule = str_trim(str_span(rules->ptr, rest.ptr));
    *rules = str_skip(rest, 1);
    return rule->len > 0;
}

static Str before(Str text, Str word)
{
    const char *at = str_find(text, word);
    return at ? str_span(text.ptr, at) : text;
}

// The server works out each rule for a made-up row. One with a WHERE counts as if every row met it.
bool table_ttl_erases(Client *client, TableName name, int64_t time, Arena *arena, Str *rule, Failure *failure)
{
    Buf sql = {.arena = arena};
    buf_add_text(&sql, "SELECT engine_full FROM system.tables WHERE database = ");
    sql_literal(&sql, name.database);
    buf_add_text(&sql, " AND name = ");
    sql_literal(&sql, name.table);
    Rows rows;
    *rule = STR("");
    if (!select_rows(client, &sql, &rows, failure))
        return false;
    Str engine = rows.count ? before(as_str(*rows.cells), STR(" SETTINGS ")) : STR("");
    Str rules = str_skip(engine, before(engine, STR(" TTL ")).len + STR(" TTL ").len);
    for (Str one; rule->len == 0 && next_rule(arena, &rules, &one);) {
        if (str_find(one, STR(" GROUP BY ")))
            break; // it keeps a row for each group, and its commas part no rules
        if (str_find(one, STR(" TO DISK ")) || str_find(one, STR(" TO VOLUME ")) || str_find(one, STR(" RECOMPRESS ")))
            continue;
        sql.len = 0;
        buf_format(
            &sql,
            "SELECT toUInt8(toDateTime(%.*s) <= now()) FROM (SELECT toUInt32(%" PRId64 ") AS Time, toDate(toDateTime("
            "Time)) AS Date, toDateTime64(Time, 3) AS timestamp, toUInt32(now()) AS Timestamp, Timestamp AS Version)",
            STR_ARG(before(one, STR(" WHERE "))), time);
        bool is_known = select_rows(client, &sql, &rows, failure);
        if (!is_known && failure->code != CODE_UNKNOWN_IDENTIFIER) // it goes by something other than a point's time
            return fail_in(&failure->error, "working out the TTL %.*s", STR_ARG(one));
        if (is_known && rows.count > 0 && rows.cells->integer)
            *rule = one;
    }
    return true;
}
