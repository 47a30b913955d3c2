"""The host_metrics source, on made-up /proc and /sys trees and on the real ones."""

import os
import socket
import subprocess

import pytest

from support import wait_until
from support.sources import await_events, printed, to_console

PAGE = os.sysconf("SC_PAGE_SIZE")
TCP_HEADER = "  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode\n"


def process_stat(pid, name, cpu_ticks, started_ticks):
    return f"{pid} ({name}) S 1 1 1 0 -1 4194560 0 0 0 0 {cpu_ticks} 0 0 0 20 0 1 0 {started_ticks} 8192000 10 0\n"


TREE = {
    "proc/stat": "cpu  9 9 9 9 9 0\ncpu0 100 200 300 400 500 0\ncpu2 150 0 0 0 0 0\nintr 1\nbtime 1700000000\n",
    "proc/uptime": "1000.50 5.00\n",
    "proc/loadavg": "0.50 1.25 2.00 1/100 999\n",
    "proc/meminfo": "MemTotal: 1000 kB\nMemFree: 100 kB\nBuffers: 10 kB\nCached: 200 kB\nSwapCached: 7 kB\n"
    "Active: 300 kB\nActive(anon): 1 kB\nSwapTotal: 50 kB\nSwapFree: 20 kB\nShmem: 5 kB\n",
    "proc/vmstat": "pswpin 2\npswpout 3\n",
    "proc/diskstats": "   8  0 sda 1 2 3 4 5 6 7 8 0 0 0\n   7  0 loop0 0 0 0 0 0 0 0 0 0 0 0\n",
    "proc/net/dev": "Inter-|   Receive\n face |bytes\n  eth0:1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16\n",
    "proc/net/tcp": TCP_HEADER + " 0: 0100007F:1F90 00000000:0000 0A 00000000:00000002 00:0 0 0 0 1\n"
    " 1: 0100007F:1F90 0100007F:A000 01 00000010:00000000 00:0 0 0 0 2\n",
    "proc/net/tcp6": TCP_HEADER + " 0: 00:1F90 00:A000 01 0000000A:00000001 00:0 0 0 0 3\n",
    "proc/42/stat": process_stat(42, "a (b) c", 2500, 90050),
    "proc/42/cmdline": "/bin/a\0--flag\0",
    "proc/43/cmdline": "it has just ended",
    "sys/devices/system/cpu/cpu0/topology/thread_siblings_list": "0,2\n",
    "sys/devices/system/cpu/cpu2/topology/thread_siblings_list": "0,2\n",
    "sys/fs/cgroup/cgroup.controllers": "cpu memory\n",
    "sys/fs/cgroup/cpu.stat": "usage_usec 3000000\nuser_usec 2000000\nsystem_usec 1000000\n",
    "sys/fs/cgroup/a.slice/memory.current": "4096\n",
    "sys/fs/cgroup/a.slice/b.service/memory.stat": "anon 1\nfile 2\nanon_thp 9\ninactive_anon 3\nactive_anon 4\n"
    "inactive_file 5\nactive_file 6\n",
    "sys/class/hwmon/hwmon0/name": "coretemp\n",
    "sys/class/hwmon/hwmon0/temp1_label": "Core 0\n",
    "sys/class/hwmon/hwmon0/temp1_input": "45500\n",
    "sys/class/hwmon/hwmon0/temp1_crit": "100000\n",
}


@pytest.fixture
def start(millrace, tmp_path):
    for name, text in TREE.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    def start_on_tree(env=None, **options):
        roots = {"PROCFS_ROOT": str(tmp_path / "proc"), "SYSFS_ROOT": str(tmp_path / "sys")}
        return millrace.start(
            "run", "-c", to_console(millrace, {"type": "host_metrics"} | options), env=roots | (env or {})
        )

    return start_on_tree


def one_scrape(process):
    await_events(process, 1)
    return process.stop().json_lines()


def samples(events):
    """{"NAME TAG=VALUE...": value}, with a "+" before the name of a counter."""
    found = {}
    for event in events:
        tags = [f"{name}={value}" for name, value in event["tags"].items() if name not in ("collector", "host")]
        name = "+" * ("counter" in event) + event["name"]
        found[" ".join([name, *tags])] = (event.get("counter") or event["gauge"])["value"]
    return found


