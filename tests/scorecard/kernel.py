"""What the shipped triggers catch in the kernel, and a snapshot with nothing to catch."""

import functools
import re

from boards.planting import module_parameter, slow_file
from scorecard import Fault, Trial, Truth

HUNG_TASK_TIMEOUT = "/proc/sys/kernel/hung_task_timeout_secs"
WATCHDOG_THRESHOLD = "/proc/sys/kernel/watchdog_thresh"


def plant_frozen_file_system(detector_seconds: int, trial: Trial) -> Truth:
    """With a short timeout, the kernel's detector comes before `blocked`."""
    guest = trial.guest
    with slow_file(guest) as path:
        guest.check(f"echo {detector_seconds} >{HUNG_TASK_TIMEOUT}")
        trial.arm()
        bystander = trial.start_bystander()
        guest.check("fsfreeze --freeze /mnt")
        writer = trial.start_script("writer", f"echo >>{path}")
        trial.await_freeze(bystander)
        trial.await_saving()
        guest.check(f"fsfreeze --unfreeze /mnt; echo 120 >{HUNG_TASK_TIMEOUT}")
        writer.wait()
    return Truth("storage|waiting", re.escape(trial.name("writer")))


def plant_soft_lockup(trial: Trial) -> Truth:
    guest = trial.guest
    inject = module_parameter(guest, "faults")
    guest.check(f"echo 3 >{WATCHDOG_THRESHOLD}")
    trial.arm()
    bystander = trial.start_bystander()
    trial.start_script("stuck", f"echo work-wait 11000 >{inject}").wait()
    trial.await_freeze(bystander)
    guest.check(f"echo 10 >{WATCHDOG_THRESHOLD}")
    return Truth("running", re.escape(trial.name("stuck")), words="culprit_holds_the_cpu")


def plant_warning(trial: Trial) -> Truth:
    """A hog begins just before, and has nothing to do with it."""
    inject = module_parameter(trial.guest, "faults")
    trial.arm()
    trial.guest.check("sleep 3")
    bystander = trial.start_bystander()
    trial.guest.check(f"sleep 1; echo warning 1 >{inject}")
    trial.await_freeze(bystander)
    return Truth("unknown", None)


def plant_nothing(trial: Trial) -> Truth:
    """Somebody asks for a snapshot of a healthy board."""
    bystander = trial.start_bystander()
    trial.arm()
    trial.guest.check(f"ls -R /etc >/dev/null; sleep {trial.dice.uniform(3, 5):.1f}")
    trial.recorder.ctl("snapshot")
    trial.await_freeze(bystander)
    return Truth("unknown", None)


FAULTS: dict[str, dict[str, Fault]] = {
    "Hung tasks, and the kernel's complaints": {
        "blocked": functools.partial(plant_frozen_file_system, 120),
        "hung-task": functools.partial(plant_frozen_file_system, 3),
        "soft-lockup": plant_soft_lockup,
        "warning": plant_warning},
    "A snapshot of a healthy board": {"healthy": plant_nothing},
}
