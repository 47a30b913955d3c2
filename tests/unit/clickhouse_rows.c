#include "clickhouse_rows.h"

#include "base/vec.h"

Fixture fixture_new(const char *const *columns)
{
    VEC(ChDescription) described = {0};
    for (; *columns; columns++) {
        ChDescription column = {0};
        Str rest = str_of(*columns);
        str_next(&rest, '|', &column.name);
        str_next(&rest, '|', &column.type);
        str_next(&rest, '|', &column.default_kind);
        column.default_expression = rest;
        VEC_PUSH_IN(scratch, &described, column);
    }
    ChTable *table = ch_table_new(described.items, described.count, STR("Europe/Oslo"));
    return (Fixture){table, ch_encoder_new(table)};
}

void fixture_free(Fixture *t)
{
    ch_encoder_free(t->encoder);
    ch_table_free(t->table);
}

const char *add_value(Fixture *t, Value row)
{
    return ch_encoder_add(t->encoder, row, t->rules, &t->fault) ? "" : t->fault.error.text;
}

Str only_block(Fixture *t)
{
    ChGroup group;
    assert_true(ch_encoder_finish(t->encoder, &group));
    Str bytes = arena_copy(scratch, group.bytes);
    assert_false(ch_encoder_finish(t->encoder, &group));
    return bytes;
}

ChBlock read_block(Str bytes)
{
    ChBlock block;
    Error err;
    if (ch_block_read(scratch, bytes, &block, &err) != CH_BLOCK_WHOLE)
        fail_msg("%s", err.text);
    assert_int_equal(block.size, bytes.len);
    return block;
}

Value rows_of(Str bytes)
{
    ChBlock block = read_block(arena_copy(scratch, bytes));
    Value rows = array_new(scratch, block.rows);
    for (size_t i = 0; i < block.rows; i++)
        array_push(scratch, &rows, ch_block_row(scratch, &block, i));
    return rows;
}

Value finish_groups(Fixture *t)
{
    Value groups = array_new(scratch, 0);
    for (ChGroup group; ch_encoder_finish(t->encoder, &group);) {
        ChBlock block = read_block(group.bytes);
        assert_int_equal(group.rows, block.rows);
        assert_int_equal(group.column_count, block.column_count);
        for (size_t i = 0; i < group.column_count; i++)
            assert_true(str_eq(group.columns[i].name, block.columns[i].name));
        array_push(scratch, &groups, rows_of(group.bytes));
    }
    return groups;
}
