#include "sinks/series/clickhouse.h"

#include "clickhouse/metric_rows.h"
#include "series/compare.h"

enum {
    MAX_UNSETTLED = 50000,
    SETTLE_MS = 30000,
    SETTLE_POLL_MS = 20,
    METRIC_BLOCK_ROWS = 16384,
    MAX_JOINED_SERIES = 1000
};

typedef struct {
    int64_t first, last;
} Span;

void unsettled_free(Map *unsettled)
{
    MAP_EACH (entry, unsettled)
        free(entry->value);
    map_free(unsettled);
}

static bool is_unsettled(const Map *unsettled, const StoredSeries *series)
{
    const Span *span = map_get(unsettled, series->key);
    return span && span->first <= series->last && series->first <= span->last;
}

static void note_unsettled(Map *unsettled, const StoredSeries *series)
{
    MapEntry *entry = map_claim(unsettled, series->key);
    Span *span = entry->value;
    if (!span)
        *(span = entry->value = NEW(Span)) = (Span){series->first, series->last};
    *span = (Span){MIN(span->first, series->first), MAX(span->last, series->last)};
}

// The table cannot tell of rows that are still on their way to it, so where there may be any, they go first.
static bool settle(SeriesSink *sink, Delivery *delivery, StoredList wanted)
{
    bool must_wait = !sink->knows_unsettled || sink->unsettled.count > MAX_UNSETTLED;
    VEC_EACH (series, &wanted)
        must_wait |= is_unsettled(&sink->unsettled, series);
    Patience patience = patience_of(SETTLE_MS, sink->ch.cancel);
    while (must_wait && parcel_finds_waiting(delivery->parcel, sink->tables[TABLE_POINTS]))
        if (!patience_pause(patience, SETTLE_POLL_MS, &delivery->failure.error))
            return fail_in(&delivery->failure.error, "waiting for earlier rows to be stored");
    if (must_wait)
        unsettled_free(&sink->unsettled);
    sink->knows_unsettled = true;
    return true;
}

// A block that repeats a series of an earlier one starts the next parcel, so that the later values win.
static size_t count_joinable(const Parcel *parcel, const SeriesTable *table)
{
    if (parcel->blocks.count == 1)
        return 1;
    AUTO(arena_free) Arena arena = {0};
    AUTO(map_free) Map blocks_by_key = {0};
    for (size_t i = 0; i < parcel->blocks.count; i++) {
        Block *block = &parcel->blocks.items[i];
        for (Wire in = {block->bytes}; in.rest.len > 0;) {
            Str key = series_table_key(&arena, table, series_unpack(&arena, &in).metric);
            MapEntry *entry = map_claim(&blocks_by_key, key);
            if (i > 0 && ((entry->value && entry->value != block) || blocks_by_key.count > MAX_JOINED_SERIES))
                return i;
            entry->value = block;
        }
    }
    return parcel->blocks.count;
}

// A series that comes twice in one parcel goes round again. The rest stay in the list, and are described in the result.
static StoredList list_wanted(const SeriesSink *sink, Parcel *parcel, const SeriesTable *table, SeriesList *list)
{
    StoredList wanted = {0};
    AUTO(unsettled_free) Map here = {0};
    AUTO(packer_release) Packer again = {0};
    VEC_EACH (series, list) {
        Stretches flat = series_flatten(parcel->arena, series);
        const Stretch *last = &flat.items[flat.count - 1];
        StoredSeries one = {series_table_key(parcel->arena, table, series->metric), series->metric,
                            flat.items->points.items->time,
                            (int64_t)last->points.items[last->points.count - 1].time + last->width - 1};
        if (is_unsettled(&here, &one)) {
            packer_add(&again, series);
        } else {
            note_unsettled(&here, &one);
            list->items[wanted.count] = *series;
            VEC_PUSH_IN(parcel->arena, &wanted, one);
        }
    }
    list->count = wanted.count;
    if (again.rows > 0)
        parcel_put_back(parcel, waiting_lane(sink), (Block){buf_str(&again.bytes), again.rows, again.bytes.len});
    return wanted;
}

// With two days on either side, in which the steps of what is stored show.
static bool fetch_stored(Delivery *delivery, const SeriesTable *table, StoredList wanted)
{
    Arena *arena = delivery->parcel->arena;
    StoredList wider = {ARENA_ARRAY(arena, StoredSeries, wanted.count), wanted.count};
    for (size_t i = 0; i < wanted.count; i++) {
        wider.items[i] = wanted.items[i];
        wider.items[i].first -= 2LL * SECONDS_PER_DAY;
        wider.items[i].last += 2LL * SECONDS_PER_DAY;
    }
    if (!series_table_fetch(delivery->client, table, wider, false, arena, &delivery->failure))
        return fail_in(&delivery->failure.error, "asking what %.*s has", STR_ARG(table->name));
    for (size_t i = 0; i < wanted.count; i++)
        wanted.items[i].points = wider.items[i].points;
    return true;
}

// Should millrace die after this, the parcel comes again and finds these points missing.
static bool erase_outdated(Delivery *delivery, const SeriesTable *table, StoredList wanted,
                           const Comparison *comparisons)
{
    Parcel *parcel = delivery->parcel;
    StoredList outdated = {0};
    for (size_t i = 0; i < wanted.count; i++) {
        StoredSeries series = wanted.items[i];
        if ((series.points = points_of(&comparisons[i].outdated)).count > 0)
            VEC_PUSH_IN(parcel->arena, &outdated, series);
    }
    return outdated.count == 0 || erase_where(delivery, series_table_condition(parcel->arena, table, outdated));
}

