"""Outputs that appear whole or not at all."""

import contextlib
import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

STAGING_PREFIX = ".partial-"


@contextlib.contextmanager
def staged(destination: str | Path, replacing: Sequence[Path] = ()) -> Iterator[Path]:
    """Yields a temporary path to fill with a file or folder, then moves it to `destination`.

    A file replaces an existing file. An existing folder is filled and never replaced, since it
    may be a mount point, the working directory, or shared with others. Its entries in `replacing`
    go only once the new ones are in.
    """
    destination = Path(destination).resolve()
    is_filled = destination.is_dir()
    home = destination if is_filled else destination.parent
    home.mkdir(parents=True, exist_ok=True)
    prefix = f"{STAGING_PREFIX}{zlib.crc32(os.fsencode(destination.name)):08x}-"
    for leftover in home.glob(f"{prefix}*"):  # Of a process that was killed while writing this.
        shutil.rmtree(leftover, ignore_errors=True)
    staging = Path(tempfile.mkdtemp(prefix=prefix, dir=home))
    try:
        # The name is kept because libraries choose a format by its suffix.
        path = staging / destination.name
        yield path
        flush(path)
        if is_filled and path.is_dir():
            discarded = Path(tempfile.mkdtemp(dir=staging))
            # Folders go first, so that a reader who finds a model's main file finds its parts too.
            entries = sorted(path.iterdir(), key=Path.is_file)
            _move_all(
                [(each, discarded / each.name) for each in replacing]
                + [(each, destination / each.name) for each in entries]
            )
        else:
            path.replace(destination)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def flush(path: Path) -> None:
    """Waits until a file is on the disk."""
    if path.is_file():
        with path.open("rb+") as file:
            os.fsync(file.fileno())


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    begun = []
    try:
        for source, target in moves:
            begun.append((source, target))
            source.replace(target)
    except BaseException:
        for source, target in reversed(begun):
            if not source.exists():
                target.replace(source)
        raise
