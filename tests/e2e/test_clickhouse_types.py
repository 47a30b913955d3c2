"""What ClickHouse holds after millrace has converted a value for its column. The server is in Europe/Oslo."""

import json
from dataclasses import dataclass

import pytest

from support.clickhouse import QueryError, Server


@dataclass
class Refused:
    reason: str


@dataclass
class Mended:
    """The server's own JSONEachRow takes this value too, but stores something else."""

    stored: str


INVALID, OUT_OF_RANGE = Refused("is not a valid"), Refused("is out of range for")
NOON = "2023-11-14 12:00:00"  # 1699959600


def integer_cases(bits, signed):
    least, most = (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if signed else (0, 2**bits - 1)
    cases = {f'"{least}"': str(least), f'"{most}"': str(most), "100": "100"}
    cases |= {f'"{least - 1}"': OUT_OF_RANGE, f'"{most + 1}"': OUT_OF_RANGE}
    if bits < 64:
        cases |= {
            str(least): str(least),
            str(most): str(most),
            str(least - 1): OUT_OF_RANGE,
            str(most + 1): OUT_OF_RANGE,
        }
    return cases


# For each type, JSON text and what SELECT then shows.
CASES = {
    f"{'' if signed else 'U'}Int{bits}": integer_cases(bits, signed)
    for bits in (8, 16, 32, 64, 128, 256)
    for signed in (False, True)
}
CASES["UInt8"] |= {
    "1.0": "1",
    "true": "1",
    '"true"': "1",
    '" +7 "': "7",
    '"1e2"': "100",
    '""': "0",
    "null": "0",
    '"-0"': "0",
    "1.5": Refused("has a fraction"),
    '"12abc"': INVALID,
    '"-"': INVALID,
    "[1]": INVALID,
}
CASES["UInt64"] |= {
    "9223372036854775807": "9223372036854775807",
    "1e18": "1000000000000000000",
    "1e19": Refused("may have lost digits"),
}
CASES |= {
    "Float64": {
        "0.1": "0.1",
        "3": "3",
        '"1.5"': "1.5",
        '"NaN"': "nan",
        '"-inf"': "-inf",
        "true": "1",
        '""': "0",
        '"1e999"': OUT_OF_RANGE,
        '"high"': INVALID,
    },
    "Float32": {"0.1": "0.1", "3.4e38": "3.4e38", "3.5e38": OUT_OF_RANGE},
    "BFloat16": {"1.999": "1.9921875", "1e39": OUT_OF_RANGE},
    "Bool": {"true": "true", "0": "false", '"TRUE"': "true", "2": INVALID, '"maybe"': INVALID},
    "Decimal(5, 2)": {
        "0.29": "0.29",
        "999.999": "999.99",
        "-0.019": "-0.01",
        '"1e2"': "100",
        "7": "7",
        '""': "0",
        "1000": OUT_OF_RANGE,
        '"1,5"': INVALID,
    },
    "Decimal(18, 4)": {'"-99999999999999.9999"': "-99999999999999.9999", "1e14": OUT_OF_RANGE},
    "Decimal(38, 10)": {
        '"1234567890123456789012345678.0123456789"': "1234567890123456789012345678.0123456789",
        "1e20": Refused("may have lost digits"),
    },
    "Decimal(76, 38)": {f'"-{"9" * 38}.{"9" * 38}"': f"-{'9' * 38}.{'9' * 38}", '"1e38"': OUT_OF_RANGE},
    "String": {
        '"é\\u0000\\"x"': 'é\0"x',
        f'"{"x" * 20000}"': "x" * 20000,
        "12": "12",
        "1.0": "1.0",
        "false": "false",
        '{"a":[1,null]}': '{"a":[1,null]}',
        "null": "",
    },
    "FixedString(3)": {'"abc"': "abc", '"a"': "a", "12": "12", '"éé"': Refused("is too long for")},
    "UUID": {
        '"61F0C404-5cb3-11e7-907b-a6006ad3dba0"': "61f0c404-5cb3-11e7-907b-a6006ad3dba0",
        '"61f0c4045cb311e7907ba6006ad3dba0"': "61f0c404-5cb3-11e7-907b-a6006ad3dba0",
        '"61f0c404-5cb3-11e7-907b-a6006ad3dbaz"': INVALID,
        '""': INVALID,
    },
    "IPv4": {
        '"1.2.3.254"': "1.2.3.254",
        '"010.2.3.4"': "10.2.3.4",
        '"1.2.3.256"': INVALID,
        '"1.2.3"': INVALID,
        '"::1"': INVALID,
    },
    "IPv6": {'"2001:DB8::1"': "2001:db8::1", '"1.2.3.4"': "::ffff:1.2.3.4", '"1::2::3"': INVALID},
    "Enum8('low' = -3, 'it\\'s' = 5)": {
        '"it\'s"': "it's",
        "-3": "low",
        '"5"': "it's",
        "null": Mended("low"),
        "0": Refused("is not in"),
        "261": Refused("is not in"),
        '"LOW"': Refused("is not in"),
    },
    "Enum16('1' = 1000, 'b' = 1)": {'"1"': "1", "1": "b"},
    "Date": {
        '"2023-11-14"': "2023-11-14",
        '"2023/1/4"': "2023-01-04",
        '"20231114"': "2023-11-14",
        "19675": "2023-11-14",
        '"2149-06-06"': "2149-06-06",
        '"2023-11-14T23:30:00Z"': "2023-11-15",
        '"2023-11-14 23:30:00"': "2023-11-14",
        "1699959600000": Mended("2023-11-14"),
        '"2149-06-07"': OUT_OF_RANGE,
        '"1969-12-31"': OUT_OF_RANGE,
        '"2023-02-29"': INVALID,
    },
    "Date32": {
        '"1900-01-01"': "1900-01-01",
        '"2299-12-31"': "2299-12-31",
        "null": "1970-01-01",
        '"1899-12-31"': OUT_OF_RANGE,
        '"2300-01-01"': OUT_OF_RANGE,
    },
    "DateTime": {
        "1699959600": NOON,
        "1699959600.9": NOON,
        '"1699959600"': NOON,
        '"1699959600123"': NOON,
        "1699959600123": Mended(NOON),
        "1699959600123456": Mended(NOON),
        "1699959600123456789": Mended(NOON),
        '"2023-11-14T11:00:00.9Z"': NOON,
        '"2023-11-14T06:00:00-05:00"': NOON,
        '"2023-11-14 16:30:00 +0530"': NOON,
        '"2023-11-14 12:00:00"': NOON,
        '"2023-11-14T12:00"': NOON,
        '"2023-11-14 11:00:00 UTC"': NOON,
        '"2023-11-14 12:00:00 +0100 CET"': NOON,
        '"2023-11-14 14:00:00 MSK"': NOON,
        '"2023-11-14 12:00:00,123"': NOON,
        '"20231114120000"': NOON,
        '"20231114T110000Z"': NOON,
        '"14/Nov/2023:11:00:00 +0000"': NOON,
        '"Tue, 14 Nov 2023 11:00:00 GMT"': NOON,
        '"Tue Nov 14 12:00:00 2023"': NOON,
        '"November 14, 2023 12:00 PM"': NOON,
        '"14.11.23 12:00"': NOON,
        '"11/14/2023 12:00:00"': NOON,
        '"01/02/2023"': "2023-02-01 00:00:00",
        '"2023-11"': "2023-11-01 00:00:00",
        '"2023-11-14 24:00:00"': "2023-11-15 00:00:00",
        '"2023-03-26 02:30:00"': "2023-03-26 01:30:00",  # the clocks skip this one
        "4294967295": "2106-02-07 07:28:15",
        "4294967296": OUT_OF_RANGE,
        "-1": OUT_OF_RANGE,
        '"2023-02-30 00:00:00"': INVALID,
        '"0000-00-00 00:00:00"': INVALID,
        '"2023-11-14 12:00:00 CST"': INVALID,
        '"12:00:00"': INVALID,
        '""': INVALID,
        "true": INVALID,
    },
    "DateTime('Asia/Tokyo')": {'"2023-11-14 12:00:00"': NOON, '"2023-11-14T03:00:00Z"': NOON},
    "DateTime64(3, 'UTC')": {
        "1699963200": Mended(f"{NOON}.000"),
        "1699963200123": f"{NOON}.123",
        "1699963200.123": f"{NOON}.123",
        "1699963200123999999": Mended(f"{NOON}.123"),
        '"2023-11-14T12:00:00.1239Z"': f"{NOON}.123",
        '"1969-12-31 23:59:59.9995"': "1969-12-31 23:59:59.999",
        "-1.5": "1969-12-31 23:59:58.500",
        '"0001-01-01T00:00:00Z"': "0001-01-01 00:00:00.000",
        '"9999-12-31 23:59:59"': "9999-12-31 23:59:59.000",
        "1e25": INVALID,
    },
    "DateTime64(9)": {
        "1699959600123456789": f"{NOON}.123456789",
        '"1699959600.000000001"': f"{NOON}.000000001",
        '"2263-01-01 00:00:00"': OUT_OF_RANGE,
    },
    "Nullable(Int32)": {"-1": "-1", "null": "NULL", '""': Mended("NULL"), '"x"': INVALID},
    "Nullable(String)": {'""': "", "null": "NULL"},
    "Nullable(Enum8('a' = 1))": {'"a"': "a", "null": "NULL"},
    "LowCardinality(String)": {'"a"': "a", '""': "", "5": "5", '"b"': "b"},
    "LowCardinality(Nullable(String))": {'"a"': "a", '""': "", "null": "NULL"},
    "LowCardinality(FixedString(2))": {'"no"': "no", '"nor"': Refused("is too long for")},
    "LowCardinality(Nullable(UInt16))": {"0": "0", "9": "9", "null": "NULL", "-1": OUT_OF_RANGE},
    "Array(UInt8)": {"[]": "[]", '[1,null,"3",""]': "[1,0,3,0]", "[1,256]": OUT_OF_RANGE, "1": INVALID},
    "Array(Array(LowCardinality(Nullable(String))))": {'[[],["a",null],["a"]]': "[[],['a',NULL],['a']]"},
    "Array(LowCardinality(String))": {"[]": "[]"},
    "Map(String, String)": {'{"a":1,"b":{"c":true},"d":null}': """{'a':'1','b':'{"c":true}','d':''}""", '"a"': INVALID},
    "Map(LowCardinality(String), Array(Nullable(Float64)))": {'{"a":[1.5,null],"b":[]}': "{'a':[1.5,NULL],'b':[]}"},
    "Map(UInt8, Date)": {
        '{"1":"2023-11-14"}': "{1:'2023-11-14'}",
        "[[2,0],[1,0]]": "{2:'1970-01-01',1:'1970-01-01'}",
        '{"x":0}': INVALID,
    },
    "Tuple(UInt8, String)": {'[1,"x"]': "(1,'x')", "[1]": INVALID, '{"a":1}': INVALID},
    "Tuple(`a b` UInt8, c Tuple(d LowCardinality(String), e Array(UInt8)))": {
        '{"c":{"e":[2],"d":"x"},"a b":1}': "(1,('x',[2]))",
        '{"z":1}': "(0,('',[]))",
        '[1,["x",[]]]': "(1,('x',[]))",
    },
    "Nested(a UInt8, b String)": {'[{"a":1,"b":"x"},{"a":2}]': "[(1,'x'),(2,'')]"},
    "SimpleAggregateFunction(sum, UInt64)": {"5": "5"},
    "SimpleAggregateFunction(anyLast, LowCardinality(Nullable(String)))": {'"a"': "a", "null": "NULL"},
    "JSON": {
        '{"a":{"b":[1,"x"]},"c.d":true}': '{"a":{"b":[1,"x"]},"c":{"d":true}}',
        "null": "{}",
        '"{\\"a\\":18446744073709551615}"': '{"a":18446744073709551615}',
        '"{\\"a\\":1,\\"a\\":2}"': '{"a":2}',
        '"{\\"a\\":100000000000000000000}"': '{"a":100000000000000000000}',
        '{"a.b":1,"a":{"b":2}}': Refused("is given twice"),
        '{"a":[{"x.y":1,"x":{"y":2}}]}': Refused("is given twice"),
        "[1]": Refused("is not an object"),
        '"{"': Refused("is not an object"),
    },
    "JSON(a.b UInt8, t DateTime64(3, 'UTC'), SKIP z)": {
        '{"a":{"b":"7"},"t":"2023-11-14T12:00:00.5Z","z":1}': f'{{"a":{{"b":7}},"t":"{NOON}.500"}}',
        '{"t":1699963200123456}': Mended(f'{{"a":{{"b":0}},"t":"{NOON}.123"}}'),
        '"{\\"t\\":0,\\"u\\":18446744073709551615}"': (
            '{"a":{"b":0},"t":"1970-01-01 00:00:00.000","u":"18446744073709551615"}'
        ),
        '{"a.b":300}': OUT_OF_RANGE,
        '{"t":"soon"}': INVALID,
    },
    "Array(JSON)": {'[{"a":1},{}]': """['{"a":1}','{}']"""},
    "Point": {"null": "(0,0)", "[1,2]": Refused("millrace does not write the type Point")},
}
COLUMNS = {type_name: f"c{number}" for number, type_name in enumerate(CASES)}
ROWS = [(type_name, text, result) for type_name, cases in CASES.items() for text, result in cases.items()]
SETTINGS = {"flatten_nested": 0, "allow_suspicious_low_cardinality_types": 1}


@pytest.fixture(scope="module")
def clickhouse(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("oslo"), timezone="Europe/Oslo") as server:
        yield server


@pytest.fixture
def load(millrace, db, transport):
    """Sends lines of JSON to the table `t`, and gives the rejects."""

    def run(*lines):
        config = millrace.config(
            {
                "sources": {"lines": {"type": "stdin", "decoding": {"codec": "json"}}},
                "sinks": {
                    "out": {"type": "clickhouse", "inputs": ["lines"], "endpoint": db.url(transport), "table": "t"}
                },
            }
        )
        millrace.run("run", "-c", config, stdin="\n".join(lines) + "\n")
        return millrace.run("rejects", "list").json_lines()

    return run


def as_text(columns):
    return ", ".join(f"ifNull(toString({column}), 'NULL') AS {column}" for column in columns)


def test_every_value_is_stored_rightly_or_rejected_by_column(db, load):
    columns = ", ".join(f"{column} {type_name}" for type_name, column in COLUMNS.items())
    db.query(f"CREATE TABLE t (id UInt32, {columns}) ENGINE = MergeTree ORDER BY id", **SETTINGS)
    rejects = load(*(f'{{"id":{n},"{COLUMNS[type_name]}":{text}}}' for n, (type_name, text, _) in enumerate(ROWS)))

    stored = {row["id"]: row for row in db.rows(f"SELECT id, {as_text(COLUMNS.values())} FROM t")}
    reasons = {reject["event"]["id"]: reject["reason"] for reject in rejects}
    assert sorted([*stored, *reasons]) == list(range(len(ROWS)))
    wrong = []
    for n, (type_name, text, expected) in enumerate(ROWS):
        column = COLUMNS[type_name]
        got = stored[n][column] if n in stored else reasons[n]
        if isinstance(expected, Refused):
            right = f'column "{column}"' in got and expected.reason in got
        else:
            right = got == (expected.stored if isinstance(expected, Mended) else expected)
        if not right:
            wrong.append(f"{type_name} {text}: {got}")
    assert wrong == []


def test_the_cases_agree_with_json_each_row_wherever_it_takes_the_value_and_is_not_mended(db):
    def by_server(type_name, text):
        try:
            source = f'format(JSONEachRow, $type$c {type_name}$type$, $row${{"c":{text}}}$row$)'
            return json.loads(db.query(f"SELECT {as_text(['c'])} FROM {source} FORMAT JSONEachRow", **SETTINGS))["c"]
        except QueryError:
            return None

    wrong, agreed = [], 0
    for type_name, text, expected in ROWS:
        got = None if isinstance(expected, Refused) else by_server(type_name, text)
        agreed += got == expected
        if got == expected.stored if isinstance(expected, Mended) else got not in (None, expected):
            wrong.append(f"{type_name} {text}: {got}")
    assert wrong == []
    assert agreed > 150


def test_a_reject_names_column_value_and_reason(db, load):
    db.query("CREATE TABLE t (id UInt8, port UInt16) ENGINE = MergeTree ORDER BY id")
    [reject] = load('{"id":1,"port":80}', '{"id":2,"port":70000}', '{"id":3,"port":443}')
    assert 'column "port": 70000 is out of range for UInt16' in reject["reason"]
    assert db.query("SELECT groupArray(port) FROM t") == "[80,443]"


def test_defaults_apply_row_by_row_as_they_do_for_json_each_row(db, load):
    columns = """id UInt8, number Int16 DEFAULT -7, ratio Float32 DEFAULT 0.1,
        text LowCardinality(String) DEFAULT 'it\\'s',
        flag Bool DEFAULT true, level Enum8('a' = 1, 'b' = 2) DEFAULT 'b', maybe Nullable(UInt8) DEFAULT 3,
        next UInt16 DEFAULT id + 1, label Nullable(String) DEFAULT concat('#', toString(next)),
        tags Map(String, UInt8) DEFAULT map('id', id), day Date DEFAULT '2020-02-02',
        raw String EPHEMERAL, size UInt8 DEFAULT length(raw), twice UInt16 MATERIALIZED next * 2, same UInt8 ALIAS id"""
    given = {"number": 1, "text": "x", "maybe": 9, "next": 500, "label": "y", "tags": {}, "raw": "four", "size": 1}
    lines = [
        json.dumps({"id": n} | {key: value for bit, (key, value) in enumerate(given.items()) if n >> bit & 1})
        for n in range(0, 256, 5)
    ]
    lines.append(json.dumps({"id": 1} | dict.fromkeys(given)))
    for table in ("t", "twin"):
        db.query(f"CREATE TABLE {table} ({columns}) ENGINE = MergeTree ORDER BY id")
    db.query(f"INSERT INTO twin (id, {', '.join(given)}) FORMAT JSONEachRow", "\n".join(lines).encode())

    assert load(*lines) == []
    assert db.rows("SELECT *, twice, same FROM t ORDER BY id") == db.rows("SELECT *, twice, same FROM twin ORDER BY id")


def test_an_empty_string_takes_a_number_columns_default(db, load):
    db.query("CREATE TABLE t (id UInt8, a UInt8 DEFAULT 7, b Float64 DEFAULT id / 2) ENGINE = MergeTree ORDER BY id")
    assert load('{"id":1,"a":"","b":""}') == []
    assert db.rows("SELECT * FROM t") == [{"id": 1, "a": 7, "b": 0.5}]


def test_an_event_that_gives_no_column_a_value_is_a_reject_if_the_server_would_compute_them_all(db, load):
    db.query("CREATE TABLE t (at DateTime DEFAULT now()) ENGINE = MergeTree ORDER BY at")
    [reject] = load('{"other":1}', '{"at":1699959600}')
    assert "none of the table's columns" in reject["reason"]
    assert db.query("SELECT at FROM t") == NOON


def test_flattened_nested_columns_take_three_forms_and_equal_lengths(db, load):
    db.query("CREATE TABLE t (id UInt8, n Nested(a UInt8, b LowCardinality(String))) ENGINE = MergeTree ORDER BY id")
    [reject] = load(
        '{"id":1,"n":[{"a":1,"b":"x"},{"a":2}]}',
        '{"id":2,"n":{"a":[3],"b":["y"]}}',
        '{"id":3,"n.a":[4,5]}',
        '{"id":4,"n.a":[6],"n.b":[]}',
        '{"id":5}',
    )
    assert 'column "n.b": [] has a length of 0, but "n.a" has one of 1' in reject["reason"]
    assert db.query("SELECT n.a, n.b FROM t ORDER BY id") == "[1,2]\t['x','']\n[3]\t['y']\n[4,5]\t['','']\n[]\t[]"


def test_a_repeated_hour_is_read_as_the_server_reads_it(db, load):
    db.query("CREATE TABLE t (at DateTime) ENGINE = MergeTree ORDER BY at")
    assert load('{"at":"2023-10-29 02:30:00"}') == []
    assert db.query("SELECT at = toDateTime('2023-10-29 02:30:00') FROM t") == "1"


def test_a_dictionary_may_outgrow_its_narrow_indexes(db, load):
    db.query("CREATE TABLE t (c Array(LowCardinality(String))) ENGINE = MergeTree ORDER BY ()")
    assert load(json.dumps({"c": [str(n) for n in range(300)]})) == []
    assert db.query("SELECT c = arrayMap(n -> toString(n), range(300)) FROM t") == "1"
