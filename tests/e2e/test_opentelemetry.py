"""The opentelemetry source."""

import json
import random

import grpc
import pytest
from opentelemetry.exporter.otlp.proto.grpc import log_exporter as grpc_logs
from opentelemetry.exporter.otlp.proto.grpc import metric_exporter as grpc_metrics
from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as grpc_traces
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http import log_exporter as http_logs
from opentelemetry.exporter.otlp.proto.http import metric_exporter as http_metrics
from opentelemetry.exporter.otlp.proto.http import trace_exporter as http_traces
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from support import free_port, wait_until
from support.listening import post
from support.otlp import ATTRIBUTES, EVERYTHING, SPAN, TRACE, as_protobuf, request
from support.sources import await_events, printed, rejects

CONSOLE = {"type": "console", "encoding": {"codec": "json"}}
PROTOBUF = {"Content-Type": "application/x-protobuf"}
EXPORT_LOGS = "/opentelemetry.proto.collector.logs.v1.LogsService/Export"
DIRECT = [("grpc.enable_http_proxy", 0)]


def start(millrace, sink=CONSOLE, grpc_options=None, **options):
    grpc_port, http_port = free_port(), free_port()
    source = {
        "type": "opentelemetry",
        "http": {"address": f"127.0.0.1:{http_port}", "headers": options.pop("headers", [])},
    }
    source |= {"grpc": {"address": f"127.0.0.1:{grpc_port}"} | (grpc_options or {})} | options
    process = millrace.start(
        "run", "-c", millrace.config({"sources": {"in": source}, "sinks": {"out": sink | {"inputs": ["in.*"]}}})
    )
    process.wait_for(f"listening on 127.0.0.1:{http_port}")
    return process, grpc_port, http_port


def send_everything(port, as_json=False):
    for signal, body in EVERYTHING.items():
        if as_json:
            assert post(port, json.dumps(body), f"/v1/{signal}", {"Content-Type": "application/json"}) == (200, "{}")
        else:
            assert post(port, as_protobuf(signal, body), f"/v1/{signal}", PROTOBUF) == (200, "")


@pytest.mark.parametrize("as_json", [False, True])
def test_events_have_vectors_shapes(millrace, as_json):
    process, _, port = start(millrace, headers=["host"])
    send_everything(port, as_json)
    log, bare, heat, hits, wait, size, pause, span, _ = await_events(process, 9)
    start_time, end_time = "2023-11-14T22:13:20Z", "2023-11-14T22:13:21Z"
    assert log == {
        "message": "hello",
        "timestamp": start_time,
        "observed_timestamp": end_time,
        "attributes": ATTRIBUTES | {"bytes": "raw"},
        "resources": {"service.name": "shop"},
        "scope": {"name": "lib", "version": "1", "attributes": {"s": "t"}},
        "trace_id": TRACE,
        "span_id": SPAN,
        "severity_text": "INFO",
        "severity_number": 9,
        "flags": 1,
        "dropped_attributes_count": 0,
        "source_type": "opentelemetry",
        "host": f"127.0.0.1:{port}",
    }
    assert (bare["message"], bare["timestamp"]) == ({"k": 1}, end_time) and "trace_id" not in bare
    tags = {"code": "200", "resource.service.name": "shop", "scope.name": "lib", "scope.version": "1", "scope.s": "t"}
    assert heat == {"name": "heat", "kind": "absolute", "gauge": {"value": 1.5}, "tags": tags, "timestamp": end_time}
    assert (hits["kind"], hits["counter"]) == ("incremental", {"value": -7})

    def buckets(metric):
        return [(bucket["upper_limit"], bucket["count"]) for bucket in metric["aggregated_histogram"]["buckets"]]

    assert buckets(wait) == [(0.5, 1), ("inf", 5)]
    assert buckets(size) == [(-1, 1), (-0.25, 1), (0, 1), (16, 2), (64, 1)]
    assert pause["aggregated_summary"] == {"quantiles": [{"quantile": 0.5, "value": 2}], "count": 6, "sum": 9.5}
    assert (span["name"], span["kind"], span["status"]) == ("GET /", 2, {"code": 2, "message": "broke"})
    assert (span["events"][0]["time_unix_nano"], span["links"][0]["span_id"]) == (end_time, SPAN)


