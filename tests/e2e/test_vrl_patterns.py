"""The VRL functions that go by a library of patterns or rules."""

import json
from pathlib import Path

from support.sinks import lines


def test_grok_gives_vectors_fields_for_the_lines_of_well_known_products(millrace):
    cases = [json.loads(line) for line in Path(__file__).with_name("grok_lines.jsonl").read_text().splitlines()]
    patterns = sorted({case["pattern"] for case in cases})
    program = " else ".join(f'if .pattern == "{each}" {{ parse_grok!(.line, "{each}") }}' for each in patterns)
    assert millrace.run("vrl", program, stdin=lines(cases)).json_lines() == [case["fields"] for case in cases]


def test_parse_etld_follows_each_kind_of_rule(millrace):
    rules = "\ufeff// a.test\r\ntest\r\n\r\nco.test remark\r\n*.wild.test\r\n!own.wild.test\r\nbücher.test\r\nx.y.test"
    expected = {
        "a.b.test": ["test", "b.test", True],
        "a.co.test.": ["co.test.", "a.co.test.", True],
        "co.test": ["co.test", "co.test", True],
        "a.b.wild.test": ["b.wild.test", "a.b.wild.test", True],
        "wild.test": ["test", "wild.test", True],
        "a.own.wild.test": ["wild.test", "own.wild.test", True],
        "a.bücher.test": ["bücher.test", "a.bücher.test", True],
        "a.xn--bcher-kva.test": ["xn--bcher-kva.test", "a.xn--bcher-kva.test", True],
        "a.y.test": ["test", "y.test", True],
        "a.b.other": ["other", "b.other", False],
    }
    program = f'values(parse_etld!(.name, plus_parts: 1, psl: "{millrace.config(rules, "list.dat")}"))'
    found = millrace.run("vrl", program, stdin=lines({"name": name} for name in expected)).json_lines()
    assert found == list(expected.values())
