"""The console sink."""

import json
import os
import subprocess

from support import BINARY


def pipeline(millrace, **sinks):
    return millrace.config(
        {
            "sources": {"in": {"type": "stdin", "decoding": {"codec": "json"}}},
            "sinks": {name: {"type": "console", "inputs": ["in"], **options} for name, options in sinks.items()},
        }
    )


def messages(count):
    return "".join(json.dumps({"message": f"line {number}"}) + "\n" for number in range(count))


def test_every_event_is_printed_once_and_in_order(millrace):
    config = pipeline(millrace, out={"encoding": {"codec": "text"}})
    assert millrace.run("-c", config, stdin=messages(100_000)).stdout.splitlines() == [
        f"line {number}" for number in range(100_000)
    ]
    assert millrace.run("-c", config).stdout == ""


def test_each_sink_has_its_own_fields_codec_and_target(millrace):
    config = pipeline(
        millrace,
        out={"encoding": {"codec": "json", "except_fields": ["a.b", "host", "timestamp"]}},
        err={"target": "stderr", "encoding": {"codec": "csv", "csv": {"fields": ["a.b", "a.c"]}}},
    )
    result = millrace.run("-qqq", "-c", config, stdin='{"a": {"b": 1, "c": "x,y"}}\n')
    assert result.json_lines() == [{"a": {"c": "x,y"}, "source_type": "stdin"}]
    assert result.stderr == '1,"x,y"\n'


def test_an_event_that_the_codec_cannot_write_is_a_reject(millrace):
    config = pipeline(millrace, out={"encoding": {"codec": "text"}})
    assert millrace.run("-c", config, stdin='{"other": 1}\n' + messages(1)).stdout == "line 0\n"
    [reject] = millrace.run("rejects", "list").json_lines()
    assert "has none" in reject["reason"]


def test_a_closed_pipe_stops_millrace_and_its_events_wait_for_the_next_run(millrace):
    config = pipeline(millrace, out={"encoding": {"codec": "text"}})
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        result = subprocess.run(
            [BINARY, "-c", config],
            input=messages(2),
            stdout=closed,
            stderr=subprocess.PIPE,
            env=millrace.env,
            text=True,
            timeout=60,
            check=False,
        )
    assert result.returncode == 1
    assert "Broken pipe" in result.stderr
    assert millrace.run("-c", config).stdout == "line 0\nline 1\n"
