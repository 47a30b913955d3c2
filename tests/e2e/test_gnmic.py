"""gnmic's configs run unchanged, and fill the table that gnmic fills."""

import http.server
import itertools
import json
import threading
import time
import urllib.request

import pytest

from support import ROOT, free_port, wait_until
from support.gnmi import SYNC, Device, notification, replay
from support.gnmic_cases import CASES, RECORDED, capture_cases, clickhouse_output, digest, gnmic_config, stored_rows

EXAMPLE = ROOT / "examples/gnmic"
STREAM = {"insecure": True, "retry": "50ms", "subscriptions": {"s": {"paths": ["/a"]}}}


def count(db, table="gnmic_telemetry"):
    return db.count(table) if db.query(f"EXISTS {table}") == "1" else 0


def get(port, path="/metrics"):
    try:
        with urllib.request.urlopen(f"http://127.0.0.1:{port}{path}") as response:
            return response.read().decode()
    except OSError:
        return ""


def check_against_gnmic(millrace, db, cases):
    recorded = {name: text for name, text in json.loads(RECORDED.read_text()).items() if name in cases}
    with Device(replay({name: case.responses for name, case in cases.items()})) as device:
        process = millrace.start("run", "-c", millrace.config(gnmic_config(cases, device.address, db)))
        wait_until(lambda: count(db) >= sum(int(text.split()[0]) for text in recorded.values()), "the rows")
        process.stop()
    rows = stored_rows(db)
    for name in cases:
        assert digest(rows.get(name, [])) == recorded[name], "\n".join([name, *rows.get(name, [])])


def test_every_type_path_and_processor_gives_the_rows_that_gnmic_gave(millrace, db):
    check_against_gnmic(millrace, db, CASES)


def test_captures_from_real_devices_give_the_rows_that_gnmic_gave(millrace, db, shared):
    check_against_gnmic(millrace, db, capture_cases(shared))


def test_the_converted_config_keeps_its_variables_and_does_the_same(millrace):
    text = """
Insecure: true
username: $WHO
password: pa$s
address: ["%s"]
subscriptions:
  Ports: {paths: /a, mode: ONCE, encoding: JSON-IETF, sample-intervall: 1m30s}
processors:
  Base: {event-strings: {value-names: [".*$"], transforms: [{path-base: {apply-on: name}}]}}
  unused: {event-starlark: {source: ""}}
outputs:
  out: {type: file, file-type: stdout, format: event, event-processors: [Base]}
"""
    env = {"WHO": "admin", "GNMIC_PORT": "1"}
    with Device(replay({"a": [notification({"x/y": 1}, timestamp=10**18)]})) as device:
        original = millrace.config("\ufeff" + (text % device.address).replace("\n", "\r\n"), "gnmic.yaml")
        converted = millrace.run("convert", original).stdout
        assert "WHO" in converted and "type: gnmi" in converted
        results = [millrace.run("run", "-c", file, env=env) for file in (original, millrace.config(converted))]
    tags = {"source": device.address, "subscription-name": "ports"}
    events = [{"name": "ports", "timestamp": 10**18, "tags": tags, "values": {"y": 1}}]
    assert [result.stdout for result in results] == [json.dumps(events, indent=2) + "\n"] * 2
    assert "gnmic.yaml:7:" in results[0].stderr and "sample_interval" in results[0].stderr
    assert [(c.headers["username"], c.headers["password"], c.request.encoding) for c in device.calls] == [
        ("admin", "pa$s", 4)
    ] * 2


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ("processors: {p: {event-starlark: {source: x}}}", "starlark is not supported: millrace runs no Starlark"),
        ("processors: {p: {event-jq: {expression: x}}}", "remap"),
        ("processors: {p: {event-drop: {condition: '.a | splits(1)'}}}", 'not supported at "splits(1)"'),
        ("processors: {p: {event-drop: {tags: ['(']}}}", "processors.p.tags"),
        ("processors: {p: {event-combine: {processors: [{name: p}]}}}", "combines itself"),
        ("clustering: {cluster-name: c}", "clustering is not supported"),
        ("loader: {type: consul}", 'the loader "consul" is not supported'),
        ("timeout: soon", "expected a duration"),
    ],
)
def test_what_is_lacking_or_wrong_is_refused_by_name_and_line(millrace, more, words):
    listed = "[p]" if "processors" in more else "[]"
    text = f"{more}\ntargets: {{r1: }}\nsubscriptions: {{s: {{paths: [/a]}}}}\n"
    text += f"outputs: {{o: {{type: file, event-processors: {listed}}}}}"
    log = millrace.run("validate", millrace.config(text), code=78).stderr
    assert any(words in line and "config.yaml:1:" in line for line in log.splitlines()), log


