"""Progress bars with the time left."""

import logging
import sys
from collections.abc import Iterable, Iterator

import numpy as np
from tqdm import tqdm


def bar(title: str, total: int, initial: int = 0, unit: str = "image") -> tqdm:
    """Shown where the package's notices are, and seldom redrawn in a log file."""
    interval = 0.2 if sys.stderr.isatty() else 15
    silent = not logging.getLogger("csgan_tf").isEnabledFor(logging.INFO)
    return tqdm(
        desc=title, total=total, initial=initial, unit=unit, mininterval=interval, disable=silent
    )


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
