"""A delay is what exceeds the thread's ordinary rounds."""

import pytest

from support.control_loop import CONTROL, LOGGER, NOBODY, complain, parts
from support.scenes import line
from support.schedules import FUTEX, PIPE, SLEEP, Schedule, cause_in


def test_the_usual_sleep_is_not_the_cause_even_if_it_is_longer(root, ask):
    schedule = Schedule(root[1])
    for ms in range(-990, 0, 190):
        schedule.run(ms, CONTROL)
        if ms == -40:
            break
        schedule.mark(ms + 0.5)
        schedule.switch(ms + 1, "idle", "S", f"{SLEEP} main")
    schedule.ticks(-40, 0, "replan main")
    complain(schedule, 0)
    answer, screen = ask(schedule)
    assert cause_in(answer) == ("running", "control", "replan"), screen
    assert parts(answer) == {"running": 40, "sleeping": 189}
    assert "since the previous mark" in screen


@pytest.mark.parametrize("computed, is_minor", [(40, True), (100, False)])
def test_a_cause_of_only_a_part_of_the_stall_says_so(root, ask, computed, is_minor):
    schedule = Schedule(root[1])
    schedule.rounds(CONTROL, -1000, -computed)
    schedule.run(-computed, CONTROL)
    schedule.ticks(-computed, 0, "replan main")
    complain(schedule, 200)
    answer, screen = ask(schedule)
    assert cause_in(answer) == ("running", "control", "replan"), screen
    assert ("only a small part of the 200ms" in line(screen, "Cause")) == is_minor


def test_without_other_rounds_a_sleep_is_not_judged(root, ask):
    schedule = Schedule(root[1])
    schedule.rounds(CONTROL, -500, -499)
    schedule.run(-1, CONTROL)
    complain(schedule, 499, covered_from=-500)
    assert cause_in(ask(schedule)[0]) == NOBODY


@pytest.mark.parametrize("stall", [0, 5, 199])
def test_with_nothing_planted_it_cannot_tell(schedule, ask, stall):
    schedule.switch(-199, "idle", "S", f"{SLEEP} main")
    schedule.rounds(CONTROL, -190, -1)
    schedule.run(-0.5, CONTROL)
    complain(schedule, stall)
    answer, screen = ask(schedule)
    assert cause_in(answer) == NOBODY and "ordinary rounds" in screen and "busy" not in screen


def test_a_fault_that_recurs_is_still_the_cause(root, ask):
    schedule = Schedule(root[1])
    for start in (-1000, -750, -500, -250):
        schedule.rounds(CONTROL, start, start + 150, 5)
        schedule.run(start + 150, CONTROL)
        schedule.run(start + 151, LOGGER, 0, "S", f"{FUTEX} step main")
        schedule.ticks(start + 151, start + 248, "pack main")
        schedule.run(start + 248, CONTROL, 0, "S", f"{PIPE} main")
        if start != -250:
            schedule.switch(start + 249, "idle", "S", f"{SLEEP} main")
    complain(schedule, 100)
    assert cause_in(ask(schedule)[0]) == ("waiting", "logger", "pack")


def test_unwound_stacks_tell_a_poll_from_the_usual_sleep_below_a_deep_library(root, ask):
    schedule = Schedule(root[1])
    attrs, switch = schedule.capture.attrs, schedule.events["sched_switch"] - 1
    attrs[switch] = attrs[switch][:88] + (4096).to_bytes(4, "little") + attrs[switch][92:]
    for ms in range(-1000, 0, 10):
        schedule.run(ms, CONTROL)
        schedule.switch(ms + 1, "idle", "S",
                        f"{SLEEP} {'pack ' * 4}{'replan' if ms >= -200 else 'step'} main")
    schedule.run(-0.5, CONTROL)
    complain(schedule)
    answer, screen = ask(schedule)
    assert cause_in(answer)[:2] == ("waiting", "control"), screen
    assert "replan" in answer["chain"][0]["stack"]


