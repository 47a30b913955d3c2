"""`millrace doctor`. Other collectors are Python under their names."""

import contextlib
import http.client
import http.server
import signal
import threading
import time

import pytest

from support import wait_until
from support.clickhouse import QueryError, Server
from support.collectors import stand_in

TABLE = """CREATE TABLE t (message UInt8) ENGINE = MergeTree ORDER BY tuple()
    SETTINGS non_replicated_deduplication_window = 9"""
CONSOLE = {"type": "console", "inputs": ["in"], "encoding": {"codec": "json"}}


def config(millrace, url=None, **more):
    sink = {"type": "clickhouse", "inputs": ["in"], "endpoint": url, "table": "t"} if url else CONSOLE
    return millrace.config({"sources": {"in": {"type": "stdin"}}, "sinks": {"out": sink}} | more)


def doctor(millrace, *arguments, env=None):
    """Unless `env` says otherwise, it sees none of this host's processes."""
    env = {"PROCFS_ROOT": str(millrace.folder / ".output")} if env is None else env
    result = millrace.run("doctor", "-c", "config.yaml", "--json", *arguments, code=None, env=env)
    found = [f"{line['severity']}: {line['message']}" for line in result.json_lines()]
    assert result.code == any(each.startswith("error") for each in found), result.stderr
    return found


def only(found, *words):
    matches = [each for each in found if all(word in each for word in words)]
    assert len(matches) == 1, found
    return matches[0]


def test_other_collectors_are_found_and_their_secrets_are_not_shown(millrace, tmp_path):
    path = config(millrace)
    own, other = (millrace.start("run", "-c", path, *more) for more in ([], ["--data-dir", "other"]))
    for process in (own, other):
        process.wait_for("is running")
    with contextlib.ExitStack() as stack:
        pids = {
            name: stack.enter_context(stand_in(tmp_path, name, "--password", "hunter2", "--config=config.yaml"))
            for name in ("telegraf", "vector", "gnmic")
        }
        found = doctor(millrace, env={})
    for name, pid in (pids | {"millrace": other.pid}).items():
        only(found, f"{name} (pid {pid},", "config.yaml)", "fix: ")
    assert not [each for each in found if "hunter2" in each or f"(pid {own.pid}," in each]


def test_the_way_to_stop_a_collector_follows_what_keeps_it(millrace, tmp_path):
    cases = {
        "0::/system.slice/telegraf.service": "run: sudo systemctl disable --now telegraf.service",
        "0::/user.slice/user-1.slice/user@1.service/app.slice/telegraf.service": "run: systemctl --user disable",
        "0::/system.slice/ssh.service": "run: kill 3;",
        "0::/system.slice/docker-0123456789abcdef.scope": "run: docker stop 0123456789ab",
        "0::/user.slice/user-1.slice/session-2.scope": "run: kill 5",
    }
    for pid, cgroup in enumerate(cases, 1):
        (tmp_path / f"proc/{pid}").mkdir(parents=True)
        for name, text in {"comm": "telegraf\n", "cmdline": "telegraf\0", "cgroup": cgroup + "\n"}.items():
            (tmp_path / f"proc/{pid}/{name}").write_text(text)
    config(millrace)
    found = doctor(millrace, env={"PROCFS_ROOT": "proc"})
    for pid, advice in enumerate(cases.values(), 1):
        only(found, f"(pid {pid}", advice)


@pytest.fixture
def logging_db(tmp_path):
    server = Server(tmp_path / "server")
    server.more_config = f"<query_log/><logger><level>error</level><errorlog>{tmp_path}/err.log</errorlog></logger>"
    with server:
        yield server.database("test")


def test_other_writers_and_their_failures_are_named(millrace, logging_db):
    db = logging_db
    db.query(TABLE)
    path = config(millrace, db.url("native"))
    millrace.run("run", "-c", path, stdin="1\n")
    db.query("SYSTEM FLUSH LOGS")
    assert doctor(millrace) == []

    db.query("INSERT INTO t VALUES (1)")
    for sql in ["INSERT INTO `test`.`cpu` VALUES ('private')"] * 2 + ["INSERT INTO default.elsewhere VALUES (1)"]:
        with pytest.raises(QueryError):
            db.query(sql)
    db.query("SYSTEM FLUSH LOGS")

    def insert_until_killed():
        with contextlib.suppress(QueryError):
            db.query("INSERT INTO t SELECT sleepEachRow(0.1) FROM system.numbers", max_block_size=1, query_id="slow")

    slow = threading.Thread(target=insert_until_killed)
    slow.start()
    wait_until(lambda: db.query("SELECT count() FROM system.processes WHERE query_id = 'slow'") == "1")
    try:
        found = doctor(millrace)
    finally:
        db.query("KILL QUERY WHERE query_id = 'slow'")
        slow.join()
    only(found, "warning", '"default" at 127.0.0.1', "Python-urllib", "made 1 insert into test.t")
    only(found, "error", "made 2 failed inserts into test.cpu", "so another client does")
    only(found, "warning", "is inserting into test.t now")
    only(found, "warning", "UNKNOWN_TABLE", "default.elsewhere")
    assert len(found) == 4 and "private" not in str(found)

    wait_until(lambda: "elsewhere" in (millrace.folder / "err.log").read_text())
    only(doctor(millrace, "--server-log", "err.log"), "err.log: 2 inserts into", "from 127.0.0.1", "test.cpu does not")


