"""Cubes, from a real Prometheus or VictoriaMetrics into a real ClickHouse."""

import itertools
import json
import math
import os
import random
import threading
import time

import pytest

from support import free_port, wait_until
from support.cubes import Lab, meddler, rfc3339
from support.prometheus import STALE, Store, encode_histogram, encode_labels
from support.proxy import Fault, Proxy
from support.tls import tls_front

SEED = int(os.environ.get("MILLRACE_TEST_SEED", "1"))


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    with Store("prometheus", tmp_path_factory.mktemp("prometheus")) as store:
        yield store


@pytest.fixture(scope="module")
def victoria(tmp_path_factory):
    with Store("victoria-metrics", tmp_path_factory.mktemp("victoria"), "-search.maxPointsPerTimeseries=5000") as store:
        yield store


@pytest.fixture
def lab(millrace, prometheus, db):
    return Lab(millrace, prometheus, db)


@pytest.fixture(params=["prometheus", "victoria"])
def any_lab(request, millrace, db):
    return Lab(millrace, request.getfixturevalue(request.param), db)


@pytest.fixture
def pods(lab):
    """Three series, so sixty rows."""
    lab.write(*[("$up", {"pod": pod}, {i: i + n for i in range(20)}) for n, pod in enumerate("abc")])
    lab.define({"up": "$up"})
    return lab


@pytest.mark.threaded
def test_metrics_share_a_row_exactly_when_their_labels_are_equal(lab, transport):
    lab.write(
        ("$req", {"pod": "a", "code": "200"}, 10),
        ("$req", {"pod": "a", "code": "500"}, 2),
        ("$req", {"pod": "b"}, 7),
        ("$mem", {"pod": "a"}, 100),
        ("$mem", {"pod": "b"}, 200),
        ("$cpu", {"pod": "a"}, 0.5),
        ("$cpu", {"pod": "b", "node": "n1"}, 0.25),
    )
    lab.define({"req": "$req", "mem": "$mem", "cpu": "$cpu"}, ttl="48h0m0s", description="It's mine")
    lab.fill(to=lab.db.url(transport))
    assert lab.db.query(
        f"SELECT pod, code, node, req, mem, cpu FROM cube WHERE Time = {lab.times[7]} ORDER BY ALL FORMAT CSV"
    ).split("\n") == [
        r'"a","","",\N,100,0.5',
        r'"a","200","",10,\N,\N',
        r'"a","500","",2,\N,\N',
        r'"b","","",7,200,\N',
        r'"b","","n1",\N,\N,0.25',
    ]
    assert lab.count() == 100
    [table] = lab.db.rows("SELECT engine_full, comment FROM system.tables WHERE database = currentDatabase()")
    assert "TTL Time + toIntervalSecond(172800)" in table["engine_full"]
    assert table["comment"] == "It's mine"


def test_sums_equal_promql_for_random_label_sets_and_any_grouping(any_lab):
    lab, rng = any_lab, random.Random(SEED)
    names, values = ["a", "group", "Time", "m1", "le"], ["x", "}", "*", "é \"'\\\n😀"]
    label_sets = {tuple((name, rng.choice(values)) for name in names if rng.random() < 0.5) for _ in range(120)}
    series = []
    for metric, labels in itertools.product(range(3), sorted(label_sets)):
        steps = sorted(rng.sample(range(20), rng.randint(1, 20)))
        samples = {i: STALE if i != steps[0] and rng.random() < 0.3 else rng.randint(1, 10**6) / 64 for i in steps}
        series += [(f"$m{metric}", dict(labels), samples)] if rng.random() < 0.6 else []
    lab.write(*series)
    # VictoriaMetrics guesses how far to look back from the samples near the range, unless the query says.
    form = "{}" if lab.store.program == "prometheus" else "sum_over_time({}[3m])"
    queries = {f"m{n}": form.format(f"$m{n}") for n in range(3)}
    lab.define(queries | {"total": f"sum by (a) ({queries['m0']})"})
    for first, last in [sorted(rng.sample(range(20), 2)) for _ in range(2)] + [(0, 19)]:
        lab.fill(first=first, last=last)
    for size in (0, 1, 2, 3, 5):
        lab.assert_sums(rng.sample(names, size))
    assert lab.db.query("SELECT count() = uniqExact(Time, a, group, label_Time, label_m1, le) FROM cube") == "1"
    assert "all agree" in lab.millrace.run(*lab.command("verify")).stdout


