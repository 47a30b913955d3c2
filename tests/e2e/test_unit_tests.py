"""`millrace test`, and the secret backends."""

import json
import subprocess
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pytest

from support import BINARY
from support.program import Millrace

ROUTES = """
sources: {in: {type: kafka}}
transforms:
  split:
    type: exclusive_route
    inputs: [in]
    routes: [{name: big, condition: "to_int!(.n) > 9"}, {name: some, condition: "to_int!(.n) > 0"}]
  mark: {type: remap, inputs: ["split.b*"], source: .marked = true}
  broken: {type: remap, inputs: [in], source: "not vrl at all"}
"""


def suite(millrace: Millrace, *tests: dict[str, Any]) -> Path:
    return millrace.config(f"{ROUTES}tests: {json.dumps(tests)}")


def case(name: str, *numbers: int, **checks: Any) -> dict[str, Any]:
    return {
        "name": name,
        "inputs": [{"insert_at": "split", "type": "log", "log_fields": {"n": n}} for n in numbers],
    } | checks


def test_vectors_own_behaviour_tests_pass(millrace: Millrace, shared: Path) -> None:
    folder = shared / "conformance/vector"
    files = [path for path in (folder / "tests/behavior").rglob("*") if path.is_file()]
    assert files
    for path in files:
        done = subprocess.run(
            [BINARY, "test", path], cwd=folder, env=millrace.env, capture_output=True, text=True, check=False
        )
        assert (done.returncode, "... passed" in done.stdout) == (0, True), done.stdout + done.stderr


def test_only_the_transforms_on_a_tests_path_are_built(millrace: Millrace) -> None:
    outputs = [
        {"extract_from": "mark", "expected_event_count": 1, "conditions": [".marked == true"]},
        {
            "extract_from": ["mark", "split._unmatched"],
            "conditions": [".n == 0", {"type": "vrl", "source": ".n == 10"}],
        },
    ]
    config = suite(millrace, case("first match wins", 10, 0, outputs=outputs, no_outputs_from=["split.some"]))
    assert millrace.run("test", config).stdout == "Running tests\ntest first match wins ... passed\n"


def test_each_failure_says_why_and_shows_the_events(millrace: Millrace) -> None:
    config = suite(
        millrace,
        case("<wrong>", 10, outputs=[{"extract_from": "mark", "conditions": ['assert_eq!(.n, 11, "not eleven")']}]),
        case("silent", 1, outputs=[{"extract_from": "mark"}]),
        case("noisy", 10, no_outputs_from=["mark"]),
        case("fine", 1, no_outputs_from=["mark"]),
    )
    out = millrace.run("test", config, "--junit-report", "report.xml", code=78).stdout
    for expected in (
        "not eleven",
        '"marked":true',
        "no events came",
        "expected 0 events, but 1 came",
        "fine ... passed",
    ):
        assert expected in out
    cases = ElementTree.parse(millrace.folder / "report.xml").findall(".//testcase")
    assert [(each.get("name"), len(each)) for each in cases] == [
        ("<wrong>", 1),
        ("silent", 1),
        ("noisy", 1),
        ("fine", 0),
    ]


@pytest.mark.parametrize(
    ("test", "message"),
    [
        (case("t", 1), "needs `inputs`, and `outputs` or `no_outputs_from`"),
        (case("t", 1, no_outputs_from=["broken"]), "leads to none of the test's outputs"),
        (case("t", 1, no_outputs_from=["split.huge"]), "is not among the outputs"),
        (case("t", no_outputs_from=["mark"], input={"insert_at": "in", "value": ""}), '"in" is not a transform'),
        (case("t", no_outputs_from=["mark"], input={"insert_at": "mark", "type": "metric", "metric": {}}), "no name"),
    ],
)
def test_a_test_that_cannot_be_set_up_is_an_error(millrace: Millrace, test: dict[str, Any], message: str) -> None:
    assert message in millrace.run("test", suite(millrace, test), code=78).stderr


