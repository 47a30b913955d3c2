"""Several servers: `endpoints`, Distributed tables, and writing straight to shards."""

import itertools
import random
import signal
import socket
import uuid

import pytest

from support import wait_until
from support.cluster import three_servers
from support.proxy import Fault, Proxy
from support.sinks import DEDUPLICATES, IDS, await_rows, clickhouse_sink, ids, json_into, lines, spool
from support.sources import rejects

_numbers = itertools.count()


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with three_servers(tmp_path_factory.mktemp("cluster")) as started:
        yield started


@pytest.fixture
def dbs(servers):
    name = f"test_{next(_numbers)}"
    return [server.database(name) for server in servers]


def everywhere(dbs, sql):
    return [db.query(sql) for db in dbs]


def all_ids(dbs):
    return sorted(int(number) for text in everywhere(dbs, "SELECT id FROM t") for number in text.split())


def to_any(urls, **options):
    sink = clickhouse_sink("", endpoints=urls, **options)
    del sink["endpoint"]
    return {"out": sink}


def to_shards(dbs, cluster, key, transport="native", **options):
    return {"out": clickhouse_sink(dbs[0].url(transport), cluster=cluster, sharding_key=key, **options)}


def await_settled_uptime(dbs):
    wait_until(lambda: min(map(int, everywhere(dbs, "SELECT uptime()"))) > 1)


@pytest.mark.threaded
def test_load_is_spread_and_a_dead_server_is_passed_over_until_it_is_back(millrace, dbs, transport):
    everywhere(dbs, f"CREATE TABLE t {IDS}")
    dbs[0].server.kill()
    try:
        process = millrace.start("-c", json_into(millrace, to_any([db.url(transport) for db in dbs])))
        sent = itertools.count()

        def reaches(*targets):
            process.send(ids(number := next(sent), number + 1))
            return all(db.count("t") for db in targets)

        wait_until(lambda: reaches(*dbs[1:]))
    finally:
        dbs[0].server.start()
    wait_until(lambda: reaches(dbs[0]))
    log = process.wait().stderr
    assert all_ids(dbs) == list(range(next(sent)))
    assert log.count("The other servers take its share") == 1 and "is back" in log and "waits in the spool" not in log


def test_a_server_that_lacks_the_table_is_named_once(millrace, dbs):
    everywhere(dbs[:2], f"CREATE TABLE t {IDS}")
    sink = to_any([db.url() for db in dbs], batch={"max_events": 1}, request={"concurrency": 1})
    log = millrace.run("-c", json_into(millrace, sink), stdin=ids(0, 12)).stderr
    assert all_ids(dbs[:2]) == list(range(12))
    assert log.count("WARN") == 1 and "127.0.0.3" in log and "does not exist" in log


def test_each_address_of_a_host_is_a_server(millrace, dbs, transport):
    everywhere(dbs, f"CREATE TABLE t {IDS}")
    addresses = {info[4][0] for info in socket.getaddrinfo("localhost", 0)}
    sink = to_any([dbs[0].url(transport).replace("127.0.0.1", "localhost")], batch={"max_events": 1})
    log = millrace.run("-c", json_into(millrace, sink), stdin=ids(0, 6)).stderr
    assert all_ids(dbs) == list(range(6))
    assert all(f" at {address}: " in log for address in addresses - {"127.0.0.1"})


def test_an_unconfirmed_insert_is_retried_where_its_token_counts(millrace, dbs):
    everywhere(dbs, f"CREATE TABLE t {IDS}")
    await_settled_uptime(dbs)
    faults = iter([Fault.CUT_AFTER] * 3)
    with Proxy(dbs[0].server.http_port, lambda: next(faults, Fault.NONE)) as proxy:
        sink = to_any([proxy.url("http", dbs[0].name), dbs[1].url()], batch={"max_events": 5})
        log = millrace.run("-c", json_into(millrace, sink), stdin=ids(0, 50)).stderr
        assert proxy.inserts >= 4
    assert all_ids(dbs) == list(range(50)) and "doubled" not in log


def test_after_ten_seconds_it_goes_elsewhere_and_is_counted(millrace, dbs):
    everywhere(dbs, f"CREATE TABLE t {IDS}")

    def cut_for_good():
        proxy.is_open = False
        return Fault.CUT_AFTER

    with Proxy(dbs[0].server.http_port, cut_for_good) as proxy:
        sink = to_any(
            [proxy.url("http", dbs[0].name), dbs[1].url()], batch={"max_events": 5}, request={"concurrency": 1}
        )
        log = millrace.run("-c", json_into(millrace, sink), stdin=ids(0, 50)).stderr
    assert dbs[0].count("t") == 5 and all_ids(dbs[1:]) == list(range(50))
    assert "they go to another server" in log and "50 delivered, 5 possibly doubled" in log


