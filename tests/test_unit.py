"""Runs each TEST() of tests/unit/test_*.c under ASan and UBSan."""

import re

import pytest

from support.build import ROOT, build_unit
from support.recorder import run

CASES = [pytest.param(str(source.relative_to(ROOT)), name, id=f"{source.stem[5:]}.{name}")
         for source in sorted(ROOT.glob("tests/unit/test_*.c"))
         for name in re.findall(r"^TEST\((\w+)\)", source.read_text(), re.MULTILINE)]


@pytest.mark.parametrize("source, name", CASES)
def test_unit(source, name, tmp_path):
    done = run(build_unit(source), name, cwd=tmp_path, check=False)
    assert done.returncode == 0, done.stderr
