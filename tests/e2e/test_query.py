"""`millrace query` against a server, and with it the transports, logins, TLS and proxies that the sink shares."""

import base64
import http.server
import threading
import urllib.parse
from pathlib import Path

import pytest

from support import free_port
from support.clickhouse import PASSWORD, USER
from support.tls import tls_front

SCHEMES = {"http": "https", "native": "clickhouses"}


def ask(millrace, sink, sql="SELECT currentUser()", *, code=0, env=None, **top):
    """Through a config with one sink of these options; gives the answer, or the complaint."""
    config = millrace.config({"sinks": {"out": {"type": "clickhouse", "table": "t", **sink}}, **top})
    result = millrace.run("query", "-c", config, sql, "--format", "TSV", code=code, env=env)
    return result.stderr if code else result.stdout.strip()


def port_of(db, transport):
    return urllib.parse.urlsplit(db.url(transport)).port


def test_the_default_output_is_a_table(millrace, db):
    sql = "SELECT number * 99 AS n, 'é\\n' AS text FROM numbers(3)"
    assert "│ 198 │" in millrace.run("query", "--url", db.url("http"), sql).stdout
    assert millrace.run("query", "--url", db.url("native"), sql).stdout.splitlines() == [
        "  n  text",
        "  0  é\\x0a",
        " 99  é\\x0a",
        "198  é\\x0a",
    ]


@pytest.mark.parametrize("name", ["CSV", "TabSeparated", "JSONEachRow"])
def test_a_format_gives_what_the_server_gives(millrace, db, transport, name):
    sql = "SELECT number, 'a\"\\t' AS s, toDateTime(0) AS t, map('k', 1.5) AS m FROM numbers(3) ORDER BY 1 DESC"
    printed = millrace.run("query", "--url", db.url(transport), sql + ";", "--format", name).stdout
    assert printed == db.query(sql, default_format=name) + "\n"


def test_statements_run_in_the_database_of_the_url_or_the_sink(millrace, db, transport):
    millrace.run("query", "--url", db.url(transport), "-", stdin="\ufeffCREATE TABLE t (a Int8) ORDER BY a\r\n")
    ask(
        millrace, {"endpoint": db.url(transport).removesuffix(db.name), "database": db.name}, "INSERT INTO t VALUES (1)"
    )
    assert millrace.run("query", "--url", db.url(transport), "SELECT * FROM t", "--json").json_lines() == [{"a": 1}]


def test_a_failure_after_the_first_rows_is_still_a_failure(millrace, db, transport):
    sql = "SELECT number, throwIf(number = 400000, 'too far') FROM numbers(500000)"
    result = millrace.run("query", "--url", db.url(transport), sql, "--format", "TSV", code=1)
    assert "code 395: too far" in result.stderr
    assert "exception" not in result.stdout.lower()


def test_a_login_comes_from_the_url_or_from_auth(millrace, db, transport):
    url = db.url(transport)
    assert ask(millrace, {"endpoint": url}) == "default"
    assert ask(millrace, {"endpoint": url.replace("//", f"//{USER}:{urllib.parse.quote(PASSWORD, safe='')}@")}) == USER
    assert ask(millrace, {"host": url, "auth": {"strategy": "basic", "user": USER, "password": PASSWORD}}) == USER


def test_a_refused_login_is_reported_without_the_password(millrace, db, transport):
    complaint = ask(millrace, {"endpoint": db.url(transport).replace("//", f"//{USER}:hush@")}, code=1)
    assert "code 516" in complaint and "hush" not in complaint


def test_the_wrong_port_for_a_protocol_is_named_as_the_cause(millrace, clickhouse):
    assert "use an http:// URL" in ask(millrace, {"endpoint": f"clickhouse://127.0.0.1:{clickhouse.http_port}"}, code=1)
    assert "use a clickhouse:// URL" in ask(millrace, {"endpoint": f"127.0.0.1:{clickhouse.native_port}"}, code=1)


def test_sinks_with_different_servers_need_a_choice(millrace, db):
    sinks = {name: {"type": "clickhouse", "endpoint": db.url(name)} for name in ("http", "native")}
    config = millrace.config({"sinks": sinks})
    assert "--sink" in millrace.run("query", "-c", config, "SELECT 1", code=78).stderr
    assert millrace.query("SELECT 1", "-c", config, "--sink", "native") == "1"


