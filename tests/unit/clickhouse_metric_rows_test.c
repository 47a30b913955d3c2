#include "clickhouse/metric_rows.h"
#include "event/object.h"
#include "test.h"

static Value field(Value object, const char *key) { return *object_get(object.object, key_of(str_of(key))); }

// A line for each row, or else the error.
static const char *series(const char *body)
{
    Value rows;
    Error err;
    if (!ch_metric_rows(scratch, from_json(arena_format(scratch, "{\"name\":\"m\",\"kind\":\"absolute\",%s}", body)),
                        &rows, &err))
        return arena_text(scratch, str_of(err.text));
    Buf out = {.arena = scratch};
    for (const Value *row = array_items(rows); row < array_items(rows) + rows.len; row++) {
        assert_int_equal(field(*row, "timestamp").kind, VALUE_TIMESTAMP);
        buf_format(&out, "%.*s%s %s\n", STR_ARG(as_str(field(*row, "metric_name"))), to_json(field(*row, "tags")),
                   to_json(field(*row, "value")));
    }
    return buf_text(&out);
}

TEST(a_metric_offers_its_columns)
{
    Value rows;
    Error err;
    Value metric =
        from_json("{\"name\":\"load1\",\"namespace\":\"host\",\"kind\":\"absolute\",\"gauge\":{\"value\":0.5},"
                  "\"tags\":{\"host\":\"web\"},\"timestamp\":\"2026-01-01T00:00:00Z\"}");
    assert_true(ch_metric_rows(scratch, metric, &rows, &err));
    expect_json(
        rows,
        "[{\"host\":\"web\",\"kind\":\"absolute\",\"metric_name\":\"load1\",\"name\":\"load1\",\"namespace\":\"host\","
        "\"source\":\"host\",\"tags\":{\"host\":\"web\"},\"timestamp\":\"2026-01-01T00:00:00Z\",\"value\":0.5}]");
}

TEST(a_histogram_becomes_cumulative_buckets_that_end_at_infinity)
{
    const char *expected = "m_bucket{\"le\":\"0.5\"} 1.0\n"
                           "m_bucket{\"le\":\"2\"} 4.0\n"
                           "m_bucket{\"le\":\"+Inf\"} 6.0\n"
                           "m_sum{} 9.5\n"
                           "m_count{} 6.0\n";
    const char *const endings[] = {"", ",{\"upper_limit\":\"inf\",\"count\":2}"};
    for (size_t i = 0; i < COUNT(endings); i++)
        assert_string_equal(
            series(arena_format(scratch,
                                "\"aggregated_histogram\":{\"count\":6,\"sum\":9.5,\"buckets\":"
                                "[{\"upper_limit\":0.5,\"count\":1},{\"upper_limit\":2.0,\"count\":3}%s]}",
                                endings[i])),
            expected);
}

TEST(summaries_distributions_and_sets_become_rows)
{
    assert_string_equal(
        series("\"aggregated_summary\":{\"count\":3,\"sum\":4,\"quantiles\":[{\"quantile\":0.99,\"value\":2}]}"),
        "m{\"quantile\":\"0.99\"} 2.0\nm_sum{} 4.0\nm_count{} 3.0\n");
    assert_string_equal(series("\"distribution\":{\"statistic\":\"summary\",\"samples\":[{\"value\":5,\"rate\":1},{"
                               "\"value\":2,\"rate\":10}]}"),
                        "m{} 5.0\nm{\"rate\":\"10\"} 2.0\nm_sum{} 25.0\nm_count{} 11.0\n");
    assert_string_equal(series("\"set\":{\"values\":[\"a\",\"b\"]}"), "m{} 2.0\n");
}

TEST(a_metric_without_a_usable_value_is_an_error)
{
    assert_string_equal(series("\"gauge\":{\"value\":\"high\"}"), "the gauge \"m\": its `value` is not a number");
    assert_string_equal(series("\"sketch\":{}"),
                        "the metric \"m\" has no counter, gauge, set, distribution, histogram or summary");
}
