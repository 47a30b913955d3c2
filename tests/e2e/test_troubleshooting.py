"""Walks docs/troubleshooting.md from top to bottom. A script stands in for nvidia-smi, and Python for Telegraf."""

from support import ROOT, wait_until
from support.collectors import stand_in
from test_docs import blocks_of, lay_out, play
from test_examples import stand_in_nvidia_smi

PAGE = ROOT / "docs/troubleshooting.md"


def test_each_mistake_is_found_by_one_command(millrace, own_db, tmp_path):
    lay_out(PAGE, millrace)
    db = own_db.server.database("monitoring")
    db.query((millrace.folder / "schema.sql").read_text())
    url = f"http://127.0.0.1:{db.server.http_port}"
    millrace.env |= stand_in_nvidia_smi(tmp_path, "97\n[N/A]\n") | {"CLICKHOUSE_URL": url}
    *before, stale_writer = (block for block in blocks_of(PAGE) if "walk" in block.marks)
    for block in before:
        play(block, millrace)
    assert db.count("metrics") == 0 and not millrace.data_dir.exists()

    process = millrace.start("run", "-c", "pipeline.yaml")
    wait_until(lambda: db.query("SELECT uniq(source) FROM metrics") == "2", "host and GPU rows")
    with stand_in(
        tmp_path, "telegraf", "--config", "telegraf.conf", url=url, sql="INSERT INTO monitoring.cpu VALUES (1)"
    ):
        play(stale_writer, millrace)
    process.stop()
    assert db.query("SELECT DISTINCT value FROM metrics WHERE source = 'gpu'") == "97"