def test_a_daemon_that_was_busy_for_a_moment_is_not_late_when_it_idles(root, ask):
    schedule = Schedule(root[1])
    schedule.rounds("daemon", -1000, -900)
    schedule.rounds("daemon", -20, 0)
    assert cause_in(ask(schedule)[0]) == NOBODY


def heavy_round(schedule, start, plan, sample_every=1):
    """`plan` has the milliseconds of each thread and stack. The others preempt control."""
    schedule.run(start, CONTROL)
    for length, thread, stack in plan:
        if thread != CONTROL:
            schedule.run(start + 0.02, thread)
        for ms in range(start, start + length):
            if ms % sample_every == 0:
                schedule.ticks(ms, ms + 1, stack)
        start += length
        if thread != CONTROL:
            schedule.switch(start, CONTROL, "S", f"{SLEEP} main")
    return start + 0.1


def overrun_by(root, usual, extra, happened_before=False, **options):
    schedule = Schedule(root[1])
    schedule.priorities.update({CONTROL: 59, "neighbour": 39, "vision": 9})
    for start in range(-950, -200, 150):
        plan = [usual, extra, extra] if happened_before and start == -950 else [usual]
        schedule.switch(heavy_round(schedule, start, plan, **options), "idle", "S", f"{SLEEP} main")
    heavy_round(schedule, -1 - usual[0] - extra[0], [usual, extra], **options)
    schedule.switch(-0.5, "idle", "S", f"{SLEEP} main")
    schedule.run(-0.2, CONTROL)
    complain(schedule, usual[0] + extra[0] + 1)
    return schedule


@pytest.mark.parametrize("function", ["replan", "step"])
def test_the_function_that_grew_is_named_and_not_the_work_of_every_round(root, ask, function):
    answer, screen = ask(overrun_by(root, (100, CONTROL, "step main"),
                                    (60, CONTROL, f"{function} main")))
    assert cause_in(answer) == ("running", "control", function), screen


def test_an_earlier_overrun_does_not_make_its_function_ordinary(root, ask):
    schedule = Schedule(root[1])
    usual = (20, CONTROL, "step main")
    for start in (-990, *range(-500, -100, 60)):
        plan = [usual, (400, CONTROL, "replan main")] if start == -990 else [usual]
        schedule.switch(heavy_round(schedule, start, plan), "idle", "S", f"{SLEEP} main")
    heavy_round(schedule, -51, [usual, (30, CONTROL, "replan main")])
    complain(schedule, 51)
    answer, screen = ask(schedule)
    assert cause_in(answer) == ("running", "control", "replan"), screen


@pytest.mark.parametrize("length, function", [(120, None), (190, "step")])
def test_without_other_rounds_only_a_clear_majority_names_a_function(root, ask, length, function):
    schedule = Schedule(root[1])
    schedule.current[0] = CONTROL
    schedule.switch(-299, "idle", "S", f"{SLEEP} main")
    heavy_round(schedule, -201, [(length, CONTROL, "step main"),
                                 (200 - length, CONTROL, "replan main")])
    complain(schedule, 201, covered_from=-300)
    answer, screen = ask(schedule)
    assert cause_in(answer) == ("running", "control", function), screen


def test_one_sample_of_a_slightly_long_round_names_no_function(root, ask):
    answer, screen = ask(overrun_by(root, (8, CONTROL, "step main"), (6, CONTROL, "replan main"),
                                    sample_every=10))
    assert cause_in(answer) == ("running", "control", None), screen
    assert "a higher `freq`" in line(screen, "Hint")


@pytest.mark.parametrize("extra, happened_before, cause", [
    (30, False, NOBODY), (30, True, NOBODY),
    (60, False, ("preempted", "vision", "detect_edges"))])
def test_a_thread_that_preempts_every_round_is_not_blamed_for_a_longer_one(root, ask, extra,
                                                                           happened_before, cause):
    answer, screen = ask(overrun_by(root, (50, "neighbour", "pack main"),
                                    (extra, "vision", "detect_edges main"), happened_before))
    assert cause_in(answer) == cause and "neighbour" not in screen, screen
