"""`mrec record` as perf record: targets, events and options, judged by stock perf."""

import gzip
import json
import os
import re
import signal
import subprocess
from collections import Counter

import pytest

from support.build import build_workload
from support.perf import JUDGES, SAMPLY, attrs, perf, record_counts, samples, symbols_of
from support.recorder import CALL, run, wait_until

CLOCK = ("-e", "cpu-clock", "-F", "999")
two_cpus = pytest.mark.skipif(not {0, 1} <= os.sched_getaffinity(0), reason="needs CPUs 0 and 1")


@pytest.mark.parametrize("judge", JUDGES)
def test_a_known_split_comes_out_with_its_callers(record, split, judge):
    done = record(*CLOCK, "-g", "--", split, "1")
    report = perf("report", done.path, "--stdio", "--no-children", "-s", "sym", "-g", "none",
                  judge=judge)
    shares = {name: float(share) for share, name in re.findall(r"([\d.]+)% +\[\.\] (\w+)", report)}
    assert [shares[name] for name in ("sixty", "thirty", "ten")] == pytest.approx([60, 30, 10],
                                                                                  abs=5)
    found = samples(done.path, judge=judge)
    assert len(found) == done.samples and done.size == done.path.stat().st_size
    callers = Counter(tuple(each.stack[1:3]) for each in found if each.symbol == "thirty")
    assert callers.most_common(1)[0][0] == ("call_thirty", "main")


@pytest.mark.skipif(not SAMPLY.exists(), reason="samply comes from conda-forge, by micromamba")
@pytest.mark.parametrize("mode", [(), ("--overwrite",)])
def test_samply_counts_the_same_samples(record, split, tmp_path, mode):
    done = record(*CLOCK, "-g", *mode, "--", split, "0.3")
    run(SAMPLY, "import", "--save-only", "-o", tmp_path / "profile.json.gz", done.path)
    with gzip.open(tmp_path / "profile.json.gz") as profile:
        threads = json.load(profile)["threads"]
    assert sum(thread["samples"]["length"] for thread in threads) == done.samples > 100


def test_threads_and_children_are_inherited_and_named(record, family):
    path = record(*CLOCK, "--", family).path
    assert symbols_of(path, "worker")["burn"] > 50 and symbols_of(path, "child")["burn"] > 50


@pytest.mark.parametrize("option", ["--no-inherit", "--per-thread"])
def test_without_inheritance_only_the_command_is_sampled(record, family, option):
    assert {each.comm for each in samples(record(*CLOCK, option, "--", family).path)} <= {"family"}


@pytest.mark.parametrize("options, names", [(["-p"], {"family", "endless"}), (["-t"], {"family"}),
                                            (["--per-thread", "-p"], {"family", "endless"})])
def test_what_already_runs_is_named(record, family, background, options, names):
    pid = background(family, "threads").pid
    wait_until(lambda: "endless" in run("sh", "-c", f"cat /proc/{pid}/task/*/comm").stdout)
    found = samples(record(*CLOCK, *options, pid, "--", "sleep", "0.5").path)
    assert {each.comm for each in found if each.symbol == "burn"} == names


@pytest.mark.parametrize("mode", [(), ("--overwrite",)])
def test_recording_ends_with_its_target(record, split, background, mode):
    done = record(*CLOCK, *mode, "-p", background(split, "1").pid)
    assert symbols_of(done.path, "split")["sixty"] > 50


@two_cpus
@pytest.mark.parametrize("mode", [(), ("--overwrite",)])
def test_a_task_that_started_on_another_cpu_is_named(privileged, record, family, mode):
    done = record(*CLOCK, *mode, "-C", "0", "--", "taskset", "-c", "1", "sh", "-c",
                  f"{family} migrate; true")
    assert symbols_of(done.path, "family")["burn"] > 50
    assert {each.cpu for each in samples(done.path, cpu=True)} == {0}


