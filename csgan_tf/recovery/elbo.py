"""The poster's equation 3: max over pixels x of −½ |A x − y|² + λ ELBO(x)."""

import dataclasses
from collections.abc import Callable

import tensorflow as tf

from csgan_tf.recovery.latent_search import Adam, Moments, descend
from csgan_tf.recovery.observation import Observation

_PIXEL_RATE = 0.02


@dataclasses.dataclass(frozen=True)
class _AdamInUnitRange(Adam):
    def step(
        self, index: tf.Tensor, z: tf.Tensor, gradient: tf.Tensor, moments: Moments
    ) -> tuple[tf.Tensor, Moments]:
        z, moments = super().step(index, z, gradient, moments)
        return tf.clip_by_value(z, 0.0, 1.0), moments


def recover_by_elbo(
    observation: Observation,
    elbo: Callable[[tf.Tensor], tf.Tensor],
    start: tf.Tensor,
    weight: float,
    steps: int,
) -> tf.Tensor:
    """Optimises the pixels from `start` [B, H, W, C], with the residual whitened.

    `weight` is λ without noise. It acts as a variance, so each entry's noise variance adds to it.
    """
    shape = observation.operator.image_shape
    variance = weight + observation.noise_variance

    def objective(pixels: tf.Tensor) -> tf.Tensor:
        images = tf.reshape(pixels, [-1, *shape])
        misfit = tf.reduce_sum(tf.square(observation.residual(images)) / variance, axis=1)
        return misfit / 2 - elbo(images)

    pixels = tf.reshape(start, [-1, shape[0] * shape[1] * shape[2]])
    found = descend(objective, pixels, _AdamInUnitRange(_PIXEL_RATE), steps + 1)
    return tf.reshape(found.best, [-1, *shape])
