"""The http_server source, and with it the server that all sources of requests share."""

import contextlib
import gzip
import json
import random
import re
import resource
import signal
import socket
import ssl
import subprocess
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import SANITIZED, free_port, status_kib, wait_until
from support.listening import connect, listen, post, read_to_end
from support.sources import await_events, messages, printed, rejects, to_console

TEXT = {"type": "http_server"}
JSON = TEXT | {"decoding": {"codec": "json"}}


def curl(*arguments, body=b"hello"):
    command = ["curl", "-sS", "--noproxy", "*", "-w", "%{http_version} %{http_code}", "--data-binary", "@-", *arguments]
    return subprocess.run(command, input=body, capture_output=True, check=True).stdout.decode()


def request(body, headers=b""):
    return b"POST / HTTP/1.1\r\nContent-Length: %d\r\n%s\r\n%s" % (len(body), headers, body)


def test_events_get_the_path_and_the_listed_headers_and_parameters(millrace):
    options = {"path": "/in", "strict_path": False, "host_key": "peer", "response_code": 202}
    process, port = listen(
        millrace, JSON | options | {"headers": ["X-Team", "x-m-*", "Absent"], "query_parameters": ["q"]}
    )
    headers = {"x-team": "red", "X-M-One": "1", "Other": "no"}
    assert post(port, '{"q": 0}\r\n\n[{"X-Team": "own"}]', "/in/deep?q=a+b&r=2", headers) == (202, "")
    first, second = await_events(process, 2)
    common = {"path": "/in/deep", "peer": "127.0.0.1", "source_type": "http_server", "x-m-one": "1", "Absent": None}
    assert first == common | {"X-Team": "red", "q": "a b", "timestamp": first["timestamp"]}
    assert second["X-Team"] == "own"
    assert post(port, "{}", "/inside")[0] == 404
    assert post(port, "{}", "/in", method="PUT") == (405, "the method must be POST\n")


def test_a_body_is_refused_only_if_none_of_it_can_be_read(millrace):
    process, port = listen(millrace, JSON)
    status, answer = post(port, "\nnot json\nnor this")
    assert status == 400 and answer.startswith("not valid JSON")
    status, answer = post(port, 'bad 1\n{"message": "good"}\nbad 2')
    assert status == 200 and answer.startswith("2 of 3 were kept as rejects")
    assert post(port, "\ufeff" + json.dumps([{"message": "pretty"}], indent=2)) == (200, "")
    process.stop()
    assert messages(printed(process)) == ["good", "pretty"]
    assert [reject["event"]["message"] for reject in rejects(millrace)] == ["bad 1", "bad 2"]


def test_bodies_may_be_compressed_within_the_limit(millrace):
    process, port = listen(millrace, TEXT | {"max_body_bytes": 1000})
    bodies = {
        "gzip": gzip.compress(b"hello"),
        "deflate": zlib.compress(b"hello"),
        "deflate, GZIP": gzip.compress(zlib.compress(b"hello")),
        "zstd": b"\x28\xb5\x2f\xfd\x20\x05\x29\x00\x00hello",
        "snappy": b"\x05\x10hello",
    }
    for encoding, body in bodies.items():
        assert post(port, body, headers={"Content-Encoding": encoding}) == (200, "")
    assert post(port, b"x", headers={"Content-Encoding": "br"})[0] == 415
    assert post(port, b"not gzip", headers={"Content-Encoding": "gzip"})[0] == 400
    assert post(port, gzip.compress(b"x" * 1001), headers={"Content-Encoding": "gzip"})[0] == 413
    assert post(port, b"x" * 3_000_000) == (413, "the body is over 1000 B (max_body_bytes)\n")
    process.stop()
    assert messages(printed(process)) == ["hello"] * 5


def test_curl_logs_in_over_tls_in_both_versions(millrace, certificates):
    tls = {"enabled": True, "crt_file": certificates.path("server.crt"), "key_file": certificates.path("server.key")}
    process, port = listen(millrace, TEXT | {"tls": tls, "auth": {"username": "ann", "password": "se:cret"}})
    target = [f"https://localhost:{port}/", "--cacert", certificates.path("ca.crt")]
    large = b"x" * 3_000_000
    assert curl(*target, "-u", "ann:se:cret", body=large) == "1.1 200"
    assert curl(*target, "-u", "ann:se:cret", "-H", "Transfer-Encoding: chunked", body=large) == "1.1 200"
    assert curl(*target, "-u", "ann:se:cret", "--http2-prior-knowledge", body=large).endswith(" 200")
    assert curl(*target, "-u", "ann:wrong").endswith("1.1 401")
    assert curl(*target).endswith("1.1 401")
    process.stop()
    assert messages(printed(process)) == [large.decode()] * 3
    assert "cret" not in process.stderr


