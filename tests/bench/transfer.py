"""`mrec send` against `gzip -9 | base64`, on captures that are recorded anew for each run."""

import base64
import gzip
import lzma
import random
import re
import subprocess
from pathlib import Path
from typing import Callable, Iterator

from bench import Figure, cost_of, interleave, ratio, spread
from boards.harness.paths import ROOT
from support.build import build_defconfig, build_workload
from support.recorder import run
from transfer.lines import as_log, lose_a_burst, lose_at_random, receive, send

RUNS = 3
SECONDS = 10
CHORES = f"""while :; do
    tar cf - -C {ROOT} core drivers tests | xz -1 | sha1sum
    find /usr/include -type f | sort -R | head -200 | xargs grep -c define
    gcc -O2 -S -o - {ROOT}/tests/workloads/split.c
    perl -e '$count{{$_ % 999}} .= $_ for 1..300000'
    sleep 0.1
done >/dev/null 2>&1"""


def record(path: Path, *arguments: object) -> None:
    run(build_defconfig(), "record", "-e", "cpu-clock", "-F", 499, "-g", "-o", path, *arguments)


def record_steady(path: Path) -> None:
    record(path, "--", build_workload("split"), SECONDS)


def record_mixed(path: Path) -> None:
    record(path, "-a", "--", "sh", "-c", f'timeout {SECONDS} sh -c "$0"; true', CHORES)


def write_noise(path: Path) -> None:
    path.write_bytes(random.randbytes(4 << 20))


KINDS: list[tuple[str, Callable[[Path], None], str]] = [
    ("a steady profile", record_steady, "at most 0.5"),
    ("a mixed system-wide profile", record_mixed, "at most 0.8"),
    ("random bytes", write_noise, "at most 1.1"),
]


def wire_sizes(path: Path) -> tuple[int, int, int]:
    """Of send, gzip and xz, as a terminal puts them on the line: with CR LF."""
    def as_base64(data: bytes) -> int:
        return len(as_log(base64.encodebytes(data).splitlines()))

    gzipped = subprocess.run(["gzip", "-9nc", path], stdout=subprocess.PIPE, check=True).stdout
    log = as_log(send(build_defconfig(), path))
    assert receive(build_defconfig("host"), log) == gzip.decompress(gzipped)
    return len(log), as_base64(gzipped), as_base64(lzma.compress(path.read_bytes(), preset=9))


def cpu_ratio(path: Path) -> str:
    def cpu_of(*command: object) -> float:
        return cost_of("sh", "-c", 'exec "$@" >/dev/null', "sh", *command).cpu

    times = interleave(7, {"send": lambda: cpu_of(build_defconfig(), "send", path),
                           "gzip": lambda: cpu_of("gzip", "-9c", path)})
    return ratio(times["send"], times["gzip"])


def peak_kib(path: Path) -> int:
    """Read from outside while it waits for the pipe, since rusage would count Python too."""
    peaks: list[str] = []
    with subprocess.Popen([build_defconfig(), "send", path], stdout=subprocess.PIPE) as sender:
        assert sender.stdout
        while sender.stdout.read(4096):
            peaks += re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{sender.pid}/status").read_text())
    return max(map(int, peaks))


def survivals(path: Path) -> Iterator[Figure]:
    lines, data = send(build_defconfig(), path), path.read_bytes()
    for what, lose in (("2% of lines lost at random", lose_at_random),
                       ("a burst of 20 lines lost", lose_a_burst)):
        whole = sum(receive(build_defconfig("host"), as_log(lose(lines, random.Random(seed))))
                    == data for seed in range(100))
        yield Figure(f"recv: transfers of {len(lines)} lines that survive {what}",
                     f"{whole} of 100", "at least 99")


def figures(scratch: Path) -> Iterator[Figure]:
    paths = [scratch / f"{number}.data" for number in range(len(KINDS))]
    for path, (name, make, target) in zip(paths, KINDS):
        sizes = []
        for _ in range(RUNS):
            make(path)
            sizes.append(wire_sizes(path))
        ours, gzipped, xzipped = zip(*sizes)
        yield Figure(f"send, {name} of {path.stat().st_size >> 10} KiB: bytes on the wire / "
                     "`gzip -9` in base64",
                     f"{ratio(ours, gzipped)}; `xz -9` in base64: {ratio(xzipped, gzipped)}",
                     target)
        yield Figure(f"send, {name}: computed time at 115200 baud",
                     spread([size / 11520 for size in ours], " s"))
        yield Figure(f"send, {name}: CPU time / that of `gzip -9`", cpu_ratio(path), "at most 1")
    yield Figure("send: peak resident memory of the whole process",
                 f"{max(map(peak_kib, paths[1:]))} KiB", "at most 512 KiB")
    yield from survivals(paths[1])
