"""The clickhouse sink's options, against a server that is well."""

import subprocess
import time

import pytest

from support import wait_until
from support.clickhouse import PASSWORD, USER
from support.proxy import Proxy
from support.sinks import IDS, await_rows, clickhouse_sink, holds_each_once, ids, json_into, lines
from support.sources import rejects
from support.tls import tls_front


def load(millrace, db, text, transport="http", vrl="", **options):
    config = json_into(millrace, {"out": clickhouse_sink(db.url(transport), **options)}, vrl)
    return millrace.run("-c", config, stdin=text).stderr


@pytest.mark.release
def test_the_headline_workload_gives_its_checksum(millrace, shared, clickhouse):
    workload = shared / "bench"
    clickhouse.query("CREATE DATABASE bench")
    clickhouse.query((workload / "schema.sql").read_text())
    millrace.config((workload / "normalize.vrl").read_text(), "normalize.vrl")
    config = millrace.config((workload / "pipeline.yaml").read_text().replace("8123", str(clickhouse.http_port)))
    millrace.run("--config", config, stdin=subprocess.check_output(["python3", workload / "generate", "10000"]))
    assert clickhouse.query((workload / "check.sql").read_text()) == "8000\t7015058074484325226"


@pytest.mark.threaded
@pytest.mark.capped
def test_many_rows_arrive_in_few_inserts_and_the_counts_add_up(millrace, db, transport):
    db.query(f"CREATE TABLE t {IDS}")
    db.query("SYSTEM STOP MERGES t")
    log = load(millrace, db, ids(0, 250_000), transport, batch={"timeout_secs": 60})
    assert holds_each_once(db, "t", 250_000)
    assert 3 <= int(db.query("SELECT uniq(_part) FROM t")) <= 5
    assert "out: 250000 received, 250000 delivered\n" in log
    assert "WARN" not in log


def test_a_batch_size_that_the_config_sets_is_honoured(millrace, db):
    db.query(f"CREATE TABLE t {IDS}")
    db.query("SYSTEM STOP MERGES t")
    load(millrace, db, ids(0, 95), batch={"max_events": 10})
    assert db.query("SELECT max(n), sum(n) FROM (SELECT count() AS n FROM t GROUP BY _part)") == "10\t95"


def test_tls_and_a_login_work(millrace, db, transport, certificates):
    db.query(f"CREATE TABLE t {IDS}")
    port = db.server.http_port if transport == "http" else db.server.native_port
    with tls_front(certificates, port) as front:
        sink = clickhouse_sink(
            f"{'https' if transport == 'http' else 'clickhouses'}://localhost:{front}",
            database=db.name,
            tls={"ca_file": certificates.path("ca.crt")},
            auth={"strategy": "basic", "user": USER, "password": PASSWORD},
        )
        millrace.run("-c", json_into(millrace, {"out": sink}), stdin=ids(0, 3))
    assert holds_each_once(db, "t", 3)


def test_settings_reach_the_server(millrace, db, transport):
    db.query("CREATE TABLE t (id UInt32, note String DEFAULT getSetting('log_comment')) ENGINE Memory")
    load(millrace, db, ids(0, 1), transport, settings={"log_comment": "a&b='c'"})
    assert db.rows("SELECT note FROM t") == [{"note": "a&b='c'"}]


def test_a_templated_table_takes_any_text_as_a_name(millrace, db, transport):
    odd = "b`; DROP TABLE logs_a; --"
    events = [{"app": "a", "id": 0}, {"app": odd, "id": 1}, {"id": 2}, {"app": "a", "id": 3}]
    load(millrace, db, lines(events), transport, table="logs_{{ app }}", create_table=True)
    assert db.query("SELECT _table, id FROM merge('^logs_') ORDER BY id").split("\n") == [
        "logs_a\t0",
        f"logs_{odd}\t1",
        "logs_a\t3",
    ]
    assert [reject["event"] for reject in rejects(millrace)] == [{"id": 2}]


def test_rows_that_are_scattered_over_many_tables_each_reach_their_own(millrace, db):
    sink = clickhouse_sink(db.url(), "t_{{ app }}", create_table_as="(id UInt16) ENGINE Memory")
    process = millrace.start("-c", json_into(millrace, {"out": sink}), "--threads", 1)
    for end in (120, 240, 360):
        process.send(lines({"id": n, "app": n % 120} for n in range(end - 120, end)))
        wait_until(lambda end=end: db.query("EXISTS t_0") == "1" and db.count("merge('^t_')") == end, timeout=90)
    process.wait(stdin=lines([{"id": -1, "app": 7}]).encode())
    assert db.query("SELECT uniqExact(id) FROM merge('^t_') WHERE _table = 't_' || toString(id % 120)") == "360"
    assert [(reject["column"], reject["value"]) for reject in rejects(millrace)] == [("id", -1)]


