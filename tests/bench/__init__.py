"""`make bench`. Each module here with a function figures(scratch) is a benchmark.

`make bench BENCH="record transfer"` runs only those.
"""

import os
import statistics
import subprocess
import time
from dataclasses import dataclass
from typing import Callable, Mapping, Sequence, TypeVar

T = TypeVar("T")


@dataclass
class Figure:
    what: str
    measured: str
    target: str = ""


@dataclass
class Cost:
    cpu: float  # seconds, user and system
    wall: float
    output: str


def interleave(runs: int, contestants: Mapping[str, Callable[[], T]]) -> dict[str, list[T]]:
    """Runs each in turn, `runs` times, so that a drifting machine favours none."""
    results: dict[str, list[T]] = {name: [] for name in contestants}
    for _ in range(runs):
        for name, contestant in contestants.items():
            results[name].append(contestant())
    return results


def spread(values: Sequence[float], unit: str = "") -> str:
    """The median, with the least and the greatest."""
    low, middle, high = (f"{value:.3g}" if abs(value) < 1000 else f"{value:.0f}"
                         for value in (min(values), statistics.median(values), max(values)))
    return f"{middle}{unit} ({low} to {high})"


def ratio(ours: Sequence[float], theirs: Sequence[float]) -> str:
    return spread([mine / other for mine, other in zip(ours, theirs)])


def cost_of(*command: object) -> Cost:
    """Of the command and the children that it waited for."""
    start = time.monotonic()
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, errors="replace") as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, f"{command} failed:\n{output}"
    return Cost(usage.ru_utime + usage.ru_stime, time.monotonic() - start, output)
