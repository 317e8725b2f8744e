from pathlib import Path

from transfer.lines import as_log

TRANSFER = Path(__file__).parents[1] / "transfer" / "version-1.txt"


def seed(directory: Path) -> None:
    lines = TRANSFER.read_bytes().splitlines()
    (directory / "lost").write_bytes(as_log(lines[:3] + lines[9:]))
    (directory / "unmarked").write_bytes(as_log(lines[1:6]))
    (directory / "split").write_bytes(as_log(
        [lines[0], lines[1][:30] + b"\x1b[1m[ 1.5] eth0: up", lines[1][30:], lines[-1]]))
