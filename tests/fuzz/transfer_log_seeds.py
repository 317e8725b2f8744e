import struct
from pathlib import Path

from support.build import build_defconfig
from transfer.lines import as_log, payloads, send


def seed(directory: Path) -> None:
    file = directory / "file"
    file.write_bytes(bytes(range(200)))
    lines = send(build_defconfig(), file)
    (directory / "lost").write_bytes(as_log(lines[:2] + lines[4:14] + lines[-1:]))
    (directory / "unmarked").write_bytes(as_log(lines[1:4]))
    (directory / "split").write_bytes(as_log([
        b"\x1b]0;title\x07" + lines[0], lines[1][:30] + b"\x1b[1m[ 1.5] eth0: up", lines[1][30:],
        lines[2][:20], lines[2][20:50], lines[2][50:], lines[-1]]))
    good = [struct.pack("<BBH", 1, 5, number) + payload + b"\n"
            for number, payload in payloads(lines).items()]
    end = struct.pack("<BBHBB", 2, 5, int(lines[-1].split()[5]), 3, 1)
    (directory / "good").write_bytes(b"".join(good[:1] + good[2:12]) + end)
