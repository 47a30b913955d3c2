// A block in the spool is LZ4 frames of one of two things, as its lane's variant says. Both are stored formats.
//     "N", then each column's name and type: a Native block
//     "G": rows in the generic form, which needs no schema
#include "sinks/clickhouse/sink.h"

#include "clickhouse/frame.h"
#include "clickhouse/moment.h"
#include "codec/json.h"
#include "codec/packed.h"

enum { ROW_OFFERED = 1, ROW_FAILED = 2, ROW_HAS_ORIGIN = 4 };

// Vector's json_as_object and json_as_string put the whole event in the table's one ordinary column.
static Value wrap_whole(const Schema *schema, Value event, Arena *arena)
{
    VEC_EACH (column, &schema->columns)
        if (column->default_kind.len == 0 || str_is(column->default_kind, "EPHEMERAL"))
            return value_object(object_of_fields(arena, &(Field){column->name, event}, 1));
    return event;
}

static void check_age(ClickHouse *ch, Str destination, const Schema *schema, Value row)
{
    const Value *time = row.kind == VALUE_OBJECT ? object_get(row.object, schema->ttl_column) : NULL;
    Moment moment = {0};
    if (time && time->kind == VALUE_TIMESTAMP)
        moment.time = as_timestamp(*time);
    else if (time && time->kind == VALUE_INT)
        moment.time.seconds = time->integer / moment_units_per_second(time->integer);
    else if (time && time->kind == VALUE_FLOAT && time->real >= 0 && time->real < 9e18)
        moment.time.seconds = (int64_t)time->real / moment_units_per_second((int64_t)time->real);
    else if (!time || time->kind != VALUE_STRING || !moment_parse(as_str(*time), &moment))
        return;
    if (moment.time.seconds >= timestamp_now().seconds - schema->ttl_seconds)
        return;
    if (ch->expired_rows++ % 1024 == 0 && catalog_first_mention(ch, destination, STR("")))
        log_warn(ch->id,
                 "the TTL of %.*s will erase rows at once: their %.*s is as old as %s. Check that field, or lengthen "
                 "the TTL",
                 STR_ARG(destination), STR_ARG(key_text(schema->ttl_column)),
                 json_excerpt(value_timestamp(moment.time)).text);
}

bool row_encode(ClickHouse *ch, Str destination, const Schema *schema, ChEncoder *encoder, const Row *row,
                bool refuse_unknown, Arena *arena, ChFault *fault)
{
    Value body = row->event.body;
    if (UNLIKELY(ch->format == FORMAT_AS_OBJECT || ch->format == FORMAT_AS_STRING))
        body = wrap_whole(schema, body, arena);
    ChRules rules = {
        .strict = row->event.failure != NULL,
        .unknown = row->is_offered  ? CH_UNKNOWN_IGNORE
                   : refuse_unknown ? CH_UNKNOWN_REFUSE
                                    : CH_UNKNOWN_COUNT,
    };
    if (!ch_encoder_add(encoder, body, rules, fault))
        return false;
    if (UNLIKELY(schema->ttl_seconds))
        check_age(ch, destination, schema, body);
    return true;
}

Fault row_fault(Arena *arena, const Row *row, const ChFault *fault)
{
    const char *failure = row->event.failure;
    return (Fault){
        .reason = failure ? arena_format(arena, "%s, after a remap failed: %s", fault->error.text, failure)
                          : fault->error.text,
        .column = fault->column.len ? arena_text(arena, fault->column) : NULL,
        .value = &fault->value,
    };
}

void report_unknown_fields(ClickHouse *ch, Str destination, ChEncoder *encoder)
{
    ChUnknown unknown = ch_encoder_take_unknown(encoder);
    if (unknown.fields > 0)
        ch->unknown_fields += unknown.fields;
    AUTO(buf_free) Buf names = {0};
    for (size_t i = 0; i < unknown.new_name_count; i++)
        if (catalog_first_mention(ch, destination, unknown.new_names[i]))
            buf_format(&names, "%s%s", names.len ? ", " : "", quoted(unknown.new_names[i]).text);
    if (names.len > 0)
        log_warn(ch->id,
                 "%.*s has no column for these fields, which are left out: %s. Add the columns, set `add_columns: "
                 "true`, or del() the fields",
                 STR_ARG(destination), buf_text(&names));
}

void row_pack(Buf *out, const Row *row)
{
    const Event *event = &row->event;
    wire_put_u8(out, (row->is_offered ? ROW_OFFERED : 0) | (event->failure ? ROW_FAILED : 0) |
                         (event->origin ? ROW_HAS_ORIGIN : 0));
    packed_put(out, event->body);
    if (event->failure)
        wire_put_str(out, str_of(event->failure));
    if (event->origin) {
        wire_put_str(out, str_of(event->origin->component));
        wire_put_u8(out, event->origin->event.type);
        packed_put(out, event->origin->event.body);
        packed_put(out, event->origin->event.metadata);
    }
}

