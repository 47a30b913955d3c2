"""Whatever is wrong with the server or the table, data waits, the log says why once, and each row arrives once."""

import signal

import pytest

from support import wait_until
from support.clickhouse import USER
from support.proxy import Fault, Proxy
from support.sinks import (
    DEDUPLICATES,
    IDS,
    await_rows,
    clickhouse_sink,
    holds_each_once,
    ids,
    json_into,
    lines,
    spool,
    waiting_rows,
)
from support.sources import rejects

WAITS = "The data waits in the spool"


def start(millrace, endpoint, **options):
    return millrace.start("-c", json_into(millrace, {"out": clickhouse_sink(endpoint, **options)}))


def proxy_for(db, transport, *faults):
    """Spoils the first inserts in these ways."""
    left = iter(faults)
    port = db.server.http_port if transport == "http" else db.server.native_port
    return Proxy(port, lambda: next(left, Fault.NONE), stall_s=1.5)


@pytest.mark.threaded
def test_it_starts_while_the_server_is_down_and_resumes_unaided(millrace, own_db, transport):
    own_db.query("CREATE TABLE t (id UInt32, small UInt8) ENGINE MergeTree ORDER BY id")
    own_db.server.kill()
    process = start(millrace, own_db.url(transport))
    process.send(ids(0, 1000) + lines([{"id": 1000, "small": 256}]))
    process.wait_for(WAITS)
    wait_until(lambda: waiting_rows(millrace) == 1001)
    assert "Connection refused" in millrace.run("spool").stdout
    own_db.server.start()
    log = process.wait().stderr
    assert holds_each_once(own_db, "t", 1000)
    assert [reject["column"] for reject in rejects(millrace)] == ["small"]
    assert log.count("Connection refused. " + WAITS) == 1 and "delivery has resumed" in log


def test_a_stop_does_not_wait_for_a_dead_or_silent_server(millrace, own_db):
    own_db.query(f"CREATE TABLE t {IDS}")
    for first, fail in ((0, own_db.server.kill), (10, lambda: own_db.server.signal(signal.SIGSTOP))):
        process = start(millrace, own_db.url())
        process.wait_for("is running")
        wait_until(lambda: waiting_rows(millrace) == 0)
        fail()
        process.send(ids(first, first + 10))
        wait_until(lambda: waiting_rows(millrace) == 10)
        assert "10 rows" in process.stop(timeout=30).stderr.split("stay in the spool")[0].split("\n")[-1]
        own_db.server.kill()
        own_db.server.start()
    start(millrace, own_db.url()).wait()
    assert holds_each_once(own_db, "t", 20)


def test_a_stop_gives_a_live_server_everything(millrace, db):
    db.query(f"CREATE TABLE t {IDS}")
    process = start(millrace, db.url(), batch={"timeout_secs": 3600})
    process.send(ids(0, 10))
    process.wait_for("is running")
    wait_until(lambda: waiting_rows(millrace) == 10)
    process.stop()
    assert holds_each_once(db, "t", 10)


def test_a_missing_table_holds_up_no_other_and_its_statement_is_printed(millrace, db, transport):
    db.query(f"CREATE TABLE t_here {IDS}")
    process = start(millrace, db.url(transport), table="t_{{ to }}")
    process.send(lines({"id": n, "to": to} for n in range(5) for to in ("gone", "here")))
    await_rows(db, "t_here", 5)
    process.wait_for(WAITS)
    db.query("CREATE TABLE" + process.stderr.split("CREATE TABLE")[1].split("\n")[0])
    assert process.wait().stderr.count(WAITS) == 1
    assert holds_each_once(db, "t_gone", 5)


def test_a_refused_login_is_an_outage_and_the_password_stays_secret(millrace, db, transport):
    db.query(f"CREATE TABLE t {IDS}")
    process = start(millrace, db.url(transport), auth={"strategy": "basic", "user": USER, "password": "hunter2"})
    process.send(ids(0, 5))
    process.wait_for(WAITS)
    assert "hunter2" not in process.stop().stderr
    assert not any(b"hunter2" in path.read_bytes() for path in (millrace.data_dir / "spool").iterdir())
    start(millrace, db.url(transport)).wait()
    assert holds_each_once(db, "t", 5)


def test_a_view_that_throws_is_an_outage_that_doubles_nothing(millrace, db, transport):
    db.query(f"CREATE TABLE t {IDS}")
    db.query(f"CREATE TABLE copy {IDS}")
    db.query("CREATE MATERIALIZED VIEW v TO copy AS SELECT id FROM t WHERE NOT throwIf(id = 3, 'not three')")
    process = start(millrace, db.url(transport))
    process.send(ids(0, 10))
    process.wait_for("not three")
    db.query("ALTER TABLE v MODIFY QUERY SELECT id FROM t")
    process.wait()
    assert holds_each_once(db, "t", 10) and holds_each_once(db, "copy", 10)
    assert rejects(millrace) == []


