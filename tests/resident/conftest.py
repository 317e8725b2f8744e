"""Fixtures that several tests of the resident recorder share."""

import socket
import uuid

import pytest


@pytest.fixture
def marks(tmp_path):
    """The config's line, and a function that sends one."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as sender:
        yield f"marks = {tmp_path}/mark\n", lambda text: sender.sendto(text, f"{tmp_path}/mark")


@pytest.fixture
def renamed(tmp_path):
    """renamed(program) gives it a name that no other process on this machine has."""
    def link(program):
        path = tmp_path / uuid.uuid4().hex[:12]
        path.symlink_to(program)
        return path

    return link
