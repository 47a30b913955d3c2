#include "sinks/series/clickhouse.h"

#include "base/number.h"
#include "clickhouse/draft.h"
#include "clickhouse/metric_rows.h"
#include "clickhouse/sql.h"
#include "pipeline/graph.h"
#include "series/names.h"

extern const SinkType clickhouse_sink;

enum { CODE_NO_ELEMENTS_IN_CONFIG = 139 };
// Rows of the index are sent again after this long, in case someone has deleted them.
enum { INDEXED_MS = 3600000, MAX_INDEXED = 3000000 };

typedef struct {
    Packer packer;
    Encoder metrics;
    GraphiteRows rows;
    int64_t indexed_ms;
} SeriesEncoder;

static bool is_absent(SeriesSink *sink, Client *client, GraphiteTable table, Failure *failure)
{
    AUTO(schema_release) Schema *schema = catalog_fetch(&sink->ch, client, sink->tables[table], failure);
    return !schema;
}

static bool create_graphite_table(SeriesSink *sink, Client *client, GraphiteTable table, const char *engine,
                                  Arena *arena, Failure *failure)
{
    static const char *const orders[] = {"Path, Time", "Level, Path, Date", "Tag1, Path, Date"};
    const char *definition =
        arena_format(arena, "%s ENGINE = %s PARTITION BY toYYYYMM(Date) ORDER BY (%s) SETTINGS " SAFE_TABLE_SETTINGS,
                     graphite_columns[table], engine, orders[table]);
    return table_create(&sink->ch, client, sink->tables[table], definition, failure);
}

static bool create_points_table(SeriesSink *sink, Client *client, Arena *arena, Failure *failure)
{
    Buf engine = {.arena = arena};
    buf_add_text(&engine, "GraphiteMergeTree(");
    sql_literal(&engine, str_of(sink->rollup));
    buf_add_char(&engine, ')');
    if (create_graphite_table(sink, client, TABLE_POINTS, buf_text(&engine), arena, failure)) {
        log_info(sink->ch.id,
                 "it is a GraphiteMergeTree, so the server will thin its points out by the rules of `%s`, "
                 "whatever method they had before",
                 sink->rollup);
        return true;
    }
    if (failure->code != CODE_NO_ELEMENTS_IN_CONFIG ||
        !create_graphite_table(sink, client, TABLE_POINTS, "ReplacingMergeTree(Timestamp)", arena, failure))
        return false;
    log_info(sink->ch.id,
             "it is a ReplacingMergeTree, and keeps every point, because the server's config has no rollup "
             "section `%s`. graphite-clickhouse then needs a `rollup-conf` file, or \"none\"",
             sink->rollup);
    return true;
}

static bool create_table(SeriesSink *sink, Client *client, GraphiteTable table, Failure *failure)
{
    AUTO(arena_free) Arena arena = {0};
    if (sink->layout == LAYOUT_GRAPHITE)
        return table == TABLE_POINTS
                   ? create_points_table(sink, client, &arena, failure)
                   : create_graphite_table(sink, client, table, "ReplacingMergeTree(Version)", &arena, failure);
    Buf sql = {.arena = &arena};
    Str name = sink->tables[table];
    draft_create_table(&(Draft){.has_metrics = true}, destination_name(&arena, name), 0, &sql);
    return table_create(&sink->ch, client, name, strstr(buf_text(&sql), name.ptr) + name.len, failure);
}

static bool ensure_tables(SeriesSink *sink, Client *client, Failure *failure)
{
    LOCK(&sink->creating);
    size_t count = sink->has_tables ? 0 : sink->layout == LAYOUT_GRAPHITE ? GRAPHITE_TABLES : 1;
    for (GraphiteTable table = 0; table < count; table++)
        if (is_absent(sink, client, table, failure) &&
            !(failure->code == CODE_UNKNOWN_TABLE && create_table(sink, client, table, failure)))
            return false;
    sink->has_tables = true;
    return true;
}

