"""`mrec why` on made-up schedules, in which the truth is known to the nanosecond."""

import pytest

from support.control_loop import begin
from support.scenes import build_root
from support.schedules import why


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    directory = tmp_path_factory.mktemp("root")
    return directory, build_root(directory)


@pytest.fixture
def schedule(root):
    return begin(root)


@pytest.fixture
def ask(mrec, root, tmp_path):
    def save_and_ask(schedule, *arguments):
        (tmp_path / "data").write_bytes(schedule.as_file())
        return why(mrec, tmp_path / "data", "--symfs", root[0], *arguments)
    return save_and_ask
