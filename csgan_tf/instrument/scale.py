"""Finding a file's gain, its sign and its offset: against a run's data, or from y alone."""

import dataclasses
import functools
import logging
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from csgan_tf.archives import Arrays
from csgan_tf.chunks import rows_per_chunk, spread_indices
from csgan_tf.data.arrays.measurements import Rows
from csgan_tf.errors import InputError
from csgan_tf.instrument.instrument import Instrument
from csgan_tf.instrument.likelihood import in_double, uneven
from csgan_tf.instrument.mistakes import OVERRIDE
from csgan_tf.instrument.units import Units, find_units, remaining_offset
from csgan_tf.instrument.verdict import DIMMEST, TOLERANCE, Verdict, expected_error
from csgan_tf.recovery.observation import UNKNOWN_NOISE, Observation
from csgan_tf.recovery.posterior import posterior_mean
from csgan_tf.sensing.brightness import bright_level, row_levels
from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.stationary import Stationary

logger = logging.getLogger(__name__)

# Bright rows this many times the run's, or under this share of it, point to a wrong gain.
_TOO_BRIGHT, _TOO_DIM = 3.0, 0.18
# Within this factor of the run's brightness, no other gain is tried.
_USUAL = 2**0.5
# Under this share of the run's brightness a file counts as dark, whatever pattern its rows have.
_FAINTEST, _LEAST_SHARED = 0.02, 0.2
_PROBE_ROWS, _PROBE_VALUES = 32, 2**17
# Without a run, --gain=auto puts this share of the brightest rows' pixels under this level.
_WHITE_SHARE, _WHITE = 0.995, 0.9
_HEADROOM = 2.0
_OFFSET_ROUNDS = 3

Recover = Callable[..., Arrays]  # Of y and, if it is known, its noise.


def find_scale(instrument: Instrument, file: Rows, recover: Recover, verdict: Verdict) -> Scale:
    """With whatever of the gain and offset was not told, and that y shows. Reports each choice."""
    given = Scale(file, instrument.operator, recover, verdict)
    if instrument.check and verdict.bright:
        found = _against_run(instrument, given)
    else:
        found = _from_y_alone(instrument, given) if instrument.check else given
        found = found.at_bright_rows() if instrument.gain == "auto" else found
    if offset := np.max(found.file.offset - file.offset):
        logger.info("y shows an offset of %.6g, which is taken off. --offset sets another.", offset)
    if found.file.gain != file.gain:
        meaning = "brightness is only relative" * (abs(found.file.gain) != 1)
        meaning += " and " * (bool(meaning) and found.file.gain < 0)
        meaning += "y falls as the light rises" * (found.file.gain < 0)
        logger.info(
            "The gain is taken as %.4g, so %s. --gain sets another.", found.file.gain, meaning
        )
    return found


def _from_y_alone(instrument: Instrument, scale: Scale) -> Scale:
    seeks_gain, seeks_offset = instrument.gain in (None, "auto"), instrument.offset is None
    if not seeks_gain and not seeks_offset:
        return scale
    units = scale.units(seeks_offset)
    if units is None and seeks_gain and instrument.noise_std is None:
        raise InputError(
            f"No gain and offset make {scale.file.label} a picture under this operator: it is "
            "mostly noise, or comes from another matrix or order of patterns. Check --operator, or "
            f"give --noise_std or --gain; {OVERRIDE}"
        )
    units = units or Units()
    scale = scale.in_units(units.offset, units.sign if seeks_gain else 1)
    if units.doubt:
        scale = scale.with_offset_refined(units.doubt)
    if instrument.gain is not None:
        return scale
    is_off = units.saturates or (units.is_dim and scale.comes_out_black())
    return scale.at_bright_rows() if is_off or (units.may_clip and not scale.fits()) else scale


def _against_run(instrument: Instrument, given: Scale) -> Scale:
    """The run's own verdict decides among the readings of the file that y suggests."""
    seeks_sign, seeks_offset = instrument.gain in (None, "auto"), instrument.offset is None
    units = (given.units(seeks_offset) if seeks_sign or seeks_offset else None) or Units()
    shifted = given.in_units(units.offset, 1.0)
    # The run's images may be too unlike photographs for `units` to see a sign.
    if seeks_sign and (units.sign < 0 or shifted.has_negative_level()):
        shifted = shifted.in_units(0.0, -1.0)

    readings = list(dict.fromkeys((given, shifted)))
    if instrument.gain == "auto":
        readings = [each.at_bright_rows() for each in readings]
    elif instrument.gain is None:
        readings = [each.at_likelier_gain() for each in readings]
    readings = [each for each in readings if not each.is_far_off()]
    if readings == [given]:
        return given
    if fitting := [each for each in readings if each.fits()]:
        return min(fitting, key=Scale.doubt)
    if instrument.gain == "auto":
        return min(readings, key=Scale.doubt)
    if given.is_far_off():
        raise InputError(
            f"{given.file.label} is {given.brightness:.3g} times as bright as the run's data, so "
            "its gain is probably off, or its matrix is another. Give the right --gain, and "
            f"--offset if it has a dark level; {OVERRIDE}"
        )
    return given


