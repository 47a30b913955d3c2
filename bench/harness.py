"""What the benchmarks share. Importing it also lets them import the tests' `support`."""

import contextlib
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any, ClassVar

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/e2e"))

from support import cpu_seconds, status_kib
from support.clickhouse import Server


@dataclass
class Cost:
    cpu_s: float  # user and system, all threads
    peak_mib: float
    wall_s: float
    server_cpu_s: float


class Run:
    """A tool in the background, measured from its start. Its output goes to `folder`/log."""

    started: ClassVar[list["Run"]] = []

    def __init__(self, command: Sequence[object], folder: Path, server: Server | None = None, **popen: Any) -> None:
        self._log, self._server, self._peak_kib = folder / "log", server, 0
        self._server_before, self._started = self._server_cpu_s(), time.monotonic()
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, cwd=folder, **popen)
        Run.started.append(self)

    def _server_cpu_s(self) -> float:
        return cpu_seconds(self._server.pid) if self._server else 0

    def _has_exited(self) -> bool:
        # ru_maxrss would count the size of this script, from which the tool was forked.
        self._peak_kib = max(self._peak_kib, status_kib(self.process.pid, "VmHWM"))
        return os.waitid(os.P_PID, self.process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None

    def _fail(self, why: str) -> None:
        self.process.kill()
        sys.exit(f"{self.process.args!r} {why}:\n{self._log.read_text(errors='replace')[-4000:]}")

    def wait_for(self, check: Callable[[], object], timeout_s: float = 600) -> None:
        deadline = time.monotonic() + timeout_s
        while not check():
            if self._has_exited() or time.monotonic() > deadline:
                self._fail("did not get there")
            time.sleep(0.1)

    def wait_until_quiet(self, quiet_s: float = 1.0) -> None:
        """For a tool that never ends by itself. The quiet time does not count as wall time."""
        used, busy_at = 0.0, time.monotonic()
        while not self._has_exited() and time.monotonic() - busy_at < quiet_s:
            time.sleep(0.05)
            if (now := cpu_seconds(self.process.pid)) - used > 0.02:
                used, busy_at = now, time.monotonic()
        self._started += time.monotonic() - busy_at

    def so_far(self) -> Cost:
        self._has_exited()
        return Cost(
            cpu_seconds(self.process.pid),
            self._peak_kib / 1024,
            time.monotonic() - self._started,
            self._server_cpu_s() - self._server_before,
        )

    def finish(self) -> Cost:
        """Waits for the exit, which must be clean."""
        while not self._has_exited():
            time.sleep(0.01)
        cost = self.so_far()
        if self.process.wait() != 0:
            self._fail(f"exited {self.process.returncode}")
        return cost

    def stop(self) -> Cost:
        self._has_exited()
        os.kill(self.process.pid, signal.SIGTERM)
        return self.finish()


@contextlib.contextmanager
def within(seconds: float) -> Iterator[None]:
    """Raises TimeoutError once the time is up. Either way, it kills the Runs that were started inside."""

    def give_up(*_: object) -> None:
        raise TimeoutError(f"not done in {seconds:.0f} s")

    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, seconds, 5)  # again, should cleaning up hang too
    before = len(Run.started)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        while len(Run.started) > before:
            process = Run.started.pop().process
            process.kill()
            process.wait()


def median(costs: Iterable[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*map(astuple, costs), strict=True)))


@contextlib.contextmanager
def workplace() -> Iterator[tuple[Path, Server]]:
    """A folder and a ClickHouse. Not in /tmp, which may be in memory, where an fsync costs nothing."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name, Server(Path(name) / "server") as server:
        yield Path(name), server


def table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in (heading, ["---"] * len(heading), *rows))


def print_table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(table(heading, rows), end="", flush=True)


def print_comparison(unit: str, count: int, costs: dict[str, Cost]) -> None:
    """The first of the costs is millrace's."""
    ours = next(iter(costs.values()))
    print_table(
        ["Tool", f"{unit} per CPU-second", "millrace is", "Peak RSS, MiB", "Server CPU, s", "Wall, s"],
        (
            [
                name,
                f"{count / cost.cpu_s:,.0f}",
                "" if cost is ours else f"{cost.cpu_s / ours.cpu_s:.1f}x",
                f"{cost.peak_mib:.0f}",
                f"{cost.server_cpu_s:.2f}",
                f"{cost.wall_s:.1f}",
            ]
            for name, cost in costs.items()
        ),
    )
