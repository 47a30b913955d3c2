"""The sources that answer no sender: socket, syslog and statsd."""

import contextlib
import random
import resource
import signal
import socket
import ssl
import subprocess

import pytest

from support import free_port, wait_until
from support.listening import connect, listen, read_to_end
from support.sources import await_events, messages, printed, rejects, to_console

TCP = {"type": "socket", "mode": "tcp"}


def send_datagrams(port, *datagrams):
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        for datagram in datagrams:
            client.sendto(datagram, ("127.0.0.1", port))


@pytest.mark.threaded
def test_lines_of_many_clients_keep_their_order_however_they_are_cut(millrace):
    process, port = listen(millrace, TCP)
    chance = random.Random(1)
    clients = [connect(port) for _ in range(8)]
    lines = {c.getsockname()[1]: [f"{i} {'x' * chance.choice([0, 9, 200, 9000])}" for i in range(100)] for c in clients}
    unsent = {client: "\r\n".join(lines[client.getsockname()[1]]).encode() for client in clients}
    while unsent:
        client, size = chance.choice(list(unsent)), chance.choice([1, 7, 500, 5000])
        client.sendall(unsent[client][:size])
        unsent[client] = unsent[client][size:]
        if not unsent[client]:
            del unsent[client]
            client.close()
    events = await_events(process, 800)
    assert {p: [e["message"] for e in events if e["port"] == p] for p in lines} == lines
    assert events[0].keys() == {"message", "host", "port", "source_type", "timestamp"}
    assert (events[0]["host"], events[0]["source_type"]) == ("127.0.0.1", "socket")
    process.stop()


def test_a_datagram_is_one_frame(millrace):
    process, port = listen(millrace, {"type": "socket", "mode": "udp", "port_key": "", "host_key": "peer"})
    send_datagrams(port, b"one\ntwo", b"x" * 60000)
    events = await_events(process, 2)
    assert messages(events) == ["one\ntwo", "x" * 60000]
    assert events[0]["peer"] == "127.0.0.1" and "port" not in events[0]


@pytest.mark.parametrize(("mode", "kind"), [("unix_stream", socket.SOCK_STREAM), ("unix_datagram", socket.SOCK_DGRAM)])
def test_a_unix_socket_replaces_one_that_a_crash_left(millrace, mode, kind):
    path = millrace.folder / "s"
    source = {"type": "socket", "mode": mode, "path": "s", "socket_file_mode": 0o640, "decoding": {"codec": "json"}}
    listen(millrace, source)[0].kill()
    process, _ = listen(millrace, source)
    assert path.stat().st_mode & 0o777 == 0o640
    with socket.socket(socket.AF_UNIX, kind) as client, contextlib.chdir(millrace.folder):
        client.connect("s")
        client.send(b'{"a": 1}\n')
    assert [(event["a"], event["host"]) for event in await_events(process, 1)] == [(1, "(unnamed)")]
    process.stop()
    assert not path.exists()


def test_a_stop_takes_what_was_sent_and_keeps_half_a_line_as_a_reject(millrace):
    process, port = listen(millrace, TCP)
    process.popen.send_signal(signal.SIGSTOP)
    with connect(port, b"whole\n" * 1000 + b"half"), connect(port):
        process.popen.send_signal(signal.SIGTERM)
        process.stop(signal.SIGCONT)
    assert messages(printed(process)) == ["whole"] * 1000
    assert [reject["event"]["message"] for reject in rejects(millrace)] == ["half"]


def test_an_endless_line_becomes_rejects_and_the_next_is_read(millrace):
    process, port = listen(millrace, TCP | {"max_length": 100})
    connect(port, b"x" * 3_000_000 + b"\nafter\n").close()
    assert messages(await_events(process, 1)) == ["after"]
    process.stop()
    assert sum(len(reject["event"]["message"]) for reject in rejects(millrace)) == 3_000_000


def test_5000_connections_are_held(millrace):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    process, port = listen(millrace, TCP | {"connection_limit": 5000})
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(connect(port, b"from ")) for _ in range(5000)]
        for number, client in enumerate(clients):
            client.sendall(b"%d\n" % number)
        assert sorted(messages(await_events(process, 5000))) == sorted(f"from {number}" for number in range(5000))
        process.stop()


@pytest.mark.capped
def test_clients_that_are_silent_surplus_or_foreign_are_turned_away(millrace):
    process, port = listen(millrace, TCP | {"idle_timeout_secs": 0.1, "permit_origin": ["127.0.0.0/31"]})
    assert read_to_end(connect(port)) == b""
    process.wait_for("idle_timeout_secs")
    with pytest.raises(ConnectionError):
        read_to_end(socket.create_connection(("127.0.0.1", port), 30, ("127.0.0.2", 0)))
    process.stop()

    process, port = listen(millrace, TCP | {"connection_limit": 1})
    with connect(port) as first:
        with pytest.raises(ConnectionError):
            read_to_end(connect(port))
        first.sendall(b"still here\n")
        assert messages(await_events(process, 1)) == ["still here"]
    assert "connection_limit" in process.stderr


