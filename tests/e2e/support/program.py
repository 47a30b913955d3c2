"""Runs the millrace under test, each time in the test's own folder, and watches for sanitizers' reports."""

import json
import os
import resource
import signal
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support import BINARY, CHDB, wait_until

SANITIZER_EXIT = 86
SANITIZER_MARKS = ("Sanitizer:", ": runtime error: ")
# A developer's own settings must not steer a test.
UNWANTED_PREFIXES = ("VECTOR_", "MILLRACE_", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")


@dataclass
class Result:
    code: int
    stdout: str
    stderr: str

    def json_lines(self) -> list[Any]:
        return [json.loads(line) for line in self.stdout.split("\n") if line]


def _text(path: Path) -> str:
    return path.read_bytes().decode(errors="surrogateescape")


class Process:
    """A millrace in the background. Its output goes to files, so it never blocks on a full pipe."""

    def __init__(self, command: list[str], env: Mapping[str, str], stem: Path, stdin: Any) -> None:
        self._out, self._err = stem.with_suffix(".out"), stem.with_suffix(".err")
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self.popen = subprocess.Popen(command, stdin=stdin, stdout=out, stderr=err, env=env, cwd=stem.parent.parent)
        self.pid = self.popen.pid

    @property
    def stdout(self) -> str:
        return _text(self._out)

    @property
    def stderr(self) -> str:
        return _text(self._err)

    def send(self, data: str | bytes) -> None:
        assert self.popen.stdin
        self.popen.stdin.write(data.encode() if isinstance(data, str) else data)
        self.popen.stdin.flush()

    def wait_for(self, text: str, timeout: float = 30) -> None:
        """Until the text has appeared on stdout or stderr."""

        def appeared() -> bool:
            ended = self.popen.poll() is not None
            found = text in self.stderr or text in self.stdout
            assert found or not ended, f"millrace exited {self.popen.returncode} without {text!r}:\n{self.stderr}"
            return found

        wait_until(appeared, repr(text), timeout)

    def wait(self, code: int | None = 0, timeout: float = 60, stdin: bytes | None = None) -> Result:
        """Ends stdin and waits for the exit, which must have `code` unless that is None."""
        try:
            self.popen.communicate(stdin, timeout)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"millrace still ran after {timeout} s:\n{self.stderr}") from None
        self.check_sanitizers()
        result = Result(self.popen.returncode, self.stdout, self.stderr)
        assert code in (None, result.code), f"millrace exited {result.code}, not {code}:\n{result.stderr}"
        return result

    def stop(self, number: int = signal.SIGTERM, code: int | None = 0, timeout: float = 60) -> Result:
        self.popen.send_signal(number)
        return self.wait(code, timeout)

    def kill(self) -> Result:
        return self.stop(signal.SIGKILL, code=None)

    def check_sanitizers(self) -> None:
        log = self.stderr
        assert self.popen.returncode != SANITIZER_EXIT and not any(mark in log for mark in SANITIZER_MARKS), log


class Millrace:
    """Commands run in `folder`. Their data folder is `data_dir`, unless a config or --data-dir names another."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.data_dir = folder / "xdg/millrace"
        self.env = {name: value for name, value in os.environ.items() if not name.upper().startswith(UNWANTED_PREFIXES)}
        self.env |= {"XDG_DATA_HOME": str(folder / "xdg"), "MILLRACE_CHDB": str(CHDB)}
        for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"):
            self.env[name] = f"{os.environ.get(name, '')}:exitcode={SANITIZER_EXIT}:print_stacktrace=1"
        self._processes: list[Process] = []
        self._caps: dict[int, int] = {}
        (folder / ".output").mkdir(parents=True)

    def cap(self, mib: int | None = 512, cpu_seconds: int = 10) -> None:
        """Processes started from now on die if they pass these.

        A sanitizer gets more time. It maps too much for the kernel's cap on memory, and has its own."""
        self.env["VECTOR_THREADS"] = "4"  # their stacks count, and by default each core has one
        is_sanitized = b"san.so" in BINARY.read_bytes()
        self._caps[resource.RLIMIT_CPU] = cpu_seconds * (6 if is_sanitized else 1)
        if mib and is_sanitized:
            self.env["ASAN_OPTIONS"] += f":hard_rss_limit_mb={mib}:quarantine_size_mb=16"
        elif mib:
            self._caps[resource.RLIMIT_DATA] = mib << 20

    def config(self, content: str | Mapping[str, Any], name: str = "config.yaml") -> Path:
        """Writes a file. A mapping is written as JSON, which is YAML too."""
        path = self.folder / name
        path.write_text(content if isinstance(content, str) else json.dumps(content, indent=2, ensure_ascii=False))
        return path

    def start(self, *arguments: object, env: Mapping[str, str] | None = None, stdin: Any = subprocess.PIPE) -> Process:
        """In the background. It is killed when the test ends, if it still runs."""
        stem = self.folder / ".output" / str(len(self._processes))
        process = Process([str(BINARY), *map(str, arguments)], self.env | dict(env or {}), stem, stdin)
        self._processes.append(process)
        for kind, most in self._caps.items():
            resource.prlimit(process.pid, kind, (most, most))
        return process

    def run(
        self,
        *arguments: object,
        stdin: str | bytes = b"",
        env: Mapping[str, str] | None = None,
        code: int | None = 0,
        timeout: float = 60,
    ) -> Result:
        """To completion. The exit code must be `code`, unless that is None."""
        data = stdin.encode(errors="surrogateescape") if isinstance(stdin, str) else stdin
        return self.start(*arguments, env=env).wait(code, timeout, data)

    def query(self, sql: str, *arguments: object) -> str:
        """Asks the embedded ClickHouse: tab-separated, without the last line break."""
        return self.run("query", sql, "--format", "TabSeparated", *arguments).stdout.removesuffix("\n")

    def close(self) -> None:
        for process in self._processes:
            process.popen.kill()
            process.popen.wait()
        for process in self._processes:
            process.check_sanitizers()