def test_tests_come_from_several_files_and_from_a_folder(millrace: Millrace) -> None:
    (millrace.folder / "conf/tests").mkdir(parents=True)
    millrace.config(ROUTES, "conf/routes.yaml")
    metric = {
        "name": "m",
        "kind": "absolute",
        "tags": {"code": 200},
        "timestamp": "2026-01-02T03:04:05Z",
        "gauge": {"value": 1},
    }
    check = {
        "extract_from": "mark",
        "conditions": ['.tags.code == "200" && is_timestamp(.timestamp)', {"type": "is_metric"}],
    }
    test = {"input": {"insert_at": "mark", "type": "metric", "metric": metric}, "outputs": [check]}
    millrace.config({"tests": [test | {"name": "a"}]}, "conf/a.json")
    millrace.config({"tests": [test | {"name": "b"}]}, "conf/b.json")
    millrace.config(test | {"name": "c"}, "conf/tests/c.json")
    assert millrace.run("test", "--config-dir", "conf").stdout.count("passed") == 3


def test_a_caught_error_reads_as_in_vector(millrace: Millrace) -> None:
    reasons = {
        "": "EOF while parsing a value at line 1 column 0",
        "this": "expected ident at line 1 column 2",
        "[": "EOF while parsing a list at line 1 column 1",
        '{"a":1,': "EOF while parsing a value at line 1 column 7",
        '{"a":1,}': "trailing comma at line 1 column 8",
        '{"a" 1}': "expected `:` at line 1 column 6",
        '"a\\qb"': "invalid escape at line 1 column 4",
        "\n\n  x": "expected value at line 3 column 3",
        "2024-01-01 x": "trailing characters at line 1 column 5",
    }
    events = "".join(json.dumps({"m": text}) + "\n" for text in reasons)
    got = millrace.run("vrl", "-o", ".v, .e = parse_json(.m)", stdin=events).json_lines()
    frame = 'function call error for "parse_json" at (9:23): unable to parse json: '
    assert [event["e"] for event in got] == [frame + reason for reason in reasons.values()]


def with_secret(millrace: Millrace, backend: dict[str, Any], vrl: str = ".") -> Path:
    return millrace.config(f"""
secret: {{vault: {json.dumps(backend)}}}
sources: {{in: {{type: demo_logs, format: shuffle, count: 1, lines: [SECRET[vault.db/key], "SECRET[vault.db/key]"]}}}}
transforms: {{vrl: {{type: remap, inputs: [in], source: {json.dumps(vrl)}}}}}
sinks: {{out: {{type: console, inputs: [vrl], encoding: {{codec: json}}}}}}
""")


def test_a_secret_is_only_ever_text_and_its_backend_is_asked_once(millrace: Millrace) -> None:
    value = 'a"]}\nb: SECRET[vault.other] $HOME'
    (millrace.folder / "answer").write_text(json.dumps({"db/key": {"value": value, "error": None}}))
    config = with_secret(millrace, {"type": "exec", "command": ["sh", "-c", "cat >> question; cat answer"]})
    assert millrace.run("-c", config).json_lines()[0]["message"] == value
    assert json.loads((millrace.folder / "question").read_text()) == {"version": "1.0", "secrets": ["db/key"]}
    assert "SECRET[vault.db/key]" in millrace.run("convert", config).stdout


@pytest.mark.parametrize(
    ("vrl", "code"), [('.n = to_int!("SECRET[vault.x]" + string!(.message))', 0), ('nope("SECRET[vault.x]")', 78)]
)
def test_errors_of_vrl_do_not_show_a_secret(millrace: Millrace, vrl: str, code: int) -> None:
    log = millrace.run("-c", with_secret(millrace, {"type": "test", "replacement": "hunter2!"}, vrl), code=code).stderr
    assert "config.yaml:4" in log
    assert "hunter2" not in log


@pytest.mark.parametrize(
    ("backend", "message"),
    [
        ({"type": "exec", "command": ["sleep", "60"], "timeout": 0.05}, "secret.vault: sleep: "),
        ({"type": "exec", "command": ["false"]}, "false exited with status 1"),
        ({"type": "exec", "command": ["echo", "hunter2"]}, "answer is not a JSON object"),
        ({"type": "exec", "command": ["echo", '{"db/key": {"error": "sealed"}}']}, 'the backend says "sealed"'),
        (
            {"type": "exec", "command": ["echo", "{}"]},
            "config.yaml:3:68: error: SECRET[vault.db/key]: the backend has no",
        ),
        ({"type": "directory", "path": "nowhere"}, "nowhere/db/key: No such file"),
        ({"type": "aws_secrets_manager"}, "is not supported"),
    ],
)
def test_a_secret_that_cannot_be_had_is_an_error(millrace: Millrace, backend: dict[str, Any], message: str) -> None:
    log = millrace.run("validate", with_secret(millrace, backend), code=78).stderr
    assert message in log
    assert "hunter2" not in log