typedef struct {
    SeriesSink *sink;
    Delivery *delivery;
    ChEncoder *encoder;
    Buf frames;
    size_t rows;
} Admission;

static void put_back_block(void *context, GraphiteTable table, Str variant, Block block)
{
    const Admission *a = context;
    parcel_put_back(a->delivery->parcel, (LaneName){a->sink->tables[table], variant}, block);
}

static void write_graphite_rows(Admission *a, SeriesList list, const Comparison *comparisons)
{
    GraphiteRows *rows = &a->sink->rows;
    for (size_t i = 0; i < list.count; i++) {
        const GraphiteName *name = graphite_rows_name(rows, list.items[i].metric);
        VEC_EACH (stretch, &comparisons[i].missing)
            graphite_rows_add(rows, name, stretch->points);
    }
    graphite_rows_write(rows, put_back_block, a);
    digests_free(&rows->indexed);
}

static void flush_metric_rows(Admission *a, uint16_t month)
{
    Arena *arena = a->delivery->parcel->arena;
    for (ChGroup group; ch_encoder_finish(a->encoder, &group);)
        put_back_block(a, TABLE_POINTS,
                       variant_in_month(arena, month, native_variant(arena, group.columns, group.column_count)),
                       block_compress(&a->frames, group.bytes, group.rows));
    a->rows = 0;
}

// One row is made for the series, and each point changes its time and value.
static void add_metric_rows(Admission *a, Value metric, Points points, uint16_t month)
{
    Delivery *delivery = a->delivery;
    Arena *arena = delivery->parcel->arena;
    Value rows;
    ChFault fault;
    if (!ch_metric_rows(arena, metric_at(arena, metric, *points.items), &rows, &fault.error)) {
        VEC_EACH (point, &points)
            parcel_reject(delivery->parcel, &(Event){metric_at(arena, metric, *point), .type = EVENT_METRIC},
                          (Fault){fault.error.text});
        return;
    }
    Row row = {{*array_items(rows), .type = EVENT_LOG}, .is_offered = true};
    Value *time = object_get(row.event.body.object, key_of(STR("timestamp")));
    Value *value = object_get(row.event.body.object, key_of(STR("value")));
    VEC_EACH (point, &points) {
        *time = value_timestamp((Timestamp){point->time, point->nanos});
        *value = value_float(point->value);
        if (!row_encode(delivery->ch, a->sink->tables[TABLE_POINTS], delivery->schema, a->encoder, &row, false, arena,
                        &fault))
            parcel_reject(delivery->parcel, &row.event, row_fault(arena, &row, &fault));
        else if (++a->rows == METRIC_BLOCK_ROWS)
            flush_metric_rows(a, month);
    }
}

// Month by month if the table has partitions, so that no insert touches too many.
static void write_metric_rows(Admission *a, SeriesList list, const Comparison *comparisons)
{
    a->encoder = ch_encoder_new(a->delivery->schema->table);
    for (int64_t from = 0, next = INT64_MAX; from < INT64_MAX; from = next, next = INT64_MAX) {
        Month month = a->delivery->schema->is_partitioned ? month_at(a->sink->zone, from) : (Month){.until = INT64_MAX};
        for (size_t i = 0; i < list.count; i++) {
            VEC_EACH (stretch, &comparisons[i].missing) {
                Points now = points_between(stretch->points, from, month.until);
                Points later = points_between(stretch->points, month.until, INT64_MAX);
                if (now.count > 0)
                    add_metric_rows(a, list.items[i].metric, now, month.number);
                if (later.count > 0)
                    next = MIN(next, later.items->time);
            }
        }
        flush_metric_rows(a, month.number);
    }
    ch_encoder_free(a->encoder);
    buf_free(&a->frames);
}

bool admit_series(SeriesSink *sink, Delivery *delivery)
{
    Parcel *parcel = delivery->parcel;
    SeriesTable table;
    if (!series_table_open(parcel->arena, sink->layout, sink->tables[TABLE_POINTS], delivery->schema, &table,
                           &delivery->failure.error))
        return false;
    parcel_shorten(parcel, count_joinable(parcel, &table));
    SeriesList list = parcel_series(parcel);
    StoredList wanted = list_wanted(sink, parcel, &table, &list);
    if (!settle(sink, delivery, wanted) || !fetch_stored(delivery, &table, wanted))
        return false;
    Comparison *comparisons = ARENA_ARRAY(parcel->arena, Comparison, list.count);
    for (size_t i = 0; i < list.count; i++)
        comparisons[i] = series_compare(parcel->arena, &list.items[i], wanted.items[i].points, table.keeps_millis);
    if (!sink->verify && !erase_outdated(delivery, &table, wanted, comparisons))
        return false;

    if (!sink->verify)
        (sink->layout == LAYOUT_GRAPHITE ? write_graphite_rows : write_metric_rows)(&(Admission){sink, delivery}, list,
                                                                                    comparisons);
    for (size_t i = 0; i < list.count; i++) {
        size_t on_their_way = sink->verify ? 0 : comparisons[i].missing_rows;
        comparison_count(&comparisons[i], &list.items[i], sink->verify, parcel->arena);
        series_tally.settled += list.items[i].rows - on_their_way;
        if (on_their_way > 0)
            note_unsettled(&sink->unsettled, &wanted.items[i]);
    }
    return true;
}