def test_a_renewed_certificate_is_used_without_a_restart(millrace, certificates):
    def install(name):
        pair = b"".join((certificates.folder / f"{name}.{kind}").read_bytes() for kind in ("crt", "key"))
        (millrace.folder / "new.pem").write_bytes(pair)
        (millrace.folder / "new.pem").rename(millrace.folder / "tls.pem")

    def serves(name):
        return ssl.get_server_certificate(("127.0.0.1", port)) == (certificates.folder / f"{name}.crt").read_text()

    install("stranger")
    _, port = listen(millrace, TEXT | {"tls": {"enabled": True, "crt_file": "tls.pem"}})
    assert serves("stranger")
    install("server")
    wait_until(lambda: serves("server"))


def test_a_full_spool_refuses_until_it_drains(millrace, own_db):
    own_db.query("CREATE TABLE t (message String) ORDER BY tuple()")
    port = free_port()
    sink = {"type": "clickhouse", "inputs": ["in"], "endpoint": own_db.url(), "table": "t"}
    sink |= {"request": {"retry_max_duration_secs": 0.1}}
    config = {"sources": {"in": TEXT | {"address": f"127.0.0.1:{port}"}}, "sinks": {"out": sink}}
    process = millrace.start("run", "-c", millrace.config(config | {"spool": {"max_bytes": "4MiB"}}))
    process.wait_for("listening on")
    own_db.server.kill()
    body, taken = random.Random(1).randbytes(500_000).hex(), 0
    while (answer := post(port, body)) == (200, ""):
        taken += 1
    assert taken > 0 and answer == (503, "the spool is full; try again later\n")
    own_db.server.start()
    wait_until(lambda: post(port, body)[0] == 200)
    process.stop()
    assert own_db.count("t") == taken + 1


def test_a_reload_can_give_a_port_to_another_source(millrace):
    process, port = listen(millrace, TEXT)
    with connect(port, request(b"before")) as kept_open:
        assert b"200 OK" in kept_open.recv(1000)
        sink = {"type": "console", "inputs": ["other"], "encoding": {"codec": "json"}}
        millrace.config({"sources": {"other": JSON | {"address": f"127.0.0.1:{port}"}}, "sinks": {"out": sink}})
        process.popen.send_signal(signal.SIGHUP)
        process.wait_for("other: listening on")
    assert post(port, '{"message": "after"}') == (200, "")
    assert messages(await_events(process, 2)) == ["before", "after"]


def test_after_a_reload_a_source_waits_for_its_port_while_the_rest_runs_on(millrace):
    process, port = listen(millrace, TEXT)
    config = json.loads((millrace.folder / "config.yaml").read_text())
    with socket.create_server(("127.0.0.1", 0)) as holder:
        taken = holder.getsockname()[1]
        config["sources"]["late"] = TEXT | {"address": f"127.0.0.1:{taken}"}
        config["sinks"]["out"]["inputs"].append("late")
        millrace.config(config)
        process.popen.send_signal(signal.SIGHUP)
        process.wait_for("Address already in use. It tries again")
        assert post(port, "meanwhile") == (200, "")
    wait_until(lambda: process.stderr.count("late: listening on") > 1)
    assert post(taken, "at last") == (200, "")
    assert messages(process.stop().json_lines()) == ["meanwhile", "at last"]


def test_a_login_can_be_vrl(millrace):
    _, port = listen(millrace, TEXT | {"auth": {"strategy": "custom", "source": '.headers."x-key" == "open"'}})
    assert [post(port, "a", headers={"X-Key": key})[0] for key in ("open", "shut")] == [200, 401]
    assert curl(f"http://127.0.0.1:{port}", "--http2-prior-knowledge", "-H", "X-Key: open") == "2 200"
    assert curl(f"http://127.0.0.1:{port}", "--http2", "-H", "X-Key: open") == "1.1 200"


def test_influxdb_lines_are_taken_as_telegraf_sends_them(millrace):
    options = {"path": "/api/v2/write", "response_code": 204, "auth": {"token": "t"}, "decoding": {"codec": "influxdb"}}
    process, port = listen(millrace, TEXT | options)
    headers = {"Authorization": "Token t", "Content-Encoding": "gzip"}
    for query, time in [("", b"1700000000000000000"), ("&precision=s", b"1700000000")]:
        body = gzip.compress(b"cpu,host=a idle=97.5 " + time + b"\n")
        assert post(port, body, f"/api/v2/write?bucket=b{query}", headers) == (204, "")
    metric = {"name": "cpu_idle", "kind": "absolute", "gauge": {"value": 97.5}, "tags": {"host": "a"}}
    assert await_events(process, 2) == [metric | {"timestamp": "2023-11-14T22:13:20Z"}] * 2


def test_requests_may_be_pipelined_or_come_a_byte_at_a_time(millrace):
    process, port = listen(millrace, TEXT)
    last = request(b"last", b"Connection: close\r\n")
    assert read_to_end(connect(port, request(b"one") + request(b"two") + last)).count(b"200 OK") == 3
    client = connect(port)
    for byte in last:
        client.send(bytes([byte]))
    assert b"200 OK" in read_to_end(client)
    assert messages(await_events(process, 4)) == ["one", "two", "last", "last"]


