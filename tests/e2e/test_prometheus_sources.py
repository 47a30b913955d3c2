"""The prometheus_scrape and prometheus_remote_write sources."""

import contextlib
import http.server
import socket
import subprocess
import threading

import pytest

from support import free_port, wait_until
from support.listening import listen, post
from support.protobuf import field
from support.sources import await_events, printed, rejects, to_console

PAGE = r"""# HELP hits Said so.
# TYPE hits counter
hits{path="a\"b\\c\n",instance="own",} 3 1700000000123
loose -1.5e3
broken{ 1
# TYPE wait histogram
wait_bucket{le="2"} 5
wait_bucket{le="0.5"} 1
wait_bucket{le="+Inf"} 6
wait_sum 9.5
wait_count 6
# TYPE size summary
size{quantile="0.5"} 4
size_sum 8
size_count 2
# TYPE partial histogram
partial_bucket{le="1"} 2
"""


@contextlib.contextmanager
def running(*command):
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


def node_exporter(port):
    return running(
        "prometheus-node-exporter",
        f"--web.listen-address=127.0.0.1:{port}",
        "--collector.disable-defaults",
        "--collector.cpu",
    )


def series(labels, *parts):
    return field(
        1, b"".join(field(1, field(1, k.encode()) + field(2, v.encode())) for k, v in labels.items()) + b"".join(parts)
    )


def sample(value, millis=1700000000000):
    return field(2, field(1, value) + field(2, millis))


def write(port, *parts):
    return post(port, b"".join(parts), headers={"Content-Encoding": "identity"})


@pytest.mark.threaded
def test_a_page_becomes_metrics_while_another_endpoint_hangs(millrace):
    class Exporter(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            assert self.path == "/metrics?m=a%20b&m=c" and self.headers["Authorization"] == "Bearer t"
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + PAGE.encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Exporter) as server, socket.create_server(("127.0.0.1", 0)) as mute:
        threading.Thread(target=server.handle_request, daemon=True).start()
        hosts = [f"127.0.0.1:{port}" for port in (mute.getsockname()[1], server.server_port)]
        source = {"type": "prometheus_scrape", "endpoints": [f"http://{host}/metrics" for host in hosts]}
        source |= {
            "instance_tag": "instance",
            "query": {"m": ["a b", "c"]},
            "auth": {"strategy": "bearer", "token": "t"},
        }
        source |= {"scrape_interval_secs": 600, "scrape_timeout_secs": 600}
        process = millrace.start("run", "-c", to_console(millrace, source))
        got = {metric["name"]: metric for metric in await_events(process, 5)}
        process.stop()
    tags = {"path": 'a"b\\c\n', "instance": hosts[1], "exported_instance": "own"}
    assert got["hits"] == {
        "name": "hits",
        "kind": "absolute",
        "counter": {"value": 3},
        "tags": tags,
        "timestamp": "2023-11-14T22:13:20.123Z",
    }
    assert got["loose"]["gauge"] == {"value": -1500}
    buckets = [{"upper_limit": 0.5, "count": 1}, {"upper_limit": 2, "count": 4}]
    assert got["wait"]["aggregated_histogram"] == {"buckets": buckets, "count": 6, "sum": 9.5}
    assert got["size"]["aggregated_summary"] == {"quantiles": [{"quantile": 0.5, "value": 4}], "count": 2, "sum": 8}
    assert got["partial_bucket"]["gauge"] == {"value": 2}
    assert [reject["event"]["message"] for reject in rejects(millrace)] == ["broken{ 1"]


