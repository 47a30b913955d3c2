"""The journald source, on real journal files and the real journalctl; and internal_logs."""

import json
import struct
import subprocess
import time
from pathlib import Path
from typing import Any

import pytest

from support import wait_until
from support.program import Millrace
from support.sources import await_events, messages, printed, rejects, to_console

START_MICROS = 1767323045000000


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.count = 0
        folder.mkdir()

    def add(self, *entries: dict[str, str], boot: str = "b") -> None:
        export = b""
        for entry in entries:
            self.count += 1
            export += f"__REALTIME_TIMESTAMP={START_MICROS + self.count}\n".encode()
            export += f"__MONOTONIC_TIMESTAMP={self.count}\n_BOOT_ID={boot * 32}\n".encode()
            for name, value in entry.items():
                export += f"{name}\n".encode() + struct.pack("<Q", len(value)) + f"{value}\n".encode()
            export += b"\n"
        command = ["/lib/systemd/systemd-journal-remote", "--seal=no", "-o", str(self.folder / "test.journal"), "-"]
        subprocess.run(command, input=export, check=True, capture_output=True)

    def source(self, **options: Any) -> dict[str, Any]:
        return {"type": "journald", "journal_directory": str(self.folder)} | options


@pytest.fixture
def journal(tmp_path: Path) -> Journal:
    return Journal(tmp_path / "journal")


def numbered(first: int, end: int) -> list[dict[str, str]]:
    return [{"MESSAGE": str(n)} for n in range(first, end)]


def test_an_entry_becomes_a_log_and_units_choose_among_them(millrace: Millrace, journal: Journal) -> None:
    wanted = {"MESSAGE": "in \x1b[1mbold", "_SYSTEMD_UNIT": "web.service", "_HOSTNAME": "h1", "PRIORITY": "4"}
    journal.add(wanted | {"_SYSTEMD_UNIT": "cron.service"}, wanted | {"PRIORITY": "7"}, wanted)
    source = journal.source(include_units=["web"], exclude_matches={"PRIORITY": ["DEBUG"]}, remap_priority=True)
    process = millrace.start("-c", to_console(millrace, source))
    [log] = await_events(process, 1)
    assert {name: value for name, value in log.items() if not name.startswith("__")} == {
        "message": "in \x1b[1mbold",
        "host": "h1",
        "timestamp": "2026-01-02T03:04:05.000003Z",
        "source_type": "journald",
        "PRIORITY": "WARNING",
        "_BOOT_ID": "b" * 32,
        "_SYSTEMD_UNIT": "web.service",
    }
    assert "__CURSOR" not in log
    process.stop()


def test_a_restart_neither_repeats_nor_skips(millrace: Millrace, journal: Journal) -> None:
    config = to_console(millrace, journal.source())
    for first in (0, 30):
        journal.add(*numbered(first, first + 20))
        process = millrace.start("-c", config)
        await_events(process, 20)
        journal.add(*numbered(first + 20, first + 30))
        await_events(process, 30)
        assert messages(process.stop().json_lines()) == [str(n) for n in range(first, first + 30)]


@pytest.mark.capped
def test_an_entry_past_the_limit_is_rejected_once_and_its_neighbours_are_read(
    millrace: Millrace, journal: Journal
) -> None:
    huge = "x" * (67 << 20)
    journal.add({"MESSAGE": "before"}, {"MESSAGE": huge})
    config = to_console(millrace, journal.source())
    process = millrace.start("-c", config)
    process.wait_for("an entry is longer")
    wait_until(lambda: "from byte 70254592" in millrace.run("rejects", "list", "--reason", "byte 70254592").stdout)
    assert messages(process.stop().json_lines()) == ["before"]
    journal.add({"MESSAGE": "after"})
    process = millrace.start("-c", config)
    assert messages(await_events(process, 1)) == ["after"]
    process.stop()
    pieces = rejects(millrace)
    assert pieces[0]["reason"] == "an entry is longer than the limit of 64.0 MiB; this is its piece from byte 0"
    assert json.loads("".join(piece["event"]["message"] for piece in pieces))["MESSAGE"] == huge


