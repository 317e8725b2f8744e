from pathlib import Path

from fuzz.transfer_log_seeds import TRANSFER
from transfer.lines import packed_stream
from transfer.synthetic import capture


def seed(directory: Path) -> None:
    (directory / "packed").write_bytes(packed_stream(TRANSFER.read_bytes().splitlines()))
    for number in range(8):
        (directory / f"capture{number}").write_bytes(capture(number, 12, pipe=number > 4))
