"""Input far past each limit of docs/limits.md is refused in words, with little time and memory.

The other rows are in test_limits*.py, or beside their components."""

import base64
import gzip
import json

import pytest

from support import free_port
from support.limits import DEEP, MIB, cases, config_of, nested
from support.listening import connect, listen, post, read_to_end
from support.protobuf import field
from support.sources import await_events, rejects

pytestmark = [pytest.mark.release, pytest.mark.capped]


def steps(*processors, **more):
    return config_of(transform={"type": "pipeline", "processors": processors} | more)


def doubling_calls(levels):
    pipelines = {f"p{n}": {"processors": [{"pipeline": {"name": f"p{n + 1}"}}] * 2} for n in range(levels)}
    last = {f"p{levels}": {"processors": [{"set": {"field": "a", "value": 1}}]}}
    return steps({"pipeline": {"name": "p0"}}, pipelines=pipelines | last)


def aliases(levels):
    return "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(levels))


def chained_calls(levels):
    pipelines = {f"p{n}": {"processors": [{"pipeline": {"name": f"p{n + 1}"}}]} for n in range(levels)}
    return steps({"pipeline": {"name": "p0"}}, pipelines=pipelines | {f"p{levels}": {"processors": []}})


def combining(count, name):
    return {"combine": {"processors": [{"name": name}] * count}}


def gnmi_processors(processors):
    source = {"type": "gnmi", "subscriptions": {"s": {"paths": ["/"]}}, "targets": {"127.0.0.1:1": {}}}
    return config_of(source | {"processors": processors, "event_processors": ["p"]})


@cases(
    size=(lambda: ("a.yaml", "#" * 17 * MIB), "larger than the limit of 16"),
    yaml_depth=(lambda: ("a.yaml", nested("[", "", "]")), "64"),
    json_depth=(lambda: ("a.json", nested("[", "", "]")), "nest"),
    toml_depth=(lambda: ("a.toml", "a = " + nested("[", "", "]")), "nest"),
    toml_key=(lambda: ("a.toml", "a." * DEEP + "a = 1"), "nest"),
    toml_table=(lambda: ("a.toml", "[" + "a." * DEEP + "a]"), "nest"),
    aliases=(lambda: ("a.yaml", aliases(60)), "aliases expand to more than the limit of 64"),
    secret=(
        lambda: config_of(data_dir="SECRET[s.k]", secret={"s": {"type": "exec", "command": ["yes"]}}),
        "its answer is too long",
    ),
    components=(lambda: config_of(sources={f"s{n}": {"type": "stdin"} for n in range(50_000)}), "limit of 10000"),
    endpoints=(
        lambda: config_of({"type": "prometheus_scrape", "endpoints": ["http://127.0.0.1:1"] * 5000}),
        "1000 URLs",
    ),
    consumers=(
        lambda: config_of(
            {"type": "kafka", "bootstrap_servers": "127.0.0.1:1", "topics": ["t"], "group_id": "g", "consumers": 65}
        ),
        "at most 64",
    ),
    body=(
        lambda: config_of({"type": "http_server", "address": "127.0.0.1:1", "max_body_bytes": "2GiB"}),
        "at most 1GiB",
    ),
    condition_size=(lambda: steps({"drop": {"if": "a == 1 || " * DEEP + "true"}}), "longer than 64 KiB"),
    condition_depth=(lambda: steps({"drop": {"if": nested("(", "true", ")", 30_000)}}), "nests too deep"),
    calls=(lambda: doubling_calls(60), "over 100000 steps"),
    call_depth=(lambda: chained_calls(1000), "limit of 128"),
    processors=(
        lambda: gnmi_processors({"p": combining(999, "q"), "q": combining(999, "r"), "r": {"merge": {}}}),
        "too many others",
    ),
    jq_size=(lambda: gnmi_processors({"p": {"drop": {"condition": ".a" * DEEP}}}), "at most 16384 bytes"),
    jq_depth=(lambda: gnmi_processors({"p": {"drop": {"condition": nested("(", ".a", ")", 8000)}}}), "too deeply"),
    combine=(lambda: gnmi_processors({"p": combining(9, "p")}), "combines itself"),
)
def test_a_config(millrace, make, words):
    name, text = make()
    assert words in millrace.run("validate", "--no-environment", millrace.config(text, name), code=78).stderr


@pytest.mark.parametrize("options", [None, {}])
def test_a_processor_that_millrace_lacks(millrace, options):
    _, text = gnmi_processors({"p": {"trigger": options}})
    assert "trigger is not supported" in millrace.run("validate", millrace.config(text), code=78).stderr


