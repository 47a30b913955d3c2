"""One frame or request stays within the default memory budget, whatever it decodes to."""

import json
import struct

import grpc
import pytest

from support import SANITIZED, free_port, status_kib, wait_until
from support.gnmi import SYNC, Device, notification
from support.limits import MIB
from support.listening import connect, listen, post
from support.otlp import EVERYTHING
from support.protobuf import field
from support.sinks import spool
from support.sources import await_events, messages, rejects, to_console

pytestmark = [pytest.mark.release]

LIMIT = "more than the limit of 64 MiB for one event"
SIZE = 8 * MIB if SANITIZED else 60_000_000
JSON, PROTOBUF = {"Content-Type": "application/json"}, {"Content-Type": "application/x-protobuf"}


def each(**makers):
    return pytest.mark.parametrize("make", makers.values(), ids=makers.keys())


def many(unit, size=SIZE):
    return unit * (size // len(unit))


def stop_within_budget(process):
    assert SANITIZED or status_kib(process.pid, "VmHWM") < 256 << 10
    process.stop()


def the_reject(millrace):
    [reject] = rejects(millrace)
    return reject


def start(millrace, source):
    sinks = {"out": {"type": "blackhole", "inputs": ["in.*" if source["type"] == "opentelemetry" else "in"]}}
    process = millrace.start("run", "-c", millrace.config({"sources": {"in": source}, "sinks": sinks}))
    process.wait_for("listening on")
    return process


def start_otlp(millrace, **options):
    port = free_port()
    return start(millrace, {"type": "opentelemetry", "http": {"address": f"127.0.0.1:{port}"}} | options), port


@each(
    digits=lambda: ("json", b'{"a":[%s0]}' % many(b"0,")),
    arrays=lambda: ("json", b'{"a":[%s0]}' % many(b"[[[[0]]]],")),
    objects=lambda: ("json", b'{"a":[%s0]}' % many(b'{"":{"":0}},')),
    keys=lambda: ("json", b'{%s"":0}' % many(b'"":0,')),
    lines=lambda: ("json", b'{"a":[\n%s0]}' % many(b"0,\n")),
    in_a_list=lambda: ("json", b'[{},{"a":[%s0]}]' % many(b"0,")),
    bad_bytes=lambda: ("json", b'{"a":"%s"}' % (b"\xff" * 23 * MIB)),
    fields=lambda: ("influxdb", b"m %sf=1" % many(b"f=1,")),
    tags=lambda: ("influxdb", b"m%s f=1" % many(b",t=1")),
    elements=lambda: ("syslog", b"<1>1 2024-01-01T00:00:00Z h a - - %s" % many(b"[a]")),
    parameters=lambda: ("syslog", b"<1>1 2024-01-01T00:00:00Z h a - - [a%s]" % many(b' b=""')),
)
def test_a_request_that_swells_is_refused(millrace, make):
    codec, body = make()
    process, port = listen(millrace, {"type": "http_server", "decoding": {"codec": codec}})
    status, answer = post(port, body)
    assert status == 413 and LIMIT in answer and "not valid" not in answer
    stop_within_budget(process)
    assert process.stdout == ""


@each(
    numbers=lambda: b'{"a":[%s0]}' % (b"0," * 1_000_000),
    escapes=lambda: b'{"a":"%s"}' % many(b"a line of text\\n"),
    small_events=lambda: b"[%s{}]" % many(b"{},", 2 * MIB - 9),
)
def test_a_large_request_within_the_limit_is_taken(millrace, make):
    port = free_port()
    process = start(millrace, {"type": "http_server", "address": f"127.0.0.1:{port}", "decoding": {"codec": "json"}})
    assert post(port, make()) == (200, "")
    stop_within_budget(process)


def test_a_line_that_swells_is_kept_and_its_neighbours_are_taken(millrace):
    line = '{"a":[%s0]}' % ("0," * 3_000_000)
    config = to_console(millrace, {"type": "stdin", "decoding": {"codec": "json"}})
    result = millrace.run("run", "-c", config, stdin=f'{{"message":"a"}}\n{line}\n{{"message":"b"}}\n', code=None)
    assert messages(result.json_lines()) == ["a", "b"]
    reject = the_reject(millrace)
    assert LIMIT in reject["reason"] and reject["event"]["message"] == line


@each(
    items=lambda: b"\x81\xa1a\xdd" + struct.pack(">I", SIZE) + bytes(SIZE),
    pairs=lambda: b"\xdf" + struct.pack(">I", SIZE // 2) + many(b"\xa0\x00"),
)
def test_a_fluent_record(millrace, make):
    process, port = listen(millrace, {"type": "fluent"})
    connect(port, b"\x93\xa1t\x01" + make() + b"\x93\xa1t\x01\x81\xa7message\xa4next").close()
    assert messages(await_events(process, 1)) == ["next"]
    process.wait_for(LIMIT)
    stop_within_budget(process)
    assert spool(millrace)["rejects"] == 1


@each(
    items=lambda: field(1, field(2, field(8, many(field(1, b""))))),
    points=lambda: field(2, field(12, many(field(1, b""), 4 * MIB))),
)
def test_one_of_vectors_events(millrace, make):
    process, port = listen(millrace, {"type": "vector"})
    after = field(1, field(1, field(1, b"message") + field(2, field(1, b"next"))))
    with grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
        channel.unary_unary("/vector.Vector/PushEvents")(field(1, make()) + field(1, after), timeout=60)
    assert messages(await_events(process, 1)) == ["next"]
    process.wait_for(LIMIT)
    stop_within_budget(process)
    assert spool(millrace)["rejects"] == 1


@pytest.mark.parametrize("shape", ["vector", "clickhouse"])
@each(
    body=lambda: ("logs", field(5, field(5, many(field(1, b""))))),
    attributes=lambda: ("logs", many(field(6, field(2, b"")))),
    events=lambda: ("traces", many(field(11, b""))),
    buckets=lambda: ("metrics", field(10, field(1, field(8, field(2, bytes(SIZE)))))),
)
def test_an_otlp_record(millrace, make, shape):
    process, port = start_otlp(millrace, shape=shape)
    signal, record = make()
    assert post(port, field(1, field(2, field(2, record))), f"/v1/{signal}", PROTOBUF)[0] == 200
    process.wait_for(LIMIT)
    stop_within_budget(process)
    assert spool(millrace)["rejects"] == 1


def otlp_json(signal, items, opening=b""):
    name = {"Logs": b"logRecords", "Metrics": b"metrics"}[signal]
    return b'{"resource%s":[{"scope%s":[{"%s":[%s{}]%s}]}]}' % (signal.encode(), signal.encode(), name, items, opening)


@each(
    resources=lambda: ("logs", PROTOBUF, many(field(1, b""))),
    unknown=lambda: ("logs", JSON, otlp_json("Logs", b'{"other":[%s0]},' % many(b"0,"))),
    numbers=lambda: (
        "metrics",
        JSON,
        otlp_json("Metrics", b'{"histogram":{"dataPoints":[{"bucketCounts":[%s0]}]}},' % many(b"0,", 16 * MIB)),
    ),
)
def test_an_otlp_request_that_swells_is_refused(millrace, make):
    process, port = start_otlp(millrace)
    signal, headers, body = make()
    status, answer = post(port, body, f"/v1/{signal}", headers)
    assert status == 413 and LIMIT in answer
    stop_within_budget(process)


def test_a_large_otlp_json_request_of_ordinary_records_is_taken(millrace):
    attributes = [{"key": f"k{n}", "value": {"intValue": n}} for n in range(5)]
    record = json.dumps({"body": {"stringValue": "text"}, "attributes": attributes}).encode() + b","
    port = free_port()
    last = {"type": "filter", "inputs": ["in.logs"], "condition": "!exists(.message)"}
    config = {
        "sources": {"in": {"type": "opentelemetry", "http": {"address": f"127.0.0.1:{port}"}}},
        "transforms": {"last": last},
        "sinks": {"out": {"type": "console", "inputs": ["last"], "encoding": {"codec": "json"}}},
    }
    process = millrace.start("run", "-c", millrace.config(config))
    process.wait_for("listening on")
    body = otlp_json("Logs", many(record), b',"scope":{"name":"after"}')
    assert post(port, body, "/v1/logs", JSON) == (200, "{}")
    assert [event["scope"] for event in await_events(process, 1)] == [{"name": "after"}]
    body = otlp_json("Logs", many(record, 2 * MIB))
    for damaged in body[:-1], body + b"}", body.replace(b"{}]", b"{]"), body.replace(b"resourceLogs", b"resource"):
        assert post(port, damaged, "/v1/logs", JSON)[0] == 400
    stop_within_budget(process)


def test_a_long_otlp_json_request_gives_what_a_short_one_does(millrace):
    port = free_port()
    sink = {"type": "console", "inputs": ["in.*"], "encoding": {"codec": "json"}}
    source = {"type": "opentelemetry", "shape": "clickhouse", "http": {"address": f"127.0.0.1:{port}"}}
    process = millrace.start("run", "-c", millrace.config({"sources": {"in": source}, "sinks": {"out": sink}}))
    process.wait_for("listening on")
    for padding in 0, 70_000:  # which makes every object long
        for signal, body in EVERYTHING.items():
            text = json.dumps(body, separators=("," + " " * padding, ":")) + " " * 15 * padding
            assert post(port, text, f"/v1/{signal}", JSON) == (200, "{}")
    rows = await_events(process, 18)
    for row in rows[1], rows[10]:
        del row["Timestamp"]  # of its arrival
    assert rows[:9] == rows[9:]
    process.stop()


NAME = field(1, field(1, b"__name__") + field(2, b"h_sum"))


@each(
    labels=lambda: field(1, NAME + many(field(1, b""))),
    buckets=lambda: field(1, NAME + field(4, field(11, field(2, SIZE)) + field(12, bytes(SIZE)))),
    held_samples=lambda: field(3, field(1, 3) + field(2, b"h")) + field(1, NAME + many(field(2, b""))),
)
def test_a_series_of_remote_write(millrace, make):
    port = free_port()
    process = start(millrace, {"type": "prometheus_remote_write", "address": f"127.0.0.1:{port}"})
    status, answer = post(port, make(), "/", {"Content-Encoding": "identity"})
    assert status == 413 and LIMIT in answer
    stop_within_budget(process)


SWELLING = {
    "parse_json!(s)": (b"[", b"0,", b"0]"),
    "is_json(s)": (b"[", b"0,", b"0]"),
    'parse_groks!(s, ["%{notSpace:a:json}"])': (b"[", b"0,", b"0]"),
    "parse_yaml!(s)": (b"[", b"0,", b"0]"),
    "parse_xml!(s)": (b"<a>", b"<b/>", b"</a>"),
    "parse_cbor!(s)": (b"\x9f", b"\0", b"\xff"),
    "parse_ruby_hash!(s)": (b"{a: [", b"0,", b"0]}"),
    'encode_json(parse_json!(slice!(s, 0, 2000001) + "0" + "]" * 121), pretty: true)': (b"[" * 121, b"0,", b""),
    "parse_csv!(s)": (b"", b",", b""),
    "parse_logfmt!(s)": (b"", b"a ", b"a"),
    "parse_cef!(s)": (b"CEF:0|a|b|c|d|e|f|", b"a= ", b"a=1"),
    "parse_query_string(s)": (b"", b"a&", b""),
    "parse_url!(s)": (b"a://b?", b"a&", b""),
    "parse_tokens(s)": (b"", b"a ", b""),
    "split_path(s)": (b"", b"a/", b""),
    "to_entries(chunks(s, 2))": (b"", b"a", b""),
    "tag_types_externally(chunks(s, 2))": (b"", b"a", b""),
}


@pytest.mark.parametrize("call", SWELLING)
def test_a_vrl_function_fails_before_it_has_swollen(millrace, call):
    opening, unit, closing = SWELLING[call]
    port = free_port()
    config = {
        "sources": {"in": {"type": "http_server", "address": f"127.0.0.1:{port}"}},
        "transforms": {"t": {"type": "remap", "inputs": ["in"], "source": f"s = string!(.message)\n.a = {call}"}},
        "sinks": {"out": {"type": "blackhole", "inputs": ["t"]}},
    }
    config["transforms"]["t"]["drop_on_error"] = True
    process = millrace.start("run", "-c", millrace.config(config))
    process.wait_for("listening on")
    assert post(port, opening + many(unit, 10 * MIB) + closing)[0] == 200
    wait_until(lambda: LIMIT in process.stderr or "128.0 MiB of memory" in process.stderr, "the failure")
    stop_within_budget(process)


def element(name, keys=0):
    return field(3, field(1, name) + b"".join(field(2, field(1, b"%d" % n) + field(2, b"v")) for n in range(keys)))


def update(path, value=b"\x10\x01"):
    return field(4, field(1, path) + field(3, value))


@each(
    key=lambda: update(element(b"a"), field(10, b'{"%s":[%s0]}' % (b"k" * 30_000, b"0," * 15_000))),
    prefix=lambda: field(2, element(b"p" * 30_000)) + update(element(b"a")) * 2500,
    element=lambda: update(element(b"e" * 30_000, keys=3000)),
    keys=lambda: field(2, element(b"p", 3000)) + (update(element(b"a", 1)) + update(element(b"b", 1))) * 600,
)
def test_a_gnmi_name_that_is_repeated_for_each_leaf(millrace, make):
    def script(call):
        yield from [field(1, make()), notification({"last": 1}), SYNC]
        call.hold()

    with Device(script) as device:
        source = {"type": "gnmi", "targets": {device.address: {"insecure": True}}}
        last = {"type": "filter", "inputs": ["in"], "condition": '.path == "/last"'}
        config = {
            "sources": {"in": source | {"subscriptions": {"s": {"paths": ["/a"]}}}},
            "transforms": {"last": last},
            "sinks": {"out": {"type": "console", "inputs": ["last"], "encoding": {"codec": "json"}}},
        }
        process = millrace.start("run", "-c", millrace.config(config))
        wait_until(lambda: '"/last"' in process.stdout, "the next notification")
        stop_within_budget(process)
    assert "repeated for each value, take more than 16 MiB" in the_reject(millrace)["reason"]


@pytest.mark.threaded
@pytest.mark.parametrize("field", ["message", "absent"], ids=["rows", "rejects"])
def test_what_a_request_of_tiny_events_swells_to_reaches_the_spool_in_parts(millrace, field):
    port, count = free_port(), 150_000 if SANITIZED else 3_000_000
    source = {"type": "http_server", "address": f"127.0.0.1:{port}", "framing": {"method": "newline_delimited"}}
    sink = {"type": "file", "inputs": ["in"], "path": f"out/{{{{ {field} }}}}", "encoding": {"codec": "json"}}
    process = millrace.start("-c", millrace.config({"sources": {"in": source}, "sinks": {"out": sink}}))
    process.wait_for("listening on")
    assert post(port, b"a\n" * count)[0] == 200
    assert SANITIZED or status_kib(process.pid, "VmHWM") < 128 << 10
    outcome = f"{count} delivered" if field == "message" else f"0 delivered, {count} rejected"
    assert f"out: {count} received, {outcome}" in process.stop().stderr
    assert spool(millrace)["rejects"] == (0 if field == "message" else count)
