"""The transforms that keep state, in a running pipeline."""

import json
import random
import signal
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pytest

from support import wait_until
from support.program import Millrace
from support.sinks import ids, json_into, lines
from support.sources import await_events, printed, rejects

AS_METRIC = {"type": "log_to_metric", "all_metrics": True}


def chain(millrace: Millrace, *transforms: dict[str, Any], vrl: str = "", **top: Any) -> Path:
    """JSON lines from stdin, through the transforms, to stdout."""
    config = json.loads(json_into(millrace, {}, vrl, **top).read_text())
    last = "parse"
    for number, transform in enumerate(transforms):
        config["transforms"][f"t{number}"] = transform | {"inputs": [last]}
        last = f"t{number}"
    config["sinks"]["out"] = {
        "type": "console",
        "inputs": [last],
        "encoding": {"codec": "json", "metric_tag_values": "full"},
    }
    return millrace.config(config)


def through(millrace: Millrace, events: Iterable[Any], *transforms: dict[str, Any], **more: Any) -> list[Any]:
    return millrace.run("-c", chain(millrace, *transforms, **more), stdin=lines(events)).json_lines()


def gauge(value: float, name: str = "g", **tags: str) -> dict[str, Any]:
    return {"name": name, "kind": "absolute", "gauge": {"value": value}, "tags": tags}


def increment(value: float, name: str = "c") -> dict[str, Any]:
    return {"name": name, "kind": "incremental", "counter": {"value": value}}


def values(metrics: list[Any]) -> list[tuple[str, float]]:
    return [(metric["name"], (metric.get("gauge") or metric["counter"])["value"]) for metric in metrics]


@pytest.mark.threaded
def test_a_serial_transform_sees_the_source_in_order_however_many_workers_there_are(millrace: Millrace) -> None:
    count = 60000
    runs = {"type": "reduce", "max_events": 7, "merge_strategies": {"id": "array"}, "flush_period_ms": 1}
    config = chain(millrace, {"type": "sample", "rate": 2, "sample_rate_key": ""}, runs, vrl="del(.pad)")
    padded = lines({"id": n, "pad": "x" * 100} for n in range(count))
    (millrace.folder / "input").write_text(padded)
    with (millrace.folder / "input").open() as stdin:
        events = millrace.start("-c", config, "--threads", 4, stdin=stdin).wait().json_lines()
    assert [n for event in events for n in event["id"]] == list(range(0, count, 2))


def test_an_open_group_is_flushed_by_a_reload_and_by_a_stop_and_dedupe_remembers(millrace: Millrace) -> None:
    held = {"type": "reduce", "group_by": ["g"], "ends_when": "exists(.end)", "expire_after_ms": 600000}
    process = millrace.start("-c", chain(millrace, {"type": "dedupe", "fields": {"ignore": []}}, held))
    process.send(lines([{"g": "a", "n": 1}, {"g": "a", "n": 2}, {"g": "mark", "end": 1}]))
    await_events(process, 1)
    process.popen.send_signal(signal.SIGHUP)
    assert await_events(process, 2)[1] == {"g": "a", "n": 3}
    process.send(lines([{"g": "a", "n": 1}, {"g": "a", "n": 10}, {"g": "mark", "end": 2}]))
    await_events(process, 3)
    process.popen.send_signal(signal.SIGTERM)
    process.popen.wait()
    assert printed(process)[3:] == [{"g": "a", "n": 10}]


@pytest.mark.parametrize("timer", ["expire_after_ms", "end_every_period_ms"])
def test_a_group_ends_by_its_timer(millrace: Millrace, timer: str) -> None:
    process = millrace.start("-c", chain(millrace, {"type": "reduce", timer: 50, "flush_period_ms": 10}))
    process.send(ids(5, 6))
    assert await_events(process, 1) == [{"id": 5}]
    process.wait()


def test_long_groups_merge_as_a_plain_model_does(millrace: Millrace) -> None:
    """They are merged in parts on the way, which must not show."""
    rng = random.Random(7)
    events: list[Any] = [
        {"g": rng.choice("ab"), "t": n, "n": {"deep": rng.randrange(9)}, "text": str(n), "keep": rng.choice([None, n])}
        | {name: [rng.randrange(5)] * rng.randrange(1, 9) for name in ("all", "unique", "long")}
        | {"top": rng.randrange(10**6)}
        for n in range(3000)
    ]
    strategies = {
        "text": "concat_newline",
        "keep": "retain",
        "all": "array",
        "unique": "flat_unique",
        "long": "longest_array",
        "top": "max",
    }
    reduce = {"type": "reduce", "group_by": ["g"], "merge_strategies": strategies}
    to_numbers = {"type": "remap", "source": ".t = to_unix_timestamp!(.t); .t_end = to_unix_timestamp!(.t_end)"}
    merged = through(millrace, events, reduce, to_numbers, vrl=".t = from_unix_timestamp!(.t)")
    assert len(merged) == 2
    for got in merged:
        own = [event for event in events if event["g"] == got["g"]]
        assert got == {
            "g": got["g"],
            "t": own[0]["t"],
            "t_end": own[-1]["t"],
            "n": {"deep": sum(event["n"]["deep"] for event in own)},
            "text": "\n".join(event["text"] for event in own),
            "keep": [event["keep"] for event in own if event["keep"] is not None][-1],
            "all": [event["all"] for event in own],
            "unique": list(dict.fromkeys(event["unique"][0] for event in own)),
            "long": max((event["long"] for event in own), key=len),
            "top": max(event["top"] for event in own),
        }


