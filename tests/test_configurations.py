"""Every module is optional: each can be left out alone, and random choices build and record."""

import functools
import os
import random
import re
from pathlib import Path
from unittest import mock

import kconfiglib
import pytest

from boards.harness import ROOT
from boards.harness.build import run_tool
from support.build import NATIVE, OUTPUT
from support.perf import samples
from support.recorder import run

pytestmark = pytest.mark.slow


def optional_symbols(arch):
    """The modules that a user can choose for that architecture."""
    environment = {"srctree": str(ROOT), "MREC_NATIVE_ARCH": arch, "MREC_COMPILE_TEST": ""}
    with mock.patch.dict(os.environ, environment):
        kconfig = kconfiglib.Kconfig("Kconfig")
    switches = [symbol for symbol in kconfig.unique_defined_syms
                if symbol.orig_type == kconfiglib.BOOL and not symbol.choice
                and any(node.prompt for node in symbol.nodes)]
    for symbol in switches:
        symbol.set_value("y")
    return [symbol.name for symbol in switches if symbol.visibility]


def first_arch_of_each_symbol():
    arches = {}
    for arch in (NATIVE, "arm64", "x86_64", "arm", "i386"):
        for name in optional_symbols(arch):
            arches.setdefault(name, arch)
    return arches


@functools.cache
def identifiers(source):
    return set(re.findall(r"CONFIG\w+", (ROOT / source).read_text()))


class Tree:
    """One output directory for many configurations.

    Every object includes config.h, so make would compile them all each time. As the kernel's
    fixdep does, this keeps those whose sources mention no symbol that has changed.
    """

    def __init__(self, arch):
        self.arch = arch
        self.output = OUTPUT / f"configurations-{arch}"
        self.header = self.output / "generated/config.h"
        self.make(f"{arch}_defconfig", self.output / "generated/config.mk")

    def make(self, *targets):
        run_tool("make", "-j2", f"O={self.output}", "WERROR=1", "CFLAGS=-g0", *targets)

    def build(self, choices):
        before, age = self.definitions(), self.header.stat().st_mtime_ns
        (self.output / ".config").write_text(
            f"CONFIG_ARCH_{self.arch.upper()}=y\n"
            + "".join(f"CONFIG_{name}={'y' if on else 'n'}\n" for name, on in choices.items()))
        self.make(self.output / "generated/config.mk")
        self.drop_objects({name for name, _ in before.items() ^ self.definitions().items()})
        os.utime(self.header, ns=(age, age))
        self.make()
        return self.output / "mrec"

    def definitions(self):
        return dict(re.findall(r"#define (\w+) (.*)", self.header.read_text()))

    def drop_objects(self, changed):
        for rule in self.output.rglob("*.d"):
            sources = {Path(word) for word in rule.read_text().split()
                       if word.endswith((".c", ".h"))} - {self.header}
            if any(not (ROOT / source).exists() or identifiers(source) & changed
                   for source in sources):
                rule.with_suffix(".o").unlink(missing_ok=True)


tree = functools.cache(Tree)


@pytest.mark.parametrize("name, arch", first_arch_of_each_symbol().items())
def test_builds_with_one_symbol_off(name, arch):
    choices = dict.fromkeys(optional_symbols(arch), True)
    mrec = tree(arch).build({**choices, name: False})
    assert tree(arch).definitions()[f"CONFIG_{name}"] == "0", "another symbol selects it"
    if arch == NATIVE:
        assert "mrec" in run(mrec, "--help").stdout


@pytest.mark.parametrize("seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.soak)
                                               for seed in range(4, 60))])
def test_a_random_configuration_builds_and_records(seed, split, resident, tmp_path):
    dice = random.Random(seed)
    choices = {name: dice.random() < 0.5 for name in optional_symbols(NATIVE)}
    mrec = tree(NATIVE).build({**choices, "RECORD": True})
    run(mrec, "record", "-e", "cpu-clock", "-F", "999", "-o", tmp_path / "perf.data", split, 0.1)
    assert len(samples(tmp_path / "perf.data")) >= 30
