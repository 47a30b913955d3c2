"""The transforms that run VRL, remap, filter and route, and metric_to_log."""

import base64
import gzip
import json
import zlib

import pytest

ADDED = ["host", "source_type", "timestamp"]


def pipeline(millrace, codec="json", outputs=("t",), **transforms):
    """The first transform reads stdin, and each further one the one before it."""
    inputs = ["in", *transforms]
    encoding = {"codec": "json"} | ({"except_fields": ADDED} if codec == "json" else {})
    return millrace.config(
        {
            "sources": {"in": {"type": "stdin", "decoding": {"codec": codec}}},
            "transforms": {
                name: {"type": "remap", "inputs": [before]} | options
                for before, (name, options) in zip(inputs, transforms.items(), strict=False)
            },
            "sinks": {"out": {"type": "console", "inputs": list(outputs), "encoding": encoding}},
        }
    )


def through(millrace, events, outputs=("t",), **transforms):
    config = pipeline(millrace, outputs=outputs, **transforms)
    return millrace.run("-c", config, stdin="".join(json.dumps(event) + "\n" for event in events))


@pytest.mark.threaded
def test_remap_changes_every_event_and_keeps_their_order(millrace):
    source = """.n = int!(.n) * 2; .odd = match(to_string(.n / 2), r'[13579]$')"""
    result = through(millrace, ({"n": n} for n in range(30_000)), t={"source": source})
    assert result.json_lines() == [{"n": 2 * n, "odd": n % 2 == 1} for n in range(30_000)]


def test_an_array_fans_out_and_what_is_no_object_becomes_a_message(millrace):
    events = [{"a": [{"n": 1}, "two"]}, {"a": []}, {"a": 3}]
    assert through(millrace, events, t={"source": ". = .a"}).json_lines() == [
        {"n": 1},
        {"message": "two"},
        {"message": 3},
    ]


STOPS = '.seen = true; if .n == "skip" { abort "not wanted" }; .n = to_int!(.n)'
GOOD, BAD, SKIPPED = {"n": 1, "seen": True}, {"n": "x"}, {"n": "skip"}


@pytest.mark.parametrize(
    ("options", "kept"),
    [({}, [BAD, GOOD]), ({"drop_on_error": True}, [GOOD]), ({"drop_on_abort": False}, [BAD, SKIPPED, GOOD])],
)
def test_an_event_that_stops_the_program_is_dropped_or_goes_on_unchanged(millrace, options, kept):
    result = through(millrace, [BAD, SKIPPED, {"n": "1"}], t={"source": STOPS} | options)
    assert result.json_lines() == kept
    assert 'to_int!(.n): "x" is not an integer' in result.stderr


def test_dropped_events_can_be_rerouted_with_the_reason(millrace):
    options = {"source": STOPS, "drop_on_error": True, "reroute_dropped": True}
    failed, aborted = through(millrace, [BAD, SKIPPED, {"n": "1"}], ["t.dropped"], t=options).json_lines()
    about = {"component_id": "t", "component_kind": "transform", "component_type": "remap"}
    assert aborted == SKIPPED | {"metadata": {"dropped": about | {"reason": "abort", "message": "not wanted"}}}
    assert failed.keys() == {"n", "metadata"}
    assert failed["metadata"]["dropped"]["reason"] == "error"


def test_metadata_and_secrets_reach_the_next_transform_and_no_sink(millrace):
    first = {"source": '%team = "shop"; set_secret("key", "k1")'}
    second = {"source": '.team = %team; .has_key = get_secret("key") == "k1"'}
    assert through(millrace, [{}], first=first, t=second).json_lines() == [{"team": "shop", "has_key": True}]


def test_a_program_may_be_in_several_files_and_an_error_names_the_right_one(millrace):
    files = [str(millrace.config("unit = 1024", "a.vrl")), str(millrace.config(".n = 2 * unit\n", "b.vrl"))]
    assert through(millrace, [{}], t={"files": files}).json_lines() == [{"n": 2048}]
    millrace.config("\n.n = 2 * units\n", "b.vrl")
    assert "b.vrl:2:10: error[E701]" in millrace.run("-c", pipeline(millrace, t={"files": files}), code=78).stderr


YAML = """\
sources:
  in: {type: stdin}
transforms:
  t:
    type: remap
    inputs: [in]
    source: |
      .a = 1

      .b = nope
sinks:
  out: {type: console, inputs: [t], encoding: {codec: json}}
"""
TOML = """\
sources.in.type = "stdin"
sinks.out = {type = "console", inputs = ["t"], encoding.codec = "json"}
[transforms.t]
type = "remap"
inputs = ["in"]
source = '''
.a = 1
  .b = nope
'''
"""


@pytest.mark.parametrize(("text", "place"), [(YAML, "c.yaml:10:12"), (TOML, "c.toml:8:8")], ids=["yaml", "toml"])
def test_an_error_in_a_program_has_the_line_and_column_of_the_config(millrace, text, place):
    config = millrace.config(text, place.split(":")[0])
    assert f"{place}: error[E701]: unknown variable `nope`" in millrace.run("validate", config, code=78).stderr


