from pathlib import Path

from support.build import build_defconfig
from transfer.lines import packed_stream, send
from transfer.synthetic import capture


def seed(directory: Path) -> None:
    for number in range(8):
        path = directory / f"capture{number}"
        path.write_bytes(capture(number, 6, pipe=number > 4))
        path.with_suffix(".packed").write_bytes(packed_stream(send(build_defconfig(), path)))
