from pathlib import Path

from boards.harness.paths import ROOT


def seed(directory: Path) -> None:
    for example in ROOT.glob("configs/examples/*.conf"):
        for encoding in ("utf-8", "utf-16"):
            (directory / f"{example.stem}.{encoding}").write_text(example.read_text(), encoding)
