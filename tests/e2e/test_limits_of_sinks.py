"""Events that pass the sinks' limits of docs/limits.md are rejects, and the others land."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support import free_port, wait_until
from support.cubes import Lab
from support.graphite import NOW, make
from support.limits import MIB, nested
from support.prometheus import Store
from support.sinks import clickhouse_sink, ids, json_into, lines, spool, waiting_rows
from support.sources import rejects

pytestmark = [pytest.mark.release, pytest.mark.capped]

JSON = {"inputs": ["parse"], "encoding": {"codec": "json"}}


def nowhere(table="t"):
    return {"out": clickhouse_sink(f"http://127.0.0.1:{free_port()}", table)}


def test_tables(millrace):
    process = millrace.start("-c", json_into(millrace, nowhere("t_{{ id }}")), "--threads", 1)
    process.send(lines([{"id": "x" * 254}]) + ids(0, 12_000))
    wait_until(lambda: "is running" in process.stderr and spool(millrace)["rejects"] == 2001)
    process.stop()
    long, *surplus = rejects(millrace)
    assert "cannot be the name of a table" in long["reason"]
    assert all("at most 10000" in reject["reason"] for reject in surplus)
    assert waiting_rows(millrace) == 10_000


def test_columns(millrace, db):
    config = json_into(millrace, {"out": clickhouse_sink(db.url(), create_table=True, add_columns=True)})
    log = millrace.run("-c", config, stdin=lines([{f"k{n}": n for n in range(10_000)}])).stderr
    assert 990 < len(db.query("DESCRIBE t").split("\n")) <= 1000 and db.count("t") == 1
    assert "no column" in log


def test_columns_of_a_cube(millrace, db, tmp_path):
    with Store("prometheus", tmp_path / "prometheus") as store:
        lab = Lab(millrace, store, db)
        lab.write(*[("$up", {f"l{n}": "x"}, {0: 1}) for n in range(1200)])
        lab.define({"up": "$up"})
        process = millrace.start(*lab.command("run", *lab.span()))
        process.wait_for("the limit is 1000")
        process.stop(code=None)
    assert waiting_rows(millrace) > 0


def test_a_deep_type(millrace, db):
    db.query(f"CREATE TABLE t (id UInt8, deep {nested('Array(', 'UInt8', ')', 40)}) ENGINE = Log")
    config = json_into(millrace, {"out": clickhouse_sink(db.url())})
    millrace.run("-c", config, stdin=lines([{"id": 1, "deep": []}, {"id": 2}]))
    assert db.query("SELECT id FROM t") == "2"
    assert "does not write the type" in rejects(millrace)[0]["reason"]


def test_a_path_from_a_template(millrace):
    config = json_into(millrace, {"out": {"type": "file", "path": "logs/{{ id }}"} | JSON})
    millrace.run("-c", config, stdin=lines([{"id": "a/" * MIB}, {"id": "b"}]))
    assert [path.name for path in (millrace.folder / "logs").iterdir()] == ["b"]
    assert "over 1024 bytes" in rejects(millrace)[0]["reason"]


def test_a_whisper_file(millrace):
    make(millrace.folder / "in/a.wsp", times=[NOW])
    schemas = millrace.config("[all]\npattern = .\nretentions = 1s:20y\n", "schemas.conf")
    millrace.run("import", "whisper", "in", "--to", "whisper:out", "--dst-schemas", schemas, code=1)
    assert "4 GiB" in rejects(millrace)[0]["reason"] and not (millrace.folder / "out/a.wsp").exists()


def test_requests_in_flight(millrace):
    arrived, may_answer = [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            arrived.append(self.rfile.read(int(self.headers["Content-Length"])))
            may_answer.wait()
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 100

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        options = {"batch": {"max_events": 1}, "request": {"concurrency": 1000}}
        sink = {"type": "http", "uri": f"http://127.0.0.1:{server.server_port}"} | JSON | options
        process = millrace.start("-c", json_into(millrace, {"out": sink}))
        process.send(ids(0, 100))
        wait_until(lambda: len(arrived) >= 32 and waiting_rows(millrace) == 100)
        at_once = len(arrived)
        may_answer.set()
        process.wait()
        server.shutdown()
    assert (at_once, len(arrived)) == (32, 100)


def test_free_disk(millrace):
    config = json_into(millrace, nowhere(), ".noise = random_bytes(60000)", spool={"min_free_bytes": "9000TiB"})
    with millrace.config(f'{{"id":1}}{" " * 60000}\n' * 1000, "input").open() as stdin:
        process = millrace.start("-c", config, "--threads", 1, stdin=stdin)
    process.wait_for("sources are slowed")
    assert "min_free_bytes" in process.stop().stderr
    assert 4 * MIB <= spool(millrace)["disk_bytes"] < 32 * MIB
