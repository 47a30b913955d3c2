"""DataStream's files: devices, routes and targets, `millrace convert` and `millrace simulate`."""

import base64
import http.client
import json
import socket

import pytest

from support import ROOT, free_port, wait_until
from support.clickhouse import PASSWORD, USER


def send(port, text):
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(text.encode())


def wait_for_port(port):
    def is_open():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_until(is_open, "the device")


def lines_of(path):
    return sorted(path.read_text().splitlines()) if path.exists() else []


def device(name, kind, port, pipelines=(), **properties):
    properties = {"address": "127.0.0.1", "port": port} | properties
    return {"id": port, "name": name, "type": kind, "pipelines": list(pipelines), "properties": properties}


def file_target(name, **more):
    return {
        "name": name,
        "type": "file",
        "properties": {"location": "out", "name": "{{.TargetName}}.{{.Extension}}"},
    } | more


def marks(name):
    return {"name": name, "processors": [{"append": {"field": "via", "value": name}}]}


PARSE = {
    "name": "parse",
    "processors": [{"json": {"field": "message", "add_to_root": True}}, {"remove": {"field": "message"}}],
}


@pytest.mark.threaded
def test_events_go_by_every_route_that_matches_and_each_pipeline_delivers_its_own_copy(millrace):
    ports = [free_port() for _ in range(3)]
    config = {
        "devices": [
            device("edge.1", "tcp", ports[0], ["parse", {"name": "pre"}]),
            device("edge.2", "tcp", ports[1], ["parse"]),
            device("off", "tcp", ports[2]) | {"status": False},
        ],
        "pipelines": [PARSE, *map(marks, ["pre", "left", "right", "post"])],
        "routes": [
            {
                "name": "big",
                "if": "n > 1",
                "devices": [{"name": "edge*"}],
                "pipelines": ["left", "right"],
                "targets": ["a", "b"],
            },
            {"name": "a", "if": "n == 3", "devices": [ports[1], "off"], "targets": [{"name": "a"}]},
            {"name": "never", "status": False, "targets": ["a"]},
        ],
        "targets": [file_target("a"), file_target("b", pipelines=["post"])],
    }
    process = millrace.start("run", "-c", millrace.config(config))
    wait_for_port(ports[0])
    wait_for_port(ports[1])
    send(ports[0], '{"n":1}\r\n{"n":2}\nnot JSON\n')
    send(ports[1], '{"n":3}')
    wait_until(lambda: len(lines_of(millrace.folder / "out/a.json")) == 5, "the events")
    log = process.stop().stderr

    def expected(*last):
        paths = [(2, ["pre", "left"]), (2, ["pre", "right"]), (3, ["left"]), (3, ["right"])]
        return [json.dumps({"n": n, "via": [*via, *last]}, separators=(",", ":")) for n, via in paths]

    assert lines_of(millrace.folder / "out/a.json") == [*expected(), '{"n":3}']
    assert lines_of(millrace.folder / "out/b.json") == expected("post")
    assert "an event matched no route, and is dropped; 1 so far" in log
    [reject] = millrace.run("rejects", "list").json_lines()
    assert reject["event"] == {"message": "not JSON"}
    assert 'json, in the pipeline "parse"' in reject["reason"]