static Row row_unpack(Arena *arena, Wire *in)
{
    uint8_t flags = wire_u8(in);
    Row row = {{packed_get(arena, in), .type = EVENT_LOG}, flags & ROW_OFFERED};
    if (flags & ROW_FAILED)
        row.event.failure = arena_text(arena, wire_str(in));
    if (flags & ROW_HAS_ORIGIN) {
        Origin *origin = ARENA_NEW(arena, Origin);
        origin->component = arena_text(arena, wire_str(in));
        origin->event.type = wire_u8(in);
        origin->event.body = packed_get(arena, in);
        origin->event.metadata = packed_get(arena, in);
        row.event.origin = origin;
    }
    return row;
}

Str native_variant(Arena *arena, const ChHeading *columns, size_t count)
{
    Buf variant = {.arena = arena};
    buf_add_char(&variant, 'N');
    for (size_t i = 0; i < count; i++) {
        wire_put_str(&variant, columns[i].name);
        wire_put_str(&variant, columns[i].type);
    }
    return buf_str(&variant);
}

Headings variant_columns(Arena *arena, Str variant)
{
    Headings columns = {0};
    for (Wire in = {str_skip(variant, 1)}; in.rest.len > 0;) {
        Str name = wire_str(&in);
        VEC_PUSH_IN(arena, &columns, (ChHeading){name, wire_str(&in)});
    }
    return columns;
}

Block block_compress(Buf *frames, Str plain, size_t rows)
{
    frames->len = 0;
    frames_compress(frames, plain);
    return (Block){buf_str(frames), rows, plain.len};
}

bool block_decompress(Arena *arena, Block block, Str *plain, Error *err)
{
    Buf bytes = {.arena = arena};
    buf_reserve(&bytes, block.plain_bytes);
    bool ok = frames_decompress(&bytes, block.bytes, err);
    *plain = buf_str(&bytes);
    return ok;
}

bool load_each_row(const Load *load, RowVisitor *visit, void *context, Error *err)
{
    AUTO(arena_free) Arena arena = {0};
    bool is_generic = str_eq(load->variant, GENERIC_VARIANT);
    VEC_EACH (block, &load->blocks) {
        arena_reset(&arena);
        Wire in = {0};
        ChBlock native;
        if (!block_decompress(&arena, *block, &in.rest, err) ||
            (!is_generic && ch_block_read(&arena, in.rest, &native, err) != CH_BLOCK_WHOLE))
            return fail_in(err, "reading a spooled block");
        ArenaMark mark = arena_mark(&arena);
        for (size_t i = 0; i < block->rows; i++, arena_rewind(&arena, mark)) {
            Row row =
                is_generic ? row_unpack(&arena, &in) : (Row){{ch_block_row(&arena, &native, i), .type = EVENT_LOG}};
            if (in.failed)
                return fail(err, ERR_DATA, "a spooled block is malformed");
            visit(context, &row, &arena);
        }
    }
    return true;
}

size_t load_rows(const Load *load)
{
    size_t rows = 0;
    VEC_EACH (block, &load->blocks)
        rows += block->rows;
    return rows;
}

static bool merge(const Block *blocks, size_t count, Arena *arena, Block *merged, Error *err)
{
    AUTO(arena_free) Arena scratch = {0};
    Str *plain = ARENA_ARRAY(&scratch, Str, count);
    size_t rows = 0;
    for (size_t i = 0; i < count; i++) {
        rows += blocks[i].rows;
        if (!block_decompress(&scratch, blocks[i], &plain[i], err))
            return false;
    }
    AUTO(buf_free) Buf whole = {0};
    if (!ch_block_merge(&whole, plain, count, err))
        return false;
    *merged = block_compress(&(Buf){.arena = arena}, buf_str(&whole), rows);
    return true;
}

bool load_merge_small(Load *load, size_t below_rows, Arena *arena, Error *err)
{
    const Block *blocks = load->blocks.items;
    Blocks fewer = {0};
    for (size_t from = 0, to; from < load->blocks.count; from = to) {
        size_t rows = blocks[from].rows;
        for (to = from + 1; to < load->blocks.count && rows < below_rows && blocks[to].rows < below_rows; to++)
            rows += blocks[to].rows;
        Block merged = blocks[from];
        if (to - from > 1 && !merge(blocks + from, to - from, arena, &merged, err))
            return fail_in(err, "merging spooled blocks");
        VEC_PUSH_IN(arena, &fewer, merged);
    }
    load->blocks = fewer;
    return true;
}