@pytest.mark.capped
def test_state_beyond_the_memory_goes_on_early_and_nothing_is_lost(millrace: Millrace) -> None:
    events = [{"g": f"group {n % 9000}", "n": 1} for n in range(18000)]
    config = chain(millrace, {"type": "reduce", "group_by": ["g"]}, memory_bytes="4MiB")
    result = millrace.run("-c", config, stdin=lines(events))
    assert "the quietest end early" in result.stderr
    assert sum(event["n"] for event in result.json_lines()) == 18000


def test_sample_keeps_its_share_of_each_group_and_all_that_is_excluded(millrace: Millrace) -> None:
    events = [{"app": app, "n": n} for n in range(8) for app in ("a", "b", "vip")]
    kept = through(
        millrace, events, {"type": "sample", "ratio": 0.25, "group_by": "{{ app }}", "exclude": '.app == "vip"'}
    )
    assert [event for event in kept if event["app"] == "b"] == [
        {"app": "b", "n": n, "sample_rate": "0.25"} for n in (0, 4)
    ]
    assert [event for event in kept if event["app"] == "vip"] == events[2::3]


def test_sample_by_key_agrees_with_seahash(millrace: Millrace) -> None:
    events = [{"key": f"k{n % 50}"} for n in range(100)]
    kept = through(millrace, events, {"type": "sample", "rate": 4, "key_field": "key"})
    agreeing = through(millrace, events, {"type": "filter", "condition": "mod(seahash!(.key), 4) == 0"})
    assert [event["key"] for event in kept] == [event["key"] for event in agreeing] != []


def test_sample_takes_an_events_own_rate(millrace: Millrace) -> None:
    events = [{"r": rate} for _ in range(1000) for rate in (1, "10", "junk")]
    kept = Counter(
        event["sample_rate"] for event in through(millrace, events, {"type": "sample", "rate": 500, "rate_field": "r"})
    )
    assert (kept["1"], kept["500"]) == (1000, 2)
    assert 60 < kept["10"] < 140


def test_dedupe_tells_types_apart_and_forgets_the_least_recent(millrace: Millrace) -> None:
    given = [1, "1", 1, None, 1, "1"]
    dedupe = {"type": "dedupe", "fields": {"match": ["k"]}, "cache": {"num_events": 2}}
    assert [event["k"] for event in through(millrace, [{"k": k} for k in given], dedupe)] == [1, "1", None, "1"]


def test_throttle_and_dedupe_let_events_through_again_in_time(millrace: Millrace) -> None:
    timed = {"type": "dedupe", "fields": {"match": ["id"]}, "time_settings": {"max_age_ms": 30}}
    process = millrace.start("-c", chain(millrace, timed, {"type": "throttle", "threshold": 1, "window_secs": 0.05}))

    def passes_again() -> bool:
        process.send(ids(0, 1) * 100)
        return len(printed(process)) >= 3

    wait_until(passes_again)
    assert len(process.wait().json_lines()) < 100


def test_throttle_has_a_limit_for_each_key(millrace: Millrace) -> None:
    throttle = {
        "type": "throttle",
        "threshold": 3,
        "window_secs": 9000,
        "key_field": "{{ k }}",
        "exclude": '.k == "free"',
    }
    kept = through(millrace, [{"k": k} for k in ["a", "b", "free", None] * 10], throttle)
    assert Counter(event["k"] for event in kept) == {"a": 3, "b": 3, "free": 10, None: 3}


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("Auto", [("c", 3), ("g", 4)]),
        ("Sum", [("g", 2), ("g", 9), ("g", 1), ("g", 4), ("c", 3)]),
        ("Count", [("c", 2), ("g", 4)]),
        ("Max", [("c", 1), ("c", 2), ("g", 9)]),
        ("Min", [("c", 1), ("c", 2), ("g", 1)]),
        ("Mean", [("c", 1), ("c", 2), ("g", 4)]),
        ("Stdev", [("c", 1), ("c", 2), ("g", pytest.approx(9.5**0.5))]),
    ],
)
def test_aggregate(millrace: Millrace, mode: str, expected: list[Any]) -> None:
    metrics = [increment(1), increment(2), gauge(2), gauge(9), gauge(1), gauge(4)]
    assert (
        values(through(millrace, metrics, AS_METRIC, {"type": "aggregate", "mode": mode, "interval_ms": 600000}))
        == expected
    )