def test_node_exporter_is_scraped_and_prometheus_writes_it(millrace, db):
    exporter, receiver = free_port(), free_port()
    sources = {
        "scraped": {
            "type": "prometheus_scrape",
            "endpoints": [f"http://127.0.0.1:{exporter}/metrics"],
            "scrape_interval_secs": 0.5,
        },
        "written": {"type": "prometheus_remote_write", "address": f"127.0.0.1:{receiver}", "path": "/api/v1/write"},
    }
    sink = {"type": "clickhouse", "endpoint": db.url(), "batch": {"timeout_secs": 0.05}}
    sinks = {f"to_{name}": sink | {"inputs": [name], "table": name} for name in sources}
    for name in sources:
        db.query(f"CREATE TABLE {name} (name String, tags Map(String, String), value Float64) ORDER BY name")
    job = {"job_name": "node", "static_configs": [{"targets": [f"127.0.0.1:{exporter}"]}]}
    remote = {"url": f"http://127.0.0.1:{receiver}/api/v1/write", "queue_config": {"batch_send_deadline": "100ms"}}
    config = millrace.config(
        {"global": {"scrape_interval": "500ms"}, "scrape_configs": [job], "remote_write": [remote]}, "prometheus.yaml"
    )
    flags = [f"--config.file={config}", "--web.listen-address=127.0.0.1:0", "--scrape.discovery-reload-interval=100ms"]

    def names(table):
        own_tags = "mapFilter((key, _) -> key NOT IN ('job', 'instance'), tags)"
        return db.query(f"SELECT DISTINCT name, {own_tags} FROM {table} WHERE match(name, '^(node|go)_')")

    process = millrace.start("run", "-c", millrace.config({"sources": sources, "sinks": sinks}))
    with node_exporter(exporter), running("prometheus", *flags, f"--storage.tsdb.path={millrace.folder}/tsdb"):
        wait_until(
            lambda: (
                "node_cpu_seconds_total" in names("written")
                and names("written").count("\n") == names("scraped").count("\n")
            ),
            timeout=60,
        )
        process.stop()
    assert "go_gc_duration_seconds\t{'quantile':'0.25'}" in names("scraped")
    assert rejects(millrace) == []


def test_remote_write_takes_types_from_metadata_and_keeps_native_histograms(millrace):
    process, port = listen(millrace, {"type": "prometheus_remote_write", "skip_nan_values": True})
    # Schema 0; one in the zero bucket; 2 in (1, 2] and, after a gap, 1 in (4, 8].
    spans = field(11, field(1, 2) + field(2, 1)) + field(11, field(1, 2) + field(2, 1))
    native = field(4, field(1, 4) + field(3, 9.0) + field(6, 1) + spans + field(12, bytes([4, 1])) + field(15, 1000))
    status, answer = write(
        port,
        series({"__name__": "hits", "job": "a"}, sample(2.0), sample(float("nan"))),
        series({"job": "nameless"}, sample(1.0)),
        series({"__name__": "wait"}, native),
        series({"__name__": "history", "job": "b"}, *[sample(float(n), n) for n in range(1000)]),
        field(3, field(1, 1) + field(2, b"hits")),
    )
    assert status == 200 and "no label __name__" in answer
    assert write(port, b"\x0a\x7fshort")[0] == post(port, "not snappy")[0] == 400
    assert (
        post(port, "", headers={"Content-Type": "application/x-protobuf;proto=io.prometheus.write.v2.Request"})[0]
        == 415
    )
    process.stop()
    hits, wait, *history = printed(process)
    assert hits == {
        "name": "hits",
        "kind": "absolute",
        "counter": {"value": 2},
        "tags": {"job": "a"},
        "timestamp": "2023-11-14T22:13:20Z",
    }
    buckets = [{"upper_limit": limit, "count": count} for limit, count in [(0, 1), (2, 2), (8, 1)]]
    assert wait["aggregated_histogram"] == {"buckets": buckets, "count": 4, "sum": 9}
    assert [(metric["gauge"]["value"], metric["tags"]) for metric in history] == [
        (n, {"job": "b"}) for n in range(1000)
    ]


def test_remote_write_takes_each_series_own_labels_whatever_came_before(millrace):
    process, port = listen(millrace, {"type": "prometheus_remote_write"})
    usual = series({"__name__": "m", "a": "1", "b": "2"}, sample(1.0))
    late = field(1, field(1, b"c") + field(2, b"3"))
    odd = {
        series({"__name__": "m", "a": "1"}, sample(1.0)): {"a": "1"},
        series({"__name__": "m", "a": "1", "c": "2"}, sample(1.0)): {"a": "1", "c": "2"},
        series({"__name__": "m", "a": "1", "b": "2", "c": "3"}, sample(1.0)): {"a": "1", "b": "2", "c": "3"},
        series({"__name__": "m", "a": "1", "b": "2"}, sample(1.0), late): {"a": "1", "b": "2", "c": "3"},
        series({"b": "1", "a": "2", "__name__": "m"}, sample(1.0)): {"a": "2", "b": "1"},
        series({"__name__": "m"}, sample(1.0)): None,
    }
    assert write(port, *(usual * 3 + each for each in odd))[0] == 200
    process.stop()
    expected = [tags for each in odd.values() for tags in [{"a": "1", "b": "2"}] * 3 + [each]]
    assert [metric.get("tags") for metric in printed(process)] == expected