@pytest.mark.parametrize("key", ["cityHash64(id)", "rand()"])
def test_a_distributed_table_holds_each_row_once_after_retries(millrace, dbs, key):
    everywhere(dbs, f"CREATE TABLE t {IDS}")
    dbs[0].query(f"CREATE TABLE spread AS t ENGINE Distributed(three, {dbs[0].name}, t, {key})")
    await_settled_uptime(dbs)
    faults = itertools.cycle([Fault.CUT_AFTER, Fault.NONE])
    with Proxy(dbs[0].server.http_port, lambda: next(faults)) as proxy:
        sink = clickhouse_sink(proxy.url("http", dbs[0].name), "spread", batch={"max_events": 20})
        log = millrace.run("-c", json_into(millrace, {"out": sink}), stdin=ids(0, 400)).stderr
    assert all_ids(dbs) == list(range(400)) and "doubled" not in log
    assert sum(db.count("t") > 0 for db in dbs) >= 2


@pytest.mark.parametrize("key", ["id", "rand()"])
def test_a_distributed_insert_waits_for_a_dead_shard(millrace, dbs, key):
    everywhere(dbs, f"CREATE TABLE t {IDS}")
    dbs[0].query(f"CREATE TABLE spread AS t ENGINE Distributed(three, {dbs[0].name}, t, {key})")
    dbs[1].server.kill()
    try:
        sink = clickhouse_sink(dbs[0].url(), "spread", batch={"max_events": 10}, request={"concurrency": 1})
        process = millrace.start("-c", json_into(millrace, {"out": sink}))
        process.send(ids(0, 300))
        process.wait_for("The data waits in the spool")
    finally:
        dbs[1].server.start()
    log = process.wait().stderr
    assert set(all_ids(dbs)) == set(range(300))
    assert len(all_ids(dbs)) - 300 <= 10 * log.count("may now be stored twice")


KEYS = [
    *["id", "small", "wide", "intHash64(id)", "intHash64(small)", "xxHash32(text)", "xxh3(text)", "xxh3(id)"],
    *[f"{name}(text)" for name in ("cityHash64", "sipHash64", "xxHash64")],
    *[
        f"{name}(host, small, wide, code, uid, ip, ip6, day, at, kind)"
        for name in ("cityHash64", "sipHash64", "xxHash64")
    ],
]
COLUMNS = """id UInt32, small Int8, wide Int64, text String, host LowCardinality(String), code FixedString(3), uid UUID,
    ip IPv4, ip6 IPv6, day Date, at DateTime, kind Enum('a' = -3, 'b' = 5), tags Map(String, Array(Nullable(UInt8)))"""


def random_row(rng, number):
    row = {
        "id": number,
        "small": rng.randrange(-128, 128),
        "wide": rng.randrange(-(2**63), 2**63),
        "text": "".join(rng.choices("abcdefgh", k=number)),
        "host": f"web-{rng.randrange(9)}",
        "code": rng.choice(["a", "abc"]),
        "uid": str(uuid.UUID(int=rng.getrandbits(128))),
        "ip": f"10.0.{rng.randrange(256)}.200",
        "ip6": f"2001:db8::{rng.randrange(999)}",
        "day": f"2024-01-{rng.randrange(10, 29)}",
        "at": rng.randrange(10**9, 2 * 10**9),
        "tags": {"k": [number % 256, None]},
    }
    return {name: value for name, value in row.items() if name == "id" or rng.random() < 0.9}


def test_rows_are_placed_as_a_distributed_table_places_them(millrace, dbs):
    rng = random.Random(1)
    text = lines(random_row(rng, number) for number in range(300))
    sinks = {}
    for n, key in enumerate(KEYS):
        for table in (f"ours{n}", f"theirs{n}"):
            everywhere(dbs, f"CREATE TABLE {table} ({COLUMNS}) ENGINE Memory")
        dbs[0].query(f"CREATE TABLE spread{n} AS ours{n} ENGINE Distributed(three, {dbs[0].name}, theirs{n}, {key})")
        dbs[0].query(f"INSERT INTO spread{n} FORMAT JSONEachRow", text.encode(), distributed_foreground_insert=1)
        sinks[f"out{n}"] = to_shards(dbs, "three", key, ("native", "http")[n % 2], table=f"ours{n}")["out"]
    millrace.run("-c", json_into(millrace, sinks), stdin=text)

    def placed(table):
        return everywhere(dbs, f"SELECT * FROM {table} ORDER BY id")

    assert [key for n, key in enumerate(KEYS) if placed(f"ours{n}") != placed(f"theirs{n}")] == []
    assert all(placed("ours0"))


