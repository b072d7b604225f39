"""An operator with its gain, offset and noise, and the reading of a user's y through them."""

import dataclasses
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

from csgan_tf import complex_rows
from csgan_tf.data.arrays import traces
from csgan_tf.data.arrays.files import open_array
from csgan_tf.data.arrays.measurements import Rows, as_rows, in_memory
from csgan_tf.data.arrays.stored import StoredArray
from csgan_tf.errors import InputError
from csgan_tf.instrument.grids import flattened
from csgan_tf.instrument.pairs import in_pair_order
from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.pairs import has_pairs

Measurements = str | Path | np.ndarray


@dataclasses.dataclass(frozen=True)
class Instrument:
    """How measurements were taken and saved: y = gain · A x + offset + noise.

    Attributes:
        noise_std: in the units of y. Without it, the default method judges each row for itself.
        gain: a number, or "auto" to take one for the whole file from its bright rows.
        offset: a number, or dark frames (a file or an array), which are averaged. Unset, gain and
            offset are 1 and 0, except where y shows otherwise.
        samples_per_pattern: how many readings in a row belong to each pattern.
        layout: whether an image is one of the file's "rows" or "columns".
        block_positions: a row and a column for each block, to assemble them into one picture.
        picture_shape: (height, width) to crop assembled pictures to.
        check: whether to look at the whole file, for its units, its noise and its mistakes.
    """

    operator: Operator
    noise_std: float | None = None
    gain: float | str | None = None
    offset: float | Measurements | None = None
    samples_per_pattern: int = 1
    layout: str = "auto"
    block_positions: str | np.ndarray | None = None
    picture_shape: tuple[int, int] | None = None
    check: bool = True

    def __post_init__(self) -> None:
        if self.noise_std is not None and not 0 <= self.noise_std < math.inf:
            raise InputError(f"--noise_std={self.noise_std} is out of range; use 0 or more.")
        gain = 1.0 if self.gain is None else self.gain
        if gain != "auto" and (isinstance(gain, str) or not 0 < abs(gain) < math.inf):
            raise InputError(f"--gain={gain} cannot be used; give a number other than 0, or auto.")
        if isinstance(self.offset, float) and not math.isfinite(self.offset):
            raise InputError(f"--offset={self.offset} cannot be used; give a number or a file.")
        if self.samples_per_pattern < 1:
            raise InputError(
                f"--samples_per_pattern={self.samples_per_pattern} is out of range; use 1 or more."
            )

    def read(
        self,
        measurements: Measurements,
        prefers_transposed: Callable[[np.ndarray], bool] | None = None,
    ) -> Rows:
        """The rows without their offset and, if it is a number, their gain."""
        operator, offset = self.operator, 0.0 if self.offset is None else self.offset
        array = stored(measurements)
        rows = self._rows(array, self.layout, prefers_transposed)
        if isinstance(offset, str | Path) or np.ndim(offset):
            frames = stored(offset)
            _check_one_scale(array, frames)
            # A dark picture may have no count above 1, and is still on the scale of y.
            offset = self._dark_level(frames) / max(1, frames.stretch / array.stretch)
        elif array.white and np.abs(offset) >= 1:
            raise InputError(
                f"{array.label} is a picture, which is read with white as 1. For a dark level of "
                f"{offset:g} counts, give --offset={offset / array.white:.6g}."
            )
        elif operator.is_complex:
            offset = complex_rows.as_real(np.full(operator.num_samples, offset))
        gain = 1.0 if self.gain is None or isinstance(self.gain, str) else self.gain
        rows = dataclasses.replace(rows, offset=offset, gain=gain)
        return in_pair_order(rows, operator) if has_pairs(operator) else rows

    def _dark_level(self, frames: StoredArray) -> np.ndarray:
        is_averaged = frames.shape[-1:] == (self.operator.num_samples,)
        reader = dataclasses.replace(self, samples_per_pattern=1) if is_averaged else self
        dark = reader._rows(frames, "auto")
        if len(dark) == dark.width:  # Only a square file's shape leaves its layout open.
            dark = reader._rows(frames, self.layout)
        # In groups, since a longer float32 sum of 16-bit counts would lose some of them.
        means, counts = zip(*((y.mean(axis=0), len(y)) for y in dark.chunks(256)), strict=True)
        return np.average(means, axis=0, weights=counts)

    def _rows(self, array: StoredArray, layout: str, judge: Callable | None = None) -> Rows:
        operator, count = self.operator, self.samples_per_pattern
        sizes = operator.num_measurements, operator.is_complex
        lengths = {count * operator.num_samples, count * operator.num_measurements}
        if flattened(array, operator) is None:
            # Where y is a picture, a row that rises evenly is one of a ramp.
            is_pictures = operator.grid_sizes and not operator.is_complex
            if not (is_pictures and array.shape[-1:] == (operator.num_samples,)):
                array = traces.without_time_axis(array, lengths)
            array = traces.without_spare_axes(array, lengths)
        if operator.is_complex:
            array = traces.with_parts_joined(array, count * operator.num_samples)
        if (flat := flattened(array, operator)) is not None:
            return as_rows(flat, *sizes, "rows")
        if has_pairs(operator):
            array = traces.with_pairs_joined(array, operator.num_measurements)
        if count > 1:
            is_complex = np.iscomplexobj(array)
            length = operator.num_samples if is_complex else operator.num_measurements
            array, layout = traces.averaged(array, length, count), "rows"
        return as_rows(array, *sizes, layout, judge)


def _check_one_scale(y: StoredArray, dark: StoredArray) -> None:
    if (y.white is None) != (dark.white is None):
        picture, other = (y, dark) if y.white else (dark, y)
        raise InputError(
            f"{picture.label} is a picture, which is read with {picture.white} counts as 1, but "
            f"{other.label} is read as it is. Save y and its dark frames in the same format."
        )


def stored(source: Measurements | float) -> StoredArray:
    return open_array(str(source)) if isinstance(source, str | Path) else in_memory(source)
