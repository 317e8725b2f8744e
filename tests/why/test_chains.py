"""The chain leads from the late thread to the one that is to blame."""

import re

import pytest

from support.control_loop import CONTROL, LOGGER, begin, chain, complain, invert, parts
from support.perf import PERF_6_1
from support.recorder import run
from support.scenes import line
from support.schedules import FUTEX, HARD_IRQ, OLD_STATES, PIPE, SLEEP, SOFTIRQ, at, cause_in


@pytest.mark.parametrize("options", [{}, {"states": OLD_STATES}], ids=["4.14", "older"])
def test_an_inversion_has_all_three_threads_and_exact_parts(root, ask, options):
    schedule = begin(root, **options)
    invert(schedule)
    complain(schedule, 250)
    answer, screen = ask(schedule)
    assert cause_in(answer) == ("inversion", "vision", "detect_edges"), screen
    assert chain(answer) == [("control", "waiting"), ("logger", "runnable"), ("vision", "running")]
    assert parts(answer) == {"running": 8, "waiting": 197, "sleeping": 45}
    assert re.search(r"control \(rt 80\) .* logger \(rt 10\).* vision \(rt 50\)",
                     line(screen, "Cause"))
    assert "busy" not in screen and line(screen, "Lost") == "nothing"


@pytest.mark.parametrize("flags", [HARD_IRQ, SOFTIRQ])
def test_a_wake_up_from_an_interrupt_does_not_blame_the_interrupted(schedule, ask, flags):
    schedule.switch(-199, "idle", "D", "schedule msleep replan main")
    schedule.wake(-2, CONTROL, flags, cpu=1)
    schedule.switch(-1.9, CONTROL)
    complain(schedule)
    answer, screen = ask(schedule)
    assert cause_in(answer) == ("waiting", "control", "replan") and "busy" not in screen, screen


def test_a_late_answer_over_the_network_names_no_peer(schedule, ask):
    """Also over loopback it arrives in a softirq, which may have interrupted anybody."""
    schedule.switch(-199, "idle", "S", "schedule tcp_recvmsg replan main")
    schedule.wake(-2, CONTROL, SOFTIRQ, cpu=1)
    schedule.switch(-1.9, CONTROL)
    complain(schedule)
    answer, screen = ask(schedule)
    assert cause_in(answer) == ("waiting", "control", "replan") and "busy" not in screen, screen
    assert "the network in replan; the capture cannot tell for whom" in line(screen, "Cause")


def test_a_kernel_thread_that_relays_an_interrupt_is_not_blamed(schedule, ask):
    schedule.switch(-199, "idle", "D", "schedule io_schedule save_state main")
    schedule.run(-3, "kworker|0:1")
    schedule.run(-2, CONTROL, 0, "I")
    complain(schedule)
    answer, screen = ask(schedule)
    assert cause_in(answer) == ("storage", "control", "save_state"), screen
    assert "kworker" not in screen


@pytest.mark.parametrize("queued, cause", [(90, ("storage", "control", "save_state")),
                                           (130, ("inversion", "packer", "pack"))])
def test_a_journal_that_queues_for_a_cpu_counts_only_for_most_of_the_wait(schedule, ask, queued,
                                                                          cause):
    journal = "jbd2|vda-8"
    schedule.priorities["packer"] = 49
    schedule.switch(-1000, "packer", cpu=2)
    schedule.ticks(-199, -199 + queued, "pack main", cpu=2)
    schedule.wake(-199.1, journal, target=2)
    schedule.switch(-199, "idle", "D", "schedule io_schedule save_state main")
    schedule.switch(-199 + queued, journal, cpu=2)
    schedule.switch(-60, "packer", "D", "schedule io_schedule", cpu=2)
    schedule.run(-3, journal, cpu=2)
    schedule.wake(-2, CONTROL, cpu=2)
    schedule.switch(-1.9, CONTROL)
    complain(schedule)
    answer, screen = ask(schedule)
    assert cause_in(answer) == cause and "PRIO_INHERIT" not in screen, screen