def test_each_kind_of_device_gives_its_input_as_message(millrace):
    udp, syslog, web, keyed = (free_port() for _ in range(4))
    (millrace.folder / "app.log").write_text("from a file\n")
    devices = [
        {"id": 1, "name": "log", "type": "file", "properties": {"path": f"{millrace.folder}/*.log"}},
        device("udp", "udp", udp),
        device("syslog", "syslog", syslog, protocol="tcp", framing="octet"),
        device("web", "http", web, url="/in", authentication={"type": "basic", "username": "u", "password": "${PW}"}),
        device(
            "keyed",
            "http",
            keyed,
            content_type="text/plain",
            authentication={"type": "header", "header": {"key": "X-Key", "value": "${PW}"}},
        ),
    ]
    config = {
        "devices": devices,
        "routes": [{"name": "all", "targets": ["out"]}],
        "targets": [{"name": "out", "type": "console"}],
    }
    secret = 'p"{{w}}$x'
    process = millrace.start("run", "-c", millrace.config(config), env={"PW": secret})

    def post(port, path, body, headers):
        wait_for_port(port)
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("POST", path, body, headers)
        status = connection.getresponse().status
        connection.close()
        return status

    login = {"Authorization": "Basic " + base64.b64encode(f"u:{secret}".encode()).decode()}
    for body in ('{\n"a": 1\n}', '[{"b": 1}, {"b": 2}]', '{"c": 1}\r\n{"c": 2}\n'):
        assert post(web, "/in", body, login) == 200
    assert post(web, "/in", "{}", {}) == 401
    assert post(keyed, "/", "plain", {"X-Key": secret}) == 200
    assert post(keyed, "/", "refused", {"X-Key": "other"}) == 401
    wait_for_port(syslog)
    send(syslog, "7 <13>a\nb")
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        wait_until(lambda: sender.sendto(b"datagram", ("127.0.0.1", udp)) and "datagram" in process.stdout, "UDP")
    process.wait_for("from a file")
    process.wait_for("<13>")
    events = process.stop().json_lines()
    assert {tuple(event) for event in events} == {("message",)}
    posted = {'{\n"a": 1\n}', '{"b": 1}', '{"b": 2}', '{"c": 1}', '{"c": 2}', "plain"}
    assert {event["message"] for event in events} == posted | {"from a file", "datagram", "<13>a\nb"}


def test_reroute_final_and_sample_decide_where_rows_land_in_clickhouse(millrace, db):
    for table in ("main", "by_x", "raw"):
        db.query(f"CREATE TABLE {table} (n UInt32, via Array(String)) ENGINE = MergeTree ORDER BY n")
    steps = [
        {"sample": {"rules": [{"filter": "n >= 100", "sampling_rate": 10}]}},
        {"reroute": {"destination": "archive", "staging": True, "if": "n == 1"}},
        {"append": {"field": "via", "value": "sort"}},
        {"reroute": {"destination": "archive", "staging": True, "if": "n == 1"}},
        {"reroute": {"destination": "archive", "clone": True, "if": "n == 5"}},
        {"fail": {"message": "no", "if": "n == 5"}},
        {"reroute": {"destination": "store", "table": "by_{{kind}}", "if": "n == 2"}},
        {"reroute": {"destination": "archive", "if": "n == 3"}},
        {"final": {"if": "n == 4"}},
    ]
    server = {
        "address": "127.0.0.1",
        "port": db.server.native_port,
        "username": USER,
        "password": "${PW}",
        "database": db.name,
    }
    port = free_port()
    config = {
        "devices": [device("in", "tcp", port, ["parse"])],
        "pipelines": [PARSE, {"name": "sort", "processors": steps}, marks("post")],
        "routes": [{"name": "all", "pipelines": ["sort"], "targets": ["store"]}],
        "targets": [
            {"name": "store", "type": "clickhouse", "pipelines": ["post"], "properties": server | {"table": "main"}},
            {"name": "archive", "type": "clickhouse", "properties": server | {"table": "raw"}},
        ],
    }
    process = millrace.start("run", "-c", millrace.config(config), env={"PW": PASSWORD})
    wait_for_port(port)
    send(port, "".join(json.dumps({"n": n, "kind": "x"}) + "\n" for n in [*range(100, 200), 1, 2, 3, 4, 5]))
    process.wait_for('fail, in the pipeline "sort"')
    process.stop()

    def rows(table):
        return db.query(f"SELECT n, via FROM {table} WHERE n < 100 ORDER BY n").splitlines()

    assert rows("main") == ["1\t['sort','post']", "4\t['sort']"]
    assert rows("by_x") == ["2\t['sort','post']"]
    assert rows("raw") == ["1\t['sort']", "3\t['sort']"]
    assert db.query("SELECT count() FROM main WHERE n >= 100") == "10"


SECRETIVE = """
devices:
  - {id: 1, name: in, type: tcp, properties: {address: 127.0.0.1, port: ${PORT}}}
pipelines:
  - name: hide
    processors:
      - gsub: {field: message, pattern: '(?P<key>\\w+)=\\d+$', replacement: '${key}=$$'}
      - set: {field: site, value: "${SITE:-here}"}
routes:
  - {name: all, pipelines: [hide], targets: [store]}
targets:
  - {name: store, type: clickhouse, properties: {address: "${HOST}", username: u, password: "${PW}", table: logs}}
"""


