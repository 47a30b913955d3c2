"""Starts a source that listens, and talks to it."""

import http.client
import socket
from collections.abc import Mapping
from typing import Any

from support import free_port
from support.program import Millrace, Process
from support.sources import to_console


def listen(millrace: Millrace, source: Mapping[str, Any], **top: Any) -> tuple[Process, int]:
    """Into the console, on a free port of loopback."""
    port = free_port()
    is_unix = str(source.get("mode")).startswith("unix")
    address = {} if is_unix else {"address": f"127.0.0.1:{port}"}
    process = millrace.start("run", "-c", to_console(millrace, {**source, **address}, **top))
    process.wait_for("listening on")
    return process, port


def connect(port: int, sends: bytes = b"") -> socket.socket:
    client = socket.create_connection(("127.0.0.1", port), timeout=30)
    client.sendall(sends)
    return client


def read_to_end(client: socket.socket) -> bytes:
    with client:
        return b"".join(iter(lambda: client.recv(65536), b""))


def post(
    port: int, body: bytes | str, path: str = "/", headers: Mapping[str, str] | None = None, method: str = "POST"
) -> tuple[int, str]:
    client = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        client.request(method, path, body.encode() if isinstance(body, str) else body, dict(headers or {}))
        response = client.getresponse()
        return response.status, response.read().decode()
    finally:
        client.close()
