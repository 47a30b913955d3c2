"""The kafka source and sink. The last tests need a real broker, and run on request: see docs/kafka.md."""

import json

import pytest

from support import wait_until
from support.gnmi import Device, notification, replay
from support.kafka import JARS, PASSWORD, USER, Broker, MockCluster
from support.sinks import IDS, await_rows, clickhouse_sink, holds_each_once, ids, json_into, lines, waiting_rows
from support.sources import await_events, messages, printed, rejects, to_console

TOO_LARGE, OFFSET_METADATA_TOO_LARGE = 10, 12


@pytest.fixture
def kafka():
    with MockCluster() as cluster:
        cluster.create("t")
        yield cluster


def source(kafka, **options):
    common = {"type": "kafka", "bootstrap_servers": kafka.address, "topics": ["t"], "group_id": "g"}
    return common | {"auto_offset_reset": "earliest", "session_timeout_ms": 3000} | options


def sink(kafka, **options):
    common = {"type": "kafka", "inputs": ["parse"], "bootstrap_servers": kafka.address, "topic": "t"}
    return {"out": common | {"encoding": {"codec": "json"}} | options}


def into_table(millrace, kafka, db, **options):
    db.query(f"CREATE TABLE t {IDS}")
    wait_until(lambda: int(db.query("SELECT uptime()")) > 1)
    reader = source(kafka, decoding={"codec": "json"}, **options)
    return millrace.config({"sources": {"parse": reader}, "sinks": {"out": clickhouse_sink(db.url())}})


def test_a_record_gives_vectors_fields_and_a_bad_one_is_a_reject(millrace, kafka):
    kafka.produce("t", 'k1|{"a":1,"topic":"mine"}\nk2|{oops\nk3|\n', "-p", 2, "-K", "|", "-Z", "-H", "h=v")
    kafka.produce("t", '[{"a":2},{"a":3}]\n', "-p", 2)
    config = to_console(millrace, source(kafka, decoding={"codec": "json"}))
    process = millrace.start("-c", config)
    events = await_events(process, 3)
    process.stop()
    assert all(event.pop("timestamp").startswith("20") for event in events)
    common = {"source_type": "kafka", "topic": "t", "partition": 2}
    assert events == [
        common | {"a": 1, "offset": 0, "message_key": "k1", "headers": {"h": "v"}},
        common | {"a": 2, "offset": 3, "message_key": None, "headers": {}},
        common | {"a": 3, "offset": 3, "message_key": None, "headers": {}},
    ]
    [reject] = rejects(millrace)
    assert (reject["event"]["message"], reject["event"]["offset"]) == ("{oops", 1)


def test_an_empty_value_is_an_event_and_a_null_one_is_not(millrace, kafka):
    kafka.produce("t", "null|\n", "-p", 0, "-K", "|", "-Z")
    kafka.produce("t", "empty|\n", "-p", 0, "-K", "|")
    process = millrace.start("-c", to_console(millrace, source(kafka)))
    [event] = await_events(process, 1)
    process.stop()
    assert (event["message_key"], event["message"]) == ("empty", "")


def test_a_restart_after_a_kill_doubles_nothing_though_the_group_was_told_nothing(millrace, kafka, db):
    kafka.answer_next(kafka.OFFSET_COMMIT, *[OFFSET_METADATA_TOO_LARGE] * 1000)
    config = into_table(millrace, kafka, db)
    kafka.produce("t", ids(0, 30_000))
    process = millrace.start("-c", config)
    await_rows(db, "t", 1)
    process.kill()
    kafka.produce("t", ids(30_000, 40_000))
    process = millrace.start("-c", config)
    wait_until(lambda: db.query("SELECT uniqExact(id) FROM t") == "40000", timeout=60)
    process.stop()
    assert holds_each_once(db, "t", 40_000)


def test_a_position_does_not_count_in_another_cluster(millrace, kafka):
    with MockCluster() as other:
        other.create("t")
        for cluster, word in ((kafka, "first"), (other, "second")):
            cluster.produce("t", f"{word}\n" * 3, "-p", 0)
            config = to_console(millrace, source(cluster, commit_interval_ms=3_600_000))
            process = millrace.start("-c", config)
            wait_until(lambda process=process, word=word: messages(printed(process)).count(word) == 3)
            process.kill()


