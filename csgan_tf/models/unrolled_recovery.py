"""How the default method recovers: one network from y to the image.

y -> encoder -> latent steps -> G(z) -> refinement -> (corrector -> refinement) for each stage.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import keras
import tensorflow as tf

from csgan_tf.config import Config
from csgan_tf.models.prior import Generate, Grid, Prior
from csgan_tf.networks.linear import LinearEstimate
from csgan_tf.networks.unrolled import LOG_VARIANCE_RANGE, Corrector, Encoder, Generator, NoiseGauge
from csgan_tf.recovery.latent_search import GradientDescent, descend
from csgan_tf.recovery.observation import Observation, noise_profile
from csgan_tf.recovery.refinement import refine
from csgan_tf.sensing.blocks import to_blocks, to_pictures
from csgan_tf.sensing.operator import Operator

_RATE_UNIT = 50_000
_LINEAR_SHARE = 0.8
# G(z)'s starting share, by `has_variances`. On photographs the linear estimate is far better.
_FIRST_TRUST = {True: 0.7, False: 0.1}


class Pass(NamedTuple):
    images: tf.Tensor
    generated: tf.Tensor
    z: tf.Tensor


class _State(NamedTuple):
    """What one stage hands to the next."""

    images: tf.Tensor
    mean: tf.Tensor  # the images before they were fitted to y
    log_variance: tf.Tensor | None
    memory: tf.Tensor | None


class UnrolledRecovery(Prior):
    recoveries = ("refined", "latent")
    can_generate = False
    searches = False

    def __init__(self, config: Config, operator: Operator, num_classes: int = 0) -> None:
        super().__init__(config, operator, num_classes)
        shape, rank = operator.image_shape, operator.rank
        self.linear = LinearEstimate(shape, noise_profile(operator))
        self.encoder = Encoder(rank, config.latent_dim)
        self.has_variances = config.refinement == "variances" or not self.linear.is_dense
        self.generator = Generator(config.latent_dim, shape, self.has_variances)
        # In: the image, its last change and G(z). Out: a change. Variances add one to each.
        maps = (4, 2) if self.has_variances else (3, 1)
        self.correctors = [
            Corrector(shape[2], *maps, config.width, config.depth, config.fold)
            for _ in range(config.stages)
        ]
        self.gauges = [NoiseGauge(rank, 3) for _ in range(config.stages + 2)]
        self.log_rates = self._learned("log_rates", max(config.inner_steps, 1))
        # The share of G(z) in the first estimate, then that of each linear correction.
        self.shares = self._learned("shares", 2 + (0 if self.has_variances else config.stages))

    def frozen_generator(self) -> Generate:
        mean = tf.clip_by_value(self.linear.mean, 0.02, 0.98)
        logits = tf.math.log(mean / (1 - mean))
        return lambda z: tf.sigmoid(logits + self.generator(z))

    def _recover(
        self, observation: Observation, recovery: str, grid: Grid
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        return self.unroll(observation, grid, refined=recovery == "refined")

    def unroll(
        self, observation: Observation, grid: Grid, refined: bool = True, training: bool = False
    ) -> Pass:
        own = observation.operator is self.operator
        white = observation.white if own else self._as_own_measurements(observation)
        mean = self.linear.mean[None]
        coefficients = self.linear.coefficients(white - self.operator.project(mean))
        level = self._noise_level(0, observation, coefficients, [observation.noise_level] * 3)

        z = self._encode(observation, coefficients, level)
        generated = self.frozen_generator()(z)
        if not refined:
            return Pass(generated, generated, z)

        # G learns from its own error. The stages' far noisier gradient would flatten it.
        guide = tf.stop_gradient(generated)
        trust = self.shares[0] + _FIRST_TRUST[self.has_variances]
        state = _State(guide, mean + trust * (guide - mean), None, None)
        if self.has_variances:
            state = state._replace(log_variance=self.generator.log_variance(tf.stop_gradient(z)))
        # A covariance step exists only for the model's own operator.
        seen = observation
        if not own and not self.has_variances:
            seen = replace(observation, operator=self.operator, white=white)
        for stage in range(self.config.stages + 1):
            if stage:
                state = self._correct(stage - 1, state, guide, grid)
            images, level = self._fit(stage, state, seen, level, training)
            state = state._replace(images=images)
        if seen is not observation:
            images = self._fit_evenly(observation, images, level)
        return Pass(images, generated, z)

    def _fit(
        self, stage: int, state: _State, observation: Observation, level: tf.Tensor, training: bool
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Moves the state's mean towards y. Gives that image, and the noise level as now judged."""
        own, mean = observation.operator is self.operator, state.mean
        variance = None if state.log_variance is None else tf.exp(state.log_variance)
        if own:
            coefficients = self.linear.coefficients(observation.residual(mean))
            overshoot = tf.square(state.images - tf.clip_by_value(state.images, 0.0, 1.0))
            doubt = tf.square(state.images - mean) if variance is None else variance
            clues = [level, _row_mean(doubt), _row_mean(overshoot)]
            level = self._noise_level(stage + 1, observation, coefficients, clues)
            if self.linear.is_dense and (stage == 0 or variance is None):
                share = _LINEAR_SHARE + self.shares[stage + 1]
                mean += share * self.linear.correction(coefficients, level)
                if variance is None:
                    return mean, level
        assert variance is not None
        noise, steps = observation.noise_variance(level), self.config.cg_steps
        operator, white = observation.operator, observation.white
        return refine(operator, white, mean, variance, noise, steps, training), level

    def _encode(
        self, observation: Observation, coefficients: tf.Tensor, level: tf.Tensor
    ) -> tf.Tensor:
        """A first guess at z, then the inner loop with learned step sizes."""
        spectrum = self.linear.spectrum
        # Half-way to whitening: strong coefficients stay louder, and noisy ones are muted.
        gain = spectrum**0.75 / (spectrum + level) / tf.reduce_mean(tf.sqrt(spectrum)) ** 0.5
        z = self.encoder(coefficients * gain)
        generate = self.frozen_generator()
        weights = 1 / (1 + tf.stop_gradient(observation.noise_variance(level)) / 0.01)
        # One step size suits any size of image and any m.
        weights *= _RATE_UNIT / observation.operator.rank / math.prod(self.operator.image_shape)

        def objective(z: tf.Tensor) -> tf.Tensor:
            return tf.reduce_sum(weights * tf.square(observation.residual(generate(z))), axis=1)

        rule = GradientDescent(tf.exp(self.log_rates), longest=0.5)
        return descend(objective, z, rule, self.config.inner_steps).last

    def _correct(self, index: int, state: _State, generated: tf.Tensor, grid: Grid) -> _State:
        """The next mean and log variance. The corrector sees whole pictures, so no seams form."""
        images, mean, log_variance, memory = state
        features = [2 * images - 0.5, 4 * (images - mean), generated]
        if log_variance is not None:
            features.append((log_variance + 5) / 3)
        if self.config.blocks:
            features = [to_pictures(each, *grid) for each in features]
        updates, memory = self.correctors[index](features, memory)
        if self.config.blocks:
            updates = [to_blocks(each, self.operator.image_shape) for each in updates]
        if log_variance is not None:
            log_variance = tf.clip_by_value(log_variance + 3 * updates[1], *LOG_VARIANCE_RANGE)
        mean = tf.clip_by_value(images + 0.5 * updates[0], 0.0, 1.0)
        return _State(images, mean, log_variance, memory)

    def _noise_level(
        self, index: int, observation: Observation, coefficients: tf.Tensor, clues: list[tf.Tensor]
    ) -> tf.Tensor:
        above_floor = self.gauges[index](coefficients, tf.concat(clues, axis=1))
        return observation.noise_level + tf.where(observation.noise_known, 0.0, above_floor)

    def _as_own_measurements(self, observation: Observation) -> tf.Tensor:
        """What the model's operator would have seen, judging by an estimate under another."""
        if self.has_variances:
            images, _, _ = super()._recover(observation, "refined", (1, 1))
        else:
            # Outside training, all rows are told the same noise.
            noise = observation.noise_variance(observation.noise_level)[0]
            images = self.linear.under(observation.operator.project, observation.white, noise)
            images = self._fit_evenly(observation, images, observation.noise_level)
        return self.operator.project(images)

    def _fit_evenly(self, observation: Observation, mean: tf.Tensor, level: tf.Tensor) -> tf.Tensor:
        """With D = I, one conjugate-gradient step is exact."""
        variance, noise = self._even_variance(observation, mean), observation.noise_variance(level)
        return refine(observation.operator, observation.white, mean, variance, noise, 1)

    def networks(self) -> dict[str, Sequence[keras.Variable]]:
        layers: dict[str, keras.layers.Layer] = {
            "linear": self.linear,
            "encoder": self.encoder,
            "generator": self.generator,
            **{f"corrector_{i}": layer for i, layer in enumerate(self.correctors)},
            **{f"gauge_{i}": layer for i, layer in enumerate(self.gauges)},
        }
        weights = {name: layer.weights for name, layer in layers.items()}
        return super().networks() | weights | {"steps": [self.log_rates, self.shares]}

    def _learned(self, name: str, size: int) -> keras.Variable:
        return self.add_weight(name=name, shape=(size,), initializer="zeros", autocast=False)


def _row_mean(images: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(images, axis=[1, 2, 3])[:, None]
