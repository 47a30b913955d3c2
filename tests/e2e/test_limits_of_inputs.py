"""What millrace fetches or reads, past the limits of docs/limits.md."""

import contextlib
import gzip
import itertools
import json
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from support.gnmi import SYNC, Device, notification, path
from support.limits import GIB, MIB, cases, config_of, heavy, sparse
from support.protobuf import field
from support.sinks import ids, spool
from support.sources import await_events, messages, rejects, to_console

pytestmark = [pytest.mark.release, pytest.mark.capped]


@contextlib.contextmanager
def serving(pieces, status=200, **headers):
    """Gives the URL of a server that answers with these, for as long as it is listened to."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()
            with contextlib.suppress(ConnectionError):
                self.wfile.writelines(pieces(self.path) if callable(pieces) else pieces)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def endless(start=b"", piece=b"a 1\n"):
    return itertools.chain([start], itertools.repeat(piece * (MIB // len(piece))))


def complains(millrace, source, words, **top):
    process = millrace.start("run", "-c", to_console(millrace, source, **top))
    process.wait_for(words)
    assert process.stop(code=None).code >= 0


def scrape(url):
    return {"type": "prometheus_scrape", "endpoints": [url], "scrape_interval_secs": 99, "scrape_timeout_secs": 30}


@pytest.mark.capped(mib=768)
def test_an_endless_page(millrace):
    with serving(endless()) as url:
        complains(millrace, scrape(url), "limit of 256.0 MiB")


def test_a_page_that_unzips_without_end(millrace):
    with serving([gzip.compress(bytes(MIB)) * 10_000], Content_Encoding="gzip") as url:
        complains(millrace, scrape(url), "256.0 MiB")


MATRIX = b'{"status":"success","data":{"resultType":"matrix","result":['


def endless_series(url):
    [start] = parse_qs(urlsplit(url).query)["start"]
    return endless(MATRIX, b'{"metric":{"a":"b"},"values":[[%b,"1"]]},' % start.encode())


@cases(
    error=(lambda: serving(endless(), 500), "larger than 256 MiB"),
    label=(lambda: serving(endless(MATRIX + b'{"metric":{"a":"', b"a")), "cut short or malformed"),
    series=(lambda: serving(endless_series), "more than `memory_bytes`, 32.0 MiB"),
)
@pytest.mark.capped(mib=1200)
def test_an_endless_reply_to_a_query(millrace, make, words):
    with make() as url:
        source = {"type": "prometheus_query", "endpoint": url, "queries": {"q": "up"}, "step": "1s"}
        complains(millrace, source, words, memory_bytes="32MiB")


def gnmi(subscription=None, **more):
    subscriptions = {"s": {"paths": ["/a"]} | (subscription or {})}
    return {"type": "gnmi", "subscriptions": subscriptions, "defaults": {"insecure": True}} | more


def test_a_list_of_targets(millrace):
    complains(millrace, gnmi(loader={"path": str(sparse(millrace.folder / "list", 9 * GIB))}), "limit of 64.0 MiB")
    with serving(endless()) as url:
        complains(millrace, gnmi(loader={"url": url}), "limit of 64.0 MiB")


@pytest.mark.parametrize(
    ("mib", "options"), [(2, {"max_msg_size": MIB}), pytest.param(513, {}, marks=heavy)], ids=["set", "default"]
)
@pytest.mark.parametrize("zipped", [False, True])
def test_a_gnmi_message(millrace, mib, options, zipped):
    with Device(lambda _: [field(9, bytes(mib * MIB))], gzip=zipped) as device:
        complains(millrace, gnmi(targets={device.address: {}}, **options), "above the limit")


def test_a_deep_leaf_list(millrace):
    value = field(1, b"text")
    for _ in range(5000):
        value = field(8, field(1, value))
    deep = field(1, field(4, field(1, field(3, field(1, b"deep"))) + field(3, value)))
    with Device(lambda _: [deep, notification([{"path": path("next"), "val": {"int_val": 1}}]), SYNC]) as device:
        config = to_console(millrace, gnmi({"mode": "once"}, targets={device.address: {}}))
        assert [row["path"] for row in millrace.run("run", "-c", config).json_lines()] == ["/next"]
    assert "deeper than 128" in rejects(millrace)[0]["reason"]


def test_a_whisper_file_with_too_many_archives(millrace):
    start = 16 + 17 * 12
    archives = b"".join(struct.pack(">III", start + 24 * n, 1 << n, 2) for n in range(17))
    (millrace.folder / "many.wsp").write_bytes(struct.pack(">IIfI", 1, 2 << 16, 0.5, 17) + archives + bytes(24 * 17))
    result = millrace.run("import", "whisper", ".", "--to", "chunks:out", code=None)
    assert "many.wsp" in result.stderr and "17 archives" in result.stderr


def run_on(millrace, text, *arguments):
    with millrace.config(text, "input").open() as stdin:
        return millrace.start("run", "-c", *arguments, stdin=stdin).wait()


def test_a_frame_whatever_its_option_allows(millrace):
    config = to_console(millrace, {"type": "stdin", "max_length": "1GiB"})
    result = run_on(millrace, "x" * 65 * MIB + "\nnext\n", config)
    assert messages(result.json_lines()) == ["next"] and spool(millrace)["rejects"] > 0


def test_a_group_of_lines_without_end(millrace):
    text = "start\n" + f" {'x' * 98}\n" * 50_000
    multiline = {"mode": "halt_before", "start_pattern": "^s", "condition_pattern": "^s", "timeout_ms": 100}
    source = {"type": "file", "include": [str(millrace.config(text + "stop\n", "a.log"))], "multiline": multiline}
    process = millrace.start("run", "-c", to_console(millrace, source))
    process.wait_for('"stop"')
    *groups, _ = messages(await_events(process, 1))
    process.stop()
    assert "\n".join(groups) + "\n" == text and max(map(len, groups)) < 2 * MIB


def test_a_large_enrichment_table(millrace):
    table = {"type": "file", "file": {"path": str(sparse(millrace.folder / "a.csv", GIB + 1))}}
    _, text = config_of(enrichment_tables={"t": table})
    assert "limit of 1.0 GiB" in millrace.run("validate", millrace.config(text), code=78).stderr


def test_a_file_of_samples(millrace):
    config, samples = millrace.config(config_of()[1]), sparse(millrace.folder / "samples", 9 * GIB)
    assert "limit of 64.0 MiB" in millrace.run("simulate", "-c", config, samples, code=None).stderr


@cases(
    events=(lambda: ids(0, 50_000), "10000"),
    size=(lambda: (json.dumps({"id": 1, "text": "x" * 4 * MIB}) + "\n") * 10, "8"),
)
def test_what_a_dry_run_keeps(millrace, make, words):
    sink = {"type": "clickhouse", "inputs": ["in"], "endpoint": "embedded", "table": "t"}
    _, text = config_of({"type": "stdin", "decoding": {"codec": "json"}}, sinks={"out": sink})
    assert f" of {words} " in run_on(millrace, make(), millrace.config(text), "--dry-run").stdout


def test_a_file_for_each_component(millrace):
    (millrace.folder / "parts").mkdir()
    millrace.config(config_of()[1], "parts/a.json")
    for n in range(9998):
        millrace.config(f"transforms: {{t{n}: {{type: filter, inputs: [in], condition: 'true'}}}}", f"parts/{n}.yaml")
    millrace.run("validate", "--no-environment", "--config-dir", "parts")
