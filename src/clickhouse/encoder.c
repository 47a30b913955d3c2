// All rows go into one set of columns, with a zero standing in wherever the server is to compute a default. Most
// batches have a single group, which is written straight from there. Others are sorted out when they finish.
#include "clickhouse/encoder.h"

#include "clickhouse/matcher.h"
#include "clickhouse/scalar.h"
#include "codec/json.h"

static const size_t keep_bytes = 1 * MIB; // of each block buffer, from one batch to the next

typedef struct {
    size_t first, count;
} Run;

typedef struct {
    Str lacks; // a byte for each column with a computed default
    size_t rows;
    VEC(Run) runs;
} Group;

struct ChEncoder {
    const ChTable *table;
    ChConverter converter;
    ChMatcher matcher;
    ChColumn *columns;
    size_t rows;
    size_t names_given;

    char *lacks; // of the row being added
    Group *latest;
    Map groups_by_lack;
    VEC(Group *) groups; // in order of appearance
    Arena batch;

    size_t groups_given;
    Buf mixed_bytes, out;
    ChBlock mixed; // all rows, when there are several groups
    ChHeading *headings;
};

ChEncoder *ch_encoder_new(const ChTable *table)
{
    size_t count = table->columns.count;
    ChEncoder *encoder = NEW(ChEncoder);
    encoder->table = table;
    ch_matcher_init(&encoder->matcher, table);
    encoder->columns = mem_alloc(count * sizeof(ChColumn));
    for (size_t i = 0; i < count; i++)
        ch_column_init(&encoder->columns[i], table->columns.items[i].type);
    encoder->lacks = mem_alloc(table->computed_count);
    encoder->headings = mem_alloc(count * sizeof(ChHeading));
    return encoder;
}

void ch_encoder_free(ChEncoder *encoder)
{
    if (!encoder)
        return;
    for (size_t i = 0; i < encoder->table->columns.count; i++)
        ch_column_free(&encoder->columns[i]);
    ch_converter_free(&encoder->converter);
    ch_matcher_free(&encoder->matcher);
    map_free(&encoder->groups_by_lack);
    arena_free(&encoder->batch);
    buf_free(&encoder->mixed_bytes);
    buf_free(&encoder->out);
    free(encoder->groups.items);
    free(encoder->columns);
    free(encoder->lacks);
    free(encoder->headings);
    free(encoder);
}

// For a column whose value is absent, null, or an empty string in place of a number.
static bool add_default(ChEncoder *encoder, size_t at, size_t *left_out)
{
    const ChPlanned *planned = &encoder->table->columns.items[at];
    const Value *given = ch_matcher_given(&encoder->matcher, at);
    ChConverter *converter = &encoder->converter;
    bool means_null = given && ch_type_is_nullable(planned->type) &&
                      (given->kind == VALUE_NULL || planned->fallback == CH_DEFAULT_NONE);
    if (!means_null) {
        if (planned->fallback == CH_DEFAULT_LITERAL)
            return ch_convert(converter, &encoder->columns[at], planned->literal);
        if (planned->fallback == CH_DEFAULT_COMPUTED) {
            encoder->lacks[planned->computed_at] = true;
            ++*left_out;
        } else if (converter->rules.strict) {
            return fail(&converter->fault->error, ERR_DATA, "the event has no value for it, and it has no default");
        }
    }
    ch_column_add_zero(&encoder->columns[at]);
    return true;
}

static NOINLINE bool add_converted(ChEncoder *encoder, size_t at, size_t *left_out)
{
    const ChPlanned *planned = &encoder->table->columns.items[at];
    const Value *value = ch_matcher_given(&encoder->matcher, at);
    ChConverter *converter = &encoder->converter;
    ChColumn *column = &encoder->columns[at];
    converter->column_name = &planned->heading.name;
    bool added;
    if (value && value->kind == VALUE_OBJECT && planned->type->kind == CH_MAP)
        added = ch_convert_map(converter, column, value->object);
    else if (value && !ch_is_blank(planned->bare, *value))
        added = ch_convert(converter, column, *value);
    else
        added = add_default(encoder, at, left_out);
    return added || ch_blame_column(converter->fault, planned->heading.name);
}

