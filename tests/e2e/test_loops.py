"""Processors on huge events: time and memory grow with the input, and past the limit only that event fails."""

import json

import pytest

from support import BINARY, status_kib

ITEM = "_ingest._value"
COUNT = 40_000 if b"san.so" in BINARY.read_bytes() else 200_000


def each(field, *processors):
    return {"foreach": {"field": field, "processor": list(processors)}}


def run(millrace, processors, *events):
    """The events that come out, and the process's peak memory in MiB."""
    millrace.env["ASAN_OPTIONS"] += ":quarantine_size_mb=1"
    config = {
        "log_schema": dict.fromkeys(("host_key", "timestamp_key", "source_type_key"), ""),
        "sources": {"in": {"type": "stdin", "decoding": {"codec": "json"}, "max_length": "32MiB"}},
        "transforms": {"steps": {"type": "pipeline", "inputs": ["in"], "processors": processors}},
        "sinks": {"out": {"type": "console", "inputs": ["steps"], "encoding": {"codec": "json"}}},
    }
    process = millrace.start("-c", millrace.config(config), "--threads", 1)
    process.wait_for("is running")
    idle_kib = status_kib(process.pid, "VmRSS")
    process.send("".join(json.dumps(event) + "\n" for event in [*events, {"l": [], "last": 1}]))
    process.wait_for('"last"', timeout=120)
    peak_kib = status_kib(process.pid, "VmHWM")
    return process.wait().json_lines()[:-1], (peak_kib - idle_kib) / 1024


def new_to(field):
    return {"append": {"field": field, "value": "{{_ingest._value}}", "allow_duplicates": False}}


@pytest.mark.release
@pytest.mark.parametrize(
    ("processor", "more"),
    [
        (
            {"convert": {"field": ITEM, "type": "string"}},
            lambda numbers: {"l": [str(n) for n in numbers]},
        ),
        (new_to("seen"), lambda numbers: {"seen": [str(n) for n in dict.fromkeys(numbers)]}),
        (
            {"set": {"field": "{{name}}.n", "copy_from": ITEM}},
            lambda numbers: {"o": {"n": numbers[-1]}},
        ),
        (new_to("{{name}}"), lambda numbers: {"o": [str(n) for n in dict.fromkeys(numbers)]}),
        ({"regex_extract": {"field": "name", "regex": "(?P<all>o)"}}, lambda numbers: {"all": ["o"] * len(numbers)}),
        ({"dissect": {"field": "name", "pattern": "%{word}"}}, lambda _: {"word": "o"}),
        ({"json": {"field": "text", "add_to_root": True}}, lambda _: {"a": [1]}),
    ],
    ids=["convert", "append", "set", "append-by-template", "regex_extract", "dissect", "json"],
)
def test_a_loop_over_a_huge_list(millrace, processor, more):
    event = {"l": [n * 7 % (COUNT * 3 // 4) for n in range(COUNT)], "name": "o", "text": '{"a": [1]}'}
    events, mib = run(millrace, [each("l", processor)], event)
    assert events == [event | more(event["l"])]
    assert mib < 20 + COUNT * 450 / 2**20


def test_a_list_grows_cheaply_beside_a_step_that_fails(millrace):
    loop = each("l", new_to("seen"), {"trim": {"field": "absent"}})
    loop["foreach"]["ignore_failure"] = True
    event = {"l": [str(n) for n in range(COUNT // 2)]}
    assert run(millrace, [loop], event)[0] == [event | {"seen": event["l"]}]


def test_loops_within_a_loop_over_an_object(millrace):
    lists = {f"k{n}": [f"{n}x{i}" for i in range(n % 97)] for n in range(COUNT // 100)}
    inner = each(ITEM, {"uppercase": {"field": ITEM}}, new_to("all"), {"vrl": "%item = ._ingest._value"})
    steps = [each("l", {"uppercase": {"field": "_ingest._key"}}, inner), {"vrl": ".item = %item"}]
    wanted = {key.upper(): [text.upper() for text in texts] for key, texts in lists.items()}
    every = [text for key in sorted(wanted) for text in wanted[key]]
    assert run(millrace, steps, {"l": lists})[0] == [{"l": wanted, "all": every, "item": every[-1]}]


def test_many_short_loops_leave_little_behind(millrace):
    events, mib = run(millrace, [each("l", {"trim": {"field": ITEM}})], *[{"l": [""] * 300}] * 300)
    assert len(events) == 300 and mib < 50


@pytest.mark.parametrize(
    ("processor", "reason"),
    [
        ({"set": {"field": ITEM, "copy_from": "text"}}, "the loop needs more than 128.0 MiB"),
        ({"reroute": {"destination": "copy", "clone": True}}, "the loop needs more than 128.0 MiB"),
        ({"set": {"field": "a", "value": 1, "if": "l.contains(1)"}}, "the loop takes over 3 seconds"),
    ],
    ids=["values", "copies", "time"],
)
def test_past_a_limit_that_event_alone_is_rejected(millrace, processor, reason):
    small = {"l": [], "text": "x"}
    events, mib = run(millrace, [each("l", processor)], small, {"l": [0] * 100_000, "text": "x" * 10_000}, small)
    [reject] = millrace.run("rejects", "list").json_lines()
    assert events == [small, small] and reason in reject["reason"] and mib < 256


def test_a_wide_document_is_merged_into_a_wide_event(millrace):
    event, document = ({f"{prefix}{n}": n for n in range(COUNT)} for prefix in "ba")
    options = {"field": "text", "add_to_root": True, "add_to_root_conflict_strategy": "merge", "ignore_missing": True}
    event["text"] = json.dumps(document)
    assert run(millrace, [{"json": options}], event)[0] == [event | document]


def test_keys_that_would_expand_without_bound_fail_their_event(millrace):
    event = {f"k{n}" + ".a" * 120: 0 for n in range(10_000)}
    events, mib = run(millrace, [{"dot_expander": {"field": "*"}}], event)
    assert events == [] and mib < 256
    assert "more than 128.0 MiB" in millrace.run("rejects", "list", "--summary").stdout
