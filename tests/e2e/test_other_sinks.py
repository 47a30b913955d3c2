"""The file, http and socket sinks."""

import gzip
import json
import os
import socket
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pytest

from support import free_port, wait_until
from support.program import Millrace
from support.sinks import ids, json_into, lines, waiting_rows
from support.sources import rejects
from support.tls import Certificates, tls_front

QUICK = {"retry_initial_backoff_secs": 0.01, "retry_max_duration_secs": 0.05}


def into(millrace: Millrace, kind: str, vrl: str = "", **options: Any) -> Path:
    return json_into(
        millrace, {"out": {"type": kind, "inputs": ["parse"], "encoding": {"codec": "json"}} | options}, vrl
    )


def test_file_appends_to_the_files_that_events_choose(millrace: Millrace) -> None:
    stamp = ".timestamp = t'2026-01-02T23:30:00Z'"
    config = into(
        millrace,
        "file",
        stamp,
        path="logs/{{ app }}/%F.log.gz",
        compression="gzip",
        timezone="Asia/Tokyo",
        encoding={"codec": "text"},
    )
    for word in ("one", "two"):
        millrace.run("-c", config, stdin=lines({"app": app, "message": f"{word} {app}"} for app in "ab"))
    assert gzip.decompress((millrace.folder / "logs/b/2026-01-03.log.gz").read_bytes()) == b"one b\ntwo b\n"


def test_events_cannot_choose_a_file_outside_the_folder(millrace: Millrace) -> None:
    for name in ("logs", "private"):
        (millrace.folder / name).mkdir()
    (millrace.folder / "logs/link").symlink_to("../private")
    process = millrace.start("-c", into(millrace, "file", path="{{ to }}", base_dir=str(millrace.folder / "logs")))
    process.send(lines({"to": to} for to in ("../private/a", "x" * 300, None, "link/a", "fine")))
    process.wait_for("The data waits in the spool")
    process.stop()
    assert (len(rejects(millrace)), waiting_rows(millrace)) == (3, 1)
    assert list((millrace.folder / "private").iterdir()) == []
    assert (millrace.folder / "logs/fine").read_text() == '{"to":"fine"}\n'


def test_file_waits_until_it_can_write_and_follows_a_rotation(millrace: Millrace) -> None:
    path = millrace.folder / "out.log"
    path.mkdir()
    process = millrace.start("-c", into(millrace, "file", path="out.log"))
    process.send(ids(0, 2))
    process.wait_for("Is a directory")
    path.rmdir()
    wait_until(lambda: path.exists() and path.read_text() == ids(0, 2))
    path.rename(millrace.folder / "rotated")
    process.send(ids(2, 3))
    process.wait()
    assert path.read_text() == ids(2, 3)


def test_file_truncates_one_that_has_been_quiet(millrace: Millrace) -> None:
    path = millrace.folder / "out.log"
    path.write_text("old\n")
    os.utime(path, (0, 0))
    config = into(millrace, "file", path="out.log", truncate={"after_close_time_secs": 3600})
    for first in (0, 1):
        millrace.run("-c", config, stdin=ids(first, first + 1))
    assert path.read_text() == ids(0, 2)


@dataclass
class Request:
    method: str
    path: str
    headers: Message
    body: bytes


