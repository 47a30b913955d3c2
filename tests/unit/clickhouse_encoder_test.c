#include "clickhouse_rows.h"

#include "event/object.h"

TEST(a_block_has_the_bytes_that_the_format_prescribes)
{
    TABLE(t, "n|UInt16", "s|Array(LowCardinality(Nullable(String)))");
    expect_added(t, "{\"n\":258,\"s\":[\"x\",null,\"x\"]}");
    Str expected = STR("\2\1"
                       "\1n\6UInt16\2\1"
                       "\1s\47Array(LowCardinality(Nullable(String)))"
                       "\1\0\0\0\0\0\0\0" // the dictionary's version comes before the array's ends
                       "\3\0\0\0\0\0\0\0"
                       "\0\6\0\0\0\0\0\0"
                       "\2\0\0\0\0\0\0\0\0\1x"
                       "\3\0\0\0\0\0\0\0\1\0\1");
    assert_true(str_eq(only_block(&t), expected));
}

TEST(literal_defaults_are_filled_in_and_others_group_the_rows)
{
    TABLE(t, "id|UInt8", "unit|String|DEFAULT|'it\\'s'", "at|UInt8|DEFAULT|id + 1",
          "tag|Nullable(String)|DEFAULT|toString(id)", "twice|UInt8|MATERIALIZED|id * 2", "same|UInt8|ALIAS|id");
    expect_added(t, "{\"id\":1,\"at\":5,\"tag\":\"a\"}");
    expect_added(t, "{\"id\":2,\"at\":null,\"unit\":\"s\"}");
    expect_added(t, "{\"id\":3,\"at\":6,\"tag\":null,\"unit\":null}");
    expect_added(t, "{\"id\":4,\"at\":\"\",\"twice\":1}");
    expect_json(
        finish_groups(&t),
        "[[{\"at\":5,\"id\":1,\"tag\":\"a\",\"unit\":\"it's\"},{\"at\":6,\"id\":3,\"tag\":null,\"unit\":\"it's\"}],"
        "[{\"id\":2,\"unit\":\"s\"},{\"id\":4,\"unit\":\"it's\"}]]");
    expect_json(finish_groups(&t), "[]");
}

TEST(a_map_has_its_own_keys_after_a_refused_row_and_in_the_next_block)
{
    TABLE(t, "m|Map(LowCardinality(String), UInt8)");
    for (int block = 0; block < 3; block++) {
        expect_contains(add_value(&t, from_json("{\"m\":{\"a\":1,\"b\":999}}")), "out of range");
        expect_added(t, "{\"m\":{\"a\":1,\"b\":2}}");
        expect_added(t, "{\"m\":{\"a\":3,\"b\":4}}");
        expect_added(t, "{\"m\":{\"c\":5}}");
        expect_added(t, "{\"m\":{\"a\":6,\"b\":7}}");
        expect_json(finish_groups(&t), "[[{\"m\":{\"a\":1,\"b\":2}},{\"m\":{\"a\":3,\"b\":4}},{\"m\":{\"c\":5}},"
                                       "{\"m\":{\"a\":6,\"b\":7}}]]");
    }
}

TEST(a_literal_that_the_server_would_read_otherwise_is_left_to_it)
{
    TABLE(t, "id|UInt8", "a|UInt8|DEFAULT|300", "b|String|DEFAULT|1.", "c|DateTime64(3)|DEFAULT|1700000000000",
          "d|String|DEFAULT|'a' || 'b'", "e|String|DEFAULT|`id`");
    expect_added(t, "{}");
    expect_json(finish_groups(&t), "[[{\"id\":0}]]");
}

TEST(a_row_that_would_have_no_column_at_all_is_refused)
{
    TABLE(t, "at|DateTime|DEFAULT|now()", "where|Point");
    expect_fault(t, "{\"other\":1}", "the event has a value for none of the table's columns");
    expect_fault(t, "[1]", "[1] is not an object, so it cannot be a row");
    expect_json(finish_groups(&t), "[]");
}

TEST(a_column_of_an_unsupported_type_is_left_out_and_takes_no_value)
{
    TABLE(t, "id|UInt8", "where|Point");
    expect_added(t, "{\"id\":1,\"where\":null}");
    expect_fault(t, "{\"where\":[1,2]}",
                 "column \"where\": [1,2] cannot be stored, as millrace does not write the type Point");
    expect_json(finish_groups(&t), "[[{\"id\":1}]]");
}

TEST(strict_rules_make_up_no_zeros)
{
    TABLE(t, "id|UInt8", "note|Nullable(String)", "unit|String|DEFAULT|'s'",
          "raw|String|EPHEMERAL|defaultValueOfTypeName('String')");
    t.rules.strict = true;
    expect_fault(t, "{\"note\":\"a\"}", "column \"id\": the event has no value for it, and it has no default");
    expect_fault(t, "{\"id\":1}", "column \"note\": the event has no value for it, and it has no default");
    expect_added(t, "{\"id\":1,\"note\":null}");
    expect_json(finish_groups(&t), "[[{\"id\":1,\"note\":null,\"raw\":\"\",\"unit\":\"s\"}]]");
}