@pytest.mark.parametrize("text", ["nginx (version 1.2)", "x" * 200_000], ids=["like the message's end", "long"])
def test_a_view_that_quotes_the_row_in_its_error_is_an_outage_too(millrace, db, transport, text):
    db.query(f"CREATE TABLE t (id UInt32, text String) ENGINE MergeTree ORDER BY id {DEDUPLICATES}")
    db.query(f"CREATE TABLE copy {IDS}")
    db.query("CREATE MATERIALIZED VIEW v TO copy AS SELECT id FROM t WHERE toInt32(text) >= 0")
    process = start(millrace, db.url(transport))
    process.send(lines({"id": n, "text": text if n == 3 else "1"} for n in range(10)))
    wait_until(lambda: "Cannot parse" in process.stderr)
    db.query("ALTER TABLE v MODIFY QUERY SELECT id FROM t")
    process.wait()
    assert rejects(millrace) == []
    assert holds_each_once(db, "t", 10) and holds_each_once(db, "copy", 10)


def test_rows_that_the_server_refuses_are_found_and_the_rest_land(millrace, db, transport):
    check = "CONSTRAINT lucky CHECK id NOT IN (13, 99999)"
    db.query(f"CREATE TABLE t (id UInt32, {check}) ENGINE MergeTree PARTITION BY id % 3 ORDER BY id {DEDUPLICATES}")
    config = json_into(millrace, {"out": clickhouse_sink(db.url(transport), batch={"timeout_secs": 60})})
    log = millrace.run("-c", config, stdin=ids(0, 100_000)).stderr
    assert db.query("SELECT count(), uniqExact(id) FROM t") == "99998\t99998"
    found = rejects(millrace)
    assert sorted(reject["event"]["id"] for reject in found) == [13, 99999] and "lucky" in found[0]["reason"]
    assert "100000 received, 99998 delivered, 2 rejected\n" in log


def test_an_insert_for_too_many_partitions_is_split(millrace, db, transport):
    db.query(f"CREATE TABLE t (id UInt32) ENGINE MergeTree PARTITION BY id ORDER BY id {DEDUPLICATES}")
    start(millrace, db.url(transport), settings={"max_partitions_per_insert_block": 4}).wait(stdin=ids(0, 30).encode())
    assert holds_each_once(db, "t", 30)


def test_an_insert_that_needs_too_much_memory_is_split(millrace, db, transport):
    wide = "big UInt64 MATERIALIZED cityHash64(repeat(toString(id % 10), 10000))"
    db.query(f"CREATE TABLE t (id UInt32, {wide}) ENGINE MergeTree ORDER BY id {DEDUPLICATES}")
    process = start(millrace, db.url(transport), settings={"max_memory_usage": 60_000_000})
    assert "emory limit" in process.wait(stdin=ids(0, 10_000).encode()).stderr
    assert holds_each_once(db, "t", 10_000)


def test_too_many_parts_slow_it_down_and_the_backlog_goes_in_one_insert(millrace, db):
    db.query(f"CREATE TABLE t {IDS}, parts_to_throw_insert = 1")
    db.query("SYSTEM STOP MERGES t")
    db.query("INSERT INTO t VALUES (0)")
    process = start(millrace, db.url())
    process.send(ids(1, 2))
    process.wait_for("Too many parts")
    for n in range(2, 8):
        process.send(ids(n, n + 1))
        wait_until(lambda n=n: waiting_rows(millrace) == n)
    db.query("ALTER TABLE t MODIFY SETTING parts_to_throw_insert = 100")
    process.wait()
    assert holds_each_once(db, "t", 8)
    assert db.query("SELECT uniq(_part) FROM t") == "3"


def test_spooled_blocks_follow_a_column_that_is_narrowed_or_dropped(millrace, db, transport):
    db.query(f"CREATE TABLE t (id UInt32, n UInt16, old String) ENGINE MergeTree ORDER BY id {DEDUPLICATES}")
    process = start(millrace, db.url(transport), batch={"timeout_secs": 3600})
    process.send(lines([{"id": 0, "n": 30, "old": "a"}, {"id": 1, "n": 300, "old": "b"}]))
    process.wait_for("is running")
    wait_until(lambda: waiting_rows(millrace) == 2)
    db.query("ALTER TABLE t MODIFY COLUMN n UInt8, DROP COLUMN old")
    assert '"old"' in process.wait().stderr
    assert db.rows("SELECT * FROM t") == [{"id": 0, "n": 30}]
    assert [(reject["column"], reject["value"]) for reject in rejects(millrace)] == [("n", 300)]


def test_a_column_that_is_added_while_it_runs_is_filled(millrace, db):
    db.query(f"CREATE TABLE t {IDS}")
    process = start(millrace, db.url())
    process.send(ids(0, 1))
    await_rows(db, "t", 1)
    db.query("ALTER TABLE t ADD COLUMN note String")

    def filled():
        process.send(lines([{"id": 1, "note": "new"}]))
        return db.query("SELECT max(note) FROM t") == "new"

    wait_until(filled)


