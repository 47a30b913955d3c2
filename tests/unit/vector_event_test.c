#include "test.h"

#include "codec/json.h"
#include "codec/vector_event.h"

static Value parsed(Arena *arena, const char *json)
{
    Value value;
    Error err;
    assert_true(json_parse(arena, str_of(json), &value, &err));
    return value;
}

static const struct {
    EventType type;
    const char *json;
} examples[] = {
    {EVENT_LOG, "{\"a\":[1,-2,0.5,true,null,\"\",{}],\"b\":{\"c\":[]}}"},
    {EVENT_LOG, "\"not an object\""},
    {EVENT_TRACE, "{\"span_id\":\"01\"}"},
    {EVENT_METRIC,
     "{\"name\":\"c\",\"kind\":\"incremental\",\"namespace\":\"n\",\"interval_ms\":10,\"counter\":{\"value\":0.0},"
     "\"tags\":{\"bare\":null,\"empty\":\"\",\"many\":[\"a\",null]}}"},
    {EVENT_METRIC, "{\"name\":\"s\",\"kind\":\"absolute\",\"set\":{\"values\":[\"a\",\"b\"]}}"},
    {EVENT_METRIC, "{\"name\":\"d\",\"kind\":\"absolute\",\"distribution\":{\"statistic\":\"summary\","
                   "\"samples\":[{\"value\":1.5,\"rate\":2}]}}"},
    {EVENT_METRIC, "{\"name\":\"h\",\"kind\":\"absolute\",\"aggregated_histogram\":{\"count\":1,\"sum\":2.5,"
                   "\"buckets\":[{\"upper_limit\":1.0,\"count\":0},{\"upper_limit\":\"inf\",\"count\":1}]}}"},
    {EVENT_METRIC, "{\"name\":\"q\",\"kind\":\"absolute\",\"aggregated_summary\":{\"count\":3,\"sum\":2.5,"
                   "\"quantiles\":[{\"quantile\":0.5,\"value\":0.25}]}}"},
};

TEST(every_form_of_event_comes_back_from_vectors_protobuf_and_damage_is_survived)
{
    AUTO(arena_free) Arena arena = {0};
    for (size_t i = 0; i < COUNT(examples); i++) {
        Event sent = {parsed(&arena, examples[i].json), parsed(&arena, "{\"m\":1}"), .type = examples[i].type}, got;
        Buf bytes = {.arena = &arena};
        Error err;
        assert_true(vector_event_write(&bytes, &arena, &sent, &err));
        assert_true(vector_event_read(&arena, buf_str(&bytes), &got, &err));
        assert_true(got.type == sent.type && value_equal(got.body, sent.body) &&
                    value_equal(got.metadata, sent.metadata));

        for (size_t len = 0; len < bytes.len; len++)
            assert_false(vector_event_read(&arena, str_take(buf_str(&bytes), len), &got, &err));
        for (size_t bit = 0; bit < 8 * bytes.len; bit++) {
            char *damaged = arena_text(&arena, buf_str(&bytes));
            damaged[bit / 8] = (char)(damaged[bit / 8] ^ 1 << bit % 8);
            assert_true(vector_event_read(&arena, (Str){damaged, bytes.len}, &got, &err) || err.kind == ERR_DATA);
        }
    }
}
