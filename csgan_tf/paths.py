"""Paths as users type them."""

from pathlib import Path


def expanded(path: str | Path) -> str:
    """With a leading ~/ as the home folder. A shell leaves that alone after the = of a flag."""
    return str(Path(path).expanduser()) if str(path).startswith("~/") else str(path)
