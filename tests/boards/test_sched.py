"""The scheduler's track and its triggers, with real-time hogs, state D and cgroups."""

import json
import re

import pytest

from boards.harness import Board, build_module, build_program
from boards.recording import Resident, on_host
from support.perf import JUDGES
from support.perfdata import notes
from support.recorder import wait_until
from support.sched import threads, timehist

BOARD = Board("arm64")
REAL_TIME = Board("arm64", "6.12-rt")
OLDEST = Board("arm", "5.10")
# On a loaded host, an emulated CPU is too slow for any real `max-cpu`.
BOX = ("memory = 16M\nmax-cpu = 100%\n"
       "[box]\nevent = cpu-clock\nfreq = 19\ncall-graph = fp\nsched = yes\n")
CGROUP = "/tmp/cgroup"


class Waits:
    """tests/workloads/waits.c, which takes its orders through a FIFO."""

    def __init__(self, guest, arguments="on-demand"):
        program = build_program(guest.board.arch, "tests/workloads/waits.c")
        guest.install(program)
        guest.check("rm -f /tmp/orders; mkfifo /tmp/orders")
        self.guest, self.job = guest, guest.start(f"exec {program} {arguments} <>/tmp/orders")
        self.job.wait_for("ready")

    def order(self, line):
        """Returns the tid of the new thread."""
        known = self.job.output.count("tid")
        self.guest.check(f"echo '{line}' >/tmp/orders")
        return int(wait_until(lambda: re.findall(r"tid (\d+)\s", self.job.output)[known:])[0])

    def release(self, tid):
        """Wakes a late thread, and waits for its end."""
        self.guest.check("echo >/tmp/orders")
        self.guest.wait_until(f"! test -e /proc/{tid}")


def arm(guest, triggers):
    return Resident(guest, BOX + triggers, command="exec taskset 2 mrec")


def capture(recorder, number):
    recorder.job.wait_for(f"{number:04}-box.data")
    return on_host(recorder.guest, f"/host/mrec/{number:04}-box.data")


def trigger_status(recorder):
    [trigger] = json.loads(recorder.ctl("status --json").splitlines()[0])["sections"][0]["triggers"]
    return trigger


def subject(path):
    """The pid and the tid that it is about, and the stall in seconds."""
    found = notes(path)
    return (int(found["trigger-pid"]), int(found["trigger-tid"]),
            (int(found["trigger-time"]) - int(found["trigger-start"])) / 1e9)


@pytest.mark.parametrize("board", [BOARD, OLDEST], ids=str)
def test_sched_latency_follows_a_process_and_takes_twice_the_worst(shared, board):
    guest = shared(board)
    recorder = arm(guest, "holdoff = 1h\ntrigger = sched-latency waits > 250ms")
    waits = Waits(guest)

    def be_late(milliseconds):
        tid = waits.order(f"late loop {milliseconds}:{milliseconds}")
        # mrec finds a thread with a name of its own within milliseconds, and tells nobody.
        guest.wait_until(f"grep -q ') S' /proc/{tid}/stat && sleep 1")
        waits.release(tid)
        return tid

    first = be_late(400)
    pid, tid, stall = subject(path := capture(recorder, 1))
    assert (pid, tid) == (waits.job.pid, first) and stall >= 0.4
    assert re.fullmatch(r"loop 400 waited \S+ for CPU 0", notes(path)["detail"])
    for judge in JUDGES:
        delays = [run.delay for run in timehist(path, judge) if run.tid == tid]
        assert max(delays) == pytest.approx(stall, abs=0.01)
    be_late(300)
    wait_until(lambda: trigger_status(recorder)["held_off"], "a stall that is held off")
    starved = be_late(int(2000 * stall) + 2000)
    pid, tid, longer = subject(path := capture(recorder, 2))
    assert tid == starved and longer >= 2 * stall and "has waited" in notes(path)["detail"]
    assert (threads(path)[tid].state, threads(path)[tid].rt_priority) == ("R", 10)
    assert trigger_status(recorder)["fired"] == 2


@pytest.mark.parametrize("board", [REAL_TIME], ids=str)
def test_cyclictest_agrees_on_its_worst_latency(shared, board):
    guest = shared(board)
    recorder = arm(guest, "holdoff = 1h\ntrigger = sched-latency cyclictest > 400ms")
    judge = guest.start("exec cyclictest -q -t1 -a0 -p20 -i10000")
    # Until its thread has made many rounds, it may be waiting for a page, and not for the CPU.
    guest.wait_until(f"test $(cat /proc/{judge.pid}/task/*/status | "
                     "grep -cE '^voluntary_ctxt_switches:.[0-9]{3}') = 2")
    guest.check(f"taskset -p 2 {judge.pid}")  # Its main thread has the same name, and may fire too.
    waits = Waits(guest)
    waits.release(waits.order("late other:600"))
    pid, tid, stall = subject(capture(recorder, 1))
    judge.stop("INT")
    reported, worst = re.search(r"\( *(\d+)\) P:20 .*Max: *(\d+)", judge.output).groups()
    assert (pid, tid) == (judge.pid, int(reported))
    assert stall == pytest.approx(int(worst) / 1e6, rel=0.15)


