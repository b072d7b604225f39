"""Measurement vectors from a file or an array, one row an image."""

import dataclasses
import hashlib
import math
from collections.abc import Callable, Iterator

import numpy as np

from csgan_tf import complex_rows
from csgan_tf.chunks import index_batches, index_chunks, spread_indices
from csgan_tf.config import LAYOUTS
from csgan_tf.data.arrays.cells import OVERLOAD
from csgan_tf.data.arrays.stored import Indices, StoredArray, select
from csgan_tf.data.reading import check_choice, notice, shape_text
from csgan_tf.errors import InputError


@dataclasses.dataclass(frozen=True, eq=False)
class Rows:
    """Rows of `width` real numbers. Complex ones are laid out by `complex_rows`.

    `grid` is (pictures, rows, columns) when the rows are the blocks of pictures, in that order.
    Rows are read as (stored value − `offset`) / `gain`.
    """

    label: str
    width: int
    grid: tuple[int, int, int] | None
    _take: Callable[[np.ndarray], np.ndarray]
    _indices: np.ndarray | range  # A range costs no memory, however long the file.
    offset: np.ndarray | float = 0.0
    gain: float = 1.0

    def __len__(self) -> int:
        return len(self._indices)

    def read(self, indices: Indices) -> np.ndarray:
        """float32 `[k, width]`."""
        chosen = self._select(indices)
        values = self._take(chosen)
        is_reading = np.abs(values) < OVERLOAD
        with np.errstate(over="ignore"):
            if self.gain != 1 or np.any(self.offset):
                # In float64, which keeps a small signal on a large dark level.
                values = (values.astype(np.float64) - self.offset) / self.gain
            values = np.ascontiguousarray(values, np.float32)
        if not (is_reading := is_reading & np.isfinite(values)).all():
            row, entry = np.argwhere(~is_reading)[0]
            raise InputError(
                f"{self.label} has NaN, infinity or a meter's overload mark in row {chosen[row]}, "
                f"entry {entry} (counting from 0). Remove or mend that row."
            )
        return values

    def spread(self, count: int) -> np.ndarray:
        """At most so many rows, from all over the file."""
        return self.read(spread_indices(len(self), count))

    def reordered(self, order: np.ndarray) -> Rows:
        """With the entries of each row, and of the offset, taken in this order."""
        offset = np.broadcast_to(self.offset, self.width)[order]
        return dataclasses.replace(
            self, _take=lambda rows: self._take(rows)[:, order], offset=offset
        )

    def with_values(self, rows: np.ndarray, entries: np.ndarray, values: np.ndarray) -> Rows:
        """With these values, as `read` gives them, in these places. `rows` is in rising order."""
        stored = values * self.gain + np.broadcast_to(self.offset, self.width)[entries]
        rows = self._select(rows)

        def take(chosen: np.ndarray) -> np.ndarray:
            taken = self._take(chosen).astype(np.float64)
            for at in np.flatnonzero(np.isin(chosen, rows)):
                here = slice(*np.searchsorted(rows, [chosen[at], chosen[at] + 1]))
                taken[at, entries[here]] = stored[here]
            return taken

        return dataclasses.replace(self, _take=take)

    def chunks(self, size: int) -> Iterator[np.ndarray]:
        return map(self.read, index_batches(len(self), size))

    def subset(self, indices: Indices) -> Rows:
        return dataclasses.replace(self, grid=None, _indices=self._select(indices))

    def fingerprint(self) -> str:
        """A hash of every value, the same in any format and layout."""
        digest = hashlib.sha256(str(self.width).encode())
        for indices in index_chunks(len(self), [self.width]):
            digest.update(self.read(indices).tobytes())
        return digest.hexdigest()[:32]

    def _select(self, indices: Indices) -> np.ndarray:
        if isinstance(self._indices, np.ndarray):
            return select(self._indices, indices)
        chosen = np.asarray(indices) if len(indices) else np.arange(0)
        if chosen.dtype == bool:
            return np.arange(len(self))[chosen]
        if ((chosen < -len(self)) | (chosen >= len(self))).any():
            raise IndexError(f"There are only {len(self)} rows.")
        return chosen % len(self)


def in_memory(values: np.typing.ArrayLike) -> StoredArray:
    try:
        values = np.asarray(values)
    except ValueError:
        raise InputError("The rows of y differ in length. Pass one array of N x m.") from None
    array = StoredArray.of("y", values)
    if not array.size:
        raise InputError(f"{array.label} is empty. Pass one row of measurements an image.")
    return array


