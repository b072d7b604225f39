"""Penalties R(x) = ‖K x‖₁ on images [B, H, W, C], with the maps that proximal solvers need."""

import abc
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from csgan_tf.sensing.separable import Separable


class Penalty(abc.ABC):
    """A linear map K and a sparsity norm on its coefficients."""

    @abc.abstractmethod
    def analyze(self, images: tf.Tensor) -> tf.Tensor:
        """K x."""

    @abc.abstractmethod
    def synthesize(self, coefficients: tf.Tensor) -> tf.Tensor:
        """Kᵀ c."""

    @abc.abstractmethod
    def shrink(self, coefficients: tf.Tensor, threshold: float | tf.Tensor) -> tf.Tensor:
        """The proximal map of threshold · norm. `threshold` is a scalar or [B, 1, 1, 1]."""

    @abc.abstractmethod
    def solve(self, images: tf.Tensor, shift: float) -> tf.Tensor:
        """(shift · I + KᵀK)⁻¹ x."""


class Sparsity(Penalty):
    """Σ weightsᵢ |cᵢ| in an orthonormal basis.

    The basis is a list of separable levels, each applied to the top-left corner that the one
    before left: none for pixels, one for the DCT, and one a scale for wavelets.
    """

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

    def shrink(self, coefficients: tf.Tensor, threshold: float | tf.Tensor) -> tf.Tensor:
        limit = threshold * self._weights
        return coefficients - tf.minimum(tf.maximum(coefficients, -limit), limit)

    def solve(self, images: tf.Tensor, shift: float) -> tf.Tensor:
        return images * (1 / (shift + 1))

    def norm(self, coefficients: tf.Tensor) -> tf.Tensor:
        """[B, 1, 1, 1]."""
        return tf.reduce_sum(self._weights * tf.abs(coefficients), [1, 2, 3], keepdims=True)


class TotalVariation(Penalty):
    """The sum over pixels of the size of the forward differences, none crossing the border.

    Channels share one Euclidean norm, so that colour edges line up. So do the two directions if
    `isotropic`; otherwise their norms are added. Coefficients are [B, 2, C, H, W].
    """

    def __init__(self, image_shape: Sequence[int], isotropic: bool) -> None:
        height, width, _ = image_shape
        self._norm_axes = [1, 2] if isotropic else [2]
        # The DCT diagonalises KᵀK, which is the Laplacian with reflecting borders.
        self._dct = Separable(_dct_matrix(height), _dct_matrix(width))
        down, across = (2 - 2 * np.cos(np.pi * np.arange(n) / n) for n in (height, width))
        self._eigenvalues = tf.constant(np.add.outer(down, across)[..., None], tf.float32)
        # A matmul takes differences several times faster than slicing along the last axes.
        self._down, self._across = (
            tf.constant(np.diff(np.eye(n), axis=0, append=np.eye(n)[-1:]), tf.float32)
            for n in (height, width)
        )

    def analyze(self, images: tf.Tensor) -> tf.Tensor:
        planes = tf.transpose(images, [0, 3, 1, 2])
        down = tf.matmul(self._down, planes)
        return tf.stack([down, tf.matmul(planes, self._across, transpose_b=True)], axis=1)

    def synthesize(self, coefficients: tf.Tensor) -> tf.Tensor:
        down, across = tf.unstack(coefficients, axis=1)
        planes = tf.matmul(self._down, down, transpose_a=True) + tf.matmul(across, self._across)
        return tf.transpose(planes, [0, 2, 3, 1])

    def shrink(self, coefficients: tf.Tensor, threshold: float | tf.Tensor) -> tf.Tensor:
        squares = tf.reduce_sum(tf.square(coefficients), self._norm_axes, keepdims=True)
        threshold = tf.reshape(threshold, [-1, 1, 1, 1, 1])
        return coefficients * (1 - threshold * tf.math.rsqrt(tf.maximum(squares, threshold**2)))

    def solve(self, images: tf.Tensor, shift: float) -> tf.Tensor:
        return self._dct.transpose(self._dct.apply(images) * (1 / (shift + self._eigenvalues)))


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
