"""The fault test, briefly. docs/delivery.md has the long run."""

import re
import subprocess
import sys

import pytest

from support import ROOT, wait_until
from support.sinks import IDS, clickhouse_sink, ids, json_into, waiting_rows


def trial(kills, *arguments):
    command = [sys.executable, ROOT / "tests/faults/trial", "--kills", kills, "--events", kills * 10_000, *arguments]
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300, check=False)


@pytest.mark.release
def test_kills_cuts_stalls_power_cuts_and_full_disks_lose_and_double_nothing():
    done = trial(20)
    assert done.returncode == 0 and done.stdout.count(": 0 lost, 0 doubled\n") == 4, done.stdout + done.stderr


def test_a_crashing_server_loses_nothing_and_doubles_only_what_the_log_says():
    done = trial(6, "--faults", "server")
    assert done.returncode == 0 and done.stdout.count(": 0 lost") == 4, done.stdout + done.stderr


def test_a_flipped_bit_costs_no_more_than_the_log_says():
    done = trial(10, "--faults", "rot", "--patience", 3)
    assert done.returncode == 0 and "flipped bits" in done.stdout, done.stdout + done.stderr


def test_a_flipped_bit_in_a_block_costs_exactly_the_rows_that_the_log_names(millrace, db):
    config = json_into(millrace, {"out": clickhouse_sink(db.url(), batch={"max_events": 5000})})
    process = millrace.start("-c", config)
    process.send(ids(0, 50_000))
    process.wait_for("is running")
    wait_until(lambda: waiting_rows(millrace) == 50_000)
    process.stop()
    [segment] = (millrace.data_dir / "spool").glob("*.log")
    content = bytearray(segment.read_bytes())
    content[len(content) * 5 // 9] ^= 1
    segment.write_bytes(content)
    db.query(f"CREATE TABLE t {IDS}")
    [aside] = map(int, re.findall(r"set aside (\d+) rows", millrace.run("-c", config).stderr))
    assert 0 < aside <= 5000 and db.count("t") == 50_000 - aside
    assert len(list((millrace.data_dir / "spool/damaged").iterdir())) == 1


@pytest.mark.parametrize(("part", "fault"), [("fsync", "power"), ("token", "proxy")])
def test_the_test_fails_when_a_safeguard_is_broken(part, fault):
    done = trial(12, "--faults", fault, "--sabotage", part, "--patience", 1)
    assert done.stdout.endswith("FAILED\n") and re.search(r"[1-9][\d,]* (lost|doubled)", done.stdout), done.stderr