def test_the_collectors_tables_are_made_and_filled(millrace, db):
    sink = {"type": "clickhouse", "endpoint": db.url(), "table": "otel_{{ %table }}", "create_table": True}
    process, _, port = start(
        millrace, sink | {"skip_unknown_fields": False, "batch": {"timeout_secs": 0.05}}, shape="clickhouse"
    )
    send_everything(port)
    wait_until(lambda: len(db.query("SHOW TABLES").split()) == 9)
    send_everything(port, as_json=True)
    process.stop()
    assert rejects(millrace) == []

    def row(table, where="1"):
        first, second = db.rows(f"SELECT * FROM otel_{table} WHERE {where}")
        assert first == second
        return first

    log = row("logs", "TraceId != ''")
    assert (
        log.items()
        >= {
            "Timestamp": "2023-11-14 22:13:20.000000000",
            "Body": "hello",
            "ServiceName": "shop",
            "TraceId": TRACE,
            "SeverityNumber": 9,
            "ScopeSchemaUrl": "urn:s",
            "EventName": "greeting",
        }.items()
    )
    assert log["LogAttributes"] == ATTRIBUTES | {
        "int": "-5",
        "bool": "true",
        "whole": "2",
        "tiny": "1e-7",
        "bytes": "cmF3",
        "list": '[1,"a",2]',
        "map": '{"a":[true],"b":1.5}',
    }
    assert row("logs", "TraceId = ''")["Body"] == '{"k":1}'
    assert (
        row("traces", "Duration > 0").items()
        >= {
            "SpanKind": "Server",
            "StatusCode": "Error",
            "Duration": 10**9,
            "Events.Name": ["retry"],
            "Links.Attributes": [{"code": "200"}],
        }.items()
    )
    assert row("traces_trace_id_ts")["TraceId"] == TRACE
    assert row("metrics_gauge").items() >= {"Value": 1.5, "MetricUnit": "Cel", "Attributes": {"code": "200"}}.items()
    assert row("metrics_sum").items() >= {"Value": -7, "IsMonotonic": True, "Exemplars.Value": [3]}.items()
    assert row("metrics_histogram").items() >= {"BucketCounts": [1, 5], "ExplicitBounds": [0.5], "Min": -3}.items()
    assert (
        row("metrics_exponential_histogram").items()
        >= {"Scale": -1, "NegativeOffset": -1, "PositiveBucketCounts": [2, 1]}.items()
    )
    assert row("metrics_summary").items() >= {"Count": 6, "ValueAtQuantiles.Value": [2]}.items()


@pytest.mark.threaded
@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_the_python_sdk_exports_all_three_signals(millrace, monkeypatch, protocol):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    process, grpc_port, http_port = start(millrace)

    def options(signal):
        if protocol == "grpc":
            return {"endpoint": f"http://127.0.0.1:{grpc_port}", "compression": grpc.Compression.Gzip}
        return {"endpoint": f"http://127.0.0.1:{http_port}/v1/{signal}", "compression": Compression.Gzip}

    logs, metrics, traces = (
        (grpc_logs, grpc_metrics, grpc_traces) if protocol == "grpc" else (http_logs, http_metrics, http_traces)
    )
    logging, tracing = LoggerProvider(), TracerProvider()
    logging.add_log_record_processor(SimpleLogRecordProcessor(logs.OTLPLogExporter(**options("logs"))))
    tracing.add_span_processor(SimpleSpanProcessor(traces.OTLPSpanExporter(**options("traces"))))
    metering = MeterProvider([PeriodicExportingMetricReader(metrics.OTLPMetricExporter(**options("metrics")))])
    with tracing.get_tracer("shop").start_as_current_span("checkout"):
        logging.get_logger("shop").emit(body="paid " * 100)
    metering.get_meter("shop").create_counter("orders").add(2, {"land": "no"})
    for provider in (logging, tracing, metering):
        provider.shutdown()
    process.stop()
    log, span, metric = printed(process)
    assert (log["message"], log["trace_id"], span["name"]) == ("paid " * 100, span["trace_id"], "checkout")
    assert (metric["name"], metric["counter"], metric["tags"]["land"]) == ("orders", {"value": 2}, "no")


def test_grpc_calls_run_side_by_side_over_tls_and_are_refused_with_a_reason(millrace, certificates):
    tls = {"enabled": True, "crt_file": certificates.path("server.crt"), "key_file": certificates.path("server.key")}
    process, port, _ = start(millrace, grpc_options={"tls": tls, "auth": {"token": "t"}, "max_body_bytes": "6MiB"})
    trust = grpc.ssl_channel_credentials((certificates.folder / "ca.crt").read_bytes())
    login = [("authorization", "Bearer t")]
    with grpc.secure_channel(f"localhost:{port}", trust, DIRECT) as channel:

        def refusal(body, path=EXPORT_LOGS, metadata=login):
            error = channel.unary_unary(path).future(body, 30, metadata).exception()
            return f"{error.code().name}: {error.details()}"

        assert refusal(b"", metadata=[]).startswith("UNAUTHENTICATED")
        assert refusal(b"", "/no.Such/Method").startswith("UNIMPLEMENTED")
        assert refusal(b"\x0a\x7f").startswith("INVALID_ARGUMENT: the protobuf is damaged")
        assert refusal(b"x" * 7_000_000) == "RESOURCE_EXHAUSTED: the body is over 6.0 MiB (max_body_bytes)"
        bodies = [
            as_protobuf("logs", request("logs", [{"body": {"stringValue": "x" * size}}]))
            for size in [*range(500), 5_000_000]
        ]
        calls = [channel.unary_unary(EXPORT_LOGS).future(body, 60, login) for body in bodies]
        assert [call.result() for call in calls] == [b""] * 501
        process.stop()
    assert sorted(len(log["message"]) for log in printed(process)) == [*range(500), 5_000_000]


@pytest.mark.parametrize("shape", ["vector", "clickhouse"])
def test_a_request_that_was_damaged_on_its_way_is_answered(millrace, shape):
    process, _, port = start(millrace, shape=shape)
    chance, statuses = random.Random(1), set()
    for signal, whole in EVERYTHING.items():
        for body in [bytearray(as_protobuf(signal, whole))] * 40:
            damaged = body.copy()
            damaged[chance.randrange(len(body))] = chance.randrange(256)
            statuses.add(post(port, bytes(damaged), f"/v1/{signal}", PROTOBUF)[0])
    assert statuses == {200, 400}
    assert post(port, "{}", "/v1/logs")[0] == 415
    wrong = json.dumps(request("logs", [{"traceId": "not hex"}]))
    assert post(port, wrong, "/v1/logs", {"Content-Type": "application/json"}) == (400, 'traceId cannot be "not hex"\n')
    process.stop()
