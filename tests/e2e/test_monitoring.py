"""top, tap, the status page, /metrics, /health and the log, beside a millrace that is running."""

import contextlib
import itertools
import json
import os
import pty
import re
import select
import signal
import socket
import stat
import subprocess
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from support import BINARY, ROOT, free_port, wait_until

ALERTS = ROOT / "examples/alerts"
IS_BAD = "(to_int(.status) ?? 0) >= 500"
BROWSER = os.environ.get("MILLRACE_TEST_BROWSER", "")
in_browser = pytest.mark.skipif(not BROWSER, reason="set MILLRACE_TEST_BROWSER=chromium to try the page in a browser")


def get(port, path, headers=None, method="GET"):
    connection = HTTPConnection("127.0.0.1", port, timeout=30)
    connection.request(method, path, headers=headers or {})
    response = connection.getresponse()
    answer = response.status, response.read().decode(), response.headers
    connection.close()
    return answer


def link(process):
    """The latest in the log."""
    return re.findall(r"page is at (http://[\d.:]+/)", process.stderr)[-1]


def read(process, path):
    code, body, _ = get(urlsplit(link(process)).port, path)
    assert code == 200
    return json.loads(body)


def start(millrace, sink=None, *arguments, **more):
    """JSON lines from stdin, of which those with a status of 500 and up reach the sink."""
    config = {
        "sources": {"in": {"type": "stdin", "decoding": {"codec": "json"}}},
        "transforms": {
            "split": {"type": "exclusive_route", "inputs": ["in"], "routes": [{"name": "bad", "condition": IS_BAD}]}
        },
        "sinks": {
            "out": {"inputs": ["split.bad"]} | (sink or {"type": "blackhole"}),
            "rest": {"type": "blackhole", "inputs": ["split._unmatched"]},
        },
    }
    process = millrace.start("run", "-c", millrace.config(config | more), *arguments)
    process.wait_for("is running")
    return process


def lines(*events):
    return "".join(json.dumps(event) + "\n" for event in events)


def api(port, **more):
    return {"enabled": True, "address": f"127.0.0.1:{port}"} | more


def table_sink(db):
    db.query("CREATE TABLE t (status UInt16, size UInt8) ENGINE = MergeTree ORDER BY status")
    return {"type": "clickhouse", "endpoint": db.url(), "table": "t"}


def component(status, name):
    return next(each for each in status["components"] if each["id"] == name)


def tap(millrace, *arguments):
    process = millrace.start("tap", "--interval", 20, *arguments)
    process.wait_for("tapping")
    return process


def test_the_socket_is_private_and_goes_with_the_process(millrace):
    assert "no millrace is running" in millrace.run("top", code=1).stderr
    path = millrace.data_dir / "control.sock"
    start(millrace).kill()
    assert "no millrace is running" in millrace.run("tap", code=1).stderr
    process = start(millrace)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    millrace.run("top", "-i", 1)
    process.stop()
    assert not path.exists()


def test_the_socket_works_in_a_folder_with_a_long_path(millrace):
    folder = millrace.folder / ("d" * 150)
    start(millrace, None, "--data-dir", folder)
    assert "split" in millrace.run("top", "-i", 1, "--data-dir", folder).stdout


@pytest.mark.threaded
def test_tap_shows_one_edge_and_takes_nothing_from_it(millrace):
    process = start(millrace)
    taps = [
        tap(millrace, "split.bad"),
        tap(millrace, "--inputs-of", "res*", "--meta"),
        tap(millrace, "in", "--filter", "to_int!(.status) == 503"),
        tap(millrace, "in", "--count", 1, "--format", "logfmt"),
    ]
    process.send(lines({"status": 200, "text": "\x1b[2J"}, {"status": 500}, {"status": 503}, {"status": "none"}))
    assert "out: 2 received, 2 delivered" in process.wait().stderr
    bad, rest, filtered, first = (each.wait() for each in taps)
    assert [each["status"] for each in bad.json_lines()] == [500, 503]
    assert [(each["component_id"], each["event"]["status"]) for each in rest.json_lines()] == [
        ("split._unmatched", 200),
        ("split._unmatched", "none"),
    ]
    assert [each["status"] for each in filtered.json_lines()] == [503]
    assert "the filter fails" in filtered.stderr
    assert first.stdout.count("\n") == 1 and "status=200" in first.stdout and "\x1b" not in first.stdout


