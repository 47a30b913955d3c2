"""`millrace validate` against tables, live and from files."""

import random

import pytest

from support import ROOT, free_port
from support.clickhouse import Server

SAFE = "ENGINE = MergeTree ORDER BY tuple() SETTINGS non_replicated_deduplication_window = 100"


def pipeline(millrace, *steps, source=None, **sink):
    """Steps are VRL or transforms, in a row."""
    transforms, last = {}, "in"
    for number, step in enumerate(steps):
        options = {"type": "remap", "source": step} if isinstance(step, str) else step
        transforms[f"t{number}"] = {"inputs": [last]} | options
        last = f"t{number}"
    out = {"type": "clickhouse", "inputs": [last], "table": "t"} | sink
    out |= {} if {"endpoint", "endpoints"} & set(sink) else {"endpoint": "embedded", "add_columns": False}
    return millrace.config(
        {"sources": {"in": source or {"type": "stdin"}}, "transforms": transforms, "sinks": {"out": out}}
    )


def findings(millrace, columns, *steps, **options):
    schema = millrace.config(f"CREATE TABLE t ({columns}) {SAFE}", "schema.sql")
    result = millrace.run("validate", "--json", "--schema", schema, pipeline(millrace, *steps, **options), code=None)
    found = [(line["severity"], line["message"]) for line in result.json_lines()]
    assert result.code == (78 if any(severity == "error" for severity, _ in found) else 0), result.stderr
    return found


METRICS = {"type": "host_metrics"}
FILTER = {"type": "filter", "condition": ".keep == true"}


@pytest.mark.parametrize(
    ("columns", "steps", "severity", "words"),
    [
        ("a UInt32", [".a = now()"], "error", "write `.a = to_unix_timestamp(.a)`"),
        ("a Map(String, String)", ['.a = encode_json({"b": .b})'], "error", ".a is a string, which can never fit"),
        ("a Array(UInt8)", ['.a = [{"b": 1}]'], "error", "an array of object values"),
        ("a UInt16", ["if .b == 1 { .a = 70000 } else { .a = 1 }"], "error", "70000 is out of range for UInt16"),
        ("a Enum('up', 'down')", ['.a = "sideways"'], "error", '"sideways" is not in'),
        ("`n.a` UInt8, `n.b` UInt8", ['.n.a = {"c": 1}'], "error", ".n.a is an object"),
        # From one remap to the next, and through a filter.
        ("a Float64", [".b = [1]", FILTER, ".a = del(.b)"], "error", "| .a = del(.b)"),
        ("a Float64", [".a = [1]", "x = string(.a) ?? null; log(x)"], "error", "| .a = [1]"),
        (
            "a Float64",
            ['rows = []; for_each([1]) -> |_, v| { rows = push(rows, {"a": [v]}) }; . = rows'],
            "error",
            "fit",
        ),
        ("a UInt8", ['if .b == 1 { .a = "x" }', FILTER], "warning", "can never fit"),
        ("a UInt8", [".a = to_float!(.message)"], "warning", "rejects one that has a fraction"),
        ("hostname String", [".hostnmae = 1"], "warning", "did you mean .hostname?"),
        ("metric_name String", ['.name = "x"'], "warning", "did you mean .metric_name?"),
        ("a String", [".extra = 1"], "warning", "ADD COLUMN `extra` Int64"),
        ("a String, b UInt8, c UInt8 DEFAULT 1", ['. = {"a": .message}'], "warning", 'stay zero or empty: "b"\n'),
    ],
)
def test_a_mistake_is_named(millrace, columns, steps, severity, words):
    [(got, message)] = findings(millrace, columns, *steps)
    assert got == severity and words in message


@pytest.mark.parametrize(
    ("columns", "program"),
    [
        ("a UInt8, b DateTime, c String", '.a = "12"; .b = to_unix_timestamp(now()); .c = {"d": now()}'),
        ("a DateTime64(3)", '.a = format_timestamp!(now(), "%F %T%.3f")'),
        ("a UInt8", '.a = "x"; if .b == 1 { .a = 1 } else { .a = 2 }'),
        ("a UInt8", '.a = 1; if .b == 1 { .a = "x"; abort }'),
        ("a UInt8", ".a = []; for_each([1]) -> |_, v| { .a = v }"),
        ("a UInt8", ".a = 1; if .b == null { return . }; .a = []"),
        ("a UInt8", ".a = []; .b = 1; del(.a); del(.b)"),
        ("a UInt8", ".a = []; . = merge(., object!(parse_json!(.message)))"),
        ("a UInt8", '.a = []; . = set!(., ["a"], 1)'),
        ("a UInt8", ".a = []; . = map_values(.) -> |_| { 1 }"),
        ("a UInt8", '.b = 1; . = map_keys(.) -> |_| { "a" }'),
        ("a UInt8", 'x = {"a": 1, "b": 2}; del(x.b); . = x'),
        ("a UInt8", "if .c == 1 { del(.b) }"),
        ("n Nested(a UInt8, b String)", '. = {"n": [{"a": 1, "b": "x"}]}'),
    ],
)
def test_what_can_fit_passes(millrace, columns, program):
    assert findings(millrace, columns, program) == []


def test_vrls_own_messages_are_json_too(millrace):
    found = findings(millrace, "a String", '.a = upcase!("x")\n.b = nope')
    assert [(severity, message[:6]) for severity, message in found] == [("warning", "[E620]"), ("error", "[E701]")]


def test_the_sinks_own_options_count(millrace):
    assert (
        findings(
            millrace, "a UInt32", ".a = now(); .b = 1", encoding={"timestamp_format": "unix", "except_fields": ["b"]}
        )
        == []
    )
    [(severity, message)] = findings(millrace, "a String", ".extra = 1", skip_unknown_fields=False)
    assert severity == "error" and "its events are rejected" in message


