#include "config_fixture.h"
#include "test.h"

#include "series/bits.h"
#include "series/chunks.h"
#include "series/gorilla.h"
#include "series/names.h"
#include "series/resample.h"

#include <math.h>

enum { START = 1700006400 }; // a midnight

static Archives retentions(const char *text)
{
    Archives archives;
    Error err;
    if (!retentions_parse(str_of(text), &archives, &err))
        fail_msg("%s", err.text);
    return archives;
}

static const char *const schemas[] = {"10s:1h,1m:6h,10m:1d", "1m:2d", "5s:20m,15s:3h,1h:3d", "7s:10m,21s:5h,63s:30h",
                                      "1h:7d"};

// What Whisper would hold after a day of whole numbers with gaps. Their sum is left in `total`.
static Series random_sums(double *total)
{
    Series series = {metric_named(scratch, STR("a.b"), NULL, 0), METHOD_SUM,
                     .archives = retentions(schemas[test_random(COUNT(schemas))])};
    uint32_t step = series.archives.items->step, first = (uint32_t)time_floor(START + 600, step), last = first;
    PointList raw = {0};
    *total = 0;
    for (uint32_t time = first; time < START + 80000;
         time += step * (test_random(50) ? 1 : 1 + (uint32_t)test_random(99))) {
        VEC_PUSH_IN(scratch, &raw, (Point){last = time, 0, (double)test_random(1000)});
        *total += raw.items[raw.count - 1].value;
    }
    series.last_second = last + step - 1;
    series.archives.items->points = points_of(&raw);
    series_roll_up(scratch, &series);
    archives_end_at(&series.archives, last);
    VEC_EACH (archive, &series.archives)
        archive->points = points_between(archive->points, archive->since, INT64_MAX);
    return series;
}

static double flat_total(const Series *series)
{
    Stretches flat = series_flatten(scratch, series);
    double total = 0;
    int64_t covered = 0;
    VEC_EACH (stretch, &flat) {
        VEC_EACH (point, &stretch->points) {
            assert_true(point->time >= covered);
            covered = point->time + stretch->width;
            total += point->value;
        }
    }
    return total;
}

TEST(a_sum_survives_flattening_and_any_change_of_schema)
{
    for (int round = 0; round < 40; round++, arena_reset(scratch)) {
        double total;
        Series series = random_sums(&total);
        assert_true(flat_total(&series) == total);
        Archives other = retentions(schemas[test_random(COUNT(schemas))]);
        archives_end_at(&other, series.last_second);
        series_convert(scratch, &series, &other);
        assert_true(fabs(flat_total(&series) - total) < 1e-9 * total);
    }
}

TEST(the_two_sides_of_any_cut_add_up_to_the_series)
{
    for (int round = 0; round < 40; round++, arena_reset(scratch)) {
        double total;
        Series before = random_sums(&total), after = before;
        int64_t cut = before.archives.items[test_random(before.archives.count)].since + test_random(1200) - 600;
        series_trim(scratch, &before, 0, cut);
        series_trim(scratch, &after, cut, UINT32_MAX);
        assert_true(flat_total(&before) + flat_total(&after) == total);
    }
}

TEST(a_thin_bucket_is_left_out_unless_it_is_a_sum)
{
    Point points[] = {{START, 0, 1}, {START + 10, 0, 2}, {START + 20, 0, 6}, {START + 60, 0, 5}};
    Series average = {.method = METHOD_AVERAGE, 0.5F, .archives = {{{10, 100, .points = {points, 4}}}, 1}},
           sum = average;
    sum.method = METHOD_SUM;
    Archives minutes = retentions("1m:1h");
    assert_int_equal(series_convert(scratch, &average, &minutes), 1);
    assert_int_equal(series_convert(scratch, &sum, &minutes), 0);
    assert_true(flat_total(&average) == 3 && flat_total(&sum) == 14);
}

