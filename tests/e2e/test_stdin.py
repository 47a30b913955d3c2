"""The stdin source, and through it the framing and decoding that all sources of bytes share."""

import json
import socket
import time

import pytest

from support.sources import await_events, messages, rejects, to_console

JSON = {"decoding": {"codec": "json"}}


def read(millrace, data, top=None, **options):
    config = to_console(millrace, {"type": "stdin"} | options, **(top or {}))
    return millrace.run("run", "-c", config, stdin=data).json_lines()


def replay(millrace, config):
    lines = millrace.run("rejects", "replay", "-c", config, code=None).stdout.splitlines()
    return [json.loads(line) for line in lines if line.startswith("{")]


def test_a_line_becomes_a_log_with_the_standard_fields(millrace):
    first, second = read(millrace, "same\nsame\n")
    assert first.pop("timestamp") != second.pop("timestamp")
    assert first == second == {"message": "same", "source_type": "stdin", "host": socket.gethostname()}


def test_log_schema_and_host_key_name_the_fields(millrace):
    schema = {"message_key": "log.text", "timestamp_key": "at", "source_type_key": ""}
    [event] = read(millrace, "hello\n", {"log_schema": schema}, host_key="machine")
    assert sorted(event) == ["at", "log", "machine"]
    assert event["log"] == {"text": "hello"}


@pytest.mark.parametrize(
    ("framing", "data", "expected"),
    [
        (None, b"\xef\xbb\xbfa\r\n\r\nb\r\nlast", ["a", "", "b", "last"]),
        ({"method": "bytes"}, b"a\nb\n", ["a\nb\n"]),
        ({"method": "character_delimited", "character_delimited": {"delimiter": ";"}}, b"a\r;b", ["a\r", "b"]),
        ({"method": "length_delimited"}, b"\0\0\0\2a\n\0\0\0\0\0\0\0\1b", ["a\n", "", "b"]),
        (
            {
                "method": "length_delimited",
                "length_delimited": {
                    "length_field_length": 2,
                    "length_field_offset": 1,
                    "length_field_is_big_endian": False,
                },
            },
            b"x\2\0ab",
            ["ab"],
        ),
        ({"method": "varint_length_delimited"}, b"\x01a\x82\x01" + b"b" * 130, ["a", "b" * 130]),
        ({"method": "octet_counting"}, b"3 a\nb<1>line\n1 c", ["a\nb", "<1>line", "c"]),
        (
            {"method": "newline_delimited", "newline_delimited": {"max_length": 3, "oversized_action": "truncate"}},
            b"abcdef\n" + b"x" * 3_000_000 + b"\nz\n",
            ["abc", "xxx", "z"],
        ),
    ],
    ids=["newline", "bytes", "character", "length", "little_endian", "varint", "octet_counting", "truncate"],
)
def test_framing(millrace, framing, data, expected):
    assert messages(read(millrace, data, **({"framing": framing} if framing else {}))) == expected
    assert rejects(millrace) == []


def test_json_keeps_its_own_fields_and_an_array_gives_an_event_each(millrace):
    events = read(millrace, b'{"host":"mine","timestamp":5}\n\n[{"n":1},{"n":"\xff"}]\n', **JSON)
    assert events[0] == {"host": "mine", "timestamp": 5, "source_type": "stdin"}
    assert [event["n"] for event in events[1:]] == [1, "\ufffd"]


def test_syslog_gives_its_own_time_and_fields(millrace):
    [event] = read(millrace, '<13>1 2026-01-02T03:04:05Z web app 7 - [id a="b"] hello\n', decoding={"codec": "syslog"})
    assert (event["message"], event["timestamp"], event["hostname"]) == ("hello", "2026-01-02T03:04:05Z", "web")
    assert (event["procid"], event["id"], event["source_type"]) == (7, {"a": "b"}, "stdin")


def test_influxdb_gives_a_metric_for_each_field(millrace):
    events = read(millrace, "cpu,host=a idle=97.5,busy=2i 1700000000000000000\n\n", decoding={"codec": "influxdb"})
    assert {event["name"]: event["gauge"]["value"] for event in events} == {"cpu_idle": 97.5, "cpu_busy": 2}


def test_a_frame_that_does_not_decode_is_a_reject_and_its_neighbours_are_kept(millrace):
    assert [event["n"] for event in read(millrace, '{"n":1}\n{"n":\n42\n{"n":2}\n', **JSON)] == [1, 2]
    torn, scalar = rejects(millrace)
    assert (torn["event"]["message"], scalar["event"]["message"]) == ('{"n":', "42")
    assert "not valid JSON" in torn["reason"]
    assert "must be a JSON object" in scalar["reason"]


def test_a_line_that_was_too_long_is_replayed_once_the_limit_allows_it(millrace):
    assert [event["n"] for event in read(millrace, '{"n":1}\n{"n":"a long one"}\n', max_length=10, **JSON)] == [1]
    assert "max_length" in rejects(millrace)[0]["reason"]
    config = to_console(millrace, {"type": "stdin"} | JSON)
    [event] = replay(millrace, config)
    assert (event["n"], event["source_type"]) == ("a long one", "stdin")
    assert rejects(millrace) == []


@pytest.mark.capped
def test_a_huge_line_is_kept_in_pieces_which_never_pass_for_lines(millrace):
    huge = "".join(f"{n:07}," for n in range(450_000))
    assert messages(read(millrace, f"before\n{huge}\nafter\n", max_length=100)) == ["before", "after"]
    pieces = messages([reject["event"] for reject in rejects(millrace)])
    assert len(pieces) > 1
    assert "".join(pieces) == huge
    config = to_console(millrace, {"type": "stdin"})
    assert replay(millrace, config) == []
    assert len(rejects(millrace)) == len(pieces)


def test_a_counted_frame_that_is_cut_short_is_a_reject(millrace):
    assert messages(read(millrace, b"1 a9 bc", framing={"method": "octet_counting"})) == ["a"]
    assert rejects(millrace)[0]["event"]["message"] == "9 bc"


def test_utf16_is_named_as_the_cause(millrace):
    assert read(millrace, "a\nb\n".encode("utf-16")) == []
    assert "UTF-16" in rejects(millrace)[0]["reason"]


def test_lines_arrive_while_the_input_is_open_and_a_stop_keeps_half_a_line_as_a_reject(millrace):
    process = millrace.start("run", "-c", to_console(millrace, {"type": "stdin"}))
    for piece in (b"\xef", b"\xbb\xbfon", b"e\r", b"\ntw"):
        process.send(piece)
        time.sleep(0.05)
    assert messages(await_events(process, 1)) == ["one"]
    process.popen.terminate()
    process.popen.wait()
    assert messages(process.wait().json_lines()) == ["one"]
    assert rejects(millrace)[0]["event"]["message"] == "tw"


def test_lines_keep_their_order_across_batches(millrace):
    lines = [json.dumps({"n": n, "pad": "x" * (n % 400)}) for n in range(15_000)]
    assert [event["n"] for event in read(millrace, "\n".join(lines), **JSON)] == list(range(15_000))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"decoding": {"codec": "gelf"}}, "gelf"),
        ({"framing": {"method": "character_delimited"}}, "character_delimited.delimiter"),
        ({"log_namespace": True}, "log_namespace"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(millrace, options, cause):
    assert cause in millrace.run("validate", to_console(millrace, {"type": "stdin"} | options), code=78).stderr
