"""Rows of y as an even level, an offset, and a texture with the spectrum of photographs.

The level and the offset follow by generalised least squares, under the covariance K of the texture
and some noise. Applying K⁻¹ costs about as much as a recovery, so that is done once, to parts of
which every fit is a sum.
"""

import dataclasses
import functools
import math
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from csgan_tf.chunks import in_batches, rows_per_chunk
from csgan_tf.instrument.likelihood import MOST_FREEDOM, SIGNIFICANT, as_deviations, in_double
from csgan_tf.sensing.balancing import probes
from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.stationary import Stationary

_HIGHLIGHT_SHARE = 0.001
_NOISE_LEVELS = 10.0 ** np.arange(-3, 3)
# Noise is drawn for about so many whitened entries, in one row at least.
_NOISE_ENTRIES, _MOST_NOISE_ROWS = 2**14, 16
_SOLVER_STEPS = 30
# Large pictures are quicker one at a time: each stops when it settles, and needs no transposing.
_SOLVED_VALUES = 2**18


class _Parts(NamedTuple):
    """A basis of the known directions, and then what those leave of each row."""

    white: np.ndarray
    duals: np.ndarray  # K⁻¹ white
    textures: np.ndarray  # the images that go with those, [parts, pixels]


class _Fitted(NamedTuple):
    weights: np.ndarray  # of the fit's directions, [rows, directions]
    precision: np.ndarray  # of those weights, for a texture of the prior's own size
    energy: np.ndarray  # rᵀ K⁻¹ r of what the directions leave, [rows]
    steepness: np.ndarray  # |K⁻¹ r|², weighted by each entry's share of the noise, [rows]
    textures: np.ndarray  # [rows, pixels]


class _Solver:
    """
    Attributes:
        directions: y of an even image ("level") and of an "offset", in the coordinates of `basis`.
    """

    def __init__(self, operator: Operator, y: np.ndarray, seeks_offset: bool) -> None:
        self.operator, self.y = operator, y
        known = _known_directions(operator, seeks_offset)
        # In an orthogonal basis, nearly parallel directions do not magnify the solver's error.
        self.basis, triangle = np.linalg.qr(np.reshape([*known.values()], (-1, y.shape[1])).T)
        self.directions = dict(zip(known, triangle.T, strict=True))
        self._of_y: dict[float, _Parts] = {}
        self._of_noise: dict[float, _Parts] = {}

    @functools.cached_property
    def noise(self) -> np.ndarray:
        """Rows of white noise at a level of one."""
        operator = self.operator
        count = min(rows_per_chunk([operator.rank], _NOISE_ENTRIES), _MOST_NOISE_ROWS)
        return operator.noise_unit * in_double(probes(count, operator.num_measurements))

    def parts_of_y(self, noise_level: float) -> _Parts:
        if noise_level not in self._of_y:
            rows = np.concatenate([self.basis.T, self._rest(self.y)])
            self._of_y[noise_level] = self._solve(rows, noise_level)
        return self._of_y[noise_level]

    def parts_of_noise(self, noise_level: float) -> _Parts:
        if noise_level not in self._of_noise:
            self._of_noise[noise_level] = self._solve(self._rest(self.noise), noise_level)
        pairs = zip(self.parts_of_y(noise_level), self._of_noise[noise_level], strict=True)
        return _Parts(*(np.concatenate([own[: len(self.directions)], new]) for own, new in pairs))

    def _rest(self, y: np.ndarray) -> np.ndarray:
        """In float64, since a small signal may lie on a large offset."""
        return y - y @ self.basis @ self.basis.T

    def _solve(self, rows: np.ndarray, noise_level: float) -> _Parts:
        def solved(white: np.ndarray) -> list[np.ndarray]:
            sizes = np.linalg.norm(white, axis=1, keepdims=True) + 1e-100
            solution = self.operator.solve(
                Stationary(self.operator.image_shape),
                tf.fill([len(white), 1], np.float32(noise_level)),
                tf.constant(white / sizes, tf.float32),
                _SOLVER_STEPS,
            )
            return [np.reshape(each, (len(white), -1)) * sizes for each in solution]

        white = _whiten(self.operator, rows)
        at_once = rows_per_chunk(self.operator.image_shape, _SOLVED_VALUES)
        batches = map(solved, in_batches(white, at_once))
        return _Parts(white, *map(np.concatenate, zip(*batches, strict=True)))


