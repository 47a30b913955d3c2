"""The configs and inputs of tests/differential/vector. They leave out the differences in docs/from-vector.md."""

import json
import math
from dataclasses import dataclass, field, replace
from typing import Any

from breadth_inputs import LOGS, make, msgpack
from breadth_jobs import ADDRESS, COLUMNS, DECODE, ENCODE, LISTEN, REMOTE_WRITE, ROUTES, TCP, TO_VECTOR, Component
from receive_workloads import START_S, snappy

from support import free_port
from support.otlp import EVERYTHING, as_protobuf
from support.prometheus import STALE, encode_labels, encode_samples
from support.protobuf import field as proto

CONSOLE = {"type": "console"} | ENCODE
STDIN = {"type": "stdin"}
EXPORTER_PORT = free_port()
Record = tuple[list[str], bytes]  # flags for kcat, and values with | between


@dataclass
class Case:
    data: bytes
    source: Component = field(default_factory=lambda: STDIN | DECODE)
    transforms: list[Component] = field(default_factory=list)
    sink: Component = field(default_factory=lambda: CONSOLE)
    # How the data reaches the source: "stdin", "itself", "tcp", "udp", the path of a POST, or a sink of the other tool.
    feed: str | Component = "stdin"
    headers: dict[str, str] = field(default_factory=dict)
    output: str = ""  # of the last component before the sink, such as ".logs"
    receiver: Component = field(default_factory=dict)  # a source of the other tool, for the sink to send to
    columns: str = ""
    records: list[Record] = field(default_factory=list)  # for a Kafka topic


def lines(*events: Any) -> bytes:
    return "".join(f"{each if isinstance(each, str) else json.dumps(each)}\n" for each in events).encode()


HITS = b"".join(run for kind in LOGS for run in make("json", kind, 40))
ODD = lines(
    {"message": "a", "big": 2**63, "small": -(2**63), "real": 1.0, "tiny": 1e-7, "huge": 1e21, "none": None},
    {"message": 'a "b",c=d', "a.b": 1, "a": {"b": [1, {"c": []}], "": {}}, "yes": True, "host": "own"},
    {"message": "é 😀\t\u2028\x7f", "timestamp": "yesterday", "source_type": 7},
    [{"message": "first"}, {"message": "second"}],
)
TEXT = b"plain\n\n  padded \ncaf\xc3\xa9\nbad \xff byte\nnul \x00\nlast, with no break"
SYSLOG = lines(
    '<165>1 2026-01-02T03:04:05.678+02:00 web app 812 ID47 [a@1 x="1" y="q\\"\\]"][b z="é"] hello',
    "<13>1 2026-01-02T03:04:05Z - - - - -",
    "<13>1 2026-01-02T03:04:05Z web app worker - [empty] \ufeffmarked",
    "<34>Jan  2 03:04:05 web su[12]: failed for root",
    "<34>Jan 12 03:04:05 web no tag here",
    "<190>2026-01-02T03:04:05.123456+00:00 web nginx: GET /",
    "<7>Jan  2 2026 03:04:05 web kernel:tight",
)
STATSD = lines(
    "hits:1|c", "hits:2|c|@0.5|#a:b,a:c", "level:5|g", "level:-2|g", "level:+2|g", "took:320|ms|@0.1",
    "size:7|h", "size:7.5|d|#k:v:w", "users:ann|s", "odd name/x$y:1|c",
)  # fmt: skip
INFLUX = lines(
    *(f"cpu,host=h{n % 3},core={n % 5} idle={n}.5,busy={n}i,up=true 17672256{n:02}000000000" for n in range(30)),
    "a\\ b,t\\,x=v\\=1 f=1u 1767225600000000000",
)
FLUENT = msgpack(["app", 1767225600, {"message": "one", "n": 1, "in": {"x": [1.5]}}]) + msgpack(
    ["db", [[1767225601, {"log": "two"}], [1767225602, {"log": "three", "tag": "own", "host": "own"}]]]
)
STEPS = lines(
    *({"id": n % 3, "n": n, "text": f"t{n % 4}", "list": [n % 2], "in": {"n": n}, "end": n % 7 == 6} for n in range(30))
)
PROTOBUF = {"Content-Type": "application/x-protobuf"}
METRICS = STDIN | {"decoding": {"codec": "influxdb"}}
RECORDS: list[Record] = [
    ([], b"plain|two\nlines|caf\xc3\xa9|bad \xff byte|"),
    (["-k", "user-1", "-H", "trace=abc", "-H", "empty=", "-H", "bare", "-H", "trace=later"], b"keyed|"),
    (["-K", ":"], b":no key|no value:|"),
    (["-K", ":", "-Z"], b"tombstone:|"),
]
OWN_FIELDS = b'{"topic":"own","offset":"own","timestamp":"own","headers":1,"message_key":2,"source_type":3}|'
EXPORTER: Component = {"type": "prometheus_exporter", "address": f"127.0.0.1:{EXPORTER_PORT}"}
STRATEGIES = {
    "n": "array discard max min retain sum",
    "text": "concat concat_newline concat_raw",
    "list": "concat longest_array shortest_array",
}


