"""Seeded events for the programs in bench/programs, and the table that one of them uses."""

import json
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from random import Random

Event = dict[str, object]

NAMES = ["ann", "bob", "chen", "dara", "emil", "fatima", "goran", "hana"]
METHODS = ["GET", "GET", "GET", "POST", "PUT", "DELETE"]
LEVELS = ["INFO", "INFO", "INFO", "DEBUG", "WARN", "ERROR"]
STATUSES = [200, 200, 200, 200, 204, 301, 404, 500]
NOTES = [
    "request served from the cache",
    "upstream timed out while reading the response header",
    "Failed to renew the lease, will retry in 5 seconds",
    "connection closed by the peer after 3 requests",
]
AGENTS = [
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0.0.0 Safari/537.36",
    "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 Version/17.5 Mobile Safari/604.1",
    "curl/8.5.0",
]
HOST_COUNT = 10_000
LOG_TIME = "%d/%b/%Y:%H:%M:%S %z"


def hosts_table() -> str:
    return "name,team,site,rack\n" + "".join(f"web{n},team{n % 40},site{n % 7},r{n % 300}\n" for n in range(HOST_COUNT))


def moment(r: Random) -> datetime:
    return datetime(2026, 3, 1, tzinfo=UTC) + timedelta(milliseconds=r.randrange(86_400_000))


def iso(time: datetime) -> str:
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def address(r: Random) -> str:
    return f"{r.choice([10, 192, 203])}.{r.randrange(256)}.{r.randrange(256)}.{r.randrange(1, 255)}"


def path(r: Random) -> str:
    return r.choice([f"/api/orders/{r.randrange(10**6)}", f"/search?q=green+tea&page={r.randrange(20)}", "/index.html"])


def line(r: Random, message: str) -> Event:
    return {"message": message, "host": f"node{r.randrange(50)}", "source_type": "file"}


def json_line(r: Random) -> Event:
    http = {"method": r.choice(METHODS), "path": path(r), "status": r.choice(STATUSES), "duration_ms": r.randrange(900)}
    record = {
        "time": iso(moment(r)),
        "level": r.choice(LEVELS),
        "msg": r.choice(NOTES),
        "trace_id": f"{r.getrandbits(128):032x}",
        "user": {"id": r.randrange(10**6), "name": r.choice(NAMES)},
        "http": http,
        "debug": {"retries": r.randrange(3), "flags": ["a", "b"]},
    }
    return line(r, json.dumps(record, separators=(",", ":")))


def syslog_line(r: Random) -> Event:
    priority, host, app, pid = r.randrange(192), f"web{r.randrange(50)}", r.choice(["sshd", "cron"]), r.randrange(30000)
    if r.random() < 0.5:
        return line(r, f"<{priority}>{moment(r):%b %e %T} {host} {app}[{pid}]: {r.choice(NOTES)}")
    data = f'[origin ip="{address(r)}" software="shop"]'
    return line(r, f"<{priority}>1 {iso(moment(r))} {host} {app} {pid} ID{r.randrange(99)} {data} {r.choice(NOTES)}")


def access_line(r: Random) -> Event:
    start = f"{address(r)} - {r.choice(['-', '-', *NAMES])} [{moment(r):{LOG_TIME}}]"
    request = f'"{r.choice(METHODS)} {path(r)} HTTP/1.1" {r.choice(STATUSES)} {r.randrange(50000)}'
    return line(r, f'{start} {request} "https://shop.example.com/" "{r.choice(AGENTS)}"')


def key_value_line(r: Random) -> Event:
    start = f'time={iso(moment(r))} level={r.choice(LEVELS).lower()} msg="{r.choice(NOTES)}" user={r.choice(NAMES)}'
    return line(r, f"{start} method={r.choice(METHODS)} status={r.choice(STATUSES)} duration={r.randrange(900)}ms")


def csv_line(r: Random) -> Event:
    city = r.choice(['"Oslo, Norway"', "Lima", "Accra"])
    price = r.randrange(10000) / 100
    return line(r, f"{r.randrange(10**7)},{r.choice(NAMES)},{city},{price},{r.randint(1, 9)},{r.choice(['yes', 'no'])}")


def application_line(r: Random) -> Event:
    start = f"{iso(moment(r))} {r.choice(LEVELS)} [worker-{r.randrange(16)}] {address(r)}"
    return line(r, f"{start} {r.choice(METHODS)} {path(r)} took {r.randrange(9000) / 10}ms: {r.choice(NOTES)}")


def times(r: Random) -> Event:
    start = moment(r)
    return {"started": iso(start), "logged": f"{start:{LOG_TIME}}", "ended_ms": int(start.timestamp()) * 1000 + 1500}


def order(r: Random) -> Event:
    labels = {"App-Name": " shop ", "Team": r.choice(NAMES), "Replica-Count": r.randrange(9), "Internal-Id": "x1"}
    items = [{"price": r.randrange(10000) / 100, "count": r.randint(1, 5)} for _ in range(r.randint(1, 8))]
    return {"id": r.randrange(10**7), "labels": labels, "items": items}


def visit(r: Random) -> Event:
    return {"host": f"web{r.randrange(HOST_COUNT * 11 // 10)}", "client": address(r), "message": r.choice(NOTES)}


def personal(r: Random) -> Event:
    name = r.choice(NAMES)
    detail = r.choice([f"mail {name}@example.com", f"card 4111 1111 1111 {r.randrange(1000, 9999)}", "nothing private"])
    message = f"{r.choice(NOTES)}; the order {r.randrange(10**6)} has {detail} in its note"
    return {"message": message, "user": name, "client": address(r), "password": "hunter2"}


GENERATORS: dict[str, Callable[[Random], Event]] = {
    "json": json_line,
    "syslog": syslog_line,
    "nginx": access_line,
    "apache": access_line,
    "key_value": key_value_line,
    "csv": csv_line,
    "grok": application_line,
    "regex": application_line,
    "timestamps": times,
    "closures": order,
    "enrichment": visit,
    "redaction": personal,
}
