"""What bench/receive sends: the same requests of a web shop, as syslog, JSON, OTLP and Prometheus's samples."""

import ctypes
import json
import random
import struct
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import UTC, datetime

from support.protobuf import field

START_S = 1_767_225_600


@dataclass
class Hit:
    timestamp: str
    hostname: str
    appname: str
    level: str
    method: str
    url: str
    status: int
    took_ms: float
    user: str
    message: str


def hits(count: int) -> Iterator[Hit]:
    chance = random.Random(1)
    for n in range(count):
        method, status = chance.choice(["GET", "GET", "POST", "PUT"]), chance.choice([200] * 7 + [302, 404, 500])
        url = f"/api/{chance.choice(['cart', 'items', 'orders', 'users'])}/{chance.randrange(10**6)}"
        took_ms, user = round(chance.expovariate(0.02), 2), f"{chance.getrandbits(40):010x}"
        time = datetime.fromtimestamp(START_S + n / 1000, UTC).strftime("%FT%T.%f")[:-3] + "Z"
        host, app = f"web-{chance.randrange(200)}", chance.choice(["shop", "billing", "search"])
        client = f"10.{chance.randrange(256)}.{chance.randrange(256)}.7"
        message = f"{method} {url} from {client} for user {user} gave {status} in {took_ms} ms"
        yield Hit(time, host, app, "error" if status == 500 else "info", method, url, status, took_ms, user, message)


def in_runs(items: list[bytes], size: int) -> list[bytes]:
    return [b"".join(items[at : at + size]) for at in range(0, len(items), size)]


def syslog(count: int, size: int) -> list[bytes]:
    lines = [f"<134>1 {h.timestamp} {h.hostname} {h.appname} 812 access - {h.message}\n".encode() for h in hits(count)]
    return in_runs(lines, size)


def json_lines(count: int, size: int) -> list[bytes]:
    return in_runs([json.dumps(asdict(hit), separators=(",", ":")).encode() + b"\n" for hit in hits(count)], size)


def otlp_logs(count: int, size: int) -> list[bytes]:
    """Each has a trace, five attributes of its own and six of its resource."""

    def pairs(number: int, attributes: dict[str, str | int]) -> bytes:
        values = {key: field(1, v.encode()) if isinstance(v, str) else field(3, v) for key, v in attributes.items()}
        return b"".join(field(number, field(1, key.encode()) + field(2, value)) for key, value in values.items())

    chance, records = random.Random(2), []
    for n, hit in enumerate(hits(count)):
        own: dict[str, str | int] = {"http.request.method": hit.method, "url.path": hit.url, "user.id": hit.user}
        own |= {"http.response.status_code": hit.status, "server.address": hit.hostname}
        record = b"\x09" + struct.pack("<Q", START_S * 10**9 + n * 10**6) + field(2, 9) + field(3, hit.level.encode())
        record += field(5, field(1, hit.message.encode())) + pairs(6, own)
        records.append(field(2, record + field(9, chance.randbytes(16)) + field(10, chance.randbytes(8))))
    requests = []
    for n, run in enumerate(in_runs(records, size)):
        resource: dict[str, str | int] = {
            "service.name": f"shop-{n % 5}",
            "service.version": "1.4.2",
            "host.name": f"node-{n % 20}",
        }
        resource |= {
            "k8s.namespace.name": "prod",
            "k8s.pod.name": f"shop-7d9c5b-{n % 50}",
            "telemetry.sdk.language": "go",
        }
        requests.append(field(1, field(1, pairs(1, resource)) + field(2, field(1, field(1, b"access")) + run)))
    return requests


def snappy(plain: bytes) -> bytes:
    size = ctypes.c_size_t(32 + 2 * len(plain))
    out = ctypes.create_string_buffer(size.value)
    ctypes.CDLL("libsnappy.so.1").snappy_compress(plain, ctypes.c_size_t(len(plain)), out, ctypes.byref(size))
    return out.raw[: size.value]


def remote_write(count: int, size: int) -> list[bytes]:
    """Scrapes of 100 hosts with 40 metrics for each of 5 devices. Not yet compressed."""
    chance, series = random.Random(3), []
    for n in range(count):
        labels = {
            "__name__": f"node_disk_metric_{n // 5 % 40}_total",
            "device": f"nvme{n % 5}n1",
            "env": "prod",
            "instance": f"10.0.0.{n // 200 % 100}:9100",
            "job": "node",
        }
        named = b"".join(field(1, field(1, key.encode()) + field(2, text.encode())) for key, text in labels.items())
        sample = field(1, float(chance.randrange(10**9))) + field(2, (START_S + n // 20000 * 15) * 1000)
        series.append(field(1, named + field(2, sample)))
    return in_runs(series, size)
