"""The gnmi source, against Google's gRPC."""

import base64
import itertools
import json
import socket
import time
import urllib.request

import grpc
import pytest
from google.protobuf.json_format import MessageToDict

from support import SANITIZED, free_port, status_kib, wait_until
from support.gnmi import SYNC, TIME, Device, Response, as_json, notification, path
from support.sources import rejects

ONCE = {"paths": ["/a"], "mode": "once"}


def sends(*responses):
    return lambda call: [*responses, SYNC]


def ticks(call):
    for count in itertools.count():
        yield notification({"n": count})
        yield from [SYNC] * (count == 0)
        time.sleep(0.05)


def config(millrace, targets, subscription=ONCE, **source):
    source = {"type": "gnmi", "targets": targets, "subscriptions": {"s": subscription}} | source
    source["defaults"] = {"insecure": True, "retry_timer_secs": 0.05} | source.get("defaults", {})
    sink = {"type": "console", "inputs": ["in"], "encoding": {"codec": "json"}}
    return millrace.config({"sources": {"in": source}, "sinks": {"out": sink}})


def collect(millrace, *responses, **source):
    with Device(sends(*responses)) as device:
        return millrace.run("run", "-c", config(millrace, {device.address: {}}, **source)).json_lines()


def values(rows):
    columns = ("value_int", "value_uint", "value_float", "value_string")
    return {row["path"]: (row["value_type"], *(row[name] for name in columns)) for row in rows}


def state(port, target):
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/api/v1/targets") as response:
        return json.load(response)[target]["subscriptions"]["s"]