CPU_MODES = ("user", "nice", "system", "idle", "io_wait")
PROCESS = "command=/bin/a --flag name=a (b) c pid=42"
EXPECTED = {
    "cpu": {f"+cpu_seconds_total cpu=0 mode={mode}": seconds + 1 for seconds, mode in enumerate(CPU_MODES)}
    | {f"+cpu_seconds_total cpu=2 mode={mode}": 1.5 * (mode == "user") for mode in CPU_MODES}
    | {"logical_cpus": 2, "physical_cpus": 1},
    "host": {"uptime": 1000.5, "boot_time": 1700000000},
    "load": {"load1": 0.5, "load5": 1.25, "load15": 2},
    # This kernel has no MemAvailable, and none is made up.
    "memory": {
        f"memory_{name}_bytes": kib * 1024
        for name, kib in {
            "total": 1000,
            "free": 100,
            "buffers": 10,
            "cached": 200,
            "used": 690,
            "active": 300,
            "shared": 5,
            "swap_total": 50,
            "swap_free": 20,
            "swap_used": 30,
        }.items()
    }
    | {"+memory_swapped_in_bytes_total": 2 * PAGE, "+memory_swapped_out_bytes_total": 3 * PAGE},
    "disk": {
        "+disk_reads_completed_total device=sda": 1,
        "+disk_read_bytes_total device=sda": 3 * 512,
        "+disk_writes_completed_total device=sda": 5,
        "+disk_written_bytes_total device=sda": 7 * 512,
    },
    "network": {
        "+network_receive_bytes_total device=eth0": 1,
        "+network_receive_packets_total device=eth0": 2,
        "+network_receive_errs_total device=eth0": 3,
        "+network_transmit_bytes_total device=eth0": 9,
        "+network_transmit_packets_total device=eth0": 10,
        "+network_transmit_errs_total device=eth0": 11,
        "+network_transmit_packets_drop_total device=eth0": 12,
    },
    "tcp": {
        "tcp_connections_total state=established": 2,
        "tcp_connections_total state=listen": 1,
        "tcp_tx_queued_bytes_total": 26,
        "tcp_rx_queued_bytes_total": 3,
    },
    "process": {
        f"process_cpu_usage {PROCESS}": 25,
        f"process_memory_usage {PROCESS}": 10 * PAGE,
        f"process_memory_virtual_usage {PROCESS}": 8192000,
        f"+process_runtime {PROCESS}": 100,
    },
    "cgroups": {
        "+cgroup_cpu_usage_seconds_total cgroup=/": 3,
        "+cgroup_cpu_user_seconds_total cgroup=/": 2,
        "+cgroup_cpu_system_seconds_total cgroup=/": 1,
        "cgroup_memory_current_bytes cgroup=a.slice": 4096,
    }
    | {
        f"cgroup_memory_{name}_bytes cgroup=a.slice/b.service": value + 1
        for value, name in enumerate(("anon", "file", "anon_inactive", "anon_active", "file_inactive", "file_active"))
    },
    "temperature": {
        "temperature_celsius component=coretemp Core 0": 45.5,
        "temperature_max_celsius component=coretemp Core 0": 45.5,
        "temperature_critical_celsius component=coretemp Core 0": 100,
    },
}


def test_each_collector_reads_its_files(start):
    events = one_scrape(start(collectors=list(EXPECTED), disk={"devices": {"excludes": ["loop*"]}}))
    for collector, expected in EXPECTED.items():
        assert samples(event for event in events if event["tags"]["collector"] == collector) == expected
    shared = {(event["timestamp"], event["kind"], event["namespace"], event["tags"]["host"]) for event in events}
    assert shared == {(events[0]["timestamp"], "absolute", "host", socket.gethostname())}


def test_a_collector_that_fails_is_logged_once_and_the_rest_go_on(start, tmp_path):
    (tmp_path / "proc/diskstats").unlink()
    process = start(collectors=["disk", "load"], namespace="", scrape_interval_secs=0.05)
    events = await_events(process, 9)
    assert samples(events) == EXPECTED["load"]
    assert "namespace" not in events[0]
    assert process.stop().stderr.count("diskstats: No such file") == 1