TEST(a_fault_names_the_column_and_the_innermost_value)
{
    TABLE(t, "ports|Map(String, Array(UInt16))");
    expect_fault(t, "{\"ports\":{\"a\":[80,70000]}}", "column \"ports\": 70000 is out of range for UInt16");
    expect_str(t.fault.column, "ports");
    expect_json(t.fault.value, "70000");
}

TEST(nested_columns_take_three_forms_of_input)
{
    TABLE(t, "n.a|Array(UInt8)", "n.b|Array(String)", "pod.meta.name|String");
    expect_added(t, "{\"n\":[{\"a\":1,\"b\":\"x\"},{\"a\":2}],\"pod\":{\"meta\":{\"name\":\"p\"}}}");
    expect_added(t, "{\"n\":{\"a\":[1,2],\"b\":[\"x\",\"\"]},\"pod\":{\"meta.name\":\"p\"}}");
    expect_added(t, "{\"n.a\":[1,2],\"n.b\":[\"x\",null],\"pod.meta.name\":\"p\"}");
    Value rows = rows_of(only_block(&t));
    for (size_t i = 0; i < 3; i++)
        expect_json(array_items(rows)[i], "{\"n.a\":[1,2],\"n.b\":[\"x\",\"\"],\"pod.meta.name\":\"p\"}");
}

TEST(nested_columns_must_agree_in_length_and_a_lacking_one_is_padded)
{
    TABLE(t, "n.a|Array(UInt8)", "n.b|Array(String)");
    expect_fault(t, "{\"n.a\":[1,2],\"n.b\":[\"x\"]}",
                 "column \"n.b\": [\"x\"] has a length of 1, but \"n.a\" has one of 2");
    expect_fault(t, "{\"n\":[{\"a\":1}],\"n.a\":[2]}", "column \"n.a\": a second field gives 1, beside [2]");
    expect_added(t, "{\"n.a\":[1,2]}");
    expect_json(finish_groups(&t), "[[{\"n.a\":[1,2],\"n.b\":[\"\",\"\"]}]]");
}

TEST(fields_without_a_column_are_counted_and_each_is_named_once)
{
    TABLE(t, "id|UInt8", "n.a|Array(UInt8)", "pair|Tuple(a UInt8)");
    expect_contains(add_value(&t, from_json("{\"extra\":1,\"id\":-1}")), "out of range");
    assert_int_equal(ch_encoder_take_unknown(t.encoder).new_name_count, 0); // nothing has been left out as yet
    for (size_t i = 0; i < 5; i++)
        expect_added(t, "{\"extra\":1,\"n\":[{\"z\":1}],\"pair\":{\"q\":1}}");
    expect_contains(add_value(&t, from_json("{\"extra\":1,\"id\":-1}")), "out of range");
    ChUnknown unknown = ch_encoder_take_unknown(t.encoder);
    assert_int_equal(unknown.fields, 15);
    assert_int_equal(unknown.new_name_count, 3);
    expect_str(unknown.new_names[0], "extra");
    expect_str(unknown.new_names[1], "n.z");
    expect_str(unknown.new_names[2], "pair.q");

    for (size_t i = 0; i < 1000; i++)
        expect_added(t, arena_format(scratch, "{\"extra\":1,\"key%zu\":1}", i));
    unknown = ch_encoder_take_unknown(t.encoder);
    assert_int_equal(unknown.fields, 2000);
    assert_int_equal(unknown.new_name_count, CH_MAX_UNKNOWN_NAMES - 3);
}

TEST(fields_without_a_column_can_be_refused_or_ignored)
{
    TABLE(t, "id|UInt8");
    t.rules.unknown = CH_UNKNOWN_REFUSE;
    expect_fault(t, "{\"id\":1,\"extra\":[2]}", "the table has no column for the field \"extra\", which is [2]");
    expect_str(t.fault.column, "extra");
    t.rules.unknown = CH_UNKNOWN_IGNORE;
    expect_added(t, "{\"id\":1,\"extra\":[2]}");
    assert_int_equal(ch_encoder_take_unknown(t.encoder).fields, 0);
}

TEST(a_dictionary_takes_the_narrowest_index_that_will_do)
{
    static const struct {
        size_t entries, index_width;
    } cases[] = {{256, 1}, {257, 2}, {65536, 2}, {65537, 4}, {3, 1}};
    TABLE(t, "c|LowCardinality(UInt32)");
    Value row = from_json("{\"c\":0}");
    for (size_t i = 0; i < COUNT(cases); i++) {
        size_t entries = cases[i].entries;
        for (size_t n = 0; n < entries * 2; n++) {
            row.object->values[0] = value_int((int64_t)(n % entries));
            assert_string_equal(add_value(&t, row), "");
        }
        ChBlock block = read_block(only_block(&t));
        assert_in_range(block.size - entries * (4 + 2 * cases[i].index_width), 59, 61);
        for (size_t n = 0; n < entries * 2; n++)
            assert_int_equal(ch_block_value(scratch, &block, 0, n).integer, n % entries);
    }
}