static bool deliver_series(SeriesSink *sink, Delivery *delivery)
{
    Str table = sink->tables[TABLE_POINTS];
    catalog_check(&sink->ch, delivery->client);
    catalog_find(&sink->ch, table, &delivery->schema, &(bool){0});
    if (!delivery->schema)
        delivery->schema = catalog_fetch(&sink->ch, delivery->client, table, &delivery->failure);
    Str waiting_room = delivery->parcel->lane.destination;
    delivery->parcel->lane.destination = table;
    bool ok = delivery->schema && admit_series(sink, delivery);
    delivery->parcel->lane.destination = waiting_room;
    schema_release(&delivery->schema);
    return ok;
}

static bool deliver_rows(SeriesSink *sink, Parcel *parcel, Error *err)
{
    Str variant = parcel->lane.variant;
    if (variant.ptr[0] == MONTH_MARK)
        parcel->lane.variant = str_skip(variant, MONTH_PREFIX_BYTES);
    bool ok = clickhouse_deliver(&sink->ch, parcel, err);
    parcel->lane.variant = variant;
    if (ok && variant.ptr[0] == MONTH_MARK && str_eq(parcel->lane.destination, sink->tables[TABLE_POINTS]))
        series_tally.settled += parcel->rows;
    return ok;
}

// What comes before any insert: the tables, and for whole series, asking what is there already.
static bool consult_server(SeriesSink *sink, Parcel *parcel, bool is_series, Error *err)
{
    ClickHouse *ch = &sink->ch;
    Lease lease = servers_lease(ch->servers, STR(""), ch->request.timeout_ms);
    Delivery delivery = {ch, parcel, lease.client, .servers = ch->servers, .server = lease.name};
    bool ok = (sink->verify || ensure_tables(sink, lease.client, &delivery.failure)) &&
              (!is_series || deliver_series(sink, &delivery));
    lease_end(&lease, ok ? NULL : &delivery.failure);
    return ok || fail(err, ERR_RETRY, "%s: %s", lease.name, delivery.failure.error.text);
}

static bool series_deliver(void *self, Parcel *parcel, Error *err)
{
    SeriesSink *sink = self;
    bool ok = str_eq(parcel->lane.destination, sink->waiting_room)
                  ? consult_server(sink, parcel, true, err)
                  : (sink->has_tables || consult_server(sink, parcel, false, err)) && deliver_rows(sink, parcel, err);
    if (!ok)
        sink->has_tables = false;
    return ok;
}

static Value field_of(Value object, Str name)
{
    const Value *found = segment_find(object, (Segment){key_of(name)});
    return found ? *found : value_null();
}

// A sample is a plain metric, or one of the rows that any metric offers to a table.
static bool add_sample(GraphiteRows *rows, Value sample, Value value, Error *err)
{
    Value time = field_of(sample, STR("timestamp"));
    int64_t seconds = time.kind == VALUE_TIMESTAMP ? time.integer : timestamp_now().seconds;
    double number = as_double(value);
    if (seconds < 0 || seconds > UINT32_MAX)
        return fail(err, ERR_DATA, "its time is not between 1970 and 2106");
    if (!value_is_number(value) && (value.kind != VALUE_STRING || !number_parse_float(as_str(value), &number)))
        return fail(err, ERR_DATA, "its value is not a number");
    Point *point = ARENA_NEW(&rows->arena, Point);
    *point = (Point){(uint32_t)seconds, 0, number};
    graphite_rows_add(rows, graphite_rows_name(rows, sample), (Points){point, 1});
    return true;
}

static bool add_metric(GraphiteRows *rows, Arena *arena, Value metric, Error *err)
{
    Value gauge = field_of(metric, STR("gauge")), samples;
    if (gauge.kind == VALUE_OBJECT && metric_text(metric, "name").len > 0)
        return add_sample(rows, metric, field_of(gauge, STR("value")), err);
    if (!ch_metric_rows(arena, metric, &samples, err))
        return false;
    for (size_t i = 0; i < samples.len; i++)
        if (!add_sample(rows, array_items(samples)[i], field_of(array_items(samples)[i], STR("value")), err))
            return false;
    return true;
}