def test_system_wide_names_the_kernel_and_has_build_ids(privileged, record, calls):
    path = record(*CLOCK, "-a", "--", calls, "2000000").path
    assert any("syscall" in name for name in symbols_of(path, "calls"))
    listed = perf("buildid-list", path)
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", calls).stdout)[1]
    assert f"{build_id} {calls}" in listed
    assert f"{run('perf', 'buildid-list', '-k').stdout.strip()} [kernel.kallsyms]" in listed


@pytest.mark.parametrize("judge", JUDGES)
def test_tracepoints_with_a_glob_and_a_filter(privileged, record, calls, judge):
    done = record("-e", "syscalls:sys_e*_getppid", "-e", "sched:sched_process_exec", "--filter",
                  'filename ~ "*calls"', "--", "sh", "-c", f"/bin/true; {calls} 25")
    found = Counter(each.event for each in samples(done.path, judge=judge) if each.comm != "sh")
    assert found == {CALL: 25, "syscalls:sys_exit_getppid": 25, "sched:sched_process_exec": 1}
    assert f"filename={calls}" in perf("script", done.path, judge=judge)


def test_a_period_counts_events(privileged, record, calls):
    assert record("-e", CALL, "-c", "10", "--per-thread", "--", calls, "1000").samples == 100


def test_leader_sampling_reads_the_group(record, split):
    path = record("-e", "{cpu-clock,task-clock}:S", "-c", "1000000", "--", split, "0.2").path
    counts = Counter(each.event for each in samples(path))
    assert counts["cpu-clock"] > 100 and counts["task-clock"] == pytest.approx(
        counts["cpu-clock"], abs=2)
    assert "{cpu-clock,task-clock}" in perf("evlist", path, "-g")


@pytest.mark.parametrize("arguments", [
    ["-e", "cpu-clock:u", "-F", "99"], ["-e", "page-faults:k", "-c", "3"],
    ["-e", "software/config=2,period=7/"], ["-e", "cpu-clock", "-g", "-k", "mono"],
    ["-e", "cs/freq=50,name=switches/"], ["-e", "task-clock:I", "--call-graph", "fp"],
    ["-e", "cpu-clock/max-stack=3/"],
], ids=" ".join)
def test_attrs_mean_what_perfs_mean(privileged, record, tmp_path, arguments):
    run("perf", "record", "-B", "-N", "--no-bpf-event", "-o", tmp_path / "perf", *arguments, "true")
    name, theirs = next(iter(attrs(tmp_path / "perf").items()))
    ours = attrs(record(*arguments, "true").path)[name]
    for field in ("type", "config", "sample_freq", "freq", "exclude_user", "exclude_kernel",
                  "exclude_hv", "exclude_idle", "inherit", "use_clockid", "clockid"):
        assert ours.get(field) == theirs.get(field), field
    assert set(ours["sample_type"].split("|")) - {"IDENTIFIER"} == set(
        theirs["sample_type"].split("|"))


def test_switch_events_and_sample_cpu(record):
    path = record(*CLOCK, "--switch-events", "--sample-cpu", "--", "sleep", "0.05").path
    assert record_counts(path)["SWITCH"] >= 2
    assert "CPU" in attrs(path)["cpu-clock"]["sample_type"]


def test_a_delay_leaves_out_the_start_but_not_its_names(record, split):
    done = record(*CLOCK, "-D", "1000", "--", "sh", "-c",
                  f"{split} 0.1; sleep 1.5; exec {split} 0.1")
    found = [each for each in samples(done.path) if each.comm == "split"]
    assert len({each.pid for each in found}) == 1 and "sixty" in {each.symbol for each in found}


