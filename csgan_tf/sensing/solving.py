"""Solving (B C Bᵀ + N) u = r: by conjugate gradients, or at once in a basis that diagonalises it.

B is a whitened operator, C a covariance of images and N the diagonal covariance of the noise.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from csgan_tf.sensing.balancing import Map

_LEAST_EIGENVALUE = 1e-9


class Solution(NamedTuple):
    dual: tf.Tensor  # u, [B, rank]
    change: tf.Tensor  # C Bᵀ u, [B, H, W, C]


class Covariance:
    """The identity. Subclasses are other covariances of images."""

    # A row stops once its residual has shrunk to this share. Without one, every step is taken.
    tolerance: float | None = None

    def times(self, images: tf.Tensor) -> tf.Tensor:
        return images

    def preconditioner(self, operator: Any, noise_level: tf.Tensor) -> Map:
        """A cheap stand-in for (B C Bᵀ + N)⁻¹."""
        return lambda residual: residual

    def closed_form(self, operator: Any) -> Any:
        """What can `solve(noise_level, residual)` under this operator without iterating, if any."""
        return None


class PixelVariances(Covariance):
    """A diagonal covariance [B, H, W, C], which differs from row to row."""

    def __init__(self, variance: tf.Tensor) -> None:
        self.variance = variance

    def times(self, images: tf.Tensor) -> tf.Tensor:
        return self.variance * images

    def preconditioner(self, operator: Any, noise_level: tf.Tensor) -> Map:
        # An ill-conditioned A shows up only in N, whose spread this diagonal removes.
        typical = tf.reduce_mean(self.variance, axis=[1, 2, 3])[:, None]
        scales = 1 / (typical + operator.noise_variance(noise_level))
        return lambda residual: scales * residual


class Eigenform(NamedTuple):
    """Coefficients: combinations of the whitened entries that are uncorrelated under C, and that
    all have the same noise variance, which is the noise level.

    Attributes:
        spectrum: the variance of each coefficient, [rank].
        coefficients: whitened entries to coefficients.
        transposed: the transpose of that map.
        images: scores [B, rank], in standard deviations of each coefficient, to images.
    """

    spectrum: tf.Tensor
    coefficients: Map
    transposed: Map
    images: Map

    @classmethod
    def dense(cls, spectrum: Any, basis: Any, atoms: Any, shape: Sequence[int]) -> Eigenform:
        """From what `diagonalize` gives, as tensors or variables."""

        def images(scores: tf.Tensor) -> tf.Tensor:
            return tf.reshape(times_transposed(scores, atoms), [-1, *shape])

        return cls(spectrum, lambda w: w @ basis, lambda c: times_transposed(c, basis), images)

    def change(self, coefficients: tf.Tensor, noise_level: tf.Tensor) -> tf.Tensor:
        """What a residual with these coefficients says should be added to its image."""
        return self.images(coefficients * tf.sqrt(self.spectrum) / (self.spectrum + noise_level))

    def dual(self, coefficients: tf.Tensor, noise_level: tf.Tensor) -> tf.Tensor:
        return self.transposed(coefficients / (self.spectrum + noise_level))

    def solve(self, noise_level: tf.Tensor, residual: tf.Tensor) -> Solution:
        arguments = self.coefficients(residual), noise_level
        return Solution(self.dual(*arguments), self.change(*arguments))


def diagonalize(
    gram: np.ndarray, cross: np.ndarray, noise_profile: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From B C Bᵀ and B C: the falling spectrum, the basis [rank, rank] and the atoms [n, rank].

    Atom i is the image that goes with one standard deviation of coefficient i.
    """
    equalizer = noise_profile.astype(np.float64) ** -0.5
    spectrum, vectors = np.linalg.eigh(gram * np.outer(equalizer, equalizer))
    spectrum = np.maximum(spectrum[::-1], _LEAST_EIGENVALUE)
    basis = equalizer[:, None] * vectors[:, ::-1]
    return spectrum, basis, cross.T @ (basis / np.sqrt(spectrum))


def conjugate_gradients(
    operator: Any, covariance: Covariance, noise_level: tf.Tensor, target: tf.Tensor, steps: int
) -> tuple[tf.Tensor, tf.Tensor]:
    """u = (B C Bᵀ + N)⁻¹ target, and Bᵀ u."""
    noise = operator.noise_variance(noise_level)

    def apply(search: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        image = operator.backproject(search)
        return operator.project(covariance.times(image)) + noise * search, image

    precondition = covariance.preconditioner(operator, noise_level)
    no_images = tf.zeros([tf.shape(target)[0], *operator.image_shape])
    return iterate(apply, target, no_images, precondition, steps, covariance.tolerance)


def least_squares(operator: Any, white: tf.Tensor, steps: int) -> tf.Tensor:
    """The smallest of the images that minimise |B x − white|."""
    shape = [-1, *operator.image_shape]

    def flat(images: tf.Tensor) -> tf.Tensor:
        return tf.reshape(images, [-1, np.prod(operator.image_shape)])

    def apply(search: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        images = tf.reshape(search, shape)
        return flat(operator.backproject(operator.project(images))), images

    start = operator.backproject(white)
    if operator.orthonormal:
        return start
    return iterate(apply, flat(start), tf.zeros_like(start), tf.identity, steps, operator.accuracy)[
        1
    ]


def iterate(
    apply: Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor]],
    target: tf.Tensor,
    no_images: tf.Tensor,
    precondition: Map,
    steps: int,
    tolerance: float | None,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Preconditioned conjugate gradients on each row of `target` [B, k] by itself.

    `apply` gives its product and an image that is linear in its argument. Returns the solution
    and the image that goes with it.
    """

    def dot(left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(left * right, axis=1, keepdims=True)

    enough = 0.0 if tolerance is None else tolerance**2 * dot(target, precondition(target))

    def unsettled(*state: tf.Tensor) -> tf.Tensor | bool:
        return tolerance is None or tf.reduce_any(state[-1] > enough)

    def step(*state: tf.Tensor) -> tuple[tf.Tensor, ...]:
        solution, image, residual, search, previous_energy = state
        scaled = precondition(residual)
        energy = dot(residual, scaled)
        search = scaled + energy / (previous_energy + 1e-20) * search
        product, search_image = apply(search)
        length = energy / (dot(search, product) + 1e-20)
        if tolerance is not None:  # A settled row stays put, whatever the others still need.
            length = tf.where(energy > enough, length, 0.0)
        return (
            solution + length * search,
            image + tf.reshape(length, [-1, 1, 1, 1]) * search_image,
            residual - length * product,
            search,
            energy,
        )

    zeros = tf.zeros_like(target)
    state = zeros, no_images, target, zeros, 1 + 2 * enough + zeros[:, :1]
    solution, image, *_ = tf.while_loop(
        unsettled,
        step,
        state,
        shape_invariants=tuple(tf.TensorShape([None, *part.shape[1:]]) for part in state),
        maximum_iterations=steps,
    )
    return solution, image


def times_transposed(rows: tf.Tensor, matrix: tf.Tensor) -> tf.Tensor:
    """rows @ matrixᵀ. Written that way, it is up to ten times slower for a large matrix."""
    return tf.transpose(tf.matmul(matrix, rows, transpose_b=True))
