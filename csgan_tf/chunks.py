"""The one size in which long arrays are worked through, so that memory stays flat."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

CHUNK_VALUES = 2**21  # 8 MB of float32


def rows_per_chunk(row_shape: Sequence[int], values: int = CHUNK_VALUES) -> int:
    return max(1, values // max(1, math.prod(row_shape)))


def index_chunks(count: int, row_shape: Sequence[int]) -> Iterator[np.ndarray]:
    """The indices of `count` rows of this shape, a chunk at a time."""
    return index_batches(count, rows_per_chunk(row_shape))


def index_batches(count: int, size: int) -> Iterator[np.ndarray]:
    return (np.arange(start, min(start + size, count)) for start in range(0, count, size))


def spread_indices(count: int, most: int) -> np.ndarray:
    """At most so many of `count` indices, evenly from the first to the last."""
    return np.unique(np.linspace(0, count - 1, most).astype(int))


def in_chunks(rows: np.ndarray, row_shape: Sequence[int] | None = None) -> list[np.ndarray]:
    """Views of `rows`. `row_shape` is what a row will become, where that is larger than it is."""
    return in_batches(rows, rows_per_chunk(row_shape or rows.shape[1:]))


def in_batches(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]
