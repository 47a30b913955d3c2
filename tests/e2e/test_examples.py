"""The examples run as they are, against a real ClickHouse."""

import os
import re
import socket

from support import ROOT, wait_until

HOST_AND_GPU = ROOT / "examples/host-and-gpu"


def stand_in_nvidia_smi(folder, output, code=0):
    """Gives the environment in which it is on the PATH."""
    (folder / "bin").mkdir()
    (folder / "bin/nvidia-smi").write_text(f"#!/bin/sh\ncat <<'END'\n{output}END\nexit {code}\n")
    (folder / "bin/nvidia-smi").chmod(0o755)
    return {"PATH": f"{folder}/bin:{os.environ['PATH']}"}


def create_schema(server):
    server.query("DROP DATABASE IF EXISTS monitoring SYNC")
    for statement in filter(str.strip, (HOST_AND_GPU / "schema.sql").read_text().split(";")):
        server.query(statement)
    return server.database("monitoring")


def run_until_both_sources_land(millrace, db, config, env):
    process = millrace.start("run", "-c", config, env=env)
    wait_until(lambda: db.query("SELECT uniq(metric_name LIKE '%gpu%') FROM metrics") == "2", "host and GPU rows")
    log = process.stop().stderr
    assert millrace.run("rejects", "list").stdout == ""
    return log


def test_host_and_gpu_stores_a_row_for_each_reading_and_none_for_what_is_not_one(millrace, clickhouse, tmp_path):
    db = create_schema(clickhouse)
    output = (
        "0, NVIDIA H100 80GB HBM3, 97, 41, 61234, 81559, 63, 412.55\n"
        "1, NVIDIA GeForce GT 710, [N/A], [Not Supported], 0, 2048, 40, [N/A]\n"
        "\n"
        "Failed to get the state of GPU 2, which has fallen off the bus\n"
    )
    env = stand_in_nvidia_smi(tmp_path, output, code=15) | {"CLICKHOUSE_URL": f"127.0.0.1:{clickhouse.http_port}"}
    log = run_until_both_sources_land(millrace, db, HOST_AND_GPU / "millrace.yaml", env)
    assert "Failed to get the state of GPU 2" in log

    gpu = db.rows("SELECT tags, metric_name, value FROM metrics WHERE source = 'gpu'")
    assert {(row["tags"]["gpu_index"], row["metric_name"]): row["value"] for row in gpu} == {
        ("0", "utilization_gpu"): 97,
        ("0", "utilization_memory"): 41,
        ("0", "memory_used"): 61234,
        ("0", "memory_total"): 81559,
        ("0", "temperature_gpu"): 63,
        ("0", "power_draw"): 412.55,
        ("1", "memory_used"): 0,
        ("1", "memory_total"): 2048,
        ("1", "temperature_gpu"): 40,
    }
    assert {row["tags"]["gpu_name"] for row in gpu} == {"NVIDIA H100 80GB HBM3", "NVIDIA GeForce GT 710"}

    host = {row["metric_name"]: row for row in db.rows("SELECT * FROM metrics WHERE source = 'host'")}
    readme = (HOST_AND_GPU / "README.md").read_text()
    assert all(f"`{name}`" in readme for name in host)
    assert host["mem_total"]["value"] == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert [sorted(host[name]["tags"]) for name in ("mem_used", "cpu_seconds", "net_bytes_sent")] == [
        [],
        ["cpu", "mode"],
        ["device"],
    ]
    assert (
        db.query("SELECT DISTINCT host, abs(now() - toDateTime(timestamp)) < 600 FROM metrics")
        == f"{socket.gethostname()}\t1"
    )
    assert len(db.rows(re.search(r"SELECT.*?ORDER BY ALL", readme, re.DOTALL)[0])) == 9


def test_a_published_vector_config_runs_as_printed(millrace, shared, stock_db, tmp_path):
    article = (shared / "background/vector-to-clickhouse.txt").read_text()
    config = millrace.config(re.search(r"^sources:$.*?password: default$", article, re.DOTALL | re.MULTILINE)[0])
    db = create_schema(stock_db.server)
    run_until_both_sources_land(millrace, db, config, stand_in_nvidia_smi(tmp_path, "37\n0\n"))
    assert db.query("SELECT value FROM metrics WHERE metric_name = 'gpu_utilization' ORDER BY value") == "0\n37"
    assert float(db.query("SELECT any(value) FROM metrics WHERE metric_name = 'memory_total_bytes'")) > 0
