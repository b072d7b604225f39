"""What y says of its own offset, sign and scale.

x is taken to be an even level plus a texture with the spectrum of photographs. The level and the
offset then follow by generalised least squares, and the rest from how bright x comes out.
"""

import dataclasses
import functools
import math
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from csgan_tf import complex_rows
from csgan_tf.chunks import in_batches, rows_per_chunk
from csgan_tf.instrument.likelihood import MOST_FREEDOM, ROUNDING, SIGNIFICANT, as_deviations
from csgan_tf.instrument.verdict import DIMMEST
from csgan_tf.sensing.balancing import probes
from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.stationary import Stationary

# A picture whose highlights lie above this is saturated. Up to the other, edges may only overshoot.
_BRIGHTEST, _OVERSHOOT = 1.5, 1.15
_HIGHLIGHT_SHARE = 0.001
_NOISE_LEVELS = 10.0 ** np.arange(-3, 3)
_NOISE_PROBES = 16
_SOLVER_STEPS = 30
# Large pictures are quicker one at a time: each stops when it settles, and needs no transposing.
_SOLVED_VALUES = 2**18


class Units(NamedTuple):
    offset: float = 0.0
    sign: int = 1
    is_dim: bool = False  # Whether a gain of `sign` leaves a smooth estimate nearly black.
    saturates: bool = False
    doubt: float = 0.0  # The rms misfit of y that one standard error of the offset leaves.
    may_clip: bool = False


def find_units(operator: Operator, y: np.ndarray, seeks_offset: bool = True) -> Units | None:
    """From a few rows of a file. None if they are not A x as they stand, and show no picture."""
    y, seeks_offset = np.asarray(y, np.float64), seeks_offset and not operator.is_complex
    offset = _offset_outside_range(operator, y) if seeks_offset else 0.0
    fit = _Fit(operator, y - offset, seeks_offset and not offset)
    plain = dataclasses.replace(fit, has_offset=False) if fit.has_offset else fit
    if fit.offset_score < SIGNIFICANT / 2 and DIMMEST <= plain.highlight <= _BRIGHTEST:
        return Units(offset, may_clip=plain.highlight > _OVERSHOOT)
    if not fit.shows_picture:
        # Noise may push a picture somewhat off the scale, but it does not look like an offset.
        is_shifted = fit.at_judged_noise().offset_score > SIGNIFICANT - 1
        is_near = (
            -DIMMEST < plain.highlight < 2 * _BRIGHTEST
            or DIMMEST <= plain.at_judged_noise().highlight <= _BRIGHTEST
        )
        return Units(offset) if is_near and not is_shifted else None
    sharp = fit if fit.offset_score > SIGNIFICANT else plain
    smooth = sharp.at_judged_noise()
    is_dim, saturates = abs(sharp.highlight) < DIMMEST, abs(smooth.highlight) > _BRIGHTEST
    may_clip = abs(smooth.highlight) > _OVERSHOOT
    sign = -1 if smooth.highlight < 0 else 1
    return Units(offset + smooth.offset, sign, is_dim, saturates, smooth.doubt, may_clip)


def remaining_offset(operator: Operator, y: np.ndarray, images: np.ndarray) -> float:
    """What is left of the offset, if these images are right but for their contrast and level."""
    shown = np.asarray(operator.forward(images), float)
    terms = (np.c_[np.ones(y.shape[1]), operator.glow, row] for row in shown)
    fits = [np.linalg.lstsq(each, row)[0] for each, row in zip(terms, y, strict=True)]
    return float(np.median([weights[0] for weights in fits]))


def prefers_columns(operator: Operator, square: np.ndarray) -> bool:
    """Whether a square file's columns look much more like measured pictures than its rows."""
    surprises = []
    for rows in (square, square.T):
        rows = complex_rows.as_real(rows) if np.iscomplexobj(rows) else rows
        y = np.asarray(rows[:: math.ceil(len(rows) / _NOISE_PROBES)], np.float64)
        surprises.append(_Fit(operator, y, not operator.is_complex).surprises(y).mean())
    return bool(surprises[1] < surprises[0] + math.log(0.8))


def _offset_outside_range(operator: Operator, y: np.ndarray) -> float:
    """Redundant patterns, such as pairs, leave a part of y that no image can reach."""
    freedom = len(y) * (operator.num_measurements - operator.rank) - 1
    if not operator.orthonormal or freedom < 1 or not y.any():
        return 0.0
    rows = np.concatenate([np.ones_like(y[:1]), y / abs(y).max()])
    reached = operator.reachable(tf.constant(rows, tf.float32))
    even, outside = np.split(rows - np.asarray(reached), [1])
    if (size := np.sum(even**2)) < 1e-6 * even.size:
        return 0.0
    offset = np.mean(outside @ even.T) / size
    noise = max(np.sum((outside - offset * even) ** 2) / freedom, ROUNDING**2)
    score = as_deviations(offset**2 * size * len(y) / noise, freedom)
    return float(offset * abs(y).max()) if score > SIGNIFICANT else 0.0


class _Solved(NamedTuple):
    weights: np.ndarray  # of the known directions, [rows, directions]
    precision: np.ndarray  # of those weights, for a texture of the prior's own size
    energy: np.ndarray  # rᵀ K⁻¹ r of what the directions leave, [rows]
    noise_energy: np.ndarray  # the part of that which the noise stands for
    textures: np.ndarray  # [rows, pixels]


