"""Image covariances Σ as the operator sees them, with no n x n matrix anywhere.

A Gaussian's posterior mean is μ + Σ V (VᵀΣV + N)⁻¹ (w - Vᵀμ), with N the diagonal covariance of
the whitened noise. Σ is built as εI plus low-rank sample covariances. Whitened quantities are
float64, since VᵀΣV + N can be ill-conditioned; images stay float32.
"""

import dataclasses
import math

import numpy as np
import tensorflow as tf

from csgan_tf.sensing.operator import Operator

_CHUNK_PIXELS = 2**23


@dataclasses.dataclass(frozen=True)
class Moments:
    """The mean of some images, and factors with VᵀΣV = FᵀF and VᵀΣ = FᵀG. k is min(N, rank)."""

    mean: tf.Tensor  # μ, [n]
    projected_mean: tf.Tensor  # Vᵀμ, [rank]
    projected_factor: tf.Tensor  # F, [k, rank]
    image_factor: tf.Tensor  # G, [k, n]


def measure_moments(operator: Operator, images: np.ndarray) -> Moments:
    """For centred images X [N, n] over √N, the QR factors X V = Q F give F, and G = QᵀX."""
    from scipy import linalg

    count, size = len(images), math.prod(operator.image_shape)
    mean = images.mean(axis=0, dtype=np.float64).astype(np.float32)
    step = max(1, _CHUNK_PIXELS // size)
    chunks = [slice(start, start + step) for start in range(0, count, step)]

    def centred(rows: slice) -> tf.Tensor:
        return tf.constant((np.asarray(images[rows], np.float32) - mean) / math.sqrt(count))

    projected = np.empty((count, operator.rank), np.float32, order="F")
    for rows in chunks:
        projected[rows] = operator.project(centred(rows))
    mixing, factor = linalg.qr(projected, mode="economic", overwrite_a=True)
    image_factor = tf.zeros([len(factor), size])
    for rows in chunks:
        flat = tf.reshape(centred(rows), [-1, size])
        image_factor += tf.matmul(mixing[rows], flat, transpose_a=True)
    return Moments(
        mean=tf.constant(mean.ravel()),
        projected_mean=tf.cast(operator.project(tf.constant(mean[None]))[0], tf.float64),
        projected_factor=tf.constant(factor, tf.float64),
        image_factor=image_factor,
    )


class Isotropic:
    """Σ = εI."""

    def __init__(self, operator: Operator, variance: float, noise_std: float) -> None:
        self._operator = operator
        self._variance = variance
        singular_values = operator.singular_values
        # Even exact measurements carry float32 rounding, which whitening magnifies.
        rounding = float(np.finfo(np.float32).eps) * singular_values.max()
        noise = (noise_std**2 + rounding**2) / singular_values**2
        self._precisions = tf.constant(1 / (variance + noise))

    def solve(self, residuals: tf.Tensor) -> tf.Tensor:
        """(VᵀΣV + N)⁻¹ r for each row of [B, rank]."""
        return residuals * self._precisions

    def spread(self, solved: tf.Tensor) -> tf.Tensor:
        """Σ V a: [B, rank] to flat images [B, n]."""
        images = self._operator.backproject(tf.cast(self._variance * solved, tf.float32))
        return tf.reshape(images, [len(solved), -1])


class LowRankUpdate:
    """Σ = base + share · a sample covariance, solved through Woodbury's identity."""

    def __init__(self, base: "Isotropic | LowRankUpdate", moments: Moments, share: float) -> None:
        self._base = base
        self._moments = moments
        self._share = share
        factor = moments.projected_factor
        weighted = share * base.solve(factor)
        core = tf.eye(len(factor), dtype=tf.float64) + tf.matmul(weighted, factor, transpose_b=True)
        root = tf.linalg.cholesky(core)
        self._gain = tf.linalg.cholesky_solve(root, weighted)
        # How much the update adds to log det(VᵀΣV + N).
        self.added_log_det = 2 * tf.reduce_sum(tf.math.log(tf.linalg.diag_part(root)))

    def solve(self, residuals: tf.Tensor) -> tf.Tensor:
        explained = tf.matmul(residuals, self._gain, transpose_b=True)
        return self._base.solve(residuals - explained @ self._moments.projected_factor)

    def spread(self, solved: tf.Tensor) -> tf.Tensor:
        return self._base.spread(solved) + self.spread_update(solved)

    def spread_update(self, solved: tf.Tensor) -> tf.Tensor:
        """The sample covariance's part of `spread`."""
        weights = self._share * tf.matmul(solved, self._moments.projected_factor, transpose_b=True)
        return tf.cast(weights, tf.float32) @ self._moments.image_factor