def test_the_database_is_created_too(pods, transport):
    pods.db.query(f"DROP DATABASE {pods.db.name} SYNC")
    pods.fill(to=pods.db.url(transport))
    assert pods.count() == 60


def test_the_embedded_clickhouse_holds_a_cube(pods):
    pods.fill(to="embedded")
    assert "compared 60 samples" in pods.millrace.run(*pods.command("verify", to="embedded")).stdout


def test_special_values_are_stored_as_they_are(lab):
    values = [math.nan, math.inf, -math.inf, -0.0, 5e-324, 1.7976931348623157e308, 0.1 + 0.2]
    lab.write(*[("$v", {"n": str(n)}, value) for n, value in enumerate(values)])
    lab.define({"v": "$v"})
    lab.fill(last=0)
    assert lab.db.query("SELECT v FROM cube ORDER BY n").split() == [
        "nan",
        "inf",
        "-inf",
        "-0",
        "5e-324",
        "1.7976931348623157e308",
        "0.30000000000000004",
    ]
    lab.millrace.run(*lab.command("verify"))


def test_awkward_names_get_columns_that_stay(millrace, victoria, db):
    lab = Lab(millrace, victoria, db)
    first = ["Time", "time", "group", "a.b", "a_b", "größe", "x`y\\ z", "load", "load.null", "_part", "label_load"]
    lab.write(("$a", {name: f"{name}!" for name in first}, 1), ("$b", {"label_Time": "later", "load": "2"}, 2))
    lab.define({"load": "$a"})
    lab.fill(last=9)
    renamed = {"Time": "label_Time", "load": "label_load_2", "load.null": "label_load.null_2", "_part": "label__part"}
    expected = {"": "Time", "metric: load": "load"} | {f"label: {name}": renamed.get(name, name) for name in first}
    assert lab.columns() == expected

    lab.define({"load": "$a", "Time": "$b", "job:b.rate": "$b"})
    lab.fill("--data-dir", "elsewhere")
    assert lab.columns() == expected | {
        "label: label_Time": "label_label_Time",
        "metric: Time": "metric_Time",
        "metric: job:b.rate": "job:b.rate",
    }
    assert lab.count() == 40
    assert "60 samples" in millrace.run(*lab.command("verify")).stdout

    lab.define({"group": "$a"})
    assert 'the metric "group" is named like a column' in lab.fill(code=78).stderr


def test_a_range_that_is_run_again_gains_what_is_new_and_loses_nothing(pods):
    lab = pods
    lab.fill(first=5, last=14)
    lab.fill(first=10)
    assert "has some of these steps already" in lab.fill("--data-dir", "elsewhere").stderr
    assert lab.count() == 60

    lab.write(("$up", {"pod": "late", "zone": "z"}, 5), ("$mem", {"pod": "a"}, 9))
    lab.define({"up": "$up", "mem": "$mem"})
    lab.fill()
    lab.assert_sums(["pod", "zone"])
    assert lab.count() == 80

    lab.define({"up": '$up{pod="a"}', "mem": "$forgotten"})
    assert 'the query for "mem" returned nothing' in lab.fill().stderr
    assert lab.count() == 80


def test_refresh_replaces_just_its_range_and_verify_shows_the_need(pods):
    lab = pods
    lab.fill()
    lab.define({"up": '$up{pod!="c"} * 2'})
    found = lab.millrace.run(*lab.command("verify", "--json", *lab.span(3, 3)), code=1).json_lines()
    assert found == [
        {
            "cube": "cube",
            "metric": "up",
            "time": rfc3339(lab.times[3]),
            "prometheus_samples": 2,
            "prometheus_sum": 14,
            "table_samples": 3,
            "table_sum": 12,
        }
    ]
    for _ in range(2):
        lab.fill("--refresh", first=2, last=11)
    assert lab.db.query("SELECT groupArray(n) FROM (SELECT count() AS n FROM cube GROUP BY Time ORDER BY Time)") == str(
        [3] * 2 + [2] * 10 + [3] * 8
    ).replace(" ", "")
    lab.millrace.run(*lab.command("verify", *lab.span(2, 11)))

    lab.db.query("ALTER TABLE cube UPDATE pod = if(pod = 'a', 'b', 'a') WHERE 1 SETTINGS mutations_sync = 1")
    assert "values or labels differ" in lab.millrace.run(*lab.command("verify", *lab.span(2, 11)), code=1).stdout


