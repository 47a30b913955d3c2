"""The headline workload, laid out in a folder and aimed at a server. It comes from ../shared/bench beside the clone."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from support import BINARY, SHARED
from support.clickhouse import Server


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--millrace", type=lambda text: Path(text).resolve(), default=BINARY, metavar="BINARY")
    parser.add_argument("--workload", type=Path, default=SHARED / "bench", metavar="FOLDER")
    parser.add_argument("--input", type=Path, metavar="FILE", help="the output of `generate LINES`, if you have it")
    parser.add_argument("--lines", type=int, default=2_000_000)


class Workload:
    def __init__(self, folder: Path, server: Server, options: argparse.Namespace) -> None:
        self.folder, self.server = folder, server
        self.command = [str(options.millrace), "--config", "pipeline.yaml", "--data-dir", "data"]
        for source in options.workload.iterdir():
            (folder / source.name).write_text(source.read_text().replace("8123", str(server.http_port)))
        self.input = folder / "metrics.jsonl"
        if options.input:
            self.input.symlink_to(options.input.resolve())
        else:
            with self.input.open("wb") as out:
                subprocess.run([sys.executable, folder / "generate", str(options.lines)], stdout=out, check=True)

    def reset(self) -> None:
        shutil.rmtree(self.folder / "data", ignore_errors=True)
        for sql in (
            "DROP DATABASE IF EXISTS bench SYNC",
            "CREATE DATABASE bench",
            (self.folder / "schema.sql").read_text(),
            "SYSTEM STOP MERGES bench.metrics",
        ):
            self.server.query(sql)

    def repeated(self, times: int) -> subprocess.Popen[bytes]:
        """A process that prints the input so often."""
        return subprocess.Popen(["cat", *[self.input.name] * times], cwd=self.folder, stdout=subprocess.PIPE)

    def stored(self) -> str:
        """The count and the checksum of the rows."""
        return self.server.query((self.folder / "check.sql").read_text())
