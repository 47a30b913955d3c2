"""The vector sink, into another millrace and into Google's gRPC server."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc
import pytest

from support import free_port
from support.program import Millrace
from support.sinks import ids, json_into, lines
from support.sources import await_events, rejects
from support.tls import Certificates

QUICK = {"retry_initial_backoff_secs": 0.01, "retry_max_duration_secs": 0.05}


def forwarder(millrace: Millrace, vrl: str = "", **options: Any) -> Path:
    sink = {"type": "vector", "inputs": ["parse"], "request": QUICK, "batch": {"timeout_secs": 0.01}} | options
    return json_into(millrace, {"out": sink}, vrl)


@pytest.mark.threaded
def test_events_wait_for_the_peer_and_arrive_as_they_were(millrace: Millrace, certificates: Certificates) -> None:
    port = free_port()
    tls = {"enabled": True, "crt_file": certificates.path("server.crt"), "key_file": certificates.path("server.key")}
    receiving = {
        "data_dir": "peer",
        "sources": {"in": {"type": "vector", "address": f"127.0.0.1:{port}", "tls": tls}},
        "transforms": {"show": {"type": "remap", "inputs": ["in"], "source": ".t = to_unix_timestamp!(.t); .m = %m"}},
        "sinks": {"out": {"type": "console", "inputs": ["show"], "encoding": {"codec": "json"}}},
    }
    endpoints = [f"https://localhost:{free_port()}", f"https://localhost:{port}"]
    vrl = ".t = from_unix_timestamp!(.id); %m = .id"
    config = forwarder(
        millrace, vrl, routing={"endpoints": endpoints}, compression=True, tls={"ca_file": certificates.path("ca.crt")}
    )
    sender = millrace.start("-c", config)
    for first in (0, 3000):
        sender.send(ids(first, first + 3000))
        sender.wait_for("The data waits in the spool")
        peer = millrace.start("-c", millrace.config(receiving, "peer.yaml"))
        got = sorted(await_events(peer, 3000), key=lambda event: event["id"])
        assert got == [{"id": n, "t": n, "m": n, "source_type": "vector"} for n in range(first, first + 3000)]
        peer.stop()
    sender.wait()


def test_a_request_over_the_servers_limit_is_split_and_an_event_over_it_is_a_reject(millrace: Millrace) -> None:
    taken: list[bytes] = []

    def push(request: bytes, _: object) -> bytes:
        taken.append(request)
        return b""

    methods = grpc.method_handlers_generic_handler(
        "vector.Vector", {"PushEvents": grpc.unary_unary_rpc_method_handler(push)}
    )
    server = grpc.server(ThreadPoolExecutor(2), [methods], options=[("grpc.max_receive_message_length", 1000)])
    config = forwarder(millrace, address=f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}")
    server.start()
    try:
        millrace.run("validate", config)
        millrace.run("-c", config, stdin=lines([{"k": "v"}] * 200 + [{"k": "x" * 2000}]))
    finally:
        server.stop(0)
    # A request's event, as a log, whose field "k" has the bytes "v".
    assert b"".join(taken) == b"\x0a\x0c\x0a\x0a\x0a\x08\x0a\x01k\x12\x03\x0a\x01v" * 200
    assert ["RESOURCE_EXHAUSTED" in reject["reason"] for reject in rejects(millrace)] == [True]