def test_refresh_keeps_what_the_server_has_forgotten(pods):
    lab = pods
    lab.fill()
    lab.define({"up": f'$up{{pod="a"}} and on () vector(time()) >= {lab.times[6]}'})
    assert f'nothing before "{rfc3339(lab.times[6])}"' in lab.fill("--refresh").stderr
    assert lab.count() == 6 * 3 + 14


def test_a_long_range_is_split_to_fit_the_limit_on_points(any_lab):
    lab = any_lab
    lab.define({"t": "vector(time())"}, scrape_interval="2s")
    until = lab.times[0]
    lab.millrace.run(*lab.command("run", "--from", rfc3339(until - 60001), "--until", rfc3339(until + 1)))
    assert (
        lab.db.query("SELECT count(), uniqExact(Time), countIf(t = toInt64(Time) AND t % 2 = 0) FROM cube").split()
        == ["30001"] * 3
    )


def test_a_range_is_split_to_fit_the_limit_on_samples(millrace, db, tmp_path):
    with Store("prometheus", tmp_path / "small", "--query.max-samples=100") as store:
        lab = Lab(millrace, store, db)
        lab.write(*[(name, {"n": str(n)}, n) for name, count in [("$few", 30), ("$many", 101)] for n in range(count)])
        lab.define({"few": "$few"})
        lab.fill()
        assert db.query("SELECT count(), sum(few) FROM cube") == f"600\t{20 * sum(range(30))}"
        lab.define({"many": "$many"})
        assert "too many samples" in lab.fill(code=1).stderr


@pytest.mark.threaded
def test_a_partial_or_failed_reply_writes_nothing_and_is_asked_for_again(pods):
    lab = pods
    lab.define({"up": "$up", "again": "$up"})

    def without_a_series(exchange, **more):
        reply = json.loads(exchange.body)
        reply["data"]["result"].pop()
        exchange.body = json.dumps(reply | more).encode()

    def cut(exchange, promised_bytes):
        exchange.body, exchange.promised_bytes = exchange.body[: exchange.body.rindex(b"},{") + 1], promised_bytes

    def refuse(exchange, status):
        exchange.status, exchange.body = status, b"<html>Bad Gateway</html>"

    faults = [
        lambda exchange: without_a_series(exchange, warnings=["store 2 is down"]),
        lambda exchange: without_a_series(exchange, isPartial=True),
        lambda exchange: cut(exchange, len(exchange.body)),
        lambda exchange: cut(exchange, None),
        lambda exchange: refuse(exchange, 502),
        lambda exchange: refuse(exchange, 429),
        lambda exchange: refuse(exchange, 200),
    ]
    turns = itertools.count()

    def meddle(exchange):
        # The second query of each window fails once, and every other reply is written out differently.
        if next(turns) % 4 == 1:
            faults.pop()(exchange)
        else:
            reply = json.loads(exchange.body) | {"warnings": ["PromQL info: a hint"]}
            exchange.body = json.dumps(reply, indent=1, sort_keys=True).encode()

    with meddler(lab.store, meddle) as port:
        for first, last in [(0, 5), (6, 11), (12, 17), (18, 19)]:
            assert "asked for again" in lab.fill(first=first, last=last, url=f"http://127.0.0.1:{port}").stderr
    assert not faults
    lab.assert_sums(["pod"])


