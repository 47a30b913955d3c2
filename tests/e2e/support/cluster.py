"""Three real ClickHouse servers that know each other."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from support import free_port
from support.clickhouse import Server

# For each cluster its shards: a weight, whether they replicate by themselves, and the servers that are their replicas.
CLUSTERS = {
    "three": [(1, True, [0]), (2, True, [1]), (1, True, [2])],
    "mirrored": [(1, False, [0, 1]), (1, False, [2])],
    "either": [(1, True, [1, 2])],
}


def _remote_servers(servers: list[Server]) -> str:
    text = ""
    for name, shards in CLUSTERS.items():
        text += f"<{name}>"
        for weight, internal, replicas in shards:
            text += f"<shard><weight>{weight}</weight><internal_replication>{int(internal)}</internal_replication>"
            for server in (servers[index] for index in replicas):
                text += f"<replica><host>{server.host}</host><port>{server.native_port}</port></replica>"
            text += "</shard>"
        text += f"</{name}>"
    return f"<remote_servers>{text}</remote_servers>"


@contextlib.contextmanager
def three_servers(folder: Path) -> Iterator[list[Server]]:
    """Each has a loopback address of its own. They share the HTTP port, as the hosts of a cluster do."""
    http_port = free_port()
    servers = [Server(folder / f"server{n}", http_port, host=f"127.0.0.{n}") for n in (1, 2, 3)]
    with contextlib.ExitStack() as stack:
        for server in servers:
            server.more_config = _remote_servers(servers)
            stack.enter_context(server)
        yield servers
