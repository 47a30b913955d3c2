"""The fluent source."""

import contextlib
import gzip
import struct

import msgpack
import pytest

from support.listening import connect, listen, read_to_end
from support.sources import await_events, printed, rejects

FLUENT = {"type": "fluent"}
EXACT = msgpack.ExtType(0, struct.pack(">II", 1700000000, 123456789))


@pytest.mark.threaded
def test_every_form_of_message_is_taken_and_acknowledged(millrace):
    process, port = listen(millrace, FLUENT)
    record = {"log": "x" * 70000, "n": [-1, -200, 2**40, 1.5, None, True], "deep": {"a": {}}}
    packed = msgpack.packb([EXACT, record])
    forms = [
        ["app", EXACT, record, {"chunk": "0"}],
        ["app", [[EXACT, record]], {"chunk": "1"}],
        ["app", [[[EXACT, {"meta": 1}], record]], {"size": 1, "chunk": "2"}],
        ["app", packed, {"chunk": "3"}],
        ["app", gzip.compress(packed), {"chunk": "4", "compressed": "gzip"}],
    ]
    with connect(port, b"\xc0") as client:
        for number, form in enumerate(forms):
            client.sendall(msgpack.packb(form))
            assert msgpack.unpackb(client.recv(100)) == {"ack": str(number)}
        client.sendall(msgpack.packb(["other", 1700000000, {"tag": "own", "big": 2**64 - 1}]))
    *same, last = await_events(process, 6)
    added = {"host": "127.0.0.1", "source_type": "fluent"}
    assert same == [record | added | {"tag": "app", "timestamp": "2023-11-14T22:13:20.123456789Z"}] * 5
    assert last == added | {"tag": "own", "big": str(2**64 - 1), "timestamp": "2023-11-14T22:13:20Z"}
    process.stop()


def test_a_bad_entry_is_a_reject_and_a_bad_stream_is_closed(millrace):
    process, port = listen(millrace, FLUENT)
    assert read_to_end(connect(port, b'["app", 1, {}]')) == b""
    process.wait_for("not the Forward protocol")
    entries = [[1, {"n": 1}], [1, "no map"], ["no time", {}], [1, {"n": 2}]]
    connect(port, msgpack.packb(["app", entries]) + msgpack.packb(["app", entries])[:-1]).close()
    await_events(process, 2)
    process.stop()
    assert [event["n"] for event in printed(process)] == [1, 2]
    reasons = [reject["reason"] for reject in rejects(millrace)]
    assert len(reasons) == 3 and "middle of a message" in reasons[2]


def test_a_bad_message_that_will_not_be_sent_again_is_a_reject_and_the_next_is_read(millrace):
    process, port = listen(millrace, FLUENT)
    bad = [[7, 1, {"n": 0}], ["app", b"not gzip", {"compressed": "gzip"}]]
    connect(port, b"".join(map(msgpack.packb, [*bad, ["app", 1, {"n": 1}]]))).close()
    assert await_events(process, 1)[0]["n"] == 1
    assert read_to_end(connect(port, msgpack.packb(["app", b"?", {"compressed": "gzip", "chunk": "c"}]))) == b""
    process.stop()
    assert len(rejects(millrace)) == 2


def test_the_start_of_a_message_that_outgrows_the_limit_is_a_reject(millrace):
    process, port = listen(millrace, FLUENT)
    with contextlib.suppress(OSError):
        connect(port, msgpack.packb(["app", 1, {"log": "x" * (66 << 20)}])).close()
    process.wait_for("unfinished messages take over")
    assert "1 rejected" in process.stop().stderr