def test_what_cannot_be_stored_is_named(lab):
    lab.write(("$a", {"pod": "x"}, 1), ("$b", {"pod": "x"}, 2))
    lab.store.write_encoded([encode_labels({"__name__": f"{lab.prefix}h"}) + encode_histogram(lab.times[0])])
    for promql, code, words in [
        ('{__name__=~"$a|$b"}', 1, ['_a{pod="x"}', '_b{pod="x"}', "label_replace"]),
        ("$h", 1, ['the query for "v"', "native histograms", "histogram_count()"]),
        ("sum(", 78, ['the query for "v"', "parse error"]),
        ("$a @ end()", 78, ["cubes.yaml:", "how the range is split"]),
    ]:
        lab.define({"fine": "$a", "v": promql})
        log = lab.fill(code=code).stderr
        assert all(word in log for word in words), log
    assert lab.count() == 0

    lab.define({"v": "$a"}, top={"prometheus": {"retry_for": "0s"}})
    assert "Connection refused" in lab.fill(url=f"http://127.0.0.1:{free_port()}", code=1).stderr
    lab.define({"v": "$typo"}, ttl="10m")
    assert 'the query for "v" returned nothing' in lab.fill().stderr
    assert lab.columns() == {"": "Time", "metric: v": "v"}
    lab.define({"v": "$a"}, ttl="5m")
    assert "erases rows from before" in lab.fill().stderr
    assert "toIntervalSecond(300)" in lab.db.query("SHOW CREATE TABLE cube")


def test_logins_certificates_and_headers_reach_the_server(pods, certificates):
    lab, seen = pods, []
    token = lab.millrace.config("first\r\n", "token")

    def demand_login(exchange):
        seen.append((exchange.headers["Authorization"], exchange.headers["X-Scope-OrgID"], exchange.path.split("?")[0]))
        token.write_text("second")
        exchange.status = exchange.status if exchange.headers["Authorization"] else 401

    with meddler(lab.store, demand_login) as port, tls_front(certificates, port, demand_certificate=True) as front:
        trust = ["--ca-file", certificates.path("ca.crt")]
        identity = ["--crt-file", certificates.path("client.crt"), "--key-file", certificates.path("client.key")]
        url = f"https://localhost:{front}/prometheus/"
        lab.fill(*trust, *identity, "--bearer-token-file", token, "-H", "X-Scope-OrgID: team", url=url)
        assert seen == [(f"Bearer {word}", "team", "/prometheus/api/v1/query_range") for word in ("first", "second")]

        log = lab.fill(last=0, url=f"http://user:s%40cret@127.0.0.1:{port}").stderr
        assert seen[-1][0] == "Basic dXNlcjpzQGNyZXQ=" and "cret" not in log
        auth = {"strategy": "bearer", "token": "${TOKEN}"}
        lab.define({"up": "$up"}, top={"prometheus": {"auth": auth, "retry_for": "0s"}})
        lab.millrace.env["TOKEN"] = "third"
        lab.fill(last=0, url=f"http://127.0.0.1:{port}")
        assert seen[-1][0] == "Bearer third"
        assert "certificate" in lab.fill(*identity, url=url, code=1).stderr
        lab.define({"up": "$up"})
        assert "HTTP 401" in lab.fill(url=f"http://127.0.0.1:{port}", code=1).stderr
    assert lab.count() == 60


def test_it_follows_and_catches_up_from_where_it_stopped(lab):
    lab.define({"t": "vector(time())"}, scrape_interval="1s")
    follow = lab.command("run", "--delay", "2s")
    process = lab.millrace.start(*follow)
    process.wait_for("up to date")
    caught_up = time.time()
    wait_until(lambda: lab.count() and int(lab.db.query("SELECT toInt64(max(Time)) FROM cube")) >= caught_up - 2)
    assert int(lab.db.query("SELECT toInt64(max(Time)) FROM cube")) <= time.time() - 2
    process.kill()
    assert lab.count() >= 3598

    # As if it had stopped two hours ago, and its data folder were gone.
    lab.db.query("TRUNCATE TABLE cube")
    stopped = int(time.time()) - 7200
    lab.db.query(f"INSERT INTO cube VALUES ({stopped}, {stopped})")
    process = lab.millrace.start(*follow, "--data-dir", "new")
    process.wait_for("up to date")
    process.stop()
    count, distinct, span = map(
        int, lab.db.query("SELECT count(), uniqExact(Time), max(t) - min(t) + 1 FROM cube").split()
    )
    assert count == distinct == span > 7190


