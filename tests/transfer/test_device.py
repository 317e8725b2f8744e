"""`mrec recv --device`, with a shell at the other end of a bad cable."""

import fcntl
import os
import random
import re
import signal
import subprocess
import termios
import time

import pytest

from support.recorder import wait_until


@pytest.mark.parametrize("shell", [["sh", "-i"], ["bash", "--norc", "-i"]], ids=["sh", "bash"])
def test_a_shell_sends_a_file_of_any_name(cable, fetch, on_board, sent, tmp_path, shell):
    name = "-it's $(touch made) `touch made`; !! \\ *.data"
    (tmp_path / name).write_bytes(sent.data)
    on_board(*shell)
    os.write(cable.host_fd, b"touch made")  # typed, and never entered
    done = fetch("./" + name)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "out").read_bytes() == sent.data
    assert re.search(r"mrec: \d+% of [\d.]+ \w+, \d+:\d\d left", done.stderr)
    assert not (tmp_path / "made").exists()


def test_lost_lines_are_asked_for_again(cable, fetch, on_board, sent, tmp_path):
    cable.spoil = lambda line: b"" if 100 < cable.lines <= 300 else line
    on_board("sh", "-i")
    assert "200 lines are lost" in fetch(sent.path).stderr
    assert (tmp_path / "out").read_bytes() == sent.data
    assert b" 101-300;" in cable.typed and cable.lines < len(sent.lines) + 200


def test_a_cable_that_loses_a_third_still_delivers(cable, fetch, on_board, sent, tmp_path):
    chance = random.Random(1)
    cable.spoil = lambda line: line[chance.random() < 0.33:]
    on_board("sh", "-i")
    assert fetch(sent.path).stderr.count("asking again") >= 2
    assert (tmp_path / "out").read_bytes() == sent.data


def test_a_hopeless_cable_ends_and_the_next_call_goes_on(cable, fetch, on_board, sent, tmp_path):
    cable.spoil = lambda line: line if cable.lines <= 900 else b""
    on_board("sh", "-i")
    done = fetch(sent.path)
    assert done.returncode == 1 and "asking again does not help" in done.stderr
    assert os.listdir(tmp_path) == ["out.partial"]
    cable.spoil, cable.lines = lambda line: line, 0
    assert fetch(sent.path).returncode == 0
    assert (tmp_path / "out").read_bytes() == sent.data and os.listdir(tmp_path) == ["out"]
    assert cable.lines < len(sent.lines) - 900


def test_the_remains_of_another_file_do_no_harm(fetch, on_board, sent, tmp_path):
    (tmp_path / "out.partial").write_bytes(b"\n".join(sent.lines))
    (tmp_path / "other").write_bytes(random.Random(1).randbytes(9000))
    on_board("sh", "-i")
    assert fetch("other").returncode == 0
    assert (tmp_path / "out").read_bytes() == (tmp_path / "other").read_bytes()


def start_slow_transfer(host_mrec, cable, background, tmp_path):
    (tmp_path / "long").write_bytes(random.Random(1).randbytes(8 << 20))
    cable.spoil = lambda line: time.sleep(0.001) or line
    receiver = background(host_mrec, "recv", "--device", cable.host_device, "long", "-o", "first",
                          cwd=tmp_path, stderr=subprocess.PIPE,
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    assert b"left" in receiver.stderr.readline()
    return receiver


def test_an_interrupt_stops_the_board_too(host_mrec, cable, on_board, background, tmp_path):
    on_board("sh", "-i")
    receiver = start_slow_transfer(host_mrec, cable, background, tmp_path)
    receiver.send_signal(signal.SIGINT)
    assert receiver.wait(60) == 1
    wait_until(lambda: cable.typed.endswith(b"\x03"), "Ctrl+C")
    assert (tmp_path / "first.partial").exists() and not (tmp_path / "first").exists()


def test_an_abandoned_transfer_is_stopped_first(host_mrec, cable, fetch, on_board, background,
                                                sent, tmp_path):
    on_board("sh", "-i")
    receiver = start_slow_transfer(host_mrec, cable, background, tmp_path)
    receiver.kill()
    receiver.wait()
    assert fetch(sent.path).returncode == 0
    assert (tmp_path / "out").read_bytes() == sent.data
    assert cable.lines < 20000


def test_the_board_s_complaint_is_passed_on(fetch, on_board, tmp_path):
    on_board("sh", "-i")
    done = fetch("/absent")
    assert done.returncode == 1 and "the board says: mrec: cannot open /absent" in done.stderr
    assert os.listdir(tmp_path) == []


def test_nothing_is_typed_at_a_login_prompt(cable, fetch, on_board):
    on_board("sh", "-c", "while printf 'board login: '; read -r name; do :; done")
    done = fetch()
    assert done.returncode == 1 and "login prompt" in done.stderr
    assert cable.typed.count(b"\r") <= 2 and b"send" not in cable.typed


def test_silence_names_the_speed_and_the_line_is_left_as_found(cable, fetch):
    before = termios.tcgetattr(cable.host_fd)
    done = fetch("--baud", 57600)
    assert done.returncode == 1 and "at 57600 baud" in done.stderr
    assert termios.tcgetattr(cable.host_fd) == before
    assert b"\x03" not in cable.typed


def test_hardware_flow_control_is_off_meanwhile(cable, fetch, on_board, sent):
    settings, seen = termios.tcgetattr(cable.host_fd), []
    settings[2] |= termios.CRTSCTS
    termios.tcsetattr(cable.host_fd, termios.TCSANOW, settings)
    cable.spoil = lambda line: seen.append(termios.tcgetattr(cable.host_fd)[2]) or line
    on_board("sh", "-i")
    assert fetch(sent.path).returncode == 0
    assert not seen[0] & termios.CRTSCTS
    assert termios.tcgetattr(cable.host_fd) == settings


def test_refusals_come_before_any_typing(cable, fetch):
    assert "no standard speed" in fetch("--baud", 12345).stderr
    assert "cannot be typed safely" in fetch("a\nb").stderr
    fcntl.flock(cable.host_fd, fcntl.LOCK_EX)
    assert "close the terminal program" in fetch().stderr
    assert cable.typed == b""