def test_aggregate_gives_the_difference_between_intervals(millrace: Millrace) -> None:
    process = millrace.start("-c", chain(millrace, AS_METRIC, {"type": "aggregate", "mode": "Diff", "interval_ms": 20}))
    for count, value in enumerate([10, 25, 20], 1):
        process.send(lines([gauge(value)]))
        await_events(process, count)
    assert values(process.wait().json_lines()) == [("g", 10), ("g", 15), ("g", -5)]


def test_aggregate_joins_sets_and_histograms_and_keeps_what_it_cannot_add(millrace: Millrace) -> None:
    def histogram(limit: float) -> dict[str, Any]:
        data = {"buckets": [{"upper_limit": limit, "count": 2}], "count": 3, "sum": 1.5}
        return {"name": "h", "kind": "incremental", "aggregated_histogram": data}

    sets = [{"name": "s", "kind": "incremental", "set": {"values": members}} for members in (["b", "a"], ["a", "c"])]
    got = through(millrace, [histogram(1), histogram(1), histogram(2), *sets], AS_METRIC, {"type": "aggregate"})
    assert [metric.get("aggregated_histogram") or metric["set"] for metric in got] == [
        {"buckets": [{"upper_limit": 1, "count": 4}], "count": 6, "sum": 3},
        histogram(2)["aggregated_histogram"],
        {"values": ["a", "b", "c"]},
    ]


def test_tag_cardinality_limit(millrace: Millrace) -> None:
    limit = {
        "type": "tag_cardinality_limit",
        "mode": "exact",
        "value_limit": 2,
        "per_tag_limits": {"free": {"mode": "excluded"}},
        "per_metric_limits": {
            "strict": {"mode": "probabilistic", "value_limit": 1, "limit_exceeded_action": "drop_event"}
        },
    }
    metrics = [gauge(0, name, user=user, free=user) for name in ("g", "strict") for user in "abca"]
    got = through(millrace, metrics, AS_METRIC, limit)
    assert [(metric["name"], metric["tags"].get("user"), metric["tags"]["free"]) for metric in got] == [
        ("g", "a", "a"),
        ("g", "b", "b"),
        ("g", None, "c"),
        ("g", "a", "a"),
        ("strict", "a", "a"),
        ("strict", "a", "a"),
    ]


def test_log_to_metric_gives_all_of_a_logs_metrics_or_none(millrace: Millrace) -> None:
    tags = {"status": "{{ status }}", "lost": "{{ absent }}", "both": ["x", None], "pod_*": "{{ labels }}"}
    recipes = [
        {"type": "counter", "field": "status", "name": "{{ app }}_total", "namespace": "web", "tags": tags},
        {"type": "summary", "field": "ms"},
        {"type": "set", "field": "status"},
    ]
    log = {"app": "shop", "status": 200, "ms": "1.5", "labels": {"App.Name": "a"}}
    stamp = ".timestamp = t'2026-01-02T03:04:05Z'"
    got = through(
        millrace,
        [log, log | {"ms": None}, log | {"ms": "slow"}],
        {"type": "log_to_metric", "metrics": recipes},
        vrl=stamp,
    )
    common = {"kind": "incremental", "timestamp": "2026-01-02T03:04:05Z"}
    assert got == [
        common
        | {
            "name": "shop_total",
            "namespace": "web",
            "counter": {"value": 1},
            "tags": {"status": "200", "both": ["x", None], "pod_app_name": "a"},
        },
        common | {"name": "ms", "distribution": {"samples": [{"rate": 1, "value": 1.5}], "statistic": "summary"}},
        common | {"name": "status", "set": {"values": ["200"]}},
    ]
    assert [reject["reason"] for reject in rejects(millrace)] == ['the field "ms" is "slow", which is not a number']


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        ({"type": "sample"}, "exactly one of `rate` and `ratio`"),
        ({"type": "sample", "ratio": 2}, "at most 1"),
        ({"type": "reduce", "merge_strategies": {"a[0]": "sum"}}, "an array is merged whole"),
        ({"type": "reduce", "merge_strategies": {"a": "add"}}, "merge_strategies: a: expected"),
        ({"type": "exclusive_route", "routes": [{"name": "a", "condition": "true"}] * 2}, 'the name "a" is taken'),
        ({"type": "log_to_metric", "metrics": [{"type": "gauge"}]}, "metrics[0].field is required"),
    ],
)
def test_a_bad_config_is_refused_with_its_cause(millrace: Millrace, transform: dict[str, Any], message: str) -> None:
    assert message in millrace.run("validate", chain(millrace, transform), code=78).stderr


def test_a_group_of_many_megabytes_is_merged_whole(millrace: Millrace) -> None:
    texts = [f"{n:01000}" for n in range(7000)]
    merging = {"type": "reduce", "merge_strategies": {"text": "concat_newline", "n": "array"}}
    merged = through(millrace, ({"text": text, "n": n} for n, text in enumerate(texts)), merging)
    assert merged == [{"text": "\n".join(texts), "n": list(range(7000))}]