def test_fields_without_a_column_are_counted_and_named_once(millrace, db):
    db.query(f"CREATE TABLE t {IDS}")
    log = load(millrace, db, lines({"id": n, "colour": "red"} for n in range(3)))
    assert holds_each_once(db, "t", 3)
    assert log.count('"colour"') == 1 and "3 fields had no column" in log


def test_such_a_field_makes_a_reject_if_the_config_says_so(millrace, db):
    db.query(f"CREATE TABLE t {IDS}")
    load(millrace, db, lines([{"id": 0}, {"id": 1, "colour": "red"}]), skip_unknown_fields=False)
    assert holds_each_once(db, "t", 1)
    assert [(reject["column"], reject["value"]) for reject in rejects(millrace)] == [("colour", "red")]


def test_rows_that_the_ttl_will_erase_are_counted(millrace, db):
    db.query("CREATE TABLE t (at DateTime) ENGINE MergeTree ORDER BY at TTL at + INTERVAL 1 DAY")
    log = load(millrace, db, lines([{"at": "2020-01-01T00:00:00Z"}, {"at": int(time.time())}]))
    assert "will erase rows at once" in log and "1 rows were already past" in log


def test_no_zeros_are_made_up_for_an_event_whose_remap_failed(millrace, db):
    db.query(f"CREATE TABLE t {IDS}")
    load(millrace, db, '{"id":0}\nnot JSON\n')
    assert holds_each_once(db, "t", 1)
    [reject] = rejects(millrace)
    assert reject["event"]["message"] == "not JSON" and "parse_json" in reject["reason"]


def test_an_explicit_drop_on_error_false_gives_vectors_zeros(millrace, db):
    db.query(f"CREATE TABLE t {IDS}")
    remap = {"type": "remap", "inputs": ["in"], "source": ".id = int!(.message)", "drop_on_error": False}
    config = json_into(millrace, {"out": clickhouse_sink(db.url())}, transforms={"parse": remap})
    millrace.run("-c", config, stdin="text\n")
    assert db.query("SELECT id FROM t") == "0"


def test_a_whole_event_can_go_in_one_column(millrace, db):
    db.query("CREATE TABLE t (raw String, id UInt32 MATERIALIZED JSONExtractUInt(raw, 'id')) ENGINE Memory")
    load(millrace, db, lines([{"id": 7, "a": [1]}]), format="json_as_string")
    assert db.rows("SELECT raw, id FROM t") == [{"raw": '{"a":[1],"id":7}', "id": 7}]


def test_a_table_is_created_and_grows_when_the_config_asks(millrace, db, transport):
    sink = clickhouse_sink(db.url(transport), create_table=True, add_columns=True)
    process = millrace.start("-c", json_into(millrace, {"out": sink}))
    process.send(ids(0, 1))
    await_rows(db, "t", 1)
    process.wait(stdin=lines([{"id": 1, "load": 0.5}]).encode())
    assert db.rows("SELECT id, load FROM t ORDER BY id") == [{"id": 0, "load": None}, {"id": 1, "load": 0.5}]
    assert "non_replicated_deduplication_window = 10000, fsync_after_insert = 1" in db.query("SHOW CREATE t")


def test_the_alter_that_turns_deduplication_on_is_given_for_a_table_and_its_views(millrace, db):
    db.query("CREATE TABLE t (id UInt32) ENGINE MergeTree ORDER BY id")
    db.query("CREATE TABLE copy (id UInt32) ENGINE MergeTree ORDER BY id")
    db.query("CREATE MATERIALIZED VIEW v TO copy AS SELECT id FROM t")
    config = json_into(millrace, {"out": clickhouse_sink(db.url())})
    for advice in (millrace.run("validate", config).stderr, millrace.run("-c", config).stderr):
        statements = [f"ALTER {rest.split(';')[0]}" for rest in advice.split("ALTER ")[1:]]
        assert len(statements) == 2
    for statement in statements:
        db.query(statement)
    assert millrace.run("validate", config).stderr == ""


@pytest.mark.capped
def test_a_rate_limit_spaces_the_inserts(millrace, db):
    db.query(f"CREATE TABLE t {IDS}")
    with Proxy(db.server.http_port) as proxy:
        request = {"rate_limit_num": 2, "rate_limit_duration_secs": 3600}
        sink = clickhouse_sink(proxy.url("http", db.name), batch={"max_events": 1}, request=request)
        process = millrace.start("-c", json_into(millrace, {"out": sink}))
        process.send(ids(0, 5))
        await_rows(db, "t", 2)
        process.kill()
        assert proxy.inserts == 2


@pytest.mark.release
def test_with_no_config_this_hosts_metrics_can_be_queried_during_the_run_and_after(millrace):
    process = millrace.start("run")
    process.wait_for("created the table")
    question = "SELECT count() FROM metrics WHERE metric_name = 'memory_total_bytes' AND value > 0"
    wait_until(lambda: millrace.query(question) != "0", "a scrape")
    assert " query " in process.stop().stderr
    assert millrace.query(question) != "0"
    assert "TTL" in millrace.query("SHOW CREATE metrics")
