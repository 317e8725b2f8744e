"""Kills, full disks and full rings."""

import random
import subprocess
import time

import pytest

from support.perf import JUDGES, lost_records, perf, record_counts, samples
from support.recorder import CALL, run, wait_until


@pytest.mark.parametrize("seed", range(4))
def test_a_killed_recording_opens_with_all_but_its_last_second(mrec, split, background, tmp_path,
                                                               seed):
    path = tmp_path / "perf.data"
    recorder = background(mrec, "record", "-e", "cpu-clock", "-g", "-k", "mono", "-o", path, "-p",
                          background(split, "600").pid)
    wait_until(path.exists)
    time.sleep(random.Random(seed).uniform(1.1, 2))
    killed_at = time.monotonic()
    recorder.kill()
    for judge in JUDGES:
        found = samples(path, judge=judge)
        assert found[-1].time > killed_at - 1 and "sixty" in {each.symbol for each in found}


def test_a_kill_before_each_write_leaves_a_file_that_opens(privileged, mrec, calls, tmp_path):
    """strace counts in each thread: the first three writes are the main thread's."""
    counts = []
    for nth in range(4, 14):
        path = tmp_path / f"{nth}.data"
        run("strace", "-f", "-o", "/dev/null", "-b", "execve", "-e", "trace=pwritev", "-e",
            f"inject=pwritev:signal=KILL:when={nth}", mrec, "record", "-e", CALL, "-o", path, "--",
            "sh", "-c", f"{calls} 100; sleep 0.6; {calls} 100", check=False)
        if path.exists():
            counts.append(sum(each.comm == "calls" for each in samples(path)))
    assert {100, 200} & set(counts) and set(counts) <= {0, 100, 200}, counts


def test_a_full_disk_leaves_a_file_that_opens(record, calls, small_disk, tmp_path):
    path = small_disk("1m") / "perf.data"
    done = record("-e", CALL, "-o", path, "--", calls, "1000000000", check=False)
    assert done.status == 1 and "No space left on device" in done.stderr
    (tmp_path / "copy").write_bytes(path.read_bytes())
    assert record_counts(tmp_path / "copy")["SAMPLE"] > 700_000 / 80


@pytest.mark.parametrize("resumes", [True, False])
def test_kept_plus_lost_is_produced(privileged, record, calls, resumes):
    """The recorder is stopped while the ring overflows; maybe no record follows the loss."""
    after = f"sleep 0.7; {calls} 7" if resumes else "true"
    done = record("-e", CALL, "--filter", 'comm == "calls"', "-m", "8", "--", "sh", "-c",
                  f"kill -STOP $PPID; sleep 0.1; {calls} 50000; kill -CONT $PPID; {after}")
    found = samples(done.path)
    assert done.lost > 40000 and len(found) + done.lost == 50000 + 7 * resumes
    assert lost_records(done.path) == done.lost
    assert {each.comm for each in found} == {"calls"}
    assert f"Total Lost Samples: {done.lost}" in perf("report", done.path, "--stdio")


def test_a_reader_that_leaves_ends_the_recording(mrec, split):
    done = subprocess.run(
        f"{mrec} record -e cpu-clock -o - -- {split} 600 | head -c 100 >/dev/null", shell=True,
        capture_output=True, text=True, timeout=60)
    assert "cannot write stdout: Broken pipe" in done.stderr


def test_under_nohup_a_hangup_does_not_end_it(mrec, split, tmp_path):
    done = run("nohup", mrec, "record", "-e", "cpu-clock:u", "--", "sh", "-c",
               f"kill -HUP $PPID; {split} 0.3", cwd=tmp_path)
    assert "sixty" in {each.symbol for each in samples(tmp_path / "perf.data")}, done.stderr


@pytest.mark.parametrize("old", [None, "precious"])
def test_a_link_stays_and_its_target_gets_the_capture(record, split, tmp_path, old):
    target = tmp_path / "disk" / "real.data"
    target.parent.mkdir()
    if old:
        target.write_text(old)
    (tmp_path / "disk" / "second").symlink_to("real.data")
    (tmp_path / "perf.data").symlink_to("disk/second")
    done = record("-e", "cpu-clock:u", split, "0.05")
    assert (tmp_path / "perf.data").is_symlink() and len(samples(target)) == done.samples > 0
    assert [path.read_text() for path in tmp_path.rglob("*.old")] == ([old] if old else [])
