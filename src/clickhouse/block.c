#include "clickhouse/block.h"

#include "clickhouse/column.h"
#include "event/object.h"

enum { MAX_COLUMNS = 1 << 20, MAX_HEADING_BYTES = 16 << 20 };

static ChBlockStatus read_text(Wire *in, Str *text, Error *err)
{
    uint64_t len = wire_varint(in);
    if (len > MAX_HEADING_BYTES) {
        error_set(err, ERR_DATA, "a column's name or type is longer than 16 MiB");
        return CH_BLOCK_MALFORMED;
    }
    *text = in->failed ? STR("") : wire_bytes(in, len);
    return in->failed ? ch_wire_failure(in, err) : CH_BLOCK_WHOLE;
}

static ChBlockStatus read_column(Arena *arena, Wire *in, size_t rows, ChHeading *heading, ChView *view, Error *err)
{
    ChBlockStatus status = read_text(in, &heading->name, err);
    if (status == CH_BLOCK_WHOLE)
        status = read_text(in, &heading->type, err);
    if (status != CH_BLOCK_WHOLE)
        return status;
    status = ch_view_read(arena, in, ch_type_parse(arena, heading->type, STR("")), rows, view, err);
    if (status != CH_BLOCK_WHOLE)
        error_wrap(err, "column %s", quoted(heading->name).text);
    return status;
}

ChBlockStatus ch_block_read(Arena *arena, Str bytes, ChBlock *block, Error *err)
{
    Wire in = {bytes};
    uint64_t count = wire_varint(&in), rows = wire_varint(&in);
    if (count > MAX_COLUMNS || (!in.failed && count == 0 && rows > 0)) {
        error_set(err, ERR_DATA, "this is not the start of a Native block");
        return CH_BLOCK_MALFORMED;
    }
    if (!in.failed && count > in.rest.len)
        wire_bytes(&in, count);
    if (in.failed)
        return ch_wire_failure(&in, err);

    ChHeading *headings = ARENA_ARRAY(arena, ChHeading, count);
    ChView *views = ARENA_ARRAY(arena, ChView, count);
    for (size_t i = 0; i < count; i++) {
        ChBlockStatus status = read_column(arena, &in, rows, &headings[i], &views[i], err);
        if (status != CH_BLOCK_WHOLE)
            return status;
    }
    *block = (ChBlock){rows, headings, count, bytes.len - in.rest.len, views};
    return CH_BLOCK_WHOLE;
}

Value ch_block_value(Arena *arena, const ChBlock *block, size_t column, size_t row)
{
    assert(column < block->column_count && row < block->rows);
    return ch_view_value(arena, &block->views[column], row);
}

Value ch_block_row(Arena *arena, const ChBlock *block, size_t row)
{
    Field *fields = ARENA_ARRAY(arena, Field, block->column_count);
    for (size_t i = 0; i < block->column_count; i++)
        fields[i] = (Field){block->columns[i].name, ch_block_value(arena, block, i, row)};
    return value_object(object_of_fields(arena, fields, block->column_count));
}

// Some of a block's rows.
typedef struct {
    const ChBlock *block;
    size_t first, count;
} Stretch;

static void write_stretches(Buf *out, const Stretch *stretches, size_t count)
{
    const ChBlock *model = stretches->block;
    size_t rows = 0;
    for (size_t i = 0; i < count; i++)
        rows += stretches[i].count;
    ch_write_block_start(out, model->column_count, rows);
    for (size_t c = 0; c < model->column_count; c++) {
        AUTO(ch_column_free) ChColumn column;
        ch_column_init(&column, model->views[c].type);
        for (const Stretch *s = stretches; s < stretches + count; s++)
            ch_column_add_rows(&column, &s->block->views[c], s->first, s->count);
        ch_write_block_column(out, model->columns[c], &column, rows);
    }
}

static bool same_columns(const ChBlock *a, const ChBlock *b)
{
    for (size_t i = 0; i < MIN(a->column_count, b->column_count); i++)
        if (!str_eq(a->columns[i].name, b->columns[i].name) || !str_eq(a->columns[i].type, b->columns[i].type))
            return false;
    return a->column_count == b->column_count;
}

bool ch_block_merge(Buf *out, const Str *blocks, size_t count, Error *err)
{
    assert(count > 0);
    AUTO(arena_free) Arena arena = {0};
    Stretch *stretches = ARENA_ARRAY(&arena, Stretch, count);
    for (size_t i = 0; i < count; i++) {
        ChBlock *block = ARENA_NEW(&arena, ChBlock);
        stretches[i].block = block;
        if (ch_block_read(&arena, blocks[i], block, err) != CH_BLOCK_WHOLE)
            return fail_in(err, "block %zu", i + 1);
        if (block->size != blocks[i].len)
            return fail(err, ERR_DATA, "block %zu has bytes after its end", i + 1);
        if (!same_columns(block, stretches->block))
            return fail(err, ERR_DATA, "block %zu has other columns than the first", i + 1);
        stretches[i].count = block->rows;
    }
    write_stretches(out, stretches, count);
    return true;
}

void ch_block_cut(Buf *out, const ChBlock *block, size_t first, size_t count)
{
    assert(first <= block->rows && count <= block->rows - first);
    write_stretches(out, &(Stretch){block, first, count}, 1);
}

void ch_block_pick(Buf *out, const ChBlock *block, const uint32_t *rows, size_t count)
{
    assert(count > 0);
    AUTO(mem_free) Stretch *stretches = mem_alloc(count * sizeof(Stretch));
    size_t made = 0;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || rows[i] != rows[i - 1] + 1)
            stretches[made++] = (Stretch){block, rows[i]};
        stretches[made - 1].count++;
    }
    write_stretches(out, stretches, made);
}
