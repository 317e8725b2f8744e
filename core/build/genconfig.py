"""Turns .config into config.h, config.mk and the list of names that are configured out."""

import os
import re
import sys
from pathlib import Path

import kconfiglib


def provided_names(symbol: kconfiglib.Symbol) -> list[str]:
    help_text = "\n".join(node.help or "" for node in symbol.nodes)
    lines = re.findall(r"^Provides:(.*)$", help_text, re.MULTILINE)
    return [name for line in lines for name in line.split()]


def write_if_changed(path: Path, lines: list[str]) -> None:
    text = "".join(line + "\n" for line in lines)
    if not path.exists() or path.read_text() != text:
        path.write_text(text)


def main(output: Path) -> None:
    kconfig = kconfiglib.Kconfig("Kconfig")
    kconfig.load_config(os.environ["KCONFIG_CONFIG"])
    header, make, absent = [], [], []
    present = {name for symbol in kconfig.unique_defined_syms if symbol.str_value == "y"
               for name in provided_names(symbol)}
    for symbol in kconfig.unique_defined_syms:
        name, value = f"CONFIG_{symbol.name}", symbol.str_value
        make.append(f"{name} := {value}")
        if symbol.orig_type == kconfiglib.BOOL:
            header.append(f"#define {name} {int(value == 'y')}")
            if missing := [each for each in provided_names(symbol) if each not in present]:
                absent.append(f'"{symbol.name} {" ".join(missing)}\\0"')
        elif symbol.orig_type == kconfiglib.STRING:
            header.append(f'#define {name} "{value}"')
        else:
            header.append(f"#define {name} {value or 0}")
    header.append(f'#define CONFIGURED_OUT {" ".join(absent)} ""')
    output.mkdir(parents=True, exist_ok=True)
    write_if_changed(output / "config.h", header)
    (output / "config.mk").write_text("\n".join(make) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
