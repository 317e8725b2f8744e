"""`make board`: connects this terminal to the UART of an emulated board that runs mrec."""

import os
import select
import sys
import termios
import tty
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterator

from boards.harness import BOARDS, ROOT, Board, Guest, GuestError, Job, build_program

QUIT = b"\x1d"
VERBS = "snapshot start stop status captures report send pin unpin delete mark help"
CONFIG = """\
directory = /host

[blackbox]
event      = cpu-clock
freq       = 499
call-graph = fp
before     = 5s
trigger    = kmsg "stall"
"""
WELCOME = """\
This is a shell on the UART of an emulated {arch} board. mrec holds the last five seconds.

  spin 2                     keep a CPU busy
  snapshot                   save them; short for `mrec ctl snapshot`, and `help` lists the rest
  echo stall >/dev/kmsg      or let a trigger do it (see /etc/mrec.conf)
  mrec doctor                what works on this board
  exit                       switch off; so does Ctrl+]

Captures appear on this machine in {captures}; read them with `perf report -i FILE`.
"""


@contextmanager
def raw_terminal() -> Iterator[None]:
    if not os.isatty(0):
        yield
        return
    saved = termios.tcgetattr(0)
    tty.setraw(0, termios.TCSANOW)
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, saved)


def relay(line: int, shell: Job) -> None:
    sources = [0, line]
    while True:
        ready = select.select(sources, [], [], 0.2)[0]
        if not ready and not shell.running():
            return
        if line in ready:
            said = os.read(line, 4096)
            if not said:
                return
            os.write(1, said)
        if 0 in ready:
            typed = os.read(0, 4096)
            if QUIT in typed:
                return
            if not typed:
                sources.remove(0)
            os.write(line, typed or b"\nexit\n")


def main(arch: str, directory: Path) -> None:
    kernel = next(board.kernel for board in BOARDS if board.arch == arch)
    aliases = "".join(f"alias {verb}='mrec ctl {verb}'\n" for verb in VERBS.split())
    board = Board(arch, kernel, files={"/etc/mrec.conf": CONFIG, "/etc/profile": aliases,
                                       "/etc/init.d/S00mrec": ROOT / "configs/init/S00mrec"})
    print(f"Building mrec for {arch}, and booting Linux {kernel}...", flush=True)
    with Guest(board, directory) as guest:
        guest.install(build_program(arch, "tests/boards/programs/spin.c"))
        guest.check("/etc/init.d/S00mrec start")
        guest.uart.expect("mrec: ready")
        shell = guest.login()
        print(f"mrec: ready\n\n{WELCOME.format(arch=arch, captures=guest.share)}")
        print("# ", end="", flush=True)
        # Reading the line fails once the board has switched itself off.
        with raw_terminal(), suppress(OSError):
            relay(guest.uart.child.fileno(), shell)
    print()


if __name__ == "__main__":
    try:
        main(sys.argv[1], Path(sys.argv[2]))
    except (GuestError, RuntimeError) as error:
        sys.exit(f"make board: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
