"""Recovery by searching a generator's range: the papers' test protocol, and refinement after it."""

import math
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from csgan_tf.config import LatentConfig
from csgan_tf.recovery.latent_search import Adam, Objective, search
from csgan_tf.recovery.observation import Observation
from csgan_tf.recovery.posterior import GENERATOR_ERROR, even_variance, posterior_mean
from csgan_tf.recovery.reconstructor import Reconstructor, Result
from csgan_tf.sensing.solving import PixelVariances

Generate = Callable[[tf.Tensor], tf.Tensor]
# From G(z) and z to a better image.
Polish = Callable[[Observation, tf.Tensor, tf.Tensor], tf.Tensor]


def latent_loss(residual: tf.Tensor, z: tf.Tensor, prior_weight: float) -> tf.Tensor:
    """Equation 16 with means for its sums, [B]. The 2 puts the residual on the [-1, 1] scale."""
    misfit = tf.reduce_mean(tf.square(2 * residual), axis=1)
    return misfit + prior_weight * tf.reduce_mean(tf.square(z), axis=1)


class LatentSearch(Reconstructor):
    """The best G(z) over `restarts` descents from fixed random starts, then `polish` if any.

    `frozen_generator` is called in each graph, and gives G in the form that is quickest in a loop.
    """

    searches = True

    def __init__(
        self,
        config: LatentConfig,
        frozen_generator: Callable[[], Generate],
        floor_level: float,
        polish: Polish | None = None,
        whiten: bool = True,
    ) -> None:
        self._config, self._frozen_generator = config, frozen_generator
        self.floor_level, self._polish, self._whiten = floor_level, polish, whiten

    def problem(self, observation: Observation) -> tuple[Callable[..., Objective], list[tf.Tensor]]:
        """Equation 16, as a function from per-row targets to an objective, and those targets."""
        generate, operator = self._frozen_generator(), observation.operator
        if self._whiten:
            # A row of N(0, 1) entries has squared length n, so the paper's weights carry over.
            pixels = math.prod(operator.image_shape)
            weights = tf.sqrt(pixels / (1 + observation.noise_variance / GENERATOR_ERROR))
            measure, targets = operator.project, [observation.white, weights]
        else:
            measure, targets = operator.forward, [observation.y, tf.ones_like(observation.y)]

        def objective_for(target: tf.Tensor, weights: tf.Tensor) -> Objective:
            return lambda z: latent_loss(
                weights * (measure(generate(z)) - target), z, self._config.prior_weight
            )

        return objective_for, targets

    def estimate_each(self, observation: Observation) -> Result:
        config = self._config
        starts = np.random.default_rng(config.seed).standard_normal(
            (config.restarts, config.latent_dim), np.float32
        )
        rule = Adam(config.search_rate)
        z = search(*self.problem(observation), tf.constant(starts), rule, config.search_steps)
        generated = self._frozen_generator()(z)
        images = generated if self._polish is None else self._polish(observation, generated, z)
        return Result(images, generated=generated, latents=z)


def refinement(steps: int, variance_of: Generate | None = None) -> Polish:
    """Leaves G's range, under the variances that z gives or else under even ones."""

    def refine(observation: Observation, generated: tf.Tensor, z: tf.Tensor) -> tf.Tensor:
        variance = variance_of(z) if variance_of else even_variance(observation, generated)
        return posterior_mean(observation, generated, PixelVariances(variance), steps)

    return refine
