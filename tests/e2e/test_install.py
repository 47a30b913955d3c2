"""What `cmake --install` lays out works anywhere, for any user."""

import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import BINARY, ROOT, wait_until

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
        assert "rejects list" in (prefix / "share/man/man1/millrace.1").read_text()


def test_the_packaged_config_is_valid(millrace):
    assert "0 warnings" in millrace.run("validate", ROOT / "packaging/millrace.yaml").stdout


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("rej", ["rejects"]),
        ("rejects ''", ["list", "replay", "drop"]),
        ("rejects list --su", ["--summary"]),
        ("--config-y", ["--config-yaml"]),
        ("validate ''", []),
    ],
)
def test_bash_completes_commands_and_flags(line, offered):
    script = f"""source {ROOT}/packaging/completion.bash
        COMP_WORDS=(millrace {line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _millrace {BINARY}; echo "${{COMPREPLY[*]}}"
    """
    assert subprocess.check_output(["bash", "-c", script], text=True).split() == offered
