"""`mrec report` and `mrec symbols`."""

import re
import shutil
from collections import Counter

import pytest

from support.build import build_workload
from support.perf import JUDGES, perf, samples
from support.perfdata import feature
from support.recorder import run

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


def test_kernel_symbols_travel(privileged, mrec, host_mrec, record, calls, tmp_path):
    path = record(*CLOCK, "--kallsyms", calls, "2000000").path
    carried = feature(path, 241).decode()
    assert "do_syscall_64\n" in carried or "el0_svc\n" in carried
    assert len(carried) < 50000
    assert "cached    the kernel" in run(host_mrec, "symbols", path,
                                         env={"HOME": str(tmp_path)}).stdout
    [cached] = tmp_path.glob(".debug/.build-id/*/*/kallsyms")
    # By address, since perf may choose any of a function's aliases.
    addresses = {line.split()[2]: line.split()[0] for line in open("/proc/kallsyms")}
    ours, theirs = ([[addresses.get(name, name) for name in each.stack]
                     for each in samples(path, f"--kallsyms={table}")]
                    for table in (cached, "/proc/kallsyms"))
    assert ours == theirs


@pytest.fixture
def stripped_capture(record, split, tmp_path):
    """Of a stripped program that this machine no longer has."""
    run("strip", "-o", tmp_path / "app", split)
    path = record("-e", "cpu-clock:u", "./app", "0.1").path
    (tmp_path / "sysroot").mkdir()
    (tmp_path / "app").rename(tmp_path / "stripped")
    assert "sixty" not in {each.symbol for each in samples(path)}
    return path


def fill_cache(host_mrec, path):
    return run(host_mrec, "symbols", path, "--sysroot", path.parent / "sysroot",
               env={"HOME": str(path.parent)}).stdout


@pytest.mark.parametrize("separate", [False, True], ids=["unstripped", "debug-file"])
def test_a_stripped_image_resolves_by_build_id(host_mrec, stripped_capture, split, tmp_path,
                                               separate):
    if separate:
        shutil.copy(tmp_path / "stripped", tmp_path / "sysroot")
        run("objcopy", "--only-keep-debug", split, tmp_path / "sysroot/any.debug")
    else:
        shutil.copy(split, tmp_path / "sysroot/elsewhere")
    assert f"cached    {tmp_path}/app\n" in fill_cache(host_mrec, stripped_capture)
    for judge in JUDGES:
        assert "sixty" in perf("report", stripped_capture, "--stdio", judge=judge)


def test_a_rebuilt_binary_is_refused(host_mrec, stripped_capture, tmp_path):
    place = tmp_path / "sysroot" / tmp_path.relative_to("/")
    place.mkdir(parents=True)
    shutil.copy(build_workload("split", "-O0"), place / "app")
    assert f"mismatch  {tmp_path}/app" in fill_cache(host_mrec, stripped_capture)
    assert "sixty" not in perf("report", stripped_capture, "--stdio")
