"""What bench/breadth feeds its jobs. An input is a kind of event, written in some form."""

import functools
import json
import random
import struct
from collections.abc import Callable, Iterator
from dataclasses import asdict
from itertools import cycle, islice
from typing import Any

import harness  # noqa: F401, for its path to `support`
from receive_workloads import START_S, hits, in_runs

from support.protobuf import field

Log = dict[str, Any]
Sample = tuple[str, dict[str, str]]  # a name and its tags
DISTINCT = 5000  # events of a kind that does not grow, repeated as often as it takes
WIDE_FIELDS = [f"{group}_{n}" for group in ("count", "label") for n in range(95)]
chance = random.Random(1)


def shuffled(pairs: dict[str, Any]) -> dict[str, Any]:
    return dict(chance.sample(list(pairs.items()), len(pairs)))


def sparse(log: Log) -> Log:
    """Four of thirty optional fields: 27,405 sets of keys."""
    return log | {f"flag_{n}": True for n in sorted(chance.sample(range(30), 4))}


def nested(log: Log) -> Log:
    request = {"headers": [{"name": "user", "values": [log.pop("user")]}], "target": {"url": log.pop("url")}}
    return log | {"http": {"request": request, "timing": {"total": {"ms": log.pop("took_ms")}}}}


LOGS: dict[str, Callable[[Log, int], Log]] = {
    "tidy": lambda log, _: log,
    "shuffled keys": lambda log, _: shuffled(log),
    "optional keys": lambda log, _: sparse(log),
    "new keys": lambda log, n: log | {f"trace_{n}": n, "user": f"u{n}"},
    "nested": lambda log, _: nested(log),
    "non-ASCII": lambda log, _: log | {"message": f"Запрос пользователя {log['user']} выполнен 请求已完成 ✓ 🙂"},
    "escaped": lambda log, _: log | {"message": f'say "{log["user"]}"\n\tat C:\\app\\main.c:12\n\x1b[1m"done"\x1b[0m'},
    "200 fields": lambda log, n: log | {key: n % 977 if key[0] == "c" else f"v{n % 89}" for key in WIDE_FIELDS},
}
SAMPLES: dict[str, Callable[[int], Sample]] = {
    "tidy": lambda n: (f"disk_{n % 10}", {"device": f"nvme{n // 10 % 5}", "env": "prod", "pod": f"p{n // 50 % 20}"}),
    "new series": lambda n: (f"disk_{n % 10}", {"device": f"nvme{n // 10 % 5}", "env": "prod", "pod": f"p{n // 50}"}),
    "new keys": lambda n: (f"disk_{n % 10}", {"device": f"nvme{n // 10 % 5}", "env": "prod", f"k{n}": "1"}),
}
GROWING = ("optional keys", "new keys", "new series")


@functools.cache
def tidy_logs() -> list[Log]:
    return [asdict(hit) | {"hostname": f"web-{n % 500}"} for n, hit in enumerate(hits(DISTINCT))]


def logs(kind: str, count: int) -> Iterator[Log]:
    return (LOGS[kind](dict(log), n) for n, log in enumerate(islice(cycle(tidy_logs()), count)))


def as_json(log: Log) -> bytes:
    return json.dumps(log, ensure_ascii=False, separators=(",", ":")).encode() + b"\n"


def as_journal(log: Log) -> bytes:
    return as_json({"__CURSOR": "s=1", "__REALTIME_TIMESTAMP": f"{START_S}000000"} | as_texts(log, str.upper))


def as_texts(log: Log, spell: Callable[[str], str] = str) -> dict[str, str]:
    return {spell(key): str(value) for key, value in log.items()}


def as_syslog(log: Log) -> bytes:
    head = " ".join(log.pop(key) for key in ("timestamp", "hostname", "appname"))
    message = log.pop("message").replace("\n", " ")
    pairs = " ".join(f'{key}="{value}"' for key, value in log.items())
    return f"<134>1 {head} 812 access [hit@1 {pairs}] {message}\n".encode()


def msgpack(value: Any) -> bytes:
    if isinstance(value, dict):
        return struct.pack(">BH", 0xDE, len(value)) + b"".join(msgpack(k) + msgpack(v) for k, v in value.items())
    if isinstance(value, list):
        return struct.pack(">BH", 0xDC, len(value)) + b"".join(map(msgpack, value))
    if isinstance(value, str):
        size = len(value.encode())
        return bytes([0xA0 | size] if size < 32 else [0xD9, size]) + value.encode()
    return struct.pack(">Bd", 0xCB, value) if isinstance(value, float) else struct.pack(">BI", 0xCE, value)


def as_otlp_record(log: Log) -> bytes:
    body = field(5, field(1, log.pop("message").encode()))
    pairs = (field(1, key.encode()) + field(2, field(1, text.encode())) for key, text in as_texts(log).items())
    return field(2, b"\x09" + struct.pack("<Q", START_S * 10**9) + body + b"".join(field(6, pair) for pair in pairs))


def as_gnmi_update(log: Log) -> bytes:
    element = field(1, b"hit") + field(2, field(1, b"host") + field(2, log["hostname"].encode()))
    return field(4, field(1, field(3, element)) + field(3, field(11, as_json(log))))


def sample_form(layout: str, pair: str, separator: str = ",") -> Callable[[Sample, int], bytes]:
    return lambda s, time: layout.format(s[0], separator.join(pair.format(*t) for t in s[1].items()), time).encode()


LOG_FORMS: dict[str, Callable[[Log], bytes]] = {
    "json": as_json,
    "journal": as_journal,
    "syslog": as_syslog,
    "fluent": lambda log: msgpack(["app", START_S, log]),
    "otlp": as_otlp_record,
    "gnmi": as_gnmi_update,
}
ENVELOPES: dict[str, Callable[[bytes], bytes]] = {
    "otlp": lambda run: field(1, field(2, run)),
    "gnmi": lambda run: field(1, field(1, START_S * 10**9) + run),
}
SAMPLE_FORMS = {
    "influxdb": sample_form("{},{} used=17.5 {}000000000\n", "{}={}"),
    "statsd": sample_form("{}:17|c|#{}\n", "{}:{}"),
    "graphite": sample_form("{};{} 17.5 {}\n", "{}={}", ";"),
    "prometheus": sample_form("{}{{{}}} 17.5\n", '{}="{}"'),
}


def make(form: str, kind: str, count: int) -> list[bytes]:
    """In runs of 1,000 events, each of which can be a request."""
    distinct = count if kind in GROWING else min(count, DISTINCT)
    if form in LOG_FORMS:
        events = list(map(LOG_FORMS[form], logs(kind, distinct)))
    else:
        events = [SAMPLE_FORMS[form](SAMPLES[kind](n), START_S + n // 1000) for n in range(distinct)]
    runs = in_runs(list(islice(cycle(events), count)), 1000)
    return list(map(ENVELOPES.get(form, bytes), runs))
