"""From a user's measurements, in a file or an array, to a stream of results."""

import dataclasses
import functools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from csgan_tf.data.arrays.measurements import Rows, open_measurements, rows_from_array
from csgan_tf.errors import InputError
from csgan_tf.instrument.calibration import Calibration, fits_better_transposed
from csgan_tf.instrument.mosaic import Mosaic
from csgan_tf.sensing.operator import Operator
from csgan_tf.serving.recoverer import Arrays, Recoverer

Measurements = str | Path | np.ndarray


@dataclasses.dataclass(frozen=True)
class Reading:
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


class Stream(NamedTuple):
    length: int  # in images or pictures
    results: Iterator[Arrays]


def reconstruct_stream(
    recoverer: Recoverer, measurements: Measurements, reading: Reading
) -> Stream:
    """Reads, corrects and checks the measurements. Results come a chunk at a time."""
    file = open_corrected(recoverer.operator, measurements, reading, recoverer)
    calibration = None
    # A model that was never given statistics has no brightness to compare with.
    if (reading.check or reading.gain == "auto") and float(recoverer.endpoints.model.bright_rms):
        calibration = Calibration(file, recoverer)
        if reading.gain == "auto":
            calibration.set_gain_from_bright_rows()
        elif reading.check:
            calibration.check_gain()
        file = calibration.file
    noise_std = None if reading.noise_std is None else reading.noise_std / abs(file.gain)

    results: Iterator[Arrays]
    if reading.block_positions is None and file.grid is None:
        count = len(file)
        results = (recoverer.rows(y, noise_std) for y in file.chunks(recoverer.chunk_rows))
    else:
        if not recoverer.endpoints.model.config.blocks:
            raise InputError(
                f"{file.label} holds blocks of a picture, but the run senses whole images. "
                "Give one row an image, or train with --blocks."
            )
        mosaic = Mosaic(file, recoverer.operator.image_shape, reading.block_positions)
        count = mosaic.count
        results = _pictures(recoverer, mosaic, noise_std, reading.picture_shape)
    return Stream(count, calibration.checked(results) if calibration and reading.check else results)


def open_corrected(
    operator: Operator,
    measurements: Measurements,
    reading: Reading,
    recoverer: Recoverer | None = None,
) -> Rows:
    """The rows without their offset and, if it is a number, their gain."""
    judge = functools.partial(fits_better_transposed, recoverer) if recoverer else None
    rows = _open(operator, measurements, layout=reading.layout, prefers_transposed=judge)
    offset = reading.offset
    if isinstance(offset, str | Path) or np.ndim(offset):
        dark = _open(operator, offset)
        if len(dark) == dark.width:  # Only a square file's shape leaves its layout open.
            dark = _open(operator, offset, layout=reading.layout)
        offset = dark.read(np.arange(len(dark))).mean(axis=0)
    elif operator.is_complex:
        offset = np.repeat([np.real(offset), np.imag(offset)], rows.width // 2)
    gain = 1.0 if isinstance(reading.gain, str) else reading.gain
    return dataclasses.replace(rows, offset=offset, gain=gain)


def _open(operator: Operator, source: Measurements | float, **options: Any) -> Rows:
    sizes = operator.num_measurements, operator.is_complex
    if isinstance(source, str | Path):
        return open_measurements(str(source), *sizes, **options)
    return rows_from_array(source, *sizes, **options)


def _pictures(
    recoverer: Recoverer, mosaic: Mosaic, noise_std: float | None, shape: tuple[int, int] | None
) -> Iterator[Arrays]:
    height, width = shape or (None, None)
    for y in mosaic.pictures():
        yield {
            name: values[:, :height, :width]
            if name in ("images", "generated")
            else mosaic.in_file_order(values)
            for name, values in recoverer.pictures(y, noise_std).items()
        }
