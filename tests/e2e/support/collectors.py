"""Processes that stand in for other collectors: Python, under another program's name."""

import contextlib
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

# Inserts into a table until stdin ends, and says when it has first tried.
WRITER = """
import select, sys, urllib.request
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
while True:
    try:
        if sys.argv[1]:
            opener.open(urllib.request.Request(sys.argv[1], sys.argv[2].encode(), {"User-Agent": "Telegraf/1.30"}))
    except OSError:
        pass
    print(flush=True)
    if select.select([0], [], [], 1)[0]:
        break
"""


@contextlib.contextmanager
def stand_in(folder: Path, name: str, *arguments: str, url: str = "", sql: str = "") -> Iterator[int]:
    """Gives its pid."""
    (folder / name).symlink_to(Path(sys.executable).resolve())
    command = [str(folder / name), "writer.py", url, sql, *arguments]
    (folder / "writer.py").write_text(WRITER)
    with subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout
        assert process.stdout.readline()
        try:
            yield process.pid
        finally:
            process.kill()
