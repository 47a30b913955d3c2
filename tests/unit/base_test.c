#include "test.h"

#include "base/map.h"
#include "base/number.h"

#include <time.h>

TEST(the_calendar_agrees_with_libc)
{
    for (int round = 0; round < 20000; round++) {
        time_t seconds = (time_t)test_random(400000000000) - 200000000000;
        struct tm want;
        gmtime_r(&seconds, &want);
        Civil got = civil_from_seconds(seconds);
        Civil civil = {want.tm_year + 1900, want.tm_mon + 1, want.tm_mday, want.tm_hour, want.tm_min, want.tm_sec};
        assert_memory_equal(&got, &civil, sizeof got);
        assert_int_equal(civil_to_seconds(got), seconds);
    }
}

static const char *reprinted(const char *text)
{
    Timestamp time;
    return timestamp_parse(str_of(text), &time) ? to_json(value_timestamp(time)) : "refused";
}

TEST(rfc_3339_is_read_with_any_offset_and_printed_in_utc)
{
    assert_string_equal(reprinted("2024-02-29t23:30:00.5-01:00"), "\"2024-03-01T00:30:00.500Z\"");
    assert_string_equal(reprinted("1969-12-31 23:59:59.1234567891z"), "\"1969-12-31T23:59:59.123456789Z\"");
    assert_string_equal(reprinted("2023-02-29T00:00:00Z"), "refused");
    assert_string_equal(reprinted("2023-02-28T00:00:00"), "refused");
    assert_string_equal(reprinted("20x3-02-28T00:00:00Z"), "refused");
}

TEST(a_zone_tells_repeated_and_skipped_times_apart)
{
    const Zone *oslo = zone_find(STR("Europe/Oslo"));
    int64_t seconds;
    assert_int_equal(zone_resolve(oslo, (Civil){2024, 3, 31, 2, 30, 0}, &seconds), CIVIL_SKIPPED);
    assert_int_equal(zone_resolve(oslo, (Civil){2024, 10, 27, 2, 30, 0}, &seconds), CIVIL_REPEATED);
    assert_int_equal(zone_offset(oslo, seconds), 7200);
    assert_null(zone_find(STR("../../etc/passwd")));
}

static const char *plain(double number)
{
    Buf text = {.arena = scratch};
    number_print_float(&text, number);
    return buf_text(&text);
}

TEST(floats_print_their_shortest_digits_without_an_exponent)
{
    assert_string_equal(plain(1), "1");
    assert_string_equal(plain(1e-7), "0.0000001");
    assert_string_equal(plain(-1.5e23), "-150000000000000000000000");
    assert_string_equal(plain(1000000000000000.5), "1000000000000000.5");
}

TEST(a_map_agrees_with_an_array_through_random_changes)
{
    AUTO(map_free) Map map = {0};
    char *model[200] = {0};
    for (int step = 0; step < 20000; step++) {
        size_t n = test_random(COUNT(model));
        char *key = arena_format(scratch, "%zu", n);
        assert_ptr_equal(map_get(&map, str_of(key)), model[n]);
        model[n] = test_random(2) ? key : NULL;
        if (model[n])
            map_set(&map, str_of(key), key);
        else
            map_remove(&map, str_of(key));
    }
}
