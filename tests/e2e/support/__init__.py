"""What the end-to-end tests share. Fixtures are in conftest.py."""

import contextlib
import itertools
import os
import random
import socket
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).resolve().parents[3]
SHARED = ROOT.parent / "shared"  # public test files, where they have been laid beside the clone
BINARY = Path(os.environ.get("MILLRACE_BINARY", ROOT / "build/millrace")).resolve()
SANITIZED = BINARY.exists() and b"san.so" in BINARY.read_bytes()
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "millrace"  # filled by scripts/build
CHDB = Path(os.environ.get("MILLRACE_CHDB") or max(CACHE.glob("chdb-*/libchdb.so"), default="libchdb.so")).resolve()
os.environ["PATH"] += f":{CACHE}/unpacked:/usr/sbin"  # servers that scripts/test has not installed, and rsyslogd

T = TypeVar("T")


def wait_until(check: Callable[[], T | None], what: str = "the condition", timeout: float = 30) -> T:
    """Calls `check` until it gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (result := check()):
        assert time.monotonic() < deadline, f"waited {timeout} s in vain for {what}"
        time.sleep(0.02)
    return result


def port_is_free(port: int) -> bool:
    with socket.socket() as probe, contextlib.suppress(OSError):
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        probe.bind(("127.0.0.1", port))
        return True
    return False


# Below the range from which the kernel gives ports to clients, so that a stopped server finds its own free again.
# Tests that run at once draw from different parts of it.
_part = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 20
_ports = itertools.cycle(random.sample(range(10000 + _part, 32000, 20), 1100))


def free_port() -> int:
    return next(port for port in _ports if port_is_free(port))


def cpu_seconds(pid: int) -> float:
    """User and system time of all the process's threads, from its CPU-time clock."""
    return time.clock_gettime((~pid << 3) | 2)


def status_kib(pid: int, field: str) -> int:
    """A size in /proc/PID/status, such as VmRSS or VmHWM. Zero once the process has exited."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) for line in lines if line.startswith(f"{field}:")), 0)
