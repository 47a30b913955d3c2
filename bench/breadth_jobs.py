"""What bench/breadth times: a config around each component."""

from dataclasses import dataclass, field
from typing import Any

from breadth_inputs import LOG_FORMS, LOGS, SAMPLES, WIDE_FIELDS

from support import free_port

Component = dict[str, Any]
PORT = free_port()
ADDRESS = f"127.0.0.1:{PORT}"
LISTEN: Component = {"address": ADDRESS}
TCP: Component = LISTEN | {"mode": "tcp"}
DECODE: Component = {"decoding": {"codec": "json"}}
ENCODE: Component = {"encoding": {"codec": "json"}}
BLACKHOLE = {"type": "blackhole", "print_interval_secs": 1}
FLAT = [kind for kind in LOGS if kind != "nested"]

COLUMNS = (
    "timestamp DateTime64(3), hostname LowCardinality(String), appname LowCardinality(String), level String, "
    "method String, url String, status UInt16, took_ms Float32, user String, message String"
)
WIDE_COLUMNS = COLUMNS + "".join(f", {key} {'UInt32' if key[0] == 'c' else 'String'}" for key in WIDE_FIELDS)
SAMPLE_COLUMNS = "timestamp DateTime64(3), name LowCardinality(String), tags Map(String, String), value Float64"
CLICKHOUSE = {"type": "clickhouse", "table": "t"}


@dataclass
class Job:
    """Unless it says otherwise, stdin decodes the input and `blackhole` takes the result."""

    name: str
    form: str = "json"
    source: Component = field(default_factory=dict)
    transform: Component = field(default_factory=dict)
    sink: Component = field(default_factory=lambda: BLACKHOLE)
    kinds: list[str] = field(default_factory=list)  # by default, all of the form's
    # How the input reaches the source: "stdin" from a file, "pipe", "tcp", "post", "get", "gnmi", "kafka", "itself",
    # or a sink of another millrace.
    feed: str | Component = "stdin"
    receiver: Component = field(default_factory=dict)  # a source of another millrace, for the sink to send to
    columns: str = ""
    tables: list[str] = field(default_factory=lambda: ["t"])
    keeps_all: bool = True
    from_backlog: bool = False  # only the delivery of a spool that was filled while the server was away

    def remembers(self) -> bool:
        """Whether it may keep something for each key or series. `stdin` stands for the caches that all share."""
        names = "stdin gnmi throttle dedupe reduce clickhouse"
        return not self.from_backlog and (self.form not in LOG_FORMS or any(n in self.name for n in names.split()))

    def __post_init__(self) -> None:
        self.kinds = self.kinds or list(LOGS if self.form in LOG_FORMS else SAMPLES)


def source(name: str, form: str, feed: str | Component, kinds: list[str] | None = None, **options: Any) -> Job:
    return Job(f"source {name}", form, {"type": name} | options, kinds=kinds or [], feed=feed)


def transform(name: str, form: str = "json", keeps_all: bool = True, **options: Any) -> Job:
    return Job(f"transform {name}", form, transform={"type": name} | options, keeps_all=keeps_all)


def sink(name: str, form: str = "json", receiver: Component | None = None, **options: Any) -> Job:
    return Job(f"sink {name}", form, sink={"type": name} | options, receiver=receiver or {})


REMAP = """.level = upcase(string!(.level))
.slow = to_int!(.status) >= 500
.host = del(.hostname)
.size = length(string!(.message))"""
PROCESSORS = [{"uppercase": {"field": "level"}}, {"rename": {"field": "hostname", "target_field": "server"}}]
ROUTES = {"bad": ".status == 500", "good": ".status != 500"}
COUNTER = {"type": "counter", "field": "status", "name": "hits", "tags": {"host": "{{ hostname }}"}}
REMOTE_WRITE: Component = {
    "type": "prometheus_remote_write",
    "endpoint": f"http://{ADDRESS}/",
    "healthcheck": {"enabled": False},
}
TO_VECTOR = {"type": "vector", "healthcheck": {"enabled": False}} | LISTEN
GNMI = {
    "type": "gnmi",
    "targets": {ADDRESS: {"insecure": True}},
    "subscriptions": {"all": {"paths": ["/hit"], "mode": "once"}},
}

