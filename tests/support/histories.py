"""Made-up captures with a slow history, whose series a test gives as functions of time."""

import struct
from typing import Callable

from support.made_up import MadeUp

HISTORY = 238
MINUTE, HOUR, DAY = 60, 3600, 86400
MIB = 1024  # sizes are in KiB
BOARD = ("available cache slab tmpfs swap major_faults cpu cpu_pressure memory_pressure "
         "io_pressure storage_busy frequency temperature speed_limit refaults anonymous "
         "processes").split()
PROCESS = "memory descriptors threads cpu major_faults".split()
PLACES, NONE, NS = 16, 0xffff, 10**9
FIRED = 1000 * NS  # on the samples' clock

Series = Callable[[float], float | None]  # of the seconds before the trigger


def ramp(*corners: tuple[float, float]) -> Series:
    """Straight lines through (seconds before the trigger, level), oldest first; level outside."""
    def level(ago: float) -> float:
        for (early, first), (late, last) in zip(corners, corners[1:]):
            if early >= ago >= late:
                return first + (last - first) * (early - ago) / (early - late)
        return corners[0][1] if ago > corners[0][0] else corners[-1][1]

    return level


def flat(level: float) -> Series:
    return ramp((0, level))


def encode(number: float | None) -> int:
    if number is None:
        return NONE
    shift = max(int(number).bit_length() - 12, 0)
    return (shift << 11) + (int(number) >> shift)


class History:
    """A board with 256 MiB. Unless a test gives `available`, it is what the rest leaves."""

    def __init__(self, length: float, **board: Series) -> None:
        self.length, self.board = length, board
        self.processes: dict[str, dict[str, Series]] = {}
        self.restarts: dict[str, int] = {}
        self.total = 256 * MIB

    def process(self, name: str, memory: Series, restarts: int = 0, **others: Series) -> "History":
        self.restarts[name] = restarts
        self.processes[name] = {"memory": memory, **others}
        return self

    def pid(self, name: str) -> int:
        return 100 + list(self.processes).index(name)

    def used(self, ago: float) -> float:
        takers = [process["memory"] for process in self.processes.values()]
        takers += [self.board[key] for key in ("slab", "tmpfs") if key in self.board]
        return sum(series(ago) or 0 for series in takers)

    def ends(self) -> list[float]:
        """Ten seconds apart at the end, and ever further before, as the recorder leaves them."""
        ends = [0.0]
        while ends[-1] < self.length:
            ends.append(min(ends[-1] + max(10, ends[-1] / 9), self.length))
        return ends[::-1]

    def as_bytes(self) -> bytes:
        board: dict[str, Series] = {
            "available": lambda ago: max(2 * MIB + self.used(0) - self.used(ago), 0), **self.board}
        series = [board.get(key) for key in BOARD]
        series += [process.get(key) for process in self.processes.values() for key in PROCESS]
        series += [None] * (PLACES - len(self.processes)) * len(PROCESS)
        now, ends = int(self.length + 100) * NS, self.ends()
        data = struct.pack("<II4Q", 1, len(ends) - 1, 10 * NS, 100 * NS, now, self.total)
        for name in self.processes:
            data += struct.pack("<16sII3Q", name.encode(), self.pid(name), self.restarts[name], NS,
                                now, now)
        data += bytes(48 * (PLACES - len(self.processes)))
        for start, end in zip(ends, ends[1:]):
            readings = [end + (start - 10 - end) * step / 8 for step in range(9)]
            data += struct.pack("<Q", now - int(end * NS))
            for each in series:
                known = [level for ago in readings if each and (level := each(ago)) is not None]
                data += struct.pack("<HH", encode(sum(known) / len(known) if known else None),
                                    encode(max(known, default=None)))
            data += bytes(4)
        return data

    def capture(self, trigger: str = "oom", victim: str = "", *notes: str) -> bytes:
        made = MadeUp()
        made.name_events("cpu-clock")
        made.comm(1, "init")
        made.sample(FIRED - NS, 1, 0x1000)
        made.note(f"trigger: {trigger}", f"trigger-kind: {trigger.split()[0]}",
                  f"trigger-time: {FIRED}", f"window: {FIRED - 10 * NS} {FIRED}", *notes)
        if victim:
            size = int(max(self.processes[victim]["memory"](ago) or 0 for ago in (0, 60))) * 1024
            made.note(f"trigger-pid: {self.pid(victim)}", f"trigger-value: {size}",
                      f"oom-victim: {victim}")
        made.features[HISTORY] = self.as_bytes()
        return made.as_file()
