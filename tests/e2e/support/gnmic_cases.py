"""Notifications and processors for which millrace must store what gnmic stores. tests/differential/gnmic runs them
through both, and records gnmic's rows for the tests."""

import base64
import hashlib
import json
import struct
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from support.clickhouse import Database
from support.gnmi import TIME, as_json, notification, path, read_captures

RECORDED = Path(__file__).with_name("gnmic_rows.json")


@dataclass
class Case:
    responses: list[bytes]
    processors: list[dict[str, Any]] = field(default_factory=list)
    output: dict[str, Any] = field(default_factory=dict)
    subscription: dict[str, Any] = field(default_factory=dict)


FLOAT32 = struct.pack(">f", -2.35)
VALUES = {
    "string": "up <&> \u2028 é",
    "empty": "",
    "int": -(2**63),
    "positive-int": {"int_val": 1700000000},
    "uint": 2**63 - 1,
    "bool": False,
    "bytes": FLOAT32,
    "float": {"float_val": 36.66},
    "double": 1234567.5,
    "tiny": 1e-7,
    "decimal": {"decimal_val": {"digits": -204, "precision": 1}},
    "ascii": {"ascii_val": "1700000000"},
    "json-number": {"json_val": b"1700000000"},
    "json-string": as_json("12.5"),
}
MORE_VALUES = {
    "huge": 2**64 - 1,
    "proto": {"proto_bytes": b"\x08\x01"},
    "any": {"any_val": {"type_url": "a/b", "value": b"\x01"}},
    "list": [
        "a<",
        1,
        -2,
        True,
        b"\xff",
        1e21,
        1e-7,
        {"float_val": 0.1},
        {"decimal_val": {"digits": 204, "precision": 1}},
        as_json({"b": None, "a": 1.0}),
    ],
    "no-items": [],
    "json-list": as_json([1, 2.5e-9, "x&y", None, {"z": [None], "a": []}]),
    "json-null": as_json([None]),
    "json-nothing": {"json_val": b""},
    "unset": {},
    "tree": as_json({"m:a": {"b": [{"c": 1, "d": [None]}, [2, "3"]], "none": {}, "e": None}, "f": -0.5}),
}
TYPES = [notification(VALUES, "/t")]
PORTS = [
    notification(
        {
            "interface[name=e1]/state/description": "To Core-1 uplink",
            "interface[name=e1]/state/in-octets": 1536000,
            "interface[name=e1]/sub[index=0]/state/in-octets": 7,
            "interface[name=e2]/state/oper-status": "DOWN",
            "interface[name=e2]/state/in-octets": as_json(91),
        },
        "/oc-if:interfaces",
        deletes=["interface[name=e3]"],
    ),
    notification({"interface[name=e1]/state/out-octets": 9}, "/oc-if:interfaces", timestamp=TIME + 10**8),
    notification({"interface[name=e1]/state/out-octets": 10}, "/oc-if:interfaces", timestamp=TIME + 10**9),
]
DESCRIPTION = "/oc-if:interfaces/interface/state/description"
ALL = {"value-names": [".*"]}


def edit(kind: str, apply_on: str, **more: object) -> dict[str, Any]:
    return {kind: {"apply-on": apply_on} | {name.replace("_", "-"): value for name, value in more.items()}}


def ports(kind: str, **options: object) -> Case:
    return Case(PORTS, [{f"event-{kind}": {name.replace("_", "-"): value for name, value in options.items()}}])


def of_values(kind: str, values: dict[str, Any], **options: object) -> Case:
    return Case([notification(values)], [{f"event-{kind}": ALL | options}])


CONDITIONS = [
    '.tags.interface_name == "e1"',
    '.tags["subscription-name"] != "x" and (.tags.sub_index == "0" or .deletes != null)',
    '.values["/oc-if:interfaces/interface/state/in-octets"] > 90',
    '.values."/oc-if:interfaces/interface/state/in-octets" <= 91',
    '.tags | has("sub_index") | not',
    '.tags.interface_name | test("^E[12]$"; "i")',
    '.tags.sub_index | startswith("0")',
    '(.tags.sub_index // "none") | endswith("ne")',
    ".values | length == 0",
    '.values != null and (.values | keys | any(contains("octets")))',
    '.deletes[0] == "/oc-if:interfaces/interface"',
    '.tags.interface_name >= "e2" and .timestamp > 1.5e18',
    "(.tags.sub_index | tonumber) < 1",
    ".tags.interface_name",
]

