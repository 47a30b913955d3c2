"""The vector source, called by Google's gRPC."""

import grpc

from support.listening import listen, post
from support.protobuf import field
from support.sources import printed, rejects


def test_events_are_taken_and_one_that_is_damaged_becomes_a_reject(millrace):
    process, port = listen(millrace, {"type": "vector", "version": "2"})
    log = field(1, field(1, field(1, b"message") + field(2, field(1, b"hello"))))
    metric = field(2, field(1, b"heat") + field(4, 1) + field(6, field(1, 1.5)))
    with grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
        assert channel.unary_unary("/vector.Vector/HealthCheck")(b"", 30) == b""
        events = field(1, log) + field(1, b"\x0a\x7f") + field(1, metric)
        assert channel.unary_unary("/vector.Vector/PushEvents")(events, 30) == b""
    assert post(port, "hello")[0] == 415
    process.stop()
    assert printed(process) == [
        {"message": "hello", "source_type": "vector"},
        {"name": "heat", "kind": "absolute", "gauge": {"value": 1.5}},
    ]
    assert len(rejects(millrace)) == 1
