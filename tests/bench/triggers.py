"""Each trigger's cost: mrec's own on a quiet machine, and the kernel's for each hit."""

import functools
import statistics
from pathlib import Path
from typing import Iterator

from bench import Figure, cost_of, interleave
from bench.resident import armed, cost_while_armed
from support.build import build_workload
from support.recorder import CALL

HITS = 100_000
# Each with a workload that makes the kernel judge it once a turn, where there is such.
TRIGGERS = {
    'kmsg "never said"': None, "cpu > 99% for 60s": None, "pressure memory > 90%": None,
    "timer-latency > 100ms": None, "workqueue-latency > 1s": None, "irq-time > 1s": None,
    "softirq-latency > 1s": "packets", "softirq-time > 1s": "packets",
    f'event {CALL} if comm == "nobody"': "calls",
}
SECTION = "[box]\nevent = dummy\n"


def time_for(scratch: Path, config: str, workload: str) -> float:
    with armed(scratch, config):
        return cost_of("taskset", "1", build_workload(workload), HITS).wall


def figures(scratch: Path) -> Iterator[Figure]:
    for trigger, workload in TRIGGERS.items():
        config = f"{SECTION}trigger = {trigger}"
        with armed(scratch, config) as recorder:
            text = "%.3f%% of a CPU, %.1f wake-ups a second" % cost_while_armed(recorder, 5)
        if workload:
            times = interleave(5, {name: functools.partial(time_for, scratch, name, workload)
                                   for name in (config, SECTION)})
            added = statistics.median(ours - bare
                                      for ours, bare in zip(times[config], times[SECTION]))
            text += f"; the kernel: {added / HITS * 1e9:.0f} ns a hit"
        yield Figure(f"Trigger `{trigger.split()[0]}`", text)
