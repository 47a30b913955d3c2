"""`--shard I/N` gives each target to one process."""

import http.server
import json
import threading

import pytest

from support import wait_until
from support.gnmi import Device, notification, replay
from support.sources import printed, to_console

NAMES = [f"r{number}" for number in range(12)]


def shares(millrace, config, flags, name_of):
    processes = [millrace.start("run", "-c", config, "--shard", flag, "--data-dir", f"d{flag}") for flag in flags]
    wait_until(lambda: len({name_of(event) for process in processes for event in printed(process)}) == len(NAMES))
    found = [sorted(map(name_of, process.stop().json_lines())) for process in processes]
    assert sorted(name for share in found for name in share) == sorted(NAMES)
    return found


def test_gnmi_targets_are_split_alike_from_the_config_or_a_loader_and_few_move_to_a_new_shard(millrace):
    with Device(replay({"a": [notification({"x": "1"})]})) as device:
        targets = {name: {"address": device.address, "insecure": True} for name in NAMES}
        gnmi = {"type": "gnmi", "subscriptions": {"s": {"paths": ["/a"]}}}
        loader = {"path": str(millrace.config(json.dumps(targets), "targets.json"))}

        def split(options, *flags):
            return shares(millrace, to_console(millrace, gnmi | options), flags, lambda row: row["source"])

        two = split({"targets": targets}, "0/2", "1/2")
        assert split({"loader": loader}, "2/2", "1/2") == two
        three = split({"targets": targets}, "0/3", "1/3", "2/3")
    assert all(three) and all(set(now) <= set(before) for before, now in zip(two, three, strict=False))


def test_scrape_endpoints_are_split(millrace):
    class Exporter(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(f"{self.path[1:]} 1\n".encode())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Exporter) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        endpoints = [f"http://127.0.0.1:{server.server_port}/{name}" for name in NAMES]
        config = to_console(
            millrace, {"type": "prometheus_scrape", "endpoints": endpoints, "scrape_interval_secs": 600}
        )
        shares(millrace, config, ["1/3", "2/3", "3/3"], lambda metric: metric["name"])
        server.shutdown()


@pytest.mark.parametrize("flag", ["4/3", "0/0", "1", "a/b"])
def test_a_shard_that_cannot_be_is_refused(millrace, flag):
    assert "is not I/N" in millrace.run("run", "--shard", flag, code=78).stderr
