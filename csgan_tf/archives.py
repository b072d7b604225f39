"""The files that the package writes for itself: plain arrays and JSON, whole or not at all."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from csgan_tf import atomic
from csgan_tf.errors import InputError

Arrays = dict[str, np.ndarray]


def write_arrays(path: str | Path, arrays: Mapping[str, Any]) -> None:
    # Given a name, NumPy would add its own suffix.
    with atomic.staged(path) as staging, staging.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def read_arrays(path: str | Path) -> Arrays:
    """Reads every array of an .npz, once its CRC is checked. Nothing in the file is executed."""
    with intact(path), Path(path).open("rb") as file, np.load(file, allow_pickle=False) as archive:
        # NumPy alone would trust a damaged shape, and stop reading before the CRC.
        if archive.zip.testzip() is not None or not archive.files:
            raise ValueError
        return dict(archive)


def write_json(path: Path, content: Any) -> None:
    with atomic.staged(path) as staging:
        staging.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    with intact(path):
        return json.loads(path.read_bytes())


@contextlib.contextmanager
def intact(path: str | Path) -> Iterator[None]:
    """Reports any failure to make sense of the file as damage."""
    try:
        yield
    except InputError, PermissionError, MemoryError:
        raise
    except Exception:  # Damaged headers make zipfile and NumPy raise errors of a dozen kinds.
        raise InputError(f"{path} is missing or damaged. Restore it from a copy.") from None
