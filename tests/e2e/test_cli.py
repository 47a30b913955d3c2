"""The command line, and the commands that read a config without running it."""

import json

import pytest

SOURCE = "sources: {in: {type: stdin}}\n"
SINK = "sinks: {out: {type: console, inputs: [in], encoding: {codec: text}}}\n"


def test_help_and_version_go_to_stdout(millrace):
    assert millrace.run("--version").stdout.startswith("millrace 0.")
    assert "validate" in millrace.run("--help").stdout
    assert "-d, --deny-warnings" in millrace.run("validate", "-h").stdout
    assert millrace.run("help", "validate").stdout == millrace.run("validate", "--help").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("valdiate", 'did you mean "validate"?'),
        ("validate --deny-warning", 'did you mean "--deny-warnings"?'),
        ("validate -c", "-c needs a value"),
        ("list --format xml", "expected one of text, json"),
        ("list extra", 'unexpected argument "extra"'),
        ("reference", "an argument is missing"),
        ("validate", "no config was given"),
        ("validate absent.yaml", "absent.yaml: No such file"),
        ("validate *.toml", "nothing matches *.toml"),
        ("validate .", "give it with --config-dir"),
    ],
)
def test_a_bad_command_line_says_why_and_exits_78(millrace, arguments, message):
    result = millrace.run(*arguments.split(), code=78)
    assert message in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize(
    ("arguments", "env"),
    [
        ("validate a.yaml b.yaml", {}),
        ("validate -c a.yaml --config=b.yaml", {}),
        ("-qc a.yaml --data-dir list validate -cb.yaml -vv", {}),
        ("validate --config a.yaml,b.yaml", {}),
        ("validate *.yaml", {}),
        ("validate -C .", {}),
        ("validate a.yaml --config-yaml b.conf", {}),
        ("validate", {"VECTOR_CONFIG": "a.yaml,b.yaml"}),
        ("validate", {"VECTOR_CONFIG_DIR": "."}),
        ("validate -- a.yaml b.yaml", {"VECTOR_CONFIG": "absent.yaml"}),
    ],
)
def test_a_config_can_be_named_in_all_of_vectors_ways(millrace, arguments, env):
    for name, text in {"a.yaml": SOURCE, "b.yaml": SINK, "b.conf": SINK}.items():
        millrace.config(text, name)
    assert "valid: 2 components" in millrace.run(*arguments.split(), env=env).stdout


def test_validate_writes_nothing_to_the_data_folder(millrace):
    millrace.run("validate", millrace.config(SOURCE + SINK))
    assert not millrace.data_dir.exists()


def test_warnings_fail_only_on_request(millrace):
    config = millrace.config(SOURCE + SINK + "expire_metrics_secs: 5\n")
    assert "config.yaml:3:1: warning: expire_metrics_secs has no effect" in millrace.run("validate", config).stderr
    millrace.run("validate", "--deny-warnings", config, code=78)


def test_validate_can_report_in_json(millrace):
    millrace.config(SOURCE + SINK + "timzone: UTC\n")
    assert millrace.run("validate", "--json", "config.yaml", code=78).json_lines() == [
        {
            "severity": "error",
            "file": "config.yaml",
            "line": 3,
            "column": 1,
            "message": 'unknown option "timzone"; did you mean "timezone"?',
        }
    ]


def test_an_unset_variable_is_an_error_unless_expansion_is_off(millrace):
    config = millrace.config(SOURCE + SINK + "data_dir: $NOT_SET\n")
    assert "the variable NOT_SET is not set" in millrace.run("validate", config, code=78).stderr
    millrace.run("validate", "--disable-env-var-interpolation", config)


def test_a_components_error_does_not_show_a_variables_value(millrace):
    config = millrace.config(SOURCE + SINK.replace("codec: text", "codec: json, only_fields: [${SECRET}]"))
    errors = millrace.run("validate", config, env={"SECRET": "hunter2 is no path"}, code=78).stderr
    assert '"${SECRET}" is not a path' in errors
    assert "hunter2" not in errors
    assert "is no path" not in errors


def test_list_names_the_types_by_kind(millrace):
    types = json.loads(millrace.run("list", "--json").stdout)
    assert "stdin" in types["sources"]
    assert "console" in types["sinks"]
    assert "\n- console " in millrace.run("list").stdout


def test_graph_shows_named_outputs_and_quotes_ids(millrace):
    config = millrace.config(
        {
            "sources": {'a "b"': {"type": "stdin"}},
            "transforms": {"r": {"type": "route", "inputs": ["a*"], "route": {"x": "true"}}},
            "sinks": {"end": {"type": "blackhole", "inputs": ["r.*"]}},
        }
    )
    dot = millrace.run("graph", "--format", "dot", "-c", config).stdout
    assert '"a \\"b\\"" -> "r"\n' in dot
    assert '"r" -> "end" [label="x"]\n' in dot
    assert millrace.run("graph", config).stdout.splitlines()[1:] == [
        "└─▶ r (route)",
        "    ├─x─▶ end (blackhole)",
        "    └─_unmatched─▶ end (see above)",
    ]
    mermaid = millrace.run("graph", "--format", "mermaid", config).stdout
    assert 'n0[/"a #34;b#34;"/]\n' in mermaid
    assert 'n1 -->|"x"| n2\n' in mermaid
    assert sorted(millrace.run("graph", "--json", config).json_lines()[-1]["inputs"]) == ["r._unmatched", "r.x"]


def test_vectors_flags_that_have_no_effect_still_take_their_values(millrace):
    flags = ["--internal-log-rate-limit", "10", "-i", "5", "--watch-config-method", "poll"]
    assert millrace.run(*flags, "-c", millrace.config(SOURCE + SINK), stdin="a\n").stdout == "a\n"
