"""A thread wanted a CPU, and lost it to others, to interrupts or to a limit."""

import re

import pytest

from support.control_loop import CONTROL, NOBODY, complain
from support.scenes import line
from support.schedules import FUTEX, HARD_IRQ, SLEEP, cause_in


def test_a_wake_up_that_overtakes_the_switch_is_no_wait(schedule, ask):
    schedule.priorities["vision"] = 9
    schedule.wake(-199.5, CONTROL, cpu=1)
    schedule.run(-199, "vision", state="S", stack=f"{FUTEX} step main")
    schedule.ticks(-199, -2, "detect_edges main")
    schedule.switch(-2, CONTROL, "S")
    complain(schedule)
    assert cause_in(ask(schedule)[0]) == ("preempted", "vision", "detect_edges")


def test_time_in_a_run_queue_follows_a_migration(schedule, ask):
    schedule.priorities.update({CONTROL: 120})
    schedule.switch(-199.5, "vision", cpu=2)
    schedule.ticks(-199, -2, "detect_edges main", cpu=2)
    schedule.switch(-199, "idle", "S", f"{SLEEP} main")
    schedule.wake(-190, CONTROL, HARD_IRQ, target=1)
    schedule.wake(-189.99, CONTROL, target=2, event="sched_migrate_task")
    schedule.switch(-2, CONTROL, "S", cpu=2)
    schedule.mark(0, cpu=2)
    schedule.fire("mark", "app", 199)
    assert cause_in(ask(schedule)[0]) == ("preempted", "vision", "detect_edges")


def test_a_hog_that_raises_its_own_priority_is_not_taken_for_throttling(schedule, ask):
    schedule.run(-199, "hog", state="S", stack=f"{SLEEP} main")
    schedule.priorities["hog"] = 9
    schedule.wake(-190, CONTROL, HARD_IRQ)
    schedule.ticks(-199, -2, "detect_edges main")
    schedule.switch(-2, CONTROL, "S")
    complain(schedule)
    answer, screen = ask(schedule)
    assert cause_in(answer) == ("preempted", "hog", "detect_edges"), screen
    assert "hog (rt 90)" in line(screen, "Cause")


def test_a_lower_priority_in_the_kernel_is_not_taken_for_throttling(schedule, ask):
    schedule.switch(-199, "flasher", "S", f"{SLEEP} main")
    schedule.wake(-190, CONTROL, HARD_IRQ)
    schedule.ticks(-199, -2, "flash_erase save_state main")
    schedule.switch(-2, CONTROL)
    complain(schedule)
    assert cause_in(ask(schedule)[0]) == ("preempted", "flasher", "save_state")


@pytest.mark.parametrize("stack, expected", [
    ("_raw_spin_unlock_irq flash_erase main", ("interrupts", "flasher", "flash_erase")),
    ("burn main", ("interrupts", None, None))], ids=["disabled", "handler"])
def test_a_gap_in_the_samples_names_only_who_held_the_interrupts(schedule, ask, stack, expected):
    schedule.switch(-199, "flasher", "S", f"{SLEEP} main")
    schedule.ticks(-3, -2, stack)
    schedule.run(-2.4, CONTROL)
    complain(schedule)
    answer, screen = ask(schedule)
    assert cause_in(answer) == expected and ("flasher" in screen) == bool(expected[1]), screen


def test_a_slow_handler_is_named_by_its_tracepoints(schedule, ask):
    schedule.switch(-199, "flasher", "S", f"{SLEEP} main")
    schedule.handler(-195, -2.6, "eth0")
    schedule.ticks(-3, -2, "flash_erase main")
    schedule.run(-2.4, CONTROL)
    complain(schedule)
    answer, screen = ask(schedule)
    assert cause_in(answer) == ("interrupts", None, None) and "flash" not in screen, screen
    assert "192ms on CPU 0 to the handler of eth0" in line(screen, "Cause")


def test_a_softirq_storm_on_top_of_the_thread_is_not_its_own_computing(schedule, ask):
    schedule.ticks(-199, -1, "net_rx_action handle_softirqs step main")
    complain(schedule)
    assert cause_in(ask(schedule)[0]) == ("interrupts", None, "net_rx_action")


def test_a_quota_that_runs_out_late_in_its_period_is_not_blamed_on_a_neighbour(schedule, ask):
    schedule.priorities[CONTROL] = 120
    schedule.switch(-199, "neighbour")
    schedule.ticks(-199, -2, "burn main")
    schedule.switch(-2, CONTROL)
    complain(schedule)
    schedule.frozen(CONTROL)
    schedule.capture.note(f"cgroup: {schedule.ids(CONTROL)[1]} 100000 1000000 1 190000 /jail")
    answer, screen = ask(schedule)
    assert cause_in(answer)[:2] == ("throttled", "control") and "/jail" in screen, screen


@pytest.mark.parametrize("throttled_us, kind", [(190_000, "throttled"), (0, "preempted")])
def test_on_a_busy_cpu_only_cpu_stat_tells_a_quota(schedule, ask, throttled_us, kind):
    schedule.priorities[CONTROL] = 120
    schedule.switch(-199, "neighbour")
    schedule.switch(-2, CONTROL)
    complain(schedule)
    schedule.frozen(CONTROL)
    schedule.capture.note(f"cgroup: {schedule.ids(CONTROL)[1]} 50000 250000 1 {throttled_us} /jail")
    answer, screen = ask(schedule)
    assert cause_in(answer)[0] == kind and ("/jail" in screen) == bool(throttled_us), screen


@pytest.mark.parametrize("other, expected", [("idle", ("throttled", "control", "step")),
                                             ("neighbour", NOBODY)])
def test_without_cpu_stat_a_quota_is_not_blamed_on_a_neighbour(schedule, ask, other, expected):
    schedule.priorities[CONTROL] = 120
    schedule.switch(-199, other, stack="schedule step main")
    schedule.ticks(-199, -2, "do_idle" if other == "idle" else "burn main")
    schedule.switch(-2, CONTROL)
    complain(schedule)
    answer, screen = ask(schedule)
    assert cause_in(answer) == expected and "cpu.max" in screen and "neighbour" not in screen


@pytest.mark.parametrize("sampled_at, function", [(-121, "replan"), (-199, None)])
def test_a_thread_preempted_in_libc_gets_the_callers_of_a_recent_sample(schedule, ask, sampled_at,
                                                                        function):
    schedule.ticks(sampled_at, sampled_at + 1, "replan main")
    schedule.preempt_in_libc(-120, "idle")
    schedule.ticks(-120, -2, "do_idle")
    schedule.switch(-2, CONTROL)
    complain(schedule)
    answer, screen = ask(schedule)
    assert cause_in(answer) == ("throttled", "control", function), screen


@pytest.mark.parametrize("other", ["idle", "neighbour", "vision"])
def test_a_deadline_thread_is_held_back_by_its_own_runtime(schedule, ask, other):
    schedule.priorities[CONTROL] = -1
    schedule.switch(-199, other, stack="schedule replan main")
    schedule.ticks(-199, -2, "do_idle" if other == "idle" else "burn main")
    schedule.switch(-2, CONTROL)
    complain(schedule)
    answer, screen = ask(schedule)
    assert cause_in(answer) == ("throttled", "control", "replan"), screen
    assert re.search(r"control \(deadline\) .* SCHED_DEADLINE runtime", line(screen, "Cause"))