@pytest.mark.capped
def test_slow_silent_and_malformed_clients_are_told_and_hurt_no_other(millrace):
    process, port = listen(millrace, TEXT | {"timeout_secs": 0.5})
    cases = {
        b"": b"",
        b"POST / HTTP/1.1\r\nHost:": b"408 .*too slowly",
        request(b"never whole")[:-3]: b"408 .*too slowly",
        b"hello there\n": b"400 .*not HTTP/1.1",
        b"\x16\x03\x01\x02\x00\x01": b"400 .*looks like TLS",
        request(b"x", b"Transfer-Encoding: chunked\r\n"): b"400 ",
        request(b"x", b"A: " + b"a" * 100_000 + b"\r\n"): b"431 ",
        b"PRI * HTTP/2.0\r\n\r\nwrong!\r\n\r\n": b"",
    }
    clients = [connect(port, sent) for sent in cases]
    connect(port, request(b"left early")).close()
    assert post(port, "good") == (200, "")
    for client, expected in zip(clients, cases.values(), strict=True):
        assert re.search(expected, read_to_end(client), re.DOTALL)
    process.stop()
    assert sorted(messages(printed(process))) == ["good", "left early"]


def test_5000_clients_are_answered_at_once(millrace):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    process, port = listen(millrace, TEXT | {"connection_limit": 5000})
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(connect(port, request(b"%d" % number))) for number in range(5000)]
        assert all(client.recv(1000).startswith(b"HTTP/1.1 200") for client in clients)
        process.stop()
    assert len(set(messages(printed(process)))) == 5000


@pytest.mark.threaded
def test_what_was_answered_survives_kill_9(millrace, db):
    db.query("CREATE TABLE t (message String) ORDER BY message SETTINGS non_replicated_deduplication_window = 1000")
    port, answered = free_port(), []
    sink = {"type": "clickhouse", "inputs": ["in"], "endpoint": db.url(), "table": "t"}
    config = millrace.config({"sources": {"in": TEXT | {"address": f"127.0.0.1:{port}"}}, "sinks": {"out": sink}})
    process = millrace.start("run", "-c", config)
    process.wait_for("listening on")

    def send(number):
        with contextlib.suppress(OSError):
            if post(port, str(number))[0] == 200:
                answered.append(str(number))
        if len(answered) >= 200:
            process.popen.kill()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(send, range(400)))
    process.wait(code=None)
    process = millrace.start("run", "-c", config)
    process.wait_for("listening on")
    process.stop()
    stored = db.query("SELECT message FROM t").split()
    assert len(answered) >= 200 and set(answered) <= set(stored) and len(stored) == len(set(stored))


def test_a_long_array_is_taken_whole_or_refused_whole(millrace):
    process, port = listen(millrace, JSON | {"headers": ["X-Team"]})
    events = [{"n": n, "text": '"],' * 300} for n in range(2000)]
    body = json.dumps(events, indent=1)
    status, reason = post(port, json.dumps([*events, 5]))
    assert status == 400 and "item 2001 of the array: an event must be a JSON object" in reason
    assert post(port, json.dumps(events)[:-1])[0] == post(port, json.dumps(events) + "]")[0] == 400
    assert post(port, body, headers={"X-Team": "red"}) == (200, "")
    taken = await_events(process, 2000)
    assert [(e["n"], e["text"], e["X-Team"]) for e in taken] == [(*e.values(), "red") for e in events]
    assert post(port, b'[{"text":"\xff"},' + body[1:].encode()) == (200, "")
    assert await_events(process, 4001)[2000]["text"] == "\ufffd"
    process.stop()


def test_a_replayed_frame_keeps_its_requests_headers(millrace):
    source = JSON | {"headers": ["X-Team"], "framing": {"method": "newline_delimited"}}
    short = source | {"framing": source["framing"] | {"newline_delimited": {"max_length": 10}}}
    process, port = listen(millrace, short)
    assert post(port, '{"n":1}\n{"n":2,"long":true}', headers={"X-Team": "red"})[0] == 200
    process.stop()
    config = to_console(millrace, source | {"address": f"127.0.0.1:{port}"})
    event = json.loads(millrace.run("rejects", "replay", "-c", config).stdout.splitlines()[0])
    assert (event["n"], event["X-Team"], "message" in event) == (2, "red", False)


@pytest.mark.release
@pytest.mark.skipif(SANITIZED, reason="a sanitizer's own memory would be counted")
def test_the_memory_budget_holds_for_an_array_of_small_events(millrace):
    port = free_port()
    source = JSON | {"address": f"127.0.0.1:{port}"}
    sink = {"type": "blackhole", "inputs": ["in"]}
    process = millrace.start("-c", millrace.config({"sources": {"in": source}, "sinks": {"out": sink}}))
    process.wait_for("listening on")
    assert post(port, "[" + '{"id":12345,"level":"info"},' * 2_000_000 + "{}]") == (200, "")
    assert status_kib(process.pid, "VmHWM") < 256 << 10
    assert "2000001 received" in process.stop().stderr
