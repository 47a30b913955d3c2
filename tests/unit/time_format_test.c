#include "base/time_format.h"
#include "test.h"

static const TimeFormat *format_of(const char *text)
{
    Error err;
    const TimeFormat *format = time_format_prepare(scratch, str_of(text), &err);
    assert_non_null(format);
    return format;
}

static const char *printed(const char *format, const char *rfc3339, const char *zone)
{
    Timestamp time;
    assert_true(timestamp_parse(str_of(rfc3339), &time));
    Buf out = {.arena = scratch};
    time_format_print(&out, format_of(format), time, zone_find(str_of(zone)));
    return buf_text(&out);
}

// The time in RFC 3339, or else the error.
static const char *parsed(const char *format, const char *text, const char *zone)
{
    Error err;
    Timestamp time;
    if (!time_format_parse(format_of(format), str_of(text), zone_find(str_of(zone)), &time, &err))
        return arena_text(scratch, str_of(err.text));
    Buf out = {.arena = scratch};
    timestamp_print(&out, time);
    return buf_text(&out);
}

TEST(time_formats_print_as_chrono_does)
{
    const char *at = "2021-01-03T04:05:06.007Z";
    assert_string_equal(printed("%+", at, "UTC"), "2021-01-03T04:05:06.007+00:00");
    assert_string_equal(printed("%c %Z %z", at, "Asia/Kolkata"), "Sun Jan  3 09:35:06 2021 IST +0530");
    assert_string_equal(printed("%G-W%V-%u %U %W %j %q", at, "UTC"), "2020-W53-7 01 00 003 1");
    assert_string_equal(printed("%f %.f %.6f %3f %s", at, "UTC"), "007000000 .007 .007000 007 1609646706");
    assert_string_equal(printed("%-d|%_m|%0e|%l%P|%A %B%%", at, "UTC"), "3| 1|03| 4am|Sunday January%");
}

TEST(time_formats_read_as_chrono_does)
{
    assert_string_equal(parsed("%+", "2021-1-3 04:05:06.5 +0100", "UTC"), "2021-01-03T03:05:06.500Z");
    assert_string_equal(parsed("%d/%b/%Y:%T %z", "10/oct/2000:13:55:36 -0700", "UTC"), "2000-10-10T20:55:36Z");
    assert_string_equal(parsed("%F %T.%f", "2021-01-03 04:05:06.5", "UTC"), "2021-01-03T04:05:06.000000005Z");
    assert_string_equal(parsed("%D %I:%M %p", "07/01/69 12:30 am", "Europe/Oslo"), "2069-06-30T22:30:00Z");
    assert_string_equal(parsed("%s%.f", "1609646706.25", "Europe/Oslo"), "2021-01-03T04:05:06.250Z");
    assert_string_equal(parsed("%F %T", "2016-12-31 23:59:60", "UTC"), "2017-01-01T00:00:00Z");
}

TEST(a_time_that_does_not_fit_its_format_says_why)
{
    expect_contains(parsed("%F", "2021-01-03", "UTC"), "full time of day");
    expect_contains(parsed("%F %R", "2021-02-30 00:00", "UTC"), "no such date");
    expect_contains(parsed("%a %F %R", "Mon 2021-01-03 00:00", "UTC"), "contradict");
    expect_contains(parsed("%F %R", "2021-01-03 00:00 x", "UTC"), "differs at \" x\"");
    expect_contains(parsed("%F %R", "2021-03-28 02:30", "Europe/Oslo"), "skip");
    expect_contains(parsed("%F %R", "2021-10-31 02:30", "Europe/Oslo"), "twice");
    Error err;
    assert_null(time_format_prepare(scratch, STR("%Y %Q"), &err));
    expect_contains(err.text, "unknown specifier at \"%Q\"");
}

TEST(a_time_without_a_year_takes_the_one_given)
{
    Error err;
    Timestamp time;
    assert_true(time_format_parse_in_year(format_of("%b %e %T"), STR("Jan  1 00:00:07"), NULL, 1970, &time, &err));
    assert_int_equal(time.seconds, 7);
}

TEST(whatever_a_full_time_format_prints_it_reads_back)
{
    const char *formats[] = {"%+",         "%c%.9f %z", "%G %V %u %r %f%:z", "%Y %U %a %X%.f%z", "%C%y %W %w %T %9f%z",
                             "%Y%j%T%.f%z"};
    const Zone *zone = zone_find(STR("America/St_Johns"));
    for (int i = 0; i < 3000; i++) {
        const TimeFormat *format = format_of(formats[test_random(COUNT(formats))]);
        Timestamp time = {(int64_t)test_random(8000000000), (uint32_t)test_random(NANOS_PER_SECOND)}, back;
        Buf text = {.arena = scratch};
        time_format_print(&text, format, time, zone);
        Error err;
        if (!time_format_parse(format, buf_str(&text), NULL, &back, &err))
            fail_msg("%s", err.text);
        assert_true(back.seconds == time.seconds && back.nanos == time.nanos);
    }
}
