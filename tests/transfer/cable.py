"""A serial cable between two pseudo-terminals, which can spoil what the board says."""

import os
import select
import threading
import tty
from typing import Callable


class Cable:
    """`spoil(line)` gives what arrives in place of each line of a transfer."""

    def __init__(self) -> None:
        self._host, self.host_fd = os.openpty()
        self._board, self.board_fd = os.openpty()
        tty.setraw(self.host_fd)
        self.host_device, self.board_device = os.ttyname(self.host_fd), os.ttyname(self.board_fd)
        self.spoil: Callable[[bytes], bytes] = lambda line: line
        self.typed = b""
        self.lines = 0
        self._unfinished = b""
        self._is_closing = False
        self._relay = threading.Thread(target=self._run_relay, daemon=True)
        self._relay.start()

    def _from_board(self, data: bytes) -> bytes:
        *lines, self._unfinished = (self._unfinished + data).split(b"\n")
        result = b""
        for line in lines:
            is_data = len(line.strip()) == 80 and b" " not in line
            self.lines += is_data
            result += self.spoil(line + b"\n") if is_data else line + b"\n"
        if self._unfinished.endswith(b": "):  # a prompt
            result, self._unfinished = result + self._unfinished, b""
        return result

    def _run_relay(self) -> None:
        os.set_blocking(self._host, False)
        waiting = b""
        while not self._is_closing:
            readable, writable, _ = select.select([self._host] + [self._board] * (not waiting),
                                                  [self._host] * bool(waiting), [], 0.05)
            if writable:
                waiting = waiting[os.write(self._host, waiting):]
            if self._host in readable:
                data = os.read(self._host, 4096)
                self.typed += data
                os.write(self._board, data)
            if self._board in readable:
                waiting = self._from_board(os.read(self._board, 4096))

    def close(self) -> None:
        self._is_closing = True
        self._relay.join()
        for fd in (self._host, self.host_fd, self._board, self.board_fd):
            os.close(fd)