@cases(
    size=(lambda: "1\n" * 3 * MIB, "limit of 4.0 MiB"),
    brackets=(lambda: nested("[", "", "]"), "nests more than 1000"),
    blocks=(lambda: nested("if true {", "1", "}"), "nests more than 1000"),
    operators=(lambda: "1" + " + 1" * DEEP, "nests more than 1000"),
    path=(lambda: ".a" * DEEP + " = 1", "deeper than a value can be"),
    regex_size=(lambda: f"match(\"\", r'{'a' * MIB}')", "longer than 256 KiB"),
    regex_depth=(lambda: f"match(\"\", r'{nested('(', 'a', ')')}')", "nests too deeply"),
    grok=(lambda: f'parse_grok!("", "{"%{IPV6}" * 10_000}")', "more than 256 KiB"),
    query=(lambda: f'match_datadog_query(., "{nested("(", "a", ")")}")', "query"),
)
def test_a_program(millrace, make, words):
    assert words in millrace.run("vrl", "-p", millrace.config(make(), "a.vrl"), stdin="{}", code=78).stderr


def base64_of(data):
    return base64.b64encode(data).decode()


@cases(
    json=(lambda: ("parse_json(s)", nested("[", "", "]")), "deeper than 128"),
    yaml=(lambda: ("parse_yaml(s)", nested("[", "", "]")), "nested too deep"),
    xml=(lambda: ("parse_xml(s)", nested("<a>", "", "</a>")), "nested too deep"),
    cbor=(lambda: ("parse_cbor(decode_base64!(s))", base64_of(b"\x81" * DEEP)), "nested too deep"),
    ruby_hash=(lambda: ("parse_ruby_hash(s)", nested("{a => ", "1", "}")), "nested more than 128"),
    keys=(lambda: ("unflatten(set!({}, [s], 1))", "a." * DEEP), "nested over 128"),
    aliases=(lambda: ("parse_yaml(s)", aliases(60)), "aliases make the document too large"),
    gzip=(lambda: ("decode_gzip(decode_base64!(s))", base64_of(gzip.compress(bytes(MIB)) * 1000)), "expands to more"),
    influxdb=(lambda: ("parse_influxdb(s)", "m" * DEEP + " " + "f=1," * DEEP + "f=1"), "limit of 64 MiB"),
    punycode=(lambda: ("encode_punycode(s, validate: false)", "é" * DEEP), "longer than 2000 bytes"),
    index=(lambda: ("set([], [length(s) * 11], 1)", "a" * DEEP), "past the end"),
    random_bytes=(lambda: ("random_bytes(length(s))", "a" * DEEP), "from 0 to 65536"),
)
def test_an_argument(millrace, make, words):
    call, text = make()
    program = "s = string!(.s)\n" + call.replace("(", "!(", 1)
    assert words in millrace.run("vrl", program, stdin=json.dumps({"s": text}), code=None).stderr


@cases(
    size=(lambda: "#" * 17 * MIB, "larger than the limit of 16"),
    archives=(lambda: "[a]\npattern = .\nretentions = " + ",".join(["1:1"] * DEEP), "more than 16 archives"),
)
def test_storage_schemas(millrace, make, words):
    _, text = config_of({"type": "whisper", "path": ".", "dst_schemas": str(millrace.config(make(), "schemas.conf"))})
    assert words in millrace.run("validate", "--no-environment", millrace.config(text), code=78).stderr


def test_a_wide_enrichment_table(millrace):
    path = millrace.config(",".join(map(str, range(DEEP))) + "\n", "wide.csv")
    _, text = config_of(enrichment_tables={"wide": {"type": "file", "file": {"path": str(path)}}})
    assert "more than 4096 columns" in millrace.run("validate", millrace.config(text), code=78).stderr


@pytest.mark.parametrize(("source", "line"), [("statsd", b"a:1|c\n"), ("graphite", b"a 1 1700000000\n")])
def test_a_line_of_a_metric(millrace, source, line):
    process, port = listen(millrace, {"type": source, "mode": "tcp"})
    connect(port, b"a" * 500_000 + line + line).close()
    assert [event["name"] for event in await_events(process, 1)] == ["a"]
    process.stop()
    assert "limit of 65536 bytes" in rejects(millrace)[0]["reason"]


def test_a_deep_attribute(millrace):
    value = field(1, b"text")
    for _ in range(5000):
        value = field(5, field(1, value))
    port = free_port()
    _, text = config_of({"type": "opentelemetry", "http": {"address": f"127.0.0.1:{port}"}})
    process = millrace.start("run", "-c", millrace.config(text))
    process.wait_for("listening on")
    body = field(1, field(2, field(2, field(5, value))))
    status, answer = post(port, body, "/v1/logs", {"Content-Type": "application/x-protobuf"})
    assert status == 400 and "nested over 100 deep" in answer
    process.stop()


def test_a_handshake_that_never_ends(millrace, certificates):
    tls = {"crt_file": f"{certificates.folder}/server.crt", "key_file": f"{certificates.folder}/server.key"}
    source = {"type": "socket", "mode": "tcp", "tls": tls | {"enabled": True}, "tls_handshake_timeout_secs": 0.1}
    process, port = listen(millrace, source)
    assert read_to_end(connect(port, b"\x16\x03\x01\x10\x00")) == b""
    process.stop()
