#include "sinks/series/graphite_rows.h"

#include "clickhouse/column.h"
#include "series/names.h"
#include "sinks/clickhouse/sink.h"

enum { BLOCK_ROWS = 16384 };

// The index has each path twice for each day with data, forwards and reversed; and once, on a day of its own, the tree.
enum { LEVEL_REVERSED = 10000, LEVEL_TREE = 20000, TREE_DAY = 42 };

const char *const graphite_columns[] = {
    ("(Path String CODEC(ZSTD), Value Float64 CODEC(Gorilla, LZ4), Time UInt32 CODEC(DoubleDelta, LZ4), Date Date, "
     "Timestamp UInt32)"),
    "(Date Date, Level UInt32, Path String, Version UInt32)",
    "(Date Date, Tag1 String, Path String, Tags Array(String), Version UInt32)",
};

#define HEADING(name, type)            \
    {                                  \
        STR_INIT(name), STR_INIT(type) \
    }

// An array's ends are its column, and its items the next, which has no heading.
static const struct {
    ChHeading items[SHEET_COLUMNS];
    size_t count;
} headings[] = {
    {{HEADING("Path", "String"), HEADING("Value", "Float64"), HEADING("Time", "UInt32"), HEADING("Date", "Date"),
      HEADING("Timestamp", "UInt32")},
     5},
    {{HEADING("Date", "Date"), HEADING("Level", "UInt32"), HEADING("Path", "String"), HEADING("Version", "UInt32")}, 4},
    {{HEADING("Date", "Date"), HEADING("Tag1", "String"), HEADING("Path", "String"), HEADING("Version", "UInt32"),
      HEADING("Tags", "Array(String)")},
     5},
};

struct GraphiteName {
    Str path;
    uint64_t hash;
    Tags tags;
    Str bare; // the name without them
};

typedef struct {
    GraphiteRows *rows;
    BlockTaker *take;
    void *context;
    uint32_t version;
    uint16_t month;
} Writing;

Str variant_in_month(Arena *arena, uint16_t month, Str variant)
{
    Buf out = {.arena = arena};
    buf_add_char(&out, MONTH_MARK);
    buf_add_bytes(&out, &month, sizeof month);
    buf_add(&out, variant);
    return buf_str(&out);
}

Month month_at(const Zone *zone, int64_t time)
{
    Civil civil = civil_from_seconds(time + zone_offset(zone, time));
    Month month = {(uint16_t)((civil.year - 1970) * 12 + civil.month - 1)};
    zone_resolve(zone, (Civil){civil.year, civil.month, 1}, &month.from);
    zone_resolve(zone, (Civil){civil.year + civil.month / 12, civil.month % 12 + 1, 1}, &month.until);
    month.until = MAX(month.until, time + 1); // clocks may go back across midnight
    return month;
}

const GraphiteName *graphite_rows_name(GraphiteRows *rows, Value metric)
{
    Arena *arena = &rows->arena;
    GraphiteName *name = ARENA_NEW(arena, GraphiteName);
    name->path = arena_copy(arena, url_name(arena, metric));
    name->hash = str_hash(name->path);
    name->tags = metric_tags(arena, metric);
    if (name->tags.count > 0)
        name->bare = arena_copy(arena, metric_full_name(arena, metric));
    VEC_EACH (tag, &name->tags)
        *tag = (Tag){arena_copy(arena, tag->key), arena_copy(arena, tag->value)};
    return name;
}

static Month *find_month(GraphiteRows *rows, int64_t time)
{
    Month *months = rows->months.items, *month = rows->latest;
    for (size_t tried = 0; tried < rows->months.count; tried++) {
        if (time >= month->from && time < month->until)
            return rows->latest = month;
        month = month + 1 < months + rows->months.count ? month + 1 : months;
    }
    VEC_PUSH_IN(&rows->arena, &rows->months, month_at(rows->zone, time));
    return rows->latest = &rows->months.items[rows->months.count - 1];
}

void graphite_rows_add(GraphiteRows *rows, const GraphiteName *name, Points points)
{
    for (Points part; points.count > 0; points = (Points){points.items + part.count, points.count - part.count}) {
        Month *month = find_month(rows, points.items->time);
        part = points_between(points, 0, month->until);
        VEC_PUSH_IN(&rows->arena, &month->slices, (Slice){name, part});
    }
}

