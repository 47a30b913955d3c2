"""Runs JSON lines from stdin into clickhouse sinks."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from support import wait_until
from support.clickhouse import Database
from support.program import Millrace

DEDUPLICATES = "SETTINGS non_replicated_deduplication_window = 1000"
IDS = f"(id UInt32) ENGINE MergeTree ORDER BY id {DEDUPLICATES}"


def clickhouse_sink(endpoint: str, table: str = "t", **options: Any) -> dict[str, Any]:
    """One that is quick to send and to retry."""
    request = {"retry_initial_backoff_secs": 0.02, "retry_max_duration_secs": 0.2} | options.pop("request", {})
    sink = {"type": "clickhouse", "inputs": ["parse"], "endpoint": endpoint, "table": table}
    return sink | {"batch": {"timeout_secs": 0.02}, "request": request} | options


def json_into(millrace: Millrace, sinks: Mapping[str, Any], vrl: str = "", **top: Any) -> Path:
    """A config in which the remap `parse` makes an event of each line, and then runs `vrl`."""
    parse = {"type": "remap", "inputs": ["in"], "source": f". = object!(parse_json!(.message))\n{vrl}"}
    return millrace.config({"sources": {"in": {"type": "stdin"}}, "transforms": {"parse": parse}, "sinks": sinks} | top)


def lines(events: Iterable[Any]) -> str:
    return "".join(json.dumps(event) + "\n" for event in events)


def ids(first: int, end: int) -> str:
    return "".join(f'{{"id":{n}}}\n' for n in range(first, end))


def await_rows(db: Database, table: str, count: int) -> None:
    wait_until(lambda: db.query(f"EXISTS {table}") == "1" and db.count(table) >= count, f"{count} rows in {table}")


def holds_each_once(db: Database, table: str, count: int) -> bool:
    """Whether its ids are those from 0 to count - 1."""
    return db.query(f"SELECT count(), uniqExact(id), max(id) + 1 FROM {table}") == f"{count}\t{count}\t{count}"


def spool(millrace: Millrace) -> Any:
    return millrace.run("spool", "--json").json_lines()[0]


def waiting_rows(millrace: Millrace) -> int:
    return sum(backlog["rows"] for backlog in spool(millrace)["waiting"])
