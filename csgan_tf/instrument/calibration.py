"""What looks at a whole file of measurements: `--gain=auto`, and whether it belongs to the run."""

import dataclasses
import logging
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import tensorflow as tf

from csgan_tf import complex_rows
from csgan_tf.archives import Arrays
from csgan_tf.chunks import rows_per_chunk
from csgan_tf.data.arrays.measurements import Rows
from csgan_tf.errors import InputError
from csgan_tf.instrument.instrument import Instrument
from csgan_tf.instrument.verdict import Verdict
from csgan_tf.recovery.observation import Observation
from csgan_tf.recovery.posterior import posterior_mean
from csgan_tf.sensing.brightness import bright_level, row_levels
from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.stationary import Stationary

logger = logging.getLogger(__name__)

# Bright rows this many times the run's, or under this share of it, point to a wrong gain.
_TOO_BRIGHT, _TOO_DIM = 3.0, 0.18
# Under this share of the run's brightness a file counts as dark, whatever pattern its rows have.
_FAINTEST, _LEAST_SHARED = 0.02, 0.2
# Noise at 10 dB leaves 0.3 of y unexplained.
_UNREACHABLE_SHARE = 0.5
_PROBE_ROWS = 32
_VERDICT_ROWS = 64
# Without a run, --gain=auto puts this share of the brightest rows' pixels under this level.
_WHITE_SHARE, _WHITE = 0.995, 0.9
_OVERRIDE = "--nocheck reconstructs it as it is."

Recover = Callable[[np.ndarray], Arrays]
Check = Callable[[Iterable[Arrays]], Iterator[Arrays]]


def calibrate(
    instrument: Instrument, file: Rows, recover: Recover, verdict: Verdict
) -> tuple[Rows, Check]:
    """The file at its final gain, and what its results are to pass through."""
    # Without training there is no brightness to compare with.
    checks = instrument.check and verdict.bright > 0
    if not checks and instrument.gain != "auto":
        return file, iter
    calibration = Calibration(file, instrument.operator, recover, verdict)
    if instrument.gain == "auto":
        calibration.set_gain_from_bright_rows()
    else:
        calibration.check_gain()
    return calibration.file, calibration.checked if checks else iter


class Calibration:
    """A file's brightness, set against the run's."""

    def __init__(self, file: Rows, operator: Operator, recover: Recover, verdict: Verdict) -> None:
        self.file, self._operator, self._recover, self._verdict = file, operator, recover, verdict
        chunks = file.chunks(rows_per_chunk([file.width]))
        self._rms = np.concatenate([row_levels(y) for y in chunks])

    @property
    def brightness(self) -> float:
        """The file's bright rows over the run's."""
        return bright_level(self._rms) / self._verdict.bright

    def set_gain_from_bright_rows(self) -> None:
        gain = self.brightness if self._verdict.bright else self._white_level() / _WHITE
        if not gain > 0:
            raise InputError("--gain=auto found no light in the file. Give --gain a number.")
        self.file, self._rms = dataclasses.replace(self.file, gain=gain), self._rms / gain
        logger.info("--gain=auto chose %.4g. Brightness is relative, not absolute.", gain)

    def check_gain(self) -> None:
        ratio = self.brightness
        if ratio > _TOO_BRIGHT or (0 < ratio < _TOO_DIM and self._holds_dim_images(ratio)):
            raise InputError(
                f"{self.file.label} is {ratio:.3g} times as bright as the run's data, so its "
                f"gain is probably off. Pass --gain=NUMBER or --gain=auto, and --offset if it has "
                f"a dark level; {_OVERRIDE}"
            )

    def checked(self, results: Iterable[Arrays]) -> Iterator[Arrays]:
        """Passes results on, and stops when most of the lit rows so far are not explained."""
        lit = self._rms >= max(self._verdict.typical, bright_level(self._rms)) / 2
        needed = min(_VERDICT_ROWS, int(lit.sum()))
        position = seen = failed = doubtful = 0
        for result in results:
            valid = result["valid"].ravel()
            here = lit[position : position + len(valid)]
            position += len(valid)
            seen, failed = seen + int(here.sum()), failed + int((here & ~valid).sum())
            doubtful += int(np.sum(~valid))
            if seen >= needed and failed > seen / 2:
                raise InputError(
                    f"The run cannot explain {self.file.label}: it probably comes from "
                    "another matrix (--operator), pixel order (--pixel_order in training) or dark "
                    f"level (--offset); {_OVERRIDE}"
                )
            yield result
        if doubtful:
            logger.warning(
                "The run does not explain %d of %d rows: they hold mostly noise, or come from "
                "another matrix or gain. `valid`, in a .npz output, marks them.",
                doubtful,
                position,
            )

    def _holds_dim_images(self, ratio: float) -> bool:
        """Dark rows are noise however they are scaled. Images at a low gain come to fit."""
        rows = self._brightest() / ratio
        if ratio > _FAINTEST and _share_a_pattern(self._operator, rows):
            return True
        return bool(self._recover(rows)["valid"].mean() > 0.5)

    def _brightest(self) -> np.ndarray:
        count = min(
            _PROBE_ROWS, 1 + len(self._rms) // 4, rows_per_chunk(self._operator.image_shape)
        )
        return self.file.read(np.sort(np.argsort(self._rms)[-count:]))

    def _white_level(self) -> float:
        """Nearly the largest pixel of a smooth estimate that is linear in y."""
        scale, images = bright_level(self._rms) / self._operator.noise_unit or 1.0, []
        for row in self._brightest():
            operator, y = self._operator, tf.constant(row[None] / np.float32(scale))
            if operator.departure and operator.departure.shows_in(y):
                operator, y = operator.departure.explain(y)
            observation, shape = Observation.of(operator, y, -1.0, 0.01), operator.image_shape
            images.append(posterior_mean(observation, tf.zeros([1, *shape]), Stationary(shape)))
        return scale * float(np.quantile(images, _WHITE_SHARE))


