"""`mrec report`."""

import random
import re
from collections import Counter

import pytest

from support.made_up import LOST_SAMPLES, TEXT, MadeUp
from support.perf import samples
from support.recorder import run
from transfer.synthetic import words

CLOCK = ("-e", "cpu-clock", "-F", "999", "-g")


def screen(mrec, path):
    text = run(mrec, "report", path).stdout
    assert len(text.splitlines()) <= 23 and max(map(len, text.splitlines())) <= 80
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f]", text)
    return text


@pytest.mark.parametrize("recorder", ["mrec record", "mrec record --overwrite", "perf record -N"])
def test_the_split_and_its_stacks(mrec, split, tmp_path, recorder):
    path = tmp_path / "perf.data"
    run(*recorder.replace("mrec", str(mrec)).split(), *CLOCK, "-o", path, "--", split, "0.5")
    text = screen(mrec, path)
    shares = {name: int(share) for share, name in re.findall(r"(\d+)% (\w+)\n", text)}
    assert [shares[name] for name in ("sixty", "thirty", "ten")] == pytest.approx([60, 30, 10],
                                                                                  abs=6)
    assert re.search(r"Stack +\d+% in split: sixty < call_sixty < main", text)
    folded = Counter()
    for stack, count in re.findall(r"(.*) (\d+)\n",
                                   run(mrec, "report", "--folded", "-i", path).stdout):
        folded[stack.split(";")[-1]] += int(count)
    theirs = Counter(each.symbol for each in samples(path))
    assert folded.total() == theirs.total() and folded["thirty"] == theirs["thirty"]


def test_a_hostile_name_stays_text(mrec, record, split, tmp_path):
    (tmp_path / "a\x1b[2J;b").symlink_to(split)
    path = record(*CLOCK, "./a\x1b[2J;b", "0.1").path
    assert "a?[2J;b" in screen(mrec, path)
    assert "\na?[2J:b;" in "\n" + run(mrec, "report", "--folded", path).stdout


def test_a_cut_file_and_no_capture_at_all(mrec, record, split, tmp_path):
    path = record(*CLOCK, split, "0.3").path
    path.write_bytes(path.read_bytes()[:80000])
    assert "cut or damaged" in screen(mrec, path) and "split" in screen(mrec, path)
    done = run(mrec, "report", split, check=False)
    assert done.returncode == 1 and "perf.data" in done.stderr


@pytest.fixture
def capture():
    return MadeUp()


@pytest.fixture
def saved(capture, tmp_path):
    """saved() gives the path of the capture as it is now."""
    def save():
        (tmp_path / "made-up.data").write_bytes(capture.as_file())
        return tmp_path / "made-up.data"

    return save


def test_only_a_compressed_file_is_called_one(mrec, tmp_path):
    run("perf", "record", "-N", "--no-bpf-event", "-z", "-o", tmp_path / "packed", *CLOCK, "true")
    assert "read it with perf, or record without -z" in run(
        mrec, "report", tmp_path / "packed", check=False).stderr
    run("perf", "stat", "-e", "task-clock", "record", "-o", tmp_path / "counts", "true")
    assert "Samples  none" in screen(mrec, tmp_path / "counts")


@pytest.mark.parametrize("count", [10000, 30000])
def test_rings_written_newest_first(mrec, host_mrec, capture, saved, count):
    """As by `perf record --overwrite`, which also puts the names last."""
    for time in range(count, 0, -1):
        capture.sample(time, 7, 4096)
    capture.comm(7, "app")
    assert "100% app" in screen(host_mrec, saved())
    assert ("100% app" if count == 10000 else "records out of order") in screen(mrec, saved())


def test_what_a_bpf_filter_left_out_is_not_lost(mrec, capture, saved):
    capture.side_band(LOST_SAMPLES, words(5), misc=0)
    capture.side_band(LOST_SAMPLES, words(900), misc=1 << 15)
    assert "Lost     5 records" in screen(mrec, saved())


def test_samples_without_times_have_no_timeline(mrec, capture, saved):
    capture.sample(0, 7, 4096)
    capture.sample(0, 7, 4096)
    text = screen(mrec, saved())
    assert "Top" in text and "Timeline" not in text


def test_work_is_found_below_a_dispatcher_with_a_suffix(mrec, capture, saved):
    capture.sample(1, 7, *capture.kernel("net_rx_action", "handle_softirqs.constprop.0"))
    assert "Work     100% in softirq net_rx_action" in screen(mrec, saved())


def test_a_tracepoint_in_the_idle_task_counts(mrec, capture, saved):
    capture.hit(capture.tracepoint("irq", "softirq_entry", "int vec"), 1, 3)
    assert "100% swapper" in screen(mrec, saved())


def test_many_addresses_are_named_in_little_time(mrec, host_mrec, capture, saved):
    """More than the board's table holds at once. In quadratic time they would take minutes."""
    chance, expected = random.Random(1), Counter()
    capture.kernel(*(f"f{number}" for number in range(2000)))
    for time in range(1, 120001):
        offset = chance.randrange(2000 * 256)
        capture.sample(time, 7, TEXT + 256 + offset)
        expected[f":7;f{offset // 256}"] += 1
    path = saved()
    for program in (mrec, host_mrec):
        lines = run("prlimit", "--cpu=15", program, "report", "--folded", path).stdout.splitlines()
        assert sorted(lines) == sorted(f"{stack} {count}" for stack, count in expected.items())
