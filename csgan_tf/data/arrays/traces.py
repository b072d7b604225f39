"""What instruments save beside y or in place of it: a time axis, spare axes, repeated readings.

Each function gives its array back unchanged unless that is in the form which it undoes.
"""

import functools
from collections.abc import Callable, Collection

import numpy as np

from csgan_tf.chunks import in_chunks
from csgan_tf.data.arrays.cells import OVERLOAD
from csgan_tf.data.arrays.stored import StoredArray, StreamedArray
from csgan_tf.data.reading import notice, shape_text
from csgan_tf.errors import InputError

_PROBED_VALUES = 4096
# Fewer values than this may well be evenly spaced by chance.
_LEAST_AXIS = 8


def without_time_axis(array: StoredArray, lengths: Collection[int]) -> StoredArray:
    """Drops an outer column or a first row that only counts up. A y may have any of `lengths`."""
    shape = array.shape
    if len(shape) != 2 or min(shape) < 2 or (shape[0] == shape[1] and shape[0] in lengths):
        return array
    fits = any(side in lengths for side in shape)

    @functools.cache
    def lines(axis: int) -> np.ndarray:
        """The start of every column, or the first two rows."""
        rows = array.take(np.arange(min(shape[0], _PROBED_VALUES) if axis else 2))
        return rows.T if axis else rows

    for axis, index in (1, 0), (0, 0), (1, shape[1] - 1):
        size = shape[1 - axis]
        if size < (_LEAST_AXIS if fits else 3) or (fits and size not in lengths):
            continue
        line, neighbour = lines(axis)[index], lines(axis)[abs(index - 1)]
        if _is_axis(line, fits) and not _is_axis(neighbour, fits):
            notice(
                f"{array.label}: {'column' if axis else 'row'} {index + 1} runs steadily from "
                f"{line[0].real:g}, so it is taken for a time axis and left out.",
                leaves_out=True,
            )
            return StoredArray.of(array.label, np.delete(array.values, index, axis))
    return array


def _is_axis(values: np.ndarray, could_be_y: bool) -> bool:
    """Even steps, but for rounding and jitter. Where y cannot be meant, any rising times do."""
    values = np.real(values).astype(np.float64)
    span = abs(values[-1] - values[0])
    error = np.abs(values - np.linspace(values[0], values[-1], len(values))).max()
    return bool(error < span / 50 or (not could_be_y and (np.diff(values) > 0).all()))


def without_spare_axes(array: StoredArray, lengths: Collection[int]) -> StoredArray:
    """Drops axes of one entry that keep y from being the last axis, as in [N, m, 1]."""
    shape = array.shape
    kept = tuple(side for side in shape if side > 1)
    if len(shape) < 3 or shape[-1] in lengths or len(kept) in (0, len(shape)):
        return array
    if shape[0] == 1 or len(kept) == 1:
        return StoredArray.of(array.label, array.values.reshape(kept))
    return _mapped(array, 0, lambda rows: rows.reshape(len(rows), *kept[1:]))


def with_parts_joined(array: StoredArray, num_samples: int) -> StoredArray:
    """Makes complex values of real and imaginary parts that lie along the last axis."""
    shape = array.shape
    is_flat = num_samples == 1 or shape == (2 * num_samples, 2)
    if len(shape) < 2 or shape[-1] != 2 or is_flat or np.iscomplexobj(array):
        return array
    return _mapped(array, 0, lambda rows: rows[..., 0] + 1j * rows[..., 1])


def with_pairs_joined(array: StoredArray, length: int) -> StoredArray:
    """Interleaves readings of patterns and of their complements that lie side by side."""
    tail = array.shape[-2:]
    if length in tail or tail not in ((length // 2, 2), (2, length // 2)):
        return array

    def joined(values: np.ndarray) -> np.ndarray:
        pairs = values if tail[1] == 2 else values.swapaxes(-1, -2)
        return pairs.reshape(*values.shape[:-2], length)

    is_one = len(array.shape) == 2
    return (
        StoredArray.of(array.label, joined(array.values)) if is_one else _mapped(array, 0, joined)
    )


def averaged(array: StoredArray, length: int, count: int) -> StoredArray:
    """Rows of the mean of each `count` readings. One long trace may hold several images."""
    whole = length * count
    if array.size == max(array.shape, default=1) and array.size % whole == 0:
        array = StoredArray.of(array.label, array.values.reshape(-1, whole))
    shape = array.shape
    if shape[-1:] != (whole,) and shape[:-1] != (whole,):
        raise InputError(
            f"{array.label} has shape {shape_text(shape)}, but {length} patterns with "
            f"--samples_per_pattern={count} give {whole} readings an image. Mend the number, or "
            "cut off what was recorded before and after the patterns."
        )

    def means(rows: np.ndarray) -> np.ndarray:
        rows = np.where(np.abs(rows) < OVERLOAD, rows + np.float64(0), np.nan)
        return rows.reshape(*rows.shape[:-1], length, count).mean(axis=-1)

    return _mapped(array, 0 if shape[-1] == whole else 1, means)


def _mapped(
    array: StoredArray, axis: int, convert: Callable[[np.ndarray], np.ndarray]
) -> StoredArray:
    """The entries along `axis`, converted a chunk at a time so that a large file stays on disk."""
    count = array.shape[axis]

    def slab(along: int, start: int, stop: int) -> np.ndarray:
        indices = np.arange(count) if along else np.arange(start, stop)
        part = (slice(None),) * along + (slice(start, stop) if along else slice(None),)
        chunks = in_chunks(indices, [array.size // count]) or [indices]
        return np.concatenate([convert(array.take(chunk, axis))[part] for chunk in chunks])

    return StreamedArray(array.label, (count, *slab(0, 0, 0).shape[1:]), slab)
