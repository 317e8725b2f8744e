"""Short-lived BPF programs, and `kwork -b`, beside perf."""

import functools
import re
import signal
import subprocess
from pathlib import Path
from typing import Iterator

from bench import PERFS, Figure, cost_of, interleave, ratio, spread
from support.build import build_defconfig, build_workload
from support.perf import PERF_6_12, perf
from support.perfdata import BPF_PROG_INFO, feature
from support.recorder import run


def catch_programs(recorder: object, path: Path) -> tuple[int, int]:
    run(recorder, "record", "-e", "cpu-clock", "-F", 99, "-o", path, "--",
        build_workload("bpf_programs"), "churn", 1000)
    named = re.findall(r"flags 0x0 name bpf_prog_\w+_churn\d\n",
                       perf("script", path, "-D", judge=PERF_6_12))
    return len(named), len(re.findall(rb"churn\d\0", feature(path, BPF_PROG_INFO)))


def watch_packets(tool: object) -> tuple[float, float]:
    """The workload's seconds, and the tool's peak KiB with its BPF maps."""
    with subprocess.Popen(["stdbuf", "-oL", str(tool), "kwork", "-k", "softirq", "report", "-b"],
                          stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout and "Starting trace" in process.stdout.readline()
        seconds = cost_of("taskset", "1", build_workload("packets"), 200_000).wall
        home = Path(f"/proc/{process.pid}")
        peak = int(re.findall(r"VmHWM:\s+(\d+)", (home / "status").read_text())[0])
        maps = sum(int(size) for path in (home / "fdinfo").iterdir()
                   for size in re.findall(r"memlock:\s+(\d+)", path.read_text()))
        process.send_signal(signal.SIGINT)
        process.communicate()
    return seconds, peak + maps / 1024


def figures(scratch: Path) -> Iterator[Figure]:
    tools = {"mrec": str(build_defconfig()), **PERFS}
    caught = interleave(5, {name: functools.partial(catch_programs, tool, scratch / "bpf.data")
                            for name, tool in tools.items()})
    for index, (what, target) in enumerate([("named", "1000"),
                                            ("described", "950, and no fewer than perf")]):
        yield Figure(
            f"Of 1,000 BPF programs that live 1 ms: {what}",
            "; ".join(f"{name} {spread([each[index] for each in counts])}"
                      for name, counts in caught.items()), target)
    costs = interleave(
        9, {name: functools.partial(watch_packets, tools[name])
            for name in ("mrec", "perf 6.12")})
    for index, (what, target) in enumerate([("the workload's run time", "1"),
                                            ("memory, with maps", "0.1")]):
        yield Figure(
            f"`kwork -b`: {what}",
            ratio(*([each[index] for each in costs[name]] for name in costs)) + " of perf 6.12's",
            f"at most {target}")
