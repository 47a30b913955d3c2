"""Requests with every part that OTLP has, in its JSON form, and as the protobuf that Google's library makes of that."""

import base64
import json
import re
from typing import Any

from google.protobuf import json_format
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

TRACE, SPAN = "0102030405060708090a0b0c0d0e0f10", "a1a2a3a4a5a6a7a8"
START, END = "1700000000000000000", "1700000001000000000"


def any_value(value: Any) -> dict[str, Any]:
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": list(map(any_value, value))}}
    if isinstance(value, bytes):
        return {"bytesValue": base64.b64encode(value).decode()}
    return {{str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}[type(value)]: value}


def pairs(attributes: dict[str, Any]) -> list[dict[str, Any]]:
    return [{"key": key, "value": any_value(value)} for key, value in attributes.items()]


def request(signal: str, items: list[Any], resource: dict[str, Any] | None = None) -> dict[str, Any]:
    word, key = {"logs": ("Logs", "logRecords"), "metrics": ("Metrics", "metrics"), "traces": ("Spans", "spans")}[
        signal
    ]
    scope = {
        "scope": {"name": "lib", "version": "1", "attributes": pairs({"s": "t"})},
        "schemaUrl": "urn:s",
        key: items,
    }
    owner = {"attributes": pairs(resource or {"service.name": "shop"})}
    return {f"resource{word}": [{"resource": owner, "schemaUrl": "urn:r", f"scope{word}": [scope]}]}


def as_protobuf(signal: str, body: dict[str, Any]) -> bytes:
    kind = {
        "logs": ExportLogsServiceRequest,
        "metrics": ExportMetricsServiceRequest,
        "traces": ExportTraceServiceRequest,
    }
    text = re.sub(r'(?<=Id": ")\w+', lambda id_: base64.b64encode(bytes.fromhex(id_[0])).decode(), json.dumps(body))
    encoded: bytes = json_format.Parse(text, kind[signal]()).SerializeToString()
    return encoded


ATTRIBUTES = {"text": "é", "long": "x" * 200, "int": -5, "bool": True, "whole": 2.0, "tiny": 1e-7, "bytes": b"raw"}
ATTRIBUTES |= {"list": [1, "a", 2.0], "map": {"b": 1.5, "a": [True]}}
IDS = {"traceId": TRACE, "spanId": SPAN}
LABELS = {"attributes": pairs({"code": 200})}
POINT = LABELS | {"startTimeUnixNano": START, "timeUnixNano": END}
EXEMPLARS = {"exemplars": [IDS | {"timeUnixNano": END, "asInt": "3", "filteredAttributes": pairs({"f": "g"})}]}
TOTALS = POINT | {"count": "6", "sum": 9.5}
SPREAD = TOTALS | EXEMPLARS | {"min": -3, "max": 7}
SIDES = {"positive": {"offset": 1, "bucketCounts": ["2", "1"]}, "negative": {"offset": -1, "bucketCounts": ["1", "1"]}}

LOG = IDS | {
    "timeUnixNano": START,
    "observedTimeUnixNano": END,
    "severityNumber": 9,
    "severityText": "INFO",
    "flags": 1,
}
LOG |= {"body": any_value("hello"), "attributes": pairs(ATTRIBUTES), "eventName": "greeting"}
CALL = IDS | LABELS | {"name": "GET /", "kind": 2, "parentSpanId": "b1" * 8, "traceState": "a=1"}
CALL |= {"startTimeUnixNano": START, "endTimeUnixNano": END, "status": {"code": 2, "message": "broke"}}
CALL |= {"events": [LABELS | {"name": "retry", "timeUnixNano": END}], "links": [IDS | LABELS]}
METRICS = [
    {"name": "heat", "unit": "Cel", "description": "How warm.", "gauge": {"dataPoints": [POINT | {"asDouble": 1.5}]}},
    {
        "name": "hits",
        "sum": {"aggregationTemporality": 1, "isMonotonic": True, "dataPoints": [POINT | EXEMPLARS | {"asInt": "-7"}]},
    },
    {
        "name": "wait",
        "histogram": {
            "aggregationTemporality": 2,
            "dataPoints": [SPREAD | {"bucketCounts": ["1", "5"], "explicitBounds": [0.5]}],
        },
    },
    {
        "name": "size",
        "exponentialHistogram": {
            "aggregationTemporality": 2,
            "dataPoints": [SPREAD | SIDES | {"scale": -1, "zeroCount": "1"}],
        },
    },
    {"name": "pause", "summary": {"dataPoints": [TOTALS | {"quantileValues": [{"quantile": 0.5, "value": 2}]}]}},
]
EVERYTHING = {
    "logs": request("logs", [LOG, {"observedTimeUnixNano": END, "body": any_value({"k": 1})}]),
    "metrics": request("metrics", METRICS),
    "traces": request("traces", [CALL, IDS | {"startTimeUnixNano": END, "endTimeUnixNano": END}]),
}
