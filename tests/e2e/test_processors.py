"""What each processor does, in a running pipeline and, step by step, in `millrace simulate`."""
# ruff: noqa: E501

import base64
import hashlib
import json
import random
from dataclasses import dataclass

import pytest
from mmdb_writer import MMDBWriter
from netaddr import IPSet

DROPPED = "dropped"


@dataclass
class Rejected:
    part: str


@dataclass
class Only:
    """The whole result. A plain dict is the fields that are added or changed."""

    event: dict


def step(processor, field=None, /, **options):
    named = {name.removesuffix("_"): value for name, value in options.items()}
    return {processor: ({"field": field} if field else {}) | named}


def mark(field, value=True, **options):
    return step("set", field, value=value, **options)


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


FAIL = step("fail", message="no")
ITEM = "_ingest._value"
ODD = "a \"b\" \\ {c} 'd' $1 %{e}\n\u00e9"
NETWORKS = "\ufeffnetwork;zone\r\n10.0.0.0/8;wide\r\n10.1.0.0/16;narrow\r\n\r\nfd00::/8;six\r\n"
ROLES = "user,role\nAnn,admin\nbob,user\nb.*,any\n"
ZONE = {
    "lookup_file": "networks.csv",
    "match_mode": "cidr",
    "lookup_fields": [{"event_field": "ip", "lookup_field": "network"}],
    "output_fields": [{"lookup_field": "zone", "default_value": "none"}],
}
ROLE = {
    "lookup_file": "roles.csv",
    "lookup_fields": [{"event_field": "user"}],
    "output_fields": [{"lookup_field": "role"}],
}


def date(text, result, **options):
    expected = result if isinstance(result, Rejected) else {"at": result}
    return [step("date", "t", target_field="at", **options)], {"t": text}, expected