def test_members_share_the_partitions_and_go_on_from_where_one_stopped(millrace, kafka, db):
    config = into_table(millrace, kafka, db, commit_interval_ms=600_000)
    kafka.produce("t", ids(0, 1000))
    first = millrace.start("-c", config)
    await_rows(db, "t", 1000)
    first.stop()
    others = [millrace.start("-c", config, "--data-dir", name) for name in "bc"]
    wait_until(lambda: all("reading 2 partitions" in process.stderr for process in others), timeout=60)
    kafka.produce("t", ids(1000, 2000))
    await_rows(db, "t", 2000)
    for process in others:
        process.stop()
    assert holds_each_once(db, "t", 2000)


def test_a_new_group_starts_at_the_end_and_its_next_member_starts_there_too(millrace, kafka):
    kafka.produce("t", "old\n")
    config = to_console(millrace, source(kafka, auto_offset_reset="largest", commit_interval_ms=600_000))
    process = millrace.start("-c", config)
    process.wait_for("reading 4 partitions")
    process.kill()
    kafka.produce("t", "new\n")
    process = millrace.start("-c", config, "--data-dir", "second")
    process.wait_for('"new"', 60)
    assert [event["message"] for event in process.stop().json_lines()] == ["new"]


def test_a_dry_run_commits_nothing(millrace, kafka):
    kafka.produce("t", "kept\n")
    config = to_console(millrace, source(kafka, librdkafka_options={"group.instance.id": "me"}, commit_interval_ms=10))
    assert "kept" in millrace.run("-c", config, "--dry-run", "--dry-run-secs", 8).stdout
    millrace.start("-c", config).wait_for('"kept"')


def test_the_sink_writes_key_headers_and_time_to_the_events_topic(millrace, kafka):
    options = {"topic": "logs-{{ app }}", "key_field": "user", "headers_key": "h", "compression": "zstd"}
    config = json_into(millrace, sink(kafka, **options), ".timestamp = t'2026-01-02T03:04:05.678Z'")
    events = [{"app": "a", "user": 7, "h": {"x": "y"}}, {"app": "b"}, {"app": "no good"}, {}]
    millrace.run("-c", config, stdin=lines(events))
    [a], [b] = kafka.records("logs-a"), kafka.records("logs-b")
    assert (a["key"], a["headers"], a["ts"]) == ("7", ["x", "y"], 1767323045678)
    assert b["key"] is None and json.loads(b["payload"]) == {"app": "b", "timestamp": "2026-01-02T03:04:05.678Z"}
    assert [reject["event"].get("app") for reject in rejects(millrace)] == ["no good", None]


def test_only_the_record_that_is_too_large_is_rejected(millrace, kafka):
    kafka.answer_next(kafka.PRODUCE, TOO_LARGE)
    config = json_into(millrace, sink(kafka, librdkafka_options={"message.max.bytes": "10000"}))
    millrace.run("-c", config, stdin=ids(0, 100) + lines([{"id": "x" * 20_000}]) + ids(100, 200))
    assert sorted(json.loads(record["payload"])["id"] for record in kafka.records("t")) == list(range(200))
    assert [len(reject["event"]["id"]) for reject in rejects(millrace)] == [20_000]


def test_records_wait_in_the_spool_while_the_broker_is_down(millrace, kafka):
    kafka.switch(on=False)
    config = json_into(millrace, sink(kafka))
    process = millrace.start("-c", config, "--graceful-shutdown-limit-secs", 1)
    process.send(ids(0, 1000))
    process.wait_for("Connection refused")
    wait_until(lambda: waiting_rows(millrace) == 1000)
    process.stop()
    kafka.switch(on=True)
    millrace.run("-c", config)
    assert sorted(json.loads(record["payload"])["id"] for record in kafka.records("t")) == list(range(1000))