@pytest.mark.parametrize("fault", [Fault.CUT_BEFORE, Fault.CUT_AFTER])
def test_an_insert_that_is_cut_off_is_stored_once_also_after_a_kill(pods, fault):
    lab = pods
    lab.fill(last=9)
    lab.define({"up": "$up * 2"})
    with Proxy(lab.db.server.http_port, lambda: fault) as proxy:
        process = lab.millrace.start(*lab.command("run", *lab.span(), "--refresh", to=proxy.url("http", lab.db.name)))
        wait_until(lambda: proxy.inserts >= 2)
        process.kill()
    lab.fill()
    lab.assert_sums(["pod"])


def test_a_server_that_dies_with_an_insert_unconfirmed_gets_no_row_twice(millrace, prometheus, own_db):
    lab = Lab(millrace, prometheus, own_db)
    lab.write(("$up", {"pod": "a"}, 1))
    lab.define({"up": "$up"})
    with Proxy(own_db.server.http_port, lambda: Fault.STALL_AFTER, stall_s=60) as proxy:
        process = millrace.start(*lab.command("run", *lab.span(), to=proxy.url("http", own_db.name)))
        wait_until(lab.count)
        process.kill()
    own_db.server.kill()
    process = millrace.start(*lab.command("run", *lab.span()))
    process.wait_for("waits in the spool")
    own_db.server.start()
    process.wait()
    lab.assert_sums(["pod"])


def test_two_processes_that_write_the_same_steps_at_once_leave_them_once(pods):
    lab = pods
    reached, go_on = threading.Event(), threading.Event()

    def hold():
        reached.set()
        go_on.wait(60)
        return Fault.NONE

    with Proxy(lab.db.server.http_port, hold) as proxy:
        slow = lab.millrace.start(
            *lab.command("run", *lab.span(), "--data-dir", "other", to=proxy.url("http", lab.db.name))
        )
        wait_until(reached.is_set)
        lab.fill()
        go_on.set()
        assert "another process wrote the same steps" in slow.wait().stderr
    lab.assert_sums(["pod"])


def native(lab, sink, transforms=None):
    span = {"from": rfc3339(lab.times[0]), "until": rfc3339(lab.times[-1])}
    source = {"type": "prometheus_query", "endpoint": lab.store.url, "queries": lab.queries} | span
    out = {"type": "clickhouse", "inputs": list(transforms or ["in"]), "endpoint": lab.db.url(), "table": "cube"} | sink
    return lab.millrace.config({"sources": {"in": source}, "transforms": transforms or {}, "sinks": {"out": out}})


def test_a_remap_reshapes_labels_and_no_sample_is_lost(pods):
    lab = pods
    lab.define({"up": "$up", "twice": "$up * 2"})
    program = 'pod = del(.labels.pod); .labels.team = if pod == "c" { 7 } else { "red" }'
    remap = {"type": "remap", "inputs": ["in"], "source": program}
    lab.millrace.run("run", "-c", native(lab, {"cube": {}}, {"shape": remap}))
    assert lab.db.query(f"SELECT team, up, twice FROM cube WHERE Time = {lab.times[5]} ORDER BY up").split("\n") == [
        "red\t5\t10",
        "red\t6\t12",
    ]
    assert 'the label \\"team\\" is 7' in lab.millrace.run("rejects", "list").stdout

    remap["source"] = program.replace("7", '"blue"')
    lab.millrace.run("cube", "run", "-c", native(lab, {"cube": {}}, {"shape": remap}))
    lab.assert_sums()


