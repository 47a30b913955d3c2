#include "config_fixture.h"
#include "pipeline/encoding.h"
#include "pipeline/template.h"

typedef struct {
    Encoding encoding;
    const char *name;
    bool unconfined;
    Template template;
} Writer;

static bool writer_prepare(void *self, Setup *setup)
{
    Writer *writer = self;
    return encoding_prepare(&writer->encoding, setup) &&
           template_prepare(&writer->template, writer->name, !writer->unconfined, setup, "name");
}

static const Option options[] = {
    OPTION_INLINE(Writer, encoding, encoding_options),
    OPTION(Writer, name, OPT_TEXT, "", ""),
    OPTION_UNCONFINED(Writer, unconfined),
    {0},
};

static const ComponentType *const types[] = {
    &(ComponentType){COMPONENT_SOURCE, "any", .gives = EVENT_ANY},
    &(ComponentType){COMPONENT_SINK, "writer", .size = sizeof(Writer), .options = options, .takes = EVENT_ANY,
                     .prepare = writer_prepare},
    NULL,
};

// The event's `timestamp`, if it has one, becomes a real one.
static Event event_of(EventType type, const char *json)
{
    Event event = {.type = type, .body = from_json(json)};
    Value *text = object_get(event.body.object, key_of(STR("timestamp")));
    Timestamp time;
    if (text && timestamp_parse(as_str(*text), &time))
        *text = value_timestamp(time);
    return event;
}

#define LOG(...) event_of(EVENT_LOG, #__VA_ARGS__)
#define METRIC(...) event_of(EVENT_METRIC, #__VA_ARGS__)

static Loaded load_writer(const char *settings)
{
    return load_graph(
        arena_format(scratch, "sources: {a: {type: any}}\nsinks: {o: {type: writer, inputs: [a], %s}}", settings),
        types);
}

// These give the result, or else the error.
static const char *encode(const char *settings, Event event)
{
    Loaded loaded = load_writer(settings);
    if (!loaded.graph)
        return loaded.report;
    const Writer *writer = graph_find(loaded.graph, STR("o"))->self;
    const char *before = to_json(event.body);
    Buf out = {.arena = scratch};
    Error err;
    if (!encoding_write(&writer->encoding, scratch, &event, &out, &err))
        buf_add_text(&out, err.text);
    expect_json(event.body, before); // other sinks get the same event
    return buf_text(&out);
}

static const char *render_with(const char *settings, const char *template, Event event)
{
    Loaded loaded = load_writer(arena_format(scratch, "encoding: {codec: json}, name: '%s', %s", template, settings));
    if (!loaded.graph)
        return loaded.report;
    const Writer *writer = graph_find(loaded.graph, STR("o"))->self;
    Str text;
    Error err;
    return arena_text(scratch,
                      template_render(&writer->template, &event, scratch, &text, &err) ? text : str_of(err.text));
}

#define render(template, event) render_with("", template, event)
#define expect_encoded(encoding, event, text) assert_string_equal(encode("encoding: {" encoding "}", event), text)

// clang-format off
TEST(template_takes_fields_and_the_events_time)
{
    Event log = LOG({"app": "web", "a": {"n": [1.5]}, "timestamp": "2026-03-04T23:59:00Z"});
    assert_string_equal(render("logs_{{ app }}_{{.a.n[0]}}_%Y%m%d", log), "logs_web_1.5_20260304");
    assert_string_equal(render("%Y", log), "2026");
    assert_string_equal(render("plain", log), "plain");
    assert_string_equal(render("m_{{ namespace }}_{{ name }}_{{ tags.k8s.pod }}",
                               METRIC({"name": "up", "namespace": "host", "tags": {"k8s.pod": "p"}})), "m_host_up_p");
}

TEST(template_makes_up_nothing_for_a_missing_field)
{
    expect_contains(render("t_{{ app }}", LOG({})), "needs the field \"app\", which is absent");
    expect_contains(render("t_{{ app }}", LOG({"app": null})), "which is null");
}

TEST(template_keeps_events_under_its_prefix)
{
    expect_contains(render("{{ app }}", LOG({})), "sinks.o.name: start the template with fixed text");
    expect_contains(render("/{{ app }}", LOG({})), "start the template with fixed text");
    expect_contains(render("%Y_{{ app }}", LOG({})), "start the template with fixed text");
    expect_contains(render("d/{{ app }}", LOG({"app": "../x"})), "has a \"..\" segment");
    expect_contains(render("d/{{ app }}", event_of(EVENT_LOG, "{\"app\": \"\\u0000\"}")), "holds a NUL");
    assert_string_equal(render("d/{{ app }}", LOG({"app": "a..b"})), "d/a..b");
    assert_string_equal(render_with("dangerously_allow_unconfined_template_resolution: true", "{{ app }}",
                                    LOG({"app": "web"})), "web");
}

