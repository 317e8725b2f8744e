"""`Cause` and `history` on made-up histories of days, which no guest could live through."""

import json
import random
import re

import pytest

from support.histories import DAY, FIRED, HISTORY, HOUR, MIB, MINUTE, NS, History, flat, ramp
from support.made_up import MadeUp
from support.perfdata import feature
from support.recorder import run

LEAK = ramp((3 * DAY, 2 * MIB), (0, 74 * MIB))
SMALL_LEAK = ramp((3 * DAY, 2 * MIB), (0, 42 * MIB))
LARGE = flat(120 * MIB)


def noisy(series, size):
    return lambda ago: series(ago) + random.Random(int(ago)).uniform(0, size)


def days(**board):
    return History(3 * DAY, **board).process("vision", noisy(LARGE, 200), cpu=flat(9500))


@pytest.fixture
def ask(mrec, tmp_path):
    def screen_and_json(command, capture):
        (tmp_path / "capture").write_bytes(capture)
        screen = run(mrec, command, tmp_path / "capture").stdout
        print(screen)
        assert len(screen.splitlines()) <= 23 and max(map(len, screen.splitlines())) <= 80
        return json.loads(run(mrec, command, "--json", tmp_path / "capture").stdout)

    return screen_and_json


CAUSES = {
    "a leak of days": (
        days().process("logger", LEAK), "logger",
        r"^logger leaks 2[34]\S* MiB a day: .* The victim, vision, did not grow"),
    "a noisy leak": (days().process("logger", noisy(LEAK, 4 * MIB)), "logger", "^logger leaks"),
    "a leak in daily steps": (
        History(20 * DAY).process("vision", LARGE).process(
            "logger", lambda ago: (21 - (ago + HOUR) // DAY) * 4 * MIB), "logger", "^logger leaks"),
    "larger growth that levelled off": (
        days().process("cache", ramp((3 * DAY, MIB), (DAY, 90 * MIB))).process(
            "logger", ramp((DAY, MIB), (0, 25 * MIB))), "logger", "^logger leaks"),
    "larger growth that levelled off an hour ago": (
        days().process("cache", ramp((3 * DAY, MIB), (HOUR, 90 * MIB))).process(
            "logger", ramp((HOUR, MIB), (0, 25 * MIB))), "logger", "^logger leaks"),
    "a victim that levelled off": (
        History(3 * DAY).process("vision", ramp((3 * DAY, MIB), (DAY, 150 * MIB))).process(
            "logger", ramp((DAY, MIB), (0, 60 * MIB))), "logger", "vision, did not grow"),
    "the last straw after a leak": (
        days().process("logger", LEAK).process("backup", ramp((20, MIB), (10, 4 * MIB))),
        "logger", "^logger leaks"),
    "a leak beside a collected heap at its usual peak": (
        days().process("logger", SMALL_LEAK).process(
            "java", lambda ago: (70 - 50 * (ago % HOUR) / HOUR) * MIB), "logger", "^logger leaks"),
    "a leak beside a job that takes more every hour": (
        days().process("logger", SMALL_LEAK).process(
            "backup", lambda ago: 60 * MIB if (ago - 15) % HOUR > HOUR - 10 * MINUTE else MIB),
        "logger", "^logger leaks"),
    "a leak in a process that was as large at its start": (
        days().process("logger", lambda ago: 99 * MIB if ago > 2.7 * DAY else LEAK(ago)).process(
            "backup", ramp((20, MIB), (10, 16 * MIB))), "logger", "^logger leaks"),
    "a leak that comes back after each restart": (
        days().process("logger", lambda ago: (90 - 88 * (ago % (20 * HOUR)) / (20 * HOUR)) * MIB,
                       restarts=3).process("backup", ramp((20, MIB), (10, 16 * MIB))),
        "logger", "^logger leaks"),
    "a sudden allocation beside a trickle": (
        days().process("logger", ramp((3 * DAY, MIB), (0, 5 * MIB))).process(
            "maps", ramp((10, MIB), (0, 90 * MIB))), "maps", "^maps suddenly asked for 8[89]"),
    **{f"a victim that a reading met {how}": (
        History(3 * DAY).process("vision", ending).process("logger", LEAK), "logger", "^logger")
       for how, ending in (("half gone", lambda ago: 120 * MIB if ago > 15 else 9 * MIB),
                           ("gone", lambda ago: 120 * MIB if ago > 35 else None))},
    "tmpfs beside a trickle": (
        days(tmpfs=LEAK).process("logger", ramp((3 * DAY, MIB), (0, 5 * MIB))), None, "^tmpfs"),
    "slab": (days(slab=LEAK), None, "^the kernel's slab grows by"),
    "only growth that levelled off": (
        days().process("cache", ramp((3 * DAY, MIB), (DAY, 90 * MIB))), None, "cannot tell"),
    "a driver took it after growth levelled off": (
        days(available=ramp((3 * DAY, 120 * MIB), (6 * HOUR, 60 * MIB), (0, 2 * MIB))).process(
            "cache", ramp((3 * DAY, MIB), (6 * HOUR, 60 * MIB))), None, "cannot tell"),
    "a driver took it beside a trickle": (
        days(available=ramp((3 * DAY, 120 * MIB), (0, 2 * MIB))).process(
            "logger", ramp((3 * DAY, MIB), (0, 9 * MIB))), None, "cannot tell"),
    "many small processes": (
        days(anonymous=ramp((3 * DAY, 130 * MIB), (0, 230 * MIB)),
             available=ramp((3 * DAY, 102 * MIB), (0, 2 * MIB))), None, "many processes"),
}


@pytest.mark.parametrize("case", CAUSES)
def test_the_cause_of_a_kill(case, ask):
    history, thread, text = CAUSES[case]
    cause = ask("report", history.capture("oom", "vision"))["cause"]
    assert cause["thread"] == thread and re.search(text, cause["text"])
    assert cause["kind"] == ("unknown" if text == "cannot tell" else "leak")


def test_the_same_leak_has_one_signature_whoever_is_killed(ask):
    def signature(leaker, victim, level=LEAK):
        capture = days().process(leaker, level).capture("oom", victim)
        return ask("report", capture)["cause"]["signature"]

    assert signature("logger", "vision") == signature("logger", "logger", ramp(
        (DAY, MIB), (0, 99 * MIB))) != signature("broker", "vision")


def test_a_leak_outside_a_cgroup_is_not_blamed_for_its_limit(ask):
    history = days(available=flat(50 * MIB)).process("logger", LEAK)
    cause = ask("report", history.capture("oom", "vision", "oom-cgroup: 125829120 /app"))["cause"]
    assert cause["text"].startswith("cgroup /app hit its limit of 120")
    assert "logger" not in cause["text"] and cause["thread"] is None


def test_a_leak_that_squeezes_the_cache_is_blamed_before_whoever_faults(ask):
    storm = ramp((MINUTE, 0), (30, 9000))
    history = days(refaults=storm, major_faults=storm).process("logger", LEAK).process(
        "player", flat(MIB), major_faults=storm)
    cause = ask("report", history.capture("pressure memory > 20%"))["cause"]
    assert cause["thread"] == "logger" and "player has the most major faults" in cause["text"]


@pytest.mark.parametrize("trigger, note, thread", [
    ('kmsg "memory"', "detail: Out of memory: Killed process 100 (vision)", "logger"),
    ("reset", "pstore: Kernel panic - not syncing: Out of memory: system-wide panic_on_oom",
     "logger"),
    ("reset", "pstore: Kernel panic - not syncing: Fatal exception", None),
    ("pressure io > 20%", "detail: tasks stalled on io", None)])
def test_other_triggers_blame_a_leak_only_if_memory_ran_out(ask, trigger, note, thread):
    capture = days().process("logger", LEAK).capture(trigger, "", note)
    assert ask("report", capture)["cause"]["thread"] == thread


def test_memory_pressure_without_a_history_names_the_key(ask):
    made = MadeUp()
    made.sample(FIRED - NS, 1, 0x1000)
    made.note("trigger: pressure memory > 20%", "trigger-kind: pressure", f"trigger-time: {FIRED}")
    assert "`history = 10s`" in ask("report", made.as_file())["cause"]["text"]


HOT, COOL = 2732 + 900, 2732 + 450
SYMPTOMS = {
    "memory": (days().process("logger", LEAK), [("logger", "memory")]),
    "descriptors": (days().process("logger", flat(MIB), descriptors=ramp((3 * DAY, 9), (0, 700))),
                    [("logger", "descriptors")]),
    "growth that levelled off": (days().process("cache", ramp((3 * DAY, 9), (DAY, 90 * MIB))), []),
    "growth that stopped before a leak began": (
        CAUSES["larger growth that levelled off an hour ago"][0], [("logger", "memory")]),
    "a load that comes and goes": (
        days().process("batch", lambda ago: (60 - ago % (6 * HOUR) / HOUR * 9) * MIB), []),
    "heat": (days(frequency=ramp((HOUR + 1, 1200), (HOUR, 600)), cpu=flat(9500),
                  temperature=ramp((2 * HOUR, COOL), (HOUR, HOT))), [(None, "frequency")]),
    "an idle CPU in a hot place": (
        days(frequency=ramp((HOUR + 1, 1200), (HOUR, 600)), temperature=flat(HOT),
             cpu=ramp((HOUR + 1, 9000), (HOUR, 300))), []),
}


@pytest.mark.parametrize("case", SYMPTOMS)
def test_what_history_finds(case, ask):
    history, wanted = SYMPTOMS[case]
    found = ask("history", history.capture("request"))["found"]
    assert [(each["process"], each["measure"]) for each in found] == wanted


def test_a_damaged_history_is_refused_and_report_says_that_it_is_lost(ask, mrec, tmp_path):
    capture = days().process("logger", LEAK).capture("oom", "vision")
    ask("history", capture)
    body = feature(tmp_path / "capture", HISTORY)
    found = ask("report", capture.replace(body, b"\x63" + body[1:]))
    assert found["cause"]["kind"] == "unknown" and "history" in str(found["lost"])
    done = run(mrec, "history", tmp_path / "capture", check=False)
    assert done.returncode == 1 and "damaged, or needs a newer mrec" in done.stderr