def test_a_table_may_be_dropped_and_made_anew_in_another_shape(millrace, db, transport):
    db.query(f"CREATE TABLE t {IDS}")
    process = start(millrace, db.url(transport))
    process.send(ids(0, 1))
    await_rows(db, "t", 1)
    db.query("DROP TABLE t SYNC")
    process.send(ids(1, 3))
    process.wait_for(WAITS)
    db.query("CREATE TABLE t (id String, kind String DEFAULT 'new') ENGINE MergeTree ORDER BY id")
    process.wait()
    assert db.query("SELECT * FROM t ORDER BY id") == "1\tnew\n2\tnew"


def test_rows_become_rejects_when_retry_attempts_run_out(millrace, db):
    start(millrace, db.url(), request={"retry_attempts": 2}).wait(stdin=ids(0, 2).encode())
    found = rejects(millrace)
    assert [reject["event"] for reject in found] == [{"id": 0}, {"id": 1}] and "retry_attempts" in found[0]["reason"]
    assert spool(millrace)["waiting"] == []


@pytest.mark.parametrize("fault", [fault for fault in Fault if fault != Fault.NONE], ids=lambda fault: fault.name)
def test_a_cut_or_stalled_insert_is_stored_once(millrace, db, transport, fault):
    db.query(f"CREATE TABLE t {IDS}")
    wait_until(lambda: int(db.query("SELECT uptime()")) > 1)
    with proxy_for(db, transport, fault) as proxy:
        start(millrace, proxy.url(transport, db.name), request={"timeout_secs": 1}).wait(stdin=ids(0, 5000).encode())
        assert proxy.inserts >= 2
        start(millrace, proxy.url(transport, db.name)).wait(stdin=ids(5000, 5001).encode())
    assert holds_each_once(db, "t", 5001)


def test_an_insert_left_unconfirmed_by_a_kill_is_repeated_exactly(millrace, db, transport):
    db.query(f"CREATE TABLE t {IDS}")
    wait_until(lambda: int(db.query("SELECT uptime()")) > 1)
    with proxy_for(db, transport, *[Fault.STALL_AFTER] * 100) as proxy:
        process = start(millrace, proxy.url(transport, db.name))
        process.send(ids(0, 5))
        await_rows(db, "t", 5)
        process.kill()
    start(millrace, db.url(transport)).wait(stdin=ids(5, 10).encode())
    assert holds_each_once(db, "t", 10)


def test_a_block_that_rots_in_an_unconfirmed_insert_does_not_double_its_neighbours(millrace, db):
    process = start(millrace, db.url())
    for count, text in enumerate([lines([{"id": 0, "mark": "will rot"}]), ids(1, 2), ids(2, 3)], 1):
        process.send(text)
        process.wait_for(WAITS)
        wait_until(lambda count=count: waiting_rows(millrace) == count)
    process.stop()
    db.query(f"CREATE TABLE t {IDS}")
    wait_until(lambda: int(db.query("SELECT uptime()")) > 1)
    with proxy_for(db, "http", *[Fault.STALL_AFTER] * 100) as proxy:
        process = start(millrace, proxy.url("http", db.name))
        await_rows(db, "t", 3)
        process.kill()
    [segment] = (millrace.data_dir / "spool").glob("*.log")
    segment.write_bytes(segment.read_bytes().replace(b"will rot", b"has gone"))
    log = start(millrace, db.url()).wait().stderr
    assert "set aside 1 rows" in log and "twice" not in log and holds_each_once(db, "t", 3)


def test_rows_that_an_unconfirmed_insert_left_out_are_not_lost_to_its_token(millrace, own_db):
    own_db.query(f"CREATE TABLE t {IDS.replace('UInt32', 'UInt32, n UInt8')}")
    wait_until(lambda: int(own_db.query("SELECT uptime()")) > 1)
    with proxy_for(own_db, "http", *[Fault.STALL_AFTER] * 100) as proxy:
        proxy.is_open = False  # so that the events are spooled whole
        process = start(millrace, proxy.url("http", own_db.name))
        process.send(lines([{"id": 0, "n": 1}, {"id": 1, "n": 300}]))
        process.wait_for(WAITS)
        proxy.is_open = True
        await_rows(own_db, "t", 1)
        process.kill()
    own_db.query("ALTER TABLE t MODIFY COLUMN n UInt16")
    assert "the table has changed since" in start(millrace, own_db.url()).wait().stderr
    assert own_db.query("SELECT DISTINCT n FROM t ORDER BY n") == "1\n300"


def test_after_a_crash_of_the_server_an_unconfirmed_insert_is_sent_again_and_counted(millrace, own_db):
    own_db.query(f"CREATE TABLE t {IDS}")
    with proxy_for(own_db, "http", *[Fault.STALL_AFTER] * 100) as proxy:
        process = start(millrace, proxy.url("http", own_db.name))
        process.send(ids(0, 5))
        await_rows(own_db, "t", 5)
        process.kill()
    own_db.server.kill()
    own_db.server.start()
    assert "5 possibly doubled" in start(millrace, own_db.url()).wait().stderr
    assert own_db.query("SELECT count(), uniqExact(id) FROM t") == "10\t5"
