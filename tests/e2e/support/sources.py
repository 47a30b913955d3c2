"""Runs one source into the console sink."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from support import wait_until
from support.program import Millrace, Process


def to_console(millrace: Millrace, source: Mapping[str, Any], **top: Any) -> Path:
    """A config in which the source has the id `in`."""
    sink = {"type": "console", "inputs": ["in"], "encoding": {"codec": "json"}}
    return millrace.config({"sources": {"in": source}, "sinks": {"out": sink}} | top)


def printed(process: Process) -> list[Any]:
    """The events so far."""
    return [json.loads(line) for line in process.stdout.split("\n")[:-1]]


def await_events(process: Process, count: int) -> list[Any]:
    def arrived() -> bool:
        ended = process.popen.poll() is not None
        enough = process.stdout.count("\n") >= count
        assert enough or not ended, process.stderr
        return enough

    wait_until(arrived, f"{count} events")
    return printed(process)


def messages(events: list[Any]) -> list[str]:
    return [event["message"] for event in events]


def rejects(millrace: Millrace) -> list[Any]:
    return millrace.run("rejects", "list").json_lines()
