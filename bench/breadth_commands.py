"""The commands that bench/breadth times: each on one item, on many, and on ten times as many."""

import subprocess
from collections.abc import Callable
from typing import Any

from breadth_inputs import make
from breadth_jobs import ADDRESS, BLACKHOLE, COLUMNS, DECODE, REMAP
from breadth_lab import POINTS, STEPS, Lab, graph
from breadth_series import FILES, SERIES, Task, send_tree, stored
from harness import Cost

from support import free_port
from support.cubes import rfc3339

Command = Callable[[Lab, int], Cost]
JSON_LINES = {"type": "stdin"} | DECODE


def events(count: int) -> bytes:
    return b"".join(make("json", "tidy", count))


def remaps(count: int) -> dict[str, Any]:
    each = {f"t{n}": {"type": "remap", "inputs": ["in"], "source": f".n = {n}"} for n in range(count)}
    sinks = {"out": {"type": "blackhole", "inputs": ["t*"]}}
    return {"sources": {"in": {"type": "stdin"}}, "transforms": each, "sinks": sinks}


def unit_tests(count: int) -> dict[str, Any]:
    output = {"extract_from": "t0", "conditions": [{"type": "vrl", "source": "assert_eq!(.n, 0)"}]}
    test = {"inputs": [{"insert_at": "t0", "type": "raw", "value": "x"}], "outputs": [output]}
    return remaps(1) | {"tests": [test | {"name": f"test {n}"} for n in range(count)]}


def gnmic_targets(count: int) -> dict[str, Any]:
    targets = {f"router{n}.example:57400": {"insecure": True} for n in range(count)}
    outputs = {"out": {"type": "file", "file-type": "stdout"}}
    return {"targets": targets, "subscriptions": {"all": {"paths": ["/interfaces"]}}, "outputs": outputs}


def plain(*words: str) -> Task:
    return ("", 0, lambda lab, _: lab.run(*words))


def on_config(config: Callable[[int], dict[str, Any]], *words: str) -> Command:
    return lambda lab, count: lab.run(*words, *lab.save(config(count)))


def to_table(lab: Lab, table: str = "t") -> dict[str, Any]:
    return {"type": "clickhouse", "endpoint": lab.url, "table": table}


def on_samples(command: str) -> Command:
    def run(lab: Lab, count: int) -> Cost:
        config = lab.save(graph(JSON_LINES, to_table(lab), {"type": "remap", "source": REMAP}))
        return lab.run(command, *config, "input", stdin=events(count))

    return run


def on_rejects(*words: str) -> Command:
    """The config has been mended since."""

    def run(lab: Lab, count: int) -> Cost:
        lab.run(*lab.save(graph(JSON_LINES, BLACKHOLE)), stdin=b"".join(b"not JSON %d\n" % n for n in range(count)))
        return lab.run(*words, *lab.save(graph({"type": "stdin"}, BLACKHOLE)))

    return run


def on_backlog(*words: str) -> Command:
    def run(lab: Lab, count: int) -> Cost:
        config = lab.save(graph(JSON_LINES, to_table(lab) | {"endpoint": f"http://127.0.0.1:{free_port()}"}))
        (lab.folder / "input").write_bytes(events(count))
        with (lab.folder / "input").open("rb") as file:
            filling = lab.start(*config, stdin=file)
        filling.wait_until_quiet()
        filling.stop()
        return lab.run(*words, *config)

    return run


def beside(lab: Lab, config: dict[str, Any], *words: object) -> Cost:
    """While another millrace runs the config."""
    flags = lab.save(config)
    running = lab.start(*flags, stdin=subprocess.PIPE)
    running.wait_for(lambda: any(path.is_socket() for path in lab.folder.glob("data/**/*")))
    cost = lab.run(*words, *flags)
    running.stop()
    return cost


def tap(lab: Lab, count: int) -> Cost:
    config = graph({"type": "demo_logs", "format": "json", "interval": 0}, BLACKHOLE)
    return beside(lab, config, "tap", "--interval", 100, "--limit", 1000, "--count", count)


