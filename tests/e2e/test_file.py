"""The file source."""

import gzip
import json
import os
import random
import resource
import shutil
import time

import pytest

from support import wait_until
from support.sources import await_events, messages, printed, rejects, to_console

INDENTED = {"start_pattern": r"^\S", "condition_pattern": r"^\s", "mode": "continue_through", "timeout_ms": 600_000}


@pytest.fixture
def logs(tmp_path):
    (tmp_path / "logs").mkdir()
    return tmp_path / "logs"


@pytest.fixture
def follow(millrace, logs):
    def start(pattern="*.log", **options):
        source = {"type": "file", "include": [f"{logs}/{pattern}"], "glob_minimum_cooldown_ms": 50} | options
        return millrace.start("run", "-c", to_console(millrace, source))

    return start


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def finish(process, count):
    """All that it prints, once that is at least `count` messages and it has had time to print too many."""
    await_events(process, count)
    time.sleep(0.2)
    return messages(process.stop().json_lines())


def numbered(name, numbers):
    return "".join(f"{name} {n:05}\n" for n in numbers)


def test_a_line_has_its_file_and_offset_and_waits_for_its_end(follow, logs):
    (logs / "a.log").write_bytes(b"\xef\xbb\xbfone\r\n\ntw")
    process = follow(offset_key="offset")
    await_events(process, 2)
    append(logs / "a.log", "o\n")
    events = await_events(process, 3)
    assert [(event["message"], event["offset"]) for event in events] == [("one", 3), ("", 8), ("two", 9)]
    assert sorted(events[0]) == ["file", "host", "message", "offset", "source_type", "timestamp"]
    assert events[0]["file"] == str(logs / "a.log")


def test_globs_go_down_through_folders_and_read_each_file_once(follow, logs):
    for name in ("top.log", "a/b/deep.log", "a/.hidden.log", "a/b/skip.log", "a/other.txt"):
        (logs / name).parent.mkdir(parents=True, exist_ok=True)
        (logs / name).write_text(f"{name}\n")
    (logs / "a/loop").symlink_to(logs)
    (logs / "link.log").symlink_to("top.log")
    os.mkfifo(logs / "pipe.log")
    process = follow("**/*.log", exclude=["**/skip.*"])
    assert sorted(finish(process, 3)) == ["a/.hidden.log", "a/b/deep.log", "top.log"]


def rename(path):
    path.rename(f"{path}.1")


def copy_truncate(path):
    shutil.copy(path, f"{path}.1")
    path.write_text("")


def compress(path):
    path.with_name(f"{path.name}.1.gz").write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()


@pytest.mark.parametrize("rotate", [rename, copy_truncate, compress])
@pytest.mark.parametrize("pattern", ["a.log", "a.log*"])
def test_a_rotation_while_stopped_neither_loses_nor_repeats(follow, logs, rotate, pattern):
    append(logs / "a.log", "header\nfirst\n")
    assert finish(follow(pattern), 2) == ["header", "first"]
    append(logs / "a.log", "unread\n")
    rotate(logs / "a.log")
    append(logs / "a.log", "header\nnew and longer than before\n")
    assert finish(follow(pattern), 3) == ["unread", "header", "new and longer than before"]


@pytest.mark.parametrize("rotate", [rename, copy_truncate, compress])
def test_a_rotation_while_running_neither_loses_nor_repeats(follow, logs, rotate):
    append(logs / "a.log", numbered("old", range(1000)))
    process = follow("a.log*")
    await_events(process, 1000)
    append(logs / "a.log", numbered("old", range(1000, 1010)))
    rotate(logs / "a.log")
    append(logs / "a.log", numbered("new", range(10)))
    assert sorted(finish(process, 1020)) == (numbered("new", range(10)) + numbered("old", range(1010))).splitlines()


def test_a_copy_is_left_alone_until_the_truncation_that_follows_it(follow, logs):
    append(logs / "a.log", numbered("old", range(1000)))
    process = follow("a.log*")
    await_events(process, 1000)
    shutil.copy(logs / "a.log", logs / "a.log.1")
    append(logs / "a.log", "after the copy\n")
    await_events(process, 1001)
    (logs / "a.log").write_text("new\n")
    assert finish(process, 1002)[1000:] == ["after the copy", "new"]


def test_a_file_renamed_out_of_include_is_followed_while_its_writer_goes_on(follow, logs):
    append(logs / "a.log", "one\n")
    process = follow()
    await_events(process, 1)
    rename(logs / "a.log")
    append(logs / "a.log", "new\n")
    await_events(process, 2)
    append(logs / "a.log.1", "late\n")
    assert finish(process, 3) == ["one", "new", "late"]


