"""A guest with the emulated trace unit, and what stock perf decodes from its trace."""

import re
from pathlib import Path

from boards.harness import Guest, build_module, build_mrec
from boards.harness.build import run_tool
from boards.recording import program
from support.perf import PERF_6_1, perf

PARAMETERS = "/sys/module/trace_unit/parameters"
ROUNDS = 16


class TraceUnit:
    def __init__(self, guest: Guest, parameters: str = "", can_sample: bool = True) -> None:
        arch = guest.board.arch
        self.guest = guest
        self.program = program(arch, "traced")
        self.address = int(re.findall(r"(\w+) t traced\n", run_tool("nm", self.program))[0], 16)
        self.pmu = "intel_pt" if guest.board.is_x86 else "cs_etm"
        self.block_size = 64 if guest.board.is_x86 else 80
        copy = guest.check("grep -m1 -w perf_output_copy_aux /proc/kallsyms").split()[0]
        guest.install(self.program)
        guest.insmod(build_module(arch, "tests/boards/modules/trace_unit.c"),
                     f"address={self.address} copy_aux=0x{copy if can_sample else 0} {parameters}")
        guest.write("/tmp/mrec32", build_mrec("i386" if guest.board.is_x86 else "arm").read_bytes())
        guest.check("chmod +x /tmp/mrec32")

    def prepare(self, blocks: int, **others: int) -> None:
        values = {"number": 0, "written": 0, "burst": 4, "extra_flags": 0, "dynamic_id": 0,
                  "no_ring": 0, **others, "remaining": blocks}
        self.guest.check(";".join(f"echo {value} >{PARAMETERS}/{name}"
                                  for name, value in values.items()))

    def read(self, name: str) -> int:
        return int(self.guest.check(f"cat {PARAMETERS}/{name}"))

    def record(self, arguments: str, recorder: str = "mrec record",
               command: str = "traced") -> tuple[Path, str]:
        said = self.guest.check(
            f"rm -rf /tmp/t.data*; {recorder} -o /tmp/t.data {arguments} -- {command}")
        return self.guest.fetch("/tmp/t.data"), said

    def decode(self, path: Path, judge: str = PERF_6_1) -> list[int]:
        """The number of each whole block, from its branches."""
        numbers: list[int] = []
        bits: list[int] = []
        lines = perf("script", path, "--itrace=b", "-F", "ip,addr", judge=judge)
        for source, target in [*re.findall(r"(\w+) => +(\w+)", lines), ("0", "0")]:
            if int(source, 16) == self.address:
                bits[-1:] = [1]
            elif int(target, 16) == self.address and 0 < int(source, 16) - self.address < 12:
                bits.append(0)
            else:
                if len(bits) == ROUNDS:
                    numbers.append(int("".join(map(str, bits)), 2))
                bits = [0]
        return numbers