# fmt: off
CASES = [
    ([mark("a.b", {"n": 1, "f": 1.5, "l": ["{{x}}", None]})], {"x": 7}, {"a": {"b": {"n": 1, "f": 1.5, "l": ["7", None]}}}),
    ([mark(ODD, ODD)], {}, {ODD: ODD}),
    ([mark("m", "{{a}} {{{b.c}}} {{ .l.1 }} {{l[0]}} {{b}}")], {"a": "<\"", "b": {"c": 2}, "l": [3, 4]}, {"m": '<" 2 4 3 {"c":2}'}),
    ([mark("{{k}}.z", 1)], {"k": "p.q"}, {"p": {"q": {"z": 1}}}),
    ([mark("m", "{{gone}}")], {}, Rejected('names the field "gone", which is missing')),
    ([mark("m", "{{gone}}", ignore_empty_value=True), mark("n", "{{e}}", ignore_empty_value=True)], {"e": ""}, {}),
    ([mark("a.b")], {"a": "text"}, Rejected('cannot set "a.b", as "text" is in the way')),
    ([mark("a", 2, override=False), mark("b", 2, override=False)], {"a": 1, "b": None}, {"b": 2}),
    ([step("set", "b", copy_from="a"), mark("b.x", 2)], {"a": {"x": 1}}, {"b": {"x": 2}}),
    ([step("set", fields=[{"field": "a", "value": 1}, {"field": "b", "value": 2}]), mark("c", None)], {}, {"a": 1, "b": 2, "c": None}),
    ([step("remove", ["a", "b.c"])], {"a": None, "b": {"c": 1}}, Only({"b": {}})),
    ([step("remove", ["a", "gone"])], {"a": 1}, Rejected('"gone" is missing')),
    ([step("keep", ["a.b", "a.d", "gone", "{{k}}"])], {"a": {"b": 1, "c": 2}, "k": "z", "z": 3}, Only({"a": {"b": 1}, "z": 3})),
    ([step("rename", "a", target_field="a.b")], {"a": 1}, {"a": {"b": 1}}),
    ([step("rename", "a", target_field="b")], {"a": 1, "b": 2}, Rejected('"b" already exists')),
    ([step("append", "t", value=["a", "b"], allow_duplicates=False), step("append", "u", value=1)], {"t": "a"}, {"t": ["a", "b"], "u": [1]}),
    ([step("dot_expander", "*")], {"a.b": 1, "a": {"b": 0}}, Only({"a": {"b": [0, 1]}})),
    ([step("coalesce", fields=["a", "b", "c"], target_field="z", ignore_empty_string=True)], {"b": "", "c": False}, {"z": False}),
    ([step("case", "z", cases=[{"condition": "n > 9", "value": "big"}, {"condition": "n > 1", "value": "{{n}}"}], default=0)], {"n": 2}, {"z": "2"}),
    ([step("compact", values=["-"], excluded_fields=["k"])], {"a": {"b": ["", "-"]}, "k": "", "z": 0}, Only({"k": "", "z": 0})),
    ([step("expect", "a", type="number")], {"a": [1, "2"]}, Rejected("not of the type number")),
    ([step("lowercase", "a"), step("uppercase", "b", target_field="c"), step("trim", "d")], {"a": ["É", "B"], "b": "ß", "d": " x\n"}, {"a": ["é", "b"], "c": "SS", "d": "x"}),
    ([mark("a", 5), step("lowercase", "a")], {}, Rejected('the field "a"')),
    ([step("url_decode", "a")], {"a": "x+y%2Bz"}, {"a": "x y+z"}),
    ([step("url_decode", "a")], {"a": "100%"}, Rejected("lacks its two digits")),
    ([step("gsub", "a", pattern="(?<=id=)(\\d)\\d+", replacement="$1*")], {"a": "id=123 456"}, {"a": "id=1* 456"}),
    ([step("split", "a", separator="|"), step("split", "b", separator="\\s+", target_fields=["x", "y", "z"])], {"a": "1||2|", "b": "p  q"}, {"a": ["1", "", "2"], "x": "p", "y": "q"}),
    ([step("sort", "a", order="desc"), step("join", "a", separator="-"), step("sort", "b")], {"a": [9, 10, 1.5], "b": [9, "10"]}, {"a": "10-9-1.5", "b": ["10", 9]}),
    ([step("convert", "a", type="long"), step("convert", "b", type="double"), step("convert", "c", type="string")], {"a": ["9007199254740993", 2.0], "b": "0.12345", "c": 1.5}, {"a": [9007199254740993, 2], "b": 0.12345, "c": "1.5"}),
    ([step("math", op, operation=op, left_operand=x, precision=2) for op, x in (("ceil", 1.1), ("floor", 4.35), ("round", 1.234))], {}, {"ceil": 1.1, "floor": 4.35, "round": 1.23}),
    ([step("convert", "a", type="integer")], {"a": "1.5"}, Rejected('"1.5" is not an integer')),
    ([step("convert", "a", type="integer")], {"a": "99999999999999999999"}, Rejected("is not an integer")),
    ([step("convert", "a", type="auto")], {"a": ["1", "2.5", "TRUE", "x", "99999999999999999999"]}, {"a": [1, 2.5, True, "x", "99999999999999999999"]}),
    ([step("bytes", "a")], {"a": ["1.5 kb", "2GB", "7b"]}, {"a": [1536, 2 << 30, 7]}),
    ([step("math", "z", operation="multiply", left_operand="used / total", right_operand=100, precision=1)], {"used": "1", "total": 3}, {"z": 33.3}),
    ([step("math", "z", operation="*", left_operand="a", right_operand="4")], {"a": 2**62}, {"z": 2.0**64}),
    ([step("math", "z", operation="divide", left_operand=1, right_operand="a")], {"a": 0}, Rejected("division by zero")),
    date("25/04/2016 12:02:01", "2016-04-25T12:02:01.000+02:00", formats=["dd/MM/yyyy HH:mm:ss"], timezone="Europe/Oslo"),
    date("25/Apr/2016:12:02:01 +0100", "2016-04-25T11:02:01.000Z", formats=["UNIX", "02/Jan/2006:15:04:05 -0700"]),
    date("2016-04-25 12:02:01,789", "2016-04-25T12:02:01.789-05:30", formats=["yyyy-MM-dd HH:mm:ss,SSS"], timezone="-05:30"),
    date("2016-04-25T12:02:01.123456Z", "02:01.123456", formats=["yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX"], output_format="mm:ss.SSSSSS"),
    date("25.4.16", "2016-04-25T00:00:00.000Z", formats=["d.M.yy"]),
    date("2016-04-25 1:02 PM GMT", "2016-04-25T15:02:00.000+02:00", formats=["2006-01-02 3:04 PM MST"], timezone="Europe/Oslo"),
    date("2016-04-25 13:02 PST", Rejected("not a date in any"), formats=["yyyy-MM-dd HH:mm z"]),
    date("2016-10-30T02:30:00", "2016-10-30T02:30:00.000+02:00", formats=["ISO8601"], timezone="Europe/Oslo"),
    date(1461578521.5, 1461578521500, formats=["UNIX"], output_format="UNIX_MS"),
    date("1461578521000", "2016-04-25T10:02:01.000Z"),
    date("03/04/2016 12:00:00", Rejected("could start with the day or the month")),
    date("42", Rejected("not a date")),
    date("2016-02-30", Rejected("not a date")),
    ([step("json", "m", add_to_root=True, add_to_root_conflict_strategy="merge")], {"m": '{"a":{"l":[2],"y":1}}', "a": {"l": [1]}}, {"a": {"l": [1, 2], "y": 1}}),
    ([step("json", "m", add_to_root=True)], {"m": "[1]"}, Rejected("expected object")),
    ([step("xml", "m", target_field="x")], {"m": '<a id="1"><b>x</b><b k="v">y</b></a>'}, {"x": {"a": {"_attributes": {"id": "1"}, "b": ["x", {"_attributes": {"k": "v"}, "_text": "y"}]}}}),
    ([step("csv", "m", target_fields=["a", "b.c", "d"], separator=";", quote="'", trim=True, empty_value=0)], {"m": "x ; ' y;z' ;"}, {"a": "x", "b": {"c": " y;z"}, "d": 0}),
    ([step("csv", "m", target_fields=["a", "b"])], {"m": "x"}, Rejected("has 1 cells, not 2")),
    ([step("syslog", "m", target_field="s")], {"m": '<34>1 2026-01-02T03:04:05Z h su 7 ID [e k="v"] hi'},
     {"s": {"priority": 34, "facility": {"code": 4, "name": "Security"}, "severity": {"code": 2, "name": "Critical"}, "version": 1, "timestamp": "2026-01-02T03:04:05Z",
            "hostname": "h", "appname": "su", "pid": 7, "msgid": "ID", "structured_data": {"e": {"k": "v"}}, "message": "hi"}}),
    ([step("cef", "m"), step("keep", ["cef.spt", "cef.id", "cef.msg"])], {"m": "CEF:0|a|b|1|2|n|3|spt=80 id=007 msg=x y"}, Only({"cef": {"spt": 80, "id": "007", "msg": "x y"}})),
    ([step("leef", "m")], {"m": "LEEF:2.0|a|b|1|e|x5E|n=1^msg=x y"}, {"leef": {"leefVersion": "2.0", "deviceVendor": "a", "deviceProduct": "b", "deviceVersion": "1", "deviceEventClassId": "e", "n": 1, "msg": "x y"}}),
    ([step("uri_parts", "m", keep_original=False)], {"m": "/a%20b/c.tar.gz?q=1"}, {"url": {"path": "/a b/c.tar.gz", "extension": "gz", "query": "q=1"}}),
    ([step("uri_parts", "url", keep_original=False)], {"url": "https://u:p@[::1]:443#f"}, {"url": {"scheme": "https", "user_info": "u:p", "username": "u", "password": "p", "domain": "[::1]", "port": 443, "fragment": "f"}}),
    ([step("uri_parts", "m")], {"m": "not a uri"}, Rejected("is not a URI")),
    ([step("grok", "m", patterns=["^x$", "(?:%{INT:h.n:int}|%{PET:h.n}) %{WORD:@w}"], pattern_definitions={"PET": "cat"})], {"m": "12 ok", "h": {"k": 1}}, {"h": {"k": 1, "n": 12}, "@w": "ok"}),
    ([step("grok", "m", patterns=["%{NUMBER:n:int}"])], {"m": "1.5"}, Rejected("not of the type int")),
    ([step("dissect", "m", pattern="[%{a.b->} %{+c/2} %{+c/1}] %{?x} %{*k}=%{&k}")], {"m": "[p   q r] s t=u v"}, {"a": {"b": "p"}, "c": "r q", "t": "u v"}),
    ([step("dissect", "m", pattern="%{a} %{b}")], {"m": "x"}, Rejected("does not match")),
    ([step("regex_extract", "m", regex="(?P<_NAME_0>\\w)=(?P<_VALUE_0>\\d)")], {"m": "a=1 b=2 a=3"}, {"a": ["1", "3"], "b": "2"}),
    ([step("kv", "m", field_split=" ", value_split="=", target_field="p")], {"m": 'a=1 b="x y" flag c=007 d= e.f=1.10 a=2'}, {"p": {"a": [1, 2], "b": "x y", "c": "007", "d": "", "e": {"f": "1.10"}}}),
    ([step("kv", "m", field_split="[,;]\\s*", value_split=":", exclude_keys=["b"], prefix="k_", ignore_casting=True)], {"m": "a:1; b:2,c:3:4"}, {"k_a": "1", "k_c": "3:4"}),
    ([step("lookup", **ZONE, match_type="most_specific")], {"ip": "10.1.2.3"}, {"zone": "narrow"}),
    ([step("lookup", **ZONE, match_type="all")], {"ip": "10.1.2.3"}, {"zone": ["wide", "narrow"]}),
    ([step("lookup", **ZONE)], {"ip": "10.1.2.3"}, {"zone": "wide"}),
    ([step("lookup", **ZONE)], {"ip": "fe00::1"}, {"zone": "none"}),
    ([step("lookup", **ROLE, ignore_case=True)], {"user": "aNN"}, {"role": "admin"}),
    ([step("lookup", **ROLE, match_mode="regex", match_type="all")], {"user": "bob"}, {"role": ["user", "any"]}),
    ([step("user_agent", "m", properties=["name", "os"])], {"m": "Mozilla/5.0 (Windows NT 10.0; Win64; x64; rv:128.0) Gecko/20100101 Firefox/128.0"}, {"user_agent": {"name": "Firefox", "os": {"name": "Windows", "version": "10", "full": "Windows 10"}}}),
    ([step("fingerprint", fields=["b", "a", "gone"], ignore_missing=True, method="md5")], {"a": "x", "b": "y"}, {"fingerprint": base64.b64encode(hashlib.md5(b"\0x\0y").digest()).decode()}),
    ([step("mask", masking_rules=[{"match_regex": "\\d{6}", "keep_last": 2}, {"match_regex": "[a-f]{3}", "keep_first": 9}])], {"message": "123456 abc"}, {"message": f"{sha256('1234')}56 {sha256('abc')}"}),
    ([step("redact", "m", patterns=["%{IP:ip}", "%{EMAILADDRESS:mail}", "%{WORD:w}!"])], {"m": "ann@10.0.0.1.example.com 10.0.0.2 hi!"}, {"m": "<mail> <ip> <w>!"}),
    ([step("regex_filter", "m", regexes=["^a", "^b"])], {"m": "b"}, DROPPED),
    ([step("vrl", source=".n = int!(.n) + 1"), {"vrl": "if .n == 2 { abort }"}], {"n": 1}, DROPPED),
    ([{"vrl": ". = 1"}], {}, Rejected("must stay an object")),

    # Failures and flow.
    ([mark("a"), step("trim", "gone", tag="t"), mark("b")], {}, Rejected('trim "t", in the pipeline')),
    ([step("trim", "gone", ignore_missing=True, on_success=[mark("a")], on_failure=[mark("b")]), mark("c")], {}, {"c": True}),
    ([step("trim", "m", on_success=[mark("a")], on_failure=[mark("b")])], {"m": "x"}, {"a": True}),
    ([step("fail", message="bad {{n}}", tag="t", on_failure=[mark("e", "{{_ingest.on_failure_message}}/{{_ingest.on_failure_processor_type}}/{{_ingest.on_failure_processor_tag}}"), "recover"]), mark("c")],
     {"n": 1, "_ingest": 5}, {"e": "bad 1/fail/t", "c": True}),
    ([step("fail", message="a", on_failure=[FAIL])], {}, Rejected(": no")),
    ([step("fail", message="a", ignore_failure=True, on_failure=[mark("a"), FAIL]), mark("b")], {}, {"a": True, "b": True}),
    ([step("rename", fields=[{"from": "a", "to": "b"}, {"from": "gone", "to": "c"}], ignore_failure=True)], {"a": 1}, {}),
    ([step("group", processors=[mark("a"), FAIL], on_failure=[mark("b")])], {}, {"b": True}),
    ([step("group", name="g", processors=[mark("a"), "return", mark("b")]), step("group", parent_group="g", processors=[mark("c")]), step("group", parent_group="h", processors=[mark("d")])], {}, {"a": True, "c": True}),
    ([{"pipeline": "handles"}, mark("c")], {}, {"a": True, "in": "handles", "c": True}),
    ([step("group", processors=[step("final", on_success=[mark("a")])]), mark("b")], {}, {"a": True}),
    ([step("foreach", "l", processor=step("foreach", ITEM, processor=step("convert", ITEM, type="integer")))], {"l": [["1"], ["2", "3"]]}, {"l": [[1], [2, 3]]}),
    ([step("foreach", "o", processor=[step("append", "keys", value="{{_ingest._key}}"), step("uppercase", "_ingest._key")])], {"o": {"a": 1, "b": 2}}, {"o": {"A": 1, "B": 2}, "keys": ["a", "b"]}),
    ([step("foreach", "l", processor=step("convert", ITEM, type="integer"), on_failure=[mark("a")])], {"l": ["1", "x"]}, {"a": True}),
    ([step("foreach", "l", processor=step("convert", ITEM, type="integer"), ignore_failure=True)], {"l": ["1", "x", "2"]}, {"l": [1, "x", 2]}),
    ([step("foreach", "l", processor=step("convert", ITEM, type="integer", on_failure=[mark(ITEM, 0)]))], {"l": ["1", "x"]}, {"l": [1, 0]}),
    ([step("commit", destination="x")], {}, Rejected('nothing is staged for "x"')),
    ([step("drop", disabled=True), mark("a", if_="1 / n > 0")], {"n": 0}, Rejected("the condition failed: division by zero")),
]