def test_a_truncated_file_is_read_from_its_start_and_its_unfinished_line_is_kept(follow, logs):
    append(logs / "a.log", "one\nunfinished")
    process = follow()
    await_events(process, 1)
    with (logs / "a.log").open("r+") as file:
        file.truncate(0)
        file.seek(300_000)  # as a writer does that has not opened it for appending
        file.write("two\n")
    assert sorted(finish(process, 3)) == ["one", "two", "unfinished"]


def test_a_stop_takes_what_is_left_of_a_deleted_file(follow, logs):
    append(logs / "a.log", "one\n")
    process = follow()
    await_events(process, 1)
    append(logs / "a.log", "two\nunfinished")
    (logs / "a.log").unlink()
    assert messages(process.stop().json_lines()) == ["one", "two", "unfinished"]


def test_files_that_start_alike_or_are_the_same_are_all_read(follow, logs):
    banner = numbered("banner", range(500))
    for name, text in {"a": banner + "a\n", "b": banner + "b\n", "c": "same\n", "d": "same\n"}.items():
        append(logs / f"{name}.log", text)
    assert sorted(finish(follow(), 1004)) == sorted([*banner.splitlines() * 2, "a", "b", "same", "same"])


def test_a_new_file_does_not_take_the_position_of_a_deleted_one_with_its_first_line(follow, logs):
    append(logs / "a.log", "started\n")
    process = follow()
    await_events(process, 1)
    (logs / "a.log").unlink()
    time.sleep(0.05)
    append(logs / "a.log", "started\nmore\n")
    assert finish(process, 3) == ["started", "started", "more"]


@pytest.mark.parametrize(("forget_after", "again"), [(3600, []), (0, ["one"])])
def test_a_position_is_kept_for_a_while_after_its_file_has_gone(follow, logs, tmp_path, forget_after, again):
    append(logs / "a.log", "one\n")
    finish(follow(), 1)
    (logs / "a.log").rename(tmp_path / "away")
    append(logs / "b.log", "other\n")
    finish(follow(forget_after_secs=forget_after), 1)
    append(tmp_path / "away", "two\n")
    (tmp_path / "away").rename(logs / "a.log")
    assert finish(follow(), 1) == [*again, "two"]


