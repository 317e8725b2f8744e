"""`make bench`. Each module here with a function figures(scratch) is a benchmark.

`make bench BENCH="record transfer"` runs only those.
"""

import os
import random
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Mapping, Sequence, TypeVar

from boards.harness import build_program
from support.build import NATIVE
from support.perf import PERF_6_1, PERF_6_12

PERFS = {"perf 6.1": PERF_6_1, "perf 6.12": PERF_6_12}
LEAN = ("record", "-B", "-N", "--no-bpf-event")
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
    """Runs each `runs` times, in shuffled turns, so that neither drift nor order favours one."""
    results: dict[str, list[T]] = {name: [] for name in contestants}
    dice = random.Random(runs)
    for _ in range(runs):
        for name in dice.sample(list(contestants), len(contestants)):
            results[name].append(contestants[name]())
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


def measured(*command: object) -> list[str]:
    """The command, wrapped so that usage_in() finds its cost in its output."""
    return [str(word) for word in (build_program(NATIVE, "tests/bench/measure.c"), *command)]


def usage_in(output: str) -> tuple[float, float]:
    """CPU seconds and peak KiB."""
    cpu, memory = output.split("measured ")[-1].split()[:2]
    return float(cpu), float(memory)


def thread_totals(pid: int) -> tuple[float, int]:
    """A process's CPU seconds, to the nanosecond, and how often it was put on a CPU."""
    rows = [path.read_text().split() for path in Path(f"/proc/{pid}/task").glob("*/schedstat")]
    return sum(int(row[0]) for row in rows) / 1e9, sum(int(row[2]) for row in rows)