FACTS = {"s": "Hello", "n": 5, "t": "7", "l": ["a", 1], "o": {"k": None, "a b": 1}, "yes": True, "@at": 1}
TRUE = [
    "s == 'Hello' && ctx.n == 5.0 and logEntry.o['a b'] == 1", "service.s == \"Hello\"", "ctx?.gone?.deep == nil", "yes", "!gone", "not (n < 5)",
    "n >= 5 && n <= 5 && n > -1 && t > 6", "l.contains('a') && l contains 1 && s.contains('ell')", "['x', 'Hello'].contains(s)", "['x'].notcontains(s)",
    "n in [4, 5] && s not in ['a']", "ctx.containsKey('o') && o.containsKey('k') && hasField(logEntry, 'o.k')", "s.toLowerCase().startsWith('he')",
    "lower(s) contains 'hell'", "s matches '^H.*o$' && s =~ /^h/i && s ==~ /H.*/", "l.size() == 2 && len(s) == 5 && !s.isEmpty()", "n * 2 + 1 == 11 && n % 2 == 1",
    "l[0] == 'a' && l[-1] == 1", "(gone ?? 3) == 3", "n > 1 ? yes : false", "s instanceof String && n instanceof Number", "ctx['@at'] == 1", "false || n == 1 || yes",
    "s" + " matches 'e'" * 30, "!(n" + " instanceof Number" * 30 + ")",
]
FALSE = ["gone > 1", "gone < 1", "s > 1", "gone.contains('a')", "n == '5'", "s", "gone + 1 == 1", "service == 'Hello'", "s ==~ /ell/", "gone matches '.*'"]
# fmt: on
CASES += [([mark("r", if_=condition)], FACTS, {"r": True}) for condition in TRUE]
CASES += [([mark("r", if_=condition)], FACTS, {}) for condition in FALSE]
HANDLES = {"processors": [mark("a"), FAIL, mark("b")], "on_failure": [mark("in", "{{_ingest.on_failure_pipeline}}")]}


