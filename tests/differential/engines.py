"""The two engines, behind one question: what does this program do with these events?"""

import json
import math
import os
import re
import resource
import select
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ENVIRONMENT = os.environ | {"TZ": "UTC", "RUST_BACKTRACE": "0"}
TIMEOUT_SECONDS = 20
NEEDLESS_BANG = 620
FAILED = "<runtime error>"
PANICKED = "<panic>"
ANYTHING: dict[str, Any] = {"any": True}
ANYTHING_IN_FULL: dict[str, Any] = dict.fromkeys(
    ["bytes", "integer", "float", "boolean", "timestamp", "regex", "null", "undefined"], True
)
ANYTHING_IN_FULL |= {"array": {}, "object": {}, "array_unknown_infinite": ANYTHING, "object_unknown_infinite": ANYTHING}


@dataclass
class Outcome:
    codes: list[int] = field(default_factory=list)
    needless_bangs: int = 0
    results: list[Any] = field(default_factory=list)
    events: list[Any] = field(default_factory=list)
    crash: str = ""


def tidied(value: dict[str, Any]) -> dict[str, Any]:
    """In what type_def() gives, a member says nothing if its type is that of all the others."""
    for kind in ("array", "object"):
        others = value.get(f"{kind}_unknown_infinite", {"undefined": True})
        if isinstance(value.get(kind), dict):
            value[kind] = {key: member for key, member in value[kind].items() if member != others}
    return ANYTHING if value == ANYTHING_IN_FULL else value


def same(a: Any, b: Any) -> bool:
    """As JSON, where 1 and 1.0 differ."""
    if type(a) is not type(b):
        return False
    if isinstance(a, dict):
        return a.keys() == b.keys() and all(same(a[key], b[key]) for key in a)
    if isinstance(a, list):
        return len(a) == len(b) and all(map(same, a, b))
    return math.isclose(a, b, rel_tol=1e-15) if isinstance(a, float) else bool(a == b)


class Peer:
    def __init__(self, binary: Path) -> None:
        self.binary = binary
        self.process = self._start()

    def _start(self) -> "subprocess.Popen[bytes]":
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            [self.binary, "batch"], stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=ENVIRONMENT
        )
        resource.prlimit(process.pid, resource.RLIMIT_AS, (1 << 30, 1 << 30))  # it has no limit of its own
        return process

    def functions(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in subprocess.check_output([self.binary, "functions"]).splitlines()]

    def _ask(self, program: str, event: Any) -> dict[str, Any]:
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(json.dumps({"program": program, "event": event}).encode() + b"\n")
        self.process.stdin.flush()
        answered = select.select([self.process.stdout], [], [], TIMEOUT_SECONDS)[0]
        if answered and (line := self.process.stdout.readline()):
            return dict(json.loads(line, object_hook=tidied))
        self.close()
        self.process = self._start()
        return {"panic": True}

    def run(self, program: str, events: list[Any]) -> Outcome:
        outcome = Outcome(crash=PANICKED)
        for event in events:
            answer = self._ask(program, event)
            if "compile_error" in answer:
                return Outcome(codes=sorted(set(answer["compile_error"])))
            if "panic" not in answer:
                outcome.crash = ""
                outcome.needless_bangs = answer["warnings"].count(NEEDLESS_BANG)
            outcome.results.append(answer.get("result", PANICKED if "panic" in answer else FAILED))
            outcome.events.append(answer["event"] if "result" in answer else outcome.results[-1])
        return outcome

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()


class Millrace:
    def __init__(self, binary: Path, folder: Path) -> None:
        self.binary = binary
        self.file = folder / "program.vrl"

    def _run(self, events: list[Any], *flags: str) -> Outcome:
        lines = "".join(json.dumps(event) + "\n" for event in events).encode()
        command = [str(self.binary), "vrl", "--program", str(self.file), *flags]
        try:
            done = subprocess.run(
                command, input=lines, capture_output=True, env=ENVIRONMENT, timeout=TIMEOUT_SECONDS, check=False
            )
        except subprocess.TimeoutExpired:
            return Outcome(crash="no answer")
        log = done.stderr.decode(errors="replace")
        if done.returncode == os.EX_CONFIG:
            return Outcome(codes=sorted({int(code) for code in re.findall(r"^\S+ error\[E(\d+)\]", log, re.M)}))
        failed = {int(number) for number in re.findall(r"^error: input line (\d+):", log, re.M)}
        printed = done.stdout.split(b"\n")[:-1]
        if done.returncode not in (0, 1) or len(printed) + len(failed) != len(events) or "Sanitizer" in log:
            return Outcome(crash=f"exit {done.returncode}: {log[-2000:]}")
        results = [
            FAILED if i + 1 in failed else json.loads(printed.pop(0), object_hook=tidied) for i in range(len(events))
        ]
        return Outcome(needless_bangs=log.count(f"warning[E{NEEDLESS_BANG}]"), results=results)

    def run(self, program: str, events: list[Any], with_events: bool) -> Outcome:
        self.file.write_text(program)
        outcome = self._run(events)
        if with_events and any(result != FAILED for result in outcome.results):
            second = self._run(events, "--print-object")
            outcome.events, outcome.crash = second.results, second.crash
        return outcome