CASES = {
    "types": Case([notification(VALUES | MORE_VALUES, "/t")]),
    "paths": Case(
        [
            notification({"b": 1, "o:/b": 2, "": as_json({"x": 1})}, "/a"),
            notification({"b": 1, "p:/b": 2}, "o:/a", deletes=["", "c[k=1]"]),
            notification({"/m:a[x=1][y=2]/m:a[x=3]/b": 1, "": 2}),
            notification({"a[name=1]/x": 1, "a[name=2]/x": 2, "a[name=2]/y": 3}, "/a[name=1]", deletes=["a[name=3]"]),
            notification({"x": 1}, {"target": "spine", "elem": [{"key": {"source": "own", "site": "inner"}}]}),
            notification([{"path": path("x") | {"target": "leaf"}, "val": {"uint_val": 1}}, {}], {"target": "spine"}),
        ]
    ),
    "subscription-target": Case(PORTS, subscription={"target": "COUNTERS_DB"}),
    "add-target": Case(PORTS, output={"add-target": "if-not-present"}),
    "target-template": Case(
        PORTS, output={"add-target": "overwrite", "target-template": '{{ index . "site" }}-{{ .source }}'}
    ),
    "strings-names": ports(
        "strings",
        value_names=["octets$"],
        tag_names=["^interface_"],
        transforms=[
            edit("replace", "name", old=r"/[\w-.]+:(?P<top>\w+)", new="/${top}_$1"),
            edit("trim-prefix", "name", prefix="/interfaces", keep=True),
            edit("trim-suffix", "name", suffix="name"),
            edit("to-upper", "name"),
        ],
    ),
    "strings-values": ports(
        "strings", values=["(?i)core"], tags=["^e1"], transforms=[edit("to-lower", "value"), edit("title", "value")]
    ),
    "strings-split": ports(
        "strings",
        value_names=["."],
        transforms=[edit("split", "name", split_on="/", join_with="_", ignore_first=2, ignore_last=1)],
    ),
    "strings-base": ports("strings", value_names=["."], transforms=[edit("path-base", "name")]),
    **{f"convert-{to}": of_values("convert", VALUES, type=to) for to in ("int", "uint", "float", "string", "bool")},
    "delete": ports("delete", value_names=["out-"], values=["DOWN"], tag_names=["^source$"], tags=["^0$"]),
    "drop": ports("drop", values=["DOWN"], tag_names=["^sub_"]),
    "allow": ports("allow", value_names=["description"], tags=["e3"]),
    "add-tag": ports("add-tag", deletes=["interface$"], values=["DOWN"], add={"Alarm": "yes", "site": "new"}),
    "add-tag-overwrite": ports("add-tag", tags=["e1"], add={"target": "t", "site": "new"}, overwrite=True),
    "extract-tags": ports(
        "extract-tags",
        value_names=[r"(?P<way>in|out)-(?P<x>z)?"],
        values=[r"Core-(?P<site>\d)"],
        tags=[r"^e(?P<port>\d)$"],
    ),
    "to-tag": Case(
        [notification({"t": as_json({"a": 1e6, "b": 0.5, "c": "x", "d": True, "kept": 1})})],
        [{"event-to-tag": {"value-names": ["/[a-d]$"]}}],
    ),
    "to-tag-types": of_values("to-tag", VALUES | {"list": ["a", 1]}, keep=True),
    "value-tag": ports("value-tag", value_name=DESCRIPTION, tag_name="description", consume=True),
    "value-tag-v2": ports("value-tag-v2", rules=[{"value-name": DESCRIPTION}]),
    "group-by": ports("group-by", tags=["interface_name"]),
    "merge": ports("merge", always=False),
    "ieeefloat32": of_values(
        "ieeefloat32", {"raw": FLOAT32, "text": base64.b64encode(FLOAT32).decode(), "bad": "?", "n": 1}
    ),
    "data-convert": of_values(
        "data-convert", {"a": 1536, "b": "2048", "c": "1.5 MB", "d": "x", "e": 0.3, "f": "8kb"}, to="KiB", keep=True
    ),
    "data-convert-bits": of_values(
        "data-convert", {"a-octets": 1234567, "b": "3GiB"}, to="mb", old="octets", new="mb", **{"from": "KB"}
    ),
    "duration-convert": of_values(
        "duration-convert", {"a": "1w3d4h5m6s", "b": "90", "c": 2.9, "d": "5m", "e": True}, keep=True
    ),
    "date-string": of_values(
        "date-string", VALUES | {"double": 0.5, "json-string": "x"}, precision="s", location="Asia/Kolkata"
    ),
    "date-string-layout": of_values(
        "date-string",
        {"a": "1700000000120", "b": "1699000000000"},
        precision="ms",
        location="UTC",
        format="Mon Jan _2 3:04:05.999PM MST 06 .000 Z07:00 -0700 %",
    ),
    "time-epoch": of_values(
        "time-epoch", {"a": "2023-11-14T22:13:20.5Z", "b": "2023-11-14T22:13:20+05:30", "c": "x"}, precision="ms"
    ),
    "time-epoch-layout": of_values("time-epoch", {"a": "14 Nov 2023 22:13:20"}, format="02 Jan 2006 15:04:05"),
    "rate-limit": ports("rate-limit", per_second=2),
    "combine": Case(
        PORTS,
        [
            {
                "event-combine": {
                    "processors": [{"name": "merge-0", "condition": CONDITIONS[0]}, {"name": "strings-base-0"}]
                }
            }
        ],
    ),
    **{f"allow-if-{i}": ports("allow", condition=text) for i, text in enumerate(CONDITIONS)},
    "drop-if-failing": ports("drop", condition='.tags.sub_index | startswith("1")'),
}
# Here gnmic overwrites values whose names have become the same, in no fixed order.
CASES["combine"].responses = [
    notification({"interface[name=e1]/a[k=1]/x": 1, "interface[name=e1]/b[j=2]/y": 2, "interface[name=e2]/z": 3})
]


