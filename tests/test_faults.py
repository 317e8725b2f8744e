"""Each system call fails in turn, by strace: a clear error or a recovery, and nothing lost."""

import re
import shutil
import signal
import time
from collections import Counter
from pathlib import Path

import pytest

from support.perf import record_counts
from support.recorder import PATIENCE, run, wait_until

pytestmark = pytest.mark.slow
ERRORS = {call: error for error, calls in {
    "EMFILE": "openat perf_event_open pipe2 epoll_create1 signalfd4 socket socketpair",
    "ENOMEM": "mmap mprotect clone fork listen",
    "ENOSPC": "epoll_ctl pwritev bind",
    "EIO": "ioctl read pread64 rename fdatasync fsync statfs getdents64",
    "EINTR": "epoll_pwait epoll_wait",
}.items() for call in calls.split()}
# In musl's words. It turns every failure of clone() into EAGAIN.
CAUSES = {"EMFILE": "No file descriptors available", "ENOSPC": "No space left on device",
          "ENOMEM": "Out of memory|temporarily unavailable", "EIO": "I/O error"}


def faults(trace, first_calls=24):
    """strace counts each thread's calls apart."""
    counts = Counter(re.findall(r"^(\d*) *(\w+)\(", trace, re.MULTILINE))
    cases = {(call, error, nth) for (_, call), count in counts.items() if call in ERRORS
             for nth in range(1, min(count, first_calls) + 1)
             for error in {ERRORS[call], "EINTR" if call == "pwritev" else ERRORS[call]}}
    return sorted(cases - {("mmap", "ENOMEM", 1)})  # that one is musl's own, before main()


def test_record(mrec, split, tmp_path):
    def attempt(*options):
        output.write_text("precious")
        return run("strace", "-f", "-b", "execve", "-o", trace, *options, mrec, "record", "-e",
                   "cpu-clock:u", "-o", output, split, "0.01", check=False)

    trace, output, outcomes = tmp_path / "trace", tmp_path / "perf.data", Counter()
    attempt()
    for call, error, nth in faults(trace.read_text()):
        done = attempt("-e", f"inject={call}:error={error}:when={nth}")
        case = f"{call} {nth} {error}: {done.stderr}"
        outcomes[done.returncode] += 1
        assert b"precious" in {path.read_bytes() for path in tmp_path.glob("perf.data*")}, case
        assert not list(tmp_path.glob("*.tmp")), case
        if done.returncode:
            assert done.returncode in (1, 2) and "mrec: " in done.stderr and error != "EINTR", case
        else:
            said = int(re.search(r"(\d+) samples", done.stderr)[1])
            assert record_counts(output)["SAMPLE"] == said and (said or "no samples"
                                                                in done.stderr), case
    assert outcomes[0] > 20 and outcomes[1] > 20


@pytest.mark.parametrize("first_calls", [4, pytest.param(100, marks=pytest.mark.soak)])
def test_starting_the_resident_recorder(privileged, mrec, split, background, tmp_path, first_calls):
    """It ends with the cause, or it is armed and its capture has the samples."""
    def attempt(*options):
        with open(log, "w") as stderr:
            process = background("strace", "-D", "-o", trace, *options, mrec, "-c", config,
                                 stderr=stderr)
        wait_until(lambda: process.poll() is not None or "mrec: ready" in log.read_text())
        if process.poll() is None:
            time.sleep(0.03)
            process.send_signal(signal.SIGUSR2)
            wait_until(lambda: process.poll() is not None or "mrec: saved" in log.read_text())
            process.terminate()
        return process.wait(PATIENCE)

    config, trace, log = tmp_path / "conf", tmp_path / "trace", tmp_path / "log"
    config.write_text(f"""
        directory = {tmp_path}/captures
        socket = {tmp_path}/sock
        marks = {tmp_path}/marks
        [box]
        event = cpu-clock:u
        trigger = kmsg "never said"
        trigger = cpu > 99% for 1h
        [log]
        mode = stream
        event = cpu-clock:u""")
    background(split, "600")
    assert attempt() == 0
    outcomes = Counter()
    for call, error, nth in faults(trace.read_text().split("mrec: ready")[0], first_calls):
        shutil.rmtree(tmp_path / "captures", ignore_errors=True)
        status = attempt("-e", f"inject={call}:error={error}:when={nth}")
        case = f"{call} {nth} {error}: {log.read_text()}"
        outcomes[status] += 1
        if status:
            assert status in (1, 2) and re.search(CAUSES[error], log.read_text()), case
        else:
            assert record_counts(tmp_path / "captures/0001-box.data")["SAMPLE"], case
    assert outcomes[0] > 10 and outcomes[1] > 10


def test_saving(privileged, resident, background, tmp_path):
    def attempt(*options):
        tracer = background("strace", "-q", "-p", saver, "-o", trace, *options)
        wait_until(lambda: "TracerPid:\t0" not in Path(f"/proc/{saver}/status").read_text())
        before = recorder.log.count("mrec: saved")
        answer = recorder.ctl("snapshot", check=False)
        tracer.terminate()
        tracer.wait()
        assert not answer.returncode or "tries again" in answer.stderr, options
        recorder.wait_for("mrec: saved", before + 1)
        return answer.returncode

    recorder = resident("storage = 100M\n[box]\nevent = cpu-clock:u\nbefore = 100ms\nno-bpf-event")
    trace, first = tmp_path / "trace", recorder.snapshot().read_bytes()
    [saver] = [task.name for task in Path(f"/proc/{recorder.process.pid}/task").iterdir()
               if (task / "comm").read_text() == "mrec-save\n"]
    attempt()
    failed = [attempt("-e", f"inject={call}:error={error}:when={nth}")
              for call, error, nth in faults(trace.read_text()) if call != "read" and nth < 6]
    captures = recorder.captures()
    assert 5 < sum(failed) < len(failed) == len(captures) - 2 and captures[0].read_bytes() == first
    assert all(record_counts(path)["TOTAL"] for path in captures)
    assert sorted(recorder.directory.iterdir()) == captures


def test_an_event_that_cannot_be_enabled_is_reported(privileged, resident, tmp_path):
    def start(*options):
        return resident("[box]\nevent = cpu-clock", ("strace", "-D", "-o", tmp_path / "trace", "-e",
                                                     "trace=ioctl", *options))

    start().stop()
    requests = re.findall(r"PERF_EVENT_IOC_(\w+)", (tmp_path / "trace").read_text())
    recorder = start("-e", f"inject=ioctl:error=EACCES:when={requests.index('ENABLE') + 1}")
    assert re.search(r"cannot enable \S+ for .*: Permission denied", recorder.log)
