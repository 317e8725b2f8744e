"""Runs the benchmarks, and prints their figures as one Markdown table."""

import importlib
import sys
import tempfile
from pathlib import Path


def main(names: list[str]) -> None:
    print("| Work | Measured: median (range) | Target |\n|---|---|---|")
    for name in names or sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py")):
        module = importlib.import_module(f"bench.{name}")
        if not hasattr(module, "figures"):
            continue
        with tempfile.TemporaryDirectory(prefix="mrec-bench-") as scratch:
            for figure in module.figures(Path(scratch)):
                print(f"| {figure.what} | {figure.measured} | {figure.target} |", flush=True)


main(sys.argv[1:])