def test_convert_prints_a_config_that_does_the_same_and_no_secret(millrace):
    env = {"PORT": "5140", "PW": "hunter2", "HOST": "127.0.0.1", "SITE": "there"}
    original = millrace.config(SECRETIVE)
    text = millrace.run("convert", original, env=env).stdout
    assert text == millrace.run("convert", original).stdout
    assert "hunter2" not in text
    assert "clickhouse://${HOST}:9000" in text
    for config in (original, millrace.config(text, "native.yaml")):
        steps = millrace.run("simulate", "--json", "-c", config, stdin="a=1\n", env=env).json_lines()
        assert steps[-1] == {
            "sample": 1,
            "component": "store",
            "outcome": "delivered",
            "event": {"message": "a=$", "site": "there"},
        }


@pytest.mark.parametrize(
    ("host", "endpoint"),
    [
        ("embedded", "${HOST}"),
        ("https://db.example:8443", "${HOST}"),
        ("db.example:9440", "clickhouse://${HOST}"),
        ("::1", "clickhouse://[${HOST}]:9000"),
    ],
)
def test_convert_goes_by_what_the_variable_in_an_address_holds(millrace, host, endpoint):
    config = millrace.config(SECRETIVE.replace("address: 127.0.0.1", 'address: "${ON:-127.0.0.1:514}"'))
    result = millrace.run("convert", config, env={"HOST": host})
    given = {line.strip().replace("'", "").replace('"', "") for line in result.stdout.splitlines()}
    assert {f"endpoint: {endpoint}", "address: ${ON:-127.0.0.1:514}"} <= given and result.stderr == ""
    assert "taken for a host without a port" in millrace.run("convert", config).stderr


@pytest.mark.parametrize(("is_debugging", "sink_type"), [(False, "file"), (True, "blackhole")])
def test_dont_send_logs_discards_only_while_debugging_is_on(millrace, is_debugging, sink_type):
    target = file_target("out")
    target["properties"]["debug"] = {"status": is_debugging, "dont_send_logs": True}
    route = {"name": "all", "devices": [{"name": "edge"}], "targets": [{"name": "out"}]}
    config = {"devices": [device("edge", "tcp", free_port())], "targets": [target], "routes": [route]}
    assert f"type: {sink_type}\n" in millrace.run("convert", millrace.config(config)).stdout


def test_a_config_may_be_spread_over_files_saved_on_windows(millrace):
    (millrace.folder / "config").mkdir()
    parts = (ROOT / "examples/pipelines/routes.yaml").read_text().split("\n\n")
    parts.append("pipelines:\n  - {name: spare, processors: [drop]}\n")
    for i, part in enumerate(parts):
        millrace.config("\ufeff" + part.replace("\n", "\r\n"), f"config/{i}.yml")
    assert "0 warnings" in millrace.run("validate", "--no-environment", "--config-dir", "config").stdout


def test_the_sketch_in_the_introduction_loads_and_checks_its_fields(millrace):
    config = millrace.config('pipeline:\n  processors:\n   - processor-1:\n      field: foo\n      value: "A"\n')
    result = millrace.run("run", "-c", config, stdin='{"foo": ["B"]}\n{"foo": [1]}\n{}\n')
    assert result.json_lines() == [{"foo": ["B"]}]
    assert "processor-1 names no processor" in result.stderr
    assert len(millrace.run("rejects", "list").json_lines()) == 2


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("table: logs", "table: logs, field_format: asim", "field_format is not supported"),
        ("type: tcp", "type: netflow", 'the type "netflow" is not supported'),
        ("targets: [store]", "targets: [stor]", 'there is no target "stor"; did you mean "store"?'),
        ("pipelines: [scrub]", "pipelines: [scub]", 'there is no pipeline "scub"'),
        ("if: severity <= 3", "if: severity <=", "expected a value at the end"),
        ("remove: {field: syslog}", "pipeline: {name: '{{ IngestPipeline \"parse\" }}'}", "in a cycle"),
        (
            "- name: scrub",
            "- {name: a, processors: [pipeline: b]}\n  - {name: b, processors: [pipeline: a]}\n  - name: scrub",
            "in a cycle",
        ),
    ],
)
def test_what_cannot_run_is_refused_with_its_line(millrace, old, new, message):
    text = (ROOT / "examples/pipelines/routes.yaml").read_text()
    config, line = millrace.config(text.replace(old, new)), text[: text.index(old)].count("\n") + 1
    errors = millrace.run("validate", "--no-environment", config, code=78).stderr
    assert errors.startswith((f"{config}:{line}:", f"{config}:{line + 1}:"))
    assert message in errors


