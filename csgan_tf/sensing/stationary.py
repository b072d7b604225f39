"""The covariance of photographs in general: the same everywhere, with power falling as 1/f^2.3."""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from csgan_tf.chunks import index_chunks
from csgan_tf.sensing.balancing import Map, probes
from csgan_tf.sensing.fft import fast_length, radii, to_images, to_planes
from csgan_tf.sensing.limits import has_dense_estimate
from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.solving import Covariance, Eigenform, conjugate_gradients, diagonalize

MEAN_LEVEL = 0.45
_POWER, _EXPONENT, _LOWEST_FREQUENCY = 4e-4, -1.15, 0.006
_CHANNEL_CORRELATION = 0.9
# Pixels this far apart are nearly independent, so this margin keeps opposite edges apart.
_MARGIN = 64
# An eigendecomposition of this size takes about a second.
_MOST_DIAGONALIZED = 2048
_TRIAL_STEPS, _TRIAL_NOISE_LEVEL = 8, 1e-5


@dataclasses.dataclass(frozen=True)
class Stationary(Covariance):
    """C for images of this shape, as part of a periodic plane that is wider by `margin`.

    Without a margin, opposite edges are neighbours, but C has an inverse as cheap as itself.
    `inverts` says whether that is the preconditioner; by default a trial decides.
    """

    image_shape: tuple[int, int, int]
    margin: int = 0
    inverts: bool | None = None
    tolerance: float | None = 1e-3

    def times(self, images: tf.Tensor) -> tf.Tensor:
        return self.filtered(images, lambda power: power)

    def filtered(self, images: tf.Tensor, response: Callable[[tf.Tensor], tf.Tensor]) -> tf.Tensor:
        """f(C) x, where `response` is f on the eigenvalues [C, h, w] of C on the plane."""
        height, width, channels = self.image_shape
        size, power, colours = _on_plane(self.image_shape, self.margin)
        planes = to_planes(images @ colours if channels > 1 else images)
        spectra = tf.signal.rfft2d(planes, size) * tf.cast(response(power), tf.complex64)
        images = to_images(tf.signal.irfft2d(spectra, size)[..., :height, :width])
        return images @ tf.transpose(colours) if channels > 1 else images

    def preconditioner(self, operator: Operator, noise_level: tf.Tensor) -> Map:
        """B (C + N)⁻¹ Bᵀ, which is exact where B and C commute. Under a blur it does harm."""
        inverts = self.inverts
        if inverts is None and not operator.orthonormal:
            # An operator that only a graph knows cannot be tried, and is nearly orthonormal.
            inverts = operator.cached((self, "trial"), lambda: self._gains_by_inverting(operator))
        if inverts is False:
            return super().preconditioner(operator, noise_level)
        noise = tf.reshape(noise_level, [-1, 1, 1, 1])
        return lambda residual: operator.project(
            self.filtered(operator.backproject(residual), lambda power: 1 / (power + noise))
        )

    def closed_form(self, operator: Operator) -> Eigenform | None:
        return operator.cached(self, lambda: self._by_frequency(operator) or self._dense(operator))

    def _by_frequency(self, operator: Operator) -> Eigenform | None:
        """Fourier coefficients are independent, once the channels are turned to be so."""
        height, width, channels = self.image_shape
        indices = operator.frequencies()
        if indices is None or len(indices) % channels:
            return None
        places = (indices // channels).reshape(-1, channels)
        profile = operator.noise_profile.reshape(-1, channels)
        if np.ptp(places, axis=1).any() or not np.allclose(profile, profile[:, :1]):
            return None
        shares, colours = _colours(channels)
        variance = (_power(height, width).ravel()[places] * shares).ravel()
        equalizer, deviation, turn = (
            tf.constant(each, tf.float32)
            for each in (profile.ravel() ** -0.5, np.sqrt(variance), colours)
        )

        def turned(w: tf.Tensor, back: bool) -> tf.Tensor:
            if channels == 1:
                return w
            entries = tf.matmul(tf.reshape(w, [-1, channels]), turn, transpose_b=back)
            return tf.reshape(entries, [-1, len(variance)])

        return Eigenform(
            tf.constant(variance / profile.ravel(), tf.float32),
            lambda w: turned(w, False) * equalizer,
            lambda coefficients: turned(coefficients * equalizer, True),
            lambda scores: operator.backproject(turned(scores * deviation, True)),
        )

    def _dense(self, operator: Operator) -> Eigenform | None:
        rank = operator.rank
        if rank > _MOST_DIAGONALIZED or not has_dense_estimate(rank, self.image_shape):
            return None
        spectrum, basis, atoms = (tf.constant(each, tf.float32) for each in self.factors(operator))
        return Eigenform.dense(spectrum, basis, atoms, self.image_shape)

    def factors(self, operator: Operator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """As `diagonalize` gives them."""
        rank, gram, cross = operator.rank, [], []
        framed = Stationary(self.image_shape, _MARGIN)
        size = _on_plane(self.image_shape, _MARGIN)[0]
        for indices in index_chunks(rank, [*size, self.image_shape[2]]):
            spread = framed.times(operator.backproject(tf.one_hot(indices, rank)))
            gram.append(np.float64(operator.project(spread)))
            cross.append(spread.numpy().reshape(len(indices), -1))
        # The ridge outweighs float32's rounding of the products, which could pass for signal.
        square = np.concatenate(gram)
        square += 1e-6 * np.diag(square).max() * np.eye(rank)
        return diagonalize(square, np.concatenate(cross), operator.noise_profile)

    def _gains_by_inverting(self, operator: Operator) -> bool:
        """Tries both ways on one image drawn from C."""
        image = self.filtered(probes(1, *self.image_shape), tf.sqrt)
        level = tf.constant([[_TRIAL_NOISE_LEVEL]])
        noise = tf.sqrt(operator.noise_variance(level)) * probes(1, operator.rank)

        def error(inverts: bool) -> float:
            trial = dataclasses.replace(self, inverts=inverts, tolerance=None)
            white = operator.project(image) + noise
            _, direction = conjugate_gradients(operator, trial, level, white, _TRIAL_STEPS)
            return float(tf.norm(self.times(direction) - image))

        return error(True) < error(False)


@functools.lru_cache(maxsize=8)
def _on_plane(shape: tuple[int, int, int], margin: int) -> tuple[list[int], tf.Tensor, tf.Tensor]:
    """The plane's size, C's eigenvalues at the frequencies of a real FFT, and its colours."""
    size = [fast_length(side + margin) if margin else side for side in shape[:2]]
    shares, colours = _colours(shape[2])
    power = shares[:, None, None] * _power(*size)[:, : size[1] // 2 + 1]
    with tf.init_scope():
        return size, tf.constant(power, tf.float32), tf.constant(colours, tf.float32)


def _power(height: int, width: int) -> np.ndarray:
    return _POWER * (radii(height, width) ** 2 + _LOWEST_FREQUENCY**2) ** _EXPONENT


def _colours(channels: int) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues and eigenvectors of the correlation between channels."""
    return np.linalg.eigh(_CHANNEL_CORRELATION + (1 - _CHANNEL_CORRELATION) * np.eye(channels))
