"""What the tests of cubes share."""

import contextlib
import datetime
import http.server
import itertools
import math
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from email.message import Message
from typing import Any

import pytest

from support.clickhouse import Database
from support.program import Millrace, Result
from support.prometheus import Labels, Store

STEP = 60
_numbers = itertools.count()


def rfc3339(seconds: int) -> str:
    return datetime.datetime.fromtimestamp(seconds, datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Lab:
    """One cube, named `cube`, over twenty steps of the last hour. `$` in a metric's name keeps it to this test."""

    def __init__(self, millrace: Millrace, store: Store, db: Database) -> None:
        self.millrace, self.store, self.db = millrace, store, db
        self.prefix = f"t{next(_numbers)}_"
        first = (int(time.time()) // STEP - 30) * STEP
        self.times = [first + i * STEP for i in range(20)]
        self.queries: dict[str, str] = {}
        self.file = millrace.folder / "cubes.yaml"

    def write(self, *series: tuple[str, Labels, float | Mapping[int, float]]) -> None:
        """Each has one value for all steps, or values by the steps' numbers."""
        self.store.write(
            [
                (
                    {"__name__": name.replace("$", self.prefix), **labels},
                    [(self.times[i], value) for i, value in values.items()]
                    if isinstance(values, Mapping)
                    else [(at, values) for at in self.times],
                )
                for name, labels, values in series
            ]
        )

    def define(self, queries: Mapping[str, str], top: Mapping[str, Any] | None = None, **options: object) -> None:
        self.queries = {name: promql.replace("$", self.prefix) for name, promql in queries.items()}
        listed = [{"name": "q", "promql": promql, "value": name} for name, promql in self.queries.items()]
        cube = {"name": "cube", "queries": listed} | {key.replace("_", "-"): value for key, value in options.items()}
        self.millrace.config({"cubes": [cube], **(top or {})}, self.file.name)

    def command(self, verb: str, *more: object, url: str | None = None, to: str | None = None) -> list[object]:
        return ["cube", verb, "-c", self.file, "-p", url or self.store.url, "--to", to or self.db.url(), *more]

    def span(self, first: int = 0, last: int = -1) -> list[str]:
        return ["--from", rfc3339(self.times[first]), "--until", rfc3339(self.times[last])]

    def fill(self, *more: object, first: int = 0, last: int = -1, code: int = 0, **servers: str) -> Result:
        return self.millrace.run(*self.command("run", *self.span(first, last), *more, **servers), code=code)

    def columns(self) -> dict[str, str]:
        """By their comments."""
        sql = "SELECT comment, name FROM system.columns WHERE database = currentDatabase() AND table = 'cube'"
        return {row["comment"]: row["name"] for row in self.db.rows(sql)}

    def count(self) -> int:
        return self.db.count("cube") if self.db.query("EXISTS cube") == "1" else 0

    def assert_sums(self, by: Sequence[str] = ()) -> None:
        """SQL's sum and count equal PromQL's, for each metric and step."""
        columns = {
            what: "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`" for what, name in self.columns().items()
        }
        keys = "".join(f", {columns.get(f'label: {label}', repr(''))} AS key{i}" for i, label in enumerate(by))
        span = {"start": self.times[0], "end": self.times[-1], "step": STEP}
        for metric, promql in self.queries.items():
            column = columns[f"metric: {metric}"]
            rows = self.db.rows(
                f"SELECT toInt64(Time) AS at{keys}, sum({column}) AS sum, count({column}) AS count FROM cube"
                " GROUP BY ALL HAVING count > 0"
            )
            for function in ("sum", "count"):
                stored = {(row["at"], *(row[f"key{i}"] for i in range(len(by)))): row[function] for row in rows}
                served = {
                    (at, *(series["metric"].get(label, "") for label in by)): float(value)
                    for series in self.store.api(
                        "query_range", query=f"{function} by ({','.join(by)}) ({promql})", **span
                    )["result"]
                    for at, value in series["values"]
                }
                assert served and not any(map(math.isnan, served.values()))
                assert stored == pytest.approx(served, rel=1e-9), (metric, function, by)


@dataclass
class Exchange:
    path: str
    headers: Message
    status: int
    body: bytes
    promised_bytes: int | None = None  # more than the body's length cuts the reply short


@contextlib.contextmanager
def meddler(store: Store, meddle: Callable[[Exchange], None]) -> Iterator[int]:
    """Gives the port of a proxy for the store, at which `meddle` may change each reply."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            try:
                response = direct.open(store.url + self.path[self.path.index("/api/") :])
            except urllib.error.HTTPError as error:
                response = error
            with response:
                exchange = Exchange(self.path, self.headers, response.status, response.read())
            meddle(exchange)
            with contextlib.suppress(OSError):
                self.send_response(exchange.status)
                self.send_header("Content-Length", str(exchange.promised_bytes or len(exchange.body)))
                self.end_headers()
                self.wfile.write(exchange.body)

        def log_message(self, *_: object) -> None:
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