def outcomes(millrace, cases):
    """Of each (steps, event): an event, DROPPED or Rejected. A run and a simulation must agree on them."""
    millrace.config(NETWORKS, "networks.csv")
    millrace.config(ROLES, "roles.csv")
    transforms = {
        "open": {"type": "remap", "inputs": ["in"], "source": "%case = .case\n. = .event"},
        "pick": {"type": "route", "inputs": ["open"], "reroute_unmatched": False, "route": {}},
        "close": {"type": "remap", "inputs": ["case*"], "source": '. = {"case": %case, "event": .}'},
    }
    for i, (steps, _) in enumerate(cases):
        transforms["pick"]["route"][f"n{i}"] = f"%case == {i}"
        transforms[f"case{i}"] = {"type": "pipeline", "inputs": [f"pick.n{i}"], "processors": steps}
        if "handles" in str(steps):
            transforms[f"case{i}"]["pipelines"] = {"handles": HANDLES}
    sources = {"in": {"type": "stdin", "decoding": {"codec": "json"}}}
    sinks = {"out": {"type": "console", "inputs": ["close"], "encoding": {"codec": "json"}}}
    config = ["-c", millrace.config({"sources": sources, "transforms": transforms, "sinks": sinks})]
    lines = "".join(json.dumps({"case": i, "event": event}) + "\n" for i, (_, event) in enumerate(cases))

    ran, simulated = [DROPPED] * len(cases), [DROPPED] * len(cases)
    for line in millrace.run("run", *config, stdin=lines).json_lines():
        ran[line["case"]] = line["event"]
    for reject in millrace.run("rejects", "list").json_lines():
        i = int(reject["component"].removeprefix("case"))
        assert reject["event"] == cases[i][1], "a reject holds the event as it came"
        ran[i] = Rejected(reject["reason"])
    for line in millrace.run("simulate", "--json", *config, stdin=lines).json_lines():
        if line["outcome"] in ("delivered", "rejected"):
            simulated[line["sample"] - 1] = line["event"]["event"] if "event" in line else Rejected(line["remark"])
    assert [(case, a, b) for case, a, b in zip(cases, ran, simulated, strict=True) if a != b] == []
    return ran


