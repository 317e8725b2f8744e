"""Marks, the triggers that hear them, and the notes of the capture that one fires."""

import os
import re
import time

import pytest

from support.perf import JUDGES, perf, samples
from support.perfdata import notes
from support.recorder import run, wait_until

pytestmark = pytest.mark.usefixtures("privileged")
BOX = "[box]\nevent = cpu-clock\nfreq = 199\n"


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
    assert re.search(r'Fired +mark "overrun"', text)
    assert re.search(r"Mark .*: frame 7", text) and "^" in text
    assert f"mrec: saved {path}" in run("dmesg", "--level=debug").stdout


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
    path = tmp_path / "mark"
    assert path.stat().st_mode & 0o777 == 0o660 and path.group() == "daemon"
