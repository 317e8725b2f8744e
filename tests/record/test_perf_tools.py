"""What perf's own shell tests ask of `perf record`, where test_profiles.py does not already."""

import os
import re
import stat

import pytest

from support.build import build_workload
from support.perf import JUDGES, PERF_6_12, perf, record_counts, samples, symbols_of
from support.recorder import run


def shell(script, home):
    return run("bash", "-o", "pipefail", "-ec", script, cwd=home,
               env={"HOME": str(home), "PATH": "/usr/bin"}).stdout


@pytest.mark.parametrize("option", ["-b", "--buildid-all"])
def test_a_pipe_through_the_older_perf_inject(mrec, split, tmp_path, option):
    assert "sixty" in shell(f"{mrec} record -e task-clock:u -g -o - {split} 0.1 | "
                            f"perf inject {option} | perf report -i - --stdio", tmp_path)


@pytest.mark.parametrize("option", ["-b", "-B", "--buildid-all", "--mmap2-buildid-all"])
def test_build_ids_are_injected_between_pipes_and_files(mrec, split, tmp_path, option):
    inject, report = f"{PERF_6_12} inject {option}", f"{PERF_6_12} report --stdio -g none -i"
    shell(f"{mrec} record -e task-clock:u -g -o - {split} 0.05 >stream; "
          f"{mrec} record -e task-clock:u -o file {split} 0.05", tmp_path)
    for script in (f"cat stream | {inject} | {report} -",
                   f"cat stream | {inject} -o out; {report} out",
                   f"{inject} -i stream -o out; {report} out",
                   f"{inject} -i file | {report} -"):
        assert "sixty" in shell(script, tmp_path), script


@pytest.mark.parametrize("judge", JUDGES)
def test_a_pipe_and_its_copy_on_disk_list_the_task(mrec, split, tmp_path, judge):
    tasks = shell(f"{mrec} record -e task-clock:u -g -o - {split} 0.02 | tee stream | "
                  f"{judge} report -i - --tasks; {judge} report -i stream --tasks", tmp_path)
    assert len(re.findall(r"\| *split\n", tasks)) == 2


@pytest.mark.parametrize("options", ["", "--per-thread", "-a", "-e cpu-clock,cs",
                                     "-a -e cpu-clock,cs"])
def test_the_default_event_and_a_pair_name_the_workload(privileged, record, split, options):
    assert symbols_of(record(*options.split(), split, "0.05").path, "split")["sixty"] > 0


def test_output_to_a_null_device_leaves_it_alone(privileged, record, tmp_path):
    os.mknod(tmp_path / "null", stat.S_IFCHR | 0o666, os.makedev(1, 3))
    record("-e", "cpu-clock", "-o", "null", "true")
    assert [(each.name, each.is_char_device()) for each in tmp_path.iterdir()] == [("null", True)]


@pytest.mark.parametrize("style", ["sha1", "md5"])
def test_a_build_id_of_either_length_finds_its_program(record, host_mrec, tmp_path, style):
    program = build_workload("split", f"-Wl,--build-id={style}")
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]
    path = record("-e", "cpu-clock:u", program, "0.02").path
    assert re.search(f"(?m)^{build_id} +{program}$", perf("buildid-list", path))
    cached = shell(f"{host_mrec} symbols {path} --sysroot {program.parent} >&2 || true; "
                   "perf buildid-cache -l", tmp_path)
    assert re.search(f"(?m)^{build_id} .*/split$", cached)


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
