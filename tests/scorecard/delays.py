"""Late threads: the faults of programs/late*.c, and those of stress-ng and rt-tests."""

import dataclasses
import functools
import re

from boards.planting import CAPTURES, MARKS, setting_for
from boards.recording import SAVING_TIMEOUT
from scorecard import Fault, Trial, Truth

ROLES = "control vision logger worker broker resolver injector helper neighbour idler busy".split()
# In these, a thread is given by its role.
FORESEEN = {
    "compute": Truth("running", "control", "plan_path"),
    "higher": Truth("preempted", "vision", "detect_edges"),
    "equals": Truth("preempted", "worker", "crunch"),
    "inversion": Truth("inversion", "vision", "detect_edges"),
    "fsync": Truth("storage", "logger", "save_state"),
    "page-fault": Truth("storage", "logger", "read_table"),
    "chain": Truth("waiting", "resolver", "retry_later"),
    "deadlock": Truth("deadlock", "control", "update_state"),
    "ownerless-deadlock": Truth("deadlock", "control", "update_state"),
    "cpu-max": Truth("throttled", "control"),
    "softirq": Truth("interrupts", None, "slow_tasklet"),
    "irq-thread": Truth("interrupts", r"irq/\d+-adc", "drain_fifo"),
    "irqs-off": Truth("interrupts", "injector", "stall_with_irqs_off"),
    "none": Truth("unknown", None),
    "rt-limit": Truth("throttled", "control"),
}
UNFORESEEN = {
    "full-pipe": Truth("waiting", "helper", "wait_for_modem"),
    "file-lock": Truth("waiting", "helper", "rebuild_index"),
    "stopped": Truth("waiting", "helper", "wait_for_modem"),
    "child": Truth("waiting", "helper", "rebuild_index"),
    "readers": Truth("waiting", "helper", "rebuild_index"),
    "inheritance": Truth("waiting", "helper", "rebuild_index"),
    "barrier": Truth("waiting", "helper", "rebuild_index"),
    "producer": Truth("waiting", "helper", "wait_for_modem"),
    "loopback": Truth("waiting", "helper", "rebuild_index"),
    "timeout": Truth("waiting", "control", "await_reply"),
    "polling": Truth("waiting", "control", "poll_status"),
    "fresh-pages": Truth("running", "control", "touch_buffers"),
    "handler": Truth("running", "control", "rebuild_index"),
}
DECOYS = {
    "retries": Truth("waiting", "helper", "rebuild_index"),
    "broadcasts": Truth("waiting", "helper", "rebuild_index"),
    "convoy": Truth("waiting", "helper", "rebuild_index"),
    "signals": Truth("waiting", "helper", "rebuild_index"),
    "reservation": Truth("throttled", "control", words="SCHED_DEADLINE"),
    "idle-holder": Truth("inversion", "vision", "rebuild_index"),
    "usual-work": Truth("running", "control", "replan"),
    "usual-rival": Truth("preempted", "vision", "replan"),
}
BYSTANDERS = ["steady", "bursts", "chatter", "sudden"]
# Where the culprit is an ordinary thread on CPU 0, a bystander there would share the blame.
ALL_REAL_TIME = ("compute higher inversion deadlock ownerless-deadlock none readers inheritance "
                 "barrier producer timeout polling fresh-pages handler").split()


def plant_late(program: str, fault: str, truth: Truth, trial: Trial) -> Truth:
    dice = trial.dice
    sleep = dice.choice([5, 10, 25, 40])
    trial.setting = (
        f"LATE_STALL_MS={dice.randint(350, 800)} LATE_SLEEP_MS={sleep} "
        f"LATE_ROUNDS={dice.randint(600, 1500) // sleep} "
        f"LATE_BYSTANDER={dice.choice(BYSTANDERS + ['below'] * (fault in ALL_REAL_TIME))}")
    names = " ".join(f"{role}={trial.name(role)}" for role in ROLES)
    path = trial.install(f"tests/boards/programs/{program}.c")
    with setting_for(trial.guest, fault) as argument:
        trial.arm('silence "alive" > 1s' if "deadlock" in fault else 'mark "overrun"',
                  marks=MARKS)
        trial.await_freeze(trial.guest.start(
            f"{trial.setting} {names} exec {path} {fault} {MARKS} {argument}"))
    thread = re.escape(trial.name(truth.thread)) if truth.thread in ROLES else truth.thread
    return dataclasses.replace(truth, thread=thread)


def plant_beside_cyclictest(load: str, priority: int, truth: Truth, trial: Trial) -> Truth:
    """The load runs once before mrec does, so that its files are in the page cache."""
    guest = trial.guest
    guest.run(f"{load.split()[0]} --help")
    victim = guest.start(
        f"exec cyclictest -q -t1 -a0 -p{priority} -i{trial.dice.choice([5000, 10000, 20000])}")
    guest.wait_until(f"test $(cat /proc/{victim.pid}/task/*/status | "
                     "grep -cE '^voluntary_ctxt_switches:.[0-9]{2}') = 2")
    bystander = guest.start("exec taskset 2 sh -c 'while :; do :; done'")
    trial.arm("sched-latency cyclictest > 300ms")
    # Under PREEMPT_RT, the load starves the timer that would end it. On a busy host it starts late.
    guest.run(f"sleep 1; cd /tmp; setsid taskset 1 {load} & taskset 2 sh -c 'sleep 4; "
              f"for turn in $(seq 20); do ls -a {CAPTURES} | grep -q 0001- || sleep 1; done'; "
              "kill -KILL -$!", SAVING_TIMEOUT)
    trial.await_freeze(victim, bystander)
    return truth


def stress(stressor: str) -> Fault:
    return functools.partial(
        plant_beside_cyclictest, f"stress-ng -q --{stressor} 1 --sched fifo --sched-prio 90 -t 1",
        80, Truth("preempted", "stress-ng.*"))


FAULTS: dict[str, dict[str, Fault]] = {
    "Delays that `why` was written for": {
        name: functools.partial(plant_late, "late", name, truth)
        for name, truth in FORESEEN.items()},
    "Delays that it was not written for": {
        name: functools.partial(plant_late, "late_other", name, truth)
        for name, truth in UNFORESEEN.items()},
    "Delays in which the records point at another thread": {
        name: functools.partial(plant_late, "late_decoys", name, truth)
        for name, truth in DECOYS.items()},
    "cyclictest beside stress-ng": {
        f"stress-ng-{name}": stress(name) for name in ("cpu", "zero", "qsort")},
}
