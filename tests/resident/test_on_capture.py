"""`on-capture` hands each capture to a program."""

import contextlib
import signal
import time
from pathlib import Path

import pytest

from support.recorder import wait_until

pytestmark = pytest.mark.usefixtures("privileged")
BOX = "[box]\nevent = cpu-clock\nfreq = 199\n"
# The program runs for half a second before the thread that started it learns its pid.
SLOW_SPAWN = ("strace", "-D", "-f", "--seccomp-bpf", "-o", "/dev/null", "-e", "trace=clone", "-e",
              "inject=clone:delay_exit=500ms:when=1")


def test_on_capture_runs_without_a_shell_and_is_retried_even_after_a_restart(resident, tmp_path):
    hook, log = tmp_path / "up load", tmp_path / "log"
    hook.write_text(f'#!/bin/sh\necho "$# $1" >>{log}\ntest -e {tmp_path}/online\n')
    hook.chmod(0o755)
    config = f"directory = {tmp_path}/a $(b)\non-capture = {hook}\n{BOX}"
    recorder = resident(config)
    recorder.process.send_signal(signal.SIGUSR2)
    recorder.wait_for("will be tried again: status 1", 2)
    recorder.stop()
    (tmp_path / "online").touch()
    resident(config)
    wait_until(lambda: not list(tmp_path.glob("a */*.todo")))
    assert set(log.read_text().splitlines()) == {f"1 {tmp_path}/a $(b)/0001-box.data"}


@pytest.mark.soak
def test_on_capture_has_a_time_limit(resident, tmp_path):
    (tmp_path / "hang").write_text("#!/bin/sh\nsleep 1000\n")
    (tmp_path / "hang").chmod(0o755)
    recorder = resident(f"on-capture = {tmp_path}/hang\n{BOX}")
    recorder.snapshot()
    time.sleep(30)
    recorder.wait_for("will be tried again: signal 9")


@pytest.mark.soak
def test_what_is_left_to_do_is_found_in_a_directory_that_is_mounted_late(resident, tmp_path):
    earlier = resident(f"directory = {tmp_path}/disk\non-capture = /bin/false\n{BOX}")
    assert Path(f"{earlier.snapshot()}.todo").exists()
    earlier.stop()
    resident(f"directory = {tmp_path}/late\non-capture = /bin/true\n{BOX}")
    time.sleep(7)
    (tmp_path / "disk").rename(tmp_path / "late")
    wait_until(lambda: not list(tmp_path.glob("late/*.todo")))


def test_on_capture_runs_at_an_ordinary_priority(resident, tmp_path):
    hook, log = tmp_path / "hook", tmp_path / "log"
    hook.write_text(f"#!/bin/sh\necho $(nice) $(ionice) >{log}\n")
    hook.chmod(0o755)
    resident(f"on-capture = {hook}\n{BOX}").snapshot()
    assert wait_until(lambda: log.exists() and log.read_text()).startswith("0 none")


def runs(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/cmdline").read_bytes()


@pytest.mark.parametrize("wrapper", [(), SLOW_SPAWN], ids=["running", "just started"])
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP])
def test_a_program_that_ignores_sigterm_ends_with_the_recorder(resident, tmp_path, ending, wrapper):
    program, pids = tmp_path / "stubborn", tmp_path / "pids"
    program.write_text(f"#!/bin/sh\ntrap '' TERM\n[ -e {pids} ] && exit\n"
                       f"sh -c 'echo $PPID $$ >{pids}; exec sleep 100' &\nwait\n")
    program.chmod(0o755)
    recorder = resident(f"on-capture = {program}\n[box]\nevent = cs", wrapper)
    recorder.snapshot()
    started = wait_until(lambda: pids.exists() and pids.read_text().split())
    recorder.process.send_signal(ending)
    wait_until(lambda: not any(map(runs, started)), "its end", patience=30)
