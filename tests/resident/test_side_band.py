"""Samples get their names, however a task came by them."""

import re
import subprocess
import time
from pathlib import Path

import pytest

from support.perf import perf, samples, symbols_of
from support.recorder import run, wait_until

pytestmark = pytest.mark.usefixtures("privileged")
BOX = "[box]\nevent = cpu-clock\nfreq = 499\ncall-graph = fp\n"


def slow_first_listing(trace):
    return ("strace", "-D", "-o", trace, "-P", "/proc", "-e", "trace=getdents64", "-e",
            "inject=getdents64:delay_enter=1s:when=1")


def symbols_in(path, pid):
    return [each.symbol for each in samples(path) if each.pid == pid]


def test_a_snapshot_during_the_first_scan_waits_for_it(resident, split, background, tmp_path):
    workload = background(split, "600")
    recorder = resident(BOX, wrapper=slow_first_listing(tmp_path / "trace"))
    found = symbols_in(recorder.snapshot(), workload.pid)
    assert "DELAYED" in (tmp_path / "trace").read_text()
    assert found.count("sixty") > len(found) / 3


def test_a_daemon_whose_parent_exits_before_the_scan(resident, family, background, tmp_path):
    daemon = background(family, "late-daemon", stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                        bufsize=0)
    recorder = resident(BOX, wrapper=slow_first_listing(tmp_path / "trace"))
    daemon.stdin.write(b"\n")
    daemon.wait()
    recorder.snapshot()
    daemon.communicate(b"\n")
    assert symbols_of(recorder.snapshot(), "family")["burn"] > 30


def test_threads_whose_main_thread_has_exited(resident, family, background):
    process = background(family, "leaderless")
    wait_until(lambda: not Path(f"/proc/{process.pid}/maps").read_text())
    recorder = resident(BOX)
    wait_until(lambda: "burn" in symbols_in(recorder.snapshot(), process.pid))


def test_a_daemon_is_named_after_its_ancestors_are_forgotten(resident, family):
    recorder = resident(f"{BOX}before = 1s")
    daemon = subprocess.Popen([family, "daemon"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    daemon.wait()
    time.sleep(2.2)
    run(family, "storm")
    daemon.communicate(b"\n")
    assert symbols_of(recorder.snapshot(), "family")["burn"] > 30


def test_a_fork_storm_in_little_memory_keeps_the_living_named(resident, family, split, background):
    recorder = resident(f"memory = 3M\n{BOX}freq = 99\nbefore = 60s".replace("freq = 499\n", ""))
    background(split, "600")
    run(family, "storm")
    assert recorder.status()["counters"]["side_band_forgotten"] > 0
    assert symbols_of(recorder.snapshot(), "split")["sixty"] > 0


def test_a_stream_names_children_from_before_its_start(resident, split, background):
    parent = background("sh", "-c", f"read go; {split} 2; true", stdin=subprocess.PIPE)
    recorder = resident(f"[s]\nmode = stream\nevent = cpu-clock\npid = {parent.pid}")
    parent.stdin.close()
    time.sleep(0.3)
    recorder.ctl("start", "s")
    recorder.wait_for("saved")
    assert symbols_of(recorder.captures()[0], "split")["sixty"] > 50


def test_the_vdso_has_the_build_id_that_perf_gives_it(resident, tmp_path):
    def vdso_id(path):
        return re.findall(r"(\w+) +\[vdso\]", perf("buildid-list", path))

    run("perf", "record", "-N", "-e", "cpu-clock", "-o", tmp_path / "stock.data", "true")
    assert vdso_id(resident(BOX).snapshot()) == vdso_id(tmp_path / "stock.data") != []