@pytest.mark.parametrize(
    "condition",
    [
        "int!(.status) >= 500",
        {"type": "vrl", "source": ".status == 503"},
        {"type": "datadog_search", "source": "@status:>=500"},
    ],
)
def test_filter_keeps_the_events_that_meet_its_condition(millrace, condition):
    events = [{"status": 200}, {"status": 503}, {}]
    assert through(millrace, events, t={"type": "filter", "condition": condition}).json_lines() == [{"status": 503}]


@pytest.mark.parametrize(("condition", "error"), [(".level", "boolean"), (".a = 1; true", "cannot change the event")])
def test_a_condition_must_give_a_boolean_and_change_nothing(millrace, condition, error):
    config = pipeline(millrace, t={"type": "filter", "condition": condition})
    assert error in millrace.run("validate", config, code=78).stderr


@pytest.mark.parametrize(("output", "numbers"), [("even", [2, 6]), ("large", [6, 7]), ("_unmatched", [1])])
def test_route_gives_an_event_to_each_output_whose_condition_it_meets(millrace, output, numbers):
    route = {"type": "route", "route": {"even": "mod(int!(.n), 2) == 0", "large": "int!(.n) > 5"}}
    result = through(millrace, [{"n": n} for n in (1, 2, 6, 7)], [f"t.{output}"], t=route)
    assert [event["n"] for event in result.json_lines()] == numbers


SAMPLE = "cpu,host=a,core=0 idle=97.5 1767225600000000000\n"


def test_a_program_reads_a_metric_and_cannot_make_it_invalid(millrace):
    source = """.tags.kind = .type; .tags.was = to_string!(.gauge.value); del(.tags.core)
                .name = "idle"; .gauge.value = 0; .other = 1; .kind = 5"""
    (metric,) = millrace.run("-c", pipeline(millrace, "influxdb", t={"source": source}), stdin=SAMPLE).json_lines()
    assert metric == {
        "name": "idle",
        "kind": "absolute",
        "gauge": {"value": 97.5},
        "tags": {"host": "a", "kind": "gauge", "was": "97.5"},
        "timestamp": "2026-01-01T00:00:00Z",
    }


def test_metric_to_log_gives_an_ordinary_object_with_the_host_moved_up(millrace):
    config = pipeline(millrace, "influxdb", log={"type": "metric_to_log"}, t={"source": ".value = del(.gauge).value"})
    assert millrace.run("-c", config, stdin=SAMPLE).json_lines() == [
        {
            "name": "cpu_idle",
            "kind": "absolute",
            "value": 97.5,
            "host": "a",
            "tags": {"core": "0"},
            "timestamp": "2026-01-01T00:00:00Z",
        }
    ]


def packed(compress):
    return base64.b64encode(compress(bytes(40 << 20), 1)).decode()


# A program, what makes it run away, and what is then said.
HOSTILE = {
    "nesting": ("parse_json!(.text)", lambda: "[" * 100_000, "deeper than 128"),
    "repeat": ('"ab" * to_int!(.text)', lambda: "9000000000", "more than 128.0 MiB"),
    "gzip": ("decode_gzip!(decode_base64!(.text))", lambda: packed(gzip.compress), "expands"),
    "zlib": ("decode_zlib!(decode_base64!(.text))", lambda: packed(zlib.compress), "expands"),
    "backtracking": ("match(string!(.text), r'^(a|aa)+$')", lambda: "a" * 60 + "b", "too much backtracking"),
    # Each starting place alone is within PCRE2's limit of steps.
    "slow regex": ("match(string!(.text), r'(a|aa)+$')", lambda: ("a" * 26 + "b") * 50_000, "3 seconds of CPU time"),
    "slow loop": (
        'parts = split(string!(.text), ""); for_each(parts) -> |_i, _v| { .found = includes(parts, "b") }',
        lambda: "a" * 500_000,
        "3 seconds of CPU time",
    ),
}


@pytest.mark.parametrize("name", HOSTILE)
@pytest.mark.capped
def test_a_hostile_event_fails_and_its_neighbours_go_on(millrace, name):
    step, make_text, reason = HOSTILE[name]
    source = f"if exists(.text) {{ .got = {{ {step} }} }}; .ok = match(string!(.id), r'^\\d$')"
    events = [{"id": "1"}, {"id": "2", "text": make_text()}, {"id": "3"}]
    result = through(millrace, events, t={"source": source, "drop_on_error": True})
    assert result.json_lines() == [{"id": "1", "ok": True}, {"id": "3", "ok": True}]
    assert reason in result.stderr


def test_an_error_after_a_long_secret_shows_none_of_it(millrace):
    remap = {"type": "remap", "inputs": ["in"], "source": '.a = "${TOKEN}" + upcase(.b)'}
    sink = {"type": "blackhole", "inputs": ["r"]}
    config = millrace.config({"sources": {"in": {"type": "stdin"}}, "transforms": {"r": remap}, "sinks": {"out": sink}})
    errors = millrace.run("validate", config, env={"TOKEN": "hunter2" * 30}, code=78).stderr
    assert '..." + upcase(.b)' in errors and "hunter2" not in errors
