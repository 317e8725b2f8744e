"""Each system call fails in turn, by strace: a clear error or a recovery, and nothing lost."""

import re
from collections import Counter
from pathlib import Path

import pytest

from support.perf import record_counts
from support.recorder import run, wait_until

pytestmark = pytest.mark.slow
ERRORS = {
    "open": "EMFILE", "openat": "EMFILE", "perf_event_open": "EMFILE", "pipe2": "EMFILE",
    "epoll_create1": "EMFILE", "signalfd4": "EMFILE", "socketpair": "EMFILE", "mmap": "ENOMEM",
    "clone": "ENOMEM", "fork": "ENOMEM", "epoll_ctl": "ENOSPC", "ioctl": "EIO", "read": "EIO",
    "pwritev": "ENOSPC", "rename": "EIO", "fdatasync": "EIO", "fsync": "EIO", "statfs": "EIO",
    "getdents64": "EIO", "pread64": "EIO", "epoll_pwait": "EINTR", "epoll_wait": "EINTR",
}
FIRST_CALLS = 24


def faults(trace):
    """strace counts each thread's calls apart."""
    counts = Counter(re.findall(r"^(\d+) +(\w+)\(", trace.read_text(), re.MULTILINE))
    return sorted({(call, error, nth) for (_, call), count in counts.items() if call in ERRORS
                   for nth in range(1, min(count, FIRST_CALLS) + 1)
                   for error in {ERRORS[call], "EINTR" if call == "pwritev" else ERRORS[call]}})


def test_record(mrec, split, tmp_path):
    def attempt(*options):
        output.write_text("precious")
        return run("strace", "-f", "-b", "execve", "-o", trace, *options, mrec, "record", "-e",
                   "cpu-clock:u", "-o", output, split, "0.01", check=False)

    trace, output, outcomes = tmp_path / "trace", tmp_path / "perf.data", Counter()
    attempt()
    for call, error, nth in faults(trace):
        if (call, nth) == ("mmap", 1):
            continue  # musl's own, before main()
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
    trace.write_text(re.sub(r"(?m)^", "1 ", trace.read_text()))
    failed = [attempt("-e", f"inject={call}:error={error}:when={nth}")
              for call, error, nth in faults(trace) if call != "read" and nth < 6]
    captures = recorder.captures()
    assert 5 < sum(failed) < len(failed) == len(captures) - 2 and captures[0].read_bytes() == first
    assert all(record_counts(path)["TOTAL"] for path in captures)
    assert sorted(recorder.directory.iterdir()) == captures
