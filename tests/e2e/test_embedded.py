"""The embedded ClickHouse: who can use it for what, and how it starts and stops."""

import contextlib
import http.client
import json
import os
import signal
import socket
import stat
import time
import urllib.parse
from pathlib import Path

import pytest

from support import wait_until


def engine_pid(millrace):
    """The process that has this test's folder among its arguments."""
    mark = f"--embedded-engine\0{millrace.data_dir}/clickhouse\0".encode()
    for command in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if mark in command.read_bytes():
                return int(command.parent.name)
    return None


def stopped_cleanly(millrace):
    """The engine removes this file as its last act."""
    return not engine_pid(millrace) and not (millrace.data_dir / "clickhouse/data/status").exists()


class Served:
    """A running `millrace db`, used as Grafana would use it."""

    def __init__(self, millrace, *arguments, env=None):
        self.process = millrace.start("db", "--json", *arguments, env=env)
        self.process.wait_for("password_file")
        self.login = json.loads(self.process.stdout)
        self.password = Path(self.login["password_file"]).read_text()

    def connect(self):
        return http.client.HTTPConnection(self.login["host"], self.login["http_port"], timeout=30)

    def ask(self, sql, **login):
        login = login or {"user": self.login["user"], "password": self.password}
        with contextlib.closing(self.connect()) as connection, contextlib.suppress(ConnectionError):
            connection.request("POST", "/?" + urllib.parse.urlencode(login), sql.encode())
            return connection.getresponse().read().decode().strip()
        return "no answer"


def test_query_works_with_no_engine_running_and_leaves_none(millrace):
    millrace.query("CREATE TABLE t ORDER BY n AS SELECT 42 AS n")
    assert stopped_cleanly(millrace)
    assert "│ 42 │" in millrace.run("query", "SELECT * FROM t").stdout
    assert millrace.query("EXISTS t", "--data-dir", "elsewhere") == "0"
    assert millrace.query("EXISTS password") == "0"


def test_a_data_folder_can_be_moved(millrace, tmp_path):
    millrace.query("CREATE TABLE t ORDER BY n AS SELECT 42 AS n")
    moved = millrace.data_dir.rename(tmp_path / "a <new> & 'odd' place")
    assert millrace.query("SELECT * FROM t", "--data-dir", moved) == "42"


def test_db_says_how_to_connect_and_keeps_its_ports_and_password(millrace):
    first = Served(millrace)
    assert first.ask("SELECT currentUser()") == "millrace"
    idle = first.connect()
    idle.request("GET", "/ping")
    assert idle.getresponse().read() == b"Ok.\n"
    first.process.stop(signal.SIGINT)
    assert stopped_cleanly(millrace)

    again = millrace.start("db")
    again.wait_for(f"http://127.0.0.1:{first.login['http_port']}")
    assert first.ask("SELECT 1") == "1"
    result = again.stop()
    assert first.password not in result.stdout + result.stderr


def test_only_the_password_gets_in_and_bad_clients_do_no_harm(millrace):
    db = Served(millrace)
    pid, native = engine_pid(millrace), f"127.0.0.1:{db.login['native_port']}"
    assert "Code: 700" in db.ask("SELECT 1", user="default")
    assert "Code: 516" in db.ask("SELECT 1", user="millrace", password="")
    assert "code 700" in millrace.run("query", "--url", f"clickhouse://{native}", "SELECT 1", code=1).stderr
    assert "code 516" in millrace.run("query", "--url", f"clickhouse://millrace:x@{native}", "SELECT 1", code=1).stderr
    for port in (db.login["http_port"], db.login["native_port"]):
        with socket.create_connection(("127.0.0.1", port)) as junk:
            junk.sendall(bytes(range(255, 0, -1)) + b"\r\n\r\n")
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.2", port))
    assert "Code: 700" in db.ask("SELECT 1", user="default")
    assert db.ask("SELECT 1") == "1" and engine_pid(millrace) == pid