def through(kind: str, data: bytes = STEPS, output: str = "", **options: Any) -> Case:
    source = METRICS if data is INFLUX else STDIN | DECODE
    return Case(data, source, [{"type": kind} | options], output=output)


def encoded(codec: str, **options: Any) -> Case:
    return Case(ODD, sink=CONSOLE | {"encoding": {"codec": codec} | options})


def from_file(data: bytes, **options: Any) -> Case:
    return Case(data, {"type": "file", "include": ["input"]} | options, feed="itself")


def multiline(mode: str, condition: str) -> Case:
    rule = {"start_pattern": "^start", "condition_pattern": condition, "mode": mode, "timeout_ms": 200}
    return from_file(lines("stray", "start 1", " more", "end;", "start 2", " more", "start 3"), multiline=rule)


def posted(data: bytes, url: str = "/", **options: Any) -> Case:
    return Case(data, {"type": "http_server"} | LISTEN | options, feed=url, headers={"X-Team": "a"})


def to_metric(kind: str, /, **options: Any) -> Case:
    metric = {"type": kind, "field": "n", "namespace": "app", "tags": {"id": "{{ id }}", "fixed": "x"}} | options
    return through("log_to_metric", metrics=[metric])


def statsd(*transforms: Component, **more: Any) -> Case:
    return Case(STATSD, {"type": "statsd"} | TCP, list(transforms), feed="tcp", **more)


def sent_by_http(**options: Any) -> Case:
    receiver = {
        "type": "http_server",
        "framing": {"method": "bytes"},
        "headers": ["content-type", "content-encoding"],
        "strict_path": False,
    }
    sink = {"type": "http", "uri": f"http://{ADDRESS}/in"} | options
    return Case(ODD, transforms=[{"type": "remap", "source": "del(.timestamp)"}], sink=sink, receiver=receiver | LISTEN)


def from_kafka(*records: Record, **options: Any) -> Case:
    return Case(b"", {"type": "kafka", "auto_offset_reset": "earliest"} | options, feed="itself", records=list(records))


def series(name: str, *values: float, **labels: str) -> bytes:
    samples = encode_samples((START_S + 15 * n, value) for n, value in enumerate(values))
    return proto(1, encode_labels({"__name__": name} | labels) + samples)


def family(kind: str, name: str) -> bytes:
    kinds = ["unknown", "counter", "gauge", "histogram", "gaugehistogram", "summary", "info", "stateset"]
    return proto(3, proto(1, kinds.index(kind)) + proto(2, name.encode()))


def written(*parts: bytes, **options: Any) -> Case:
    source = {"type": "prometheus_remote_write"} | LISTEN | options
    return Case(snappy(b"".join(parts)), source, feed="/", headers=PROTOBUF | {"Content-Encoding": "snappy"})


def steps(name: str, step: str, counts: dict[str, float], **labels: str) -> bytes:
    """The series of a histogram or a summary."""
    own = (series(name + "_bucket" * (step == "le"), n, **labels, **{step: at}) for at, n in counts.items())
    return b"".join(own) + series(f"{name}_sum", 7.5, **labels) + series(f"{name}_count", 9, **labels)


def to_prometheus(kind: str, sink: Component, **options: Any) -> Case:
    """Each series has one sample, and a time."""
    metric = {"type": kind, "field": "n", "tags": {"id": "{{ id }}", "n": "{{ n }}"}} | options
    stamp = {"type": "remap", "source": f".timestamp = from_unix_timestamp!({START_S})"}
    case = Case(STEPS, transforms=[stamp, {"type": "log_to_metric", "metrics": [metric]}], sink=sink)
    if sink["type"] == "prometheus_exporter":
        return replace(case, source={"type": "socket"} | TCP | DECODE, feed="tcp")
    return replace(case, receiver={"type": sink["type"]} | LISTEN)


def without_negative_buckets(request: Any) -> Any:
    return json.loads(json.dumps(request), object_hook=lambda each: {k: v for k, v in each.items() if k != "negative"})


