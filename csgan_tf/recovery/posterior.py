"""The one Gaussian posterior, which refinement and every linear estimate are cases of:

    x = mean + C Bᵀ (B C Bᵀ + N)⁻¹ (w − B mean)

B is the whitened operator, w the whitened measurements and N their diagonal noise covariance.
"""

from collections.abc import Callable

import tensorflow as tf

from csgan_tf.recovery.observation import Observation
from csgan_tf.sensing.solving import Covariance, PixelVariances, conjugate_gradients
from csgan_tf.sensing.stationary import MEAN_LEVEL, Stationary

# Rough squared error of G(z) a pixel. Whitened entries noisier than this count for less.
GENERATOR_ERROR = 0.01
_MOST_STEPS = 200


def posterior_mean(
    observation: Observation, mean: tf.Tensor, covariance: Covariance, steps: int = _MOST_STEPS
) -> tf.Tensor:
    """x above. `steps` limits the conjugate-gradient steps, where there is no closed form."""
    if steps == 0:
        return mean
    operator, level = observation.operator, observation.noise_level
    return mean + operator.solve(covariance, level, observation.residual(mean), steps).change


def stationary_estimate(observation: Observation) -> tf.Tensor:
    """The posterior mean for a photograph of which nothing more is known."""
    shape = observation.operator.image_shape
    return posterior_mean(observation, tf.fill([1, *shape], MEAN_LEVEL), Stationary(shape))


def even_variance(observation: Observation, mean: tf.Tensor) -> tf.Tensor:
    """A multiple of I, scaled to the residual so that it weighs rightly against the noise."""
    weights = 1 / (GENERATOR_ERROR + observation.noise_variance)
    energy = tf.reduce_sum(weights * tf.square(observation.residual(mean)), axis=1)
    scale = energy / tf.reduce_sum(weights, axis=1)
    return tf.ones_like(mean) * tf.reshape(scale, [-1, 1, 1, 1])


def pull(
    observation: Observation, mean: tf.Tensor, variance: tf.Tensor, steps: int, trainable: bool
) -> tf.Tensor:
    """Bᵀ (B C Bᵀ + N)⁻¹ (w − B mean) for a diagonal C, so that x = mean + variance · pull.

    It tells which way y pulls each pixel, however sure of it the prior is. If `trainable`, it has
    the gradient of the exact solution. That takes one more solve, and is cheaper and steadier than
    differentiating the iterations.
    """
    operator = observation.operator

    def solved(
        mean: tf.Tensor, variance: tf.Tensor, level: tf.Tensor
    ) -> tuple[tf.Tensor, Callable]:
        def solve(target: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            return conjugate_gradients(operator, PixelVariances(variance), level, target, steps)

        dual, direction = solve(observation.residual(mean))

        def gradients(upstream: tf.Tensor) -> tuple[tf.Tensor, ...]:
            adjoint, for_mean = solve(-operator.project(upstream))
            for_level = tf.reduce_sum(operator.noise_variance(dual * adjoint), 1, keepdims=True)
            return for_mean, direction * for_mean, for_level

        return direction, gradients

    if not steps:
        return tf.zeros_like(mean)
    arguments = mean, variance, observation.noise_level
    return tf.custom_gradient(solved)(*arguments) if trainable else solved(*arguments)[0]