def test_tls_takes_only_clients_with_a_certificate(millrace, certificates):
    files = {f"{kind}_file": certificates.path(f"server.{kind}") for kind in ("crt", "key")}
    tls = files | {"enabled": True, "verify_certificate": True, "ca_file": certificates.path("ca.crt")}
    process, port = listen(millrace, TCP | {"tls": tls})

    def send(name, text):
        context = ssl.create_default_context(cafile=certificates.path("ca.crt"))
        if name:
            context.load_cert_chain(certificates.path(f"{name}.crt"), certificates.path(f"{name}.key"))
        with contextlib.suppress(OSError), context.wrap_socket(connect(port), server_hostname="localhost") as client:
            client.sendall(text)

    with connect(port):  # which never starts its handshake
        read_to_end(connect(port, b"plain text\n"))
        send(None, b"anonymous\n")
        send("stranger", b"stranger\n")
        send("client", b"known\n" * 50000)
        await_events(process, 50000)
        process.stop()
    assert set(messages(printed(process))) == {"known"}
    assert "TLS: wrong version number" in process.stderr


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        (TCP, "address: is required"),
        (TCP | {"address": "9000"}, "is not HOST:PORT"),
        (TCP | {"address": "127.0.0.1:1", "permit_origin": ["10.0.0.0/33"]}, "permit_origin"),
        (TCP | {"address": "127.0.0.1:1", "tls": {"crt_file": "x"}}, "`enabled` is not"),
        ({"type": "syslog", "mode": "unix"}, "path: is required"),
    ],
)
def test_a_wrong_option_is_named(millrace, source, complaint):
    assert complaint in millrace.run("validate", to_console(millrace, source), code=78).stderr


def test_a_port_in_use_stops_the_start(millrace):
    with socket.create_server(("127.0.0.1", port := free_port())):
        config = to_console(millrace, TCP | {"address": f"127.0.0.1:{port}"})
        assert f"127.0.0.1:{port}: Address already in use" in millrace.run("run", "-c", config, code=1).stderr


@pytest.mark.parametrize("mode", ["tcp", "udp"])
def test_logger_sends_syslog_in_both_forms(millrace, mode):
    process, port = listen(millrace, {"type": "syslog", "mode": mode})
    logger = ["logger", f"--{mode}", "-n", "127.0.0.1", "-P", str(port), "-t", "app", "--id=42", "-p", "local3.err"]
    data = ["--rfc5424=notq", "--msgid", "M1", "--sd-id", "shop@1", "--sd-param", 'cart="7"']
    subprocess.run([*logger, *data, *(["--octet-count"] if mode == "tcp" else []), "two\nlines"], check=True)
    await_events(process, 1)
    subprocess.run([*logger, "--rfc3164", "old form"], check=True)
    new, old = await_events(process, 2)
    common = {"appname": "app", "procid": 42, "facility": "local3", "severity": "err", "source_ip": "127.0.0.1"}
    assert new.items() >= (common | {"message": "two\nlines", "msgid": "M1", "shop@1": {"cart": "7"}}).items()
    assert old.items() >= (common | {"message": "old form", "source_type": "syslog"}).items()
    assert new["host"] == new["hostname"] == socket.gethostname()


def test_rsyslog_forwards_into_clickhouse(millrace, db):
    port, folder = free_port(), millrace.folder
    db.query("CREATE TABLE logs (timestamp DateTime64(6), appname String, message String) ORDER BY timestamp")
    source = {"type": "syslog", "mode": "tcp", "address": f"127.0.0.1:{port}"}
    sink = {
        "type": "clickhouse",
        "inputs": ["in"],
        "endpoint": db.url(),
        "table": "logs",
        "batch": {"timeout_secs": 0.05},
    }
    process = millrace.start("run", "-c", millrace.config({"sources": {"in": source}, "sinks": {"out": sink}}))
    process.wait_for("listening on")
    (folder / "app.log").write_text("".join(f"line {number}\n" for number in range(1000)))
    (folder / "rsyslog.conf").write_text(f"""
        global(workDirectory="{folder}")
        module(load="imfile")
        input(type="imfile" file="{folder}/app.log" tag="shop")
        action(type="omfwd" target="127.0.0.1" port="{port}" protocol="tcp" tcp_framing="octet-counted"
               template="RSYSLOG_SyslogProtocol23Format")
    """)
    with subprocess.Popen(["/usr/sbin/rsyslogd", "-n", "-iNONE", "-f", folder / "rsyslog.conf"]) as rsyslog:
        try:
            wait_until(lambda: db.query("SELECT uniqExact(message) FROM logs WHERE appname = 'shop'") == "1000")
        finally:
            rsyslog.kill()


def test_what_is_not_syslog_is_a_reject_between_good_neighbours(millrace):
    process, port = listen(millrace, {"type": "syslog", "mode": "tcp"})
    connect(port, b"<13>1 2026-01-02T03:04:05Z - a - - - first\nnoise\n<13>1 - web b - - - second\n").close()
    first, second = await_events(process, 2)
    assert (first["timestamp"], first["host"], second["host"]) == ("2026-01-02T03:04:05Z", "127.0.0.1", "web")
    process.stop()
    assert [reject["reason"] for reject in rejects(millrace)] == ['"noise" is not a syslog message']


def test_statsd_lines_become_metrics(millrace):
    process, port = listen(millrace, {"type": "statsd", "mode": "udp"})
    send_datagrams(
        port, b"web/hits  ok!:2|c|@0.5|#env:a:b,bare\nheat:7|g\nheat:-1|g\nbad:x|c\nwho:ann|s\nwait:250:500|ms|@0.1\n"
    )

    def timer(value):
        return {"name": "wait", "distribution": {"samples": [{"value": value, "rate": 10}], "statistic": "histogram"}}

    assert await_events(process, 6) == [
        {"kind": "incremental"} | metric
        for metric in [
            {"name": "web-hits_ok", "counter": {"value": 4}, "tags": {"env": "a:b", "bare": None}},
            {"name": "heat", "gauge": {"value": 7}, "kind": "absolute"},
            {"name": "heat", "gauge": {"value": -1}},
            {"name": "who", "set": {"values": ["ann"]}},
            timer(0.25),
            timer(0.5),
        ]
    ]
    process.stop()
    assert [reject["reason"] for reject in rejects(millrace)] == ['the line "bad:x|c": the value "x" is not a number']