def test_tap_names_what_is_wrong_with_its_arguments(millrace):
    start(millrace)
    assert "in, split, split.bad, split._unmatched" in millrace.run("tap", "splat", code=78).stderr
    assert "--filter:1:" in millrace.run("tap", "--filter", ".a ==", code=78).stderr
    assert "the filter is wrong" in millrace.run("tap", "--filter", ".a = true", code=78).stderr


def test_a_tap_that_is_not_read_holds_nothing_up(millrace):
    process = start(millrace)
    stuck = tap(millrace, "--limit", 100000)
    stuck.popen.send_signal(signal.SIGSTOP)
    process.send(lines({"status": 500, "text": "x" * 1000}) * 20000)
    assert "out: 20000 received, 20000 delivered" in process.wait().stderr


@pytest.mark.threaded
def test_top_gives_counts_rates_cpu_and_an_outage(millrace):
    sink = {"type": "clickhouse", "endpoint": f"http://127.0.0.1:{free_port()}", "table": "t"}
    process = start(millrace, sink)
    top = millrace.start("top", "--json", "-i", 50, "-n", 100000)
    top.wait_for("\n")
    process.send(lines({"status": 200}, {"status": 500}, {"status": 500}) * 100)

    def statuses_until_settled():
        statuses = [json.loads(line) for line in top.stdout.split("\n")[:-1]]
        split, out = component(statuses[-1], "split"), component(statuses[-1], "out")
        return split["sent"] == 300 and out["backlog_rows"] == 200 and "trouble" in out and statuses

    statuses = wait_until(statuses_until_settled)
    counted = sum(
        component(now, "split")["received_rate"] * (now["clock_secs"] - before["clock_secs"])
        for before, now in itertools.pairwise(statuses)
    )
    assert counted == pytest.approx(300)
    assert all(component(statuses[-1], name)["cpu_secs"] > 0 for name in ("in", "split", "out"))
    top.wait_for("latency_secs")

    text = millrace.run("top", "-i", 20).stdout
    assert re.search(r"^split +exclusive_route +0 +0 +300 +300 +0 +0 ", text, re.MULTILINE)
    assert "NOT DELIVERING out: " in text


def test_top_leaves_the_terminal_as_it_found_it(millrace):
    start(millrace)
    ours, theirs = pty.openpty()
    top = subprocess.Popen([BINARY, "top"], stdin=theirs, stdout=theirs, env=millrace.env)
    shown = b""
    for key, until in ((b"", b"q quits"), (b"q", b"\x1b[?1049l")):
        os.write(ours, key)
        while until not in shown:
            assert select.select([ours], [], [], 30)[0]
            shown += os.read(ours, 65536)
    assert top.wait(30) == 0 and b"exclusive_route" in shown
    os.close(ours)
    os.close(theirs)


def test_other_sites_cannot_read_the_page_and_nobody_can_write(millrace):
    port = free_port()
    process = start(millrace, api=api(port, hosts=["collector"]))
    for path in ("/", "/status", "/metrics"):
        for host in (f"127.0.0.1:{port}", f"[::1]:{port}", "LOCALHOST", f"collector:{port}"):
            code, _, headers = get(port, path, {"Host": host})
            assert code == 200 and "Access-Control-Allow-Origin" not in headers
            assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
        for host in (f"other.example:{port}", "localhost.other.example", "127.0.0.1.other.example", ""):
            assert get(port, path, {"Host": host})[0] == 403
    assert get(port, "/status", {"Sec-Fetch-Site": "cross-site"})[0] == 403
    assert get(port, "/status", method="POST")[0] == 405
    assert get(port, "/health", {"Host": "other.example"})[:2] == (200, '{"ok":true}\n')
    assert "digest" not in str(read(process, "/status"))


