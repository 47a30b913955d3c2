"""`millrace import whisper`, with Graphite's own `whisper` as the oracle."""

import datetime
import hashlib
import os
import pty
import random
import shutil
import signal
import struct
import subprocess
import zoneinfo
from pathlib import Path

import pytest
import whisper  # type: ignore[import-untyped]

from support import BINARY, wait_until
from support.clickhouse import Database
from support.graphite import METHODS, NOW, archives, create_tables, history, make, stored, wave
from support.program import Millrace

FIXTURES = Path(__file__).with_name("graphite")


@pytest.fixture
def tree(tmp_path: Path) -> Path:
    return tmp_path / "whisper"


def tagged_path(tree: Path, name: str, hashed: bool) -> Path:
    digest = hashlib.sha256(name.encode()).hexdigest()
    return tree / "_tagged" / digest[:3] / digest[3:6] / f"{digest if hashed else name.replace('.', '_DOT_')}.wsp"


@pytest.mark.threaded
def test_every_instant_comes_once_from_the_right_archive(millrace: Millrace, db: Database, tree: Path, transport: str):
    chance = random.Random(1)
    expected = {f"a.{method}": history(make(tree / f"a/{method}.wsp", method=method)) for method in METHODS}
    gaps = [t for t in range(NOW - 8 * 3600, NOW, 10) if chance.random() < 0.5 and t % 1700 > 400] + [NOW]
    expected["stale"] = history(make(tree / "stale.wsp", times=gaps, x_files_factor=0.5))
    died = NOW - 400 * 86400
    expected["dead"] = history(make(tree / "dead.wsp", times=range(died - 8 * 3600, died + 1, 10)), died)
    make(tree / "backfilled.wsp", times=[NOW])
    whisper.update(str(tree / "backfilled.wsp"), 5, NOW - 7200, now=NOW)
    expected["backfilled"] = {NOW: wave(NOW), (NOW - 7200) // 600 * 600: 5}
    with make(tree / "misplaced.wsp", times=range(NOW - 100, NOW + 1, 10)).open("r+b") as file:
        file.seek(52 + 3 * 12)
        file.write(struct.pack(">Id", NOW + 300, 1))
    expected["misplaced"] = history(tree / "misplaced.wsp")
    make(tree / "empty.wsp", times=[])
    expected["clock"] = history(make(tree / "clock.wsp", "10s:1h", times=range(NOW - 100, NOW + 1, 10)))
    whisper.update_many(str(tree / "clock.wsp"), [(NOW + 86400 * 30 + 500, 1)], now=NOW)

    db.server.query(f"DROP DATABASE {db.name}")
    result = millrace.run("import", "whisper", tree, "--to", db.url(transport))
    assert stored(db) == expected
    assert "it is a ReplacingMergeTree" in result.stderr and "1 more lie in the future" in result.stdout
    assert f"Moved {sum(map(len, expected.values()))} points of {len(expected)} series" in result.stdout


def test_the_index_has_what_graphite_clickhouse_looks_for(millrace: Millrace, db: Database, tree: Path):
    times = range(NOW // 3600 * 3600 - 40 * 86400, NOW, 3600)
    make(tree / "a/b/c.wsp", "1h:60d", times=times)
    make(tagged_path(tree, "disk.used;dc=x y;host=a&b", hashed=False), times=[NOW])
    make(tagged_path(tree, "cpu;a1=x;a=y", hashed=True), times=[NOW])
    lost = millrace.run("import", "whisper", tree, "--dry-run", code=1)
    assert "is named by the hash of its series" in lost.stderr

    names = millrace.config("\ufeffother;a=b\r\n\r\ncpu;a=y;a1=x\r\n", "names.txt")
    millrace.run("import", "whisper", tree, "--to", db.url(), "--tagged-names", names, env={"TZ": "Asia/Tokyo"})
    days = {str(datetime.datetime.fromtimestamp(t, zoneinfo.ZoneInfo("Asia/Tokyo")).date()) for t in times}
    tree_rows = [(20001, "a."), (20002, "a.b."), (20003, "a.b.c"), (30003, "c.b.a")]
    assert sorted(tuple(row.values()) for row in db.rows("SELECT Date, Level, Path FROM graphite_index")) == sorted(
        [("1970-02-12", *row) for row in tree_rows]
        + [(day, *row) for day in days for row in [(3, "a.b.c"), (10003, "c.b.a")]]
    )
    assert db.query("SELECT count() FROM graphite WHERE Date != toDate(toDateTime(Time), 'Asia/Tokyo')") == "0"
    assert db.query("SELECT Path, groupArray(Tag1), any(Tags) FROM graphite_tagged GROUP BY 1 ORDER BY 1").split(
        "\n"
    ) == [
        "cpu?a=y&a1=x\t['__name__=cpu','a1=x','a=y']\t['__name__=cpu','a=y','a1=x']",
        "disk.used?dc=x+y&host=a%26b\t['__name__=disk.used','dc=x y','host=a&b']\t"
        "['__name__=disk.used','dc=x y','host=a&b']",
    ]


def test_files_that_go_carbon_compressed(millrace: Millrace, db: Database, tree: Path):
    """go-whisper wrote both: every 10 s up to 1700000000, point i as i * i % 1000 / 8, leaving out i % 17 == 3."""

    def written(count: int) -> dict[int, float]:
        return {1700000000 - (count - 1 - i) * 10: i * i % 1000 / 8 for i in range(count) if i % 17 != 3}

    shutil.copytree(FIXTURES, tree)
    millrace.run("import", "whisper", tree, "--to", db.url())
    found = stored(db)
    for name, points, combine in [("sum", written(3000), sum), ("mix", written(1500), lambda v: sum(v) / len(v))]:
        times = sorted(found[name])
        assert times[0] <= min(points) and times[-1] == max(points) and len(times) > 500
        for start, end in zip(times, [*times[1:], 1700000010], strict=True):
            assert found[name][start] == pytest.approx(combine([v for t, v in points.items() if start <= t < end]))

    damaged = bytearray((tree / "sum.wsp").read_bytes())
    damaged[int.from_bytes(damaged[63:67]) + 20] ^= 4
    (tree / "sum.wsp").write_bytes(damaged)
    assert "has a wrong checksum" in millrace.run("import", "whisper", tree, "--dry-run", code=1).stderr


def test_a_damaged_file_is_named_and_skipped(millrace: Millrace, db: Database, tree: Path):
    create_tables(db)
    good = make(tree / "good.wsp").read_bytes()
    cases = {
        "empty": (b"", "cut short"),
        "short": (good[:-5], f"cut short, at {len(good) - 5} of {len(good)} bytes"),
        "text": (b"this is no Whisper file at all", "archives"),
        "method": (b"\0\0\0\x63" + good[4:], "aggregation method, 99"),
        "slot": (good[:100] + b"\x12\x34\x56\x78" + good[104:], "slot 4 of archive 0"),
    }
    for name, (content, _) in cases.items():
        (tree / f"{name}.wsp").write_bytes(content)
    (tree / "loop").symlink_to(tree)
    result = millrace.run("import", "whisper", tree, "--to", db.url(), code=1)
    for name, (_, reason) in cases.items():
        assert any(f"{name}.wsp" in line and reason in line for line in result.stderr.splitlines()), name
    assert stored(db) == {"good": history(tree / "good.wsp")}


def test_prefix_filter_and_adjacent_ranges(millrace: Millrace, db: Database, tree: Path):
    create_tables(db)
    whole = history(make(tree / "a/x.wsp", method="sum"))
    make(tree / "b/x.wsp", times=[NOW])
    command = ["import", "whisper", tree, "--to", db.url(), "--name-prefix", "old.", "--name-filter", r"^old\.a\."]
    listing = millrace.run(*command, "--dry-run").stdout
    assert listing.startswith(f"old.a.x\t{len(whole)}\t") and "10:60,60:60,600:36\nWould move" in listing
    assert stored(db) == {}

    cut, later = NOW - 3600 + 15, NOW - 100  # within the bucket at a seam, and on a point
    millrace.run(*command, "--import-from", cut, "--import-until", later)
    assert stored(db) == {"old.a.x": {t: v for t, v in whole.items() if cut <= t < later}}
    millrace.run(*command, "--import-until", cut)
    millrace.run(*command, "--import-from", datetime.datetime.fromtimestamp(later, datetime.UTC).isoformat())
    assert stored(db) == {"old.a.x": whole}


def test_templates_and_vrl_make_names_and_labels(millrace: Millrace, db: Database, tree: Path):
    for path in ["servers/web1/cpu/idle", "servers/db/disk/sda/used", "apps/shop/orders", "tmp/x"]:
        make(tree / f"{path}.wsp", times=[NOW], value=len(path).__mul__)
    vrl = 'if .name == "tmp.x" { abort }\n'
    vrl += 'if starts_with!(.name, "apps.") { .tags.app = split!(.name, ".")[1]; .name = "orders" }'
    templates = [
        "--template",
        "servers.* .host.measurement* dc=eu,env=x",
        "--template",
        "servers.db .host.measurement.device",
    ]
    millrace.run("import", "whisper", tree, "--to", db.url() + "?layout=metrics", *templates, "--vrl", vrl)
    assert db.query(
        "SELECT metric_name, host, tags, toUInt32(timestamp), value / toUInt32(timestamp) FROM metrics ORDER BY 1"
    ).split("\n") == [
        f"cpu_idle\tweb1\t{{'dc':'eu','env':'x','host':'web1'}}\t{NOW}\t21",
        f"disk_used\tdb\t{{'device':'sda','host':'db'}}\t{NOW}\t24",
        f"orders\t\t{{'app':'shop'}}\t{NOW}\t16",
    ]


def test_schema_conversion_conserves_sums_and_shifts_nothing(millrace: Millrace, db: Database, tree: Path):
    schemas = millrace.config(
        "\ufeff# as typed\r\n[fine]\r\nPattern = ^fine\\.\r\nretentions = 10s:1d\r\n\r\n"
        "[rest]\r\npattern: .*\r\nRETENTIONS = 30s:20min:10min:2 , 1800:48\r\n",
        "storage-schemas.conf",
    )
    start = (NOW - 5 * 3600) // 1800 * 1800
    times = range(start, NOW + 1, 10)
    make(tree / "fine/ones.wsp", method="sum", times=times, value=lambda _: 1)
    make(tree / "fine/hour.wsp", method="max", times=times, value=lambda t: t // 600)
    for method in METHODS:
        make(tree / f"{method}.wsp", "10s:6h,1m:12h", method, times)
    millrace.run("import", "whisper", tree, "--to", db.url(), "--dst-schemas", schemas)
    found = stored(db)
    assert found["fine.ones"] == dict.fromkeys(times, 1)
    assert found["fine.hour"] == {t: t // 600 for t in times}
    assert sum(found["sum"].values()) == sum(map(wave, times))

    millrace.run("import", "whisper", tree, "--to", "whisper:out", "--dst-schemas", schemas)
    for method in METHODS:
        for step, _, points in archives(millrace.folder / f"out/{method}.wsp"):
            assert max(points) == NOW // step * step and min(points) == max(
                start, max(points) - 39 * step - (step > 30) * 86400
            )
            for time, value in points.items():
                slots = [wave(t) if t <= NOW else None for t in range(time, time + step, 10)]
                assert value == pytest.approx(whisper.aggregate(method, [v for v in slots if v is not None], slots))

    schemas.write_text("[a]\npattern = .\nretentions = 10s:1h,25s:1d\n")
    refused = millrace.run("import", "whisper", tree, "--dry-run", "--dst-schemas", schemas, code=78)
    assert "storage-schemas.conf:3: the step of 25 s is not a larger multiple" in refused.stderr


def test_a_later_run_adds_only_what_is_new_and_verify_sees_faults(millrace: Millrace, db: Database, tree: Path):
    create_tables(db)
    path = make(tree / "a.wsp", method="sum", times=range(NOW - 4 * 3600, NOW - 1799, 10))
    command = ["import", "whisper", tree, "--to", db.url(), "--json"]
    assert "holds nothing" in millrace.run(*command, "--verify", code=1).stderr
    millrace.run(*command)
    first, index_rows = stored(db), db.count("graphite_index")
    again = millrace.run(*command, "--data-dir", "elsewhere").json_lines()[0]
    assert again["present"] == again["points"] and stored(db) == first and db.count("graphite_index") == index_rows

    # The file ages, so that what was stored finely is now coarse in it; and its last point is written over.
    make(path, times=range(NOW - 1790, NOW + 1, 10))
    millrace.run(*command)
    make(path, times=[NOW], value=lambda _: 1000)
    assert millrace.run(*command).json_lines()[0]["replaced"] == 1
    assert sum(stored(db)["a"].values()) == sum(history(path).values())
    millrace.run(*command, "--verify")

    db.query(f"DELETE FROM graphite WHERE Time IN ({NOW - 10}, {NOW - 20})")
    db.query(f"INSERT INTO graphite VALUES ('a', 0.3, {NOW - 20}, today(), 0), ('a', 1, {NOW - 30}, today(), 0)")
    result = millrace.run(*command, "--verify", code=1)
    assert "a: 1 points are missing, 1 different and 1 doubled" in result.stderr


def test_what_the_server_has_rolled_up_is_not_added_again(millrace: Millrace, db: Database, tree: Path):
    create_tables(db)
    end = NOW // 600 * 600
    make(tree / "a.wsp", "10s:2h", "sum", range(end - 3600, end + 1, 10), lambda _: 1)
    db.query(
        f"INSERT INTO graphite SELECT 'a', if(number = 6, 1, 60), {end - 3600} + number * 600, today(), 0"
        " FROM numbers(7)"
    )
    millrace.run("import", "whisper", tree, "--to", db.url())
    assert db.query("SELECT count(), sum(Value) FROM graphite") == "7\t361"


def test_a_ttl_that_would_erase_history_is_refused_up_front(millrace: Millrace, db: Database, tree: Path):
    create_tables(db, "TTL Date + INTERVAL 1 MONTH")
    make(tree / "a.wsp", "1h:5y", times=[NOW - 86400, NOW])
    make(tree / "z.wsp", "1h:5y", times=[NOW - 50 * 86400, NOW])
    command = ["import", "whisper", tree, "--to", db.url()]
    assert (
        "the TTL of graphite, Date + toIntervalMonth(1), would erase history" in millrace.run(*command, code=1).stderr
    )
    assert db.count("graphite") == 0
    millrace.run(*command, "--name-filter", "a")
    assert db.count("graphite") == 2


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGQUIT])
def test_a_signal_ends_an_import_as_a_failure_also_after_a_first_pass(
    millrace: Millrace, db: Database, tree: Path, stop: int
):
    create_tables(db, "TTL Date + INTERVAL 1 MONTH")
    db.query("RENAME TABLE graphite_index TO away")
    db.query("CREATE VIEW graphite_index AS SELECT * FROM away")  # which takes no rows, so the import cannot end
    make(tree / "a.wsp", times=[NOW])
    process = millrace.start("import", "whisper", tree, "--to", db.url())
    process.wait_for("graphite_index")
    assert "looks for the oldest point first" in process.stop(stop, code=1).stderr


def test_only_carbons_own_folder_holds_tagged_series_and_a_dead_link_is_named(millrace: Millrace, tmp_path: Path):
    tree = tmp_path / "old_tagged/one/two"
    for path in ("app/is_tagged/foo/bar/count.wsp", "_tagged/foo/bar/plain.wsp", "cpu.wsp"):
        make(tree / path, times=[NOW])
    make(tagged_path(tree, "disk.used;dc=eu", hashed=False), times=[NOW])
    (tree / "servers").symlink_to(tmp_path / "unmounted")
    result = millrace.run("import", "whisper", tree, "--dry-run", code=1)
    names = {line.split("\t")[0] for line in result.stdout.splitlines() if "\t" in line}
    assert names == {"app.is_tagged.foo.bar.count", "_tagged.foo.bar.plain", "cpu", "disk.used;dc=eu"}
    assert f"skipped {tree}/servers" in result.stderr


def test_interrupted_at_any_moment_it_doubles_nothing(millrace: Millrace, db: Database, tree: Path):
    create_tables(db)
    with make(tree / "0.wsp", "1s:3d", times=[]).open("r+b") as file:  # update_many() would take minutes
        file.seek(28)
        file.write(b"".join(struct.pack(">Id", t, t % 100) for t in range(NOW - 250000, NOW + 1)))
    for number in range(1, 5):
        os.link(tree / "0.wsp", tree / f"{number}.wsp")
    command = ["import", "whisper", tree, "--to", db.url("native")]
    for stop in (signal.SIGKILL, signal.SIGKILL, signal.SIGINT):
        before, process = db.count("graphite"), millrace.start(*command)
        wait_until(lambda: db.count("graphite") > before or process.popen.poll() is not None)  # noqa: B023
        process.stop(stop, code=None)
    millrace.run(*command)
    assert db.query("SELECT count(), uniqExact(Path, Time) FROM graphite") == f"{5 * 250001}\t{5 * 250001}"


def test_a_terminal_gets_a_bar(millrace: Millrace, db: Database, tree: Path):
    make(tree / "a.wsp")
    ours, theirs = pty.openpty()
    db.query(
        "CREATE TABLE metrics (timestamp DateTime, metric_name String, value Float64, tags Map(String, String),"
        " CONSTRAINT slow CHECK sleep(0.7) = 0) ENGINE = Memory"
    )
    command = [BINARY, "import", "whisper", tree, "--to", db.url() + "?layout=metrics"]
    subprocess.run(command, stderr=theirs, env=millrace.env, check=True)
    shown = os.read(ours, 65536).decode()
    os.close(ours)
    os.close(theirs)
    assert "[####################] 100%" in shown and "/s, 0s left" in shown


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--to", "ftp://localhost"], 78, "--to: expected http"),
        (["--to", "embedded?layout=wide"], 78, "the layout is `graphite` or `metrics`"),
        (["--dry-run", "--import-from", "yesterday"], 78, "is not a time such as"),
        (["--dry-run", "--template", "host.cpu"], 78, "no part is `measurement`"),
        (["--to", "http://me:pass/word@127.0.0.1:1/api/v1/write"], 78, "--to: in a URL's password, write / as %2F"),
        ([], 78, "--to is required"),
    ],
)
def test_mistakes_are_named(millrace: Millrace, tree: Path, arguments: list[str], code: int, message: str):
    make(tree / "a.wsp", times=[NOW])
    assert message in millrace.run("import", "whisper", tree, *arguments, code=code).stderr
