"""An emulated serial line, as a terminal on this machine."""

import os
import re
import select
import socket
import threading
import tty
from pathlib import Path

import pexpect
import pexpect.fdpexpect

TIMEOUT = 120.0


class GuestError(Exception):
    """A guest, or a command in it, did not do what was expected."""


class Uart:
    """A thread relays between QEMU and a pseudo-terminal, so a guest never waits for a reader."""

    def __init__(self, device: str, log: Path) -> None:
        self.device = device
        self.log = log
        self._socket, self.qemu_end = socket.socketpair()
        self._master, slave = os.openpty()
        tty.setraw(slave)
        self.path = os.ttyname(slave)
        self.child = pexpect.fdpexpect.fdspawn(slave, encoding="utf-8", codec_errors="replace",
                                               timeout=TIMEOUT, maxread=65536, use_poll=True)
        log.write_bytes(b"")
        self._relay = threading.Thread(target=self._run_relay, daemon=True)
        self._relay.start()

    @property
    def text(self) -> str:
        return self.log.read_text(errors="replace")

    def send(self, text: str) -> None:
        self.child.send(text)

    def expect(self, pattern: str, timeout: float = TIMEOUT) -> re.Match[str]:
        """Wait for a regular expression; `child.before` is then what came before it."""
        outcome = self.child.expect([re.compile(pattern), pexpect.TIMEOUT, pexpect.EOF], timeout)
        if outcome:
            why = "in time" if outcome == 1 else "before QEMU ended"
            raise GuestError(f"no {pattern!r} on {self.device} {why}, after:\n{self.text[-3000:]}")
        match: re.Match[str] = self.child.match
        return match

    def ask(self, line: str, timeout: float = TIMEOUT) -> str:
        """Type a verb on mrec's console; return all that follows its echo, up to ok or error."""
        self.send(line + "\r")
        self.expect(re.escape(line) + r"\r*\n", timeout)
        last = self.expect(r"(?m)^(ok\b|error:).*\n", timeout)
        return (str(self.child.before) + last.group()).replace("\r", "").strip()

    def close(self) -> None:
        """Call it once QEMU is gone."""
        self.qemu_end.close()
        self._relay.join()
        self._socket.close()
        self.child.close()

    def _run_relay(self) -> None:
        line, terminal = self._socket.fileno(), self._master
        waiting = {line: bytearray(), terminal: bytearray()}
        for descriptor in waiting:
            os.set_blocking(descriptor, False)
        with open(self.log, "ab", buffering=0) as log:
            try:
                while True:
                    readable, writable, _ = select.select(
                        list(waiting), [end for end in waiting if waiting[end]], [])
                    for end in writable:
                        del waiting[end][:os.write(end, waiting[end][:4096])]
                    if terminal in readable:
                        waiting[line] += os.read(terminal, 65536)
                    if line in readable:
                        data = os.read(line, 65536)
                        if not data:
                            break
                        log.write(data)
                        waiting[terminal] += data
            except ConnectionError:
                pass  # QEMU was killed with input unread
            finally:
                os.close(terminal)
