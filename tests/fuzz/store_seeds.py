import struct
from pathlib import Path

from support.made_up import NOTES, MadeUp

DESCRIPTION, SAMPLES = 1, 2


def chunk(kind: int, section: int, time: int, body: bytes) -> bytes:
    return struct.pack("<H6B", len(body) // 8, kind, section, 1, time, 99, 0) + body


def samples(section: int, newest: int) -> bytes:
    ring = MadeUp()
    for time in range(newest, newest - 3, -1):
        ring.sample(time, 7, 4096)
    return chunk(SAMPLES, section, newest, b"".join(ring.records))


def seed(directory: Path) -> None:
    description = MadeUp()
    description.kernel("do_idle")
    description.tracepoint("mrec", "mark", "char text[8]")
    description.features[NOTES] = b"section: box\n"
    (directory / "sections").write_bytes(b"".join(
        chunk(DESCRIPTION, section, 10, description.as_pipe())
        + b"".join(samples(section, newest) for newest in (20, 40, 60)) for section in (0, 1)))