def test_cpu_usage_is_the_share_since_the_last_scrape(start, tmp_path):
    process = start(collectors=["process"], scrape_interval_secs=0.05)
    await_events(process, 1)
    for name, text in (("42/stat", process_stat(42, "a (b) c", 2500 + 1500, 90050)), ("uptime", "1010.50 5.00\n")):
        (tmp_path / "next").write_text(text)
        (tmp_path / "next").replace(tmp_path / "proc" / name)
    wait_until(lambda: samples(printed(process))[f"process_cpu_usage {PROCESS}"] == 150)


@pytest.mark.parametrize(
    ("options", "groups"),
    [
        ({"levels": 2}, {"/", "a.slice"}),
        ({"base": "a.slice"}, {"a.slice", "a.slice/b.service"}),
        ({"groups": {"excludes": ["*.service"]}}, {"/", "a.slice"}),
    ],
)
def test_control_groups_can_be_chosen(start, options, groups):
    assert {event["tags"]["cgroup"] for event in one_scrape(start(collectors=["cgroups"], cgroups=options))} == groups


def test_filesystems_are_those_of_the_mount_table(start, tmp_path):
    (tmp_path / "a b").mkdir()
    (tmp_path / "proc/mounts").write_text(
        f"/dev/hidden {tmp_path}/a\\040b xfs rw 0 0\n/dev/sda {tmp_path}/a\\040b ext4 rw 0 0\n"
        "none /proc proc rw 0 0\ntmpfs /dev tmpfs rw 0 0\n/dev/sdb /no/such/mount ext4 rw 0 0\n"
    )
    found = samples(one_scrape(start(collectors=["filesystem"], filesystem={"filesystems": {"excludes": ["tmp*"]}})))
    usage, tags = os.statvfs(tmp_path), f"device=/dev/sda filesystem=ext4 mountpoint={tmp_path}/a b"
    assert {key.partition(" ")[2] for key in found} == {tags, "filesystem=proc mountpoint=/proc"}
    assert found[f"filesystem_total_bytes {tags}"] == usage.f_blocks * usage.f_frsize
    assert 0 < found[f"filesystem_used_ratio {tags}"] < 1


HANGING_MOUNT = """
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>
int statvfs(const char *path, struct statvfs *usage)
{
    while (strcmp(path, "/hung") == 0)
        pause();
    *usage = (struct statvfs){0};
    return 0;
}
"""


def test_a_mount_that_hangs_holds_up_neither_the_others_nor_a_stop(start, millrace, tmp_path):
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", tmp_path / "hang.so", millrace.config(HANGING_MOUNT, "hang.c")], check=True
    )
    (tmp_path / "proc/mounts").write_text("a /before ext4 rw 0 0\nb /hung nfs rw 0 0\nc /after ext4 rw 0 0\n")
    env = {
        "LD_PRELOAD": str(tmp_path / "hang.so"),
        "ASAN_OPTIONS": millrace.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0",
    }
    process = start(env, collectors=["filesystem"], scrape_interval_secs=0.05)
    events = await_events(process, 100)
    assert {event["tags"]["mountpoint"] for event in events} == {"/before", "/after"}
    assert process.stop(timeout=20).stderr.count("/hung does not answer") == 1


def test_the_defaults_describe_this_host(millrace):
    process = millrace.start("run", "-c", to_console(millrace, {"type": "host_metrics"}))
    events = one_scrape(process)
    assert samples(events)["memory_total_bytes"] == os.sysconf("SC_PHYS_PAGES") * PAGE
    assert {"cpu", "filesystem", "host", "load", "network", "tcp"} < {event["tags"]["collector"] for event in events}
    assert str(process.pid) in {event["tags"].get("pid") for event in events}


def test_a_misspelt_collector_is_refused(millrace):
    config = to_console(millrace, {"type": "host_metrics", "collectors": ["memroy"]})
    assert '"memory"' in millrace.run("validate", config, code=78).stderr
