"""Runs each libFuzzer target of tests/fuzz/: briefly in CI, for FUZZ_SECONDS in `make fuzz`.

A target NAME.c starts from the files in tests/fuzz/NAME/, and from what the function
seed(directory) of tests/fuzz/NAME_seeds.py writes, where these exist.
"""

import importlib
import os
import shutil
import subprocess

import pytest

from support.build import ROOT, build_fuzzer

SECONDS = int(os.environ.get("FUZZ_SECONDS", "3"))


@pytest.mark.slow
@pytest.mark.parametrize("name", [path.stem for path in sorted(ROOT.glob("tests/fuzz/*.c"))])
def test_fuzz(name, tmp_path):
    corpus = tmp_path / "corpus"
    corpus.mkdir()
    if (ROOT / "tests/fuzz" / name).is_dir():
        shutil.copytree(ROOT / "tests/fuzz" / name, corpus, dirs_exist_ok=True)
    if (ROOT / f"tests/fuzz/{name}_seeds.py").exists():
        importlib.import_module(f"fuzz.{name}_seeds").seed(corpus)
    fixed_seed = [] if "FUZZ_SECONDS" in os.environ else ["-seed=1"]
    done = subprocess.run([build_fuzzer(f"tests/fuzz/{name}.c"), f"-max_total_time={SECONDS}",
                           "-timeout=60", "-close_fd_mask=3", *fixed_seed, corpus],
                          cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0 and "Done " in done.stderr, done.stderr[-6000:]
