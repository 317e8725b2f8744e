import os
from pathlib import Path

from support.build import build_defconfig, build_workload
from support.recorder import run


def seed(directory: Path) -> None:
    record = (build_defconfig(), "record", "--overwrite", "-m", "1", "--no-bpf-event", "-o")
    run(*record, directory / "stacks", "-e", "cpu-clock:u", "-g", build_workload("split"), "0.01")
    if not os.geteuid():
        run(*record, directory / "softirqs", "-e", "irq:softirq_*", build_workload("packets"), "3")
