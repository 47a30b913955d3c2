"""What `cmake --install` lays out works anywhere, for any user."""

import gzip
import os
import shlex
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import BINARY, ROOT, free_port, wait_until

NOBODY = 65534


@pytest.mark.release
@pytest.mark.skipif(BINARY != ROOT / "build/millrace", reason="only what scripts/build makes is installed")
def test_a_moved_installation_does_the_main_job_for_a_user_who_is_not_root():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        folder = Path(name)
        subprocess.run(["cmake", "--install", ROOT / "build/release", "--prefix", folder / "first"], check=True)
        prefix = (folder / "first").rename(folder / "moved")
        folder.chmod(0o777)
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
        how = {"env": {"HOME": name}, "cwd": name, **user}
        query = [prefix / "bin/millrace", "query", "--format", "TSV", "SELECT count() > 0 FROM metrics"]
        with subprocess.Popen([prefix / "bin/millrace"], **how) as process:
            try:
                wait_until(lambda: subprocess.run(query, capture_output=True, check=False, **how).stdout == b"1\n")
            finally:
                process.terminate()
        assert process.returncode == 0
        assert b"rejects list" in gzip.decompress((prefix / "share/man/man1/millrace.1.gz").read_bytes())


def test_the_greeting_gives_a_query_that_can_be_pasted(millrace):
    process = millrace.start("--data-dir", "Ann's data")
    process.wait_for("To run a pipeline")
    (line,) = (line for line in process.stop().stderr.splitlines() if " query " in line)
    assert shlex.split(line)[:4] == [str(BINARY), "--data-dir", "Ann's data", "query"]


def test_the_packaged_config_is_valid(millrace):
    assert "0 warnings" in millrace.run("validate", ROOT / "packaging/millrace.yaml").stdout


def test_a_service_manager_hears_of_the_start_once_the_sources_listen(millrace):
    port, name = free_port(), f"millrace-test-{os.getpid()}"
    config = millrace.config(
        {
            "sources": {"in": {"type": "socket", "mode": "tcp", "address": f"127.0.0.1:{port}"}},
            "sinks": {"out": {"type": "blackhole", "inputs": ["in"]}},
        }
    )
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"\0{name}")
        manager.settimeout(30)
        process = millrace.start("-c", config, env={"NOTIFY_SOCKET": f"@{name}"})
        assert manager.recv(100) == b"READY=1"
    socket.create_connection(("127.0.0.1", port)).close()
    process.stop()


def test_a_wrapper_that_signals_twice_does_not_cut_the_stop_short(millrace):
    sinks = {"out": {"type": "blackhole", "inputs": ["in"]}}
    process = millrace.start(
        "-c", millrace.config({"sources": {"in": {"type": "demo_logs", "format": "json"}}, "sinks": sinks})
    )
    process.wait_for("is running")
    for number in (signal.SIGSTOP, signal.SIGINT, signal.SIGTERM):
        process.popen.send_signal(number)
    assert "delivered" in process.stop(signal.SIGCONT).stderr.splitlines()[-1]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
@pytest.mark.parametrize(("folder", "command"), [("spool", ["run"]), ("clickhouse", ["query", "SELECT 1"])])
def test_root_leaves_no_files_that_would_lock_the_service_out(millrace, folder, command):
    theirs = millrace.data_dir / folder
    theirs.mkdir(parents=True)
    os.chown(theirs, NOBODY, NOBODY)
    assert f"sudo -u '#{NOBODY}'" in millrace.run(*command, code=1).stderr
    assert list(millrace.data_dir.rglob("*")) == [theirs]


def test_the_man_page_has_no_warnings(millrace):
    page = millrace.run("manual").stdout
    shown = subprocess.run(
        ["groff", "-man", "-ww", "-Tascii", "-P-cbou"], input=page, text=True, capture_output=True, check=True
    )
    assert shown.stderr == ""
    assert "--data-dir DIR" in shown.stdout


# Each prints what its shell offers for the line in $LINE. zsh completes only on a terminal, so there the function is
# called with its two outlets replaced.
COMPLETERS = {
    "bash": """source completion.bash; read -ra COMP_WORDS <<<"millrace $LINE"; [[ $LINE != *" " ]] || COMP_WORDS+=("")
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _millrace millrace; echo "${COMPREPLY[*]:-files}" """,
    "zsh": """compadd() { echo $offered }; compset() { }; _files() { echo files }
        words=(millrace "${(@s: :)LINE}"); CURRENT=$#words; source completion.zsh""",
    "fish": """source completion.fish; complete -C "millrace $LINE" | string replace -r '^completion.*' files | uniq""",
}


@pytest.mark.parametrize("shell", COMPLETERS)
def test_shells_complete_commands_flags_choices_and_files(millrace, shell):
    (millrace.folder / "millrace").symlink_to(BINARY)
    for line, offered in [
        ("rej", "rejects"),
        ("rejects ", "drop list replay"),
        ("--data-dir . -q rejects l", "list"),
        ("rejects list --su", "--summary"),
        ("--config-y", "--config-yaml"),
        ("graph --format d", "dot"),
        ("cube list ", "dimensions metrics"),
        ("-c comple", "files"),
        ("validate comple", "files"),
    ]:
        env = {"PATH": f"{millrace.folder}:{os.environ['PATH']}", "HOME": str(millrace.folder), "LINE": line}
        printed = subprocess.check_output([shell, "-c", COMPLETERS[shell]], cwd=ROOT / "packaging", env=env, text=True)
        assert sorted(printed.split()) == offered.split(), line
