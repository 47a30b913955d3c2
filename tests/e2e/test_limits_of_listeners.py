"""Clients that pass the limits of docs/limits.md are refused, and the next is served."""

import contextlib
import gzip
import select
import struct
from pathlib import Path

import grpc
import msgpack
import pytest

from support import wait_until
from support.limits import DEEP, KIB, MIB, cases, heavy
from support.listening import connect, listen, post, read_to_end
from support.protobuf import field
from support.sources import await_events, messages, rejects

pytestmark = [pytest.mark.release, pytest.mark.capped]

HTTP = {"type": "http_server"}


def head(length):
    return b"POST / HTTP/1.1\r\nConnection: close\r\nContent-Length: %d\r\n\r\n" % length


def serves_the_next(process, port):
    assert post(port, "next") == (200, "")
    assert messages(process.stop().json_lines()) == ["next"]


def test_a_body(millrace):
    process, port = listen(millrace, HTTP)
    assert b"413" in read_to_end(connect(port, head(64 * MIB + 1)))
    assert post(port, gzip.compress(bytes(MIB)) * 10_000, headers={"Content-Encoding": "gzip"})[0] == 413
    serves_the_next(process, port)


def bytes_read(process):
    return int(Path(f"/proc/{process.pid}/io").read_text().split()[1])


def test_unfinished_bodies(millrace):
    """Together they may take 36 MiB. The one that passes that does so with its last byte."""
    process, port = listen(millrace, HTTP | {"max_body_bytes": "4MiB", "decoding": {"codec": "json"}})
    before = bytes_read(process)
    starts = [head(4 * MIB) + b" " * (4 * MIB - 1)] * 8 + [head(100) + b" " * 9]
    clients = [connect(port, start) for start in starts]
    wait_until(lambda: bytes_read(process) >= before + sum(map(len, starts)))
    large = head(4 * MIB) + b" " * 4 * MIB
    assert b" 503 " in read_to_end(connect(port, large))
    assert post(port, '{"message":"next"}') == (200, "")
    for client in clients:
        client.close()
    wait_until(lambda: b" 200 " in read_to_end(connect(port, large)))
    assert messages(process.stop().json_lines()) == ["next"]
    assert "refused with 503: too many large requests" in process.stderr


@pytest.mark.parametrize(
    ("source", "start", "whole"),
    [
        ({"type": "socket", "mode": "tcp"}, b"", b"next\n"),
        ({"type": "fluent"}, b"\x92\xa1t\xc6\x01\0\0\0", msgpack.packb(["t", 1, {"message": "next"}])),
    ],
    ids=["socket", "fluent"],
)
def test_unfinished_frames(millrace, source, start, whole):
    process, port = listen(millrace, source)
    clients = []
    for _ in range(10):
        with contextlib.suppress(ConnectionError):
            clients.append(connect(port, start + b"x" * 7 * MIB))
    process.wait_for("all clients' unfinished")
    connect(port, whole).close()
    assert messages(await_events(process, 1)) == ["next"]
    process.kill()


def frame(kind, flags, stream, payload=b""):
    return struct.pack(">IBI", len(payload) << 8 | kind, flags, stream) + payload


def test_a_stalled_request_times_out_on_a_busy_http_2_connection(millrace):
    process, port = listen(millrace, HTTP | {"timeout_secs": 1})

    def request(stream, body, is_whole):
        return frame(1, 4, stream, b"\x83\x86\x84\x01\x01a") + frame(0, is_whole, stream, body)

    with connect(port, b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(4, 0, 0) + request(1, b"stalled", False)) as client:
        heard, streams = bytearray(), iter(range(3, 1 << 30, 2))

        def another_is_answered():
            stream = next(streams)
            client.sendall(request(stream, b"busy", True))
            while frame(1, 5, stream, b"\x88") not in heard:
                heard.extend(client.recv(64 * KIB) or pytest.fail("the connection was closed"))
            return True

        wait_until(lambda: another_is_answered() and b"too slowly" in heard)
        another_is_answered()
    assert set(messages(await_events(process, 2))) == {"busy"}


