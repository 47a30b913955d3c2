"""Fixtures. MILLRACE_BINARY names the program under test, and MILLRACE_CHDB the ClickHouse library."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import pytest

from support import SHARED, port_is_free
from support.clickhouse import Database, Server
from support.program import Millrace
from support.tls import Certificates

_database_numbers = itertools.count()


@pytest.fixture
def millrace(tmp_path: Path, request: pytest.FixtureRequest) -> Iterator[Millrace]:
    program = Millrace(tmp_path)
    if caps := request.node.get_closest_marker("capped"):
        program.cap(**caps.kwargs)
    yield program
    program.close()


@pytest.fixture(scope="session")
def clickhouse(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    """One server for all tests, so leave it running."""
    with Server(tmp_path_factory.mktemp("clickhouse")) as server:
        yield server


@pytest.fixture
def db(clickhouse: Server) -> Iterator[Database]:
    """An empty database on that server."""
    database = clickhouse.database(f"test_{next(_database_numbers)}")
    yield database
    clickhouse.query(f"DROP DATABASE IF EXISTS {database.name} SYNC")


@pytest.fixture
def own_db(tmp_path: Path) -> Iterator[Database]:
    """An empty database on a server that the test may kill() and start() again."""
    with Server(tmp_path / "server") as server:
        yield server.database("test")


@pytest.fixture
def stock_db(tmp_path: Path) -> Iterator[Database]:
    """The database `default` on port 8123, for configs that must run unchanged. default:default can log in."""
    if not port_is_free(8123):
        pytest.skip("port 8123 is in use")
    with Server(tmp_path / "stock", http_port=8123) as server:
        yield server.database("default")


@pytest.fixture(params=["http", "native"])
def transport(request: pytest.FixtureRequest) -> str:
    """Runs the test once for each; pass it to Database.url()."""
    return str(request.param)


@pytest.fixture(scope="session")
def certificates(tmp_path_factory: pytest.TempPathFactory) -> Certificates:
    return Certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="session")
def shared() -> Path:
    if not SHARED.is_dir():
        pytest.skip("the public test files are not in ../shared")
    return SHARED
