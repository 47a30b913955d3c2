"""What could not be stored is kept, listed and sent again."""

import json
import signal

import pytest

from support import wait_until
from support.sinks import IDS, await_rows, clickhouse_sink, holds_each_once, ids, json_into, lines, spool
from support.sources import rejects

NARROW = "(id UInt8) ENGINE MergeTree ORDER BY tuple()"


def test_a_list_can_be_filtered_and_summarised(millrace, db):
    db.query("CREATE TABLE t (id UInt8, at Date) ENGINE Memory")
    config = json_into(millrace, {"out": clickhouse_sink(db.url())})
    millrace.run("-c", config, stdin=lines([{"id": 300}, {"id": 4000}, {"id": 1, "at": "soon"}, {"id": 2}]))

    def listed(*flags):
        return millrace.run("rejects", "list", *flags).json_lines()

    first = listed("--limit", 1)
    assert [(it["component"], it["column"], it["value"], it["event"]) for it in first] == [
        ("out", "id", 300, {"id": 300})
    ]
    assert [it["value"] for it in listed("--column", "at")] == ["soon"]
    assert [it["value"] for it in listed("--reason", "out of range")] == [300, 4000]
    assert listed("--component", "parse") == []
    assert [(it["column"], it["count"]) for it in listed("--summary")] == [("id", 2), ("at", 1)]
    assert millrace.run("rejects", "drop", "--column", "id", "--json").json_lines()[0]["remaining"] == 1


def test_a_replay_reaches_only_the_sink_that_missed_the_event(millrace, db):
    db.query(f"CREATE TABLE wide {IDS}")
    db.query(f"CREATE TABLE narrow {NARROW}")
    config = json_into(millrace, {name: clickhouse_sink(db.url(), name) for name in ("wide", "narrow")})
    millrace.run("-c", config, stdin=ids(0, 300))
    assert millrace.run("rejects", "replay", "-c", config).stdout == "44 replayed; the store now holds 44.\n"
    db.query("ALTER TABLE narrow MODIFY COLUMN id UInt32")
    assert millrace.run("rejects", "replay", "-c", config).stdout == "44 replayed; the store now holds 0.\n"
    assert holds_each_once(db, "wide", 300) and holds_each_once(db, "narrow", 300)


def test_an_event_whose_remap_failed_is_replayed_through_the_mended_remap(millrace, db):
    db.query(f"CREATE TABLE t {IDS}")
    sinks = {"out": clickhouse_sink(db.url())}
    millrace.run("-c", json_into(millrace, sinks, ".id = int!(del(.n))"), stdin=lines([{"n": 0}, {"n": "1"}]))
    millrace.run("rejects", "replay", "-c", json_into(millrace, sinks, ".id = to_int!(del(.n))"))
    assert holds_each_once(db, "t", 2) and rejects(millrace) == []


COUNTED = {"type": "log_to_metric", "metrics": [{"type": "counter", "field": "n"}]}


def after_a_remap(millrace, db, *transforms):
    config = json.loads(json_into(millrace, {"out": clickhouse_sink(db.url())}).read_text())
    for number, transform in enumerate([{"type": "remap", "source": ".id = int!(.n)"}, *transforms]):
        config["transforms"][f"t{number}"] = transform | {"inputs": config["sinks"]["out"]["inputs"]}
        config["sinks"]["out"]["inputs"] = [f"t{number}"]
    return millrace.config(config)


@pytest.mark.parametrize(
    "transforms",
    [
        [{"type": "reduce", "max_events": 2}],
        [{"type": "reduce"}],
        [{"type": "remap", "source": ". = [., .]"}, {"type": "reduce"}],
        [COUNTED | {"metrics": COUNTED["metrics"] * 2}, {"type": "aggregate"}],
    ],
)
def test_no_zeros_are_made_up_for_what_is_merged_from_events_whose_remap_failed(millrace, db, transforms):
    db.query(f"CREATE TABLE t {IDS}")
    config = after_a_remap(millrace, db, *transforms)
    millrace.run("-c", config, stdin=lines([{"n": "a"}, {"n": "b"}]))
    millrace.run("rejects", "replay", "-c", config)
    [reject] = rejects(millrace)
    assert db.count("t") == 0 and "after a remap failed" in reject["reason"] and "replay_at" not in reject
    db.query("ALTER TABLE t MODIFY COLUMN id DEFAULT 7")
    millrace.run("rejects", "replay", "-c", config)
    assert db.query("SELECT id FROM t") == "7" and rejects(millrace) == []


def test_log_to_metric_keeps_a_log_that_lacks_its_field_because_a_remap_failed(millrace, db):
    db.query("CREATE TABLE t (value Float64) ENGINE Memory")
    gauge = {"type": "log_to_metric", "metrics": [{"type": "gauge", "field": "id"}]}
    millrace.run("-c", after_a_remap(millrace, db, gauge), stdin=lines([{"n": "a"}, {"n": 5}]))
    assert db.query("SELECT value FROM t") == "5"
    assert [reject["event"]["n"] for reject in rejects(millrace)] == ["a"]


def test_a_row_that_the_server_refused_is_replayed_into_its_own_table(millrace, db):
    db.query("CREATE TABLE t_a (id UInt32, CONSTRAINT small CHECK id < 1) ENGINE MergeTree ORDER BY id")
    config = json_into(millrace, {"out": clickhouse_sink(db.url(), "t_{{ app }}")})
    millrace.run("-c", config, stdin=lines({"id": n, "app": "a"} for n in range(2)))
    db.query("ALTER TABLE t_a DROP CONSTRAINT small")
    millrace.run("rejects", "replay", "-c", config)
    assert holds_each_once(db, "t_a", 2)


def test_rejects_whose_component_is_gone_stay(millrace, db):
    db.query(f"CREATE TABLE t {NARROW}")
    millrace.run("-c", json_into(millrace, {"out": clickhouse_sink(db.url())}), stdin=ids(256, 257))
    said = millrace.run("rejects", "replay", "-c", json_into(millrace, {"other": clickhouse_sink(db.url())})).stdout
    assert "1 stay because" in said and len(rejects(millrace)) == 1


@pytest.mark.threaded
@pytest.mark.capped
def test_a_full_store_slows_the_sources_until_a_live_replay_empties_it(millrace, db, tmp_path):
    db.query(f"CREATE TABLE t {NARROW}")
    (tmp_path / "input").write_text(ids(0, 400_000))
    config = json_into(millrace, {"out": clickhouse_sink(db.url())}, spool={"rejects_max_bytes": "1MiB"})
    with (tmp_path / "input").open() as stdin:
        process = millrace.start("-c", config, "--threads", 1, stdin=stdin)
    process.wait_for("sources are slowed: rejects fill their 1")
    process.popen.send_signal(signal.SIGHUP)
    process.wait_for("reloaded")
    assert spool(millrace)["rejects"] < 390_000
    db.query("ALTER TABLE t MODIFY COLUMN id UInt32")

    def replayed_all():
        millrace.run("rejects", "replay", "-c", config)
        return spool(millrace)["rejects"] == 0

    wait_until(replayed_all, timeout=120)
    await_rows(db, "t", 400_000)
    process.wait()
    assert holds_each_once(db, "t", 400_000)