def test_each_processor_gives_what_it_should(millrace):
    wrong = []
    for (steps, event, want), got in zip(CASES, outcomes(millrace, [case[:2] for case in CASES]), strict=True):
        if isinstance(want, Rejected):
            is_right = isinstance(got, Rejected) and want.part in got.part
        else:
            whole = want.event if isinstance(want, Only) else want if want == DROPPED else event | want
            is_right = not isinstance(got, Rejected) and json.dumps(got, sort_keys=True) == json.dumps(
                whole, sort_keys=True
            )
        if not is_right:
            wrong.append(f"{steps} gave {got}")
    assert not wrong, "\n".join(wrong)


def test_geoip_adds_the_place_of_the_first_address_that_it_knows(millrace):
    writer = MMDBWriter(ip_version=6, ipv4_compatible=True, database_type="GeoLite2-City")
    oslo = {"city": {"names": {"en": "Oslo"}}, "continent": {"code": "EU"}, "country": {"iso_code": "NO"}}
    writer.insert_network(IPSet(["192.0.2.0/24"]), oslo)
    writer.to_db_file(str(millrace.folder / "GeoLite2-City.mmdb"))
    addresses = [["198.51.100.1", "192.0.2.1"], "198.51.100.1", "nonsense"]
    known, unknown, bad = outcomes(millrace, [([step("geoip", "ip")], {"ip": each}) for each in addresses])
    assert known["geo"] == {"city_name": "Oslo", "continent_name": "Europe", "country_iso_code": "NO"}
    assert unknown == {"ip": "198.51.100.1"}
    assert '"nonsense" is not an IP address' in bad.part


