#include "clickhouse_rows.h"

#include "event/object.h"

enum { COLUMNS = 4, ROWS = 60 };

static const char *const scalars[] = {"String",
                                      "Int8",
                                      "UInt64",
                                      "Int256",
                                      "Float64",
                                      "Float32",
                                      "BFloat16",
                                      "Bool",
                                      "Decimal(76, 30)",
                                      "Decimal(9, 2)",
                                      "Enum8('a' = -1, 'b' = 1)",
                                      "Date",
                                      "Date32",
                                      "DateTime",
                                      "DateTime64(6)",
                                      "UUID",
                                      "IPv4",
                                      "IPv6",
                                      "FixedString(20)"};

static const char *random_type(size_t depth)
{
    const char *scalar = scalars[test_random(2) ? test_random(COUNT(scalars)) : 0];
    switch (test_random(depth > 0 ? 9 : 5)) {
    case 0: return arena_format(scratch, "Nullable(%s)", scalar);
    case 1: return arena_format(scratch, "LowCardinality(%s)", scalar);
    case 2: return arena_format(scratch, "LowCardinality(Nullable(%s))", scalar);
    case 3: return test_random(4) ? scalar : "JSON";
    case 4: return scalar;
    case 5: return arena_format(scratch, "Array(%s)", random_type(depth - 1));
    case 6: return arena_format(scratch, "Map(LowCardinality(String), %s)", random_type(depth - 1));
    default: {
        const char *first = random_type(depth - 1);
        return arena_format(scratch, test_random(2) ? "Tuple(%s, %s)" : "Nested(a %s, b %s)", first,
                            random_type(depth - 1));
    }
    }
}

static Value random_scalar(ChKind kind)
{
    switch (kind) {
    case CH_BOOL:
    case CH_ENUM: return value_int(1);
    case CH_DATE:
    case CH_TIME: return value_int((int64_t)test_random(2000000000000000));
    case CH_UUID: return value_string(STR("61f0c404-5cb3-11e7-907b-a6006ad3dba0"));
    case CH_IPV4:
    case CH_IPV6: return value_string(str_of(arena_format(scratch, "10.0.0.%d", (int)test_random(256))));
    case CH_JSON: return from_json("{\"a\":[1,{\"b\":\"c\"}]}");
    case CH_FLOAT:
    case CH_DECIMAL: return value_float((double)test_random(100000) / 7 - 500);
    default: return value_int((int64_t)test_random(128));
    }
}

// Mostly one that fits.
static Value random_value(const ChType *type)
{
    type = ch_type_bare(type);
    if (test_random(25) == 0)
        return test_random_value(2);
    if (type->kind < CH_NULLABLE)
        return random_scalar(type->kind);
    Value items = array_new(scratch, 0);
    bool is_tuple = type->kind == CH_TUPLE;
    for (size_t i = 0, count = is_tuple ? type->count : test_random(4); i < count; i++)
        array_push(scratch, &items, random_value(&type->members[is_tuple ? i : 0]));
    return items;
}

typedef struct {
    const char *columns[COLUMNS + 1];
    Value rows[ROWS];
} Sample;

static Sample random_sample(void)
{
    static const char *const names[COLUMNS] = {"a", "b", "c", "d"};
    Sample sample = {0};
    const ChType *types[COLUMNS];
    for (size_t c = 0; c < COLUMNS; c++) {
        const char *type = random_type(3);
        sample.columns[c] = arena_format(scratch, "%s|%s", names[c], type);
        types[c] = ch_type_parse(scratch, str_of(type), STR("UTC"));
    }
    for (size_t i = 0; i < ROWS; i++) {
        Field fields[COLUMNS];
        for (size_t c = 0; c < COLUMNS; c++)
            fields[c] = (Field){str_of(names[c]), random_value(types[c])};
        // The first row is empty, so that one at least is taken.
        sample.rows[i] = value_object(object_of_fields(scratch, fields, MIN(i, COLUMNS)));
    }
    return sample;
}

static Str encode(const Sample *sample, const Value *rows, size_t count)
{
    AUTO(fixture_free) Fixture t = fixture_new(sample->columns);
    for (size_t i = 0; i < count; i++)
        add_value(&t, rows[i]);
    return only_block(&t);
}

