import subprocess
from pathlib import Path

from support.build import build_defconfig, build_workload


def seed(directory: Path) -> None:
    """A description is a pipe stream."""
    with open(directory / "stream", "wb") as stream:
        subprocess.run([
            build_defconfig(), "record", "-e", "cpu-clock:u", "-F", "99", "--sample-cpu", "-o", "-",
            build_workload("split"), "0.1"], stdout=stream, check=True)