class Scale:
    """A file at one gain and offset."""

    def __init__(self, file: Rows, operator: Operator, recover: Recover, verdict: Verdict) -> None:
        self.file, self._operator, self._recover, self._verdict = file, operator, recover, verdict

    @functools.cached_property
    def rms(self) -> np.ndarray:
        """Of each row."""
        chunks = self.file.chunks(rows_per_chunk([self.file.width]))
        return np.concatenate([row_levels(y) for y in chunks])

    @functools.cached_property
    def brightness(self) -> float:
        """The file's bright rows over the run's."""
        return bright_level(self.rms) / self._verdict.bright

    def in_units(self, offset: float, gain: float) -> Scale:
        """With this much more taken off its present rows, and the rest divided by `gain`."""
        if not offset and gain == 1:
            return self
        offset = self.file.offset + offset * self.file.gain
        file = dataclasses.replace(self.file, offset=offset, gain=gain * self.file.gain)
        other = Scale(file, self._operator, self._recover, self._verdict)
        if np.array_equal(offset, self.file.offset):
            other.rms = self.rms / abs(gain)
        return other

    def at_bright_rows(self) -> Scale:
        gain = self.brightness if self._verdict.bright else self._white_level() / _WHITE
        if not gain > 0:
            raise InputError("--gain=auto found no light in the file. Give --gain a number.")
        return self.in_units(0.0, gain)

    def fits(self) -> bool:
        return self._invalid_share() < 0.5

    def at_likelier_gain(self) -> Scale:
        """That of the bright rows, if the present one is plainly wrong."""
        if 1 / _USUAL < self.brightness < _USUAL or self.is_dark():
            return self
        other = self.at_bright_rows()
        if self.is_far_off():
            return other
        if self.brightness > 1 and "std" in self._probed:
            # Unfamiliar scenes are often bright too, but are no clearer for being dimmed.
            is_usual = (
                other.doubt()
                < TOLERANCE * self._verdict.limits.validation_error * other.file.gain**2
            )
            is_clearer = TOLERANCE * other.doubt() < self.doubt()
            return other if is_clearer or (is_usual and not self.fits()) else self
        return other if self._invalid_share() > 0.25 + other._invalid_share() else self

    def doubt(self) -> float:
        """The squared error to expect of a middling row, in the units of the file."""
        if "std" not in self._probed:
            return float(np.mean(self._probed["misfit"] ** 2))
        return float(np.median(expected_error(self._probed["std"]))) * self.file.gain**2

    def has_negative_level(self) -> bool:
        return bool(np.sum(self._brightest() @ self._operator.glow) < 0)

    def comes_out_black(self) -> bool:
        """Points and thin lines are bright, though a smooth estimate of them is dim."""
        return bool(self._probed["images"].max() < DIMMEST)

    def is_far_off(self) -> bool:
        return self.brightness > _TOO_BRIGHT or (self.brightness < _TOO_DIM and not self.is_dark())

    def is_dark(self) -> bool:
        return self.brightness < _TOO_DIM and not self._holds_dim_images

    def units(self, seeks_offset: bool) -> Units | None:
        """From rows of every brightness: where y is inverted, the largest are the darkest."""
        operator, order = self._operator, np.argsort(-self.rms)
        count = np.clip(_PROBE_VALUES // np.prod(operator.image_shape), 1, _PROBE_ROWS)
        y = self.file.read(order[spread_indices(len(order), int(count))])
        if not (scale := self.rms.max() / operator.noise_unit):
            return Units()
        explaining, entries = self._explained(y[0] / scale)
        if explaining is operator:
            return find_units(operator, y, seeks_offset)
        return find_units(explaining, scale * in_double(entries), False)

    def with_offset_refined(self, doubt: float) -> Scale:
        """The prior knows better than a spectrum does which part of y is picture."""
        if not (safe := _HEADROOM * self._smooth_white_level()) > 0:
            return self
        y, shift = self._brightest() / np.float32(safe), 0.0
        for _ in range(_OFFSET_ROUNDS):
            images = self._recover(y - shift, doubt / safe)["images"]
            shift += remaining_offset(self._operator, y - shift, images)
        return self.in_units(shift * safe, 1.0)

    def _invalid_share(self) -> float:
        return float(np.mean(~self._probed["valid"]))

    @functools.cached_property
    def _probed(self) -> Arrays:
        return self._recover(self._brightest())

    @functools.cached_property
    def _holds_dim_images(self) -> bool:
        """Dark rows are noise however they are scaled. Images at a low gain come to fit."""
        if not self.brightness:
            return False
        if self.brightness > _FAINTEST and _share_a_pattern(self._operator, self._brightest()):
            return True
        return self.at_bright_rows().fits()

    def _brightest(self) -> np.ndarray:
        count = min(_PROBE_ROWS, 1 + len(self.rms) // 4, rows_per_chunk(self._operator.image_shape))
        return self.file.read(np.sort(np.argsort(self.rms)[-count:]))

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
        scale, images = bright_level(self.rms) / self._operator.noise_unit or 1.0, []
        for row in self._brightest():
            operator, y = self._explained(row / scale)
            observation = Observation.of(operator, y, UNKNOWN_NOISE, 0.01)
            shape = operator.image_shape
            images.append(posterior_mean(observation, tf.zeros([1, *shape]), Stationary(shape)))
        return scale * float(np.quantile(images, _WHITE_SHARE))


def _share_a_pattern(operator: Operator, rows: np.ndarray) -> bool:
    """Images do under any matrix, and noise does not. An even glow or dark level is no pattern."""
    rows = in_double(rows)
    rest = uneven(operator, rows)
    cosines = (rest @ rest.T)[np.triu_indices(len(rows), 1)] / np.square(rows).sum(axis=1).mean()
    chance = 5 / np.sqrt(max(1, cosines.size) * rows.shape[1])
    return bool(cosines.size and cosines.mean() > max(_LEAST_SHARED, chance))