static void series_encode(void *self, void *state, Work *work, const Event *events, size_t count)
{
    SeriesSink *sink = self;
    SeriesEncoder *encoder = state;
    encoder->rows.zone = sink->zone;
    for (const Event *event = events; event < events + count; event++) {
        Series series;
        Error err;
        if (sink->verify ? work_expect_series(work, event, &series) : series_of_event(work_arena(work), event, &series))
            packer_add(&encoder->packer, &series);
        else if (sink->verify)
            continue;
        else if (event->type != EVENT_METRIC && work_destination(work).len == 0) // else it is a row being replayed
            work_reject(work, event, (Fault){"it is a log, and this sink stores metrics"});
        else if (sink->layout == LAYOUT_METRICS || event->type != EVENT_METRIC)
            clickhouse_encode(&sink->ch, &encoder->metrics, work, event, 1);
        else if (event->failure)
            work_reject(work, event, (Fault){event->failure});
        else if (!add_metric(&encoder->rows, work_arena(work), event->body, &err))
            work_reject(work, event, (Fault){err.text});
    }
}

typedef struct {
    const SeriesSink *sink;
    Work *work;
} Finishing;

static void take_block(void *context, GraphiteTable table, Str variant, Block block)
{
    const Finishing *f = context;
    work_block(f->work, (LaneName){f->sink->tables[table], variant}, block);
}

static void series_finish(void *self, void *state, Work *work)
{
    SeriesSink *sink = self;
    SeriesEncoder *encoder = state;
    packer_finish(&encoder->packer, work, waiting_lane(sink));
    clickhouse_finish(&sink->ch, &encoder->metrics, work);
    if (monotonic_ms() - encoder->indexed_ms > INDEXED_MS || encoder->rows.indexed.count > MAX_INDEXED) {
        digests_free(&encoder->rows.indexed);
        encoder->indexed_ms = monotonic_ms();
    }
    graphite_rows_write(&encoder->rows, take_block, &(Finishing){sink, work});
}

static void series_encoder_release(void *state)
{
    SeriesEncoder *encoder = state;
    packer_release(&encoder->packer);
    clickhouse_encoder_release(&encoder->metrics);
    graphite_rows_free(&encoder->rows);
}

static bool series_prepare(void *self, Setup *setup)
{
    SeriesSink *sink = self;
    ClickHouse *ch = &sink->ch;
    ch->table_text = ch->table_text ? ch->table_text : layout_word(sink->layout);
    ch->create_table = ch->add_columns = SWITCH_OFF;
    if (ch->server.endpoints.count > 0)
        return setup_fail(setup, "endpoints", "this sink deletes and compares rows, so it needs one `endpoint`");
    if (!clickhouse_sink.component.prepare(ch, setup))
        return false;
    if (ch->only_destination.len == 0)
        return setup_fail(setup, "table", "neither the database nor the table can be a template here");
    if (ch->request.in_flight < 2)
        return setup_fail(setup, "request.concurrency", "it must be at least 2, since one sender may wait for another");
    ch->endpoints.items->database = NULL; // a connection that names it is refused until it has been created
    const char *names[] = {
        ch->table_text, sink->index_table ? sink->index_table : arena_format(setup->arena, "%s_index", ch->table_text),
        sink->tagged_table ? sink->tagged_table : arena_format(setup->arena, "%s_tagged", ch->table_text)};
    for (GraphiteTable table = 0; table < GRAPHITE_TABLES; table++) {
        Buf name = {.arena = setup->arena};
        sql_table(&name, ch->database.text, str_of(names[table]));
        sink->tables[table] = str_of(buf_text(&name));
    }
    sink->waiting_room = str_of(arena_format(setup->arena, "series for %s", sink->tables[TABLE_POINTS].ptr));
    sink->address =
        arena_format(setup->arena, "%s %s%s", ch->address, sink->waiting_room.ptr, sink->verify ? " to verify" : "");
    sink->rows.zone = sink->zone = sink->utc_dates ? zone_find(STR("UTC")) : setup->globals->zone;
    VEC_EACH (node, setup->graph->config->sources) {
        const ConfigNode *type = node_get(*node, "type");
        sink->joins_blocks |= type && type->kind == NODE_SCALAR && strcmp(type->text, "metrictank") == 0;
    }
    sink->creating = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    return true;
}

