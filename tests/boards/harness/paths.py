"""Where the checkout is, and what configs/debian/setup.sh left in the cache."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
CACHE = Path(os.environ.get("MREC_CACHE")
             or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mrec")


class NotSetUp(Exception):
    """The cache lacks something that a board needs."""


def cached(entry: str) -> Path:
    path = CACHE / entry
    if not path.exists():
        raise NotSetUp(f"{path} is missing: run configs/debian/setup.sh test")
    return path
