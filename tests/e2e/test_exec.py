"""The exec source."""

import json
import os
from pathlib import Path

from support import wait_until
from support.sources import await_events, messages, rejects, to_console

ONCE = {"mode": "streaming", "streaming": {"respawn_on_exit": False}}


def run_once(millrace, command, code=0, **options):
    return millrace.run(
        "run", "-c", to_console(millrace, {"type": "exec", "command": command} | ONCE | options), code=code
    )


def start(millrace, script, **options):
    return millrace.start("run", "-c", to_console(millrace, {"type": "exec", "command": ["sh", str(script)]} | options))


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_both_outputs_become_logs_and_a_failure_is_logged(millrace):
    command = ["sh", "-c", "printf out; echo err >&2; exit 3"]
    result = run_once(millrace, command)
    events = result.json_lines()
    assert {event["stream"]: event["message"] for event in events} == {"stdout": "out", "stderr": "err"}
    assert sorted(events[0]) == ["command", "host", "message", "pid", "source_type", "stream", "timestamp"]
    assert events[0]["command"] == command
    assert "sh exited with status 3" in result.stderr


def test_arguments_stay_text_and_stderr_can_be_left_out(millrace):
    events = run_once(millrace, ["ls", "-d", "/", "; echo *"], include_stderr=False).json_lines()
    assert messages(events) == ["/"]


def test_the_environment_and_folder_are_the_configs(millrace, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/show").symlink_to("/usr/bin/env")
    environment = {"A": "1", "PATH": str(tmp_path / "bin")}
    events = run_once(millrace, ["show"], environment=environment, clear_environment=True).json_lines()
    assert messages(events) == ["A=1", f"PATH={tmp_path}/bin"]
    assert messages(run_once(millrace, ["pwd"], working_directory="/usr").json_lines()) == ["/usr"]


def test_the_command_has_default_signals_its_own_group_and_no_other_descriptors(millrace):
    events = run_once(millrace, ["cat", "/proc/self/status"]).json_lines()
    status = {name: value.strip() for name, _, value in (line.partition(":") for line in messages(events))}
    standard_signals = (1 << 31) - 1
    assert int(status["SigBlk"], 16) == int(status["SigIgn"], 16) & standard_signals == 0
    assert status["NSpgid"].split()[-1] == status["Pid"] == str(events[0]["pid"])
    listing_itself = "3"
    assert messages(run_once(millrace, ["ls", "/proc/self/fd"]).json_lines()) == ["0", "1", "2", listing_itself]


def test_a_scheduled_command_runs_at_once_and_again_and_leaves_nothing_behind(millrace):
    process = start(
        millrace, millrace.config("ls /proc/$PPID/fd -l | grep -c pipe", "job"), scheduled={"exec_interval_secs": 0.2}
    )
    events = await_events(process, 6)
    assert len({event["pid"] for event in events}) == len(events)
    assert not any(os.path.exists(f"/proc/{event['pid']}") for event in events[:-1])
    assert int(events[-1]["message"]) <= int(events[0]["message"]) + 2


def test_a_run_that_outlasts_the_interval_is_killed_with_its_children(millrace):
    script = millrace.config("sleep 600 & echo $!; printf 12; wait", "job")
    process = start(millrace, script, scheduled={"exec_interval_secs": 0.5})
    process.wait_for("longer than scheduled.exec_interval_secs")
    sleeper = await_events(process, 1)[0]["message"]
    wait_until(lambda: has_ended(sleeper), "the child's child to end")
    assert "12" not in messages(process.stop().json_lines())
    assert rejects(millrace)[0]["event"]["message"] == "12"


def test_a_stop_reads_the_commands_last_words(millrace):
    script = millrace.config("trap 'echo bye; exit' TERM; echo hello; sleep 600 & wait", "job")
    process = start(millrace, script, mode="streaming")
    await_events(process, 1)
    assert messages(process.stop().json_lines()) == ["hello", "bye"]


def test_a_command_that_ignores_sigterm_does_not_hold_up_a_stop(millrace):
    process = start(millrace, millrace.config("trap '' TERM; echo hello; exec sleep 600", "job"), mode="streaming")
    [event] = await_events(process, 1)
    process.stop(timeout=20)
    assert has_ended(event["pid"])


def test_a_streaming_command_is_started_again(millrace):
    script = millrace.config(f"echo '{json.dumps({'n': 1})}'", "job")
    process = start(
        millrace, script, mode="streaming", streaming={"respawn_interval_secs": 0.05}, decoding={"codec": "json"}
    )
    first, second, *_ = await_events(process, 2)
    assert first["n"] == second["n"] == 1
    assert first["pid"] != second["pid"]


def test_a_missing_command_is_named(millrace):
    process = millrace.start("run", "-c", to_console(millrace, {"type": "exec", "command": ["no-such-program"]}))
    process.wait_for("cannot run no-such-program: there is no such program on PATH")
    process.stop()
    assert "working_directory" in run_once(millrace, ["pwd"], working_directory="/no/such/folder", code=1).stderr
