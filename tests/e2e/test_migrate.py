"""Series between stores: `millrace migrate`, `millrace import serve`, and live traffic from the graphite source."""

import http.server
import json
import socket
import threading
import urllib.error
import urllib.request
from pathlib import Path

import pytest
import whisper  # type: ignore[import-untyped]

from support import free_port, port_is_free, wait_until
from support.clickhouse import Database
from support.graphite import METHODS, NOW, Points, archives, create_tables, history, make, stored
from support.program import Millrace, Process
from support.prometheus import Store
from support.proxy import Proxy
from support.tls import Certificates

FIXTURES = Path(__file__).with_name("graphite")
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@pytest.fixture(scope="module")
def tree(tmp_path_factory: pytest.TempPathFactory) -> Path:
    root = tmp_path_factory.mktemp("whisper")
    for method in METHODS:
        make(root / f"a/{method}.wsp", method=method, times=[t for t in range(NOW - 30000, NOW + 1, 10) if t % 970])
    make(root / "odd steps.wsp", "7s:100,49s:100", times=range(NOW - 6000, NOW + 1, 7), value=lambda t: 1 / t)
    make(root / "_tagged/d30/e21/disk_DOT_used;dc=eu;host=a.wsp", times=range(NOW - 300, NOW + 1, 10))
    return root


@pytest.fixture(scope="module")
def expected(tree: Path) -> dict[str, Points]:
    series = {f"a.{method}": history(tree / f"a/{method}.wsp") for method in METHODS}
    series["odd steps"] = history(tree / "odd steps.wsp", NOW - 6000 % 7)
    return series | {"disk.used?dc=eu&host=a": history(next(tree.glob("_tagged/*/*/*")))}


def serve(millrace: Millrace, to: str, *arguments: object) -> tuple[Process, int]:
    port = free_port()
    writer = millrace.start(
        "import", "serve", "--listen", f"127.0.0.1:{port}", "--to", to, "--data-dir", "writer", *arguments
    )
    wait_until(lambda: writer.popen.poll() is not None or not port_is_free(port), "the writer")
    return writer, port


def post(port: int, body: bytes) -> tuple[int, str]:
    headers = {"Content-Encoding": "gzip"}
    try:
        with direct.open(urllib.request.Request(f"http://127.0.0.1:{port}/metrics/import", body, headers)) as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def test_through_a_file_of_chunks_every_archive_stays_as_it_was(millrace: Millrace, tree: Path):
    millrace.run("import", "whisper", tree, "--to", "chunks:all.chunks")
    chunks = millrace.folder / "all.chunks"
    whole = chunks.read_bytes()
    chunks.write_bytes(whole[:-100])
    assert "cut short" in millrace.run("migrate", "--from", "chunks:all.chunks", "--dry-run", code=1).stderr
    millrace.run("import", "whisper", tree, "--to", "chunks:all.chunks", "--verify", code=1)
    millrace.run("import", "whisper", tree, "--to", "chunks:all.chunks")
    assert chunks.read_bytes() == whole

    millrace.run("migrate", "--from", "chunks:all.chunks", "--to", "whisper:copy")
    copy = millrace.folder / "copy"
    for path in [*tree.glob("a/*"), tree / "odd steps.wsp"]:
        twin = copy / path.relative_to(tree)
        assert whisper.info(str(twin)) == whisper.info(str(path)) and archives(twin) == archives(path)
    assert [path.name for path in copy.glob("_tagged/*/*/*")] == ["disk_DOT_used;dc=eu;host=a.wsp"]
    millrace.run("import", "whisper", tree, "--to", "whisper:copy", "--verify")
    whisper.update(str(copy / "a/max.wsp"), 12345, NOW, now=NOW)
    assert (
        "a.max: 0 points are missing"
        in millrace.run("migrate", "--from", tree, "--to", copy, "--verify", code=1).stderr
    )