PLAIN_SERIES = [
    series("up", 1),
    series("load", 0.5, -0.0, 1e300, host="a", zone="é"),
    series("load", 2, host="b", zone=""),
    series("requests_total", 7, Path="/", code="200"),
    series("odd", math.inf, -math.inf, math.nan, STALE, kind="x"),
]
CASES = {
    "stdin text": Case(TEXT, STDIN),
    "stdin json": Case(HITS + ODD),
    "stdin syslog": Case(SYSLOG, STDIN | {"decoding": {"codec": "syslog"}}),
    "stdin influxdb": Case(INFLUX, METRICS),
    "stdin commas": Case(
        b"a,b,,c\n", STDIN | {"framing": {"method": "character_delimited", "character_delimited": {"delimiter": ","}}}
    ),
    "stdin lengths": Case(
        b"\0\0\0\2hi\0\0\0\3a\nb", STDIN | {"framing": {"method": "length_delimited", "length_delimited": {}}}
    ),
    "stdin octets": Case(b"2 hi3 a\nb", STDIN | {"framing": {"method": "octet_counting"}}),
    "demo_logs": Case(
        b"", {"type": "demo_logs", "format": "shuffle", "lines": ["x"], "sequence": True, "count": 3, "interval": 0}
    ),
    "file": from_file(TEXT + b"\n", offset_key="at"),
    "file continue_through": multiline("continue_through", "^ "),
    "file continue_past": multiline("continue_past", "[12e]$"),
    "file halt_before": multiline("halt_before", "^start"),
    "file halt_with": multiline("halt_with", ";$"),
    "socket tcp": Case(TEXT, {"type": "socket", "port_key": ""} | TCP, feed="tcp"),
    "socket json": Case(ODD, {"type": "socket", "port_key": ""} | TCP | DECODE, feed="tcp"),
    "socket udp": Case(TEXT, {"type": "socket", "mode": "udp", "port_key": ""} | LISTEN, feed="udp"),
    "syslog tcp": Case(SYSLOG, {"type": "syslog"} | TCP, feed="tcp"),
    "syslog udp": Case(SYSLOG.split(b"\n")[0], {"type": "syslog", "mode": "udp"} | LISTEN, feed="udp"),
    "statsd": statsd(),
    "fluent": Case(FLUENT, {"type": "fluent"} | LISTEN, feed="tcp"),
    "http_server text": posted(TEXT),
    "http_server json": posted(ODD, "/?q=1&r=%20", **DECODE, headers=["X-Team", "Absent"], query_parameters=["*"]),
    "http_server ndjson": posted(ODD, "/a/b", encoding="ndjson", path="/a", strict_path=False, path_key="where"),
    **{
        f"opentelemetry {signal}": Case(
            as_protobuf(signal, without_negative_buckets(body)),
            {"type": "opentelemetry", "http": LISTEN, "grpc": {"address": "127.0.0.1:0"}},
            feed=f"/v1/{signal}",
            headers=PROTOBUF,
            output=f".{signal}",
        )
        for signal, body in EVERYTHING.items()
    },
    "vector source logs": Case(HITS + ODD, {"type": "vector"} | LISTEN, feed=TO_VECTOR),
    "kafka bytes": from_kafka(*RECORDS),
    "kafka json": from_kafka(
        ([], ODD.replace(b"\n", b"|") + OWN_FIELDS), RECORDS[-1], (["-K", ":"], b"empty:|"), **DECODE
    ),
    "kafka lines": from_kafka(*RECORDS, framing={"method": "newline_delimited"}),
    "kafka syslog": from_kafka(([], SYSLOG.replace(b"\n", b"|")), decoding={"codec": "syslog"}),
    "kafka influxdb": from_kafka(([], INFLUX), decoding={"codec": "influxdb"}),
    "kafka keys": from_kafka(
        *RECORDS, key_field="at.key", topic_key="at.topic", partition_key="", offset_key="n", headers_key="at.headers"
    ),
    "remote write source": written(*PLAIN_SERIES),
    "remote write source without NaN": written(*PLAIN_SERIES, skip_nan_values=True),
    "remote write source types": written(
        *PLAIN_SERIES, family("counter", "requests_total"), family("gauge", "load"), family("unknown", "up")
    ),
    "remote write source histogram": written(
        steps("took", "le", {"0.1": 2, "1": 5, "+Inf": 9}, host="a"),
        steps("took", "le", {"0.1": 0, "+Inf": 9}),
        family("histogram", "took"),
    ),
    "remote write source summary": written(steps("took", "quantile", {"0.5": 2, "0.99": 5}), family("summary", "took")),
    "remote write source no types": written(steps("took", "le", {"0.1": 2, "+Inf": 9})),
    "remote write source conflict": written(
        series("up", 1), family("counter", "up"), family("gauge", "up"), metadata_conflict_strategy="ignore"
    ),
    "remap": through("remap", HITS, source=".host = del(.hostname)\n.n = length(.)\n. = flatten(.)"),
    "remap array": through("remap", source='. = [{"a": .n}, .text, 7]'),
    "remap error": through("remap", source=".before = 1\n.x = to_int!(.text)"),
    "remap dropped": through("remap", output=".dropped", source='abort "no"', reroute_dropped=True),
    "remap metric": through("remap", INFLUX, source='.tags.n = .name\ndel(.tags.core)\n.namespace = "x"'),
    "filter": through("filter", condition=".n > 20 ?? false"),
    "filter datadog": through("filter", condition={"type": "datadog_search", "source": "@text:t1 OR @n:[3 TO 6]"}),
    "route": through("route", HITS, ".bad", route=ROUTES),
    "route unmatched": through("route", output="._unmatched", route={"one": ".id == 1"}),
    "exclusive_route": through(
        "exclusive_route",
        output=".b",
        routes=[{"name": "a", "condition": ".id == 1"}, {"name": "b", "condition": ".end == false"}],
    ),
    "sample": through("sample", rate=4, exclude=".id == 0"),
    "sample by key": through("sample", HITS, rate=3, key_field="user"),
    "sample by group": through("sample", rate=4, group_by="{{ id }}"),
    "sample ratio": through("sample", ratio=0.3),
    "throttle": through("throttle", threshold=3, window_secs=600, key_field="{{ id }}", exclude=".end == true"),
    "dedupe match": through("dedupe", fields={"match": ["id", "text", "absent"]}),
    "dedupe cache": through("dedupe", fields={"match": ["end"]}, cache={"num_events": 1}),
    "reduce": through("reduce", group_by=["id"], ends_when=".end == true"),
    "reduce starts": through("reduce", starts_when=".end == true", max_events=4),
    **{
        f"reduce {key} {strategy}": through("reduce", group_by=["id"], merge_strategies={key: strategy})
        for key, strategies in STRATEGIES.items()
        for strategy in strategies.split()
    },
    **{f"log_to_metric {kind}": to_metric(kind) for kind in ("counter", "gauge", "set", "histogram", "summary")},
    "log_to_metric by value": to_metric("counter", increment_by_value=True, kind="absolute", name="{{ text }}"),
    "metric_to_log": through("metric_to_log", INFLUX),
    "metric_to_log statsd": statsd({"type": "metric_to_log", "metric_tag_values": "full"}),
    **{
        f"aggregate {mode}": through("aggregate", INFLUX, mode=mode)
        for mode in ("Auto", "Latest", "Count", "Max", "Min", "Mean", "Stdev")
    },
    "aggregate statsd": statsd({"type": "filter", "condition": '.kind == "incremental"'}, {"type": "aggregate"}),
    **{
        f"tag_cardinality_limit {action}": through(
            "tag_cardinality_limit", INFLUX, mode="exact", value_limit=2, limit_exceeded_action=action
        )
        for action in ("drop_tag", "drop_event")
    },
    "console text": encoded("text"),
    "console logfmt": encoded("logfmt", except_fields=["timestamp", "yes"]),
    "console csv": encoded("csv", csv={"fields": ["host", "real", "tiny", "huge", "none", "yes", "a.b[0]"]}),
    "console pretty": encoded("json", json={"pretty": True}, only_fields=["a.b", "message"]),
    "console metrics": Case(INFLUX, METRICS, sink=CONSOLE | {"encoding": {"codec": "text"}}),
    "console statsd": statsd(sink=CONSOLE | {"encoding": {"codec": "text"}}),
    "file sink": Case(ODD, sink={"type": "file", "path": "output"} | ENCODE),
    "socket sink": Case(ODD, sink={"type": "socket"} | TCP | ENCODE, receiver={"type": "socket", "port_key": ""} | TCP),
    "http sink json": sent_by_http(**ENCODE),
    "http sink wrapped": sent_by_http(**ENCODE, payload_prefix='{"all":', payload_suffix="}", compression="gzip"),
    "http sink ndjson": sent_by_http(**ENCODE, framing={"method": "newline_delimited"}),
    "http sink text": sent_by_http(encoding={"codec": "text"}),
    "vector sink logs": Case(HITS + ODD, sink=TO_VECTOR, receiver={"type": "vector"} | LISTEN),
    "vector sink metrics": Case(INFLUX, METRICS, sink=TO_VECTOR, receiver={"type": "vector"} | LISTEN),
    **{
        f"{name} {kind}": to_prometheus(kind, sink, namespace="app")
        for name, sink in {"remote write sink": REMOTE_WRITE, "exporter": EXPORTER}.items()
        for kind in ("counter", "gauge", "set", "histogram")
    },
    "remote write sink options": to_prometheus(
        "histogram", REMOTE_WRITE | {"default_namespace": "all", "buckets": [1, 2.5, 20]}
    ),
    "clickhouse": Case(
        HITS,
        sink={"type": "clickhouse", "table": "t", "date_time_best_effort": True, "skip_unknown_fields": True},
        columns=COLUMNS + ", flag_1 Nullable(Bool), http String",
    ),
}
