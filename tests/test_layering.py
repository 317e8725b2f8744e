"""Core names no module, and a module reaches the rest of mrec only through core/api/."""

import re
from collections import defaultdict

from support.build import ROOT, build_defconfig
from support.recorder import run

MODULE_TREES = ("drivers", "arch")


def sources(tree):
    return sorted((ROOT / tree).rglob("*.[ch]"))


def includes(path):
    return re.findall(r'^#include "(.*)"', path.read_text(), re.MULTILINE)


def home(path, top=ROOT):
    """drivers/console, arch/x86, or core."""
    parts = path.relative_to(top).parts
    return "core" if parts[0] == "core" else "/".join(parts[:2])


def test_core_includes_only_core():
    assert sources("core")
    assert [(path.name, name) for path in sources("core") for name in includes(path)
            if not name.startswith("core/")] == []


def test_core_tests_no_symbol_of_a_module():
    symbols = {symbol for tree in MODULE_TREES for path in (ROOT / tree).glob("*/**/Kconfig")
               for symbol in re.findall(r"^(?:menu)?config (\w+)", path.read_text(), re.MULTILINE)}
    assert symbols
    assert [(path.name, symbol) for path in sources("core")
            for symbol in re.findall(r"\bCONFIG_(\w+)", path.read_text())
            if symbol in symbols] == []


def test_modules_include_only_the_api_and_their_own_headers():
    assert [(str(path), name) for tree in MODULE_TREES for path in sources(tree)
            for name in includes(path)
            if not name.startswith(("core/api/", home(path) + "/"))] == []


def test_only_names_in_the_api_cross_between_modules():
    output = build_defconfig().parent
    objects = [path for path in output.rglob("*.o")
               if f"LOAD {path}\n" in (output / "mrec.map").read_text()]
    defined_in, used_by = {}, defaultdict(set)
    for line in run("nm", "-A", "-g", "-P", *objects).stdout.splitlines():
        path, name, kind = line.split()[:3]
        place = home(output / path.rstrip(":"), output)
        if kind in "Uwv":
            used_by[name].add(place)
        else:
            defined_in[name] = place
    api = set(re.findall(r"\w+", " ".join(path.read_text() for path in sources("core/api"))))
    crossing = {name: users - {defined_in[name]} for name, users in used_by.items()
                if name in defined_in and users - {defined_in[name]}}
    assert crossing
    assert [name for name, users in crossing.items() if "core" in users or name not in api] == []