@pytest.fixture
def frozen(shared, board):
    """A process in state D, by the freezer of cgroups' version 1."""
    guest = shared(board)
    # Since Linux 6.1 a sleeper is frozen where it is. Before, it just stayed asleep.
    name, arguments = ("cat", "<>/tmp/never") if board == OLDEST else ("sleep", "3600")
    guest.check("rm -f /tmp/never; mkfifo /tmp/never")
    sleeper = guest.start(f"exec {name} {arguments}")
    guest.check(f"mkdir -p {CGROUP}; mount -t cgroup -o freezer none {CGROUP}; mkdir {CGROUP}/ice; "
                f"echo {sleeper.pid} >{CGROUP}/ice/tasks")
    guest.wait_until(f"grep -q '({name}) S' /proc/{sleeper.pid}/stat")
    yield sleeper, name, lambda: guest.check(f"echo FROZEN >{CGROUP}/ice/freezer.state")
    guest.check(f"echo THAWED >{CGROUP}/ice/freezer.state")
    sleeper.stop("KILL")
    guest.wait_until(f"rmdir {CGROUP}/ice")
    guest.check(f"umount {CGROUP}")


@pytest.mark.parametrize("board", [BOARD, OLDEST], ids=str)
def test_blocked_passes_over_a_frozen_task_unless_it_is_named(shared, board, frozen):
    guest, (sleeper, name, freeze) = shared(board), frozen
    named = arm(guest, f"trigger = blocked {name} > 500ms")
    freeze()
    assert subject(capture(named, 1))[1] == sleeper.pid
    named.job.stop()
    recorder = arm(guest, "holdoff = 0s\ntrigger = blocked > 2s")
    waits = Waits(guest)
    parent = waits.order("vfork parent:60000")
    pid, tid, stall = subject(path := capture(recorder, 1))
    assert (pid, tid) == (waits.job.pid, parent) and stall >= 2
    assert threads(path)[tid].state == "D" and trigger_status(recorder)["fired"] == 1


@pytest.mark.parametrize("board", [BOARD], ids=str)
def test_blocked_passes_over_a_kernel_thread_unless_it_is_named(shared, board):
    guest = shared(board)
    guest.insmod(build_module("arm64", "tests/boards/modules/stuck_thread.c"))
    recorder = arm(guest, "trigger = blocked > 500ms\ntrigger = blocked vendor > 2s")
    assert notes(capture(recorder, 1))["trigger"] == "blocked vendor > 2s"
    guest.check("rmmod stuck_thread")


@pytest.mark.parametrize("board, kind", [(BOARD, "plain"), (OLDEST, "robust")], ids=str)
def test_the_notes_have_musls_mutexes_and_the_tightest_quota(shared, board, kind):
    guest = shared(board)
    waits = Waits(guest, f"deadlock {kind}")
    guest.check(f"mkdir -p {CGROUP}; mount -t cgroup2 none {CGROUP}; cd {CGROUP}; "
                "echo +cpu >cgroup.subtree_control; mkdir -p app/part; "
                "echo +cpu >app/cgroup.subtree_control; echo 50000 100000 >app/cpu.max; "
                f"echo 40000 50000 >app/part/cpu.max; echo {waits.job.pid} >app/part/cgroup.procs")
    guest.wait_until(f"test $(grep -l 'hand) S' /proc/{waits.job.pid}/task/*/stat | wc -l) = 2")
    path = arm(guest, "").saved("snapshot")
    waits.job.stop("KILL")
    guest.wait_until(f"rmdir {CGROUP}/app/part {CGROUP}/app")
    guest.check(f"echo -cpu >{CGROUP}/cgroup.subtree_control; umount {CGROUP}")
    left, right = (each for each in threads(path).values() if each.pid == waits.job.pid)
    assert (left.owner, right.owner) == ((-1, -1) if kind == "plain" else (right.tid, left.tid))
    assert re.search(rf"(?m)^{left.tid} 50000 100000 \d+ \d+ /app$", notes(path)["cgroup"])
    assert notes(path)["rt-limit"] == "950000 1000000"


def test_the_notes_have_the_quota_of_cgroups_version_1(boot):
    guest = boot(OLDEST)
    waits = Waits(guest, "deadlock robust")
    guest.check(f"mkdir {CGROUP}; mount -t cgroup -o cpu,cpuacct none {CGROUP}; cd {CGROUP}; "
                "mkdir -p app/part; echo 50000 >app/cpu.cfs_quota_us; "
                f"echo {waits.job.pid} >app/part/cgroup.procs")
    guest.wait_until(f"test $(grep -l 'hand) S' /proc/{waits.job.pid}/task/*/stat | wc -l) = 2")
    assert re.search(r"(?m)^\d+ 50000 100000 \d+ \d+ /app$",
                     notes(arm(guest, "").saved("snapshot"))["cgroup"])
