"""Outputs that appear whole or not at all."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

STAGING_PREFIX = ".partial-"


@contextlib.contextmanager
def staged(destination: str | Path) -> Iterator[Path]:
    """Yields a temporary path to fill with a file or folder, then renames it to `destination`.

    A file replaces an existing file. A folder replaces only an empty folder.
    """
    destination = Path(destination).resolve()
    destination.parent.mkdir(parents=True, exist_ok=True)
    staging = Path(tempfile.mkdtemp(prefix=STAGING_PREFIX, dir=destination.parent))
    try:
        # The name is kept because libraries choose a format by its suffix.
        path = staging / destination.name
        yield path
        if path.is_file():
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        path.replace(destination)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