def test_requests_at_once_over_http_2(millrace):
    process, port = listen(millrace, HTTP)
    post_to_a = b"\x83\x86\x84\x01\x01a"
    requests = b"".join(frame(1, 4, 2 * n + 1, post_to_a) for n in range(300))
    with connect(port, b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(4, 0, 0) + requests) as client:
        heard, refusals = b"", [frame(3, 0, 2 * n + 1, struct.pack(">I", 7)) for n in range(300)]
        while refusals[-1] not in heard:
            heard += client.recv(64 * KIB) or pytest.fail("the connection was closed")
    assert struct.pack(">HI", 3, 256) in heard
    assert [refusal in heard for refusal in refusals] == [False] * 256 + [True] * 44
    serves_the_next(process, port)


@heavy
def test_the_longest_silent_connection_yields_its_place(millrace):
    process, port = listen(millrace, {"type": "socket", "mode": "tcp", "connection_limit": 1})
    silent = connect(port)

    def is_replaced():
        with contextlib.suppress(OSError):
            connect(port, b"next\n").close()
        return select.select([silent], [], [], 0.5)[0]

    wait_until(is_replaced)
    assert messages(await_events(process, 1))[0] == "next"
    assert "being the longest silent" in process.stop().stderr


@pytest.mark.parametrize(
    ("source", "data"),
    [
        ({"type": "socket", "mode": "tcp", "decoding": {"codec": "json"}}, b'{"a":' * DEEP + b'\n{"message":"next"}\n'),
        ({"type": "fluent"}, b"\x92\xa1t\x92\x92\1" + b"\x81\xa1a" * DEEP + b"\1" + b"\x92\1\x81\xa7message\xa4next"),
    ],
    ids=["json", "msgpack"],
)
def test_nesting(millrace, source, data):
    process, port = listen(millrace, source)
    connect(port, data).close()
    assert messages(await_events(process, 1)) == ["next"]
    process.stop()
    assert "128" in rejects(millrace)[0]["reason"]


def test_a_deep_event_of_vectors(millrace):
    def event(value):
        return field(1, field(1, field(1, field(1, b"message") + field(2, value))))

    deep = field(1, b"text")
    for _ in range(5000):
        deep = field(8, field(1, deep))
    process, port = listen(millrace, {"type": "vector"})
    with grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
        channel.unary_unary("/vector.Vector/PushEvents")(event(deep) + event(field(1, b"next")), 30)
    assert messages(process.stop().json_lines()) == ["next"]
    assert "nested too deeply" in rejects(millrace)[0]["reason"]


def series_of(*counts):
    """A chunk for each count, of zeros a minute apart, which take two bits each."""
    chunks = [
        {"TTL": 1 << 31, "T0": 60 * sum(counts[:n]), "Data": b"\2\0" + bytes(8 + count // 4) + b"\x7c"}
        for n, count in enumerate(counts)
    ]
    requests = [{"ChunkWriteRequestPayload": chunk, "Archive": 0} for chunk in chunks]
    return gzip.compress(
        msgpack.packb({"MetricData": {"Name": "a", "Interval": 60}, "ChunkWriteRequests": requests}), 1
    )


@cases(
    size=(lambda: gzip.compress(bytes(MIB)) * 1000, "max_body_bytes"),
    one_chunk=(lambda: series_of(20_000_000), "at most 16000000 points"),
    many_chunks=(lambda: series_of(*[1_000_000] * 40), "at most 16000000 points"),
)
@pytest.mark.capped(mib=768)  # the points that are allowed take 512 MiB
def test_a_series(millrace, make, words):
    process, port = listen(millrace, {"type": "metrictank"})
    status, answer = post(port, b"\1" + make(), "/metrics/import")
    assert status // 100 == 4 and words in answer
    assert post(port, b"\1" + series_of(4), "/metrics/import")[0] == 200
    process.stop()