def test_the_account_cannot_write_files_run_programs_or_connect_elsewhere(millrace, tmp_path):
    db = Served(millrace, env={"CONFIG_SECRET": "hush"})
    own = f"127.0.0.1:{db.login['http_port']}"
    for sql in (
        f"INSERT INTO FUNCTION file('{tmp_path}/written.tsv') SELECT 1",
        f"CREATE TABLE f (s String) ENGINE = File(TSV, '{tmp_path}/written.tsv')",
        f"CREATE DATABASE d ENGINE = Filesystem('{tmp_path}')",
        f"SELECT * FROM url('http://{own}/ping', TSV, 's String')",
        f"CREATE TABLE u (s String) ENGINE = URL('http://{own}/ping', TSV)",
        "CREATE DICTIONARY d (k UInt64) PRIMARY KEY k SOURCE(EXECUTABLE(command 'true' format TSV)) "
        "LAYOUT(FLAT) LIFETIME(0)",
        "SYSTEM STOP LISTEN HTTP",
    ):
        assert "ACCESS_DENIED" in db.ask(sql), sql
    assert "user scripts folder" in db.ask("SELECT * FROM executable('/bin/true', TSV, 's String')")
    assert b"hush" not in Path(f"/proc/{engine_pid(millrace)}/environ").read_bytes()
    folder = millrace.data_dir / "clickhouse"
    assert all(stat.S_IMODE(path.stat().st_mode) & 0o077 == 0 for path in (folder, *folder.iterdir()))


@pytest.mark.capped(mib=None, cpu_seconds=30)  # the engine has the cap under test
def test_the_memory_limit_is_the_configs(millrace):
    config = millrace.config({"embedded": {"memory_bytes": "512MiB"}})
    hungry = "SELECT length(groupArray(number)) FROM numbers(100000000)"
    assert "maximum: 512.00 MiB" in millrace.run("query", "-c", config, "--url", "embedded", hungry, code=1).stderr


def test_the_engine_stops_cleanly_when_millrace_is_killed(millrace):
    Served(millrace).process.kill()
    wait_until(lambda: stopped_cleanly(millrace), "the engine to stop")


@pytest.mark.threaded
def test_a_killed_engine_is_started_again_with_its_data(millrace):
    db = Served(millrace)
    db.ask("CREATE TABLE t ORDER BY n AS SELECT 42 AS n")
    os.kill(engine_pid(millrace), signal.SIGKILL)
    db.process.wait_for("killed by SIGKILL")
    db.process.wait_for("running again")
    assert db.ask("SELECT * FROM t") == "42"
    db.process.stop()
    assert stopped_cleanly(millrace)


@pytest.mark.threaded
def test_the_engine_outlives_whoever_started_it_while_others_use_it(millrace):
    starter = Served(millrace)
    pid = engine_pid(millrace)
    other = Served(millrace)
    os.kill(pid, signal.SIGTERM)  # as a service manager does to all of the starter's processes
    starter.process.stop()
    assert other.ask("SELECT 1") == "1" and engine_pid(millrace) == pid

    os.kill(pid, signal.SIGKILL)
    other.process.wait_for("running again")
    other.process.stop()
    assert stopped_cleanly(millrace)


@pytest.mark.threaded
def test_commands_may_start_and_end_in_any_order(millrace):
    create = "CREATE TABLE IF NOT EXISTS t (n Int8) ORDER BY n"
    for process in [millrace.start("query", create) for _ in range(4)]:
        process.wait()
    # Each starts at another point in the life of the engine that the one before it started.
    processes = []
    for n in range(12):
        processes.append(millrace.start("query", f"INSERT INTO t VALUES ({n})"))
        time.sleep(n * 0.025)
    for process in processes:
        process.wait()
    assert millrace.query("SELECT count(), uniqExact(n) FROM t") == "12\t12"
    assert stopped_cleanly(millrace)


def test_a_port_that_another_program_took_is_replaced(millrace):
    first = Served(millrace)
    first.process.stop()
    with socket.create_server(("127.0.0.1", first.login["native_port"])):
        second = Served(millrace)
    assert "is taken" in second.process.stderr
    assert second.login["http_port"] == first.login["http_port"]
    assert second.login["native_port"] != first.login["native_port"]


def test_a_missing_or_broken_library_is_named(millrace):
    assert "MILLRACE_CHDB" in millrace.run("query", "SELECT 1", env={"MILLRACE_CHDB": "absent.so"}, code=1).stderr
    broken = millrace.config("this is not a library" * 10, "broken.so")
    assert "invalid ELF header" in millrace.run("query", "SELECT 1", env={"MILLRACE_CHDB": str(broken)}, code=1).stderr
