"""The shipped mrec.conf starts quietly, does what it can on a lesser board, and cries no wolf."""

import os
import random
import re
import time

import pytest

from boards.harness import BOARDS, Board, build_mrec
from boards.recording import SAVING_TIMEOUT, Resident, install, symbols
from boards.test_sched import Waits
from scorecard import SHIPPED
from support.perf import perf
from support.scenes import line

CONFIG = SHIPPED.replace("/var/lib/mrec", "/host/shipped")
# None of these lets a process die of a fault, or uses up the memory. `sigsegv` survives its faults.
STRESSORS = ("cpu matrix qsort fork vfork pthread pipe switch futex sock udp mmap vm malloc hdd "
             "dentry dir timer sigsegv sigfpe signal kill sem msg poll epoll yield nice flock "
             "fault mprotect zombie").split()


def complaints(recorder):
    return [each for each in recorder.job.output.splitlines() if each != "mrec: ready"]


def left_out(recorder):
    """The config's lines that mrec went on without, up to any comment."""
    lines = recorder.guest.check("cat /tmp/mrec.conf").splitlines()
    return {" ".join(lines[int(number) - 1].partition("#")[0].split()[1:])
            for number in re.findall(r"conf:(\d+): going on without", recorder.job.output)}


def assert_saves_a_complaint_of_the_kernel(recorder):
    guest = recorder.guest
    install(guest, "spin")
    guest.check("spin 0.6; echo 'watchdog: BUG: soft lockup' >/dev/kmsg")
    recorder.job.wait_for("saved")
    assert recorder.job.stop() == 0
    capture = guest.fetch("/host/shipped/0001-blackbox.data")
    guest.check("rm -r /host/shipped")
    assert symbols(capture)["burn"] >= 20
    return capture


@pytest.mark.parametrize("board", BOARDS, ids=str)
def test_it_starts_with_no_warning(shared, board):
    recorder = Resident(shared(board), CONFIG)
    assert recorder.job.stop() == 0 and complaints(recorder) == []


def test_without_tracepoints_it_says_what_it_left_out(boot):
    guest = boot(Board("arm", "5.10", append="initcall_blacklist=tracefs_init"))
    recorder = Resident(guest, CONFIG)
    assert left_out(recorder) == {"sched = yes", "trigger = crash", "trigger = blocked > 10s"}
    assert "CONFIG_EVENT_TRACING" in recorder.job.output
    assert_saves_a_complaint_of_the_kernel(recorder)


@pytest.mark.parametrize("board", [Board("x86_64")], ids=str)
def test_the_tiny_build_says_what_it_left_out(shared, board):
    guest = shared(board)
    guest.write("/tmp/mrec-tiny", build_mrec("tiny").read_bytes())
    recorder = Resident(guest, CONFIG, command="chmod +x /tmp/mrec-tiny; exec /tmp/mrec-tiny")
    assert left_out(recorder) == {
        "memory = 4M/cpu", "history = 10s", "sched = yes", "call-graph = unwind",
        "trigger = crash", "trigger = oom", "trigger = blocked > 10s"}
    assert "CALLCHAIN" in perf("evlist", assert_saves_a_complaint_of_the_kernel(recorder), "-v")


@pytest.mark.parametrize("board", [Board("arm64")], ids=str)
def test_a_hang_has_its_function_though_it_began_before_the_window(shared, board):
    guest = shared(board)
    recorder = Resident(guest, f"max-cpu = 100%\n{CONFIG}")
    Waits(guest).order("vfork updater:60000")
    recorder.job.wait_for("saved", SAVING_TIMEOUT)
    screen = recorder.ctl("report last")
    assert recorder.job.stop() == 0
    guest.check("rm -r /host/shipped")
    assert re.match(r"waiting: updater has waited 1\d.* \(\w+\) in wait_for_child",
                    line(screen, "Cause")), screen
    assert line(screen, "Lost") == "nothing" and re.search(r"(?m)^ +-5s [-=]", screen), screen


@pytest.mark.soak
def test_an_hour_of_stress_gives_no_capture(boot):
    guest, dice = boot(Board("x86_64")), random.Random(1)
    recorder = Resident(guest, CONFIG)
    end, rounds = time.monotonic() + int(os.environ.get("SOAK_SECONDS", 3600)), 0
    while time.monotonic() < end:
        stressors = " ".join(f"--{name} 2" for name in dice.sample(STRESSORS, 3))
        guest.check(f"cd /tmp; stress-ng -q -t 20 {stressors} --vm-bytes 64M --mmap-bytes 32M "
                    "--hdd-bytes 32M --malloc-bytes 4K --malloc-max 4K --zombie-max 500 "
                    "--pthread-max 100", timeout=600)
        assert "saved" not in recorder.job.output, stressors
        rounds += 1
    print(rounds, "rounds", recorder.ctl("status"), recorder.job.output)
    assert recorder.ctl("snapshot").endswith("/0001-blackbox.data\n")
    assert "Samples" in recorder.ctl("report last")