def test_a_metric_offers_its_fields_and_takes_no_others(millrace):
    assert findings(millrace, "timestamp DateTime, name String, value Float64", source=METRICS) == []
    found = findings(millrace, "timestamp UInt32, cpu String", ".cpu = .tags.cpu", source=METRICS)
    assert [severity for severity, _ in found] == ["error", "warning", "warning"]
    assert "a metric's timestamp" in found[0][1] and "put a metric_to_log" in found[1][1] and '"cpu"' in found[2][1]


def test_the_example_fits_its_schema(millrace):
    folder = ROOT / "examples/host-and-gpu"
    millrace.run("validate", "-d", folder / "millrace.yaml", "--schema", folder / "schema.sql")


VALUES = ["1", "300", "1.5", "true", '"7"', '"text"', "now()", "[1]", '["a"]', "[[1]]", '{"k": 1}', '{"k": [1]}']
TYPES = """UInt8; BIGINT; Float32; bool; Decimal64(2); Date; DateTime64; UUID; IPv4; FixedString(4); VARCHAR(9); JSON
Enum('7', 'b'); INT NULL; Array( UInt8 ); Array(String); Map(String,UInt8); Tuple(k UInt8); LowCardinality(String)"""


def test_a_file_and_a_server_agree_and_every_error_is_a_real_reject(millrace, db):
    pairs = [(value, each.strip()) for value in VALUES for each in TYPES.replace("\n", ";").split(";")]
    pairs = random.Random(1).sample(pairs, 90)
    columns = ", ".join(f"c{i} {column}" for i, (_, column) in enumerate(pairs))
    db.query(f"CREATE TABLE t ({columns}) {SAFE}")
    program = "\n".join(f'if .message == "{i}" {{ .c{i} = {value} }}' for i, (value, _) in enumerate(pairs))
    steps = ['. = {"message": .message}', program + "\ndel(.message)"]

    def errors(found):
        return {message.split()[1][1:] for severity, message in found if severity == "error"}

    from_file = errors(findings(millrace, columns, *steps))
    config = pipeline(millrace, *steps, endpoint=db.url())
    live = millrace.run("validate", "--json", config, code=78).json_lines()
    assert errors((line["severity"], line["message"]) for line in live) == from_file
    millrace.run("run", "-c", config, stdin="".join(f"{i}\n" for i in range(len(pairs))))
    rejected = {reject["column"] for reject in millrace.run("rejects", "list").json_lines()}
    assert from_file <= rejected
    # What it leaves to a dry run depends on the values within a container.
    assert {pairs[int(name[1:])][0][0] for name in rejected - from_file} <= set("[{")


def test_a_schema_file_is_read_as_people_write_it(millrace):
    text = """\ufeff-- the tables; all of them
        create database if not exists logs; use logs;
        /* ; */ create table if not exists "t" on cluster main (
            `a` datetime64(3,'UTC') codec(Delta, ZSTD) comment 'it''s (a time',
            index UInt8, b ALIAS index + 1,
            INDEX by_a a TYPE minmax GRANULARITY 1,
            CONSTRAINT sane CHECK index < 9,
        ) engine = MergeTree order by a;
        CREATE VIEW v AS SELECT 1"""
    schema = millrace.config(text.replace("\n", "\r\n"), "schema.sql")
    config = pipeline(millrace, '. = {"a": [], "index": 1}', database="logs")
    errors = millrace.run("validate", config, "--schema", schema, code=78).stderr
    assert "(DateTime64(3, 'UTC'))" in errors and "ALTER TABLE `logs`.`t` MODIFY SETTING" in errors
    assert errors.count("config.yaml:") == 2
    for bad, cause in [("\nCREATE TABLE t (a String", "line 2"), ("SELECT 'x", "no end"), ("SELECT 1", "no CREATE")]:
        assert cause in millrace.run("validate", config, "--schema", millrace.config(bad, "bad.sql"), code=78).stderr


def test_logins_and_grants_are_checked_on_every_server(millrace, tmp_path):
    server = Server(tmp_path / "server")
    grants = "<grants><query>GRANT SELECT ON *.*</query><query>GRANT INSERT(a) ON default.open</query></grants>"
    server.more_users = f"<reader><password>s3cret-word</password>{grants}</reader>"
    with server:
        for table in ("t", "open"):
            server.query(f"CREATE TABLE {table} (a String) {SAFE}")
        url, dead = f"http://127.0.0.1:{server.http_port}", f"http://127.0.0.1:{free_port()}"

        def validate(code=78, password="s3cret-word", **sink):
            auth = {"strategy": "basic", "user": "reader", "password": password}
            config = pipeline(millrace, auth=auth, **({} if "endpoints" in sink else {"endpoint": url}), **sink)
            return millrace.run("validate", config, code=code, env={"HIDDEN": "Secret_Table"}).stderr

        assert validate(0, table="open") == ""
        assert "GRANT INSERT ON `default`.`t` TO `reader`" in validate()
        assert "GRANT ALTER ADD COLUMN" in validate(table="open", add_columns=True)
        assert "fix: correct the user and the password" in validate(password="wrong")
        assert "no_such_setting" in validate(table="open", settings={"no_such_setting": "1"})
        assert 'did you mean "open"?' in validate(table="opne")
        errors = validate(table="open", endpoints=[url, dead])
        assert dead in errors and url not in errors
        errors = validate(table="${HIDDEN}")
        assert "${HIDDEN}" in errors and "Secret_Table" not in errors
