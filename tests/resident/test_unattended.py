"""Marks, `comm`, notes, `on-capture` and the guards."""

import os
import re
import signal
import socket
import time
import uuid

import pytest

from support.perf import JUDGES, perf, samples, symbols_of
from support.perfdata import notes
from support.recorder import CALL, run, wait_until

pytestmark = pytest.mark.usefixtures("privileged")
BOX = "[box]\nevent = cpu-clock\nfreq = 199\n"


@pytest.fixture
def marks(tmp_path):
    """The config's line, and a function that sends one."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as sender:
        yield f"marks = {tmp_path}/mark\n", lambda text: sender.sendto(text, f"{tmp_path}/mark")


@pytest.fixture
def renamed(tmp_path):
    def link(program):
        path = tmp_path / uuid.uuid4().hex[:12]
        path.symlink_to(program)
        return path

    return link


def test_a_mark_fires_and_the_capture_explains_itself(resident, marks, mrec, split):
    line, send = marks
    recorder = resident(
        f'{line}{BOX}after = 300ms\ntrigger = mark "overrun"\ntrigger = mark "again"')
    run(split, "0.2")
    for text in (b"harmless", b"frame 7: overrun by 12ms\x1b[2J\n", b"again"):
        send(text)
    recorder.wait_for("saved")
    [path] = recorder.captures()
    me = open("/proc/self/comm").read().strip()
    for judge in JUDGES:
        assert re.search(rf" {os.getpid()} .* mrec:mark: {me}: frame 7: overrun by 12ms\?\[2J\n",
                         perf("script", path, judge=judge))
        assert re.search(r'cmdline : .*mark "overrun": .* at 20\d\d-.* UTC, up \d',
                         perf("report", path, "--header-only", judge=judge))
    found = notes(path)
    assert found["trigger"] == 'mark "overrun"' and 'mark "again"' in found["also"]
    assert found["boot-id"] == open("/proc/sys/kernel/random/boot_id").read().strip()
    assert found["kernel"] == os.uname().release and found["os"] in open("/etc/os-release").read()
    assert found["config"].split("\n") == recorder.config.read_text().strip().split("\n")
    assert found["lost"] == "0" and found["kmsg"].startswith("[")
    [mark] = [each for each in samples(path) if each.event == "mrec:mark"][1:2]
    assert int(found["trigger-time"]) / 1e9 == pytest.approx(mark.time, abs=0.05)
    text = run(mrec, "report", path).stdout
    assert re.search(r'Fired +mark "overrun"', text) and re.search(r"Mark .*: frame 7",
                                                                   text) and "^" in text
    assert f"mrec: saved {path}" in run("dmesg", "--level=debug").stdout


def test_mrecs_own_announcement_fires_no_trigger(resident):
    recorder = resident(f'{BOX}holdoff = 0s\ntrigger = kmsg "-box.data"')
    recorder.snapshot()
    recorder.snapshot()
    assert recorder.status()["sections"][0]["triggers"][0]["fired"] == 0


def test_marks_reach_a_stream_and_come_from_the_console(resident):
    recorder = resident("[s]\nmode = stream\nevent = cs")
    recorder.ctl("mark", "too early")
    recorder.ctl("start", "s")
    recorder.ctl("mark", "one", "two  three")
    [path] = recorder.paths("stop")
    assert re.findall("mrec:mark: (.*)", perf("script", path)) == ["ctl: one two  three"]


def test_silence_waits_for_a_first_beat_and_ignores_the_holdoff(resident, marks):
    line, send = marks
    recorder = resident(f'{line}{BOX}holdoff = 1h\ntrigger = silence "alive" > 300ms')
    time.sleep(0.6)
    assert not recorder.captures()
    for times in (1, 2):
        send(b"alive 1")
        recorder.wait_for("was silent for", times)
    time.sleep(0.6)
    assert len(recorder.captures()) == 2


def test_a_flood_of_marks_is_limited_and_counted(resident, marks):
    line, send = marks
    recorder = resident(f"{line}{BOX}")
    end, sent = time.monotonic() + 1, 0
    while time.monotonic() < end:
        try:
            sent += bool(send(b"flood"))
        except BlockingIOError:
            pass
    shown = sum(each.event == "mrec:mark" for each in samples(recorder.snapshot()))
    counters = recorder.status()["counters"]
    assert 50 <= shown <= 150 and counters["mark_floods"] > 0
    wait_until(lambda: recorder.status()["counters"]["marks_dropped"] > 0)
    assert sent < 4000


def test_marks_group(resident, marks, tmp_path):
    resident(f"{marks[0]}marks-group = daemon\n{BOX}")
    assert ((tmp_path / "mark").stat().st_mode & 0o777, (tmp_path / "mark").group()) == (0o660,
                                                                                         "daemon")


@pytest.mark.parametrize("mode", ["", "mode = stream\nstart = boot\n"], ids=["flight", "stream"])
def test_comm_follows_restarts(resident, split, family, background, renamed, mode):
    app = renamed(split)
    first = background(app, "1")
    recorder = resident(f"[box]\n{mode}event = cpu-clock\ncomm = {app.name}\n")
    first.wait()
    pids = {first.pid}
    for _ in range(2):
        run(family)
        pids.add((again := background(app, "0.3")).pid)
        again.wait()
    [path] = recorder.paths("stop" if mode else "snapshot")
    found = samples(path)
    assert {each.pid
            for each in found} == pids == {each.pid
                                           for each in found if each.symbol == "thirty"}


def test_comm_outlasts_more_restarts_than_it_has_ids(resident, split, renamed):
    app, napper = renamed(split), renamed("/bin/sleep")
    recorder = resident(f"[box]\nevent = cpu-clock\ncomm = {app.name}\nbefore = 60s")
    run(app, "0.1")
    napper.rename(app)
    run("sh", "-c", f"for i in $(seq 300); do {app} 0.005; done")
    app.unlink()
    app.symlink_to(split)
    run(app, "0.2")
    assert symbols_of(recorder.snapshot(), app.name)["sixty"] > 50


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


def test_the_write_budget_holds_across_restarts_and_spares_people(resident, marks, calls, renamed):
    line, send = marks
    app, written = renamed(calls), {}
    for _ in range(6):
        recorder = resident(f'{line}storage = 200K\nwrite-budget = 400K\n[box]\nevent = {CALL}\n'
                            f'filter = comm == "{app.name}"\nholdoff = 0s\ntrigger = mark "storm"')
        run(app, 600)
        for times in (1, 2):
            send(b"storm")
            recorder.wait_for("saved", times)
            written |= {path.name: path.stat().st_size for path in recorder.captures()}
        log = recorder.log
        recorder.kill()
    assert 250 << 10 < sum(written.values()) <= 400 << 10
    assert log.count("used up the `write-budget`") == 2
    assert (recorder.directory / "0001-box.data").exists()
    assert resident(recorder.config.read_text()).snapshot().exists()


def test_a_storm_disarms_the_costliest_trigger(resident, calls, background, renamed):
    app = renamed(calls)
    recorder = resident(f'max-cpu = 0.2%\n{BOX}holdoff = 1h\ntrigger = kmsg "never said"\n'
                        f'trigger = event {CALL} if comm == "{app.name}"')
    background(app, 10**12)
    recorder.wait_for("is disarmed for a minute")
    assert [each["armed"] for each in recorder.status()["sections"][0]["triggers"]] == [True, False]
    assert len(recorder.captures()) == 1 and f"{CALL} in {app.name}" in recorder.log


@pytest.mark.parametrize("trigger, words", [
    ("cpu > 90%", "'for' and a time are missing"),
    ("cpu 90% for 1s", "'>'"),
    ("cpu > 190% for 1s", "not a share"),
    ("timer-latency > 5", "number and its unit"),
    ("pressure disk > 5%", "cpu, memory or io"),
    ("softirq-time NET_XX > 1ms", "no softirq NET_XX"),
    ("workqueue-latency nothing_there > 1ms", "no function named"),
    ("event cs", "not a tracepoint"),
    ("event sched:sched_switch when x", "write 'if'"),
    ("silence alive > 1s", "in quotes"),
    ("event sched:sched_switch if no > 1", "does not take the filter"), ])
def test_a_wrong_trigger_names_its_line(mrec, tmp_path, trigger, words):
    (tmp_path / "conf").write_text(f"{BOX}trigger = {trigger}\n")
    done = run(mrec, "-c", tmp_path / "conf", "--check", check=False)
    assert done.returncode == 2 and "conf:4: " in done.stderr and words in done.stderr


def test_boot_streams_that_die_leave_the_budget_to_the_triggers(resident, marks):
    line, send = marks
    for _ in range(6):
        recorder = resident(f'{line}write-budget = 4M\n{BOX}trigger = mark "now"\n'
                            "[boot]\nmode = stream\nstart = boot\nevent = cs\ncount = 1000")
        wait_until(lambda: recorder.status()["sections"][1]["state"] == "recording")
        send(b"now")
        recorder.wait_for("-box.data")
        recorder.kill()


def test_a_delay_of_mrecs_own_blames_nobody_and_hides_no_hog(resident, marks, background, split):
    line, send = marks
    recorder = resident(f'{line}{BOX}trigger = silence "alive" > 2s\ntrigger = timer-latency > 2s\n'
                        "trigger = cpu > 50% for 2s")
    background("taskset", "1", split, "600")
    send(b"alive")
    time.sleep(1.1)
    recorder.process.send_signal(signal.SIGSTOP)
    for _ in range(7):
        send(b"alive")
        time.sleep(0.5)
    recorder.process.send_signal(signal.SIGCONT)
    recorder.wait_for("saved")
    assert "% busy for" in recorder.log
    assert not any(each["fired"] + each["held_off"]
                   for each in recorder.status()["sections"][0]["triggers"][:2])