@pytest.mark.threaded
@pytest.mark.parametrize("kind", ["file", "http"])
def test_a_loader_adds_and_removes_targets_and_leaves_the_others_alone(millrace, tmp_path, kind):
    def tick(call):
        while call.context.is_active():
            yield notification({"n": 1})
            time.sleep(0.02)

    def publish(text):
        (tmp_path / "new").write_text(text)
        (tmp_path / "new").replace(tmp_path / "targets.json")

    def targets(*names):
        return json.dumps({name: {"address": device.address, "username": name, "retry-timer": 10**9} for name in names})

    def connected():
        return sorted(call.headers["username"] for call in device.calls if call.context.is_active())

    web = http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), lambda *a: http.server.SimpleHTTPRequestHandler(*a, directory=tmp_path)
    )
    threading.Thread(target=web.serve_forever, args=[0.02], daemon=True).start()
    where = {"path": "targets.json"} if kind == "file" else {"url": f"http://127.0.0.1:{web.server_port}/targets.json"}
    with Device(tick) as device:
        publish(targets("a", "b"))
        process = millrace.start(
            "run", "-c", millrace.config(STREAM | {"loader": {"type": kind, "interval": "50ms"} | where})
        )
        wait_until(lambda: connected() == ["a", "b"])
        publish("{")
        process.wait_for("the targets stay as they are")
        publish(targets("b", "c")[:-1] + ', "bad": {"address": "x:y"}}')
        wait_until(lambda: connected() == ["b", "c"])
        assert "targets.bad.address" in process.stop().stderr and len(device.calls) == 3
    web.shutdown()
    web.server_close()


def test_rows_outlast_an_outage_and_a_stop_and_the_metrics_count_them(millrace, own_db):
    api = free_port()
    output = clickhouse_output(own_db) | {"enable-metrics": True, "batch-size": 2, "max-in-flight": 2, "num-workers": 4}
    output |= {
        "table-engine": "MergeTree()",
        "ttl": "30 years",
        "partition-by": "toYYYYMM(timestamp)",
        "recovery-wait-time": "100ms",
    }
    values = itertools.count()

    def script(call):
        yield notification({name: next(values) for name in "abc"})
        yield SYNC
        call.hold()

    with Device(script) as device:
        config = STREAM | {"targets": {"r1": {"address": device.address}}, "outputs": {"CH": output}}
        file = millrace.config(config | {"api-server": {"address": f"127.0.0.1:{api}", "enable-metrics": True}})
        own_db.server.kill()
        process = millrace.start("run", "-c", file)
        wait_until(lambda: 'gnmic_clickhouse_output_buffer_len{name="ch",table="gnmic_telemetry"} 3' in get(api))
        process.stop()
        own_db.server.start()
        process = millrace.start("run", "-c", file)
        wait_until(lambda: 'inserted_rows_total{name="ch",table="gnmic_telemetry"} 6' in get(api))
        metrics = get(api)
        process.stop()
    assert own_db.query("SELECT arraySort(groupArray(value_uint)) FROM gnmic_telemetry") == "[0,1,2,3,4,5]"
    table = own_db.query("SHOW CREATE gnmic_telemetry")
    assert "toIntervalYear(30)" in table and "PARTITION BY toYYYYMM(timestamp)" in table
    for line in (
        'gnmic_target_up{name="r1"} 1',
        'gnmic_target_connection_state{name="r1"} 3',
        'gnmic_subscribe_number_of_received_subscribe_response_messages_total{source="r1",subscription="s"} 2',
        'gnmic_clickhouse_output_received_rows_total{name="ch",table="gnmic_telemetry"} 3',
        'gnmic_clickhouse_output_insert_batch_size_sum{name="ch",table="gnmic_telemetry"} 6',
        'gnmic_clickhouse_output_dropped_rows_total{reason="enqueue_timeout",name="ch",table="gnmic_telemetry"} 0',
        "# TYPE gnmic_clickhouse_output_insert_duration_seconds histogram",
    ):
        assert line in metrics.splitlines()


