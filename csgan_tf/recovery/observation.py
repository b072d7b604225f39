"""Measurements in the form that the solvers use: whitened, with a noise level free of A's scale."""

import dataclasses

import numpy as np
import tensorflow as tf

from csgan_tf.sensing.operator import Operator

# Rounding y to float32 is noise too, and no solver should trust y beyond it.
LEAST_NOISE_LEVEL = 1e-8


def noise_unit(operator: Operator) -> float:
    """The rms singular value. A noise level is (noise_std / noise_unit)²."""
    return float(np.sqrt(np.mean(np.square(operator.singular_values))))


def noise_profile(operator: Operator) -> np.ndarray:
    """The noise variance of each whitened entry at a noise level of one, [rank]."""
    return np.square(noise_unit(operator) / operator.singular_values).astype(np.float32)


@dataclasses.dataclass(frozen=True)
class Observation:
    """A batch of y = A x + noise."""

    operator: Operator
    y: tf.Tensor  # [B, m]
    white: tf.Tensor  # [B, rank]
    noise_level: tf.Tensor  # [B, 1]; the instrument's floor where the noise is not known
    noise_known: tf.Tensor  # [B, 1]

    @classmethod
    def of(
        cls, operator: Operator, y: tf.Tensor, noise_std: float | tf.Tensor, floor_level: float
    ) -> "Observation":
        """`noise_std` is a scalar or [B], in the units of y, and negative where it is not known."""
        noise_std = tf.reshape(tf.cast(noise_std, tf.float32), [-1, 1]) + tf.zeros_like(y[:, :1])
        known = noise_std >= 0
        level = tf.where(known, tf.square(noise_std / noise_unit(operator)), floor_level)
        return cls(operator, y, operator.whiten(y), level + LEAST_NOISE_LEVEL, known)

    def noise_variance(self, level: tf.Tensor) -> tf.Tensor:
        """The variance of each whitened entry, [B, rank], at levels [B, 1]."""
        return level * noise_profile(self.operator)

    def residual(self, images: tf.Tensor) -> tf.Tensor:
        return self.white - self.operator.project(images)