@pytest.mark.parametrize("judge", JUDGES)
@pytest.mark.parametrize("mode", [(), ("--overwrite",)])
def test_a_pipe(privileged, mrec, calls, tmp_path, judge, mode):
    piped = run("sh", "-c", f"{mrec} record -e {CALL} {' '.join(mode)} -o - -- sh -c "
                f"'echo noise; {calls} 40' | {judge} script -i - -F comm,event,trace", cwd=tmp_path)
    assert len(re.findall(f"calls +{CALL}", piped.stdout)) == 40
    assert "noise" in piped.stderr and not list(tmp_path.iterdir())


def test_overwrite_keeps_the_newest_and_names_exited_processes(record, split, family):
    done = record(*CLOCK, "--overwrite", "-m", "4", "--per-thread", "--", "sh", "-c",
                  f"exec {split} 1")
    assert 300 < done.samples < 16384 / 40
    done = record(*CLOCK, "--overwrite", "--", "sh", "-c", f"{family}; {split} 0.1")
    assert symbols_of(done.path, "child")["burn"] > 50


@pytest.mark.parametrize("when", ["64K", "300ms"])
def test_switch_output_loses_nothing_between_files(privileged, record, calls, tmp_path, when):
    done = record("-e", CALL, "-m", "64", f"--switch-output={when}", "--", "bash", "-c",
                  f"for i in 1 2 3 4; do {calls} 1500; sleep 0.3; done")
    files = sorted(tmp_path.glob("perf.data.2*"))
    assert len(files) == done.stderr.count("wrote") >= 2
    assert sum(record_counts(path)["SAMPLE"] for path in files) in range(6000, 6004)


@pytest.mark.parametrize("mode", [(), ("--overwrite",)])
def test_switch_output_on_a_signal(mrec, split, background, tmp_path, mode):
    recorder = background(mrec, "record", *CLOCK, *mode, "--switch-output", "--", "sh", "-c",
                          f"{split} 0.2; kill -USR2 $PPID; sleep 0.3; {split} 0.2", cwd=tmp_path)
    assert recorder.wait() == 0
    pids = [{each.pid for each in samples(path) if each.symbol == "sixty"}
            for path in sorted(tmp_path.iterdir())]
    assert list(map(len, pids)) == [1, 1] and pids[0] != pids[1]


def test_max_size_ends_the_recording_and_the_command(record, split):
    done = record("-e", "cpu-clock", "-m", "4", "--max-size", "40K", "--", split, "600")
    assert "stopped at --max-size" in done.stderr
    assert 500 < len(samples(done.path)) == done.samples <= 40 * 1024 / 48


@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -KILL $$", 137)])
def test_the_commands_status_is_passed_on(record, script, status):
    assert record(*CLOCK, "sh", "-c", script, check=False).status == status


def test_an_interrupt_finishes_the_file(mrec, split, background, tmp_path):
    recorder = background(mrec, "record", *CLOCK, split, "600", cwd=tmp_path,
                          stderr=subprocess.PIPE)
    path = tmp_path / "perf.data"
    wait_until(lambda: path.exists() and path.stat().st_size > 70000)
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait() == 0
    assert f"{len(samples(path))} samples" in recorder.stderr.read().decode()


def test_the_last_file_is_kept_as_old(record, tmp_path):
    (tmp_path / "perf.data").write_text("earlier")
    assert record(*CLOCK, "true").path.stat().st_mode & 0o777 == 0o600
    assert (tmp_path / "perf.data.old").read_text() == "earlier"
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("mode", [(), ("--overwrite",)])
@pytest.mark.parametrize("is_running", [False, True])
def test_dwarf_unwinds_code_without_frame_pointers(record, background, mode, is_running):
    program = build_workload("split", "-fomit-frame-pointer")
    target = ("-p", background(program, "0.5").pid) if is_running else (program, "0.2")
    path = record("-e", "cpu-clock", "-F", "199", "--call-graph", "dwarf,2048", *mode, *target).path
    for judge in JUDGES:
        assert sum(each.stack[:3] == ["sixty", "call_sixty", "main"]
                   for each in samples(path, judge=judge)) > 10
