#include "test.h"

#include "codec/json.h"

static const char *refusal(const char *text)
{
    Value value;
    Error err;
    assert_false(json_parse(scratch, arena_copy(scratch, str_of(text)), &value, &err));
    return arena_text(scratch, str_of(err.text));
}

TEST(json_keys_are_sorted_and_the_last_of_equal_keys_wins)
{
    for (int sighting = 0; sighting < 4; sighting++) {
        expect_json(from_json(" {\"b\": 1, \"a\": [true, null], \"c\": {}}\r\n"),
                    "{\"a\":[true,null],\"b\":1,\"c\":{}}");
        expect_json(from_json("{\"c\":1,\"b\":2,\"a\":3}"), "{\"a\":3,\"b\":2,\"c\":1}");
        expect_json(from_json("{\"b\":1,\"a\":2,\"b\":3}"), "{\"a\":2,\"b\":3}");
    }
}

TEST(json_objects_do_not_depend_on_the_order_or_the_keys_of_those_before)
{
    static const char *const keys[] = {"a", "b", "c", "\\u0061", "long enough to be hashed whole"};
    static const size_t places[] = {0, 1, 2, 0, 3};
    for (int turn = 0; turn < 20000; turn++) {
        Buf text = {.arena = scratch}, sorted = {.arena = scratch};
        size_t last[4] = {0};
        buf_add_text(&text, "{\"_always_first\":0");
        for (size_t n = 1, count = 2 + test_random(3); n <= count; n++) {
            size_t key = test_random(COUNT(keys));
            buf_format(&text, ",%s\"%s\"%s:%zu", test_random(9) ? "" : " ", keys[key], test_random(9) ? "" : " ", n);
            last[places[key]] = n;
        }
        buf_add_text(&sorted, "{\"_always_first\":0");
        for (size_t i = 0; i < COUNT(last); i++)
            if (last[i])
                buf_format(&sorted, ",\"%s\":%zu", keys[i + (i == 3)], last[i]);
        buf_add_char(&text, '}');
        buf_add_char(&sorted, '}');
        expect_json(from_json(buf_text(&text)), buf_text(&sorted));
    }
}

TEST(json_numbers_keep_their_kind_and_their_digits)
{
    expect_json(from_json("[1, 1.0, -0, 1e2, 0.1, 1e-7, 1e16, 9223372036854775807, -9223372036854775808]"),
                "[1,1.0,-0.0,100.0,0.1,1e-7,1e+16,9223372036854775807,-9223372036854775808]");
    expect_json(from_json("[9223372036854775808, 123456789012345678901234567890, 0.30000000000000004]"),
                "[9.223372036854776e+18,1.2345678901234568e+29,0.30000000000000004]");
}

TEST(json_events_keep_the_digits_of_unsigned_integers)
{
    Value value;
    Error err;
    assert_true(json_parse_event(scratch, STR("[9223372036854775807,18446744073709551615,1e19]"), &value, &err));
    expect_json(value, "[9223372036854775807,\"18446744073709551615\",1e+19]");
}

TEST(json_escapes_are_read_and_bad_bytes_are_replaced_when_printed)
{
    expect_json(from_json("\"\\u00e9\\ud83d\\ude00\\/\\u0000\\t\""), "\"é😀/\\u0000\\t\"");
    expect_json(value_string(STR("a\xff\xe2\x82z")), "\"a\xef\xbf\xbd\xef\xbf\xbdz\"");
}

TEST(json_escapes_a_byte_wherever_it_stands)
{
    const char *cases[][2] = {
        {"\"", "\\\""}, {"\\", "\\\\"}, {"\x1f", "\\u001f"}, {"\xa2", "\xef\xbf\xbd"}, {" ", " "}};
    const char *plain = "!#[]~\x7f abcdefghijkl";
    for (size_t i = 0; i < COUNT(cases); i++)
        for (int before = 0; before < 18; before++)
            for (int after = 0; after < 18; after++)
                expect_json(
                    value_string(str_of(arena_format(scratch, "%.*s%s%.*s", before, plain, cases[i][0], after, plain))),
                    arena_format(scratch, "\"%.*s%s%.*s\"", before, plain, cases[i][1], after, plain));
}