def test_a_timer_is_as_late_as_the_kernel_thread_that_runs_it(schedule, ask):
    schedule.priorities["ktimers|0"] = 98
    schedule.run(-199, "vision", state="S", stack=f"{SLEEP} main")
    schedule.wake(-190, "ktimers|0", HARD_IRQ)
    schedule.ticks(-199, -3, "detect_edges main")
    schedule.switch(-3, "ktimers|0", "S")
    schedule.run(-2, CONTROL, SOFTIRQ, "S")
    complain(schedule)
    answer, screen = ask(schedule)
    assert cause_in(answer)[1:] == ("vision", "detect_edges") and "ktimers/0" in screen, screen


def test_many_short_waits_add_up(schedule, ask):
    """Far more changes of state than fit, so that the steps are rounded."""
    for step in range(19_700):
        ms = -199 + step / 100
        schedule.wake(ms, "daemon")
        schedule.switch(ms + 0.001, "daemon", "S", f"{PIPE} step main")
        schedule.wake(ms + 0.008, CONTROL)
        schedule.switch(ms + 0.009, CONTROL, "S", f"{PIPE} main")
    complain(schedule)
    answer, screen = ask(schedule)
    assert chain(answer) == [("control", "waiting"), ("daemon", "running")], screen
    assert parts(answer)["waiting"] == 138


def wake_in_vain(schedule, waker, is_busy, times=9):
    """control waits from -199 ms on, and each time goes back into that wait."""
    wait = f"{FUTEX} step main"
    schedule.switch(-199, "idle", "S", wait)
    if is_busy:
        schedule.switch(-199, waker, cpu=3)
    for ms in [-199 + 180 * (turn + 1) / times for turn in range(times)]:
        if waker and not is_busy:
            schedule.run(ms - 0.1, waker, cpu=3)
        schedule.wake(ms, CONTROL, 0 if waker else HARD_IRQ, cpu=3)
        if waker and not is_busy:
            schedule.switch(ms + 0.1, "idle", "S", f"{SLEEP} pack main", cpu=3)
        schedule.switch(ms + 0.01, CONTROL)
        schedule.switch(ms + 0.02, "idle", "S", wait)


def answer_at_last(schedule, helper):
    """A helper that sleeps may be a slow server, or a watchdog that calls the wait off."""
    schedule.run(-900 if helper == "always computes" else -199.5, "helper", cpu=2)
    if helper == "sleeps":
        schedule.switch(-199, "idle", "S", f"{SLEEP} replan main", cpu=2)
        schedule.run(-3, "helper", cpu=2)
    else:
        schedule.ticks(-199, -2, "replan main", cpu=2)
    schedule.wake(-2, CONTROL, cpu=2)
    schedule.switch(-1.9, CONTROL)
    complain(schedule)


@pytest.mark.parametrize("waker, is_waker_busy, helper, blamed", [
    ("", False, "computes", "helper"), ("ticker", False, "computes", "helper"),
    ("ticker", True, "computes", None),
    *((waker, False, helper, None) for waker in ("", "ticker")
      for helper in ("sleeps", "always computes")),
    ("holder", True, "sleeps", "holder"), ("holder", True, "always computes", "holder")])
def test_wake_ups_that_end_no_wait_blame_only_a_thread_with_work(schedule, ask, waker,
                                                                 is_waker_busy, helper, blamed):
    wake_in_vain(schedule, waker, is_waker_busy)
    answer_at_last(schedule, helper)
    answer, screen = ask(schedule)
    assert cause_in(answer)[1] == (blamed or "control"), screen
    assert ("cannot tell for whom" in line(screen, "Cause")) == (not blamed)


def test_a_thread_that_snatches_the_mutex_once_is_not_blamed_for_the_whole_wait(schedule, ask):
    wake_in_vain(schedule, "holder", False, times=1)
    answer_at_last(schedule, "computes")
    assert cause_in(ask(schedule)[0]) == ("waiting", "holder", None)


@pytest.mark.parametrize("owner, blamed", [(0, "control"), (LOGGER, "logger")])
def test_signals_to_a_hung_thread_do_not_blame_their_sender(schedule, ask, owner, blamed):
    schedule.mark(-199.5)
    schedule.switch(-199.5, LOGGER, cpu=2)
    wake_in_vain(schedule, "ticker", False)
    schedule.fire("silence", "app", 199.5)
    schedule.frozen(CONTROL, owner=owner, futex=4096)
    answer, screen = ask(schedule)
    assert cause_in(answer)[1] == blamed and "ticker" not in screen, screen


