"""Penalties R(x) = ‖K x‖₁ on images [B, H, W, C], with the maps that proximal solvers need."""

import abc
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from csgan_tf.recovery.baselines.separable import Separable
from csgan_tf.sensing.fft import to_images, to_planes


class Penalty(abc.ABC):
    """A linear map K and a sparsity norm on its coefficients. `bound` is ‖K‖² or more."""

    bound: float

    @abc.abstractmethod
    def analyze(self, images: tf.Tensor) -> tf.Tensor:
        """K x."""

    @abc.abstractmethod
    def synthesize(self, coefficients: tf.Tensor) -> tf.Tensor:
        """Kᵀ c."""

    @abc.abstractmethod
    def limit(self, coefficients: tf.Tensor, threshold: float | tf.Tensor = 1.0) -> tf.Tensor:
        """What the proximal map of threshold · norm takes away."""


class Sparsity(Penalty):
    """Σ weightsᵢ |cᵢ| in an orthonormal basis.

    The basis is a list of separable levels, each applied to the top-left corner that the one
    before left: none for pixels, one for the DCT, and one a scale for wavelets.
    """

    bound = 1.0

    def __init__(
        self,
        levels: Sequence[tuple[np.ndarray, np.ndarray]] = (),
        weights: np.ndarray | float = 1.0,
    ) -> None:
        self._levels = [(len(left), len(right), Separable(left, right)) for left, right in levels]
        self._weights = tf.constant(weights, tf.float32)

    def analyze(self, images: tf.Tensor) -> tf.Tensor:
        for height, width, level in self._levels:
            images = _with_corner(images, level.apply(images[:, :height, :width]))
        return images

    def synthesize(self, coefficients: tf.Tensor) -> tf.Tensor:
        for height, width, level in reversed(self._levels):
            corner = level.transpose(coefficients[:, :height, :width])
            coefficients = _with_corner(coefficients, corner)
        return coefficients

    def limit(self, coefficients: tf.Tensor, threshold: float | tf.Tensor = 1.0) -> tf.Tensor:
        largest = threshold * self._weights
        return tf.minimum(tf.maximum(coefficients, -largest), largest)

    def norm(self, coefficients: tf.Tensor) -> tf.Tensor:
        """[B, 1, 1, 1]."""
        return tf.reduce_sum(self._weights * tf.abs(coefficients), [1, 2, 3], keepdims=True)


class TotalVariation(Penalty):
    """The sum over pixels of the size of the forward differences, none crossing the border.

    Channels share one Euclidean norm, so that colour edges line up. So do the two directions if
    `isotropic`; otherwise their norms are added. Coefficients are [2, B, C, H·W], for images of
    the size of `like`, which may be known only when the graph runs.
    """

    bound = 8.0

    def __init__(self, like: tf.Tensor, isotropic: bool) -> None:
        self._norm_axes = [0, 2] if isotropic else [2]
        self._height, self._width = tf.unstack(tf.shape(like)[1:3])
        self._channels = like.shape[3]
        # Rolling the flattened plane is several times quicker than slicing along its last axes.
        self._strides = self._width, 1
        places = tf.range(self._height * self._width)
        inside = places < (self._height - 1) * self._width, (places + 1) % self._width > 0
        self._inside = [tf.cast(each, tf.float32) for each in inside]

    def analyze(self, images: tf.Tensor) -> tf.Tensor:
        planes = tf.reshape(to_planes(images), [-1, self._channels, self._height * self._width])
        pairs = zip(self._strides, self._inside, strict=True)
        return tf.stack([(tf.roll(planes, -stride, 2) - planes) * kept for stride, kept in pairs])

    def synthesize(self, coefficients: tf.Tensor) -> tf.Tensor:
        """For coefficients that are zero at the border, as those of `analyze` are."""
        down, across = tf.unstack(coefficients, 2)
        planes = tf.roll(down, self._width, 2) + tf.roll(across, 1, 2) - (down + across)
        return to_images(tf.reshape(planes, [-1, self._channels, self._height, self._width]))

    def limit(self, coefficients: tf.Tensor, threshold: float | tf.Tensor = 1.0) -> tf.Tensor:
        squares = tf.reduce_sum(tf.square(coefficients), self._norm_axes, keepdims=True)
        return coefficients * tf.math.rsqrt(tf.maximum(squares / threshold**2, 1.0))


def dct(image_shape: Sequence[int]) -> Sparsity:
    """The ℓ1 norm of each channel's 2-D DCT-II."""
    return Sparsity([(_dct_matrix(image_shape[0]), _dct_matrix(image_shape[1]))])


def wavelet(image_shape: Sequence[int], family: str = "db2", smoothness: float = 1.0) -> Sparsity:
    """The Besov norm B¹₁ of this smoothness s, in a periodic orthonormal wavelet basis.

    Each coarser scale weighs 2^(1 - s) times the one before, so s = 1 is the plain ℓ1 norm.
    """
    height, width, _ = image_shape
    weights = np.ones((height, width, 1))
    levels = []
    while max(height, width) >= 4:
        levels.append((_wavelet_matrix(height, family), _wavelet_matrix(width, family)))
        height, width = (height + 1) // 2, (width + 1) // 2
        weights[:height, :width] *= 2.0 ** (1 - smoothness)
    return Sparsity(levels, weights)


def _dct_matrix(size: int) -> np.ndarray:
    matrix = np.cos(np.pi / size * np.outer(np.arange(size), np.arange(size) + 0.5))
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)


def _wavelet_matrix(size: int, family: str) -> np.ndarray:
    """One level, coarse rows first. An odd last sample joins them, to keep it orthonormal."""
    import pywt

    paired, unpaired = np.split(np.eye(size), [size - size % 2])
    if not len(paired):
        return unpaired
    coarse, detail = pywt.dwt(paired, family, mode="periodization", axis=0)
    return np.vstack([coarse, unpaired, detail])


def _with_corner(whole: tf.Tensor, corner: tf.Tensor) -> tf.Tensor:
    _, height, width, _ = corner.shape
    if (height, width) == tuple(whole.shape[1:3]):
        return corner
    return tf.concat([tf.concat([corner, whole[:, :height, width:]], 2), whole[:, height:]], 1)
