"""Which thread and which period `why` explains."""

import pytest

from support.control_loop import CONTROL, NOBODY, begin, invert
from support.recorder import run
from support.scenes import line
from support.schedules import HARD_IRQ, PIPE, SLEEP, cause_in


def test_a_mark_whose_wake_up_is_missing_is_not_given_to_a_busy_thread(schedule, ask):
    schedule.switch(-250, "mrec", cpu=3)
    schedule.switch(-249, "idle", "S", cpu=3)
    invert(schedule)
    schedule.switch(-1, "idle", "S", f"{SLEEP} main")
    schedule.switch(-0.1, "mrec", cpu=3)
    schedule.mark(0, cpu=1, wakes_mrec=False)  # It bears only the process.
    schedule.fire("mark", "app", 199)
    answer, screen = ask(schedule)
    assert cause_in(answer) == ("inversion", "vision", "detect_edges"), screen
    assert "the thread is a guess" in line(screen, "Cause")


def test_a_silence_keeps_its_sender_though_mrec_woke_again(schedule, ask):
    schedule.mark(-199.5)
    schedule.switch(-199.3, "idle", "D", "schedule msleep replan main")
    schedule.wake(-199, "mrec", HARD_IRQ, cpu=1, target=3)
    schedule.switch(-198.9, "mrec", cpu=3)
    schedule.switch(-198.8, "idle", "S", cpu=3)
    schedule.fire("silence", "app", 198)
    answer, screen = ask(schedule)
    assert answer["thread"] == "control" and "busy" not in screen, screen


def test_an_unknown_sender_is_guessed_and_the_screen_says_so(schedule, ask):
    invert(schedule)
    schedule.mark(0, wakes_mrec=False)
    schedule.fire("mark", "app", 199)
    answer, screen = ask(schedule)
    assert answer["thread"] == "control" and "a guess" in line(screen, "Cause"), screen


def test_a_mark_that_came_by_the_verb_does_not_make_mrec_the_subject(schedule, ask):
    invert(schedule)
    schedule.switch(-1, "mrec", "S")
    schedule.mark(0, wakes_mrec=False)
    schedule.fire("mark", stall=199)
    assert ask(schedule)[0]["thread"] == "control"


@pytest.mark.parametrize("arguments", [(), ("control",), ("app",), ("103",),
                                       ("control", "--time", "999.8,1000"),
                                       ("--time=-200ms,0s",)], ids=str)
def test_without_a_subject_it_finds_the_delay_and_not_an_idle_daemon(schedule, ask, arguments):
    invert(schedule)
    for ms in (-990, -989, -988, -987, -986, -400, -399, -398, -20):
        schedule.run(ms, "daemon", cpu=2)
        schedule.switch(ms + 0.1, "idle", "S", f"{PIPE} main", cpu=2)
    schedule.fire("request")
    answer, screen = ask(schedule, *arguments)
    assert (answer["thread"], answer["tid"]) == ("control", 103), screen
    assert cause_in(answer) == ("inversion", "vision", "detect_edges")


def test_a_warning_of_the_kernel_is_not_put_down_to_a_delay(schedule, ask):
    schedule.switch(-199, "vision")
    schedule.ticks(-199, -1, "detect_edges main")
    schedule.switch(-1, CONTROL, "S", SLEEP)
    schedule.switch(-0.5, "idle", "S", f"{SLEEP} main")
    schedule.fire("kmsg")
    assert cause_in(ask(schedule)[0])[1] == "vision"
    schedule.capture.note("detail: WARNING: CPU: 1 PID: 7 at spi.c:31 transfer+0x1c/0x30")
    assert cause_in(ask(schedule)[0]) == NOBODY
    assert cause_in(ask(schedule, "control")[0])[1] == "vision"


@pytest.mark.parametrize("priority", [19, -1], ids=["fifo", "deadline"])
def test_of_a_process_the_real_time_thread_comes_before_a_slow_helper(root, ask, priority):
    schedule = begin(root, priority)
    invert(schedule)
    for ms in (-990, -980, -970, -960, -950, -940):
        schedule.run(ms, "app/helper", cpu=2)
        schedule.switch(ms + (930 if ms == -940 else 0.1), "idle", "S", f"{SLEEP} main", cpu=2)
    schedule.fire("request")
    assert ask(schedule, "app")[0]["thread"] == "control"


def test_an_unknown_name_lists_the_nearest(schedule, mrec, tmp_path):
    (tmp_path / "data").write_bytes(schedule.as_file())
    done = run(mrec, "why", tmp_path / "data", "contrl", check=False)
    assert done.returncode == 2 and "the nearest are control, " in done.stderr
