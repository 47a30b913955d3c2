"""The components whose input is no stream of events: those of whole series, and those that poll."""

import time
from collections.abc import Callable
from typing import Any

from breadth_jobs import ADDRESS, BLACKHOLE, LISTEN, PORT, Component
from breadth_lab import POINTS, STEPS, Lab, blackhole_count, graph
from harness import Cost, Run

from support import port_is_free
from support.cubes import rfc3339

# What the items are, how many are "many", and what runs on so many of them in a cleared lab.
Task = tuple[str, int, Callable[[Lab, int], Cost]]

LIST = {"type": "series_list"}
CHUNKS = {"type": "chunk_file", "path": "chunks"}
WRITER = f"http://{ADDRESS}/metrics/import"


def from_tree(lab: Lab, files: int, sink: Component) -> Cost:
    return lab.run(*lab.save(graph({"type": "whisper", "path": str(lab.tree(files)), "restart": True}, sink)))


def listed(lab: Lab, files: int, cost: Cost) -> Cost:
    assert lab.log().count("servers.web-") == files, lab.log()[-2000:]
    return cost


def stored(lab: Lab, table: str, rows: int, cost: Cost) -> Cost:
    assert lab.rows(table) == rows, f"{lab.rows(table)} of {rows} rows were stored"
    return cost


def read_back(lab: Lab, files: int, store: Component) -> Cost:
    from_tree(lab, files, store)
    return listed(lab, files, lab.run(*lab.save(graph(store | {"restart": True}, LIST))))


def table(lab: Lab) -> Component:
    return {"type": "clickhouse_series", "endpoint": lab.url}


def send_tree(lab: Lab, files: int, *receiver: object) -> tuple[Cost, Cost]:
    """The costs of the sender and of a millrace with these arguments."""
    (folder := lab.folder / "receiver").mkdir()
    run = Run([lab.millrace, "--data-dir", "data", *receiver], folder)
    run.wait_for(lambda: not port_is_free(PORT))
    return from_tree(lab, files, {"type": "metrictank", "endpoint": WRITER}), run.stop()


def metrictank(lab: Lab, files: int) -> tuple[Cost, Cost]:
    lab.save(graph({"type": "metrictank"} | LISTEN, LIST))
    config = (lab.folder / "config.json").rename(lab.folder / "receiver.json")
    costs = send_tree(lab, files, "--config", config)
    assert (lab.folder / "receiver/log").read_text().count("servers.web-") == files
    return costs


def query(lab: Lab, series: int, sink: Component) -> Cost:
    span = {"from": rfc3339(lab.times[0]), "until": rfc3339(lab.times[-1])}
    source = {"type": "prometheus_query", "endpoint": lab.prometheus.url, "queries": {"memory": lab.metric(series)}}
    return lab.run(*lab.save(graph(source | span, sink)))


def cube(lab: Lab, series: int) -> Cost:
    cost = query(lab, series, {"type": "clickhouse", "endpoint": lab.url, "table": "cube", "cube": {}})
    return stored(lab, "cube", series * STEPS, cost)


FILES, SERIES = f"series of {POINTS} points", f"series of {STEPS} steps"
SERIES_TASKS: dict[str, Task] = {
    "source whisper": (FILES, 1000, lambda lab, n: from_tree(lab, n, LIST | {"quiet": True})),
    "source chunk_file": (FILES, 1000, lambda lab, n: read_back(lab, n, CHUNKS)),
    "source clickhouse_series": (FILES, 1000, lambda lab, n: read_back(lab, n, table(lab))),
    "source metrictank": (FILES, 1000, lambda lab, n: metrictank(lab, n)[1]),
    "source prometheus_query": (SERIES, 1000, lambda lab, n: query(lab, n, BLACKHOLE)),
    "sink series_list": (FILES, 1000, lambda lab, n: listed(lab, n, from_tree(lab, n, LIST))),
    "sink whisper": (FILES, 1000, lambda lab, n: from_tree(lab, n, {"type": "whisper", "path": "tree"})),
    "sink chunk_file": (FILES, 1000, lambda lab, n: from_tree(lab, n, CHUNKS)),
    "sink clickhouse_series": (
        FILES,
        1000,
        lambda lab, n: stored(lab, "graphite", n * POINTS, from_tree(lab, n, table(lab))),
    ),
    "sink metrictank": (FILES, 1000, lambda lab, n: metrictank(lab, n)[0]),
    "sink clickhouse, a cube": (SERIES, 1000, cube),
}


def chatter() -> dict[str, Any]:
    """Logs 2,000 messages a second, which `internal_logs` reads."""
    program = f"for_each({list(range(200))}) -> |_, n| {{ log(n, rate_limit_secs: 0) }}"
    config = graph({"type": "internal_logs"}, BLACKHOLE)
    config["sources"]["clock"] = {"type": "demo_logs", "format": "json", "interval": 0.1}
    config["transforms"] = {"talk": {"type": "remap", "inputs": ["clock"], "source": program}}
    config["sinks"]["rest"] = {"type": "blackhole", "inputs": ["talk"]}
    return config


POLLERS = {
    "source host_metrics": graph({"type": "host_metrics", "scrape_interval_secs": 0.1}, BLACKHOLE),
    "source internal_metrics": graph({"type": "internal_metrics", "scrape_interval_secs": 0.1}, BLACKHOLE),
    "source internal_logs": chatter(),
}


def poller_row(lab: Lab, name: str) -> list[str]:
    """From the difference between a short run and a long one."""

    def run_for(seconds: float) -> tuple[float, int]:
        lab.clear()
        run = lab.start(*lab.save(POLLERS[name]))
        time.sleep(seconds)
        return run.stop().cpu_s, blackhole_count(lab.folder)

    (short_s, few), (long_s, many) = run_for(1), run_for(4)
    return [name, f"{(many - few) / 3:,.0f}", f"{(long_s - short_s) / (many - few) * 1e9:,.0f}"]
