"""A TCP proxy in front of ClickHouse that spoils inserts, on either protocol."""

import contextlib
import enum
import re
import select
import socket
import threading
import time
from collections.abc import Callable

from support import free_port

TOKEN = re.compile(rb"millrace-[0-9a-f]{32}")  # every insert names one in its settings, uncompressed


class Fault(enum.Enum):
    NONE = enum.auto()
    CUT_BEFORE = enum.auto()  # the server gets a part of the rows
    CUT_AFTER = enum.auto()  # the server commits, and its answer is lost
    STALL_BEFORE = enum.auto()  # the server gets the rows late, after the client has given up
    STALL_AFTER = enum.auto()  # the server commits, and nothing more is heard


class Proxy:
    """`choose` is asked at each insert. While `is_open` is false, connections are closed at once."""

    def __init__(self, port: int, choose: Callable[[], Fault] = lambda: Fault.NONE, stall_s: float = 2) -> None:
        self.target, self.choose, self.stall_s = port, choose, stall_s
        self.port = free_port()
        self.is_open = True
        self.spoils_tokens = False
        self.inserts = 0
        self._listener = socket.create_server(("127.0.0.1", self.port))

    def __enter__(self) -> "Proxy":
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def url(self, transport: str, database: str) -> str:
        return f"{'http' if transport == 'http' else 'clickhouse'}://127.0.0.1:{self.port}/{database}"

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=self._listener.accept()[:1], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with client, contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.target)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while self.is_open:
                source = select.select([client, server], [], [])[0][0]
                data = _receive(source)
                fault = Fault.NONE
                if source is client and TOKEN.search(data):
                    self.inserts += 1
                    fault = self.choose()
                    data = TOKEN.sub(b"millrace-%032x" % time.time_ns(), data) if self.spoils_tokens else data
                if fault != Fault.NONE:
                    self._spoil(fault, client, server, data)
                    return
                (server if source is client else client).sendall(data)

    def _spoil(self, fault: Fault, client: socket.socket, server: socket.socket, data: bytes) -> None:
        if not data.startswith(b"POST "):  # the native client sends its rows once the server has described the table
            server.sendall(data)
            while (source := select.select([client, server], [], [])[0][0]) is server:
                client.sendall(_receive(server))
            data = _receive(source)
        if fault == Fault.CUT_BEFORE:
            server.sendall(data[: -len(data) // 8])
            return
        if fault == Fault.STALL_BEFORE:
            time.sleep(self.stall_s)
        server.sendall(data)
        ends = [client, server]
        while server not in select.select(ends, [], [])[0]:
            data = client.recv(1 << 20)
            server.sendall(data)
            ends = ends if data else [server]
        if fault == Fault.STALL_AFTER:
            time.sleep(self.stall_s)


def _receive(end: socket.socket) -> bytes:
    if not (data := end.recv(1 << 20)):
        raise ConnectionResetError
    return data
