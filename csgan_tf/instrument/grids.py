"""Measurements that are held as pictures: zero-filled k-space, a blurred photograph, a sinogram."""

import numpy as np

from csgan_tf.data.arrays.stored import StoredArray, StreamedArray
from csgan_tf.sensing.operator import Operator


def flattened(array: StoredArray, operator: Operator) -> StoredArray | None:
    """The array as [N, samples], if it is one of the operator's grids or a stack of them."""
    shape, channels = array.shape, operator.grid_channels or operator.image_shape[2]
    for size in operator.grid_sizes:
        for grid in [(*size, channels), size] if channels == 1 else [(*size, channels)]:
            if shape == grid:
                rows = operator.from_grids(array.values.reshape(1, *size, channels))
                return StoredArray.of(array.label, rows)
            # MATLAB users stack along the last axis.
            for axis in (
                axis for axis, rest in {0: shape[1:], -1: shape[:-1]}.items() if rest == grid
            ):
                return _stack(array, axis % len(shape), (*size, channels), operator)
    return None


def _stack(
    array: StoredArray, axis: int, grid: tuple[int, int, int], operator: Operator
) -> StoredArray:
    def rows(_: int, start: int, stop: int) -> np.ndarray:
        # One grid is read even for no rows, to learn their length and type.
        grids = array.take(np.arange(start, max(stop, start + 1)), axis)
        return operator.from_grids(grids.reshape(-1, *grid))[: stop - start]

    return StreamedArray(array.label, (array.shape[axis], rows(0, 0, 0).shape[1]), rows)
