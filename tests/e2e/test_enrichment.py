"""Enrichment tables: CSV files and MaxMind databases."""

import signal

import pytest
from mmdb_writer import MMDBWriter
from netaddr import IPSet

from support.sources import await_events

HOSTS = "name,team,cores,since\nweb1,shop,8,2024-03-01\nweb2,shop,16,2025-06-01\nDB1,Données,64,2023-01-15\n"
SCHEMA = {"cores": "integer", "since": "date"}
WEB1 = {"name": "web1", "team": "shop", "cores": 8, "since": "2024-03-01T00:00:00Z"}


def csv_table(millrace, content=HOSTS, **encoding):
    (millrace.folder / "hosts.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return {"type": "file", "file": {"path": "hosts.csv", "encoding": {"type": "csv"} | encoding}, "schema": SCHEMA}


def mmdb_table(millrace, database_type, networks, table_type="geoip"):
    writer = MMDBWriter(ip_version=6, ipv4_compatible=True, database_type=database_type)
    for network, record in networks.items():
        writer.insert_network(IPSet([network]), record)
    writer.to_db_file(str(millrace.folder / "geo.mmdb"))
    return {"type": table_type, "path": "geo.mmdb"}


def pipeline(millrace, table, lookup):
    source = f'found, err = {lookup}; . = {{"found": err || found}}'
    return millrace.config(
        {
            "enrichment_tables": {"table": table},
            "sources": {"in": {"type": "stdin"}},
            "transforms": {"t": {"type": "remap", "inputs": ["in"], "source": source}},
            "sinks": {"out": {"type": "console", "inputs": ["t"], "encoding": {"codec": "json"}}},
        }
    )


def look_up(millrace, table, lookup, *messages):
    result = millrace.run("-c", pipeline(millrace, table, lookup), stdin="\n".join(messages))
    return [event["found"] for event in result.json_lines()]


def refusal(millrace, table, lookup):
    return millrace.run("-c", pipeline(millrace, table, lookup), code=78).stderr


def get(condition='{"name": .message}', more=""):
    return f'get_enrichment_table_record("table", {condition}{more})'


def names(condition, more=""):
    return f'find_enrichment_table_records("table", {condition}, select: ["name"]{more})'


def test_a_row_is_found_with_its_columns_typed(millrace):
    found, missing = look_up(millrace, csv_table(millrace), get(), "web1", "db1")
    assert found == WEB1
    assert 'no row of "table" fits {"name":"db1"}' in missing


def test_get_wants_one_row_and_find_gives_all_in_the_order_of_the_file(millrace):
    table = csv_table(millrace)
    assert "more than one row" in look_up(millrace, table, get('{"team": .message}'), "shop")[0]
    assert look_up(millrace, table, names('{"team": .message}'), "shop", "x") == [
        [{"name": "web1"}, {"name": "web2"}],
        [],
    ]


@pytest.mark.parametrize(
    ("lookup", "message", "name"),
    [
        (names('{"team": .message}', ", case_sensitive: false"), "DONNÉES", "DB1"),
        (names('{"cores": to_int!(.message), "team": "shop"}'), "16", "web2"),
        (names('{"name": .message}', ', wildcard: "web2"'), "unknown", "web2"),
        (names("""{"team": .message, "since": {"from": t'2025-01-01T00:00:00Z', "to": now()}}"""), "shop", "web2"),
    ],
    ids=["case", "two columns", "wildcard", "dates"],
)
def test_conditions(millrace, lookup, message, name):
    assert look_up(millrace, csv_table(millrace), lookup, message) == [[{"name": name}]]


SAVED = {
    "windows": "\ufeff" + HOSTS.replace("\n", "\r\n"),
    "old mac": HOSTS.replace("\n", "\r").rstrip(),
    "excel": "sep=;\n" + HOSTS.replace(",", ";"),
    "empty cells around": ",,,,\n\n" + HOSTS.replace("\n", ",\n") + ",,,,\n",
    "semicolons": HOSTS.replace(",", ";"),
    "tabs": "\n" + HOSTS.replace(",", "\t"),
    "numbers with a point": HOSTS.replace(",8,", ",8.0,"),
    "date with slashes": HOSTS.replace("2024-03-01", "2024/03/01"),
    "date in words": HOSTS.replace("2024-03-01", '"Mar 1, 2024"'),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in HOSTS.splitlines()),
    "padded": HOSTS.replace(",", ", "),
    "padded with tabs": HOSTS.replace(",", ",\t"),
    "padded, from excel": "sep=;\n" + HOSTS.replace(",", "; "),
    "padded, below an empty row": ",,,\n" + HOSTS.replace(",", ", "),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_spreadsheets_save_it_gives_the_same_rows(millrace, form):
    assert look_up(millrace, csv_table(millrace, SAVED[form]), get(), "web1") == [WEB1]


@pytest.mark.parametrize(
    ("content", "site"),
    [
        ("name, site\nweb1, oslo\n", "oslo"),
        ('name, site\nweb1, " oslo, no "\n', " oslo, no "),
        ("name,site\nweb1, oslo \n", " oslo "),
        ('name,site,"rack, row"\nweb1, oslo ,1\n', " oslo "),
    ],
)
def test_blanks_are_kept_unless_the_header_shows_them_to_be_padding(millrace, content, site):
    table = csv_table(millrace, content) | {"schema": {}}
    assert look_up(millrace, table, get(more=', ["site"]'), "web1") == [{"site": site}]


UNCLEAR = {
    "title": ("Our hosts\n" + HOSTS, "line 2: it has 4 cells, but the first row has 1; remove any title"),
    "latin-1": (HOSTS.encode("latin-1"), 'line 4: the text is not UTF-8; save the file as "CSV UTF-8"'),
    "date": (HOSTS.replace("2024-03-01", "01/03/2024"), 'line 2: column "since": "01/03/2024" does not fit'),
    "short year": (HOSTS.replace("2024-03-01", "01/03/24"), 'line 2: column "since": "01/03/24" does not fit'),
    "number": (HOSTS.replace(",64,", ',"1,024",'), 'line 4: column "cores": "1,024" does not fit'),
    "open quote": (HOSTS.replace("web2", '"web2'), "line 3: a quote is never closed"),
}


@pytest.mark.parametrize("form", UNCLEAR)
def test_a_file_that_is_unclear_is_refused_with_the_line_and_the_cause(millrace, form):
    content, message = UNCLEAR[form]
    assert f"hosts.csv, {message}" in refusal(millrace, csv_table(millrace, content), get())


def test_a_wrong_table_or_column_does_not_compile(millrace):
    table = csv_table(millrace)
    assert 'no column "nam"; the nearest is "name"' in refusal(millrace, table, get('{"nam": .message}'))
    assert 'no table "tabel"; the nearest is "table"' in refusal(millrace, table, get().replace('"table"', '"tabel"'))


def test_a_large_table_is_indexed(millrace):
    """Without an index, this would take 10,000 million comparisons."""
    rows = "".join(f"h{n},t{n % 7},{n},2024-01-01\n" for n in range(200_000))
    wanted = range(0, 200_000, 4)
    found = look_up(millrace, csv_table(millrace, HOSTS + rows), get(more=', ["cores"]'), *(f"h{n}" for n in wanted))
    assert found == [{"cores": n} for n in wanted]


@pytest.mark.threaded
def test_sighup_reads_the_file_again_and_a_broken_one_leaves_the_old_rows(millrace):
    process = millrace.start("-c", pipeline(millrace, csv_table(millrace), get(more=', ["team"]')))

    def team(count):
        process.send("web1\n")
        return await_events(process, count)[-1]["found"]["team"]

    assert team(1) == "shop"
    csv_table(millrace, HOSTS.replace("shop", "search"))
    assert team(2) == "shop"
    process.popen.send_signal(signal.SIGHUP)
    process.wait_for("reloaded the config")
    assert team(3) == "search"
    csv_table(millrace, HOSTS + "too,short\n")
    process.popen.send_signal(signal.SIGHUP)
    process.wait_for("not reloaded")
    assert team(4) == "search"
    assert "hosts.csv, line 5" in process.wait().stderr


OSLO = {
    "city": {"names": {"en": "Oslo"}},
    "country": {"iso_code": "NO", "names": {"en": "Norway", "de": "Norwegen"}},
    "location": {"latitude": 59.5, "longitude": 10.75, "time_zone": "Europe/Oslo"},
    "subdivisions": [{"iso_code": "E"}, {"iso_code": "03"}],
}


def test_a_geoip_table_gives_the_usual_fields_in_the_chosen_language(millrace):
    table = mmdb_table(millrace, "GeoLite2-City", {"192.0.2.0/24": OSLO, "2001:db8::/32": OSLO}) | {"locale": "de"}
    v4, v6, missing, wrong = look_up(millrace, table, get(), "192.0.2.9", "2001:db8::1", "198.51.100.1", "web1")
    assert {key: value for key, value in v4.items() if value is not None} == {
        "country_code": "NO",
        "country_name": "Norwegen",
        "region_code": "03",
        "latitude": 59.5,
        "longitude": 10.75,
        "timezone": "Europe/Oslo",
        "network": "192.0.2.0/24",
    }
    assert v6 == v4 | {"network": "2001:db8::/32"}
    assert "no row" in missing
    assert '"web1" is not an IP address' in wrong


def test_an_mmdb_table_gives_records_as_they_are(millrace):
    table = mmdb_table(millrace, "Sites", {"192.0.2.0/24": OSLO}, "mmdb")
    assert look_up(millrace, table, get(), "192.0.2.9") == [OSLO]
    assert look_up(millrace, table, get(more=', ["country.iso_code"]'), "192.0.2.9") == [
        {"country": {"iso_code": "NO"}}
    ]
    assert "needs `type: mmdb`" in refusal(millrace, table | {"type": "geoip"}, get())


def test_a_database_may_be_overwritten_in_use_and_sighup_takes_the_new_one(millrace):
    def write(number):
        return mmdb_table(millrace, "GeoLite2-ASN", {"192.0.2.0/24": {"autonomous_system_number": number}})

    process = millrace.start("-c", pipeline(millrace, write(64500), get()))
    process.send("192.0.2.1\n")
    await_events(process, 1)
    (millrace.folder / "geo.mmdb").write_text("cut short")
    process.send("192.0.2.1\n")
    await_events(process, 2)
    write(64501)
    process.popen.send_signal(signal.SIGHUP)
    process.wait_for("reloaded the config")
    process.send("192.0.2.1\n")
    assert [event["found"]["autonomous_system_number"] for event in await_events(process, 3)] == [64500, 64500, 64501]
    process.wait()