static void series_release(void *self)
{
    SeriesSink *sink = self;
    graphite_rows_free(&sink->rows);
    unsettled_free(&sink->unsettled);
}

static void series_check(void *self, Place place, Report *report)
{
    ClickHouse asking = *(ClickHouse *)self;
    asking.create_table = SWITCH_ON; // a missing table is nothing to warn of
    clickhouse_sink.check(&asking, place, report);
}

static bool series_start(void *self, Sink *sink, Pace *pace, Error *err)
{
    return clickhouse_sink.start(self, sink, pace, err);
}
static void series_stop(void *self) { clickhouse_sink.stop(self); }
static void series_refresh(void *self) { clickhouse_sink.refresh(self); }

static const char *series_address(const void *self) { return ((const SeriesSink *)self)->address; }

static const Option options[] = {
    OPTION_INLINE(SeriesSink, ch.server, server_options),
    OPTION_NAMED("database", SeriesSink, ch.database_text, OPT_TEXT, NULL, "By default the URL's, else `default`."),
    LAYOUT_OPTION(SeriesSink),
    OPTION_NAMED("table", SeriesSink, ch.table_text, OPT_TEXT, NULL, TABLE_HELP " Tables are created if absent."),
    OPTION(SeriesSink, index_table, OPT_TEXT, NULL, "For `graphite`. By default the table's name and `_index`."),
    OPTION(SeriesSink, tagged_table, OPT_TEXT, NULL, "For `graphite`. By default the table's name and `_tagged`."),
    OPTION(SeriesSink, rollup, OPT_TEXT, "graphite_rollup",
           "If the server's config has this section, the table of points is created as a GraphiteMergeTree."),
    OPTION(SeriesSink, utc_dates, OPT_BOOL, "false",
           "The column `Date` is the day in UTC, and not in `timezone`. graphite-clickhouse must agree."),
    VERIFY_OPTION(SeriesSink),
    OPTION_NAMED("settings", SeriesSink, ch.settings, OPT_TEXT_MAP, NULL, "ClickHouse settings for each insert."),
    OPTION_NAMED("batch", SeriesSink, ch.batch, OPT_GROUP, NULL, "When a request closes.",
                 .group = ((const Option[]){BATCH_OPTIONS("1000000", "48MiB"), {0}})),
    OPTION_NAMED("request", SeriesSink, ch.request, OPT_GROUP, NULL, "How requests are sent and retried.",
                 .group = request_options),
    {0},
};

const SinkType clickhouse_series_sink = {
    .component = {.kind = COMPONENT_SINK,
                  .name = "clickhouse_series",
                  .help =
                      "Store metrics in graphite-clickhouse's tables or in a table of metrics. Of a whole series, it "
                      "adds only what the table lacks.",
                  .size = sizeof(SeriesSink),
                  .options = options,
                  .takes = EVENT_METRIC | EVENT_LOG,
                  .takes_series = true,
                  .prepare = series_prepare,
                  .release = series_release},
    .check = series_check,
    .start = series_start,
    .stop = series_stop,
    .address = series_address,
    .refresh = series_refresh,
    .encoder_size = sizeof(SeriesEncoder),
    .encode = series_encode,
    .finish = series_finish,
    .encoder_release = series_encoder_release,
    .deliver = series_deliver,
};
