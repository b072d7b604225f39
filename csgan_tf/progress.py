"""Progress bars with the time left."""

import logging
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from tqdm import tqdm

# Work that ends within so many seconds shows no bar of its parts.
_PATIENCE = 2.0


def bar(title: str, total: int, initial: int = 0, unit: str = "image", **style: Any) -> tqdm:
    """Shown where the package's notices are, and seldom redrawn in a log file."""
    interval = 0.2 if sys.stderr.isatty() else 15
    silent = not logging.getLogger("csgan_tf").isEnabledFor(logging.INFO)
    style = {"mininterval": interval, "disable": silent} | style
    return tqdm(desc=title, total=total, initial=initial, unit=unit, **style)


def if_long[Part](title: str, total: int, parts: Iterable[Part], unit: str) -> Iterable[Part]:
    """Passes on the parts of one piece of work, under a bar that goes when they are done."""
    return bar(title, total, 0, unit, iterable=parts, delay=_PATIENCE, leave=False)


def counted[Chunk: (np.ndarray, dict[str, np.ndarray])](
    title: str, total: int, chunks: Iterable[Chunk]
) -> Iterator[Chunk]:
    """Passes chunks of rows on. The bar waits for the first, so that a refusal stands alone."""
    shown = None
    try:
        for chunk in chunks:
            if shown is None:
                shown = bar(title, total)
            shown.update(len(chunk["images"] if isinstance(chunk, dict) else chunk))
            yield chunk
    finally:
        if shown is not None:
            shown.close()
