"""What looks at a whole file of y: its gain and offset, and whether it belongs to the run."""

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
from csgan_tf.instrument.units import DIMMEST, Units, find_units, prefers_columns, remaining_offset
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
_PROBE_ROWS, _PROBE_VALUES = 32, 2**17
_VERDICT_ROWS = 64
# Without a run, --gain=auto puts this share of the brightest rows' pixels under this level.
_WHITE_SHARE, _WHITE = 0.995, 0.9
_HEADROOM = 2.0
_OFFSET_ROUNDS = 3
_OVERRIDE = "--nocheck reconstructs it as it is."

Recover = Callable[..., Arrays]  # Of y and, if it is known, its noise.
Check = Callable[[Iterable[Arrays]], Iterator[Arrays]]


def calibrate(
    instrument: Instrument, file: Rows, recover: Recover, verdict: Verdict
) -> tuple[Rows, Check]:
    """The file at its final gain, and what its results are to pass through."""
    if not instrument.check and instrument.gain != "auto":
        return file, iter
    # Without training there is no brightness to compare with.
    if not verdict.bright:
        return _in_own_units(instrument, file, recover), iter
    calibration = Calibration(file, instrument.operator, recover, verdict)
    if instrument.gain == "auto":
        calibration.set_gain_from_bright_rows()
    else:
        calibration.check_gain()
    return calibration.file, calibration.checked if instrument.check else iter


def _in_own_units(instrument: Instrument, file: Rows, recover: Recover) -> Rows:
    """The file with whatever of its gain and offset was not told, and that y itself shows."""
    seeks_gain, seeks_offset = instrument.gain in (None, "auto"), instrument.offset is None
    if not seeks_gain and not seeks_offset:
        return file
    calibration = Calibration(file, instrument.operator, recover, Verdict())
    units = calibration.units(seeks_offset) if instrument.check else Units()
    if units is None and seeks_gain and instrument.noise_std is None:
        raise InputError(
            f"No gain and offset make {file.label} a picture under this operator: it is mostly "
            "noise, or comes from another matrix or order of patterns. Check --operator, or give "
            f"--noise_std or --gain; {_OVERRIDE}"
        )
    units = units or Units()
    if units.offset:
        file = dataclasses.replace(file, offset=units.offset * file.gain)
    if seeks_gain and units.sign < 0:
        file = dataclasses.replace(file, gain=-1.0)
        logger.info("y falls as the light rises, so the gain is negative. --gain sets another.")
    if units.doubt:
        calibration = Calibration(file, instrument.operator, recover, Verdict())
        file = calibration.with_offset_refined(units.doubt)
    if units.offset:
        logger.info(
            "y shows an offset of %.6g, which is taken off. --offset sets another.", file.offset
        )
    if instrument.gain != "auto" and not (seeks_gain and (units.is_dim or units.saturates)):
        return file
    calibration = Calibration(file, instrument.operator, recover, Verdict())
    if instrument.gain == "auto" or units.saturates or calibration.comes_out_black():
        calibration.set_gain_from_bright_rows()
    return calibration.file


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
        self.file = dataclasses.replace(self.file, gain=gain * self.file.gain)
        self._rms = self._rms / gain
        logger.info(
            "The gain is taken as %.4g, so brightness is only relative. --gain sets another.",
            self.file.gain,
        )

    def units(self, seeks_offset: bool) -> Units | None:
        """From rows of every brightness: where y is inverted, the largest are the darkest."""
        operator, order = self._operator, np.argsort(-self._rms)
        count = np.clip(_PROBE_VALUES // np.prod(operator.image_shape), 1, _PROBE_ROWS)
        y = self.file.read(order[np.unique(np.linspace(0, len(order) - 1, count).astype(int))])
        if not (scale := self._rms.max() / operator.noise_unit):
            return Units()
        explaining, entries = self._explained(y[0] / scale)
        if explaining is operator:
            return find_units(operator, y, seeks_offset)
        return find_units(explaining, scale * np.float64(entries), False)

    def comes_out_black(self) -> bool:
        """Points and thin lines are bright, though a smooth estimate of them is dim."""
        return bool(self._recover(self._brightest())["images"].max() < DIMMEST)

    def with_offset_refined(self, doubt: float) -> Rows:
        """The prior knows better than a spectrum does which part of y is picture."""
        if not (safe := _HEADROOM * self._smooth_white_level()) > 0:
            return self.file
        y, shift = self._brightest() / np.float32(safe), 0.0
        for _ in range(_OFFSET_ROUNDS):
            images = self._recover(y - shift, doubt / safe)["images"]
            shift += remaining_offset(self._operator, y - shift, images)
        offset = self.file.offset + shift * safe * self.file.gain
        return dataclasses.replace(self.file, offset=offset)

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

    def _explained(self, row: np.ndarray) -> tuple[Operator, tf.Tensor]:
        """The operator that really measured the row, and its y [1, m]."""
        y, departure = tf.constant(row[None], tf.float32), self._operator.departure
        return departure.explain(y) if departure and departure.shows_in(y) else (self._operator, y)

    def _white_level(self) -> float:
        """Nearly the largest pixel, from a reconstruction at a gain that clips nothing."""
        if not (safe := _HEADROOM * self._smooth_white_level()) > 0:
            return 0.0
        images = self._recover(self._brightest() / np.float32(safe))["images"]
        return safe * float(np.quantile(images, _WHITE_SHARE))

    def _smooth_white_level(self) -> float:
        """The same of an estimate that is linear in y, and so needs no gain but blunts peaks."""
        scale, images = bright_level(self._rms) / self._operator.noise_unit or 1.0, []
        for row in self._brightest():
            operator, y = self._explained(row / scale)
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
    y = tf.constant(rows.spread(_PROBE_ROWS))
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
        return prefers_columns(operator, square)
    misfits = []
    for rows in (square, square.T):
        rows = complex_rows.as_real(rows) if np.iscomplexobj(rows) else rows
        # The gain is not settled yet, so both readings are brought to the run's brightness.
        level = bright_level(row_levels(rows))
        probe = rows[:_PROBE_ROWS] * (verdict.bright / level if level else 1.0)
        misfits.append(np.median(recover(probe)["misfit"]))
    return bool(misfits[1] < 0.8 * misfits[0])