def test_a_long_entry_of_bytes_that_are_not_text_is_read(millrace: Millrace, journal: Journal) -> None:
    dump = "\x01\x7f" * 200_000
    journal.add({"MESSAGE": '"__CURSOR":"x"', "COREDUMP": dump, "NOTE": "__CURSOR"})
    config = to_console(millrace, journal.source())
    process = millrace.start("-c", config)
    [log] = await_events(process, 1)
    assert (log["message"], log["COREDUMP"], log["NOTE"]) == ('"__CURSOR":"x"', dump, "__CURSOR")
    process.stop()
    journal.add({"MESSAGE": "after"})
    process = millrace.start("-c", config)
    assert messages(await_events(process, 1)) == ["after"]
    process.stop()


@pytest.mark.parametrize(("current_boot_only", "expected"), [(True, ["1"]), (False, ["0", "1"])])
def test_earlier_boots(millrace: Millrace, journal: Journal, current_boot_only: bool, expected: list[str]) -> None:
    journal.add(*numbered(0, 1), boot="a")
    journal.add(*numbered(1, 2))
    process = millrace.start("-c", to_console(millrace, journal.source(current_boot_only=current_boot_only)))
    assert messages(await_events(process, len(expected))) == expected
    process.stop()


@pytest.mark.parametrize("change", ["a new boot", "its file is deleted", "it moves to another file"])
def test_a_restart_goes_on_exactly_whatever_became_of_the_last_entry(
    millrace: Millrace, journal: Journal, change: str
) -> None:
    config = to_console(millrace, journal.source())
    journal.add(*numbered(0, 2))
    process = millrace.start("-c", config)
    await_events(process, 2)
    process.stop()
    if change != "a new boot":
        (journal.folder / "test.journal").unlink()
    if change == "it moves to another file":
        journal.count = 0
        journal.add(*numbered(0, 2))
    journal.add(*numbered(2, 5), boot="c" if change == "a new boot" else "b")
    process = millrace.start("-c", config)
    process.wait_for('"message":"4"')
    assert messages(process.stop().json_lines()) == ["2", "3", "4"]


def test_since_now_means_the_first_start_even_if_that_saw_no_entry(millrace: Millrace, journal: Journal) -> None:
    journal.add(*numbered(0, 1))
    config = to_console(millrace, journal.source(since_now=True))
    process = millrace.start("-c", config)
    process.wait_for("is running")
    process.stop()
    stopped = time.time()
    journal.count = int(stopped * 1e6) - START_MICROS
    journal.add(*numbered(1, 2))
    wait_until(lambda: int(time.time()) > stopped)
    process = millrace.start("-c", config)
    assert messages(await_events(process, 1)) == ["1"]
    process.stop()


def test_it_goes_on_from_vectors_cursor(millrace: Millrace, journal: Journal) -> None:
    journal.add(*numbered(0, 3))
    process = millrace.start("-c", to_console(millrace, journal.source(emit_cursor=True)))
    cursor = await_events(process, 3)[1]["__CURSOR"]
    process.stop()
    (millrace.folder / "vector/in").mkdir(parents=True)
    (millrace.folder / "vector/in/checkpoint.txt").write_text(f"{cursor}\n")
    process = millrace.start("-c", to_console(millrace, journal.source(), data_dir="vector"))
    assert messages(await_events(process, 1)) == ["2"]
    process.stop()


def test_internal_logs_has_each_message_once_with_its_component(millrace: Millrace) -> None:
    config = {
        "sources": {"own": {"type": "internal_logs"}, "in": {"type": "stdin"}},
        "transforms": {
            "fails": {"type": "remap", "inputs": ["in"], "source": ". = parse_json!(.message)", "drop_on_error": True}
        },
        "sinks": {"out": {"type": "console", "inputs": ["own", "fails"], "encoding": {"codec": "json"}}},
    }
    process = millrace.start("-c", millrace.config(config))
    process.send("not json\n")
    wait_until(lambda: any("the program failed" in message for message in messages(printed(process))))
    [log] = [log for log in process.stop().json_lines() if "vector" in log and log["vector"]["component_id"] == "fails"]
    assert (log["metadata"]["level"], log["source_type"], log["pid"]) == ("WARN", "internal_logs", process.pid)


def test_a_cursor_does_not_count_in_another_journal(millrace: Millrace, journal: Journal) -> None:
    other = Journal(millrace.folder / "other")
    for each, count in ((journal, 9), (other, 3)):
        each.add(*numbered(0, count))
        process = millrace.start("-c", to_console(millrace, each.source()))
        await_events(process, count)
        assert messages(process.stop().json_lines()) == [str(n) for n in range(count)]