def test_doctor_leaves_the_servers_last_error_as_it_was(millrace, own_db):
    own_db.query(TABLE)
    config(millrace, own_db.url())
    with pytest.raises(QueryError):
        own_db.query("INSERT INTO cpu VALUES (1)")
    for _ in range(2):
        found = doctor(millrace)
        only(found, "error", "test.cpu does not exist", "(1 since the server started)")
        only(found, "unchecked", "system.query_log")
    own_db.server.kill()
    only(doctor(millrace), "error: sinks.out", "fix: see that the server runs")


def test_the_error_log_is_summed_up_by_cause(millrace):
    def line(age, port, query):
        return (
            f"{time.strftime('%Y.%m.%d %H:%M:%S', time.localtime(time.time() - age))}.000001 [ 7 ] {{id}} <Error> "
            "executeQuery: Code: 60. DB::Exception: Table test.cpu does not exist. (UNKNOWN_TABLE) (version 25.3.1.1) "
            f"(from 10.0.0.7:{port}) (in query: {query}), Stack trace:\n\n0. DB::Exception::Exception()\n"
        )

    insert = "INSERT INTO test.cpu (a) VALUES (1)"
    millrace.config(line(9999, 1, insert) + line(9, 2, insert) + line(5, 3, insert) + line(1, 4, "SELECT 1"), "err.log")
    config(millrace)
    [found] = doctor(millrace, "--server-log", "err.log")
    assert "2 inserts into test.cpu from 10.0.0.7 failed: Table test.cpu does not exist." in found
    only(doctor(millrace, "--server-log", "absent.log"), "unchecked", "No such file")


@contextlib.contextmanager
def clock_ahead(db):
    """A proxy that makes the server's clock seem 90 s fast. Gives its URL."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", db.server.http_port)) as upstream:
                upstream.request("POST", self.path, body.replace(b"now64(3)", b"now64(3) + 90"))
                answer = upstream.getresponse()
                content = answer.read()
            self.send_response(answer.status)
            for name, value in answer.getheaders():
                if name.startswith("X-ClickHouse"):
                    self.send_header(name, value)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}/{db.name}"
        finally:
            proxy.shutdown()


def test_clock_skew_parts_and_free_disk(millrace, db):
    db.query(TABLE)
    db.query("SYSTEM STOP MERGES t")
    db.query(
        "INSERT INTO t SELECT 1 FROM numbers(300)",
        max_block_size=1,
        min_insert_block_size_rows=1,
        insert_deduplicate=0,
        deduplicate_insert="disable",
    )
    with clock_ahead(db) as url:
        config(millrace, url, spool={"min_free_bytes": "1000000GiB"})
        found = doctor(millrace)
    only(found, "error", "s ahead of this host's")
    only(found, "error", f"{db.name}.t has 300 parts")
    only(found, "error", "takes no input below")


def test_backlog_and_rejects(millrace, db):
    db.query(TABLE)
    path = config(millrace, db.url())
    millrace.run("run", "-c", path, stdin="many\n")
    db.query("DROP TABLE t")
    process = millrace.start("run", "-c", path)
    process.send("1\n")
    wait_until(lambda: "does not exist" in millrace.run("spool").stdout)
    found = doctor(millrace)
    only(found, "error", "1 event could not be stored", "rejects replay")
    only(found, "error", "sinks.out: 1 rows", "does not exist")


def test_a_source_that_cannot_read(millrace):
    failing = {"in": {"type": "exec", "command": ["/no/such/program"]}}
    millrace.start("run", "-c", config(millrace, sources=failing)).wait_for("/no/such/program")
    only(doctor(millrace), "warning", "the source in logged", "/no/such/program")


def test_a_running_config_that_differs_from_the_file(millrace):
    process = millrace.start("run", "-c", config(millrace))
    process.wait_for("is running")
    assert doctor(millrace) == []
    config(millrace, sinks={"out": CONSOLE | {"target": "stderr"}, "more": CONSOLE})
    only(doctor(millrace), "error", "out is changed", "more is new", f"kill -HUP {process.pid}")
    process.popen.send_signal(signal.SIGHUP)
    process.wait_for("reloaded")
    assert doctor(millrace) == []