def as_rows(
    array: StoredArray,
    num_measurements: int,
    is_complex: bool = False,
    layout: str = "auto",
    prefers_transposed: Callable[[np.ndarray], bool] | None = None,
) -> Rows:
    """The array's rows. A large .npy or HDF5 file stays on disk.

    Args:
        array: the measurements as they were saved.
        num_measurements: real numbers in a row, which is twice a complex operator's count.
        is_complex: whether the operator is complex.
        layout: whether an image is one of the file's `rows` or `columns`. `auto` goes by shape.
        prefers_transposed: given a square file as saved, whether its columns fit better.
    """
    check_choice("--layout", layout, LAYOUTS)
    if len(array.shape) < 2:
        # One measurement an image is the only case where a vector is many images.
        column = num_measurements == 1
        array = StoredArray.of(array.label, array.values.reshape((-1, 1) if column else (1, -1)))
        layout = "rows" if column else "auto"
    shape = array.shape
    holds_complex = np.iscomplexobj(array)
    parts = 2 if is_complex and holds_complex else 1
    axis = _image_axis(array, num_measurements // parts, layout, is_complex)
    length = shape[0] if axis else shape[-1]

    def take(indices: np.ndarray) -> np.ndarray:
        values = array.take(indices, axis) if len(shape) == 2 else _take_blocks(array, indices)
        if parts == 2:
            return complex_rows.as_real(values)
        if holds_complex and values.imag.any():
            raise InputError(
                f"{array.label} holds complex values, but the operator is real. "
                "For k-space give --operator=fourier --mask=FILE; or save real measurements."
            )
        return values.real

    grid = None if len(shape) == 2 else (math.prod(shape[:-3]), shape[-3], shape[-2])
    rows = Rows(array.label, length * parts, grid, take, range(array.size // length))
    take(np.arange(min(len(rows), 16)))  # So that the wrong kind of values is refused at once.
    if layout == "auto" and shape == (length, length) and length > 1 and prefers_transposed:
        square = rows.read(np.arange(length))  # Also names a row with NaN.
        if prefers_transposed(array.values if parts == 2 else square):
            raise InputError(
                f"{array.label} is square, and fits better with one image a column. "
                "Pass --layout=columns to read it so, or --layout=rows to insist."
            )
    return rows


def _image_axis(array: StoredArray, length: int, layout: str, is_complex: bool) -> int:
    """0 if images lie along the leading axes, or 1 if each is a column of `length` values."""
    shape = array.shape
    lengths = {0: shape[-1]} if layout != "columns" and len(shape) <= 4 else {}
    if layout != "rows" and len(shape) == 2:
        lengths[1] = shape[0]
    if layout == "auto" and length > 1 and array.size > 1:  # A lone vector is one image.
        lengths = {axis: found for axis, found in lengths.items() if found > 1}
    exact = [axis for axis, found in lengths.items() if found == length]
    if not exact:
        kind = " (complex values count as two real ones)" if is_complex else ""
        times = [side // length for side in shape if side > length and side % length == 0]
        trace = (
            f" If it has {times[0]} readings a pattern, pass --samples_per_pattern={times[0]}."
            if times
            else ""
        )
        raise InputError(
            f"{array.label} has shape {shape_text(shape)}, but the operator gives {length} "
            f"measurements an image{kind}. Give --measurements a file from this operator, with one "
            f"{'column' if layout == 'columns' else 'row'} an image and no other values"
            f"{'' if layout == 'auto' else ', or change --layout'}.{trace}"
        )
    axis = exact[0]
    if axis and layout == "auto" and shape[1] > 1:
        notice(f"{array.label} is {shape_text(shape)}, so each column is read as one image.")
    return axis


def _take_blocks(array: StoredArray, indices: np.ndarray) -> np.ndarray:
    """Rows of an array with several leading axes, holding one slice of the first at a time."""
    outer, inner = np.divmod(indices, math.prod(array.shape[1:-1]))
    values = np.empty((len(indices), array.shape[-1]), array.dtype)
    for index in np.unique(outer):
        here = outer == index
        values[here] = array.take(np.array([index])).reshape(-1, array.shape[-1])[inner[here]]
    return values