JOBS = [
    source("stdin", "json", "stdin", **DECODE),
    source("file", "json", "itself", include=["input"]),
    source("exec", "json", "itself", command=["cat", "input"], mode="scheduled", **DECODE),
    source("journald", "journal", "itself", FLAT, journalctl_path="./journalctl"),
    source("socket", "json", "tcp", **TCP, **DECODE),
    source("syslog", "syslog", "tcp", FLAT, **TCP),
    source("fluent", "fluent", "tcp", **LISTEN),
    source("http_server", "json", "post", **LISTEN, **DECODE, framing={"method": "newline_delimited"}),
    source("opentelemetry", "otlp", "post", FLAT, http=LISTEN, grpc={"address": f"127.0.0.1:{free_port()}"}),
    source("vector", "json", TO_VECTOR, **LISTEN),
    source("kafka", "json", "kafka", auto_offset_reset="earliest", **DECODE),
    Job("source gnmi", "gnmi", GNMI, feed="gnmi", keeps_all=False),
    source("statsd", "statsd", "tcp", **TCP),
    source("graphite", "graphite", "tcp", **LISTEN),
    source("prometheus_remote_write", "influxdb", REMOTE_WRITE, **LISTEN),
    source("prometheus_scrape", "prometheus", "get", endpoints=[f"http://{ADDRESS}/input"], scrape_interval_secs=600),
    source("demo_logs", "json", "stdin", ["tidy"], format="json", interval=0),
    transform("remap", source=REMAP),
    transform("pipeline", processors=PROCESSORS),
    transform("filter", keeps_all=False, condition=".status != 500"),
    transform("route", route=ROUTES),
    transform("exclusive_route", routes=[{"name": name, "condition": test} for name, test in ROUTES.items()]),
    transform("sample", keeps_all=False, rate=10, key_field="message"),
    transform("throttle", keeps_all=False, threshold=100, window_secs=60, key_field="{{ hostname }}"),
    transform("dedupe", keeps_all=False, fields={"ignore": ["timestamp"]}),
    transform("reduce", keeps_all=False, group_by=["hostname"], max_events=10),
    transform("log_to_metric", metrics=[COUNTER]),
    transform("metric_to_log", "influxdb"),
    transform("aggregate", "influxdb", keeps_all=False),
    transform("tag_cardinality_limit", "influxdb", mode="exact"),
    transform("series_names", "influxdb", templates=["measurement*"]),
    Job("sink clickhouse", sink=CLICKHOUSE, columns=COLUMNS),
    Job("sink clickhouse, 200 columns", sink=CLICKHOUSE, columns=WIDE_COLUMNS, kinds=["200 fields"]),
    Job(
        "sink clickhouse, 500 tables",
        sink=CLICKHOUSE | {"table": "t_{{ hostname }}"},
        columns=COLUMNS,
        tables=[f"t_web-{n}" for n in range(500)],
        kinds=["tidy"],
    ),
    Job("sink clickhouse, metrics", "influxdb", sink=CLICKHOUSE, columns=SAMPLE_COLUMNS),
    Job("sink clickhouse, a backlog", sink=CLICKHOUSE, columns=COLUMNS, from_backlog=True),
    sink("blackhole", print_interval_secs=1),
    sink("console", **ENCODE),
    sink("file", path="output", **ENCODE),
    sink("socket", receiver={"type": "socket"} | TCP, **TCP, **ENCODE),
    sink(
        "http",
        receiver={"type": "http_server", "framing": {"method": "newline_delimited"}} | LISTEN,
        uri=f"http://{ADDRESS}/",
        framing={"method": "newline_delimited"},
        **ENCODE,
    ),
    sink("kafka", **ENCODE),
    Job("sink vector", sink=TO_VECTOR, receiver={"type": "vector"} | LISTEN),
    Job(
        "sink prometheus_remote_write", "influxdb", sink=REMOTE_WRITE, receiver={"type": REMOTE_WRITE["type"]} | LISTEN
    ),
    sink("prometheus_exporter", "influxdb", **LISTEN),
]

# Those that also get tens of millions of events.
LONG_JOBS = [
    "source stdin",
    "source syslog",
    "transform remap",
    "transform aggregate",
    "sink clickhouse",
    "sink clickhouse, metrics",
]