// The rest of the shortcuts, which are worth their code for whole columns but not for the items of one.
static ALWAYS_INLINE bool add_quickly(ChColumn *column, const Value *value)
{
    if (ch_convert_quickly(column, value))
        return true;
    if (column->shortcut == CH_SHORTCUT_NULLABLE) {
        Buf *values = &column->members->data;
        if (value->kind == VALUE_NULL) {
            memset(buf_reserve(values, sizeof(uint64_t)), 0, sizeof(uint64_t));
            values->len += column->members->type->width;
        } else if (!ch_convert_quickly(column->members, value)) {
            return false;
        }
        wire_put_u8(&column->data, value->kind == VALUE_NULL);
    } else if (column->shortcut == CH_SHORTCUT_BOOL && value->kind == VALUE_BOOL) {
        wire_put_u8(&column->data, as_bool(*value));
    } else if (column->shortcut == CH_SHORTCUT_TICKS && value->kind == VALUE_TIMESTAMP &&
               (uint64_t)value->integer <= UINT32_MAX) {
        wire_put_u64(&column->data,
                     (uint64_t)value->integer * column->ticks_per_second + value->len / column->nanos_per_tick);
    } else {
        return false;
    }
    return true;
}

static bool add_values(ChEncoder *encoder)
{
    const Value *values = encoder->matcher.values;
    const uint32_t *fields = encoder->matcher.fields;
    ChColumn *columns = encoder->columns;
    size_t count = encoder->table->columns.count, left_out = 0;
    for (size_t i = 0; i < count; i++)
        if (!(fields[i] && add_quickly(&columns[i], &values[fields[i] - 1])) && !add_converted(encoder, i, &left_out))
            return false;
    // A block cannot have rows without having a column, and such a row would keep nothing of its event.
    return left_out < count ||
           fail(&encoder->converter.fault->error, ERR_DATA, "the event has a value for none of the table's columns");
}

static NOINLINE Group *find_group(ChEncoder *encoder, Str lacks)
{
    MapEntry *entry = map_claim(&encoder->groups_by_lack, lacks);
    if (!entry->value) {
        Group *group = entry->value = ARENA_NEW(&encoder->batch, Group);
        group->lacks = entry->key;
        VEC_PUSH(&encoder->groups, group);
    }
    return entry->value;
}

static void join_group(ChEncoder *encoder)
{
    Str lacks = {encoder->lacks, encoder->table->computed_count};
    Group *group = encoder->latest;
    if (UNLIKELY(!group || !str_eq(group->lacks, lacks))) {
        group = encoder->latest = find_group(encoder, lacks);
        VEC_PUSH_IN(&encoder->batch, &group->runs, (Run){.first = encoder->rows});
    }
    group->runs.items[group->runs.count - 1].count++;
    group->rows++;
    encoder->rows++;
}

bool ch_encoder_add(ChEncoder *encoder, Value row, ChRules rules, ChFault *fault)
{
    assert(encoder->groups_given == 0);
    ChConverter *converter = &encoder->converter;
    if (converter->scratch.chunk)
        arena_reset(&converter->scratch);
    converter->rules = rules;
    converter->fault = fault;
    fault->column = STR("");
    fault->value = value_null();
    if (UNLIKELY(row.kind != VALUE_OBJECT)) {
        fault->value = row;
        return fail(&fault->error, ERR_DATA, "%s is not an object, so it cannot be a row", json_excerpt(row).text);
    }

    uint64_t unknown_fields = converter->unknown_fields;
    if (encoder->table->computed_count > 0)
        memset(encoder->lacks, false, encoder->table->computed_count);
    if (LIKELY(ch_matcher_match(&encoder->matcher, converter, row.object) && add_values(encoder))) {
        join_group(encoder);
        return true;
    }
    for (size_t i = 0; i < encoder->table->columns.count; i++)
        ch_column_truncate(&encoder->columns[i], encoder->rows);
    converter->unknown_fields = unknown_fields;
    return false;
}

