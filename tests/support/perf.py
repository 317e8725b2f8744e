"""Stock perf, as the judge of mrec's files."""

import os
import re
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from boards.harness.paths import CACHE

PERF_6_1 = "perf"
PERF_6_12 = str(CACHE / "judges" / "perf-6.12")
SAMPLY = CACHE / "judges" / "samply"
JUDGES = (PERF_6_1, PERF_6_12)

SAMPLE_LINE = re.compile(r"\s*(.*?) +(-?\d+)/(-?\d+) +(?:\[(\d+)\] +)?(\d+\.\d+): +(\S+): *(.*)")
FRAME = re.compile(r"\s*[0-9a-f]+ (.*) \((.*)\)")


@dataclass
class Sample:
    comm: str
    pid: int
    tid: int
    cpu: int | None
    time: float
    event: str
    stack: list[str]  # innermost first
    dso: str = ""

    @property
    def symbol(self) -> str:
        return self.stack[0] if self.stack else ""


def perf(command: str, path: Path, *arguments: str, judge: str = PERF_6_1) -> str:
    """Runs `perf COMMAND -i PATH`, with the file's directory as its home and build-id cache."""
    done = subprocess.run([judge, *command.split(), "-f", "-i", path, *arguments],
                          capture_output=True, text=True, errors="replace", timeout=300,
                          stdin=subprocess.DEVNULL,
                          env={**os.environ, "HOME": str(path.parent), "DEBUGINFOD_URLS": ""})
    assert done.returncode == 0, f"perf {command} failed on {path}:\n{done.stderr}"
    return done.stdout


def samples(path: Path, *arguments: str, judge: str = PERF_6_1, cpu: bool = False) -> list[Sample]:
    fields = "comm,pid,tid,time,event,ip,sym,dso" + (",cpu" if cpu else "")
    found: list[Sample] = []
    for line in perf("script", path, "--ns", "--no-inline", "-F", fields, *arguments,
                     judge=judge).split("\n"):
        start = None if line.startswith("\t") else SAMPLE_LINE.fullmatch(line)
        if start:
            comm, pid, tid, on_cpu, time, event, line = start.groups()
            found.append(Sample(comm, int(pid), int(tid), int(on_cpu) if on_cpu else None,
                                float(time), event, []))
        if frame := FRAME.fullmatch(line):
            found[-1].stack.append(frame[1])
            found[-1].dso = found[-1].dso or frame[2]
    return found


def record_counts(path: Path, judge: str = PERF_6_1) -> Counter[str]:
    """How many records of each type the file has: {"SAMPLE": 120, "MMAP2": 4, ...}."""
    totals = re.split(r"\n\S+ stats:", perf("report", path, "--stats", judge=judge).strip())[0]
    counts = re.findall(r"(\w+) events: +(\d+)", totals)
    return Counter({kind: int(count) for kind, count in counts})


def attrs(path: Path, judge: str = PERF_6_1) -> dict[str, dict[str, str]]:
    """Each event's attr, as `perf evlist -v` words it, in the file's order."""
    result = {}
    for line in perf("evlist", path, "-v", judge=judge).splitlines():
        if not line.startswith("#"):
            name, _, fields = line.partition(": ")
            result[name] = {key.strip(" {}").split(", ")[-1]: value for key, value in
                            re.findall(r"(\{[^}]*\}|\w+): ([^,]+)", fields)}
    return result


def lost_records(path: Path) -> int:
    """The sum of the file's LOST records."""
    return sum(map(int, re.findall(r"PERF_RECORD_LOST lost (\d+)",
                                   perf("script", path, "--show-lost-events", "-F", "tid"))))


def symbols_of(path: Path, comm: str, judge: str = PERF_6_1) -> Counter[str]:
    return Counter(sample.symbol for sample in samples(path, judge=judge) if sample.comm == comm)
