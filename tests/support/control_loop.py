"""The made-up control loop into which the tests of `why` plant their faults."""

from pathlib import Path
from typing import Any

from support.schedules import FUTEX, SLEEP, Schedule

CONTROL, LOGGER = "app/control", "app/logger"
NOBODY = ("unknown", None, None)


def begin(root: tuple[Path, dict[str, int]], priority: int = 19, **options: Any) -> Schedule:
    """control has ordinary rounds, and has just woken at -200 ms. busy computes on CPU 1."""
    schedule = Schedule(root[1], **options)
    schedule.priorities.update({CONTROL: priority, LOGGER: 89, "vision": 49})
    schedule.switch(-1000, "app/busy", cpu=1)
    schedule.ticks(-1000, 0, "burn main", cpu=1)
    schedule.rounds(CONTROL, -1000, -200)
    schedule.run(-200, CONTROL)
    return schedule


def complain(schedule: Schedule, stall: float = 199, **options: Any) -> None:
    schedule.mark(0)
    schedule.fire("mark", "app", stall, **options)


def invert(schedule: Schedule) -> None:
    schedule.run(-199, LOGGER, 0, "S", f"{FUTEX} step main")
    schedule.run(-198, "vision", stack="pack main")
    schedule.ticks(-198, -3, "detect_edges main")
    schedule.switch(-3, LOGGER, "S", f"{SLEEP} main")
    schedule.run(-2, CONTROL, 0)


def parts(answer: Any) -> dict[str, int]:
    return {part["state"]: round(part["seconds"] * 1000) for part in answer["parts"]
            if part["seconds"] > 0.0005}


def chain(answer: Any) -> list[tuple[str, str]]:
    return [(link["thread"], link["state"]) for link in answer["chain"]]
