"""Any file comes back byte for byte, in the format that the docs specify."""

import hashlib
import os
import random
import re
import subprocess
from functools import reduce
from pathlib import Path

import pytest

from support.perf import samples
from support.recorder import run
from transfer import reference
from transfer.lines import (GROUP_DATA, GROUP_LINES, MARKER, as_log, format_line, packed_stream,
                            parity_mask, parse_line, payloads, receive, send)
from transfer.synthetic import capture, mutilate

VERSION_1 = Path(__file__).with_name("version-1.txt")
VERSION_1_SHA256 = "7ebd0dbc395020a88cde2895ef69164be8abd3615b09f740762ba7631e6b0938"


@pytest.fixture
def round_trip(mrec, host_mrec, tmp_path):
    def there_and_back(data):
        (tmp_path / "file").write_bytes(data)
        return receive(host_mrec, as_log(send(mrec, tmp_path / "file")))

    return there_and_back


@pytest.mark.parametrize("size", [0, 1, 7, 55, 56, 64, 4095, 4097, 65536, 200001])
def test_plain_files_come_back(round_trip, size):
    noise = random.Random(size).randbytes(size)
    for data in (noise, bytes(size), b"\xff" * size, (noise[:999] * 300)[:size],
                 b"PERFILE2" + noise):
        assert round_trip(data) == data


def test_files_that_end_around_a_group_come_back(mrec, host_mrec, tmp_path):
    noise, last_lines = random.Random(1).randbytes(60000), set()
    for size in range(59200, 59450, 19):
        (tmp_path / "file").write_bytes(noise[:size])
        lines = send(mrec, tmp_path / "file")
        last_lines.add(int(lines[-1].split()[5]))
        assert receive(host_mrec, as_log(lines[:1020] + lines[1030:])) == noise[:size]
    assert {GROUP_DATA - 1, GROUP_DATA, GROUP_LINES + 1} <= last_lines


def test_whole_cut_and_damaged_captures_come_back(round_trip):
    for seed in range(150):
        data = capture(seed, 150, pipe=seed % 3 == 0)
        data = mutilate(data, random.Random(seed)) if seed > 5 else data
        assert round_trip(data) == data, f"seed {seed}"


@pytest.mark.parametrize("options", [["-g"], ["--call-graph", "dwarf,512"]])
def test_perf_reads_its_own_capture_afterwards(round_trip, split, tmp_path, options):
    path = tmp_path / "perf.data"
    run("perf", "record", "-N", "--no-bpf-event", "-e", "cpu-clock:u", "-F", 499, *options,
        "-o", path, split, 0.3)
    (tmp_path / "back").write_bytes(round_trip(path.read_bytes()))
    assert (tmp_path / "back").read_bytes() == path.read_bytes()
    assert "sixty" in {sample.symbol for sample in samples(tmp_path / "back")}


def test_captures_are_packed_by_column(mrec, sent, tmp_path):
    (tmp_path / "disguised").write_bytes(b"x" + sent.data[1:])
    assert len(sent.lines) < 0.8 * len(send(mrec, tmp_path / "disguised"))


def test_lines_are_printable_and_never_a_reply(sent):
    assert [line for line in sent.lines if not re.fullmatch(rb"[ -~]{1,80}", line)
            or line.startswith((b"ok", b"error:", b"mrec: "))] == []


def test_the_text_is_as_specified(sent):
    transfer = int.from_bytes(hashlib.sha256(sent.data).digest()[:4], "little") % 2**26
    assert sent.lines[0].startswith(MARKER + b" 1 %07x begin 0/%d " % (transfer, len(sent.data)))
    for line in sent.lines:
        assert line.startswith(MARKER) or format_line(transfer, *parse_line(line)[1:]) == line
    numbers = {number: int.from_bytes(data, "big") for number, data in payloads(sent.lines).items()}
    for row in range(GROUP_LINES - GROUP_DATA):
        assert numbers[GROUP_DATA + 1 + row] == reduce(int.__xor__, (
            numbers[1 + index] for index in range(GROUP_DATA) if parity_mask(index) >> row & 1))


def test_the_packed_stream_is_as_specified(sent):
    assert reference.unpack(packed_stream(sent.lines)) == sent.data


def test_what_an_old_board_sends_stays_readable(host_mrec):
    data = receive(host_mrec, VERSION_1.read_bytes())
    assert hashlib.sha256(data).hexdigest() == VERSION_1_SHA256


def test_a_list_repeats_only_those_lines(mrec, sent):
    every = payloads(sent.lines)
    wanted = [7, *range(40, 46), *(number for number in every if number >= 1100)]
    assert payloads(send(mrec, sent.path, "7,40-45,1100-")) == {n: every[n] for n in wanted}


def test_the_file_may_follow_dash_i(mrec, sent):
    text = run(mrec, "send", "-i", sent.path, "3").stdout
    assert list(payloads(text.encode().splitlines())) == [3]


@pytest.mark.parametrize("wanted", ["", "0", "x", "5-3", "1,,2", "1,", "1;2", "1-2-3", "9" * 30])
def test_a_bad_list_is_refused(mrec, sent, wanted):
    done = run(mrec, "send", sent.path, wanted, check=False)
    assert (done.returncode, done.stdout) == (2, "") and "no list of lines" in done.stderr


def test_what_cannot_be_sent_is_refused_before_any_line(mrec, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    with open(tmp_path / "huge", "wb") as huge:
        huge.truncate((200 << 20) + 1)
    for path, words in [("absent", "No such file"), (".", "directory"), ("fifo", "send a copy"),
                        ("/proc/self/status", "send a copy"), ("huge", "200 MiB")]:
        done = run(mrec, "send", path, cwd=tmp_path, check=False)
        assert (done.returncode, done.stdout) == (1, "") and words in done.stderr


@pytest.mark.parametrize("new_size", [10, 2 << 20])
def test_a_file_that_changes_is_reported(mrec, host_mrec, background, tmp_path, new_size):
    path = tmp_path / "file"
    path.write_bytes(random.Random(1).randbytes(2 << 20))
    os.utime(path, (0, 0))
    sender = background(mrec, "send", path, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                        bufsize=0)
    begin = sender.stdout.readline()
    path.write_bytes(bytes(new_size))
    rest, complaint = sender.communicate()
    assert sender.returncode == 1 and b"changed while it was read" in complaint
    assert receive(host_mrec, begin + rest) is None