def test_from_store_to_store_and_back(millrace: Millrace, db: Database, tree: Path, expected: dict[str, Points]):
    create_tables(db)
    metrics = db.url("native") + "?layout=metrics"
    for source, destination in [(f"whisper:{tree}", metrics), (metrics, metrics + "&table=second")] * 2:
        millrace.run("migrate", "--from", source, "--to", destination)
    assert db.count("second") == sum(map(len, expected.values()))
    millrace.run("migrate", "--from", metrics + "&table=second", "--to", db.url())
    assert stored(db) == expected

    methods = millrace.config("[sums]\npattern = sum$\naggregationMethod = sum\nxFilesFactor = 0\n", "aggregation.conf")
    millrace.run("migrate", "--from", db.url(), "--to", "whisper:back", "--dst-aggregation", methods)
    back = millrace.folder / "back"
    assert all(history(back / f"a/{method}.wsp") == expected[f"a.{method}"] for method in METHODS)
    assert archives(back / "a/sum.wsp")[2][2] == archives(tree / "a/sum.wsp")[2][2]


def test_fractions_of_a_second_are_kept_where_the_store_can(millrace: Millrace, db: Database):
    db.query(
        "CREATE TABLE metrics ENGINE = Memory AS SELECT toDateTime64(1700000000 + number / 4, 3) AS timestamp,"
        " 'load' AS metric_name, 'os' AS namespace, 'a' AS host, toFloat64(number) AS value, map('k', 'v') AS tags"
        " FROM numbers(8)"
    )
    create_tables(db)
    millrace.run("migrate", "--from", db.url() + "?layout=metrics", "--to", "chunks:file")
    for _ in range(2):
        millrace.run("migrate", "--from", "chunks:file", "--to", db.url() + "?layout=metrics&table=copy")
    columns = "SELECT timestamp, metric_name, namespace, host, value, tags['k'] FROM {} ORDER BY 1"
    assert db.query(columns.format("copy")) == db.query(columns.format("metrics"))
    millrace.run("migrate", "--from", "chunks:file", "--to", db.url())
    assert stored(db) == {"os.load?host=a&k=v": {1700000000: 3, 1700000001: 7}}


@pytest.mark.threaded
def test_a_remote_writer_with_tls_and_a_login(
    millrace: Millrace, db: Database, tree: Path, expected: dict[str, Points], certificates: Certificates
):
    create_tables(db)
    tls = ["--tls-cert", certificates.path("server.crt"), "--tls-key", certificates.path("server.key")]
    writer, port = serve(millrace, db.url(), "--auth", "me:s3:cret", *tls)
    url = f"https://localhost:{port}/metrics/import"
    assert "certificate" in millrace.run("import", "whisper", tree, "--to", url, code=1).stderr
    command = ["import", "whisper", tree, "--to", f"{url}?ca_file={certificates.path('ca.crt')}"]
    refused = millrace.run(*command, "--to-auth", "me:other", code=1).stderr
    assert "answered 401" in refused and "other" not in refused
    for _ in range(2):
        millrace.run(*command, env={"MILLRACE_TO_AUTH": "me:s3:cret"})
    assert "s3:cret" not in writer.stop().stderr
    assert stored(db) == expected