@pytest.mark.threaded
def test_tls_verifies_the_authority_and_the_name(millrace, db, transport, certificates):
    ca, stranger = certificates.path("ca.crt"), certificates.path("stranger.crt")
    mismatch = {"http": "no alternative certificate subject name matches", "native": "mismatch"}[transport]
    with tls_front(certificates, port_of(db, transport)) as port:

        def over_tls(host, code=0, env=None, **tls):
            return ask(millrace, {"endpoint": f"{SCHEMES[transport]}://{host}:{port}", "tls": tls}, code=code, env=env)

        assert over_tls("localhost", ca_file=ca) == "default"
        assert over_tls("localhost", ca_file=Path(ca).read_text()) == "default"
        assert over_tls("localhost", env={"SSL_CERT_FILE": ca}) == "default"
        assert "self-signed certificate" in over_tls("localhost", code=1)
        assert "self-signed certificate" in over_tls("localhost", 1, {"SSL_CERT_FILE": ca}, ca_file=stranger)
        assert mismatch in over_tls("127.0.0.1", code=1, ca_file=ca)
        assert mismatch in over_tls("localhost", code=1, ca_file=ca, server_name="other")
        assert over_tls("127.0.0.1", ca_file=ca, server_name="localhost") == "default"
        assert over_tls("127.0.0.1", ca_file=ca, verify_hostname=False) == "default"
        assert "self-signed certificate" in over_tls("127.0.0.1", code=1, verify_hostname=False)
        assert over_tls("127.0.0.1", verify_certificate=False) == "default"


def test_tls_presents_a_certificate_in_any_format(millrace, db, transport, certificates):
    openssl, path = certificates.openssl, certificates.path
    openssl("pkcs12", "-export", "-in", "client.crt", "-inkey", "client.key", "-passout", "pass:pw", "-out", "all.p12")
    openssl("pkey", "-in", "client.key", "-aes128", "-passout", "pass:pw", "-out", "locked.key")
    openssl("pkey", "-in", "client.key", "-outform", "DER", "-out", "key.der")
    openssl("x509", "-in", "client.crt", "-outform", "DER", "-out", "crt.der")
    with tls_front(certificates, port_of(db, transport), demand_certificate=True) as port:

        def presenting(code=0, key_pass="pw", **files):
            tls = {name: path(file) for name, file in (files | {"ca_file": "ca.crt"}).items()} | {"key_pass": key_pass}
            return ask(millrace, {"endpoint": f"{SCHEMES[transport]}://localhost:{port}", "tls": tls}, code=code)

        assert presenting(crt_file="client.crt", key_file="locked.key") == "default"
        assert presenting(crt_file="crt.der", key_file="key.der") == "default"
        assert presenting(crt_file="all.p12") == "default"
        assert f"localhost:{port}" in presenting(code=1)
        assert "key_pass" in presenting(78, "wrong", crt_file="client.crt", key_file="locked.key")
        assert "cannot be used with this key" in presenting(78, crt_file="client.crt", key_file="server.key")


@pytest.fixture
def gateway():
    """Turns every request away, and keeps the last in `seen`."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            server.seen = self
            self.send_error(403)

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_path_prefix_and_other_logins_reach_a_gateway(millrace, gateway):
    ask(millrace, {"endpoint": f"{gateway.url}/ch/", "auth": {"strategy": "bearer", "token": "t"}}, code=1)
    assert gateway.seen.path.startswith("/ch/?") and gateway.seen.headers["Authorization"] == "Bearer t"
    ask(millrace, {"endpoint": gateway.url, "auth": {"strategy": "custom", "value": "Key k"}}, code=1)
    assert gateway.seen.headers["Authorization"] == "Key k"


def test_a_proxy_comes_from_the_sink_the_config_or_the_environment(millrace, db, gateway):
    sink = {"endpoint": db.url()}
    assert "403" in ask(millrace, sink | {"proxy": {"http": gateway.url.replace("//", "//me:pw@")}}, code=1)
    assert gateway.seen.path.startswith(f"http://127.0.0.1:{db.server.http_port}/")
    assert gateway.seen.headers["Proxy-Authorization"] == "Basic " + base64.b64encode(b"me:pw").decode()
    assert "403" in ask(millrace, sink, proxy={"http": gateway.url}, code=1)
    env = {"HTTP_PROXY": gateway.url}
    assert "403" in ask(millrace, sink, env=env, code=1)
    assert ask(millrace, sink, env=env | {"NO_PROXY": "127.0.0.0/8"}) == "default"
    assert ask(millrace, sink | {"proxy": {"no_proxy": ["other", "127.0.0.1"]}}, env=env) == "default"
    assert ask(millrace, sink, proxy={"enabled": False}, env=env) == "default"
    assert "hush" not in ask(millrace, sink | {"proxy": {"http": "nope://me:hush@127.0.0.1"}}, code=1)


def test_a_server_that_is_down_is_named(millrace, transport):
    url = f"{'http' if transport == 'http' else 'clickhouse'}://127.0.0.1:{free_port()}"
    assert f"{url}: connecting: Connection refused" in ask(millrace, {"endpoint": url}, code=1)
