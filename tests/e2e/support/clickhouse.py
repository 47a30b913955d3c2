"""A real ClickHouse server for tests, on loopback."""

import json
import os
import signal
import subprocess
import sys
import urllib.error
import urllib.parse
import urllib.request
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support import CHDB, free_port, wait_until

# Accounts: `default` with no password or with "default", and USER with a password that needs escaping everywhere.
USER = "writer"
PASSWORD = "p@ss:w/rd %é"

CONFIG = """<clickhouse>
  <users_config>{path}</users_config>
  <timezone>{timezone}</timezone>
  <memory_worker_period_ms>5000</memory_worker_period_ms>
  {more}
  <profiles><default/></profiles>
  <quotas><default/></quotas>
  <users>
    <default><auth_methods><a><password/></a><b><password>default</password></b></auth_methods></default>
    <{user}><password>{password}</password></{user}>
    {more_users}
  </users>
</clickhouse>"""

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class QueryError(Exception):
    pass


class Server:
    """Keeps its ports and its data across kill() and start()."""

    def __init__(
        self, folder: Path, http_port: int | None = None, timezone: str = "UTC", host: str = "127.0.0.1"
    ) -> None:
        self.host = host
        self.more_config = self.more_users = ""
        self.folder = folder
        self.http_port = http_port or free_port()
        self.native_port = free_port()
        self.timezone = timezone
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> "Server":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self) -> None:
        assert CHDB.exists(), f"{CHDB} is missing: run scripts/build, or set MILLRACE_CHDB"
        self.folder.mkdir(parents=True, exist_ok=True)
        config, log = self.folder / "config.xml", self.folder / "server.log"
        config.write_text(
            CONFIG.format(
                more=self.more_config,
                more_users=self.more_users,
                path=config,
                timezone=self.timezone,
                user=USER,
                password=PASSWORD,
            )
        )
        command = [sys.executable, str(Path(__file__).with_name("chdb_main.py")), str(CHDB)]
        command += [f"--path={self.folder}/data", f"--config-file={config}", f"--listen_host={self.host}"]
        command += [f"--http_port={self.http_port}", f"--tcp_port={self.native_port}"]
        with log.open("wb") as out:
            self._process = process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=out,
                start_new_session=True,
                env=os.environ | {"TZ": self.timezone},
            )

        def answers() -> bool:
            assert process.poll() is None and "Code: " not in log.read_text(), log.read_text()
            try:
                return self.query("SELECT 1") == "1"
            except OSError:
                return False

        wait_until(answers, "ClickHouse to start", 60)

    @property
    def pid(self) -> int:
        assert self._process
        return self._process.pid

    def kill(self) -> None:
        """As `kill -9` does."""
        if self._process:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.communicate()
            self._process = None

    def signal(self, number: int) -> None:
        """SIGSTOP makes a server that accepts connections and never answers; SIGCONT ends that."""
        assert self._process
        self._process.send_signal(number)

    def query(self, sql: str, data: bytes | None = None, **settings: object) -> str:
        """The answer, tab-separated unless the query says otherwise, without its last line break."""
        parameters = settings if data is None else settings | {"query": sql}
        url = f"http://{self.host}:{self.http_port}/?{urllib.parse.urlencode(parameters)}"
        try:
            with _direct.open(url, sql.encode() if data is None else data, timeout=60) as response:
                body: bytes = response.read()
        except urllib.error.HTTPError as error:
            raise QueryError(error.read().decode(errors="replace")) from None
        return body.decode(errors="surrogateescape").removesuffix("\n")

    def database(self, name: str) -> "Database":
        self.query(f"CREATE DATABASE IF NOT EXISTS {name}")
        return Database(self, name)


@dataclass
class Database:
    server: Server
    name: str

    def url(self, transport: str = "http") -> str:
        """For millrace: with this database as its path. `transport` is "http" or "native"."""
        scheme, port = {"http": ("http", self.server.http_port), "native": ("clickhouse", self.server.native_port)}[
            transport
        ]
        return f"{scheme}://{self.server.host}:{port}/{self.name}"

    def query(self, sql: str, data: bytes | None = None, **settings: object) -> str:
        return self.server.query(sql, data, database=self.name, **settings)

    def rows(self, sql: str) -> list[dict[str, Any]]:
        text = self.query(sql, default_format="JSONEachRow", output_format_json_quote_64bit_integers=0)
        return [json.loads(line) for line in text.split("\n") if line]

    def count(self, table: str) -> int:
        return int(self.query(f"SELECT count() FROM {table}"))
