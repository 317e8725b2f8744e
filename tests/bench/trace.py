"""Trace lost at equal ring sizes, in a guest with the emulated Intel PT."""

import functools
from pathlib import Path
from typing import Iterator

from bench import LEAN, Figure, interleave, spread
from boards.harness import Board, Guest
from boards.tracing import TraceUnit

BLOCKS = 30_000


def lose(unit: TraceUnit, recorder: str) -> float:
    unit.prepare(BLOCKS, burst=60)
    unit.record("-e intel_pt//u -m 16,4", recorder)
    return 100 - 100 * unit.read("written") / BLOCKS


def figures(scratch: Path) -> Iterator[Figure]:
    recorders = {"mrec": "mrec record", "perf 6.1": f"perf {' '.join(LEAN)}"}
    with Guest(Board("x86_64"), scratch) as guest:
        unit = TraceUnit(guest)
        lost = interleave(
            5, {name: functools.partial(lose, unit, each)
                for name, each in recorders.items()})
    yield Figure("Trace lost with 16 KiB rings (emulated)", "; ".join(
        f"{name} {spread(shares, '%')}" for name, shares in lost.items()), "no more than perf")
