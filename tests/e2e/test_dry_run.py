"""`millrace run --dry-run` and `millrace schema`."""

import json

import pytest

from support import ROOT, free_port, wait_until
from support.listening import post
from test_examples import stand_in_nvidia_smi

JSON = {"decoding": {"codec": "json"}}


def config(millrace, db, source, **sink):
    out = {"type": "clickhouse", "inputs": ["in"], "endpoint": db.url(), "table": "t"} | sink
    return millrace.config({"sources": {"in": source}, "sinks": {"out": out}})


def lines(*events):
    return "".join(json.dumps(event) + "\n" for event in events)


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_dry_run_shows_what_a_run_stores(millrace, db):
    db.query(
        "CREATE TABLE t (n UInt8, d Decimal(5, 1), s String DEFAULT 'x', twice UInt16 DEFAULT n * 2, never IPv4)"
        " ENGINE = Log"
    )
    path = config(millrace, db, {"type": "stdin"} | JSON)
    given = lines({"n": "7", "d": 1.27, "extra": 1}, {"n": 300}, {"n": 256})
    [shown] = millrace.run("run", "-c", path, "--dry-run", "--json", stdin=given, code=1).json_lines()
    assert shown["rows"] == [{"n": 7, "d": "1.2", "s": "x", "twice": "(n * 2)", "never": "0.0.0.0"}]
    assert shown["rejects"] == [{"column": "n", "count": 2, "reason": 'column "n": 300 is out of range for UInt8'}]
    assert "extra" in shown["left_out"] and shown["unfilled"] == ["never"]
    assert db.count("t") == 0 and not millrace.data_dir.exists()
    millrace.run("run", "-c", path, stdin=given)
    assert db.query("SELECT * FROM t") == "7\t1.2\tx\t14\t0.0.0.0"


def test_a_dry_run_creates_no_table_and_starts_no_sink(millrace, db):
    sinks = {
        "tables": {"type": "clickhouse", "endpoint": db.url(), "table": "t_{{ app }}", "create_table": True},
        "own": {"type": "clickhouse", "endpoint": "embedded", "table": "t"},
        "copy": {"type": "file", "path": "copy.log", "encoding": {"codec": "json"}},
    }
    path = millrace.config(
        {
            "sources": {"in": {"type": "stdin"} | JSON},
            "sinks": {id: sink | {"inputs": ["in"]} for id, sink in sinks.items()},
        }
    )
    shown = millrace.run("-c", path, "--dry-run", stdin=lines({"app": "a"}, {"app": "b"})).stdout
    assert "`t_a`: 1 of 1 rows" in shown and "`t_b`: 1 of 1 rows" in shown and "`t`: 2 of 2 rows" in shown
    assert "copy: 2 events would arrive" in shown
    assert (
        db.query("SHOW TABLES") == "" and not millrace.data_dir.exists() and not (millrace.folder / "copy.log").exists()
    )


@pytest.mark.threaded
def test_a_dry_run_starts_at_the_saved_position_and_leaves_it_there(millrace, db):
    db.query("CREATE TABLE t (message String) ENGINE = Log")
    log = millrace.folder / "app.log"
    log.write_text("old\n")
    source = {"type": "file", "include": [str(log)]}
    process = millrace.start("run", "-c", config(millrace, db, source))
    wait_until(lambda: db.count("t") == 1)
    process.stop()
    with log.open("a") as file:
        file.write("new\n")

    before = files_in(millrace.data_dir)
    path = config(millrace, db, source | {"remove_after_secs": 0})
    [shown] = millrace.run("run", "-c", path, "--dry-run", "--json").json_lines()
    assert shown["rows"] == [{"message": "new"}]
    assert log.exists() and files_in(millrace.data_dir) == before


def test_a_dry_run_tells_no_sender_that_its_data_is_safe(millrace, db):
    port = free_port()
    path = config(millrace, db, {"type": "http_server", "address": f"127.0.0.1:{port}"})
    process = millrace.start("run", "-c", path, "--dry-run")
    process.wait_for("listening on")
    assert post(port, "precious")[0] == 503
    assert "precious" in process.wait().stdout


def create(db, script):
    for statement in filter(str.strip, script.split(";\n")):
        db.query(statement)


def test_the_schema_of_samples_takes_them_all(millrace, db):
    events = [
        {"ts": 1767225600123 + i, "seen": "2026-01-01 00:00:00.000001", "zone": f"z{i % 3}", "id": f"r{i}", "it's": i}
        | {"sizes": [i, 0.5], "counts": {"a": i}, "mixed": [1, "x"][i % 2]}
        | ({"ok": True} if i % 2 else {})
        for i in range(40)
    ]
    path = config(millrace, db, {"type": "stdin"} | JSON, encoding={"except_fields": ["timestamp", "source_type"]})
    script = millrace.run("schema", "-c", path, stdin=lines(*events)).stdout
    create(db, script)
    assert {row["name"]: row["type"] for row in db.rows("DESCRIBE t")} == {
        "ts": "DateTime64(3)",
        "seen": "DateTime64(6)",
        "host": "LowCardinality(String)",
        "zone": "LowCardinality(String)",
        "id": "String",
        "it's": "Int64",
        "sizes": "Array(Float64)",
        "counts": "Map(LowCardinality(String), Int64)",
        "mixed": "String",
        "ok": "Nullable(Bool)",
    }
    assert "PARTITION BY toYYYYMM(`ts`)\nORDER BY (`host`, `ts`)" in script
    millrace.run("validate", "-d", path)
    assert "left out" not in millrace.run("run", "-c", path, stdin=lines(*events)).stderr
    assert db.count("t") == 40


def test_the_schema_of_the_example_needs_no_server(millrace, tmp_path):
    path = ROOT / "examples/host-and-gpu/millrace.yaml"
    env = stand_in_nvidia_smi(tmp_path, "0, H100, 97, 41, 61234, 81559, 63, 412.55\n")
    for seconds in (0, 1):
        script = millrace.run("schema", "-c", path, "--sample-secs", seconds, env=env).stdout
        assert "ORDER BY (`metric_name`, `host`, `timestamp`)" in script and "`value`       Float64" in script
        millrace.run("validate", "-d", path, "--schema", millrace.config(script, "schema.sql"))


def test_a_number_that_metrics_lack_is_nullable_beside_them(millrace, db):
    sources = {"in": {"type": "stdin"} | JSON, "host": {"type": "host_metrics", "collectors": ["load"]}}
    sink = {"type": "clickhouse", "inputs": list(sources), "endpoint": db.url(), "table": "t"}
    path = millrace.config({"sources": sources, "sinks": {"out": sink}})
    assert "Nullable(Int64)" in millrace.run("schema", "-c", path, "-", stdin=lines({"n": 1})).stdout


def test_schema_says_when_it_knows_nothing(millrace, db):
    assert (
        "give a file of sample events"
        in millrace.run("schema", "-c", config(millrace, db, {"type": "stdin"}), code=1).stderr
    )


def test_it_does_not_say_that_it_keeps_a_reject(millrace):
    config = {
        "sources": {"in": {"type": "stdin", "decoding": {"codec": "json"}}},
        "sinks": {"out": {"type": "blackhole", "inputs": ["in"]}},
    }
    log = millrace.run("--dry-run", "-c", millrace.config(config), stdin="{\n", code=1).stderr
    assert "in: would reject an event: " in log and "rejects list" not in log