TEST(a_refused_row_leaves_no_trace_in_the_block)
{
    size_t refused = 0;
    for (size_t round = 0; round < 150; round++) {
        Sample sample = random_sample();
        AUTO(fixture_free) Fixture t = fixture_new(sample.columns);
        for (size_t batch = 0; batch < 2; batch++) {
            Value taken = array_new(scratch, ROWS);
            for (size_t i = 0; i < ROWS; i++)
                if (!*add_value(&t, sample.rows[i]))
                    array_push(scratch, &taken, sample.rows[i]);
            refused += ROWS - taken.len;
            assert_true(str_eq(only_block(&t), encode(&sample, array_items(taken), taken.len)));
        }
    }
    assert_true(refused > 1000);
}

TEST(decoded_rows_encode_to_the_same_values)
{
    for (size_t round = 0; round < 150; round++) {
        Sample sample = random_sample();
        Value rows = rows_of(encode(&sample, sample.rows, ROWS));
        expect_json(rows_of(encode(&sample, array_items(rows), rows.len)), to_json(rows));
    }
}

TEST(cutting_a_block_and_merging_the_pieces_gives_it_back)
{
    for (size_t round = 0; round < 150; round++) {
        Sample sample = random_sample();
        Str bytes = encode(&sample, sample.rows, ROWS), pieces[3];
        ChBlock block = read_block(bytes);
        for (size_t i = 0, first = 0; i < COUNT(pieces); i++) {
            size_t count = i + 1 < COUNT(pieces) ? test_random(block.rows - first + 1) : block.rows - first;
            Buf piece = {.arena = scratch};
            ch_block_cut(&piece, &block, first, count);
            pieces[i] = buf_str(&piece);
            assert_int_equal(read_block(pieces[i]).rows, count);
            first += count;
        }
        Buf merged = {.arena = scratch};
        Error err;
        assert_true(ch_block_merge(&merged, pieces, COUNT(pieces), &err));
        assert_true(str_eq(buf_str(&merged), bytes));
    }
}

TEST(blocks_of_different_columns_are_not_merged)
{
    Buf out = {.arena = scratch};
    Error err;
    assert_false(ch_block_merge(&out, (Str[]){STR("\1\1\1n\5UInt8\7"), STR("\1\1\1n\4Int8\7")}, 2, &err));
    assert_string_equal(err.text, "block 2 has other columns than the first");
}

TEST(every_start_of_a_block_is_truncated_and_not_malformed)
{
    for (size_t round = 0; round < 20; round++) {
        Sample sample = random_sample();
        Str bytes = encode(&sample, sample.rows, 8);
        ChBlock block;
        Error err;
        for (size_t len = 0; len < bytes.len; len++) {
            ArenaMark mark = arena_mark(scratch);
            assert_int_equal(ch_block_read(scratch, arena_copy(scratch, str_take(bytes, len)), &block, &err),
                             CH_BLOCK_TRUNCATED);
            arena_rewind(scratch, mark);
        }
    }
}

TEST(a_damaged_block_is_refused_or_else_safe_to_use)
{
    size_t outcomes[3] = {0};
    for (size_t round = 0; round < 100; round++) {
        Sample sample = random_sample();
        Str bytes = encode(&sample, sample.rows, 8);
        for (size_t attempt = 0; attempt < 60; attempt++) {
            ArenaMark mark = arena_mark(scratch);
            char *damaged = arena_text(scratch, bytes);
            for (size_t n = 1 + test_random(3); n > 0; n--)
                damaged[test_random(bytes.len)] = (char)test_random(256);
            ChBlock block;
            Error err;
            ChBlockStatus status = ch_block_read(scratch, (Str){damaged, bytes.len}, &block, &err);
            outcomes[status]++;
            if (status == CH_BLOCK_WHOLE) {
                Buf copy = {.arena = scratch};
                ch_block_cut(&copy, &block, 0, block.rows);
                expect_json(rows_of(buf_str(&copy)), to_json(rows_of((Str){damaged, block.size})));
            }
            arena_rewind(scratch, mark);
        }
    }
    assert_true(outcomes[CH_BLOCK_WHOLE] && outcomes[CH_BLOCK_TRUNCATED] && outcomes[CH_BLOCK_MALFORMED]);
}

TEST(only_a_block_without_rows_may_have_a_type_that_cannot_be_read)
{
    ChBlock block;
    Error err;
    assert_int_equal(ch_block_read(scratch, STR("\1\0\1p\5Pointand more"), &block, &err), CH_BLOCK_WHOLE);
    assert_int_equal(block.size, 10);
    assert_int_equal(ch_block_read(scratch, STR("\1\1\1p\5Point"), &block, &err), CH_BLOCK_MALFORMED);
    assert_string_equal(err.text, "column \"p\": millrace cannot read the type \"Point\"");
}