static void clear_columns(ChEncoder *encoder)
{
    for (size_t i = 0; i < encoder->table->columns.count; i++)
        ch_column_clear(&encoder->columns[i]);
}

static bool group_has(const Group *group, const ChPlanned *column)
{
    return !group || column->fallback != CH_DEFAULT_COMPUTED || !group->lacks.ptr[column->computed_at];
}

// Moves the rows that the columns hold into a block of the group's columns, or of all if it is NULL.
static ChGroup write_block(ChEncoder *encoder, const Group *group, Buf *out)
{
    const ChPlanned *planned = encoder->table->columns.items;
    ChGroup written = {.rows = group ? group->rows : encoder->rows, .columns = encoder->headings};
    VEC_EACH (column, &encoder->table->columns)
        if (group_has(group, column))
            encoder->headings[written.column_count++] = column->heading;
    out->len = 0;
    ch_write_block_start(out, written.column_count, written.rows);
    for (size_t i = 0; i < encoder->table->columns.count; i++)
        if (group_has(group, &planned[i]))
            ch_write_block_column(out, planned[i].heading, &encoder->columns[i], written.rows);
    clear_columns(encoder);
    written.bytes = buf_str(out);
    return written;
}

static void pick_rows(ChEncoder *encoder, const Group *group)
{
    if (encoder->groups_given == 0) {
        Error err;
        Str bytes = write_block(encoder, NULL, &encoder->mixed_bytes).bytes;
        ChBlockStatus status = ch_block_read(&encoder->batch, bytes, &encoder->mixed, &err);
        assert(status == CH_BLOCK_WHOLE);
    }
    for (size_t i = 0; i < encoder->table->columns.count; i++)
        if (group_has(group, &encoder->table->columns.items[i]))
            VEC_EACH (run, &group->runs)
                ch_column_add_rows(&encoder->columns[i], &encoder->mixed.views[i], run->first, run->count);
}

static void start_afresh(ChEncoder *encoder)
{
    map_free(&encoder->groups_by_lack);
    arena_reset(&encoder->batch);
    buf_clear(&encoder->mixed_bytes, keep_bytes);
    buf_clear(&encoder->out, keep_bytes);
    encoder->rows = encoder->groups.count = encoder->groups_given = 0;
    encoder->latest = NULL;
}

static size_t count_bytes(const ChColumn *columns, size_t count)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += columns[i].data.len + count_bytes(columns[i].members, columns[i].member_count);
    return bytes;
}

size_t ch_encoder_bytes(const ChEncoder *encoder)
{
    return count_bytes(encoder->columns, encoder->table->columns.count);
}

bool ch_encoder_finish(ChEncoder *encoder, ChGroup *group)
{
    if (encoder->groups_given == encoder->groups.count) {
        start_afresh(encoder);
        return false;
    }
    const Group *next = encoder->groups.items[encoder->groups_given];
    if (encoder->groups.count > 1)
        pick_rows(encoder, next);
    *group = write_block(encoder, next, &encoder->out);
    encoder->groups_given++;
    return true;
}

ChUnknown ch_encoder_take_unknown(ChEncoder *encoder)
{
    ChConverter *converter = &encoder->converter;
    size_t given = encoder->names_given;
    if (converter->unknown_fields > 0) // otherwise the names are from rows that were refused
        encoder->names_given = converter->unknown_names.count;
    ChUnknown unknown = {converter->unknown_fields, converter->unknown_order + given, encoder->names_given - given};
    converter->unknown_fields = 0;
    return unknown;
}
