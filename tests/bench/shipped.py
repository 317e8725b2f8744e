"""What the shipped mrec.conf costs a board, the kernel's share included.

The guest's clock counts instructions, one to a nanosecond. So the figures are those of one CPU
that runs a billion instructions a second, whatever this machine does meanwhile. They leave
out what mrec costs others in cache misses.
"""

import re
from pathlib import Path
from typing import Callable, Iterator

from bench import Figure, spread
from bench.unwind import PROGRAMS, write_inputs
from boards.harness import Board, Guest
from boards.recording import Resident
from scorecard import SHIPPED

BOARD = Board("arm64", cpus=1, qemu=("-icount", "shift=0,sleep=off"))
CLOCKS = "grep -m2 -E '^now at|idle_sleeptime' /proc/timer_list"
TIMEOUT = 3600
FIRMWARE = "/tmp/firmware"
# Debian's programs, a pipeline that switches often, and a script that starts many processes.
MIXED = " & ".join([
    *(command.format(scale=8, bin=FIRMWARE) + " >/dev/null"
      for command in PROGRAMS.values()),
    "dd if=text bs=512 2>/dev/null | md5sum",
    "for i in $(seq 100); do ls /proc/self; done", "wait"])


def install_workload(guest: Guest) -> None:
    """A board's programs are local. On the share, each open would be a request to this machine."""
    write_inputs(guest.share, 8)
    guest.check(f"cp text source.c /tmp; mkdir {FIRMWARE}")
    for name in PROGRAMS.keys() - {"busybox"}:
        program = f"/cache/userland/arm64/usr/bin/{name}"
        libraries = re.findall(r"=> (\S+)", guest.check(f"LD_TRACE_LOADED_OBJECTS=1 {program}"))
        guest.check(f"cp {program} {' '.join(libraries)} {FIRMWARE}")


def timed(guest: Guest, command: str) -> tuple[int, int]:
    """The nanoseconds that passed, and those of them in which the CPU was not idle."""
    said = guest.check(f"cd /tmp; export LD_LIBRARY_PATH={FIRMWARE}; "
                       f"{CLOCKS}; ({command}) >/dev/null; {CLOCKS}", TIMEOUT)
    start, idle_before, end, idle_after = map(int, re.findall(r"(\d+) nsecs", said))
    return end - start, end - start - (idle_after - idle_before)


def quiet_share(guest: Guest) -> float:
    passed, busy = timed(guest, "sleep 30")
    return busy / passed


def busy_seconds(guest: Guest) -> float:
    return timed(guest, f"for turn in 1 2; do {MIXED}; done")[1] / 1e9


def without_and_with(guest: Guest, measure: Callable[[Guest], float],
                     turns: int) -> tuple[float, list[float]]:
    alone = measure(guest)
    recorder = Resident(guest, SHIPPED.replace("/var/lib/mrec", "/host/captures"))
    measure(guest)  # A recorder runs for days, so what it does only at first is left out.
    recorded = [measure(guest) for _ in range(turns)]
    assert recorder.job.stop() == 0 and recorder.job.output == "mrec: ready\n", recorder.job.output
    return alone, recorded


def figures(scratch: Path) -> Iterator[Figure]:
    with Guest(BOARD, scratch) as guest:
        install_workload(guest)
        alone, recorded = without_and_with(guest, quiet_share, 1)
        yield Figure("The shipped config on a quiet board, with the kernel's share",
                     f"{recorded[0] - alone:.3%} of a CPU", "0.2%")
        busy_seconds(guest)  # fills the page cache
        alone, recorded = without_and_with(guest, busy_seconds, 7)
        yield Figure(f"The shipped config beside a mixed workload of {alone:.2f} s",
                     spread([100 * (each / alone - 1) for each in recorded], "% slower"), "2%")