def capture_cases(shared: Path) -> dict[str, Case]:
    return {name: Case(responses) for name, responses in read_captures(shared / "conformance/gnmi").items()}


def gnmic_config(cases: dict[str, Case], address: str, db: Database) -> dict[str, Any]:
    """Cases with nothing of their own share an output."""
    config: dict[str, Any] = {"insecure": True, "subscriptions": {}, "outputs": {}, "processors": {}}
    config["targets"] = {"router:1": {"address": address, "event-tags": {"Site": "Oslo", "format": "x"}}}
    for name, case in cases.items():
        output = name if case.processors or case.output else "plain"
        processors = {f"{name}-{i}": processor for i, processor in enumerate(case.processors)}
        config["processors"] |= processors
        config["subscriptions"][name] = {"paths": [f"/{name}"], "outputs": [output]} | case.subscription
        config["outputs"][output] = clickhouse_output(db) | {"event-processors": list(processors)} | case.output
    return config


def clickhouse_output(db: Database) -> dict[str, Any]:
    address = f"127.0.0.1:{db.server.native_port}"
    return {"type": "clickhouse", "address": address, "database": db.name, "ttl": "", "flush-timer": "100ms"}


def stored_rows(db: Database) -> dict[str, list[str]]:
    """Sorted, by subscription. The time of a row that was stamped on arrival is left out."""
    rows = defaultdict(list)
    for row in db.rows(
        "SELECT * EXCEPT ingest_ts REPLACE (toString(value_float) AS value_float,"
        " if(abs(dateDiff('second', timestamp, ingest_ts)) < 600, 'now', toString(timestamp)) AS timestamp)"
        " FROM gnmic_telemetry"
    ):
        rows[row["subscription"]].append(json.dumps(row, sort_keys=True))
    return {name: sorted(texts) for name, texts in rows.items()}


def digest(rows: list[str]) -> str:
    return f"{len(rows)} rows, {hashlib.sha256(''.join(rows).encode()).hexdigest()[:16]}"
