"""prometheus_remote_write into a real Prometheus, prometheus_exporter, and internal_metrics."""

import json
import signal
import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from support import free_port, wait_until
from support.program import Millrace
from support.prometheus import Store
from support.sinks import json_into, lines
from support.sources import rejects

NOW = int(time.time())


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Store]:
    with Store("prometheus", tmp_path_factory.mktemp("prometheus")) as store:
        yield store


def metrics_into(millrace: Millrace, sink: dict[str, Any], name: str = "out") -> Path:
    """Each line is a metric. Its time is `at`; without that, it has none."""
    config = json.loads(json_into(millrace, {name: sink | {"inputs": ["timed"]}}, "%at = del(.at)").read_text())
    timed = "if %at == null { del(.timestamp) } else { .timestamp = from_unix_timestamp!(%at) }"
    config["transforms"]["metric"] = {"type": "log_to_metric", "inputs": ["parse"], "all_metrics": True}
    config["transforms"]["timed"] = {"type": "remap", "inputs": ["metric"], "source": timed}
    return millrace.config(config)


def metric(name: str, kind: str = "absolute", **fields: Any) -> dict[str, Any]:
    return {"name": name, "kind": kind} | fields


def observations(name: str, statistic: str, numbers: range) -> list[dict[str, Any]]:
    return [
        metric(name, "incremental", distribution={"samples": [{"value": n, "rate": 1}], "statistic": statistic})
        for n in numbers
    ]


def remote_write(millrace: Millrace, prometheus: Store, **options: Any) -> Path:
    return metrics_into(
        millrace, {"type": "prometheus_remote_write", "endpoint": f"{prometheus.url}/api/v1/write"} | options
    )


def latest(prometheus: Store, query: str, label: str = "__name__") -> dict[str, float]:
    found = prometheus.api("query", query=f"last_over_time({query}[1h])", time=time.time() + 60)["result"]
    return {series["metric"][label]: float(series["value"][1]) for series in found}


def test_every_sample_with_a_time_arrives(millrace: Millrace, prometheus: Store) -> None:
    samples = [
        metric("load", gauge={"value": n}, tags={"Zone": "é", "a": "b", "bare": None}, at=NOW - 300 + n)
        for n in range(300)
    ]
    millrace.run(
        "-c",
        remote_write(millrace, prometheus, default_namespace="all", batch={"max_events": 70}),
        stdin=lines(samples),
    )
    [series] = prometheus.api("query", query="all_load[1h]")["result"]
    assert series["metric"] == {"__name__": "all_load", "Zone": "é", "a": "b"}
    assert series["values"] == [[NOW - 300 + n, str(n)] for n in range(300)]


@pytest.mark.threaded
def test_increments_become_totals(millrace: Millrace, prometheus: Store) -> None:
    events = [metric("hits", "incremental", counter={"value": 2})] * 30000
    events += observations("took", "histogram", range(1, 11)) + observations("size", "summary", range(1, 10001))
    events += [metric("users", "incremental", set={"values": [name]}) for name in "aba"]
    config = remote_write(millrace, prometheus, buckets=[1, 5], quantiles=[0.5])
    millrace.run("-c", config, "--threads", 3, stdin=lines(events))
    totals = latest(prometheus, '{__name__=~"hits|users|took_sum|size_sum|size_count"}')
    assert totals == {"hits": 60000, "users": 2, "took_sum": 55, "size_sum": 50005000, "size_count": 10000}
    assert latest(prometheus, "took_bucket", "le") == {"1": 1, "5": 5, "+Inf": 10}
    assert latest(prometheus, "size", "quantile") == {"0.5": pytest.approx(5000, rel=0.01)}
    assert rejects(millrace) == []


def test_a_sample_that_the_server_refuses_is_a_reject_and_its_neighbours_land(
    millrace: Millrace, prometheus: Store
) -> None:
    config = remote_write(millrace, prometheus)
    millrace.run("-c", config, stdin=lines([metric("old", gauge={"value": 1}, tags={"n": "37"}, at=NOW)]))
    millrace.run(
        "-c", config, stdin=lines(metric("old", gauge={"value": 2}, tags={"n": str(n)}, at=NOW - 9) for n in range(100))
    )
    assert len(latest(prometheus, "old", "n")) == 100
    [reject] = rejects(millrace)
    assert "400: out of order sample" in reject["reason"]
    assert (reject["event"]["tags"], reject["event"]["gauge"]) == ({"n": "37"}, {"value": 2})


def page(port: int, path: str = "/metrics") -> str:
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"http://127.0.0.1:{port}{path}"
        ) as answer:
            return str(answer.read().decode())
    except OSError:
        return ""


