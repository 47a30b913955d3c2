"""Real Prometheus and VictoriaMetrics servers on loopback, filled by remote write."""

import functools
import json
import struct
import subprocess
import urllib.parse
import urllib.request
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from support import free_port, wait_until

Labels = Mapping[str, str]
Samples = Iterable[tuple[int, float]]  # Unix seconds and values

STALE = struct.unpack("<d", struct.pack("<Q", 0x7FF0000000000002))[0]  # the NaN that ends a series

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)


def _field(number: int, content: bytes) -> bytes:
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def encode_labels(labels: Labels) -> bytes:
    return b"".join(_field(1, _field(1, n.encode()) + _field(2, v.encode())) for n, v in sorted(labels.items()))


@functools.cache
def _time_field(time: int) -> bytes:
    return b"\x10" + _varint(time * 1000)


def encode_samples(samples: Samples) -> bytes:
    """Each takes 16 bytes, from 1971 to 2109."""
    return b"".join([struct.pack("<3sd7s", b"\x12\x10\x09", value, _time_field(time)) for time, value in samples])


def encode_histogram(time: int) -> bytes:
    """A native histogram with one observation, in its zero bucket."""
    return _field(4, b"\x08\x01\x30\x01\x78" + _varint(time * 1000))


class Store:
    """`program` is "prometheus" or "victoria-metrics"."""

    def __init__(self, program: str, folder: Path, *flags: str) -> None:
        self.program, self.folder, self.flags = program, folder, flags
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def _own_flags(self) -> list[str]:
        if self.program == "victoria-metrics":
            return [f"-httpListenAddr=127.0.0.1:{self.port}", "-storageDataPath=data", "-search.latencyOffset=1s"]
        (self.folder / "config.yml").write_text("{}")
        return [
            f"--web.listen-address=127.0.0.1:{self.port}",
            "--config.file=config.yml",
            "--storage.tsdb.path=data",
            "--web.enable-remote-write-receiver",
            "--enable-feature=native-histograms",
        ]

    def __enter__(self) -> "Store":
        self.folder.mkdir(parents=True, exist_ok=True)
        log = self.folder / "log"
        with log.open("wb") as out:
            command = [self.program, *self._own_flags(), *self.flags]
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=out, stderr=out)

        def answers() -> bool:
            assert self.process.poll() is None, log.read_text()
            try:
                return bool(self.api("query", query="vector(1)"))
            except OSError:
                return False

        wait_until(answers, f"{self.program} to start", 60)
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def get(self, path: str, **parameters: object) -> bytes:
        with _direct.open(f"{self.url}{path}?{urllib.parse.urlencode(parameters)}", timeout=300) as response:
            body: bytes = response.read()
        return body

    def api(self, name: str, **parameters: object) -> Any:
        return json.loads(self.get(f"/api/v1/{name}", nocache=1, **parameters))["data"]

    def write_encoded(self, series: Iterable[bytes]) -> None:
        """Each is its labels and then its samples."""
        message = b"".join(_field(1, each) for each in series)
        snappy = _varint(len(message)) + b"\xfc" + struct.pack("<I", len(message) - 1) + message  # one literal
        headers = {"Content-Encoding": "snappy", "Content-Type": "application/x-protobuf"}
        _direct.open(urllib.request.Request(f"{self.url}/api/v1/write", snappy, headers), timeout=300).close()

    def write(self, series: Sequence[tuple[Labels, Samples]]) -> None:
        """Returns once queries find the series. Prometheus takes no sample that is an hour older than its newest."""
        self.write_encoded(encode_labels(labels) + encode_samples(samples) for labels, samples in series)
        if self.program == "victoria-metrics":
            names = {labels["__name__"] for labels, _ in series}

            def is_searchable() -> bool:
                self.get("/internal/force_flush")
                return names <= set(self.api("label/__name__/values"))

            wait_until(is_searchable, "the series to show")
