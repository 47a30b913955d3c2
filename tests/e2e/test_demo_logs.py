"""The demo_logs source."""

import pytest

from support.sources import messages, to_console


def generate(millrace, **options):
    config = to_console(millrace, {"type": "demo_logs", "interval": 0} | options)
    return millrace.run("run", "-c", config).json_lines()


def test_shuffle_numbers_its_lines_and_ends_after_count(millrace):
    events = generate(millrace, format="shuffle", lines=["a", "b"], sequence=True, count=100)
    numbers, words = zip(*(message.split() for message in messages(events)), strict=True)
    assert numbers == tuple(map(str, range(100)))
    assert set(words) == {"a", "b"}
    assert (events[0]["service"], events[0]["host"], events[0]["source_type"]) == ("vector", "localhost", "demo_logs")


@pytest.mark.parametrize(
    ("form", "parser"),
    [
        ("apache_common", 'parse_apache_log!(.message, "common")'),
        ("apache_error", 'parse_apache_log!(.message, "error", timestamp_format: "%a %b %d %T %Y")'),
        ("syslog", "parse_syslog!(.message)"),
        ("bsd_syslog", "parse_syslog!(.message)"),
        ("json", "parse_json!(.message)"),
    ],
)
def test_each_format_is_read_by_its_parser(millrace, form, parser):
    config = {
        "sources": {"in": {"type": "demo_logs", "format": form, "interval": 0, "count": 50}},
        "transforms": {"parse": {"type": "remap", "inputs": ["in"], "source": f".parsed = {parser}"}},
        "sinks": {"out": {"type": "console", "inputs": ["parse"], "encoding": {"codec": "json"}}},
    }
    events = millrace.run("run", "-c", millrace.config(config)).json_lines()
    assert [len(event["parsed"]) >= 6 for event in events] == [True] * 50