def test_the_prometheus_outputs_name_and_label_as_gnmic_does(millrace):
    exporter, receiver = free_port(), free_port()
    source = {"type": "prometheus_remote_write", "address": f"127.0.0.1:{receiver}"}
    sink = {"type": "console", "inputs": ["in"], "encoding": {"codec": "json"}}
    native = millrace.config({"sources": {"in": source}, "sinks": {"out": sink}}, "receiver.yaml")
    store = millrace.start("run", "-c", native, "--data-dir", "receiver")
    outputs = {
        "pull": {
            "type": "prometheus",
            "listen": f"127.0.0.1:{exporter}",
            "metric-prefix": "net",
            "append-subscription-name": True,
        },
        "push": {
            "type": "prometheus_write",
            "url": f"http://127.0.0.1:{receiver}/",
            "interval": "50ms",
            "strings-as-labels": True,
        },
    }
    with Device(
        replay({"a": [notification({"if[name=e1]/in-octets": "12", "if[name=e1]/oper-state": "up"})]})
    ) as device:
        process = millrace.start(
            "run", "-c", millrace.config(STREAM | {"targets": {"r1": {"address": device.address}}, "outputs": outputs})
        )
        wait_until(lambda: 'net_s_if_in_octets{if_name="e1",source="r1",subscription_name="s"} 12\n' in get(exporter))
        store.wait_for("if_oper_state")
        process.stop()
    pushed = {m["name"]: (m["gauge"]["value"], m["tags"].get("oper_state")) for m in store.stop().json_lines()}
    assert pushed == {"if_in_octets": (12, None), "if_oper_state": (1, "up")}


def run_sql(db, name):
    for statement in filter(str.strip, (EXAMPLE / name).read_text().split(";")):
        db.query(statement)


def test_the_example_fills_its_views_and_a_retry_doubles_nothing_in_them(millrace, db, certificates):
    more, hour = threading.Event(), time.time_ns() // (3600 * 10**9) * 3600 * 10**9

    def script(call):
        for step in range(2):
            if call.request.subscription[0].mode == 2:
                yield notification(
                    {"statistics/in-octets": 100 + 50 * step}, "/interface[name=e1]", timestamp=hour + step
                )
            else:
                yield notification({"oper-state": ["up", "down"][step]}, "/interface[name=e1]", timestamp=hour + step)
            more.wait(60)
        call.hold()

    with Device(script, certificates) as device:
        env = {
            "GNMI_ADDRESS": device.address.replace("127.0.0.1", "localhost"),
            "GNMI_CA_FILE": certificates.path("ca.crt"),
        }
        env |= {"GNMI_USERNAME": "u", "GNMI_PASSWORD": "p", "CLICKHOUSE_DATABASE": db.name}
        env |= {"CLICKHOUSE_ADDRESS": f"127.0.0.1:{db.server.native_port}"}
        process = millrace.start("run", "-c", EXAMPLE / "gnmic.yaml", env=env)
        wait_until(lambda: count(db) == 2)
        run_sql(db, "views.sql")
        # This view fails each insert, which is then retried, though the other views may have taken it.
        db.query(
            "CREATE MATERIALIZED VIEW z ENGINE = Null"
            " AS SELECT throwIf(sleepEachRow(0.1) = 0, 'not yet') AS x FROM gnmic_telemetry"
        )
        more.set()
        process.wait_for("not yet")
        db.query("DROP VIEW z")
        wait_until(lambda: count(db) == 4 and count(db, "gnmic_flat_values") >= 2)
        process.stop()
    run_sql(db, "backfill.sql")
    run_sql(db, "backfill.sql")
    db.query("SYSTEM REFRESH VIEW iface_hourly")
    wait_until(lambda: db.query("SELECT interface, growth, samples FROM iface_hourly") == "e1\t50\t2", "the rollup")
    assert [count(db, table) for table in ("gnmic_telemetry", "v_latest_strings", "iface_counters")] == [4, 2, 2]
    assert db.query("SELECT value_string FROM path_latest_string") == "down"
    assert db.query("SELECT value_text FROM gnmic_flat_values ORDER BY 1") == "150\ndown"


@pytest.mark.parametrize(
    ("processors", "output"),
    [
        ({"now": {"event-override-ts": {"precision": "ms"}}}, {"event-processors": ["now"]}),
        ({}, {"override-timestamps": True}),
    ],
    ids=["processor", "output"],
)
def test_a_devices_time_can_be_replaced_by_the_collectors(millrace, db, processors, output):
    with Device(replay({"a": [notification({"x": 1}, timestamp=10**18)]})) as device:
        outputs = {"out": clickhouse_output(db) | output}
        config = STREAM | {"address": [device.address], "processors": processors, "outputs": outputs}
        started = int(time.time())
        process = millrace.start("run", "-c", millrace.config(config))
        wait_until(lambda: count(db), "the row")
        process.stop()
    assert started <= int(db.query("SELECT toUnixTimestamp(any(timestamp)) FROM gnmic_telemetry")) <= time.time()