TEST(gorilla_keeps_every_bit_and_notices_a_chunk_that_is_cut_short)
{
    for (int round = 0; round < 200; round++, arena_reset(scratch)) {
        PointList points = {0}, back = {0};
        uint64_t bits = 0;
        for (uint32_t time = START + (uint32_t)test_random(200); time < START + 86400;
             time += 1 + test_random(1U << test_random(13))) {
            bits ^= test_random(3) ? test_random(UINT64_MAX) >> test_random(64) << test_random(64) : 0;
            VEC_PUSH_IN(scratch, &points, (Point){time, 0, double_of_bits(bits)});
        }
        Buf chunk = {.arena = scratch};
        Error err;
        gorilla_encode(&chunk, points_of(&points), START, 86400);
        assert_true(gorilla_decode(scratch, buf_str(&chunk), START, SIZE_MAX, &back, &err));
        assert_int_equal(back.count, points.count);
        assert_memory_equal(back.items, points.items, points.count * sizeof(Point));
        assert_false(
            gorilla_decode(scratch, str_take(buf_str(&chunk), test_random(chunk.len)), START, SIZE_MAX, &back, &err));
    }
}

TEST(a_series_comes_out_of_its_chunks_as_it_went_in)
{
    for (int round = 0; round < 20; round++, arena_reset(scratch)) {
        double total;
        Series series = random_sums(&total);
        series.method = METHOD_AVERAGE + test_random(METHOD_FIRST);
        Buf body = {.arena = scratch}, sent = body, received = body;
        History history;
        chunks_encode(&body, scratch, &series);
        assert_true(chunks_decode(scratch, buf_str(&body), &history, &(Error){0}));
        series_pack(&sent, &series);
        series_pack(&received, &history.series);
        assert_true(str_eq(buf_str(&sent), buf_str(&received)));
    }
}

TEST(a_bare_number_is_seconds_on_the_left_and_points_on_the_right)
{
    Archives archives = retentions("1h:1y:6h:2:true, 60:1440,10sec:6Hours");
    assert_int_equal(archives.items[0].slots, 2160);
    assert_int_equal(archives.items[1].slots, 1440);
    assert_int_equal(archives.items[2].slots, 8760);
    assert_int_equal(archives.items[2].chunk_span, 21600);
    Error err;
    assert_false(retentions_parse(STR("1m:3mon"), &archives, &err));
    expect_contains(err.text, "\"3mon\" is not a time");
}

TEST(each_store_spells_tags_in_its_own_way)
{
    Value metric;
    Str path;
    Error err;
    assert_true(carbon_name_parse(scratch, STR("disk used;a=1;a1=x/y z;a=2;name=other"), &metric, &err));
    expect_str(carbon_name(scratch, metric), "disk used;a1=x/y z;a=2");
    expect_str(url_name(scratch, metric), "disk%20used?a=2&a1=x%2Fy+z");
    assert_true(value_equal(url_name_parse(scratch, url_name(scratch, metric)), metric));
    assert_true(whisper_path(scratch, metric_named(scratch, STR("..a..b"), NULL, 0), &path, &err));
    expect_str(path, "a/b.wsp");
    assert_false(whisper_path(scratch, metric_named(scratch, STR("/a/b"), NULL, 0), &path, &err));
}

TEST(a_storage_schema_matches_the_same_names_however_it_was_typed)
{
    static const char *const lines[] = {
        "pattern = ^a;b#c\n",     "pattern = ^a;b#c  # why\n",  "pattern = ^a;b#c\t; why\r\n",
        "pattern = \"^a;b#c\"\n", "pattern = '^a;b#c' # why\r", "pattern\xc2\xa0=\xc2\xa0^a;b#c\n",
    };
    for (size_t i = 0; i < COUNT(lines); i++) {
        const char *text = arena_format(scratch, "[a]\r%sretentions = 1m:1d ; why", lines[i]);
        Rules rules = {0};
        assert_true(rules_read(write_config(test_folder(), "schemas.conf", text), RULES_SCHEMAS, &rules, &(Error){0}));
        assert_true(rules_match(&rules, STR("a;b#c")) && !rules_match(&rules, STR("a;b")));
        assert_int_equal(rules.items->archives.items->slots, 1440);
        rules_free(&rules);
    }
}

TEST(an_archive_too_long_for_any_integer_is_refused)
{
    Archives archives = {{{UINT32_MAX, UINT32_MAX}}, 1};
    Error err;
    assert_false(archives_check(&archives, &err));
    expect_contains(err.text, "an archive cannot have");
}
