from pathlib import Path

from support.build import build_workload
from support.recorder import run


def seed(directory: Path) -> None:
    run("strip", "--strip-debug", "-o", directory / "calls", build_workload("calls"))