def get_as_nobody(address, path, key=""):
    os.seteuid(65534)
    try:
        client = socket.socket()
    finally:
        os.seteuid(0)
    with client:
        client.connect(address)
        client.sendall(f"GET {path} HTTP/1.0\r\nHost: localhost\r\nAuthorization: Bearer {key}\r\n\r\n".encode())
        answer = client.makefile().read()
    return int(answer.split()[1]), answer


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_another_user_sees_nothing_of_an_event_without_the_key_that_top_gives(millrace):
    def key_of_this_run():
        return re.findall(r"/#(\w{32})\n", millrace.run("top", "-i", 1).stdout)[0]

    address = ("127.0.0.1", free_port())
    process = start(millrace, api=api(address[1]))
    process.send("private words\n")
    wait_until(lambda: read(process, "/status")["recent_rejects"])
    earlier = key_of_this_run()
    assert earlier not in process.stop().stderr

    start(millrace, api=api(address[1]))
    key = key_of_this_run()
    assert "private" in get_as_nobody(address, "/status", key)[1]
    for wrong in ("", earlier):
        assert [get_as_nobody(address, path, wrong)[0] for path in ("/status", "/charts/15m")] == [403, 403]
    for path in ("/", "/page.js", "/metrics", "/health"):
        code, answer = get_as_nobody(address, path)
        assert code == 200 and "private" not in answer and key not in answer


@pytest.mark.parametrize(
    ("section", "listener"),
    [("sources", {"type": "http_server"}), ("sinks", {"type": "prometheus_exporter", "inputs": ["own"]})],
)
def test_health_names_a_listener_for_as_long_as_it_waits_for_its_port(millrace, section, listener):
    port = free_port()
    process = start(millrace, api=api(port))
    config = json.loads((millrace.folder / "config.yaml").read_text())
    config["sources"]["own"] = {"type": "internal_metrics"}
    with socket.create_server(("127.0.0.1", 0)) as holder:
        config[section]["late"] = listener | {"address": f"127.0.0.1:{holder.getsockname()[1]}"}
        millrace.config(config)
        process.popen.send_signal(signal.SIGHUP)
        wait_until(lambda: get(port, "/health")[:2] == (503, '{"not_listening":["late"],"ok":false}\n'))
    wait_until(lambda: get(port, "/health")[0] == 200)


@pytest.mark.threaded
def test_a_reload_moves_the_page_and_a_taken_port_stops_nothing(millrace):
    with socket.create_server(("127.0.0.1", free_port())) as taken:
        process = start(millrace, api=api(taken.getsockname()[1]))
    assert "running without the status page" in process.stderr
    port, file = free_port(), millrace.folder / "config.yaml"
    millrace.config(json.loads(file.read_text().replace('"rest"', '"others"')) | {"api": api(port)})
    process.popen.send_signal(signal.SIGHUP)
    process.wait_for("reloaded")
    assert component(read(process, "/status"), "others")["type"] == "blackhole"
    process.stop()


def test_rejects_are_logged_once_for_each_cause_shown_and_measured(millrace, db):
    port = free_port()
    process = start(millrace, table_sink(db), "--log-format", "json", api=api(port), expire_metrics_secs=1)
    process.send(lines(*({"status": 500, "size": 300 + i} for i in range(50)), {"status": 70000}, {"status": 500}))
    wait_until(lambda: re.search(r'sent_events_total{component_id="out".*} 1\n', get(port, "/metrics")[1]))
    causes = wait_until(lambda: read(process, "/status")["recent_rejects"])
    assert [(each["column"], each["count"]) for each in causes] == [("status", 1), ("size", 50)]

    metrics = get(port, "/metrics")[1]
    assert "millrace_rejects_waiting_events 51\n" in metrics and "timed_" not in metrics
    for name in set(re.findall(r"millrace_\w+", (ALERTS / "millrace.rules.yaml").read_text())):
        assert f"# TYPE {name} " in metrics
    lint = subprocess.run(["promtool", "check", "metrics"], input=metrics, capture_output=True, text=True, check=False)
    assert [line for line in lint.stderr.splitlines() if not line.endswith("no help text")] == []

    log = [json.loads(line) for line in process.stop().stderr.splitlines()]
    rejected = [each for each in log if "rejected an event" in each["message"]]
    assert [each["component_id"] for each in rejected] == ["out", "out"]
    assert "expire_metrics_secs has no effect" in log[0]["message"]


