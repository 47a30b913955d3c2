"""Serves ClickHouse from libchdb until killed, or until stdin ends: chdb_main.py LIBRARY [ARGUMENT]...

It shares no code with millrace's embedded engine, so tests do not check millrace against itself.
"""

import ctypes
import os
import sys


def main() -> None:
    # The engine needs a terminal on its stdin, or a client's bad login aborts it.
    lifeline = os.dup(0)
    _master, terminal = os.openpty()
    os.dup2(terminal, 0)
    listen, writer = os.pipe()
    os.write(writer, b"SYSTEM START LISTEN QUERIES ALL")
    os.close(writer)
    if os.fork() == 0:
        os.read(lifeline, 1)
        os.killpg(0, 9)
    never, _held_open = os.pipe()

    arguments = ["clickhouse", *sys.argv[2:], "--interactive", "--disable_suggestion", "--history_file=/dev/null"]
    arguments += ["--queries-file", f"/dev/fd/{listen}", "--queries-file", f"/dev/fd/{never}"]
    argv = (ctypes.c_char_p * len(arguments))(*(argument.encode() for argument in arguments))
    ctypes.CDLL(sys.argv[1]).chdb_query_cmdline(len(arguments), argv)


if __name__ == "__main__":
    main()