def test_any_table_can_have_a_range_replaced_in_order_with_the_inserts_around_it(pods):
    lab = pods
    sink = {
        "create_table_as": "(timestamp DateTime64(3), values Array(Float64)) ENGINE = MergeTree ORDER BY timestamp",
        "replace_by": {"time": "timestamp"},
    }
    # Two runs wait in the spool, in a form that has to be encoded again, before the server is there.
    with Proxy(lab.db.server.http_port) as proxy:
        proxy.is_open = False
        config = native(lab, sink | {"endpoint": proxy.url("http", lab.db.name)})
        for _ in range(2):
            process = lab.millrace.start("run", "-c", config)
            process.wait_for("waits in the spool")
            process.stop()
        proxy.is_open = True
        lab.millrace.run("run", "-c", config)
    assert (
        lab.db.query("SELECT sum(length(values)), sum(arraySum(values)) FROM cube") == f"60\t{3 * sum(range(20)) + 60}"
    )


def test_the_helpers_lead_from_a_metric_to_a_cube_and_remove_it(any_lab):
    lab = any_lab
    a, b, only = (lab.prefix + name for name in ("a_total", "b", "only"))
    lab.write((a, {"pod": "x", only: "1"}, 1), (a, {"pod": "y"}, 2), (b, {"node": "n", "pod": "z"}, 3))

    def cube(*arguments, code=0):
        return lab.millrace.run("cube", *arguments, "-p", lab.store.url, code=code)

    assert cube("list", "metrics", "-d", only, "--json").json_lines() == [{"metric": a, "dimensions": ["pod", only]}]
    assert [b, "node,", "pod"] in [line.split() for line in cube("list", "metrics").stdout.split("\n")]
    assert cube("list", "dimensions", "-m", a, "-m", b).stdout.split() == ["node", "pod", only]
    assert cube("valuehelp", "-m", a, "-d", "pod").stdout == "x\ny\n"
    assert f'did you mean "{a}"' in cube("generate", "-m", a[:-1], code=1).stderr

    lab.file.write_text(cube("generate", "cube", "-n", "cube", "-m", f"{a},{b}").stdout)
    lab.queries = {a: a, b: b}
    lab.fill()
    lab.assert_sums(["pod"])
    delete = ["cube", "delete", "-c", lab.file, "--to", lab.db.url()]
    assert "Dropped" in lab.millrace.run(*delete).stdout
    assert "There is no table" in lab.millrace.run(*delete).stdout


PLATON = """---
cubes:
- name: memory
  description: My Cube
  ttl: 1h0m0s
  scrape-interval: 1m0s
  queries:
  - name: first
    promql: label_replace(NAME, "copy", "${1}$name", "pod", "(?P<name>.*)")
    value: up
    aggregation: SUM

  joined-labels:
  - pod
  lastupdate: 0001-01-01T00:00:00Z
"""


def test_a_platon_file_runs_as_it_was_saved_and_converted(pods):
    lab, millrace = pods, pods.millrace
    lab.file.write_bytes(PLATON.replace("NAME", lab.queries["up"]).replace("\n", "\r\n").encode("utf-8-sig"))
    assert "cubes.yaml:13:3: warning: joined-labels has no effect" in millrace.run("validate", lab.file).stderr
    assert "no ClickHouse is named" in millrace.run("cube", "run", "-c", lab.file, code=78).stderr
    converted = millrace.config(millrace.run("convert", lab.file).stdout)
    millrace.run("cube", "run", "-c", converted, "-p", lab.store.url, *lab.span(), env={"CLICKHOUSE_URL": lab.db.url()})
    assert lab.db.query("SELECT copy, count() FROM memory GROUP BY 1 ORDER BY 1") == "aa\t20\nbb\t20\ncc\t20"


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("1m0s", "60", ["cubes.yaml:6:", "expected a duration"]),
        ("1m0s", "1500ms", ["cubes.yaml:6:", "whole seconds"]),
        ("1h0m0s", "100y", ["cubes.yaml:5:", "at most 50 years"]),
        ("promql:", "query:", ["cubes.yaml:8:", "expected `promql`"]),
        ("SUM\n", "SUM\n  - {name: up, promql: x}\n", ["cubes.yaml:12:", 'fills the column "up" already']),
    ],
)
def test_a_bad_file_is_refused_at_its_line(millrace, old, new, words):
    log = millrace.run("validate", millrace.config(PLATON.replace(old, new), "cubes.yaml"), code=78).stderr
    assert all(word in log for word in words), log
