"""The commands that bench/breadth times: each on one item, on many, and on ten times as many."""

import json
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

from breadth_inputs import make
from harness import Run, print_table

# Lays out so many items in the folder, and gives the arguments.
Layout = Callable[[Path, Path, int], list[str]]


def remaps(count: int) -> dict[str, Any]:
    each = {f"t{n}": {"type": "remap", "inputs": ["in"], "source": f".n = {n}"} for n in range(count)}
    sinks = {"out": {"type": "blackhole", "inputs": ["t*"]}}
    return {"data_dir": ".", "sources": {"in": {"type": "stdin"}}, "transforms": each, "sinks": sinks}


def on_config(config: Callable[[int], dict[str, Any]], *words: str) -> Layout:
    def lay_out(_: Path, folder: Path, count: int) -> list[str]:
        (folder / "config.json").write_text(json.dumps(config(count)))
        return [*words, "config.json"]

    return lay_out


def unit_tests(count: int) -> dict[str, Any]:
    output = {"extract_from": "t0", "conditions": [{"type": "vrl", "source": "assert_eq!(.n, 0)"}]}
    test = {"inputs": [{"insert_at": "t0", "type": "raw", "value": "x"}], "outputs": [output]}
    return remaps(1) | {"tests": [test | {"name": f"test {n}"} for n in range(count)]}


def gnmic_targets(count: int) -> dict[str, Any]:
    targets = {f"router{n}.example:57400": {"insecure": True} for n in range(count)}
    outputs = {"out": {"type": "file", "file-type": "stdout"}}
    return {"targets": targets, "subscriptions": {"all": {"paths": ["/interfaces"]}}, "outputs": outputs}


def vrl(_: Path, folder: Path, count: int) -> list[str]:
    (folder / "events").write_bytes(b"".join(make("json", "tidy", count)))
    return ["vrl", "--print-object", "--input", "events", ".host = del(.hostname)"]


def on_rejects(*words: str) -> Layout:
    def lay_out(millrace: Path, folder: Path, count: int) -> list[str]:
        config = remaps(1)
        config["sources"]["in"]["decoding"] = {"codec": "json"}
        (folder / "config.json").write_text(json.dumps(config))
        lines = b"".join(b"not JSON %d\n" % n for n in range(count))
        subprocess.run([millrace, "-c", "config.json"], input=lines, cwd=folder, check=True, capture_output=True)
        return [*words, "-c", "config.json"]

    return lay_out


COMMANDS: dict[str, tuple[str, int, Layout]] = {
    "run": ("remaps, no event", 100, on_config(remaps, "--config")),
    "validate": ("remaps", 100, on_config(remaps, "validate", "--no-environment")),
    "graph": ("remaps", 100, on_config(remaps, "graph", "--config")),
    "test": ("tests", 100, on_config(unit_tests, "test")),
    "convert": ("gnmic targets", 1000, on_config(gnmic_targets, "convert")),
    "vrl": ("events", 10_000, vrl),
    "rejects list": ("rejects", 10_000, on_rejects("rejects", "list")),
    "rejects list --summary": ("rejects", 10_000, on_rejects("rejects", "list", "--summary")),
    "spool": ("rejects", 10_000, on_rejects("spool")),
}


def time_commands(millrace: Path, parent: Path) -> None:
    def cpu_ms(lay_out: Layout, count: int) -> str:
        (folder := parent / "command").mkdir()
        cost = Run([millrace, *lay_out(millrace, folder, count)], folder, stdin=subprocess.DEVNULL).finish()
        shutil.rmtree(folder)
        return f"{cost.cpu_s * 1000:.0f}"

    print_table(
        ["Command", "Many is", "One, CPU ms", "Many", "Ten times as many"],
        (
            [f"`{name}`", f"{many:,} {items}", *(cpu_ms(lay_out, count) for count in (1, many, 10 * many))]
            for name, (items, many, lay_out) in COMMANDS.items()
        ),
    )
