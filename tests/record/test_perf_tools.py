"""What perf's own shell tests ask of `perf record`, where test_profiles.py does not already."""

import re

import pytest

from support.perf import JUDGES, perf, record_counts, samples, symbols_of
from support.recorder import run


@pytest.mark.parametrize("judge", JUDGES)
@pytest.mark.parametrize("option", ["-b", "--buildid-all"])
def test_a_pipe_through_perf_inject(mrec, split, tmp_path, judge, option):
    report = run("bash", "-o", "pipefail", "-c",
                 f"{mrec} record -e task-clock:u -g -o - {split} 0.1 | {judge} inject {option} | "
                 f"{judge} report -i - --stdio", env={"HOME": str(tmp_path), "PATH": "/usr/bin"})
    assert "sixty" in report.stdout


@pytest.mark.parametrize("judge", JUDGES)
@pytest.mark.parametrize("mode", [(), ("--overwrite",)])
def test_a_file_through_perf_inject(record, split, tmp_path, judge, mode):
    done = record("-e", "task-clock:u", *mode, split, "0.1")
    perf("inject", done.path, "-o", str(tmp_path / "copy"), judge=judge)
    assert len(samples(tmp_path / "copy", judge=judge)) == done.samples
    assert symbols_of(tmp_path / "copy", "split", judge)["sixty"] > 0


@pytest.mark.parametrize("sampled, running", [("0", "1"), ("1", "0")])
def test_side_band_comes_from_cpus_that_are_not_sampled(privileged, record, sampled, running):
    path = record("-e", "cpu-clock", "-C", sampled, "--", "taskset", "-c", running, "true").path
    assert re.search(r"MMAP2.*/true\n", perf("script", path, "--show-mmap-events", "-C", running))


def test_members_of_a_sampled_group_count_alike(record, split):
    path = record("-e", "{task-clock,task-clock}:Su", split, "0.1").path
    periods = [int(each) for each in perf("script", path, "-F", "period").split()]
    assert len(periods) > 100 and sum(periods[::2]) == pytest.approx(sum(periods[1::2]), rel=0.01)


def test_many_threads_each_with_a_ring(record, background, family):
    pids = ",".join(str(background(family, "threads").pid) for _ in range(8))
    run("sleep", "0.3")
    path = record("-e", "cpu-clock", "--per-thread", "-m", "8", "-p", pids, "sleep", "0.5").path
    assert len({each.tid for each in samples(path)}) == 16


@pytest.mark.parametrize("judge", JUDGES)
def test_perf_sched_and_kwork_timehist_read_our_tracepoints(privileged, record, judge):
    path = record("-a", "-e", "sched:sched_switch,sched:sched_waking,irq:softirq_*", "sleep",
                  "0.1").path
    assert record_counts(path)["SAMPLE"] > 5
    assert "sleep" in perf("sched timehist", path, judge=judge)
    assert "(s)" in perf("kwork timehist", path, judge=judge)