@pytest.mark.threaded
@pytest.mark.parametrize("silent", [False, True], ids=["dead", "silent"])
def test_a_shard_that_is_down_holds_up_only_its_own_rows(millrace, dbs, silent):
    everywhere(dbs, f"CREATE TABLE t {IDS}")
    dbs[2].server.signal(signal.SIGSTOP) if silent else dbs[2].server.kill()
    try:
        process = millrace.start("-c", json_into(millrace, to_shards(dbs, "three", "id", batch={"max_events": 20})))
        process.send(ids(0, 400))
        await_rows(dbs[0], "t", 100)
        await_rows(dbs[1], "t", 200)
        expected = [(f"`{dbs[0].name}`.`t` on shard 3", 100)]
        wait_until(lambda: [(it["destination"], it["rows"]) for it in spool(millrace)["waiting"]] == expected)
    finally:
        dbs[2].server.signal(signal.SIGCONT) if silent else dbs[2].server.start()
    assert "out: 400 received, 400 delivered\n" in process.wait().stderr
    assert all_ids(dbs) == list(range(400))


def test_replicas_get_a_row_each_or_one_of_them_as_the_cluster_says(millrace, dbs):
    everywhere(dbs, f"CREATE TABLE t {IDS}")
    millrace.run("-c", json_into(millrace, to_shards(dbs, "mirrored", "id")), stdin=ids(0, 4))
    assert everywhere(dbs, "SELECT arraySort(groupArray(id)) FROM t") == ["[0,2]", "[0,2]", "[1,3]"]
    everywhere(dbs, "TRUNCATE t")
    dbs[1].server.kill()
    try:
        sink = to_shards(dbs, "either", "rand()", batch={"max_events": 1})
        millrace.run("-c", json_into(millrace, sink), stdin=ids(0, 4))
    finally:
        dbs[1].server.start()
    assert [db.count("t") for db in dbs] == [0, 0, 4]


def test_a_row_that_a_shard_refuses_or_that_has_no_key_is_a_reject_that_can_be_replayed(millrace, dbs):
    columns = "id UInt32, key UInt32 DEFAULT id * 7, CONSTRAINT c CHECK id != 5"
    everywhere(dbs, f"CREATE TABLE t ({columns}) ENGINE MergeTree ORDER BY id {DEDUPLICATES}")
    config = json_into(millrace, to_shards(dbs, "three", "key"))
    millrace.run("-c", config, stdin=lines([*({"id": n, "key": n} for n in range(20)), {"id": 20}]))
    assert sorted(reject["event"]["id"] for reject in rejects(millrace)) == [5, 20]
    everywhere(dbs, "ALTER TABLE t DROP CONSTRAINT c, MODIFY COLUMN key REMOVE DEFAULT")
    millrace.run("rejects", "replay", "-c", config)
    assert all_ids(dbs) == list(range(21)) and dbs[1].count("t WHERE id = 5") == 1


def test_every_shard_gets_the_same_new_table(millrace, dbs):
    sink = to_shards(dbs, "three", "cityHash64(host)", create_table=True)
    millrace.run("-c", json_into(millrace, sink), stdin=lines({"id": n, "host": f"h{n}"} for n in range(30)))
    assert all_ids(dbs) == list(range(30)) and len(set(everywhere(dbs, "SHOW CREATE t"))) == 1


def test_the_statement_for_a_replicated_table_on_a_cluster_is_one_that_the_server_parses(millrace, db):
    sink = clickhouse_sink(db.url(), create_table_on_cluster="it's", create_table_replicated=True)
    process = millrace.start("-c", json_into(millrace, {"out": sink}))
    process.send(lines([{") ENGINE = x": 1}]))
    process.wait_for("would have made it: ")
    statement = process.stop().stderr.split("would have made it: ")[1].split("\n")[0]
    assert f"`{db.name}`.`t` ON CLUSTER 'it\\'s' (`) ENGINE = x` " in statement
    assert "Function ReplicatedMergeTree" in db.query(f"EXPLAIN AST {statement}")


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"cluster": "three"}, "go together"),
        ({"cluster": "three", "sharding_key": "id + 1"}, "insert into a Distributed table"),
        ({"cluster": "three", "sharding_key": "cityHash64(host)"}, 'no column "host"'),
        ({"endpoints": ["http://a"]}, "not both"),
    ],
)
def test_validate_names_what_cannot_work(millrace, db, options, complaint):
    db.query(f"CREATE TABLE t {IDS}")
    config = json_into(millrace, {"out": clickhouse_sink(db.url(), **options)})
    assert complaint in millrace.run("validate", config, code=78).stderr
