"""What the tests of docs/limits.md share."""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pytest

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
DEEP = 100_000

heavy = pytest.mark.skipif(not os.environ.get("MILLRACE_TEST_HEAVY"), reason="set MILLRACE_TEST_HEAVY to run it")


def cases(**table: tuple[Callable[[], Any], str]) -> pytest.MarkDecorator:
    """Each is a function that makes the input, and the words to expect."""
    return pytest.mark.parametrize(("make", "words"), table.values(), ids=table.keys())


def nested(opening: str, middle: str, closing: str, depth: int = DEEP) -> str:
    return opening * depth + middle + closing * depth


def config_of(
    source: Mapping[str, Any] | None = None, transform: Mapping[str, Any] | None = None, **top: Any
) -> tuple[str, str]:
    """A file's name and its text."""
    config = {"sources": {"in": source or {"type": "stdin"}}, "sinks": {"out": {"type": "blackhole", "inputs": ["*"]}}}
    transforms = {"transforms": {"t": {**transform, "inputs": ["in"]}}} if transform else {}
    return "a.json", json.dumps({**config, **transforms, **top})


def sparse(path: Path, size: int) -> Path:
    path.touch()
    os.truncate(path, size)
    return path
