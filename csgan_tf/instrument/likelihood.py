"""How likely y is as a picture, with no network and whatever its gain and offset.

A row is taken to be an even level, an offset, a texture with the spectrum of photographs at a
contrast of its own, and white noise. The first two are left out. What remains is turned into
coefficients that are independent, with a known spectrum of variances.
"""

import functools

import numpy as np
import tensorflow as tf

from csgan_tf.chunks import rows_per_chunk
from csgan_tf.sensing.balancing import probes
from csgan_tf.sensing.hadamard import is_hadamard
from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.stationary import Stationary

SIGNIFICANT = 4.0  # standard deviations
# Photographs are not Gaussian, so more entries than this prove no smaller an effect.
MOST_FREEDOM = 128
ROUNDING = 1e-5  # Of float32 transforms, as a share of the largest entry.
_LEAST_PROBES, _MOST_PROBES = 4, 64


class Likelihood:
    """
    Attributes:
        spectrum: the variance of each coefficient, for a texture of unit contrast.
        spare: how many directions of y no image reaches, so that they hold only noise.
    """

    def __init__(self, operator: Operator) -> None:
        self.operator, shape = operator, operator.image_shape
        self.spare = (operator.num_measurements - operator.rank) * operator.orthonormal
        self._level = _span(operator.glow[:, None] / operator.noise_unit)
        self._num_probes = int(np.clip(rows_per_chunk(shape), _LEAST_PROBES, _MOST_PROBES))
        # Hadamard coefficients are nearly independent as they are.
        form = None if is_hadamard(operator) else Stationary(shape).closed_form(operator)
        if form is not None:
            self._turn, self._turn_back = form.coefficients, form.transposed
            self.spectrum = np.asarray(form.spectrum, float)
            return
        self._turn = self._turn_back = lambda entries: entries * operator.noise_profile**-0.5
        textures = Stationary(shape).filtered(probes(self._num_probes, *shape), tf.sqrt)
        energies = in_double(self._turn(operator.project(textures))) ** 2
        self.spectrum = energies.mean(axis=0) + ROUNDING**4 * energies.max()

    @staticmethod
    def of(operator: Operator) -> Likelihood | None:
        """None where real data departs from the operator, as k-space with a phase does."""
        if operator.is_complex or operator.departure or operator.rank < 4:
            return None
        return operator.cached(Likelihood, lambda: Likelihood(operator))

    def less_level(self, y: np.ndarray) -> np.ndarray:
        """y less each row's level, and one offset for all rows."""
        rows = y, np.ones(y.shape[1])
        y, even = (each - (each @ self._level) @ self._level.T for each in rows)
        if even @ even < 1e-6 * len(even):
            return y
        # By least absolute deviations: a few large readings would shift a mean off the zeros.
        shown = abs(even) > 1e-3 * abs(even).max()
        offsets, weights = y[:, shown] / even[shown], abs(even[shown]) + 0 * y[:, shown]
        return y - np.quantile(offsets, 0.5, weights=weights, method="inverted_cdf") * even

    def split(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients, and the part of y that no image reaches. Both are in the units of y."""
        operator = self.operator
        sizes = (abs(y).max(axis=1, keepdims=True) + 1e-100) / operator.noise_unit
        white = operator.whiten(tf.constant(y / sizes, tf.float32))
        coefficients = sizes * operator.noise_unit * in_double(self._turn(white))
        return coefficients, y - self._as_y(coefficients) if self.spare else 0 * y

    def split_uneven(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same for y less its level and offset."""
        return self.split(uneven(self.operator, y))

    def surprise(self, y: np.ndarray) -> np.ndarray:
        """K⁻¹ y, for a covariance K with some noise: what the other readings fail to predict."""
        coefficients, outside = self.split_uneven(y)
        rows = self._as_y(coefficients / self._variances) + outside / self._some_noise
        return uneven(self.operator, rows)

    @functools.cached_property
    def usual_surprise(self) -> np.ndarray:
        """The rms of each entry of `surprise`, but for a common factor."""
        white = in_double(probes(self._num_probes, self.operator.num_measurements))
        coefficients, outside = self.split_uneven(white)
        rows = self._as_y(coefficients * self._variances**-0.5) + outside * self._some_noise**-0.5
        usual = np.sqrt(np.mean(uneven(self.operator, rows) ** 2, axis=0))
        return np.maximum(usual, ROUNDING**0.5 * usual.max())

    @functools.cached_property
    def _some_noise(self) -> float:
        return float(np.median(self.spectrum))

    @functools.cached_property
    def _variances(self) -> np.ndarray:
        return self.spectrum + self._some_noise

    def _as_y(self, coefficients: np.ndarray) -> np.ndarray:
        """The transpose of the map to coefficients, for an orthonormal operator."""
        operator, sizes = self.operator, abs(coefficients).max(axis=1, keepdims=True) + 1e-100
        white = self._turn_back(tf.constant(coefficients / sizes, tf.float32))
        y = operator.forward(operator.backproject(white * operator.noise_profile))
        return sizes / operator.noise_unit * in_double(y)


def uneven(operator: Operator, y: np.ndarray) -> np.ndarray:
    """y less its level and offset, in float64."""
    glow = operator.glow / operator.noise_unit
    even = operator.cached(uneven, lambda: _span(np.c_[glow, np.ones_like(glow)]))
    return y - (y @ even) @ even.T


def _span(columns: np.ndarray) -> np.ndarray:
    """An orthonormal basis of all but the directions that are as good as absent."""
    basis, sizes, _ = np.linalg.svd(columns, full_matrices=False)
    return basis[:, sizes > 1e-3 * max(1.0, sizes[0])]


def in_double(values: np.ndarray | tf.Tensor) -> np.ndarray:
    return np.asarray(values, np.float64)


def as_deviations(t_squared: np.ndarray | float, freedom: float) -> np.ndarray:
    """Student's t as about so many standard deviations of a normal distribution."""
    return np.sqrt((freedom - 0.5) * np.log1p(t_squared / freedom))
