#include "test.h"

#include "base/decimal.h"
#include "sources/prometheus_query/matrix.h"

TEST(the_short_way_to_a_float_gives_the_same_bits_as_the_long_one)
{
    size_t taken = 0, tries = 300000;
    for (size_t i = 0; i < tries; i++) {
        char text[DECIMAL_REACH] = "-";
        size_t start = test_random(2), len = start + 1 + test_random(21), point = start + 1 + test_random(len);
        for (size_t at = start; at < len; at++)
            text[at] = (char)(at == point ? '.' : '0' + test_random(10));
        double quick, exact;
        const char *end = decimal_scan(text, &quick);
        if (!end)
            continue;
        taken++;
        assert_ptr_equal(end, text + len);
        assert_true(number_parse_float((Str){text, len}, &exact));
        assert_memory_equal(&quick, &exact, sizeof exact);
    }
    assert_true(taken > tries * 3 / 4);
}

static bool has_sample(size_t series, size_t step) { return (series * 7 + step * step) % 5 != 0; }

TEST(a_range_reply_reads_the_same_however_it_is_cut)
{
    enum { SERIES = 2000, STEPS = 30 };
    Grid grid = {1700000000, 15, STEPS};
    Buf reply = {.arena = scratch};
    buf_add_text(&reply, "{\"status\":\"success\",\"data\":{\"result\":[");
    for (size_t i = 0; i < SERIES; i++) {
        buf_format(&reply, "{\"metric\":{\"__name__\":\"m\",\"empty\":\"\",\"n\":\"}\\\"%zu\"},\"values\":[", i);
        for (size_t step = 0; step < STEPS; step++)
            if (has_sample(i, step))
                buf_format(&reply, "[%ld,\"%zu.5\"],", grid_time(grid, step), i + step);
        reply.len--;
        buf_add_text(&reply, i + 1 < SERIES ? "]}," : "]}]}}");
    }

    SeriesList got = {0};
    Matrix *matrix = matrix_new(scratch, STR("m"), grid, &got);
    Error err;
    for (Str rest = buf_str(&reply), piece; rest.len > 0; rest = str_skip(rest, piece.len))
        assert_true(matrix_take(matrix, piece = str_take(rest, 1 + test_random(20000)), &err));
    Str envelope;
    assert_true(matrix_finish(matrix, &envelope, &err));
    expect_str(envelope, "{\"status\":\"success\",\"data\":{\"result\":[]}}");
    matrix_free(matrix);

    assert_int_equal(got.count, SERIES);
    for (size_t i = 0; i < SERIES; i++) {
        const Series *series = &got.items[i];
        expect_json(value_object(series->labels), arena_format(scratch, "{\"n\":\"}\\\"%zu\"}", i));
        size_t first = (size_t)((series->first - grid.from) / grid.step_secs);
        for (size_t step = 0; step < STEPS; step++) {
            bool is_within = step >= first && step - first < series->values.len;
            assert_true(value_equal(is_within ? array_items(series->values)[step - first] : value_null(),
                                    has_sample(i, step) ? value_float((double)(i + step) + 0.5) : value_null()));
        }
    }
}