TEST(json_errors_name_the_place_and_the_cause)
{
    assert_string_equal(refusal("{\"a\": 1,\n \"b\" 2}"), "expected : at line 2 column 6, found \"2}\"");
    assert_string_equal(refusal(""), "expected a value at line 1 column 1, found the end of the text");
    expect_contains(refusal("{\"a\":1,}"), "expected a key");
    expect_contains(refusal("[1,]"), "expected a value");
    expect_contains(refusal("01"), "leading zero");
    expect_contains(refusal("1e999"), "out of range");
    expect_contains(refusal("\"\\ud83d\""), "surrogate");
    expect_contains(refusal("\"\xc3\""), "invalid UTF-8");
    expect_contains(refusal("1 2"), "expected nothing more");
    expect_contains(refusal(memset(ARENA_ARRAY(scratch, char, 1001), '[', 1000)), "nesting deeper than 128");
}

TEST(json_below_the_depth_asked_for_stays_text)
{
    Value value;
    Error err;
    assert_true(json_parse_shallow(scratch, STR("{\"a\": {\"b\": [1]}, \"n\": 1}"), 1, &value, &err));
    expect_json(value, "{\"a\":\"{\\\"b\\\": [1]}\",\"n\":1}");
}

TEST(json_reads_back_whatever_it_prints_and_no_cut_container)
{
    for (int round = 0; round < 3000; round++) {
        Value value = test_random_value(3);
        const char *text = to_json(value);
        assert_true(value_equal(from_json(text), value));
        assert_int_equal(value_hash(from_json(text)), value_hash(value));
        if (value_is_container(value))
            refusal(arena_text(scratch, (Str){text, test_random(strlen(text))}));
    }
}

// Parses `habit` until its keys are expected, and then the text. NULL if that is refused.
static const char *parse_after(const char *habit, const char *text)
{
    for (int i = 0; i < 5; i++)
        from_json(habit);
    Value value;
    Error err;
    Str exact = arena_copy(scratch, str_of(text));
    return json_parse(scratch, exact, &value, &err) ? to_json(value) : NULL;
}

TEST(json_is_read_the_same_whatever_was_read_before)
{
    const char *habit = "{\"message\":1,\"b\":2,\"a\":3}";
    const char *cases[][2] = {
        {"{\"message\":4,\"b\":5,\"a\":6}", "{\"a\":6,\"b\":5,\"message\":4}"},
        {"{\"message\": 4 , \"b\" : 5, \"a\": 6 }", "{\"a\":6,\"b\":5,\"message\":4}"},
        {"{\"message\":4,\"a\":5,\"b\":6}", "{\"a\":5,\"b\":6,\"message\":4}"},
        {"{\"message\":4,\"b\":5}", "{\"b\":5,\"message\":4}"},
        {"{\"message\":4,\"bb\":5}", "{\"bb\":5,\"message\":4}"},
        {"{\"message\":4,\"b\":5,\"a\":6,\"b\":7}", "{\"a\":6,\"b\":7,\"message\":4}"},
        {"{\"message\":{\"message\":4}}", "{\"message\":{\"message\":4}}"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_string_equal(parse_after(habit, cases[i][0]), cases[i][1]);
    for (size_t len = 0; len < strlen(habit); len++)
        assert_null(parse_after(habit, arena_format(scratch, "%.*s", (int)len, habit)));
    assert_null(parse_after(habit, "{\"message\":4,\"b\":5,\"a\":6,}"));
    assert_null(parse_after(habit, "{\"message\":4\"b\":5,\"a\":6}"));
    assert_string_equal(parse_after("{\"message\\\":1,\\\"b\":2}", "{\"message\":1,\"b\":2}"),
                        "{\"b\":2,\"message\":1}");
}