def test_gzip_is_read_to_its_end_once_even_if_it_was_still_being_written(follow, logs):
    text = numbered("line", range(20_000))
    packed = gzip.compress(text.encode()) + gzip.compress(b"second member")
    (logs / "a.gz").write_bytes(packed[: len(packed) // 2])
    before = finish(follow("*.gz"), 1000)
    (logs / "a.gz").write_bytes(packed)
    assert before + finish(follow("*.gz"), 20_001 - len(before)) == [*text.splitlines(), "second member"]
    (logs / "b.gz").write_bytes(gzip.compress(b"next\n"))
    assert finish(follow("*.gz"), 1) == ["next"]


def test_a_file_that_cannot_be_read_is_named_and_kept_and_the_rest_go_on(follow, logs):
    (logs / "a.log").write_bytes(gzip.compress(b"text\n")[:10] + b"\xff" * 100)
    (logs / "b.log").write_text("wide\n", encoding="utf-16")
    (logs / "c.log").write_text("fine\n")
    process = follow(remove_after_secs=0)
    assert finish(process, 1) == ["fine"]
    assert process.stderr.count("a.log: decompressing it") == process.stderr.count("b.log: it is UTF-16") == 1
    assert finish(follow("b.log", encoding={"charset": "utf-16le"}), 1) == ["wide"]


@pytest.mark.parametrize(
    ("mode", "start", "condition", "text", "expected"),
    [
        ("continue_through", "^E", "^ ", "x\nE1\n a\r\n b\nE2\n c\n", ["x", "E1\n a\n b", "E2\n c"]),
        ("continue_past", ",$$", ",$$", "a,\nb,\nc\nd\n", ["a,\nb,\nc", "d"]),
        ("halt_before", "^#", "^#", "#1\na\n#2\nb\n", ["#1\na", "#2\nb"]),
        ("halt_with", "^S", ";", "S1\na;\nx\nS2\n", ["S1\na;", "x", "S2"]),
    ],
)
def test_multiline(follow, logs, mode, start, condition, text, expected):
    append(logs / "a.log", text)
    multiline = {"mode": mode, "start_pattern": start, "condition_pattern": condition, "timeout_ms": 100}
    assert finish(follow(multiline=multiline), len(expected)) == expected


def test_a_group_that_a_stop_interrupts_arrives_whole(follow, logs):
    append(logs / "a.log", "one\ntwo\n a\n")
    assert finish(follow(multiline=INDENTED), 1) == ["one"]
    append(logs / "a.log", " b\n")
    copy_truncate(logs / "a.log")
    assert finish(follow(multiline=INDENTED, rotate_wait_secs=0), 1) == ["two\n a\n b"]


@pytest.mark.parametrize(
    ("options", "data", "expected"),
    [
        ({"line_delimiter": "||"}, b"a\nb||c|d||", ["a\nb", "c|d"]),
        ({"encoding": {"charset": "latin1"}}, b"caf\xe9 \x80\n", ["café €"]),
        # The bytes of a newline stand between these two letters.
        ({"encoding": {"charset": "UTF-16LE"}}, "\ufeff\u0a05\u0100\r\nb\n".encode("utf-16le"), ["\u0a05\u0100", "b"]),
        ({"encoding": {"charset": "shift_jis"}}, "日本\n".encode("shift_jis") + b"\x81\n", ["日本", "\ufffd"]),
    ],
)
def test_delimiters_and_character_sets(follow, logs, options, data, expected):
    (logs / "a.log").write_bytes(data)
    assert finish(follow(**options), len(expected)) == expected


@pytest.mark.parametrize("options", [{}, {"multiline": INDENTED | {"timeout_ms": 100}}], ids=["plain", "multiline"])
@pytest.mark.capped
def test_long_lines_are_rejects_that_hold_every_byte(follow, logs, millrace, options):
    huge = "".join(f"{n:07}," for n in range(450_000))
    append(logs / "a.log", f"one\n{'x' * 102_401}\ntwo\n{huge}\nthree\n")
    assert finish(follow(**options), 3) == ["one", "two", "three"]
    long, *pieces = rejects(millrace)
    assert "max_line_bytes" in long["reason"]
    assert long["event"]["message"] == "x" * 102_401
    assert "".join(piece["event"]["message"] for piece in pieces) == huge


def test_reading_from_the_end_skips_only_what_was_there_at_the_first_start(follow, logs):
    append(logs / "a.log", "old\nhal")
    (logs / "empty.log").touch()
    process = follow(read_from="end")

    def is_following():
        append(logs / "probe.log", "probe\n")
        return printed(process)

    wait_until(is_following)
    (logs / "probe.log").unlink()
    append(logs / "a.log", "f\n")
    process.wait_for('"half"')
    assert "old" not in finish(process, 2)
    append(logs / "b.log", "came while stopped\n")
    append(logs / "empty.log", "was empty\n")
    (logs / "a.log").write_text("was truncated\n")
    assert sorted(finish(follow(read_from="end"), 3)) == ["came while stopped", "was empty", "was truncated"]


def test_old_files_can_be_skipped_and_positions_ignored(follow, logs):
    append(logs / "old.log", "old\n")
    os.utime(logs / "old.log", (1, 1))
    append(logs / "new.log", "new\n")
    assert finish(follow(ignore_older_secs=3600), 1) == ["new"]
    assert finish(follow(ignore_checkpoints=True, oldest_first=True), 2) == ["old", "new"]


def test_a_file_is_removed_only_once_its_lines_would_survive_a_kill(follow, logs):
    append(logs / "a.log", "one\nlast")
    process = follow(remove_after_secs=0.1)
    wait_until(lambda: not (logs / "a.log").exists(), "the file to be removed")
    seen = messages(process.kill().json_lines())
    append(logs / "b.log", "next\n")
    process = follow()
    process.wait_for('"next"')
    assert set(seen + messages(process.stop().json_lines())) == {"one", "last", "next"}


def test_more_files_than_descriptors_are_all_followed(follow, logs):
    for n in range(1000):
        append(logs / f"{n}.log", f"header\nfirst {n}\n")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (200, limits[1]))
    try:
        process = follow()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    await_events(process, 2000)
    for n in range(1000):
        append(logs / f"{n}.log", f"second {n}\n")
    rename(logs / "999.log")
    assert sorted(finish(process, 3000)) == sorted(
        line for n in range(1000) for line in ("header", f"first {n}", f"second {n}")
    )


def crc64_ecma(data):
    crc = 0
    for byte in data:
        crc ^= byte << 56
        for _ in range(8):
            crc = (crc << 1 ^ (0x42F0E1EBA9EA3693 if crc >> 63 else 0)) % 2**64
    return crc


@pytest.mark.parametrize("strategy", ["checksum", "device_and_inode"])
def test_vectors_positions_are_taken_over_on_the_first_start(follow, logs, millrace, strategy):
    assert crc64_ecma(b"123456789") == 0x6C40DF5F0B497347  # the catalogue's check value
    append(logs / "a.log", "read by Vector\nalso read\nunread\n")
    append(logs / "b.log", "never seen\n")
    status = (logs / "a.log").stat()
    fingerprint = {
        "checksum": {"first_lines_checksum": crc64_ecma(b"read by Vector\n")},
        "device_and_inode": {"dev_inode": [status.st_dev, status.st_ino]},
    }[strategy]
    checkpoint = {"fingerprint": fingerprint, "position": 25, "modified": "2026-01-02T03:04:05Z"}
    (millrace.data_dir / "in").mkdir(parents=True)
    (millrace.data_dir / "in/checkpoints.json").write_text(json.dumps({"version": "1", "checkpoints": [checkpoint]}))
    assert sorted(finish(follow(fingerprint={"strategy": strategy}), 2)) == ["never seen", "unread"]
    append(logs / "a.log", "later\n")
    assert finish(follow(fingerprint={"strategy": strategy}), 1) == ["later"]


def test_damaged_checkpoints_stop_the_start_instead_of_repeating_everything(follow, millrace):
    (millrace.data_dir / "in").mkdir(parents=True)
    (millrace.data_dir / "in/checkpoints.json").write_text('{"version": "1", "checkp')
    assert "checkpoints.json" in follow().wait(code=1).stderr


class Writer:
    """Writes numbered groups of lines in bursts that end anywhere, and rotates between groups."""

    def __init__(self, path, chance):
        self.path, self.chance = path, chance
        self.groups, self.unwritten, self.rotations = [], "", 0

    def burst(self):
        for _ in range(self.chance.randrange(1, 300)):
            lines = [f"group {len(self.groups)}", *(f" line {n}" for n in range(self.chance.randrange(4)))]
            self.groups.append("\n".join(lines))
            self.unwritten += self.groups[-1] + "\n"
        self.write(max(len(self.unwritten) - self.chance.randrange(30), 0))

    def write(self, count=None):
        append(self.path, self.unwritten[:count])
        self.unwritten = self.unwritten[count:] if count is not None else ""

    def rotate(self):
        self.write()
        self.rotations += 1
        rotated = self.path.with_name(f"{self.path.name}.{self.rotations}")
        how = self.chance.choice(["rename", "copy", "compress"])
        if how == "copy":
            shutil.copy(self.path, rotated)
            self.path.write_text("")
            return
        self.path.rename(rotated)
        if how == "compress":
            rotated.with_name(f"{rotated.name}.gz").write_bytes(gzip.compress(rotated.read_bytes()))
            rotated.unlink()


def test_each_group_reaches_each_table_exactly_once_across_kills_and_rotations(millrace, logs, db):
    chance = random.Random(int(os.environ.get("MILLRACE_TEST_SEED", "1")))
    sinks = {}
    for table, transport in (("first", "http"), ("second", "native")):
        db.query(
            f"CREATE TABLE {table} (message String) ENGINE MergeTree ORDER BY () "
            "SETTINGS non_replicated_deduplication_window = 10000"
        )
        sinks[table] = {
            "type": "clickhouse",
            "inputs": ["in"],
            "endpoint": db.url(transport),
            "table": table,
            "batch": {"timeout_secs": 0.05},
        }
    source = {"type": "file", "include": [f"{logs}/a.log*"], "glob_minimum_cooldown_ms": 20, "multiline": INDENTED}
    config = {"sources": {"in": source}, "sinks": sinks}
    writer = Writer(logs / "a.log", chance)

    for _ in range(int(os.environ.get("MILLRACE_TEST_KILLS", "12"))):
        process = millrace.start("run", "-c", millrace.config(config))
        for _ in range(chance.randrange(1, 20)):
            writer.burst()
            time.sleep(chance.random() * 0.04)
            if chance.random() < 0.15:
                writer.rotate()
        process.kill()

    writer.write()
    source["multiline"] = INDENTED | {"timeout_ms": 100}
    process = millrace.start("run", "-c", millrace.config(config))
    for table in sinks:
        wait_until(lambda table=table: db.count(table) >= len(writer.groups), f"all groups to reach {table}")
    time.sleep(0.3)
    process.stop()
    for table in sinks:
        assert sorted(messages(db.rows(f"SELECT message FROM {table}"))) == sorted(writer.groups)