def test_what_metrictanks_reader_sent_is_durable_once_answered(millrace: Millrace, db: Database):
    """Its reader made both requests from files of 10s:1h,1m:6h that had t // 10 % 97 / 4 for each time t of the 3 hours
    up to 1700000000. For the sums it sends counts under the same keys as the values."""
    create_tables(db)
    requests = [(FIXTURES / f"{method}.request").read_bytes() for method in ("sum", "average")]
    with Proxy(db.server.http_port) as proxy:
        proxy.is_open = False
        writer, port = serve(millrace, proxy.url("http", db.name))
        assert [post(port, body)[0] for body in requests * 2] == [200] * 4
        assert post(port, b"{}")[0] == post(port, requests[0][:-9])[0] == 400
        writer.kill()
        proxy.is_open = True
        writer, port = serve(millrace, proxy.url("http", db.name))
        assert post(port, requests[0])[0] == 200
        writer.stop()
    written = {t: t // 10 % 97 / 4 for t in range(1700000000 - 3 * 3600, 1700000001, 10)}
    for name, points in stored(db).items():
        times = sorted(points)
        assert len(times) == 478
        for start, end in zip(times, [*times[1:], 1700000010], strict=True):
            values = [value for t, value in written.items() if start <= t < end]
            assert points[start] == pytest.approx(sum(values) / (len(values) if name == "average" else 1))
    assert stored(db).keys() == {"sum", "average"}


def test_victoriametrics_takes_history_by_remote_write(millrace: Millrace, tree: Path, expected: dict[str, Points]):
    def exported(store: Store) -> dict[str, list[tuple[int, float]]]:
        store.get("/internal/force_flush")
        found: dict[str, list[tuple[int, float]]] = {}
        for line in map(json.loads, store.get("/api/v1/export", **{"match[]": "a"}).splitlines()):
            times = [time // 1000 for time in line["timestamps"]]
            found.setdefault(line["metric"]["method"], []).extend(zip(times, line["values"], strict=True))
        return {name: sorted(points) for name, points in found.items()}

    with Store("victoria-metrics", millrace.folder / "store") as store:
        command = ["import", "whisper", tree, "--to", f"{store.url}/api/v1/write", "--name-filter", "^a.(sum|max)"]
        command += ["--template", "a.* measurement.method"]
        millrace.run(*command)
        assert "an earlier run has read it all" in millrace.run(*command).stderr
        wait_until(lambda: exported(store) == {m: sorted(expected[f"a.{m}"].items()) for m in ("sum", "max")})


def test_live_traffic_continues_in_the_same_tables(
    millrace: Millrace, db: Database, tree: Path, expected: dict[str, Points]
):
    create_tables(db)
    port = free_port()
    sources = {mode: {"type": "graphite", "mode": mode, "address": f"127.0.0.1:{port}"} for mode in ("tcp", "udp")}
    sink = {
        "type": "clickhouse_series",
        "inputs": ["tcp", "udp"],
        "endpoint": db.url(),
        "batch": {"timeout_secs": 0.05},
    }
    live = millrace.start(
        "run", "-c", millrace.config({"sources": sources, "sinks": {"out": sink}}), "--data-dir", "live"
    )
    wait_until(lambda: not port_is_free(port), "the listener")
    with socket.create_connection(("127.0.0.1", port)) as tcp:
        tcp.sendall(
            f"a.max {expected['a.max'][NOW]} {NOW}\na.max 1 {NOW + 10}\r\n\n.a..max\t2e0  {NOW + 20}.75\n"
            f"a.max nan {NOW + 30}\n"
            f"a.max high {NOW + 40}\ndisk.used;host=a;dc=eu 3 {NOW + 10}\nbad;tag 1 {NOW}\n"
            f"now 1 -1\na.max 9 {NOW // 10}".encode()
        )
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.sendto(f'disk.used{{host="a",dc="eu"}} 4 {NOW + 20}'.encode(), ("127.0.0.1", port))
    wait_until(lambda: db.count("graphite") == 6)
    live.stop()
    reasons = millrace.run("rejects", "list", "--data-dir", "live").stdout.splitlines()
    assert len(reasons) == 3 and "high" in reasons[0] and "the value of the tag" in reasons[1]
    assert db.query("SELECT count() FROM graphite_index WHERE Path = 'now'") == "4"

    millrace.run("import", "whisper", tree, "--to", db.url())
    found = stored(db)
    assert found["a.max"] == expected["a.max"] | {NOW + 10: 1, NOW + 20: 2}
    assert found["disk.used?dc=eu&host=a"] == expected["disk.used?dc=eu&host=a"] | {NOW + 10: 3, NOW + 20: 4}
    assert next(iter(found["now"])) >= NOW


def test_any_sink_can_follow_a_source_of_series(millrace: Millrace, tree: Path, expected: dict[str, Points]):
    config = {
        "sources": {"in": {"type": "whisper", "path": str(tree), "name_filter": "disk"}},
        "sinks": {"out": {"type": "console", "inputs": ["in"], "encoding": {"codec": "json"}}},
    }
    metrics = millrace.run("run", "-c", millrace.config(config)).json_lines()
    assert [metric["gauge"]["value"] for metric in metrics] == list(expected["disk.used?dc=eu&host=a"].values())
    assert metrics[0]["name"] == "disk.used" and metrics[0]["tags"] == {"dc": "eu", "host": "a"}
    assert millrace.run("run", "-c", "config.yaml").stdout == ""


def test_a_table_with_kinds_of_its_own_is_moved(millrace: Millrace, db: Database):
    db.query(
        "CREATE TABLE old (timestamp DateTime, metric_name String, kind String, value Float64,"
        " tags Map(String, String)) ENGINE = Memory"
    )
    db.query(f"INSERT INTO old VALUES ({NOW}, 'up', 'gauge', 1, {{}})")
    url = db.url() + "?layout=metrics"
    millrace.run("migrate", "--from", url + "&table=old", "--to", url)
    assert db.query("SELECT metric_name, kind, value FROM metrics") == "up\tabsolute\t1"


def test_a_log_cannot_pass_for_a_series(millrace: Millrace, db: Database):
    empty = '.series = decode_base16!("010800" + "01" + "00000000" + "00000000" + "01000000" + "00")'
    config = {
        "sources": {"in": {"type": "stdin"}},
        "transforms": {"odd": {"type": "remap", "inputs": ["in"], "source": empty}},
        "sinks": {"out": {"type": "clickhouse_series", "inputs": ["odd"], "endpoint": db.url()}},
    }
    assert "it is a log" in millrace.run("-c", millrace.config(config), stdin="line\n").stderr


def test_what_waits_for_one_organisation_is_not_sent_to_another(millrace: Millrace, tree: Path):
    taken: list[str] = []

    class Writer(http.server.BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            has_series = len(self.rfile.read(int(self.headers["Content-Length"]))) > 50
            taken.extend([self.headers["X-Org-Id"]] * has_series)
            self.send_response(503 if has_series and self.headers["X-Org-Id"] == "7" else 200)
            self.end_headers()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Writer) as writer:
        threading.Thread(target=writer.serve_forever, daemon=True).start()
        command = ["import", "whisper", tree, "--to"]
        url = f"http://127.0.0.1:{writer.server_port}/metrics/import?org_id="
        first = millrace.start(*command, url + "7", "--name-filter", "a.sum")
        wait_until(lambda: taken)
        first.stop(code=1)
        millrace.run(*command, url + "8", "--name-filter", "a.max")
        writer.shutdown()
    assert taken.count("8") == 1


def test_a_position_counts_only_for_what_it_was_saved_for(millrace: Millrace, db: Database):
    def read(source: dict[str, object]) -> set[str]:
        sink = {"type": "console", "inputs": ["in"], "encoding": {"codec": "json"}}
        config = millrace.config({"sources": {"in": source}, "sinks": {"out": sink}})
        return {metric["name"] for metric in millrace.run("run", "-c", config).json_lines()}

    for name in "ab":
        make(millrace.folder / name / f"{name}.wsp", "10s:1h", times=[NOW])
        millrace.run("import", "whisper", name, "--to", f"chunks:{name}.chunks")
        millrace.run("import", "whisper", name, "--to", db.url())
        db.query(f"CREATE TABLE {name} AS graphite")
        db.query(f"INSERT INTO {name} SELECT * FROM graphite WHERE Path = '{name}'")
    kinds = [
        lambda name: {"type": "whisper", "path": name},
        lambda name: {"type": "chunk_file", "path": f"{name}.chunks"},
        lambda name: {"type": "clickhouse_series", "endpoint": db.url(), "table": name},
    ]
    for kind in kinds:
        assert [read(kind(name)) for name in "aba"] == [{"a"}, {"b"}, set()]
    assert read({"type": "whisper", "path": str(millrace.folder / "a")}) == set()
    (millrace.folder / "b.chunks").replace(millrace.folder / "a.chunks")
    assert read({"type": "chunk_file", "path": "a.chunks"}) == {"b"}


def test_of_several_versions_in_a_writers_backlog_the_last_is_stored(millrace: Millrace, db: Database):
    with Proxy(db.server.http_port) as proxy:
        writer, port = serve(millrace, proxy.url("http", db.name))
        proxy.is_open = False
        for version in range(4):
            for n in range(40):
                make(millrace.folder / f"v{version}/s{n}.wsp", "10s:1h", times=[NOW], value=lambda _, v=version: v)
            millrace.run("import", "whisper", f"v{version}", "--to", f"http://127.0.0.1:{port}/metrics/import")
        proxy.is_open = True
        wait_until(lambda: db.query("EXISTS graphite") == "1" and db.query("SELECT sum(Value) FROM graphite") == "120")
        writer.stop()
    assert stored(db) == {f"s{n}": {NOW: 3} for n in range(40)}
