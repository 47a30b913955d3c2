#include "clickhouse_rows.h"

#include "event/object.h"

#include <math.h>

static const ChType *parse(const char *name) { return ch_type_parse(scratch, str_of(name), STR("UTC")); }

// What a column of the type gives back for the value, as JSON, or else the fault.
static const char *stored(const char *type, Value value)
{
    TABLE(t, arena_format(scratch, "c|%s", type));
    const char *fault = add_value(&t, value_object(object_of_fields(scratch, &(Field){STR("c"), value}, 1)));
    if (*fault)
        return arena_text(scratch, str_skip(str_of(fault), strlen("column \"c\": ")));
    return to_json(array_items(rows_of(only_block(&t)))[0].object->values[0]);
}

#define expect_stored(type, json, result) assert_string_equal(stored(type, from_json(json)), result)

TEST(type_names_are_parsed_through_quotes_and_line_breaks)
{
    const ChType *tuple = parse("Tuple(\n    `a, \\`b)` Enum8('x\\'(\\n' = -3, 'a' = 7),\n    c Decimal(39, 2))");
    assert_true(tuple->supported);
    assert_int_equal(tuple->count, 2);
    expect_str(tuple->members[0].label, "a, `b)");
    expect_str(tuple->members[0].by_number[0].name, "x'(\n");
    assert_int_equal(tuple->members[1].width, 32);

    const ChType *json = parse("JSON(max_dynamic_paths=10, z Dynamic, `a.b` UInt8, SKIP q, SKIP REGEXP 'a,\\\\)b')");
    assert_true(json->supported);
    assert_int_equal(json->count, 2);
    assert_int_equal(ch_json_path_type(json, STR("a.b"))->kind, CH_INT);

    assert_int_equal(parse("SimpleAggregateFunction(groupArrayArray(3), Array(UInt8))")->kind, CH_ARRAY);
}

TEST(an_unknown_or_broken_type_name_is_unsupported)
{
    Buf deep = {.arena = scratch};
    for (size_t i = 0; i < 1000; i++)
        buf_add_text(&deep, "Array(");
    buf_add_text(&deep, "UInt8");
    for (size_t i = 0; i < 1000; i++)
        buf_add_char(&deep, ')');
    const char *names[] = {"",
                           "Point",
                           "Array(Dynamic)",
                           "AggregateFunction(uniq, UInt8)",
                           "Tuple()",
                           "Array(UInt8",
                           "UInt8(1)",
                           "Map(String)",
                           "Decimal(77, 0)",
                           "FixedString(0)",
                           "Enum8('a' = 128)",
                           "Enum8('a)",
                           "DateTime64(10)",
                           "LowCardinality(Array(String))",
                           buf_text(&deep)};
    for (size_t i = 0; i < COUNT(names); i++)
        if (parse(names[i])->supported)
            fail_msg("%s is taken as supported", names[i]);
}

TEST(exact_numbers_are_read_back_with_every_digit)
{
    expect_stored("UInt64", "\"18446744073709551615\"", "\"18446744073709551615\"");
    expect_stored("Int128", "-5", "-5");
    expect_stored("Int64", "-9223372036854775808", "-9223372036854775808");
    expect_stored("Decimal(9, 4)", "-0.00019", "\"-0.0001\"");
    expect_stored("Decimal(9, 9)", "\"0e999999999999\"", "\"0.000000000\"");
    expect_stored("UInt256", "\"1e999999999999\"", "\"1e999999999999\" is out of range for UInt256");
}

TEST(values_that_json_lacks_are_converted_too)
{
    Value time = value_timestamp((Timestamp){1700002800, 123456789});
    assert_string_equal(stored("DateTime", time), "\"2023-11-14T23:00:00Z\"");
    assert_string_equal(stored("DateTime64(4)", time), "\"2023-11-14T23:00:00.123400Z\"");
    assert_string_equal(stored("Date", time), "\"2023-11-15\"");
    assert_string_equal(stored("String", time), "\"2023-11-14T23:00:00.123456789Z\"");
    assert_string_equal(stored("UInt64", time), "\"2023-11-14T23:00:00.123456789Z\" is not a valid UInt64");
    assert_string_equal(stored("DateTime", value_timestamp((Timestamp){-1})),
                        "\"1969-12-31T23:59:59Z\" is out of range for DateTime");

    assert_string_equal(stored("Float32", value_float(-INFINITY)), "\"-inf\"");
    assert_string_equal(stored("String", value_float(NAN)), "\"NaN\"");
    assert_string_equal(stored("Int32", value_float(NAN)), "NaN is not a valid Int32");
    assert_string_equal(stored("DateTime", value_float(INFINITY)), "inf is not a valid DateTime");
    Object *document = object_of_fields(scratch, &(Field){STR("a"), value_float(NAN)}, 1);
    assert_string_equal(stored("JSON", value_object(document)), "NaN cannot be written in JSON");
}

TEST(a_time_without_a_year_is_in_the_twelve_months_up_to_tomorrow)
{
    Timestamp time;
    assert_true(timestamp_parse(as_str(from_json(stored("DateTime('UTC')", from_json("\"Dec 31 23:59:59\"")))), &time));
    int64_t age_days = (timestamp_now().seconds - time.seconds) / SECONDS_PER_DAY;
    assert_true(age_days >= -1 && age_days <= 366);
    assert_int_equal(civil_from_seconds(time.seconds).day, 31);
}

TEST(a_zone_that_this_host_lacks_matters_only_to_text_without_one)
{
    expect_stored("DateTime('Mars/Gale')", "\"2023-11-14T22:13:20Z\"", "\"2023-11-14T22:13:20Z\"");
    expect_contains(stored("DateTime('Mars/Gale')", from_json("\"2023-11-14 22:13:20\"")), "needs a time zone");
}

TEST(a_map_is_read_back_as_pairs_when_an_object_would_lose_some)
{
    expect_stored("Map(UInt8, String)", "[[2,\"b\"],[1,\"a\"]]", "{\"1\":\"a\",\"2\":\"b\"}");
    expect_stored("Map(UInt8, String)", "{\"01\":\"a\",\"1\":\"b\"}", "[[1,\"a\"],[1,\"b\"]]");
}
