"""A new config takes over without losing or doubling an event, and a bad one changes nothing."""

import signal

import pytest

from support import free_port, wait_until
from support.sinks import IDS, await_rows, clickhouse_sink, holds_each_once, ids, json_into, spool, waiting_rows


def reload(process):
    before = process.stderr.count("reloaded")
    process.popen.send_signal(signal.SIGHUP)
    wait_until(lambda: process.stderr.count("reloaded") > before, "a reload")


def running(millrace, config, *flags):
    process = millrace.start("-c", config, *flags)
    process.wait_for("is running")
    return process


@pytest.mark.threaded
def test_reloads_under_load_lose_and_double_nothing(millrace, db):
    db.query(f"CREATE TABLE t {IDS.replace('id UInt32', 'id UInt32, round UInt8')}")

    def config(n):
        sink = clickhouse_sink(db.url(("http", "native")[n // 2 % 2]))
        source = {"type": "stdin", "max_length": 1000 + n // 3}
        return json_into(millrace, {"out": sink}, f".round = {n}", sources={"in": source})

    process = running(millrace, config(0))
    text = ids(0, 100_000)
    step = len(text) // 8 + 1  # so that lines straddle the reloads
    for n in range(8):
        process.send(text[n * step : (n + 1) * step])
        config(n + 1)
        reload(process)
    process.wait()
    assert holds_each_once(db, "t", 100_000)
    assert int(db.query("SELECT uniq(round) FROM t")) >= 4


def test_a_bad_config_leaves_the_old_one_running(millrace, db):
    db.query(f"CREATE TABLE t {IDS}")
    sinks = {"out": clickhouse_sink(db.url())}
    process = running(millrace, json_into(millrace, sinks))
    json_into(millrace, sinks, ".id = upcase(")
    reload(process)
    assert "not reloaded, and running on as before" in process.wait(stdin=ids(0, 3).encode()).stderr
    assert holds_each_once(db, "t", 3)


def test_only_what_changed_is_restarted(millrace, tmp_path):
    def config(text):
        command = ["sh", "-c", "echo >>starts; while sleep 0.02; do echo '{}'; done"]
        source = {"type": "exec", "mode": "streaming", "command": command}
        sink = {"type": "console", "inputs": ["parse"], "encoding": {"codec": "json"}}
        return json_into(millrace, {"out": sink}, f'.text = "{text}"', sources={"in": source})

    process = running(millrace, config("old"), "--watch-config", "--watch-config-poll-interval-seconds", 0.05)
    process.wait_for("old")
    config("new")
    process.wait_for("new")
    process.stop()
    assert (tmp_path / "starts").read_text() == "\n"


def test_a_mended_endpoint_gets_the_backlog(millrace, db):
    db.query(f"CREATE TABLE t {IDS}")
    process = running(millrace, json_into(millrace, {"out": clickhouse_sink(db.url().replace("http", "https"))}))
    process.send(ids(0, 3))
    wait_until(lambda: waiting_rows(millrace) == 3)
    json_into(millrace, {"out": clickhouse_sink(db.url())})
    reload(process)
    process.wait()
    assert holds_each_once(db, "t", 3)


def test_a_renamed_sink_takes_over_its_backlog(millrace, db):
    process = running(millrace, json_into(millrace, {"before": clickhouse_sink(db.url())}))
    process.send(ids(0, 3))
    wait_until(lambda: waiting_rows(millrace) == 3)
    json_into(millrace, {"after": clickhouse_sink(db.url())})
    reload(process)
    db.query(f"CREATE TABLE t {IDS}")
    await_rows(db, "t", 3)
    assert "taking over what waits for the former sink before" in process.wait().stderr
    assert holds_each_once(db, "t", 3)


def test_the_backlog_of_a_removed_sink_is_kept_until_it_is_dropped(millrace):
    process = running(millrace, json_into(millrace, {"gone": clickhouse_sink(f"http://127.0.0.1:{free_port()}")}))
    process.send(ids(0, 3))
    wait_until(lambda: waiting_rows(millrace) == 3)
    process.stop()
    config = json_into(millrace, {"other": {"type": "blackhole", "inputs": ["parse"]}})
    assert "`millrace spool drop gone`" in millrace.run("-c", config).stderr
    assert [(it["sink"], it["rows"]) for it in spool(millrace)["waiting"]] == [("gone", 3)]
    assert millrace.run("spool", "drop", "gone").stdout == "Discarded 3 rows.\n"
    assert spool(millrace)["waiting"] == []