def deadlock(schedule, owners):
    schedule.mark(-199.5)
    schedule.run(-199, LOGGER, 0, "S", f"{FUTEX} step main")
    schedule.ticks(-199, -50, "pack main")
    schedule.switch(-50, "idle", "S", f"{FUTEX} save_state main")
    schedule.fire("silence", "app", 199.5)
    schedule.frozen(CONTROL, owner=owners[0], futex=4096, function="step")
    schedule.frozen(LOGGER, owner=owners[1], futex=8192, function="save_state")
    schedule.frozen("app/idler", futex=64)


@pytest.mark.parametrize("owners", [(LOGGER, CONTROL), (-1, -1)], ids=["owned", "ownerless"])
@pytest.mark.parametrize("has_records", [True, False])
def test_a_deadlock_shows_both_places(schedule, ask, owners, has_records):
    deadlock(schedule, owners)
    if not has_records:
        schedule.drop(-1000, -40, 0)
        schedule.drop(-1000, -40, 3)
        schedule.capture.note(f"track: sched 0 {at(-40)} {at(1)} ring")
    answer, screen = ask(schedule)
    assert cause_in(answer)[0] == "deadlock" and "idler" not in screen, screen
    assert re.search("control in step.* logger.* in save_state", line(screen, "Cause")), screen


def test_the_owner_of_a_mutex_that_is_never_released_is_followed(schedule, ask):
    schedule.mark(-199.5)
    schedule.run(-199, LOGGER, 0, "S", f"{FUTEX} step main")
    schedule.switch(-198, "idle", "D", "schedule io_schedule save_state main")
    schedule.fire("silence", "app", 199.5)
    schedule.frozen(CONTROL, owner=LOGGER, futex=4096)
    schedule.frozen(LOGGER, "D")
    assert cause_in(ask(schedule)[0]) == ("storage", "logger", "save_state")


def test_a_long_chain_fits_the_screen(schedule, ask):
    daemons = [f"daemon_number_{number}" for number in range(7)]
    for number, daemon in enumerate(daemons):
        schedule.run(-199 + number / 10, daemon, 0, "S", f"{PIPE} step main")
    schedule.ticks(-198, -3, "replan main")
    for number, daemon in enumerate([*daemons[-2::-1], CONTROL]):
        schedule.run(-3 + number / 10, daemon, 0, "S", f"{PIPE} main")
    complain(schedule)
    answer, screen = ask(schedule)
    assert cause_in(answer) == ("waiting", daemons[-1], "replan") and len(answer["chain"]) == 8
    assert "through 5 more" in line(screen, "Cause") and "in replan" in line(screen, "Cause")


def test_off_cpu_stacks_weigh_the_time_until_the_thread_ran_again(schedule, mrec, root, tmp_path):
    invert(schedule)
    complain(schedule)
    (tmp_path / "data").write_bytes(schedule.as_file())
    folded = run(mrec, "report", tmp_path / "data", "--symfs", root[0], "--folded", "--event",
                 "offcpu").stdout.splitlines()
    assert {"control;main;step;futex_wait;schedule 197000", "logger;main;pack 194990",
            f"control;main;do_nanosleep;schedule {80 * 9010}"} <= set(folded)


def test_the_console_explains_a_storm_of_switches_in_its_fixed_memory(privileged, resident):
    recorder = resident("memory = 64M\n[box]\nevent = cpu-clock\nsched = yes\nafter = 0")
    run("taskset", "1", PERF_6_1, "bench", "sched", "pipe", "-l", 20_000)
    recorder.snapshot()
    screen = recorder.ctl("why", "last", "sched-pipe").stdout
    assert "tid" in line(screen, "Period") and "threads (there are too many" not in screen
    assert line(screen, "Cause") and len(screen.splitlines()) <= 24
    refusal = recorder.ctl("why", "last", '"sched pipe"', check=False)
    assert "'sched pipe'; the nearest are sched-pipe" in refusal.stdout + refusal.stderr
