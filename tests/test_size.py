"""Each board's full build stays within 256 KiB."""

import re

import pytest

from boards.harness import build_mrec
from boards.harness.build import run_tool

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("arch", ["x86_64", "i386", "arm64", "arm"])
def test_a_board_build_is_static_and_small(arch):
    mrec = build_mrec(arch)
    assert mrec.stat().st_size <= 256 * 1024
    assert "no dynamic section" in run_tool("readelf", "-d", mrec)
    *modules, total = map(
        int, re.findall(r"(?m)^ *(\d+)  ", run_tool("make", f"O={mrec.parent}", "size")))
    assert len(modules) > 20 and sum(modules) == total == mrec.stat().st_size
