"""Fixtures for tests on this machine. tests/support/ has the helpers that go with them."""

import subprocess

import pytest

from support.build import build_defconfig, build_workload
from support.recorder import Recorder, Terminal


@pytest.fixture(scope="session")
def mrec():
    """The shipped binary: this machine's board defconfig."""
    return build_defconfig()


@pytest.fixture(scope="session")
def host_mrec():
    return build_defconfig("host")


@pytest.fixture(scope="session")
def tiny_mrec():
    return build_defconfig("tiny")


@pytest.fixture(scope="session")
def split():
    """`split SECONDS` spends 60%, 30% and 10% of that CPU time in three functions."""
    return build_workload("split")


@pytest.fixture
def resident(mrec, tmp_path):
    """resident(config) starts a Recorder, which ends with the test."""
    recorders = []

    def start(config, wrapper=(), binary=mrec):
        recorders.append(Recorder(binary, tmp_path, config, wrapper))
        return recorders[-1]

    yield start
    for recorder in recorders:
        recorder.kill()


@pytest.fixture
def terminal():
    line = Terminal()
    yield line
    line.close()


@pytest.fixture
def background():
    """background(*command) starts a process, which ends with the test."""
    processes = []

    def start(*command, **options):
        processes.append(subprocess.Popen([str(word) for word in command], **options))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()