def _share_a_pattern(operator: Operator, rows: np.ndarray) -> bool:
    """Images do under any matrix, and noise does not. An even glow or dark level is no pattern."""
    glow = operator.forward(tf.ones([1, *operator.image_shape])).numpy()[0]
    even, _ = np.linalg.qr(np.stack([glow, np.ones_like(glow)], axis=1).astype(np.float64))
    rest = rows - rows @ even @ even.T
    cosines = (rest @ rest.T)[np.triu_indices(len(rows), 1)] / np.square(rows).sum(axis=1).mean()
    chance = 5 / np.sqrt(max(1, cosines.size) * rows.shape[1])
    return bool(cosines.size and cosines.mean() > max(_LEAST_SHARED, chance))


def check_trainable(operator: Operator, rows: Rows) -> None:
    """Refuses rows that no image in [0, 1] comes near, judged by projected gradient descent."""
    y = tf.constant(rows.read(np.unique(np.linspace(0, len(rows) - 1, _PROBE_ROWS).astype(int))))
    images, step = 0 * operator.adjoint(y), float(operator.gains.max()) ** -2
    for _ in range(50):
        images += step * operator.adjoint(y - operator.forward(images))
        images = tf.clip_by_value(images, 0.0, 1.0)
    if tf.norm(y - operator.forward(images)) > _UNREACHABLE_SHARE * tf.norm(y):
        raise InputError(
            f"No images in [0, 1] explain {rows.label} under this operator. Give its --gain "
            "and --offset, and check --operator."
        )


def fits_better_transposed(
    operator: Operator, recover: Recover, verdict: Verdict, square: np.ndarray
) -> bool:
    """Whether a square file's columns look much more like measurements than its rows."""
    if not verdict.bright:
        if operator.name == "matrix" and len(square) == np.prod(operator.image_shape):
            raise InputError(
                "y has the same square shape as the matrix, as it has beside a PSF or a k-space "
                "mask. For those, give --operator=convolution --psf=FILE or --operator=fourier "
                "--mask=FILE; for a matrix, give --layout=rows or columns."
            )
        return False
    misfits = []
    for rows in (square, square.T):
        rows = complex_rows.as_real(rows) if np.iscomplexobj(rows) else rows
        # The gain is not settled yet, so both readings are brought to the run's brightness.
        level = bright_level(row_levels(rows))
        probe = rows[:_PROBE_ROWS] * (verdict.bright / level if level else 1.0)
        misfits.append(np.median(recover(probe)["misfit"]))
    return bool(misfits[1] < 0.8 * misfits[0])
