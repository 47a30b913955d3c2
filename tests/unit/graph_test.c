#include "config_fixture.h"
#include "pipeline/sink.h"
#include "pipeline/transform.h"

static bool split_prepare(__attribute__((unused)) void *self, Setup *setup)
{
    setup_remove_main_output(setup);
    setup_add_output(setup, "left");
    setup_add_output(setup, "right");
    return true;
}

// Holds memory, which the sanitizer misses if release() is not called.
static bool broken_prepare(void *self, Setup *setup)
{
    *(void **)self = mem_alloc(1);
    return setup_fail(setup, "inputs", "it is broken");
}

static const ComponentType *const types[] = {
    &(ComponentType){COMPONENT_SOURCE, "logs", "old_logs", .gives = EVENT_LOG},
    &(ComponentType){COMPONENT_SOURCE, "metrics", .gives = EVENT_METRIC},
    (const ComponentType *)&(TransformType){{COMPONENT_TRANSFORM, "pass", .takes = EVENT_ANY}},
    (const ComponentType *)&(TransformType){
        {COMPONENT_TRANSFORM, "split", .takes = EVENT_ANY, .prepare = split_prepare}},
    (const ComponentType *)&(TransformType){{COMPONENT_TRANSFORM, "broken", .size = sizeof(void *), .takes = EVENT_ANY,
                                             .prepare = broken_prepare, .release = mem_free}},
    &(ComponentType){COMPONENT_SINK, "out", .takes = EVENT_LOG},
    NULL,
};

// One section a line.
static Loaded build(const char *sources, const char *transforms, const char *sinks)
{
    return load_graph(arena_format(scratch, "sources: {%s}\ntransforms: {%s}\nsinks: {%s}", sources, transforms, sinks),
                      types);
}

// The report for a source `a`, these transforms, and a sink with these options.
static const char *report_of(const char *transforms, const char *sink)
{
    return build("a: {type: logs}", transforms, arena_format(scratch, "o: {type: out, %s}", sink)).report;
}

// Each output and a reader of it, in the graph's order.
static const char *edges_of(Loaded loaded)
{
    assert_non_null(loaded.graph);
    Buf edges = {.arena = scratch};
    VEC_EACH (from, &loaded.graph->components)
        for (Port port = 0; port < (*from)->outputs.count; port++)
            VEC_EACH (reader, &(*from)->outputs.items[port].readers) {
                assert_true((*from)->index < (*reader)->index);
                buf_format(&edges, "%s>%s ", output_name(scratch, *from, port), (*reader)->id);
            }
    return buf_text(&edges);
}

TEST(graph_puts_each_component_after_those_that_feed_it)
{
    assert_string_equal(
        edges_of(build("a: {type: old_logs}", "z: {type: pass, inputs: [y.left]}, y: {type: split, inputs: [a]}",
                       "o: {type: out, inputs: [z, y.right]}")),
        "a>y y.left>z y.right>o z>o ");
}

TEST(graph_wildcards_match_named_outputs_once_and_never_their_own_component)
{
    assert_string_equal(
        edges_of(build("t0: {type: logs}", "t1: {type: pass, inputs: ['t?']}, s: {type: split, inputs: [t1]}",
                       "o: {type: out, inputs: ['s*', s.left]}")),
        "t0>t1 t1>s s.left>o s.right>o ");
}

TEST(graph_wildcards_must_match_unless_relaxed)
{
    expect_contains(report_of("", "inputs: [a, 'b*']"), "\"b*\" matches nothing");
    assert_string_equal(
        edges_of(load_graph(
            "{wildcard_matching: relaxed, sources: {a: {type: logs}}, sinks: {o: {type: out, inputs: [a, 'b*']}}}",
            types)),
        "a>o ");
}