def test_the_alerts_fire_for_an_old_backlog_and_for_rejects(tmp_path):
    series = {
        'millrace_buffer_oldest_event_age_seconds{component_id="slow"}': "0+60x20",
        'millrace_buffer_oldest_event_age_seconds{component_id="fine"}': "1x20",
        'millrace_component_errors_total{component_id="picky"}': "0x8 3x12",
        'millrace_component_errors_total{component_id="fine"}': "5x20",
    }
    firing = [("MillraceBacklogIsOld", "slow"), ("MillraceIsRejecting", "picky")]
    check = {
        "expr": 'count by (alertname, component_id) (ALERTS{alertstate="firing"})',
        "eval_time": "10m",
        "exp_samples": [{"labels": f'{{alertname="{a}",component_id="{c}"}}', "value": 1} for a, c in firing],
    }
    test = {"interval": "1m", "input_series": [{"series": s, "values": v} for s, v in series.items()]}
    file = tmp_path / "test.yaml"
    rules = [str(ALERTS / "millrace.rules.yaml")]
    file.write_text(json.dumps({"rule_files": rules, "tests": [test | {"promql_expr_test": [check]}]}))
    subprocess.run(["promtool", "test", "rules", file], check=True)
    subprocess.run(["promtool", "check", "config", ALERTS / "prometheus.yaml"], check=True)


def start_without_config(millrace):
    process = millrace.start("run")
    process.wait_for("No config was given")
    return process


def charted(process, span):
    answer = read(process, f"/charts/{span}")
    assert "error" not in answer
    return {line: value for line, _, value in answer.get("points", [])}


def test_with_no_config_the_page_charts_this_host_even_if_its_port_is_taken(millrace):
    with socket.socket() as taken:
        taken.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        with contextlib.suppress(OSError):  # it is taken already
            taken.bind(("127.0.0.1", 8686))
            taken.listen()
        process = start_without_config(millrace)
    wait_until(lambda: "cpu_idle" in charted(process, "15m"))
    values = charted(process, "15m")
    assert values["memory_total_bytes"] == float(
        millrace.query("SELECT any(value) FROM metrics WHERE metric_name = 'memory_total_bytes'")
    )
    cpus = float(millrace.query("SELECT any(value) FROM metrics WHERE metric_name = 'logical_cpus'"))
    assert 0 <= values["cpu_idle"] < cpus * 2
    wait_until(lambda: "memory_total_bytes" in charted(process, "7d"))
    process.stop()


def render(millrace, url):
    """The page's markup once its script has run."""
    command = [BROWSER, "--headless", f"--user-data-dir={millrace.folder}/browser"]
    command += ["--no-sandbox"] * (os.geteuid() == 0)
    command += [
        "--disable-background-networking",
        "--virtual-time-budget=3000",
        "--dump-dom",
        url,
    ]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout


@in_browser
def test_a_browser_draws_the_charts(millrace):
    process = start_without_config(millrace)
    wait_until(lambda: "cpu_idle" in charted(process, "15m"))
    page = render(millrace, link(process))
    assert re.search(r"[\d.]+%</b><small>busy", page) and re.search(r"iB</b><small>in use", page)
    assert ">Running<" in page and "host_metrics source" in page


@in_browser
def test_a_browser_shows_a_reject_as_text(millrace, db):
    process = start(millrace, table_sink(db), api=api(free_port()))
    process.send(lines({"status": 500, "size": "<i>large</i>"}))
    wait_until(lambda: read(process, "/status")["recent_rejects"])
    page = render(millrace, link(process))
    assert "&lt;i&gt;large&lt;/i&gt;" in page and "<i>" not in page and ">1 rejected<" in page