def test_steps_that_are_compiled_together_do_what_they_do_one_by_one(millrace):
    chance = random.Random(9)

    def field():
        return chance.choice(["a", "b", "c", "a.x", "b.0", "{{k}}"])

    def value():
        return chance.choice(["X y", "12", 3, None, ["p", "Q"], {"x": " z"}, "{{a}}"])

    def any_step():
        name, options = chance.choice([
            ("set", {"value": value()}), ("append", {"value": "v"}), ("remove", {}), ("keep", {}), ("lowercase", {}),
            ("trim", {"target_field": field()}), ("rename", {"target_field": field()}), ("convert", {"type": "auto"}),
            ("split", {"separator": " "}), ("join", {"separator": "+"}), ("json", {}), ("sort", {}),
            ("dissect", {"pattern": "%{b} %{a.x}"}), ("foreach", {"processor": step("uppercase", ITEM)}),
        ])  # fmt: skip
        extras = [
            {},
            {},
            {"ignore_missing": True},
            {"ignore_failure": True},
            {"if": "a != null"},
            {"on_failure": [mark("e")]},
        ]
        return step(name, field(), **options, **chance.choice(extras))

    cases = [([any_step() for _ in range(4)], {"k": "c", "a": value(), "b": value(), "c": value()}) for _ in range(150)]
    rejected = sum(isinstance(each, Rejected) for each in outcomes(millrace, cases))
    assert 20 < rejected < 130