@dataclasses.dataclass(frozen=True)
class TextureFit:
    """The fit of some rows, with an offset for each or with none."""

    _solver: _Solver
    has_offset: bool
    _noise_level: float = _NOISE_LEVELS[0]

    @classmethod
    def of(cls, operator: Operator, y: np.ndarray, has_offset: bool) -> TextureFit:
        return cls(_Solver(operator, y, has_offset), has_offset)

    def without_offset(self) -> TextureFit:
        return dataclasses.replace(self, has_offset=False)

    def at_judged_noise(self) -> TextureFit:
        """At the least noise level above which y grows no likelier."""
        for level in _NOISE_LEVELS:
            fit = dataclasses.replace(self, _noise_level=level)
            expected = fit._of_noise.energy.mean() / self._solver.operator.rank
            if np.mean(fit._own.steepness / fit._own.energy) <= expected:
                break
        return fit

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
        glow = self._solver.operator.glow
        return math.sqrt(self._offset_variance * glow.var() / np.mean(glow**2))

    @functools.cached_property
    def highlight(self) -> float:
        """The value of the brightest parts of x, which is negative if y is inverted."""
        parts = self._solver.parts_of_y(self._noise_level)
        own = self.without_offset()._combine(self._solver.y - self.offset, parts)
        if "level" not in self._directions:  # Only the contrast was measured.
            return float(np.ptp(own.textures, axis=1).max())
        images = own.weights + own.textures
        low, high = np.quantile(images, [_HIGHLIGHT_SHARE, 1 - _HIGHLIGHT_SHARE], axis=1)
        return float(low.min() if -low.min() > 2 * high.max() else high.max())

    @property
    def surprises(self) -> np.ndarray:
        """For each row, the logarithm of its energy under the prior over that as white noise."""
        return np.log(self._own.energy / self._energy_as_noise(self._solver.y))

    @property
    def shows_picture(self) -> bool:
        """Whether the prior explains y, apart from an offset, far better than it does noise."""
        if self._freedom < 1:
            return False
        noise, as_noise = self._of_noise, self._energy_as_noise(self._solver.noise)
        chance = np.log(noise.energy / as_noise)
        # For white z, log(zᵀMz / zᵀz) has the variance 2 tr(M²) / tr(M)² - 2 / len(z). The means
        # of the steepness, the energy and the energy as noise estimate those three.
        variance = 2 * max(
            noise.steepness.mean() / noise.energy.mean() ** 2 - 1 / as_noise.mean(), 0
        )
        weights = np.var(self._solver.y, axis=1) + 1e-200  # Dark rows have little to say.
        lead = chance.mean() - np.average(self.surprises, weights=weights)
        return bool(lead > SIGNIFICANT * math.sqrt(variance * (1 + 1 / len(chance))))

    @property
    def _directions(self) -> dict[str, np.ndarray]:
        known = self._solver.directions.items()
        return {name: each for name, each in known if self.has_offset or name != "offset"}

    @property
    def _freedom(self) -> int:
        return self._solver.operator.rank - len(self._directions)

    @property
    def _offset_variance(self) -> float:
        if "offset" not in self._directions or self._freedom < 1:
            return 0.0
        inverse = np.linalg.inv(self._own.precision)
        return float(inverse[-1, -1] / np.mean(self._freedom / self._own.energy))

    @functools.cached_property
    def _own(self) -> _Fitted:
        return self._combine(self._solver.y, self._solver.parts_of_y(self._noise_level))

    @functools.cached_property
    def _of_noise(self) -> _Fitted:
        return self._combine(self._solver.noise, self._solver.parts_of_noise(self._noise_level))

    def _combine(self, y: np.ndarray, parts: _Parts) -> _Fitted:
        """`parts` are those of y, or of rows that differ from y only in the known directions."""
        basis, count = self._solver.basis, len(self._directions)
        # Both are held as coefficients of the parts: [rows, parts] and [directions, parts].
        rows = np.c_[y @ basis, np.eye(len(y))]
        known = np.zeros((count, rows.shape[1]))
        known[:, : basis.shape[1]] = np.reshape(
            [*self._directions.values()], (count, basis.shape[1])
        )
        pulls = known @ parts.duals @ parts.white.T
        precision = pulls @ known.T
        weights = np.linalg.solve(precision, pulls @ rows.T).T
        residuals, duals, textures = ((rows - weights @ known) @ each for each in parts)
        energy = np.maximum(np.sum(residuals * duals, axis=1), 1e-200)
        steepness = duals**2 @ self._solver.operator.noise_profile
        return _Fitted(weights, precision, energy, steepness, textures)

    def _energy_as_noise(self, y: np.ndarray) -> np.ndarray:
        operator = self._solver.operator
        white = _whiten(operator, y - y.mean(axis=1, keepdims=True) * self.has_offset)
        return np.maximum(np.sum(white**2 / operator.noise_profile, axis=1), 1e-250)


def _known_directions(operator: Operator, seeks_offset: bool) -> dict[str, np.ndarray]:
    """Those that the operator can tell from nothing, and from each other."""
    glow, unit = operator.glow, operator.noise_unit
    found = {"level": glow} if np.linalg.norm(glow) > 1e-2 * unit else {}
    even = np.ones_like(glow)
    white = _whiten(operator, np.stack([*found.values(), even])) / np.sqrt(operator.noise_profile)
    apart = abs(np.asarray(np.linalg.qr(white.T, "r"))[-1, -1]) * unit
    is_apart = operator.rank > len(found) and apart > 1e-3 * len(even) ** 0.5
    return found | ({"offset": even} if seeks_offset and is_apart else {})


def _whiten(operator: Operator, y: np.ndarray) -> np.ndarray:
    sizes = abs(y).max(axis=1, keepdims=True) + 1e-100
    return sizes * in_double(operator.whiten(tf.constant(y / sizes, tf.float32)))