def test_simulate_shows_each_statement_of_a_remap_and_what_a_stateful_transform_holds_back(millrace):
    config = """
sources:
  in: {type: stdin, decoding: {codec: json}}
transforms:
  fix:
    type: remap
    inputs: [in]
    drop_on_error: true
    source: |
      . = {"text": .text}
      .n = to_int!(.text)
  sum: {type: reduce, inputs: [fix]}
sinks:
  out: {type: console, inputs: [sum], encoding: {codec: json}}
"""
    millrace.config(config)
    shown = millrace.run(
        "simulate", "--raw", "-c", "config.yaml", stdin='{"text":"1"}\n{"text":"2"}\n{"text":"x"}\n{\n'
    ).stdout
    assert "    config.yaml:11: .n = to_int!(.text)\n      + .n: 2\n" in shown
    assert 'failed: config.yaml:11:12: to_int!(.text): "x" is not an integer\n    dropped\n' in shown
    assert "Sample 4\n  in (stdin source)\n    rejected: " in shown
    assert shown.endswith('delivered: {"n":3,"text":"1"}\n')
    assert not millrace.data_dir.exists()


def test_a_loop_can_add_to_a_long_list_but_not_make_the_event_too_large(millrace):
    append = {"append": {"field": "all", "value": "{{{_ingest._value}}}{{{pad}}}"}}
    shared = {"append": {"field": "all", "value": "{{{big}}}"}}
    for step, event, count in ((append, {"pad": "!"}, 30000), (shared, {"big": "x" * 50000}, 0)):
        config = millrace.config({"pipeline": {"processors": [{"foreach": {"field": "items", "processor": step}}]}})
        items = json.dumps(event | {"items": list(range(count or 9000))})
        made = millrace.run("run", "-c", config, stdin=items + "\n").json_lines()
        assert [each["all"] for each in made] == ([[f"{n}!" for n in range(count)]] if count else [])
    assert "larger than" in millrace.run("rejects", "list").json_lines()[0]["reason"]


def test_simulate_hands_an_events_secrets_from_one_remap_to_the_next(millrace):
    transforms = {
        "keep": {"type": "remap", "inputs": ["in"], "source": 'set_secret("key", "abc")'},
        "use": {"type": "remap", "inputs": ["keep"], "source": '. = {"known": get_secret("key") == "abc"}'},
    }
    sinks = {"out": {"type": "blackhole", "inputs": ["use"]}}
    config = millrace.config({"sources": {"in": {"type": "stdin"}}, "transforms": transforms, "sinks": sinks})
    assert millrace.run("simulate", "--json", "-c", config, stdin="a\n").json_lines()[-1]["event"] == {"known": True}


def test_simulate_prints_a_samples_text_as_text_and_delivers_only_what_a_sink_takes(millrace):
    steps = {"type": "pipeline", "inputs": ["in"], "processors": [{"fail": {"message": "{{a}}"}}]}
    sink = {"type": "console", "inputs": ["in", "steps"], "encoding": {"codec": "raw_message"}}
    config = millrace.config(
        {"sources": {"in": {"type": "stdin"}}, "transforms": {"steps": steps}, "sinks": {"o": sink}}
    )
    assert "failed: x [2J" in millrace.run("simulate", "-c", config, stdin='{"a": "x\\u001b[2J"}').stdout
    metric = '{"name": "a", "kind": "absolute", "gauge": {"value": 1}}'
    assert "delivered" not in millrace.run("simulate", "-c", config, stdin=metric).stdout