@pytest.mark.parametrize(
    ("processor", "message"),
    [
        ("lowercas: {field: a}", 'the processor "lowercas" is not supported; did you mean "lowercase"?'),
        ("trim: {feld: a}", 'trim: unknown option "feld"; did you mean "field"?'),
        ("drop: {if: a = 1}", 'drop.if: expected "==" at "= 1"'),
        (f"drop: {{if: '{'(' * 100}a{')' * 100}'}}", "nests too deep"),
        (f"drop: {{if: 'a{'[0]' * 20000}'}}", "nests too deep"),
        ("gsub: {field: a, pattern: '(', replacement: ''}", "gsub.pattern: "),
        ("grok: {field: a, patterns: ['%{IPX:a}']}", 'there is no pattern "IPX"'),
        ("set: {field: a, value: '{{#b}}'}", "a template holds just a field's name"),
        ("date: {field: a, timezone: Mars}", '"Mars" is not a time zone'),
        ("geoip: {field: a}", "GeoLite2-City.mmdb"),
        ("pipeline: other", 'there is no pipeline "other"'),
        ("vrl: .a = upcase(.b)", "E103"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_step_is_refused_with_its_line(millrace, processor, message):
    config = millrace.config(f"pipeline:\n  processors:\n    - {processor}\n")
    errors = millrace.run("validate", config, code=78).stderr
    assert errors.startswith(f"{config}:3:")
    assert message in errors