def test_what_gnmic_loses_is_kept(millrace):
    old_path = {"element": ["interface[name=e1/1]", "mtu"]}
    rows = collect(
        millrace,
        notification({"c": as_json({"small": 2**53, "signed": -(2**53) - 1, "unsigned": 2**64 - 1})}),
        notification([{"path": old_path, "value": {"value": b"1500"}}]),
        notification({"before": 1, "bad": {"json_val": b'{"a":'}, "after": 2}),
        *(notification({f"t{digits}": 1}, timestamp=TIME // 10**digits) for digits in (0, 3, 6, 9)),
        notification({"zero": 1}, timestamp=0),
        notification({"negative": 1}, timestamp=-5),
    )
    by_path, stored = {row["path"]: row for row in rows}, values(rows)
    assert stored["/c/small"] == ("float", None, None, 2**53, "")
    assert stored["/c/signed"] == ("int", -(2**53) - 1, None, -(2.0**53), "")
    assert stored["/c/unsigned"] == ("uint", None, str(2**64 - 1), 2.0**64, "")
    assert (by_path["/interface/mtu"]["tags"]["interface_name"], stored["/interface/mtu"][3]) == ("e1/1", 1500)
    assert {"/before", "/after"} <= set(stored) and "/bad" not in stored
    times = [by_path[f"/t{digits}"]["timestamp"].removeprefix("2023-11-14T22:13:20") for digits in (0, 3, 6, 9)]
    assert times == [".123456789Z", ".123456Z", ".123Z", "Z"]
    assert all(by_path[name]["timestamp"] > "2025" for name in ("/zero", "/negative"))
    (reject,) = millrace.run("rejects", "list").json_lines()
    assert "sent /bad: bad JSON" in reject["reason"]


def test_damaged_protobuf_is_rejected_and_the_stream_goes_on(millrace):
    good = notification({"good": 1})
    bad_update = b"\x0a\x04\x22\x02\x0a\x7f"
    rows = collect(millrace, good[:-3], bad_update, Response(error={"message": "busy"}).SerializeToString(), good)
    assert [row["path"] for row in rows] == ["/good"]
    assert ["not valid protobuf" in r["reason"] for r in millrace.run("rejects", "list").json_lines()] == [True, True]


def test_quoted_numbers_fill_a_numeric_column_too(millrace):
    texts = {"count": "18446744073709551615", "loss": "-3", "power": "-2.50", "serial": "007", "ip": "1.2.3.4"}
    assert values(collect(millrace, notification(texts), quoted_numbers=True)) == {
        "/count": ("string", None, texts["count"], None, texts["count"]),
        "/loss": ("string", -3, None, None, "-3"),
        "/power": ("string", None, None, -2.5, "-2.50"),
        "/serial": ("string", None, None, None, "007"),
        "/ip": ("string", None, None, None, "1.2.3.4"),
    }


def test_a_remembered_tag_follows_changes_and_is_cleared_by_deletes(millrace):
    counters = notification({f"if[name={name}]/octets": 1 for name in "abc"})
    rows = collect(
        millrace,
        notification({f"if[name={name}]/alias": name.upper() for name in "abc"}),
        counters,
        notification({"if[name=a]/alias": "new"}, deletes=["if[name=b]", "if[name=c]/other"]),
        counters,
        notification(deletes=["if"]),
        counters,
        processors={"p": {"value_tag_v2": {"rules": [{"value_name": "/if/alias", "tag_name": "alias"}]}}},
        event_processors=["p"],
    )
    aliases = [row["tags"].get("alias") for row in rows if row["path"] == "/if/octets"]
    assert aliases == ["A", "B", "C", "new", None, "C", None, None, None]


def test_events_go_through_vrl(millrace):
    with Device(sends(notification({"if[name=e1]/in": 5}))) as device:
        source = {"type": "gnmi", "format": "events", "targets": {device.address: {"insecure": True}}}
        remap = {"type": "remap", "inputs": ["in"], "source": '. = {"port": .tags.if_name, "in": .values."/if/in"}'}
        sink = {"type": "console", "inputs": ["vrl"], "encoding": {"codec": "json"}}
        graph = {"sources": {"in": source | {"subscriptions": {"s": ONCE}}}, "transforms": {"vrl": remap}}
        assert millrace.run("run", "-c", millrace.config(graph | {"sinks": {"out": sink}})).json_lines() == [
            {"in": 5, "port": "e1"}
        ]


def test_the_request_says_what_the_config_does(millrace):
    groups = [
        {
            "paths": [r"o:/a[k=x/\]]/m:b"],
            "stream_mode": "sample",
            "sample_interval_secs": 10,
            "heartbeat_interval_secs": 9,
        },
        {"paths": ["m:c"], "stream_mode": "on_change", "sample_interval_secs": 1, "heartbeat_interval_secs": 60},
        {"paths": ["/"], "suppress_redundant": True},
    ]
    subscription = {"stream_subscriptions": groups, "prefix": "/p", "set_target": True, "qos": 20, "models": ["m"]}
    subscription |= {"updates_only": True, "depth": 2, "history": {"snapshot": "1970-01-01T00:00:01Z"}}
    with Device(ticks) as device:
        target = {
            "address": device.address,
            "encoding": "json_ietf",
            "username": "u",
            "password": "p w",
            "metadata": {"X-A": "b"},
        }
        process = millrace.start("run", "-c", config(millrace, {"r1": target}, subscription))
        process.wait_for("value_uint")
        assert "p w" not in process.stop().stderr
    call = device.calls[0]
    assert {"username": "u", "password": "p w", "x-a": "b"}.items() <= call.headers.items()
    first = {"origin": "o", "elem": [{"name": "a", "key": {"k": "x/]"}}, {"name": "m:b"}]}
    assert MessageToDict(call.request, preserving_proto_field_name=True) == {
        "prefix": {"elem": [{"name": "p"}], "target": "r1"},
        "subscription": [
            {"path": first, "mode": 2, "sample_interval": "10000000000"},
            {"path": {"elem": [{"name": "m:c"}]}, "mode": 1, "heartbeat_interval": "60000000000"},
            {"path": {}, "suppress_redundant": True},
        ],
        "qos": {"number": 20},
        "use_models": [{"name": "m"}],
        "encoding": 4,
        "updates_only": True,
    }
    assert (call.extensions[0].history.snapshot_time, call.extensions[1].depth.number) == (10**9, 2)


def test_a_poll_is_repeated(millrace):
    def answer_polls(call):
        yield SYNC
        for count, request in enumerate(call.later_requests):
            yield from (notification({f"poll{count}": request.HasField("poll")}), SYNC)

    with Device(answer_polls) as device:
        subscription = {"paths": ["/a"], "mode": "poll", "sample_interval_secs": 0.02}
        process = millrace.start("run", "-c", config(millrace, {device.address: {"gzip": True}}, subscription))
        process.wait_for("/poll3")
        assert all(row["value_bool"] for row in process.stop().json_lines())
    assert [call.request.mode for call in device.calls] == [2]


@pytest.mark.threaded
def test_each_target_is_reached_by_its_own_means_and_a_bad_one_harms_no_other(millrace, certificates, tmp_path):
    ca, api = {"tls_ca": certificates.path("ca.crt")}, free_port()
    identity = {"tls_cert": certificates.path("client.crt"), "tls_key": certificates.path("client.key")}
    with (
        Device(ticks, certificates) as secure,
        Device(ticks, certificates, demands_certificate=True, gzip=True) as mutual,
        Device(ticks, address=f"unix://{tmp_path}/gnmi") as local,
        Device(lambda call: call.context.abort(grpc.StatusCode.UNAUTHENTICATED, "who?")) as refusing,
        socket.create_server(("127.0.0.1", 0)) as mute,
    ):
        named = {"tls_server_name": "localhost"}
        good = {
            "verified": {"address": secure.address, "token": "t0", "tls_version": "1.2"} | ca | named,
            "unverified": {"address": f"127.0.0.1:{free_port()},{secure.address}", "skip_verify": True},
            "mutual": {"address": mutual.address} | ca | identity | named,
            "unix": {
                "address": local.address,
                "insecure": True,
                "auth_scheme": "Basic",
                "username": "a",
                "password": "b",
            },
        }
        bad = {
            "IP address mismatch": {"address": secure.address} | ca,
            "the server's certificate": {"address": secure.address, "tls_ca": certificates.path("stranger.crt")}
            | named,
            "client certificate": {"address": mutual.address} | ca | named,
            "may want TLS": {"address": secure.address, "insecure": True},
            "UNAUTHENTICATED: who?": {"address": refusing.address, "insecure": True},
            "Connection refused": {"address": f"127.0.0.1:{free_port()}"},
            "says nothing": {"address": f"127.0.0.1:{mute.getsockname()[1]}", "insecure": True, "timeout_secs": 0.3},
        }
        defaults = {"insecure": False, "retry_timer_secs": 60}
        file = config(millrace, good | bad, {"paths": ["/a"]}, defaults=defaults, api={"address": f"127.0.0.1:{api}"})
        process = millrace.start("run", "-c", file)
        for name in good:
            process.wait_for(f'"source":"{name}"')
            wait_until(lambda name=name: state(api, name)["state"] == "synced")
        for name in bad:
            assert name in wait_until(lambda name=name: state(api, name)["last_error"])
        assert state(api, "mutual")["data_age_secs"] >= 0 and state(api, "may want TLS")["data_age_secs"] is None
        process.stop()
    assert {call.headers.get("authorization") for call in secure.calls + local.calls} == {
        "Bearer t0",
        "Basic YTpi",
        None,
    }


def test_it_subscribes_again_after_any_end_and_after_silence(millrace):
    def falter(call):
        attempt = len(device.calls)
        yield notification({f"attempt{attempt}": 1})
        if attempt == 2:
            call.context.abort(grpc.StatusCode.CANCELLED, "")
        if attempt == 3:
            yield notification({"large": "x" * 2000})
        if attempt > 2:
            call.hold()

    subscription = {"paths": ["/a"], "stream_mode": "sample", "silence_timeout_secs": 0.5}
    with Device(falter) as device:
        process = millrace.start("run", "-c", config(millrace, {device.address: {}}, subscription, max_msg_size=1000))
        process.wait_for("/attempt5")
    with Device(sends(notification({"rebooted": 1})), address=device.address):
        process.wait_for("/rebooted")
    log = process.stop().stderr
    assert all(words in log for words in ("with OK", "with CANCELLED", "above the limit", "silent for 0.5 s"))


def test_a_once_that_is_refused_fails_the_run_but_not_the_other_targets(millrace):
    with (
        Device(sends(notification({"a": 1}))) as good,
        Device(lambda call: call.context.abort(grpc.StatusCode.NOT_FOUND, "no a")) as bad,
    ):
        result = millrace.run("run", "-c", config(millrace, {good.address: {}, bad.address: {}}), code=1)
    assert len(result.json_lines()) == 1 and "NOT_FOUND: no a" in result.stderr


@pytest.mark.parametrize("gzip", [False, True])
def test_messages_larger_than_the_memory_for_them_arrive_whole(millrace, gzip):
    """The prefix comes last, as protobuf allows."""
    updates = Response.FromString(notification({f"v[i={i}]": str(i) * 2000 for i in range(1500)})).update
    tree = as_json({str(i): i for i in range(15000)})
    body = updates.SerializeToString() + type(updates)(prefix=path("/p")).SerializeToString()
    length = bytes([len(body) & 127 | 128, len(body) >> 7 & 127 | 128, len(body) >> 14 & 127 | 128, len(body) >> 21])
    with Device(sends(b"\x0a" + length + body, notification({"tree": tree})), gzip=gzip) as device:
        rows = millrace.run("run", "-c", with_memory(millrace, device, "32MiB")).json_lines()
    assert [(r["path"], r["value_string"]) for r in rows[:1500]] == [("/p/v", str(i) * 2000) for i in range(1500)]
    assert sorted(row["value_float"] for row in rows[1500:]) == list(range(15000))


def with_memory(millrace, device, memory, **source):
    file = config(millrace, {device.address: {}}, **source)
    file.write_text(json.dumps(json.loads(file.read_text()) | {"memory_bytes": memory}))
    return file


def leaves(name, value):
    if isinstance(value, dict):
        return {k: v for key, item in value.items() for k, v in leaves(f"{name}/{key}", item).items()}
    if isinstance(value, list) and value != [None]:
        return {k: v for i, item in enumerate(value) for k, v in leaves(f"{name}.{i}", item).items()}
    return {name: True if value in (None, [None]) else value}


@pytest.mark.parametrize("form", ["rows", "events"])
def test_a_large_json_object_gives_the_leaves_that_a_small_one_would(millrace, form):
    ports = [{"n": n, 'odd"], {é': "\\" * (n % 3) + "p" * 200, "up": [None], "none": {}} for n in range(3000)]
    tree = {"": {"ports": ports, "grid": [[1] * 3000, ["s" * 100_000]]}, "z": ports[:2000]}
    text = json.dumps(tree, indent=1).encode()
    with Device(sends(notification({"a": 1, "t[k=v]": {"json_val": text}, "b": 2}, prefix="/p"))) as device:
        logs = millrace.run("run", "-c", with_memory(millrace, device, "32MiB", format=form)).json_lines()
    if form == "rows":
        got = [(row["path"], row[f"value_{row['value_type']}"]) for row in logs]
    else:
        got = [pair for event in logs for pair in event["values"].items()]
    assert sorted(got) == sorted(({"/p/a": 1, "/p/b": 2} | leaves("/p/t", tree)).items())
    assert [log["tags"].get("t_k") for log in logs] == [None, *["v"] * (len(logs) - 2), None]


@pytest.mark.capped
def test_a_value_past_its_limit_is_rejected_in_pieces_and_its_neighbours_are_kept(millrace):
    long = "x" * 2_200_000
    updates = {
        "string": long,
        "between": 1,
        "array": as_json([0] * 66_000),
        "leaf": as_json({"kept": 1, "long": long}),
        "cut": {"json_val": b'{"pad":"%s","kept":1,"number":12' % (b"p" * 70_000)},
    }
    with Device(sends(notification(updates, prefix="/p"))) as device:
        rows = millrace.run("run", "-c", with_memory(millrace, device, "32MiB"), code=None).json_lines()
    assert [row["path"] for row in rows] == ["/p/between", "/p/leaf/kept", "/p/cut/pad", "/p/cut/kept"]
    kept = {}
    for reject in rejects(millrace):
        assert "more than 2.0 MiB or 65536 items" in reject["reason"]
        kept.setdefault(reject["reason"].split('"')[1], []).append(base64.b64decode(reject["event"]["protobuf"]))
    assert {name: len(pieces) for name, pieces in kept.items()} == {
        "/p/string": 3, "/p/array": 1, "/p/leaf": 3, "/p/cut": 1
    }  # fmt: skip
    assert b"".join(kept["/p/leaf"]) == f', "long": "{long}"}}'.encode()
    assert kept["/p/cut"] == [b',"number":12']


@pytest.mark.release
@pytest.mark.skipif(SANITIZED, reason="a sanitizer's own memory would be counted")
@pytest.mark.parametrize(
    "make_value",
    [
        pytest.param(lambda: b'{"l":[%s0]}' % (b'{"name":"%s","n":1},' % (b"p" * 200) * 700_000), id="a list"),
        pytest.param(lambda: b'{"l":[%s0]}' % (b"0," * 3_000_000), id="dense"),
        pytest.param(lambda: b"[%s0]" % (b'{"a":"%s"},' % (b"p" * 22) * 520_000), id="the largest array"),
        pytest.param(lambda: b'"%s"' % (b"x" * 150_000_000), id="rejected"),
    ],
)
def test_the_memory_budget_holds_for_one_huge_json_value(millrace, make_value):
    def script(call):
        yield from [notification({"v": {"json_val": make_value()}}), notification({"last": 1}), SYNC]
        call.hold()

    with Device(script) as device:
        source = {"type": "gnmi", "targets": {device.address: {"insecure": True}}}
        source["subscriptions"] = {"s": {"paths": ["/a"]}}
        last = {"type": "filter", "inputs": ["in"], "condition": '.path == "/last"'}
        sinks = {
            "all": {"type": "clickhouse", "inputs": ["in"], "endpoint": f"127.0.0.1:{free_port()}", "table": "t"},
            "out": {"type": "console", "inputs": ["last"], "encoding": {"codec": "json"}},
        }
        file = millrace.config({"sources": {"in": source}, "transforms": {"last": last}, "sinks": sinks})
        process = millrace.start("-c", file)
        process.wait_for('"/last"')
        assert status_kib(process.pid, "VmHWM") < 256 << 10
        process.kill()


def test_an_event_keeps_the_digits_of_a_large_counter_in_a_list(millrace):
    events = collect(millrace, notification({"a": [1, 2**64 - 1], "b": as_json([2**64 - 1])}), format="events")
    assert [event["values"] for event in events] == [{"/a": [1, str(2**64 - 1)]}, {"/b": [str(2**64 - 1)]}]
