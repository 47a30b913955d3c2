"""How bench/breadth runs one job: the tool, whatever feeds it, and whatever it sends to."""

import contextlib
import functools
import json
import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from breadth_inputs import make
from breadth_jobs import ADDRESS, BLACKHOLE, PORT, Component, Job
from breadth_lab import Lab, blackhole_count, graph
from harness import Cost, Run

from support import free_port, port_is_free
from support.gnmi import Device, replay
from support.listening import post

cached_input = functools.lru_cache(maxsize=64)(make)
# An input on the disk would be written out by the spool's first fsync.
IN_MEMORY = Path(f"/proc/{os.getpid()}/fd/{os.memfd_create('input')}")
WIDE = "200 fields"  # a tenth as many are sent


def stdin_source(form: str) -> Component:
    return {"type": "stdin", "decoding": {"codec": form}}


@dataclass
class Figure:
    ns: float  # for each event, start-up aside
    peak_mib: float


@dataclass
class Trial:
    """One job, for one tool."""

    job: Job
    binary: Path
    lab: Lab
    topic: str = field(init=False, default="")

    def start(self, role: str, source: Component, sink: Component, transform: Component | None = None) -> Run:
        """The role is "tool", or "helper" for the millrace at the other end of its socket."""
        (folder := self.lab.folder / role).mkdir(exist_ok=True)
        if source["type"] == "kafka":
            source = source | {"bootstrap_servers": self.lab.kafka.address, "topics": [self.topic]}
            source["group_id"] = self.topic
        if sink["type"] == "kafka":
            sink = sink | {"bootstrap_servers": self.lab.kafka.address, "topic": self.topic}
        (folder / "config.json").write_text(json.dumps(graph(source, sink, transform)))
        binary = self.binary if role == "tool" else self.lab.millrace
        with IN_MEMORY.open("rb") as file:
            stdin = subprocess.PIPE if self.job.feed == "pipe" else file
            run = Run([binary, "--config", "config.json"], folder, stdin=stdin)
        if ADDRESS in (source.get("address"), source.get("http", {}).get("address")):
            run.wait_for(lambda: not port_is_free(PORT))
        return run

    def start_tool(self, count: int, port: int) -> Run:
        source, sink = self.job.source or stdin_source(self.job.form), self.job.sink
        if source["type"] == "demo_logs":
            source = source | {"count": count}
        if self.job.columns:
            sink = sink | {"endpoint": f"http://127.0.0.1:{port}"}
            if self.binary != self.lab.millrace:
                sink |= {"compression": "none", "date_time_best_effort": True, "skip_unknown_fields": True}
        return self.start("tool", source, sink, self.job.transform)

    def feed(self, tool: Run, runs: list[bytes]) -> None:
        if isinstance(self.job.feed, dict):
            self.start("helper", stdin_source(self.job.form), self.job.feed).finish()
        elif pipe := tool.process.stdin:
            with pipe:
                pipe.writelines(runs)
        elif self.job.feed == "tcp":
            with socket.create_connection(("127.0.0.1", PORT)) as client:
                for run in runs:
                    client.sendall(run)
        elif self.job.feed == "post":
            otlp = ("/v1/logs", {"Content-Type": "application/x-protobuf"})
            for body in runs:
                status, _ = post(PORT, body, *otlp) if self.job.form == "otlp" else post(PORT, body)
                assert status == 200, status

    @contextlib.contextmanager
    def other_end(self, runs: list[bytes]) -> Iterator[None]:
        other = None
        if self.job.receiver:
            other = self.start("helper", self.job.receiver, BLACKHOLE)
        elif self.job.feed == "get":
            other = Run([sys.executable, "-m", "http.server", "-b", "127.0.0.1", "-d", "tool", PORT], self.lab.folder)
            other.wait_for(lambda: not port_is_free(PORT))
        elif self.job.feed == "kafka":
            self.start("helper", {"type": "stdin"}, {"type": "kafka", "encoding": {"codec": "text"}}).finish()
        with Device(replay({"hit": runs}), address=ADDRESS) if self.job.feed == "gnmi" else contextlib.nullcontext():
            yield
        if other:
            other.process.terminate()
            other.process.wait()

    def rows(self) -> int:
        total = "SELECT sum(total_rows) FROM system.tables WHERE database = 'default'"
        return int(self.lab.server.query(total)) if self.job.columns else 0

    def arrived(self, rows_before: int) -> int | None:
        tool, sink = self.lab.folder / "tool", self.job.sink["type"]
        if self.job.columns:
            return self.rows() - rows_before
        if sink == "blackhole" and self.job.feed == "stdin" and self.binary != self.lab.millrace:
            return None  # Vector has read to the end, but may exit before it logs its count
        if self.job.receiver or sink == "blackhole":
            return blackhole_count(self.lab.folder / "helper" if self.job.receiver else tool)
        if sink == "kafka":
            ends = self.lab.kafka.kcat("-Q", "-t", f"{self.topic}:0:-1", "-t", f"{self.topic}:1:-1")
            return sum(int(line.split()[-1]) for line in ends.splitlines())
        written = {"file": tool / "output", "console": tool / "log"}.get(sink)
        return (b"\n" + written.read_bytes()).count(b"\n{") if written else None

    def cost(self, runs: list[bytes], count: int, quiet_s: float = 0.3) -> Cost:
        self.lab.clear()
        self.topic = next(self.lab.names)
        (tool := self.lab.folder / "tool").mkdir()
        (tool / "input").symlink_to(IN_MEMORY)
        IN_MEMORY.write_bytes(b"" if self.job.feed in ("pipe", "tcp", "post") else b"".join(runs))
        (tool / "journalctl").write_text("#!/bin/sh\ncat input\nexec sleep 600\n")
        (tool / "journalctl").chmod(0o755)
        before = self.rows()
        if self.job.from_backlog:
            filling = self.start_tool(count, free_port())
            filling.wait_until_quiet(quiet_s)
            filling.stop()
            IN_MEMORY.write_bytes(b"")
        with self.other_end(runs):
            run = self.start_tool(count, self.lab.server.http_port)
            self.feed(run, runs)
            if self.job.feed in ("stdin", "pipe", "gnmi"):
                cost = run.finish()
            else:
                run.wait_until_quiet(quiet_s * (3 if self.job.feed == "kafka" else 1))
                cost = run.stop()
        arrived = self.arrived(before)
        if (arrived == 0 and count > 1) or (self.job.keeps_all and arrived not in (count, None)):
            if quiet_s < 2:  # a tool can be quiet before it is done
                return self.cost(runs, count, quiet_s * 4)
            sys.exit(f"{arrived} of {count} arrived:\n{(tool / 'log').read_text()[-2000:]}")
        return cost

    @functools.cached_property
    def one_event_s(self) -> float:
        return min(self.cost(make(self.job.form, self.job.kinds[0], 1), 1).cpu_s for _ in range(2))

    def figure(self, kind: str, count: int, runs: int = 1, repeats: int = 1) -> Figure:
        """The least of the runs, since other work only ever adds to it."""
        count //= 10 if kind == WIDE else 1
        events, count = cached_input(self.job.form, kind, count) * repeats, count * repeats
        least = min((self.cost(events, count) for _ in range(runs)), key=lambda cost: cost.cpu_s)
        assert least.cpu_s > self.one_event_s, f"{count} events cost no more than one: give more --events"
        return Figure((least.cpu_s - self.one_event_s) / count * 1e9, least.peak_mib)

    @contextlib.contextmanager
    def tables(self) -> Iterator[None]:
        """The many tables of a template are slow to make, so they stay for the next tool."""
        try:
            for name in self.job.tables if self.job.columns else []:
                self.lab.server.query(f"CREATE TABLE IF NOT EXISTS `{name}` ({self.job.columns}) ORDER BY tuple()")
            yield
        finally:
            self.lab.server.query("DROP TABLE IF EXISTS t SYNC")
