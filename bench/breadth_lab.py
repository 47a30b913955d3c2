"""Where bench/breadth works: a folder, and servers and inputs that are made when they are first needed."""

import contextlib
import functools
import itertools
import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path
from typing import Any

from harness import Cost, Run

from support import CHDB, graphite
from support.clickhouse import Server
from support.kafka import Broker
from support.prometheus import Store, encode_labels, encode_samples

POINTS, STEPS = 360, 60  # of a series in a Whisper file, and in Prometheus
os.environ["MILLRACE_CHDB"] = str(CHDB)


def blackhole_count(folder: Path) -> int:
    """From the last lines of millrace's log, or of Vector's."""
    return int(re.findall(r"(?:out: |events=)([\d,]+)", (folder / "log").read_text())[-1].replace(",", ""))


def graph(source: dict[str, Any], sink: dict[str, Any], transform: dict[str, Any] | None = None) -> dict[str, Any]:
    config: dict[str, Any] = {"data_dir": ".", "sources": {"in": source}}
    inputs = ["in.logs" if source["type"] == "opentelemetry" else "in"]
    if transform:
        config["transforms"] = {"step": transform | {"inputs": inputs}}
        inputs = ["step*"]
    return config | {"sinks": {"out": sink | {"inputs": inputs}}}


class Lab:
    def __init__(self, millrace: Path, root: Path, server: Server, servers: contextlib.ExitStack) -> None:
        self.millrace, self.root, self.server, self._servers = millrace, root, server, servers
        self.folder = root / "work"
        self.names = (f"name{n}" for n in itertools.count())
        self.url = f"http://127.0.0.1:{server.http_port}/bench"
        end = int(time.time()) // 60 * 60 - 120
        self.times = range(end - 60 * STEPS, end, 60)
        self._metrics: set[int] = set()

    def clear(self) -> None:
        """Empties the folder and the database."""
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        self.server.query("DROP DATABASE IF EXISTS bench SYNC")
        self.server.query("CREATE DATABASE bench")

    def save(self, config: dict[str, Any]) -> list[str]:
        """Gives the flag that names it."""
        (self.folder / "config.json").write_text(json.dumps(config))
        return ["--config", "config.json"]

    def start(self, *arguments: object, stdin: Any = subprocess.DEVNULL) -> Run:
        return Run([self.millrace, "--data-dir", "data", *arguments], self.folder, stdin=stdin)

    def run(self, *arguments: object, stdin: bytes = b"") -> Cost:
        (self.folder / "input").write_bytes(stdin)
        with (self.folder / "input").open("rb") as file:
            return self.start(*arguments, stdin=file).finish()

    def log(self) -> str:
        return (self.folder / "log").read_text()

    def rows(self, table: str) -> int:
        return int(self.server.query(f"SELECT count() FROM bench.{table}"))

    @functools.cached_property
    def kafka(self) -> Broker:
        return self._servers.enter_context(Broker(self.root / next(self.names), num_partitions=2))

    @functools.cached_property
    def prometheus(self) -> Store:
        return self._servers.enter_context(Store("prometheus", self.root / next(self.names)))

    def metric(self, series: int) -> str:
        """The name of one in Prometheus that has so many series."""
        name = f"memory_{series}"
        if series not in self._metrics:
            samples = encode_samples((at, graphite.wave(at)) for at in self.times)
            labels = ({"__name__": name, "node": f"node-{n % 97}", "pod": f"app-{n}"} for n in range(series))
            self.prometheus.write_encoded(encode_labels(each) + samples for each in labels)
            self._metrics.add(series)
        return name

    def tree(self, files: int) -> Path:
        """Of Whisper files."""
        if not (root := self.root / f"tree-{files}").exists():
            times = range(graphite.NOW - 10 * (POINTS - 1), graphite.NOW + 1, 10)
            content = graphite.make(self.root / "model.wsp", "10s:1h", times=times).read_bytes()
            for n in range(files):
                (path := root / f"servers/web-{n // 100}/requests_{n % 100}.wsp").parent.mkdir(
                    parents=True, exist_ok=True
                )
                path.write_bytes(content)
            os.sync()  # or else the spool's first fsync would write them out
        return root