@dataclasses.dataclass(frozen=True)
class _Fit:
    """Rows of y as known directions (an even image, an offset) plus an r of covariance K."""

    operator: Operator
    y: np.ndarray
    has_offset: bool
    noise_level: float = _NOISE_LEVELS[0]

    @property
    def offset(self) -> float:
        """Smooth rows tell it best."""
        if "offset" not in self._directions:
            return 0.0
        return float(np.average(self._own.weights[:, -1], weights=1 / self._own.energy))

    @property
    def offset_score(self) -> float:
        """In standard errors of one row, since the rows of a file share the prior's misfit."""
        variance, freedom = self._offset_variance, min(self._freedom, MOST_FREEDOM)
        if not variance:
            return 0.0
        return float(as_deviations(self.offset**2 / variance * freedom / self._freedom, freedom))

    @property
    def doubt(self) -> float:
        """An even image mimics most of an offset, so only the rest shows as misfit."""
        if not self._offset_variance or "level" not in self._directions:
            return 0.0
        glow = self._directions["level"]
        return math.sqrt(self._offset_variance * glow.var() / np.mean(glow**2))

    @property
    def _freedom(self) -> int:
        return self.operator.rank - len(self._directions)

    @property
    def _offset_variance(self) -> float:
        if "offset" not in self._directions or self._freedom < 1:
            return 0.0
        inverse = np.linalg.inv(self._own.precision)
        return float(inverse[-1, -1] / np.mean(self._freedom / self._own.energy))

    @functools.cached_property
    def highlight(self) -> float:
        """The value of the brightest parts of x, which is negative if y is inverted."""
        if "offset" in self._directions:
            return dataclasses.replace(self, y=self.y - self.offset, has_offset=False).highlight
        if "level" not in self._directions:  # Only the contrast was measured.
            return float(np.ptp(self._own.textures, axis=1).max())
        images = self._own.weights[:, :1] + self._own.textures
        low, high = np.quantile(images, [_HIGHLIGHT_SHARE, 1 - _HIGHLIGHT_SHARE], axis=1)
        return float(low.min() if -low.min() > 2 * high.max() else high.max())

    @property
    def shows_picture(self) -> bool:
        """Whether the prior explains y, apart from an offset, far better than it does noise."""
        chance = self.surprises(self._noise)
        weights = np.var(self.y, axis=1) + 1e-200  # Dark rows have little to say.
        own = np.average(self.surprises(self.y), weights=weights)
        return bool(own < chance.mean() - SIGNIFICANT * chance.std())

    def surprises(self, y: np.ndarray) -> np.ndarray:
        """For each row, the logarithm of its energy under the prior over that as white noise."""
        y = y - y.mean(axis=1, keepdims=True) * self.has_offset
        size = np.sum(self._whiten(y) ** 2 / self.operator.noise_profile, axis=1)
        return np.log(self._solve(y).energy / np.maximum(size, 1e-250))

    def at_judged_noise(self) -> _Fit:
        """At the least noise level above which y grows no likelier."""
        for level in _NOISE_LEVELS:
            fit = dataclasses.replace(self, noise_level=level)
            expected = level * fit._solve(self._noise).energy.mean() / self.operator.rank
            if np.mean(fit._own.noise_energy / fit._own.energy) <= expected:
                break
        return fit

    @property
    def _noise(self) -> np.ndarray:
        """Rows of white noise at a level of one."""
        shape = _NOISE_PROBES, self.operator.num_measurements
        return self.operator.noise_unit * np.asarray(probes(*shape), float)

    @functools.cached_property
    def _directions(self) -> dict[str, np.ndarray]:
        """Those that the operator can tell from nothing, and from each other."""
        operator = self.operator
        glow = operator.glow
        found = {"level": glow} if np.linalg.norm(glow) > 1e-2 * operator.noise_unit else {}
        even = np.ones_like(glow)
        white = self._whiten(np.stack([*found.values(), even])) / np.sqrt(operator.noise_profile)
        apart = abs(np.asarray(np.linalg.qr(white.T, "r"))[-1, -1]) * operator.noise_unit
        return found | (
            {"offset": even} if self.has_offset and apart > 1e-3 * len(even) ** 0.5 else {}
        )

    @functools.cached_property
    def _own(self) -> _Solved:
        return self._solve(self.y)

    def _solve(self, y: np.ndarray) -> _Solved:
        operator, count = self.operator, len(self._directions)
        known = np.reshape(list(self._directions.values()), (count, y.shape[1]))
        # A rough fit in float64 comes first, since a small signal may lie on a large offset.
        rough = y @ np.linalg.pinv(known)
        white = self._whiten(np.concatenate([known, y - rough @ known]))
        size = rows_per_chunk(operator.image_shape, _SOLVED_VALUES)
        solved = map(self._duals_and_changes, in_batches(white, size))
        duals, changes = map(np.concatenate, zip(*solved, strict=True))
        precision = white[:count] @ duals[:count].T
        weights = np.linalg.solve(precision.T, duals[:count] @ white[count:].T).T
        residuals, duals, textures = (
            each[count:] - weights @ each[:count] for each in (white, duals, changes)
        )
        energy = np.maximum(np.sum(residuals * duals, axis=1), 1e-200)
        noise_energy = self.noise_level * duals**2 @ operator.noise_profile
        return _Solved(rough + weights, precision, energy, noise_energy, textures)

    def _duals_and_changes(self, white: np.ndarray) -> list[np.ndarray]:
        sizes = np.linalg.norm(white, axis=1, keepdims=True) + 1e-100
        solution = self.operator.solve(
            Stationary(self.operator.image_shape),
            tf.fill([len(white), 1], np.float32(self.noise_level)),
            tf.constant(white / sizes, tf.float32),
            _SOLVER_STEPS,
        )
        return [np.reshape(each, (len(white), -1)) * sizes for each in solution]

    def _whiten(self, y: np.ndarray) -> np.ndarray:
        sizes = abs(y).max(axis=1, keepdims=True) + 1e-100
        return sizes * np.float64(self.operator.whiten(tf.constant(y / sizes, tf.float32)))
