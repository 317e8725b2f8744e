from pathlib import Path

from support.build import build_workload
from support.recorder import run


def seed(directory: Path) -> None:
    program = build_workload("calls", "-Wl,-z,noseparate-code,-z,norelro")
    for name, *options in (["wide", "--strip-debug"], ["stripped", "--strip-all"],
                           ["narrow", "--strip-debug", "-O", "elf32-little"],
                           ["debug", "--only-keep-debug"]):
        run("objcopy", *options, program, directory / name)