TEST(graph_refuses_bad_inputs_and_names_the_nearest)
{
    const char *split = "s: {type: split, inputs: [a]}";
    assert_string_equal(
        report_of("", "inputs: [aa]"),
        "<config>:3:33: error: sinks.o.inputs: \"aa\" is not a source or a transform; did you mean \"a\"?\n");
    expect_contains(report_of(split, "inputs: [s.lfet]"), "did you mean \"s.left\"?");
    expect_contains(report_of(split, "inputs: [s]"), "\"s\" is not among the outputs of that component");
    expect_contains(report_of("", "inputs: [o]"), "\"o\" is a sink");
    expect_contains(report_of("", "inputs: [a, a]"), "\"a\" is listed twice");
    expect_contains(report_of("", "inputs: []"), "sinks.o.inputs is empty");
    expect_contains(report_of("", ""), "sinks.o.inputs is required");
}

TEST(graph_refuses_a_cycle_and_spells_it_out)
{
    expect_contains(
        report_of("w: {type: pass, inputs: [x]}, x: {type: pass, inputs: [a, y]}, y: {type: pass, inputs: [x]}",
                  "inputs: [w]"),
        "the inputs form a cycle: x reads y, which reads x\n");
    expect_contains(report_of("x: {type: pass, inputs: [x]}", "inputs: [a]"), "cycle: x reads x\n");
}

TEST(graph_refuses_an_edge_that_no_event_could_pass)
{
    const char *sources = "a: {type: logs}, m: {type: metrics}", *sink = "o: {type: out, inputs: [p]}";
    expect_contains(build(sources, "p: {type: pass, inputs: [m]}", sink).report,
                    "\"p\" gives metrics, but this out sink takes only logs");
    assert_string_equal(build(sources, "p: {type: pass, inputs: [a, m]}", sink).report, "");
}

TEST(graph_warns_of_an_output_that_nothing_reads)
{
    assert_string_equal(report_of("s: {type: split, inputs: [a]}", "inputs: [s.left]"),
                        "<config>:2:14: warning: nothing reads \"s.right\", so its events are dropped\n");
}

TEST(graph_tells_a_misspelt_type_from_one_that_we_lack)
{
    expect_contains(report_of("t: {type: pas}", "inputs: [a]"),
                    "\"pas\" is not a type of transform; did you mean \"pass\"?");
    expect_contains(report_of("t: {type: lua}", "inputs: [a]"), "Vector's \"lua\" transform is not supported");
    expect_contains(report_of("t: {type: out}", "inputs: [a]"), "\"out\" is a type of sink, not of transform");
    expect_contains(build("", "", "").report, "the config has no sources");
}

TEST(graph_says_no_more_about_a_component_that_failed)
{
    assert_string_equal(report_of("t: {type: broken, inputs: [a]}", "inputs: [t, t.dropped, 't*']"),
                        "<config>:2:32: error: transforms.t.inputs: it is broken\n");
}

static SinkOptions shared_options(const char *options)
{
    Graph *graph =
        build("a: {type: logs}", "", arena_format(scratch, "o: {type: out, inputs: [a], %s}", options)).graph;
    assert_non_null(graph);
    return *(SinkOptions *)graph_find(graph, STR("o"))->shared;
}

TEST(graph_sinks_block_and_check_their_health_unless_told_otherwise)
{
    SinkOptions plain = shared_options("acknowledgements: false");
    assert_true(plain.healthcheck && plain.buffer.when_full == WHEN_FULL_BLOCK);
    assert_false(shared_options("healthcheck: false").healthcheck ||
                 shared_options("healthcheck: {enabled: false}").healthcheck);
    assert_int_equal(shared_options("buffer: {when_full: drop_newest}").buffer.max_events, 500);
    BufferOptions last =
        shared_options("buffer: [{when_full: overflow}, {type: disk, max_size: 1GiB, when_full: drop_newest}]").buffer;
    assert_true(last.max_size == GIB && last.max_events == 0 && last.when_full == WHEN_FULL_DROP_NEWEST);
    expect_contains(report_of("", "inputs: [a], buffer: {type: disk}"), "a disk buffer needs max_size");
    expect_contains(report_of("", "inputs: [a], buffer: {when_full: overflow}"), "the last cannot be");
}