def test_the_exporters_page(millrace: Millrace) -> None:
    port = free_port()
    process = millrace.start(
        "-c", metrics_into(millrace, {"type": "prometheus_exporter", "address": f"127.0.0.1:{port}", "buckets": [2]})
    )
    hits = [metric("hits_total", "incremental", namespace="web", counter={"value": 2})] * 3
    odd = metric("odd.name", gauge={"value": 0.5}, tags={"a-b": 'say "\\\n'}, at=1700000000)
    clash = metric("clash", gauge={"value": 1}, tags={"a.b": "1", "a_b": "2"})
    process.send(lines([*hits, *observations("took", "histogram", range(1, 4)), clash, odd]))
    wait_until(lambda: "odd" in page(port))
    assert [line for line in page(port).splitlines() if not line.startswith("# HELP")] == [
        "# TYPE odd_name gauge",
        r'odd_name{a_b="say \"\\\n"} 0.5 1700000000000',
        "# TYPE took histogram",
        'took_bucket{le="2"} 2',
        'took_bucket{le="+Inf"} 3',
        "took_sum 6",
        "took_count 3",
        "# TYPE web_hits_total counter",
        "web_hits_total 6",
    ]
    subprocess.run(["promtool", "check", "metrics"], input=page(port), text=True, check=True)
    assert page(port, "/") == ""
    second = millrace.run("-c", "config.yaml", "--data-dir", "other", code=1)
    assert "in use" in second.stderr
    process.wait()
    assert ["a label twice" in reject["reason"] for reject in rejects(millrace)] == [True]


def test_the_exporter_keeps_its_port_through_reloads_and_forgets_quiet_series(millrace: Millrace) -> None:
    port = free_port()
    sink: dict[str, Any] = {"type": "prometheus_exporter", "address": f"127.0.0.1:{port}"}
    process = millrace.start("-c", metrics_into(millrace, sink))

    def shows(name: str) -> bool:
        process.send(lines([metric("up", gauge={"value": 1})]))
        return f"\n{name} 1" in page(port)

    wait_until(lambda: shows("up"))
    for name in ("out", "renamed"):
        metrics_into(millrace, sink | {"default_namespace": name, "flush_period_secs": 0.3}, name)
        process.popen.send_signal(signal.SIGHUP)
        wait_until(lambda: shows(f"{name}_up"))  # noqa: B023
    wait_until(lambda: "up" not in page(port))
    process.wait()


def test_after_a_reload_the_exporter_waits_for_its_port_and_misses_nothing(millrace: Millrace) -> None:
    sink = {"type": "prometheus_exporter", "address": f"127.0.0.1:{free_port()}"}
    process = millrace.start("-c", metrics_into(millrace, sink))
    process.wait_for("listening on")
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        metrics_into(millrace, sink | {"address": f"127.0.0.1:{port}"})
        process.popen.send_signal(signal.SIGHUP)
        process.wait_for("Address already in use. It tries again")
        process.send(lines([metric("up", gauge={"value": 1})]))
        assert (
            "Address already in use"
            in millrace.run("-c", millrace.folder / "config.yaml", "--data-dir", "other", code=1).stderr
        )
    wait_until(lambda: "\nup 1" in page(port))
    process.wait()


@pytest.mark.threaded
def test_internal_metrics_count_what_each_component_did(millrace: Millrace) -> None:
    port = free_port()
    down = {"type": "http", "inputs": ["some"], "uri": f"http://127.0.0.1:{free_port()}", "encoding": {"codec": "text"}}
    config = {
        "sources": {
            "in": {"type": "stdin"},
            "own": {"type": "internal_metrics", "scrape_interval_secs": 0.05, "tags": {"host_key": ""}},
        },
        "transforms": {"some": {"type": "filter", "inputs": ["in"], "condition": '.message != "b"'}},
        "sinks": {
            "down": down | {"batch": {"timeout_secs": 0}},
            "page": {
                "type": "prometheus_exporter",
                "inputs": ["own"],
                "address": f"127.0.0.1:{port}",
                "suppress_timestamp": True,
            },
        },
    }
    process = millrace.start("-c", millrace.config(config))
    process.send("a\nb\nc\n")
    some = 'component_id="some",component_kind="transform",component_type="filter"'
    sink = 'component_id="down",component_kind="sink",component_type="http"'
    expected = {
        f"vector_component_received_events_total{{{some}}} 3",
        f"vector_component_sent_events_total{{{some}}} 2",
        f'vector_component_discarded_events_total{{{some},intentional="true"}} 1',
        f"vector_component_sent_events_total{{{sink}}} 0",
        f"vector_buffer_size_events{{{sink}}} 2",
        f"vector_component_failing_destinations{{{sink}}} 1",
    }
    wait_until(lambda: expected <= set(page(port).splitlines()))
    process.stop()
