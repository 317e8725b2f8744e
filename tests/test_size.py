"""The size of each board's full build and of `tiny`, and that `make size` is true."""

import re

import pytest

from boards.harness.build import locked, run_tool
from support.build import build_defconfig

pytestmark = pytest.mark.slow
CEILINGS = {"x86_64": 384, "i386": 384, "arm64": 384, "arm": 384, "tiny": 144}  # KiB
# With every module, these miss their ceiling. They must at least grow no further.
MISSES = {"x86_64": 453, "i386": 471, "arm64": 473}  # KiB


def bytes_of_code_and_data(mrec):
    sections = re.findall(r"PROGBITS +\w+ \w+ (\w+) \w+ +\w*A", run_tool("readelf", "-SW", mrec))
    return sum(int(size, 16) for size in sections)


@pytest.mark.parametrize("defconfig", [
    pytest.param(name, marks=pytest.mark.xfail(
        name in MISSES, reason="too large with every module: see docs/performance.md", strict=True))
    for name in CEILINGS])
def test_a_build_is_within_its_ceiling(defconfig):
    assert build_defconfig(defconfig).stat().st_size <= CEILINGS[defconfig] * 1024


@pytest.mark.parametrize("defconfig", MISSES)
def test_a_build_that_misses_its_ceiling_grows_no_further(defconfig):
    assert build_defconfig(defconfig).stat().st_size <= MISSES[defconfig] * 1024


@pytest.mark.parametrize("defconfig", CEILINGS)
def test_a_build_is_static(defconfig):
    assert "no dynamic section" in run_tool("readelf", "-d", build_defconfig(defconfig))


@pytest.mark.parametrize("defconfig", CEILINGS)
def test_the_modules_sizes_add_up_to_the_sections_of_the_binary(defconfig):
    mrec = build_defconfig(defconfig)
    with locked(mrec.parent):
        table = run_tool("make", f"O={mrec.parent}", "WERROR=1", "size")
    modules = re.findall(r"(?m)^ *(\d+)  (?:C library|(?:core|arch|drivers)\S*)$", table)
    # The table is of the link without link-time optimisation, where there are two.
    mrec = next(mrec.parent.glob("mrec.plain"), mrec)
    # Alignment, most of it in the C library, and the linker's own tables belong to no module.
    assert 0 <= bytes_of_code_and_data(mrec) - sum(map(int, modules)) < 3072, table
