"""The spool's caps, a full disk, and the memory budget."""

import os
import subprocess
import time

import pytest

from support import BINARY, free_port, status_kib, wait_until
from support.sinks import IDS, await_rows, clickhouse_sink, holds_each_once, ids, json_into, spool, waiting_rows
from support.sources import rejects

NOISY = ".noise = encode_base64(random_bytes(150))"
NOISY_TABLE = IDS.replace("id UInt32", "id UInt32, noise String")
SANITIZED = b"san.so" in BINARY.read_bytes()


def padded_ids(count):
    return "".join(f'{{"id":{n}}}{" " * 200}\n' for n in range(count))


def start_on_file(millrace, config, text):
    (millrace.folder / "input").write_text(text)
    with (millrace.folder / "input").open() as stdin:
        return millrace.start("-c", config, "--threads", 2, stdin=stdin)


def test_a_data_folder_has_one_owner_and_private_files(millrace):
    config = json_into(millrace, {"out": {"type": "blackhole", "inputs": ["parse"]}})
    first = millrace.start("-c", config)
    first.wait_for("is running")
    assert f"in use by another millrace (pid {first.pid})" in millrace.run("-c", config, code=1).stderr
    assert spool(millrace)["pid"] == first.pid
    assert all(path.stat().st_mode & 0o077 == 0 for path in [millrace.data_dir, *millrace.data_dir.rglob("*")])
    first.wait()


@pytest.mark.threaded
@pytest.mark.capped
def test_other_sinks_go_on_until_the_spool_is_full_and_then_sources_wait(millrace, db):
    db.query(f"CREATE TABLE well {NOISY_TABLE}")
    sinks = {name: clickhouse_sink(db.url(), name) for name in ("well", "missing")}
    config = json_into(millrace, sinks, NOISY, spool={"max_bytes": "4MiB"})
    process = start_on_file(millrace, config, padded_ids(100_000))
    process.wait_for("sources are slowed: the spool is full")
    await_rows(db, "well", 5000)
    assert waiting_rows(millrace) < 60_000 and spool(millrace)["disk_bytes"] < 16 << 20
    db.query(f"CREATE TABLE missing {NOISY_TABLE}")
    process.wait()
    assert holds_each_once(db, "well", 100_000) and holds_each_once(db, "missing", 100_000)
    assert spool(millrace)["disk_bytes"] < 1 << 20


def test_drop_newest_drops_and_counts_and_nothing_else_does(millrace):
    dead = f"http://127.0.0.1:{free_port()}"
    sinks = {
        "drops": clickhouse_sink(dead, buffer={"max_events": 10, "when_full": "drop_newest"}),
        "keeps": clickhouse_sink(dead, buffer={"type": "memory", "max_events": 10}, acknowledgements=False),
    }
    process = millrace.start("-c", json_into(millrace, sinks))
    sent = 0

    def drops():
        nonlocal sent
        process.send(ids(sent, sent := sent + 20))
        return "dropping new events" in process.stderr

    wait_until(drops)

    def waiting():
        return {backlog["sink"]: backlog["rows"] for backlog in spool(millrace)["waiting"]}

    wait_until(lambda: waiting()["keeps"] == sent)
    assert f"drops: {sent} received, 0 delivered, {sent - waiting()['drops']} dropped" in process.stop().stderr


@pytest.fixture
def small_disk(millrace):
    """Gives the data folder a file system of 12 MiB."""
    millrace.data_dir.mkdir(parents=True)
    mount = ["mount", "-t", "tmpfs", "-o", "size=12m,mode=700", "spool", millrace.data_dir]
    if os.geteuid() != 0 or subprocess.run(mount, capture_output=True, check=False).returncode != 0:
        pytest.skip("a small file system cannot be mounted here")
    yield millrace.data_dir
    subprocess.run(["umount", "--lazy", millrace.data_dir], check=True)


def test_a_disk_that_really_fills_up_holds_the_sources_and_loses_nothing(millrace, db, small_disk):
    config = json_into(millrace, {"out": clickhouse_sink(db.url())}, NOISY, spool={"min_free_bytes": 0})
    process = start_on_file(millrace, config, padded_ids(150_000))
    process.wait_for("No space left on device")
    db.query(f"CREATE TABLE t {NOISY_TABLE}")
    process.wait()
    assert holds_each_once(db, "t", 150_000)


def test_on_a_full_disk_a_reject_does_not_pin_the_space_of_what_was_delivered(millrace, db, small_disk):
    db.query(f"CREATE TABLE t {NOISY_TABLE}")
    config = json_into(millrace, {"out": clickhouse_sink(db.url())}, NOISY, spool={"min_free_bytes": 0})
    process = millrace.start("-c", config)
    process.send(ids(-1, 20_000))
    await_rows(db, "t", 20_000)
    with pytest.raises(OSError, match="No space"):
        (small_disk / "filler").write_bytes(bytes(12 << 20))
    process.wait(stdin=ids(20_000, 21_000).encode())
    assert holds_each_once(db, "t", 21_000) and len(rejects(millrace)) == 1


def test_a_disk_with_room_for_one_batch_passes_them_one_by_one(millrace, db, small_disk):
    db.query(f"CREATE TABLE t {NOISY_TABLE}")
    filler = small_disk / "filler"
    filler.write_bytes(bytes(11 << 20))
    config = json_into(millrace, {"out": clickhouse_sink(db.url())}, NOISY, spool={"min_free_bytes": 0})
    process = start_on_file(millrace, config, padded_ids(30_000))
    process.wait_for("No space left on device")
    time.sleep(1)  # for the other batches to line up behind the first, and the sink to fall asleep
    os.truncate(filler, 8500 << 10)
    process.wait()
    assert holds_each_once(db, "t", 30_000)


@pytest.mark.release
@pytest.mark.skipif(SANITIZED, reason="a sanitizer's own memory would be counted")
@pytest.mark.parametrize(
    "make_line",
    [
        pytest.param(lambda n: ids(0, 50_000), id="a flood"),
        pytest.param(lambda n: f'{{"text":"{n}{"x" * 7_000_000}"}}\n', id="huge lines"),
        pytest.param(lambda n: "y" * 5_000_000, id="no line end"),
        pytest.param(lambda n: "".join(f'{{"k{n}_{i}":{{"j{n}_{i}":1}}}}\n' for i in range(50_000)), id="new keys"),
    ],
)
@pytest.mark.capped
def test_the_memory_budget_holds_while_the_sink_is_stalled(millrace, make_line):
    config = json_into(millrace, {"out": clickhouse_sink(f"http://127.0.0.1:{free_port()}")})
    process = millrace.start("-c", config)
    for n in range(60):
        process.send(make_line(n))
    assert status_kib(process.pid, "VmHWM") < 256 << 10
    process.stop()
