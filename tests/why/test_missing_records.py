"""Nothing is concluded from what the capture lacks."""

import random

from support.control_loop import CONTROL, LOGGER, NOBODY, begin, complain, invert, parts
from support.made_up import MadeUp
from support.recorder import run
from support.scenes import line
from support.schedules import FUTEX, HARD_IRQ, PIPE, SLEEP, Schedule, cause_in


def test_wake_ups_without_any_switch_blame_nobody(root, ask):
    schedule = Schedule(root[1])
    schedule.priorities[CONTROL] = 19
    schedule.wake(-199, CONTROL, HARD_IRQ)
    schedule.ticks(-199, 0, "do_idle")
    schedule.fire("sched-latency", "app", 199, CONTROL)
    answer, screen = ask(schedule)
    assert cause_in(answer) == NOBODY and "no switch" in line(screen, "Cause"), screen


def test_a_blocked_thread_without_any_record_is_shown_with_its_place(schedule, ask):
    schedule.fire("blocked", "updater", 10_000, "updater")
    schedule.frozen("updater", "D", wchan="io_schedule", function="save_state")
    answer, screen = ask(schedule)
    assert cause_in(answer) == ("storage", "updater", "save_state"), screen
    assert parts(answer) == {"blocked": 1000, "unknown": 9000}


def test_a_trail_that_leaves_the_covered_time_names_nobody(schedule, ask):
    invert(schedule)
    schedule.drop(-1000, -20, 0)
    complain(schedule, covered_from=-20)
    answer, screen = ask(schedule)
    assert cause_in(answer) == NOBODY and "before the records begin" in line(screen, "Cause")
    assert parts(answer)["unknown"] == 179 and "logger" not in screen


def test_lost_records_give_no_invented_chain(root, ask):
    """Hidden in the loss, control woke, and later waited for busy, which has computed all along."""
    dice = random.Random(1)
    for _ in range(12):
        schedule = begin(root)
        schedule.run(-199, LOGGER, 0, "S", f"{FUTEX} step main")
        schedule.ticks(-199, -12, "pack main")
        schedule.run(-12, CONTROL, 0, "S")
        schedule.switch(-5, "idle", "S", f"{PIPE} main")
        schedule.wake(-2, CONTROL, cpu=1)
        schedule.switch(-1.9, CONTROL)
        complain(schedule)
        schedule.lose(dice.uniform(-220, -13), dice.uniform(-4.9, -2.5), 0)
        answer, screen = ask(schedule)
        assert cause_in(answer) == NOBODY and "busy" not in screen, screen
        assert "records were lost" in line(screen, "Cause")


def test_what_follows_the_period_changes_nothing_but_the_losses(schedule, ask):
    invert(schedule)
    schedule.switch(-1, "idle", "S", f"{SLEEP} main")
    schedule.rounds(CONTROL, 9, 1000)
    schedule.lose(900, 950, 0)
    answer, screen = ask(schedule)
    assert cause_in(answer) == ("inversion", "vision", "detect_edges"), screen
    assert line(screen, "Lost") == "7 records in full rings" and "to the end" not in screen


def test_a_reused_tid_does_not_inherit_a_past(schedule, ask):
    schedule.run(-199, "starter", HARD_IRQ, "S", f"{PIPE} step main")
    schedule.switch(-198, "old", cpu=2)
    schedule.ticks(-198, -10, "burn main", cpu=2)
    schedule.switch(-10, "idle", "Z", cpu=2)
    schedule.ticks(-199, -5, "replan main")
    schedule.tids["new"] = schedule.tids["old"]
    schedule.wake(-5, "new", event="sched_wakeup_new")
    schedule.switch(-4, "new", "S")
    schedule.run(-2, CONTROL, 0, "Z")
    complain(schedule)
    answer, screen = ask(schedule)
    assert cause_in(answer) == ("waiting", "starter", "replan") and "old" not in screen, screen


def test_a_file_without_every_switch_gets_the_config(schedule, mrec, tmp_path):
    switch = schedule.capture.attrs[1]
    schedule.capture.attrs[1] = switch[:41] + b"\4" + switch[42:]  # sampled by frequency
    for capture in (MadeUp(), schedule):
        (tmp_path / "data").write_bytes(capture.as_file())
        done = run(mrec, "why", tmp_path / "data", check=False)
        assert done.returncode == 1 and "`sched = yes`" in done.stderr