class Receiver(ThreadingHTTPServer):
    """Keeps the requests that it takes."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.taken: list[Request] = []
        self.judge: Callable[[Request], int] = lambda _: 200

    def ids(self) -> list[int]:
        return sorted(event["id"] for request in self.taken for event in json.loads(request.body))


class Handler(BaseHTTPRequestHandler):
    server: Receiver

    def do_POST(self) -> None:
        request = Request(self.command, self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.judge(request)
        if status == 200:
            self.server.taken.append(request)
        self.send_response(status)
        self.end_headers()

    do_PUT = do_POST


@pytest.fixture
def receiver() -> Iterator[Receiver]:
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("options", "content_type", "body"),
    [
        ({}, "application/json", b'[{"message":"a"},{"message":"b"}]'),
        (
            {"payload_prefix": '{"logs":', "payload_suffix": "}"},
            "application/json",
            b'{"logs":[{"message":"a"},{"message":"b"}]}',
        ),
        ({"framing": {"method": "newline_delimited"}}, "application/x-ndjson", b'{"message":"a"}\n{"message":"b"}'),
        ({"encoding": {"codec": "text"}}, "text/plain", b"a\nb\n"),
    ],
)
def test_http_bodies(millrace: Millrace, receiver: Receiver, options: Any, content_type: str, body: bytes) -> None:
    config = into(millrace, "http", uri=receiver.url, batch={"timeout_secs": 600}, **options)
    millrace.run("-c", config, stdin=lines({"message": text} for text in "ab"))
    assert [(request.headers["Content-Type"], request.body) for request in receiver.taken] == [(content_type, body)]


def test_http_with_templates_tls_a_login_and_compression(
    millrace: Millrace, receiver: Receiver, certificates: Certificates
) -> None:
    with tls_front(certificates, receiver.server_port) as port:
        config = into(
            millrace,
            "http",
            uri=f"https://localhost:{port}/in/{{{{ app }}}}?q=%C3%A9%20",
            method="put",
            compression="gzip",
            tls={"ca_file": certificates.path("ca.crt")},
            auth={"strategy": "bearer", "token": "t0k"},
            request={"headers": {"X-App": "app-{{ app }}", "X-Share": "100%"}},
        )
        millrace.run("-c", config, stdin=lines([{"app": "a"}, {"app": "b ?#"}, {}]))
    for app, request in zip(["a", "b ?#"], sorted(receiver.taken, key=lambda request: request.path), strict=True):
        assert (request.method, request.path) == ("PUT", f"/in/{quote(app)}?q=%C3%A9%20")
        assert [request.headers[name] for name in ("Authorization", "X-App", "X-Share")] == [
            "Bearer t0k",
            f"app-{app}",
            "100%",
        ]
        assert json.loads(gzip.decompress(request.body)) == [{"app": app}]
    assert len(rejects(millrace)) == 1


@pytest.mark.threaded
def test_http_waits_out_an_outage_and_splits_what_is_too_large(millrace: Millrace, receiver: Receiver) -> None:
    outage = [503, 401, 429]
    receiver.judge = lambda request: outage.pop() if outage else 413 if len(request.body) > 400 else 200
    millrace.run(
        "-c", into(millrace, "http", uri=receiver.url, request=QUICK, batch={"max_events": 100}), stdin=ids(0, 1000)
    )
    assert receiver.ids() == list(range(1000))


@pytest.mark.parametrize(
    ("status", "options"),
    [(400, {}), (500, {"request": QUICK | {"retry_attempts": 2}}), (503, {"retry_strategy": {"type": "none"}})],
)
def test_what_http_gives_up_on_can_be_replayed(
    millrace: Millrace, receiver: Receiver, status: int, options: Any
) -> None:
    receiver.judge = lambda _: status
    config = into(millrace, "http", uri=receiver.url, **options)
    millrace.run("-c", config, stdin=ids(0, 3))
    assert [reject["reason"] for reject in rejects(millrace)] == [f"the server answered {status}"] * 3
    receiver.judge = lambda _: 200
    millrace.run("rejects", "replay", "-c", config)
    assert receiver.ids() == [0, 1, 2]


def test_an_option_that_vector_passes_over_is_a_warning(millrace: Millrace) -> None:
    config = into(millrace, "http", uri="http://127.0.0.1:1", request={"retry_backoff_secs": 1}, batch={"size": 1})
    assert millrace.run("validate", config).stderr.count("warning: sinks.out.") == 2


def read_lines(server: socket.socket, count: int) -> str:
    server.settimeout(30)
    connection, _ = server.accept()
    with connection, connection.makefile() as stream:
        return "".join(stream.readline() for _ in range(count))


def test_tcp_waits_for_its_peer_and_notices_when_it_has_gone(millrace: Millrace) -> None:
    port = free_port()
    config = into(millrace, "socket", mode="tcp", address=f"127.0.0.1:{port}")
    assert "the health check failed" in millrace.run("validate", config, code=78).stderr
    process = millrace.start("-c", config)
    process.send(ids(0, 3))
    process.wait_for("The data waits in the spool")
    with socket.create_server(("127.0.0.1", port)) as server:
        assert read_lines(server, 3) == ids(0, 3)
        process.send(ids(3, 5))
        assert read_lines(server, 2) == ids(3, 5)
    process.wait()


def test_tcp_with_tls_delivers_all_before_it_exits(millrace: Millrace, certificates: Certificates) -> None:
    with socket.create_server(("127.0.0.1", 0)) as server, tls_front(certificates, server.getsockname()[1]) as port:
        tls = {"enabled": True, "ca_file": certificates.path("ca.crt")}
        millrace.run(
            "-c", into(millrace, "socket", mode="tcp", address=f"localhost:{port}", tls=tls), stdin=ids(0, 8000)
        )
        assert read_lines(server, 8000) == ids(0, 8000)


def test_unix_stream(millrace: Millrace) -> None:
    with socket.create_server(str(millrace.folder / "s"), family=socket.AF_UNIX) as server:
        millrace.run("-c", into(millrace, "socket", mode="unix_stream", path="s"), stdin=ids(0, 3))
        assert read_lines(server, 3) == ids(0, 3)


@pytest.mark.capped
def test_udp_sends_a_datagram_for_each_event_that_fits(millrace: Millrace) -> None:
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        config = into(millrace, "socket", mode="udp", address=f"127.0.0.1:{server.getsockname()[1]}")
        millrace.run("-c", config, stdin=lines([{"id": 0}, {"id": "x" * 70000}, {"id": 1}]))
        assert [server.recv(99), server.recv(99)] == [b'{"id":0}', b'{"id":1}']
    assert "do not fit in a datagram" in rejects(millrace)[0]["reason"]
