"""Covariances fitted to images, as one operator sees them, with no n x n matrix anywhere.

Each is εI plus sample covariances, and is solved in closed form by Woodbury's identity at the noise
level of a batch's first row. Whitened quantities are float64, since B C Bᵀ + N can be
ill-conditioned; images stay float32.
"""

import dataclasses
import math

import numpy as np
import tensorflow as tf

from csgan_tf.chunks import index_chunks
from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.solving import Covariance, Solution


@dataclasses.dataclass(frozen=True)
class Moments:
    """The mean of some images, and factors with B Σ Bᵀ = FᵀF and B Σ = FᵀG. k ≤ min(N, rank)."""

    mean: tf.Tensor  # μ, [1, H, W, C]
    projected_factor: tf.Tensor  # F, [k, rank]
    image_factor: tf.Tensor  # G, [k, n]


def measure_moments(operator: Operator, images: np.ndarray) -> Moments:
    """For centred images X [N, n] over √N, the QR factors X Bᵀ = Q F give F, and G = QᵀX."""
    from scipy import linalg

    count, size = len(images), math.prod(operator.image_shape)
    mean = images.mean(axis=0, dtype=np.float64, keepdims=True).astype(np.float32)

    def centred(rows: np.ndarray) -> tf.Tensor:
        return tf.constant((np.asarray(images[rows], np.float32) - mean) / math.sqrt(count))

    projected = np.empty((count, operator.rank), np.float32, order="F")
    for rows in index_chunks(count, [size]):
        projected[rows] = operator.project(centred(rows))
    mixing, factor = linalg.qr(projected, mode="economic", overwrite_a=True)
    image_factor = tf.zeros([len(factor), size])
    for rows in index_chunks(count, [size]):
        flat = tf.reshape(centred(rows), [-1, size])
        image_factor += tf.matmul(mixing[rows], flat, transpose_a=True)
    return Moments(tf.constant(mean), tf.constant(factor, tf.float64), image_factor)


class Isotropic(Covariance):
    """εI. Where B is not orthonormal, the closed form takes ε (I − B Bᵀ) as further noise."""

    def __init__(self, operator: Operator, variance: tf.Tensor, noise_level: tf.Tensor) -> None:
        self._operator, self._variance = operator, tf.cast(variance, tf.float64)
        noise = tf.cast(operator.noise_variance(noise_level[:1]), tf.float64)
        self._precisions = 1 / (self._variance + noise)

    def closed_form(self, operator: Operator) -> Isotropic:
        return self

    def solve(self, noise_level: tf.Tensor, residual: tf.Tensor) -> Solution:
        dual = self.dual(tf.cast(residual, tf.float64))
        return Solution(tf.cast(dual, tf.float32), self.spread(dual))

    def dual(self, residuals: tf.Tensor) -> tf.Tensor:
        """(B C Bᵀ + N)⁻¹ r for each row of [B, rank]."""
        return residuals * self._precisions

    def spread(self, dual: tf.Tensor) -> tf.Tensor:
        """C Bᵀ u."""
        return self._operator.backproject(tf.cast(self._variance * dual, tf.float32))


class LowRankUpdate(Isotropic):
    """base + share · a sample covariance."""

    def __init__(self, base: Isotropic, moments: Moments, share: float | tf.Tensor = 1.0) -> None:
        self._base, self._moments, self._share = base, moments, tf.cast(share, tf.float64)
        factor = moments.projected_factor
        weighted = self._share * base.dual(factor)
        core = tf.matmul(weighted, factor, transpose_b=True)
        root = tf.linalg.cholesky(core + tf.eye(tf.shape(core)[0], dtype=tf.float64))
        self._gain = tf.linalg.cholesky_solve(root, weighted)
        # How much the update adds to log det(B C Bᵀ + N).
        self.added_log_det = 2 * tf.reduce_sum(tf.math.log(tf.linalg.diag_part(root)))

    def dual(self, residuals: tf.Tensor) -> tf.Tensor:
        explained = tf.matmul(residuals, self._gain, transpose_b=True)
        return self._base.dual(residuals - explained @ self._moments.projected_factor)

    def spread(self, dual: tf.Tensor) -> tf.Tensor:
        return self._base.spread(dual) + self.spread_update(dual)

    def spread_update(self, dual: tf.Tensor) -> tf.Tensor:
        """The sample covariance's part of `spread`."""
        moments = self._moments
        weights = self._share * tf.matmul(dual, moments.projected_factor, transpose_b=True)
        flat = tf.cast(weights, tf.float32) @ moments.image_factor
        return tf.reshape(flat, [-1, *moments.mean.shape[1:]])