def test_the_source_reports_its_lag_and_stops_while_the_broker_is_down(millrace, kafka):
    kafka.produce("t", "one\n", "-p", 1)
    own = {"type": "internal_metrics", "scrape_interval_secs": 0.1}
    reader = source(kafka, metrics={"topic_lag_metric": True}, commit_interval_ms=100)
    console = {"type": "console", "inputs": ["in", "own"], "encoding": {"codec": "json"}}
    process = millrace.start("-c", millrace.config({"sources": {"in": reader, "own": own}, "sinks": {"out": console}}))
    process.wait_for('"one"')
    process.wait_for("kafka_consumer_lag")
    kafka.switch(on=False)
    process.stop(timeout=30)


def test_gnmics_kafka_output_names_topics_and_keys_as_gnmic_does(millrace, kafka):
    output = {"type": "kafka", "address": kafka.address, "topic-prefix": "net", "insert-key": True, "timeout": "5s"}
    with Device(replay({"a": [notification({"x": "12"})]})) as device:
        config = {"insecure": True, "subscriptions": {"s": {"paths": ["/a"]}}, "outputs": {"k": output}}
        process = millrace.start("-c", millrace.config(config | {"targets": {"r1:57400": {"address": device.address}}}))
        kafka.create("net_s_r1_57400")
        [record] = wait_until(lambda: kafka.records("net_s_r1_57400"))
        process.stop()
    [event] = json.loads(record["payload"])
    assert (record["key"], event["name"], list(event["values"].values())) == ("r1:57400:::s", "s", ["12"])


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"librdkafka_options": {"fetch.speed": "1"}}, 'No such configuration property: "fetch.speed"'),
        ({"topics": ["a b"]}, '"a b" is not a topic\'s name'),
        ({"sasl": {"username": "u", "password": "p"}}, "sasl.enabled is not"),
        ({"tls": {"enabled": True, "ca_file": "absent.pem"}}, "tls: ca_file"),
    ],
)
def test_a_mistake_is_named_at_load(millrace, kafka, options, complaint):
    assert complaint in millrace.run("-c", to_console(millrace, source(kafka, **options)), code=78).stderr


@pytest.fixture(scope="module")
def broker(tmp_path_factory, certificates):
    if not JARS:
        pytest.skip("MILLRACE_KAFKA_JARS is not set")
    with Broker(tmp_path_factory.mktemp("kafka") / "broker", certificates, message_max_bytes=100_000) as started:
        yield started


def secured(broker, certificates, host="localhost", password=PASSWORD, ca="ca.crt"):
    return {
        "bootstrap_servers": f"{host}:{broker.secure_port}",
        "sasl": {"enabled": True, "mechanism": "PLAIN", "username": USER, "password": password},
        "tls": {"enabled": True, "ca_file": certificates.path(ca)},
    }


def test_a_real_broker_takes_sasl_and_tls_and_refuses_only_the_large_record(millrace, broker, certificates):
    login = secured(broker, certificates)
    text = ids(0, 50_000) + lines([{"id": "x" * 100_000}]) + ids(50_000, 100_000)
    millrace.run("-c", json_into(millrace, sink(broker, **login)), stdin=text, timeout=200)
    assert len(rejects(millrace)) == 1
    properties = {"partition.assignment.strategy": "cooperative-sticky", "group.instance.id": "me"}
    more = {"librdkafka_options": properties, "consumers": 2}
    process = millrace.start("-c", to_console(millrace, source(broker, decoding={"codec": "json"}, **login, **more)))
    wait_until(lambda: process.stdout.count("\n") >= 100_000, timeout=200)
    assert "fenced" not in process.stop().stderr
    assert sorted(event["id"] for event in printed(process)) == list(range(100_000))


@pytest.mark.parametrize(
    ("wrong", "complaint"),
    [
        ({"password": "guess-work"}, "Authentication failed"),
        ({"ca": "stranger.crt"}, "certificate verify failed"),
        ({"host": "127.0.0.1"}, "certificate verify failed"),
    ],
)
def test_a_real_broker_that_is_not_trusted_or_refuses_the_login_is_named(
    millrace, broker, certificates, wrong, complaint
):
    process = millrace.start("-c", to_console(millrace, source(broker, **secured(broker, certificates, **wrong))))
    process.wait_for(complaint)
    assert "guess-work" not in process.stop().stderr