TEST(template_mistakes_are_found_at_load)
{
    expect_contains(render("t_{{ app", LOG({})), "has no \"}}\"");
    expect_contains(render("t_{{ a b }}", LOG({})), "is not a path");
    expect_contains(render("t_%Q", LOG({})), "error: sinks.o.name");
}

TEST(encoding_chooses_the_fields_of_logs_only)
{
    Event log = LOG({"a": {"x": 1, "y": 2}, "b": 3});
    expect_encoded("codec: json, only_fields: [a.x, b, absent]", log, "{\"a\":{\"x\":1},\"b\":3}\n");
    expect_encoded("codec: json, only_fields: [a], except_fields: [a.x]", log, "{\"a\":{\"y\":2}}\n");
    expect_encoded("codec: json, only_fields: [a]", METRIC({"name": "up"}), "{\"name\":\"up\"}\n");
    expect_contains(encode("encoding: {codec: json, only_fields: [a], except_fields: [a]}", log), "in only_fields too");
}

TEST(encoding_converts_every_timestamp)
{
    Event log = LOG({"timestamp": "2001-09-09T01:46:40.123456789Z"});
    expect_encoded("codec: logfmt", log, "timestamp=2001-09-09T01:46:40.123456789Z\n");
    expect_encoded("codec: logfmt, timestamp_format: unix", log, "timestamp=1000000000\n");
    expect_encoded("codec: logfmt, timestamp_format: unix_us", log, "timestamp=1000000000123456\n");
    expect_encoded("codec: logfmt, timestamp_format: unix_ns", log, "timestamp=1000000000123456789\n");
    expect_encoded("codec: logfmt, timestamp_format: unix_float", log, "timestamp=1000000000.123456\n");

    log = LOG({"timestamp": "1969-12-31T23:59:59.5Z"});
    Field nested = {STR("a"), array_of(scratch, &log.body, 1)};
    log.body = value_object(object_of_fields(scratch, &nested, 1));
    expect_encoded("codec: json, timestamp_format: unix_ms", log, "{\"a\":[{\"timestamp\":-500}]}\n");
}

TEST(encoding_text_writes_a_message_or_a_metric)
{
    expect_encoded("codec: text", LOG({"message": "hi", "a": 1}), "hi\n");
    expect_encoded("codec: raw_message", LOG({"message": {"a": 1}}), "{\"a\":1}\n");
    expect_contains(encode("encoding: {codec: text}", LOG({"a": 1})), "this one has none");
    expect_contains(encode("encoding: {codec: logfmt}", METRIC({"name": "up"})), "only logs");
    expect_encoded("codec: text",
                   METRIC({"name": "load", "namespace": "host", "kind": "absolute", "gauge": {"value": 2.0},
                           "tags": {"a": ["x", "y"], "b": null}, "timestamp": "2026-01-02T03:04:05Z"}),
                   "2026-01-02T03:04:05Z host_load{a=\"y\",b} = 2\n");
    expect_encoded("codec: text",
                   METRIC({"name": "a.b", "kind": "incremental", "aggregated_histogram":
                           {"count": 3, "sum": 4.5, "buckets": [{"upper_limit": 1.0, "count": 3}]}}),
                   "\"a.b\"{} + count=3 sum=4.5 3@1\n");
}

TEST(encoding_logfmt_flattens_and_quotes)
{
    expect_encoded("codec: logfmt", LOG({"a": {"b": [true, null]}, "m": "say \"hi\"\n"}),
                   "a.b.0=true a.b.1=null m=\"say \\\"hi\\\"\\n\"\n");
}

TEST(encoding_csv_quotes_as_asked)
{
    Event log = LOG({"n": 1.5, "s": "a,\"b", "o": [1]});
    expect_encoded("codec: csv, csv: {fields: [n, s, absent, o]}", log, "1.5,\"a,\"\"b\",,[1]\n");
    expect_encoded("codec: csv, csv: {fields: [absent]}", log, "\"\"\n");
    expect_encoded("codec: csv, csv: {fields: [n, o], quote_style: non_numeric, delimiter: ;}", log, "1.5;\"[1]\"\n");
    expect_encoded("codec: csv, csv: {fields: [s], double_quote: false, escape: '\\'}", log, "\"a,\\\"b\"\n");
    expect_contains(encode("encoding: {codec: csv}", log), "needs at least one field");
}

TEST(encoding_frames_as_asked_and_names_what_it_lacks)
{
    Event log = LOG({"message": "m"});
    assert_string_equal(encode("encoding: {codec: text}, framing: {method: bytes}", log), "m");
    assert_string_equal(encode("encoding: {codec: text}, framing: {method: character_delimited, "
                               "character_delimited: {delimiter: '|'}}", log), "m|");
    expect_encoded("codec: json, json: {pretty: true}", log, "{\n  \"message\": \"m\"\n}\n");
    expect_contains(encode("encoding: {codec: avro}", log), "Vector's \"avro\" is not supported");
    expect_contains(encode("", log), "sinks.o.encoding.codec is required");
}
// clang-format on
