"""An operator with its gain, offset and noise, and the reading of a user's y through them."""

import dataclasses
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

from csgan_tf import complex_rows
from csgan_tf.data.arrays.files import open_array
from csgan_tf.data.arrays.measurements import Rows, as_rows, in_memory
from csgan_tf.data.arrays.stored import StoredArray
from csgan_tf.errors import InputError
from csgan_tf.instrument.grids import flattened
from csgan_tf.sensing.operator import Operator

Measurements = str | Path | np.ndarray


@dataclasses.dataclass(frozen=True)
class Instrument:
    """How measurements were taken and saved: y = gain · A x + offset + noise.

    Attributes:
        noise_std: in the units of y. Without it, the default method judges each row for itself.
        gain: a number, or "auto" to take one for the whole file from its bright rows.
        offset: a number, or dark frames (a file or an array), which are averaged.
        layout: whether an image is one of the file's "rows" or "columns".
        block_positions: a row and a column for each block, to assemble them into one picture.
        picture_shape: (height, width) to crop assembled pictures to.
        check: whether to refuse measurements that plainly do not belong to the run.
    """

    operator: Operator
    noise_std: float | None = None
    gain: float | str = 1.0
    offset: float | Measurements = 0.0
    layout: str = "auto"
    block_positions: str | np.ndarray | None = None
    picture_shape: tuple[int, int] | None = None
    check: bool = True

    def __post_init__(self) -> None:
        if self.noise_std is not None and not 0 <= self.noise_std < math.inf:
            raise InputError(f"--noise_std={self.noise_std} is out of range; use 0 or more.")
        gain = self.gain
        if gain != "auto" and (isinstance(gain, str) or not 0 < abs(gain) < math.inf):
            raise InputError(f"--gain={gain} cannot be used; give a number other than 0, or auto.")
        if isinstance(self.offset, float) and not math.isfinite(self.offset):
            raise InputError(f"--offset={self.offset} cannot be used; give a number or a file.")

    def read(
        self,
        measurements: Measurements,
        prefers_transposed: Callable[[np.ndarray], bool] | None = None,
    ) -> Rows:
        """The rows without their offset and, if it is a number, their gain."""
        rows, offset = self._rows(measurements, self.layout, prefers_transposed), self.offset
        if isinstance(offset, str | Path) or np.ndim(offset):
            dark = self._rows(offset, "auto")
            if len(dark) == dark.width:  # Only a square file's shape leaves its layout open.
                dark = self._rows(offset, self.layout)
            offset = dark.read(np.arange(len(dark))).mean(axis=0)
        elif self.operator.is_complex:
            offset = complex_rows.as_real(np.full(self.operator.num_samples, offset))
        gain = 1.0 if isinstance(self.gain, str) else self.gain
        return dataclasses.replace(rows, offset=offset, gain=gain)

    def _rows(
        self, source: Measurements | float, layout: str, judge: Callable | None = None
    ) -> Rows:
        array = stored(source)
        if (flat := flattened(array, self.operator)) is not None:
            array, layout = flat, "rows"
        return as_rows(
            array, self.operator.num_measurements, self.operator.is_complex, layout, judge
        )


def stored(source: Measurements | float) -> StoredArray:
    return open_array(str(source)) if isinstance(source, str | Path) else in_memory(source)