static void flush_sheet(Writing *w, GraphiteTable table)
{
    GraphiteRows *rows = w->rows;
    Sheet *sheet = &rows->sheets[table];
    if (sheet->rows == 0)
        return;
    rows->plain.len = 0;
    ch_write_block_start(&rows->plain, headings[table].count, sheet->rows);
    for (size_t i = 0; i < SHEET_COLUMNS; i++) {
        if (i < headings[table].count) {
            wire_put_str(&rows->plain, headings[table].items[i].name);
            wire_put_str(&rows->plain, headings[table].items[i].type);
        }
        buf_add(&rows->plain, buf_str(&sheet->columns[i]));
        sheet->columns[i].len = 0;
    }
    Str variant = native_variant(&rows->arena, headings[table].items, headings[table].count);
    w->take(w->context, table, variant_in_month(&rows->arena, w->month, variant),
            block_compress(&rows->frames, buf_str(&rows->plain), sheet->rows));
    sheet->rows = 0;
}

static void end_rows(Writing *w, GraphiteTable table, size_t count)
{
    if ((w->rows->sheets[table].rows += count) >= BLOCK_ROWS)
        flush_sheet(w, table);
}

static void add_index_row(Writing *w, uint16_t day, uint32_t level, Str path)
{
    Buf *columns = w->rows->sheets[TABLE_INDEX].columns;
    buf_add_bytes(&columns[0], &day, sizeof day);
    wire_put_u32(&columns[1], level);
    wire_put_str(&columns[2], path);
    wire_put_u32(&columns[3], w->version);
    end_rows(w, TABLE_INDEX, 1);
}

// What the rows of one name have in common, from day to day.
typedef struct {
    const GraphiteName *name;
    uint32_t level;
    Str reversed;
    VEC(Str) pairs;
    Buf all_pairs;
} Spelling;

static Spelling spell(Arena *arena, const GraphiteName *name)
{
    Spelling s = {name, .all_pairs = {.arena = arena}};
    if (name->tags.count > 0)
        VEC_PUSH_IN(arena, &s.pairs, str_of(arena_format(arena, "__name__=%.*s", STR_ARG(name->bare))));
    VEC_EACH (tag, &name->tags)
        VEC_PUSH_IN(arena, &s.pairs, str_of(arena_format(arena, "%.*s=%.*s", STR_ARG(tag->key), STR_ARG(tag->value))));
    VEC_EACH (pair, &s.pairs)
        wire_put_str(&s.all_pairs, *pair);
    Str path = name->path;
    char *reversed = memset(arena_alloc(arena, path.len), '.', path.len);
    for (Str rest = path, part; str_next(&rest, '.', &part); s.level++)
        mem_copy(reversed + (str_end(path) - str_end(part)), part.ptr, part.len);
    s.reversed = (Str){reversed, path.len};
    return s;
}

static void index_day(Writing *w, const Spelling *s, uint16_t day, uint32_t levels)
{
    Buf *columns = w->rows->sheets[TABLE_TAGGED].columns;
    VEC_EACH (pair, &s->pairs) {
        buf_add_bytes(&columns[0], &day, sizeof day);
        wire_put_str(&columns[1], *pair);
        wire_put_str(&columns[2], s->name->path);
        wire_put_u32(&columns[3], w->version);
        wire_put_u64(&columns[4],
                     (columns[4].len ? load_u64(columns[4].ptr + columns[4].len - 8) : 0) + s->pairs.count);
        buf_add(&columns[5], buf_str(&s->all_pairs));
        end_rows(w, TABLE_TAGGED, 1);
    }
    if (s->pairs.count == 0) {
        add_index_row(w, day, levels + s->level, s->name->path);
        add_index_row(w, day, levels + LEVEL_REVERSED + s->level, s->reversed);
    }
}

static void index_tree(Writing *w, const GraphiteName *name)
{
    if (name->tags.count > 0 || !digests_add(&w->rows->indexed, name->hash))
        return;
    Spelling s = spell(&w->rows->arena, name);
    index_day(w, &s, TREE_DAY, LEVEL_TREE);
    uint32_t level = LEVEL_TREE;
    for (Str rest = name->path, part; str_next(&rest, '.', &part) && rest.len > 0;) {
        Str folder = str_span(name->path.ptr, rest.ptr);
        level++;
        if (digests_add(&w->rows->indexed, str_hash(folder)))
            add_index_row(w, TREE_DAY, level, folder);
    }
}

