"""Measurements in the form that the solvers use: whitened, with a noise level free of A's scale."""

import dataclasses

import tensorflow as tf

from csgan_tf.sensing.operator import Operator

UNKNOWN_NOISE = -1.0
# Rounding y to float32 is noise too, and no solver should trust y beyond it.
LEAST_NOISE_LEVEL = 1e-8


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
    ) -> Observation:
        """`noise_std` is a scalar or [B], in the units of y, and negative where it is not known."""
        noise_std = tf.reshape(tf.cast(noise_std, tf.float32), [-1, 1]) + tf.zeros_like(y[:, :1])
        known = noise_std >= 0
        level = tf.where(known, operator.level_of(noise_std), floor_level)
        return cls(operator, y, operator.whiten(y), level + LEAST_NOISE_LEVEL, known)

    @property
    def noise_variance(self) -> tf.Tensor:
        """The variance of each whitened entry, [B, rank]."""
        return self.operator.noise_variance(self.noise_level)

    def residual(self, images: tf.Tensor) -> tf.Tensor:
        return self.white - self.operator.project(images)

    def at_level(self, noise_level: tf.Tensor) -> Observation:
        return dataclasses.replace(self, noise_level=noise_level)

    def by_block(self) -> Observation:
        """The same rows, each as the measurement of an image of its own."""
        return dataclasses.replace(self, operator=self.operator.block)

    def simulated(self, operator: Operator, images: tf.Tensor) -> Observation:
        """What another operator would have seen of these images, said to be just as noisy."""
        y, white = operator.forward(images), operator.project(images)
        return dataclasses.replace(self, operator=operator, y=y, white=white)
