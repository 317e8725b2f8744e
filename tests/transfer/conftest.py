from types import SimpleNamespace

import pytest

from support.recorder import run
from transfer.cable import Cable
from transfer.lines import send
from transfer.synthetic import capture


@pytest.fixture(scope="session")
def sent(mrec, tmp_path_factory):
    """A file of two groups of lines: its `path`, its `data` and the `lines` of its transfer."""
    path = tmp_path_factory.mktemp("sent") / "capture.data"
    path.write_bytes(capture(1, 8000))
    lines = send(mrec, path)
    assert 1200 < len(lines) < 2100
    return SimpleNamespace(path=path, data=path.read_bytes(), lines=lines)


@pytest.fixture
def cable():
    line = Cable()
    yield line
    line.close()


@pytest.fixture
def fetch(host_mrec, cable, tmp_path):
    """fetch(ARGUMENTS...) runs `recv --device` on the cable, for the file `out`."""
    return lambda *arguments: run(host_mrec, "recv", "--device", cable.host_device, *arguments,
                                  "-o", "out", cwd=tmp_path, check=False)


@pytest.fixture
def on_board(mrec, cable, background, tmp_path):
    """on_board(COMMAND...) gives the board's end of the cable to a program, as getty would."""
    return lambda *command: background(
        "setsid", "--ctty", "env", "--default-signal", *command, cwd=tmp_path,
        stdin=cable.board_fd, stdout=cable.board_fd, stderr=cable.board_fd,
        env={"PATH": f"{mrec.parent}:/usr/bin:/bin", "HOME": str(tmp_path), "TERM": "xterm"})