def doctor(lab: Lab, count: int) -> Cost:
    config = graph(JSON_LINES, BLACKHOLE)
    for n in range(count):
        lab.server.query(f"CREATE TABLE bench.t{n} ({COLUMNS}) ORDER BY tuple()")
        config["sinks"][f"t{n}"] = to_table(lab, f"t{n}") | {"inputs": ["in"]}
    return lab.run("doctor", *lab.save(config))


def db(lab: Lab, _: int) -> Cost:
    run = lab.start("db", "--json")
    run.wait_for(lambda: "{" in lab.log())
    return run.stop()


def import_whisper(lab: Lab, files: int) -> Cost:
    return stored(lab, "graphite", files * POINTS, lab.run("import", "whisper", lab.tree(files), "--to", lab.url))


def import_serve(lab: Lab, files: int) -> Cost:
    _, cost = send_tree(lab, files, "import", "serve", "--listen", ADDRESS, "--to", lab.url)
    return stored(lab, "graphite", files * POINTS, cost)


def migrate(lab: Lab, files: int) -> Cost:
    import_whisper(lab, files)
    return lab.run("migrate", "--from", lab.url, "--to", "chunks:chunks")


def cube(verb: str) -> Command:
    def run(lab: Lab, series: int) -> Cost:
        queries = [{"name": "q", "promql": lab.metric(series), "value": "memory"}]
        flags = [*lab.save({"cubes": [{"name": "cube", "queries": queries}]}), "--to", lab.url]
        span = ["-p", lab.prometheus.url, "--from", rfc3339(lab.times[0]), "--until", rfc3339(lab.times[-1])]
        cost = stored(lab, "cube", series * STEPS, lab.run("cube", "run", *flags, *span))
        return cost if verb == "run" else lab.run("cube", verb, *flags, *(span if verb == "verify" else []))

    return run


def explore(*words: str) -> Command:
    return lambda lab, series: lab.run("cube", *words, "-m", lab.metric(series), "-p", lab.prometheus.url)


COMMANDS: dict[str, Task] = {
    "run": ("remaps, and no event", 100, on_config(remaps, "run")),
    "validate": ("remaps", 100, on_config(remaps, "validate", "--no-environment")),
    "graph": ("remaps", 100, on_config(remaps, "graph")),
    "test": ("tests", 100, on_config(unit_tests, "test")),
    "convert": ("gnmic targets", 1000, on_config(gnmic_targets, "convert")),
    "vrl": ("events", 10_000, lambda lab, n: lab.run("vrl", "-o", ".host = del(.hostname)", stdin=events(n))),
    "simulate": ("events", 1000, on_samples("simulate")),
    "schema": ("events", 1000, on_samples("schema")),
    "query": (
        "rows",
        100_000,
        lambda lab, n: lab.run("query", "--json", "--url", lab.url, f"SELECT * FROM numbers({n})"),
    ),
    "db": ("", 0, db),
    "doctor": ("tables", 10, doctor),
    "top": ("remaps", 100, lambda lab, n: beside(lab, remaps(n), "top", "--interval", 100)),
    "tap": ("events", 1000, tap),
    "spool": ("events that wait", 100_000, on_backlog("spool")),
    "spool drop": ("events that wait", 100_000, on_backlog("spool", "drop", "out")),
    "rejects list": ("rejects", 10_000, on_rejects("rejects", "list")),
    "rejects list --summary": ("rejects", 10_000, on_rejects("rejects", "list", "--summary")),
    "rejects replay": ("rejects", 10_000, on_rejects("rejects", "replay")),
    "rejects drop": ("rejects", 10_000, on_rejects("rejects", "drop")),
    "import whisper": (FILES, 1000, import_whisper),
    "import serve": (FILES, 200, import_serve),
    "migrate": (FILES, 1000, migrate),
    "cube run": (SERIES, 1000, cube("run")),
    "cube verify": (SERIES, 1000, cube("verify")),
    "cube delete": (SERIES, 1000, cube("delete")),
    "cube list": ("series", 1000, explore("list", "metrics")),
    "cube valuehelp": ("series", 1000, explore("valuehelp", "-d", "pod")),
    "cube generate": ("series", 1000, explore("generate")),
    "list": plain("list"),
    "reference": plain("reference", "functions"),
    "manual": plain("manual"),
    "complete": plain("complete", "--", "cube", ""),
}