// On a day when the clocks change, each point is looked up on its own.
static void move_to_day(GraphiteRows *rows, int64_t time)
{
    if (time >= rows->day_from && time < rows->day_until)
        return;
    int32_t offset = zone_offset(rows->zone, time);
    rows->day = (uint16_t)(MAX(time + offset, 0) / SECONDS_PER_DAY);
    rows->day_from = time;
    rows->day_until = (rows->day + 1LL) * SECONDS_PER_DAY - offset;
    if (zone_offset(rows->zone, rows->day_until - 1) != offset)
        rows->day_until = time + 1;
}

// Makes `count` of the item that starts at `from` and ends the buffer, doubling them each time.
static void repeat_from(Buf *column, size_t from, size_t count)
{
    size_t total = (column->len - from) * count;
    buf_reserve(column, total);
    while (column->len - from < total)
        buf_add_bytes(column, column->ptr + from, MIN(column->len - from, total - (column->len - from)));
}

static void add_repeated(Buf *column, const void *item, size_t bytes, size_t count)
{
    buf_add_bytes(column, item, bytes);
    repeat_from(column, column->len - bytes, count);
}

// Takes one day's points from the front, or as many as the block has room for.
static void write_points(Writing *w, Str path, Points *points)
{
    Sheet *sheet = &w->rows->sheets[TABLE_POINTS];
    Buf *columns = sheet->columns;
    size_t room = MIN(points->count, BLOCK_ROWS - sheet->rows), taken = 0, count = 0;
    char *values = buf_reserve(&columns[1], room * 8), *times = buf_reserve(&columns[2], room * 4);
    for (; taken < room && points->items[taken].time < w->rows->day_until; taken++) {
        Point point = points->items[taken];
        memcpy(values + count * 8, &(double){point.value}, 8);
        memcpy(times + count * 4, &(uint32_t){point.time}, 4);
        count += !point_is_superseded(*points, taken);
    }
    *points = (Points){points->items + taken, points->count - taken};
    if (count == 0)
        return;
    columns[1].len += count * 8;
    columns[2].len += count * 4;
    size_t start = columns[0].len;
    wire_put_str(&columns[0], path);
    repeat_from(&columns[0], start, count);
    add_repeated(&columns[3], &w->rows->day, sizeof(uint16_t), count);
    add_repeated(&columns[4], &w->version, sizeof(uint32_t), count);
    end_rows(w, TABLE_POINTS, count);
}

static void write_slice(Writing *w, Slice slice)
{
    GraphiteRows *rows = w->rows;
    Spelling spelling = {0};
    while (slice.points.count > 0) {
        move_to_day(rows, slice.points.items->time);
        if (digests_add(&rows->indexed, slice.name->hash + (rows->day + 1U) * 0x9e3779b97f4a7c15U)) {
            if (!spelling.name)
                spelling = spell(&rows->arena, slice.name);
            index_day(w, &spelling, rows->day, 0);
        }
        write_points(w, slice.name->path, &slice.points);
    }
}

void graphite_rows_write(GraphiteRows *rows, BlockTaker *take, void *context)
{
    Writing w = {rows, take, context, (uint32_t)timestamp_now().seconds, TREE_DAY / 31};
    VEC_EACH (month, &rows->months)
        VEC_EACH (slice, &month->slices)
            index_tree(&w, slice->name);
    flush_sheet(&w, TABLE_INDEX);
    VEC_EACH (month, &rows->months) {
        w.month = month->number;
        VEC_EACH (slice, &month->slices)
            write_slice(&w, *slice);
        for (GraphiteTable table = 0; table < GRAPHITE_TABLES; table++)
            flush_sheet(&w, table);
    }
    arena_reset(&rows->arena);
    rows->months = (__typeof__(rows->months)){0};
}

void graphite_rows_free(GraphiteRows *rows)
{
    digests_free(&rows->indexed);
    arena_free(&rows->arena);
    for (GraphiteTable table = 0; table < GRAPHITE_TABLES; table++)
        for (size_t i = 0; i < SHEET_COLUMNS; i++)
            buf_free(&rows->sheets[table].columns[i]);
    buf_free(&rows->plain);
    buf_free(&rows->frames);
}
