"""How the default method recovers: one network from y to the image.

y -> encoder -> latent steps -> G(z) -> data step -> (corrector -> data step) for each stage.
"""

import math
from typing import NamedTuple

import keras
import tensorflow as tf

from csgan_tf.config import UnrolledConfig
from csgan_tf.networks.unrolled import Corrector, Encoder, Gauge, Generator
from csgan_tf.recovery.data_steps import DATA_STEPS, ByCovariance, State
from csgan_tf.recovery.early_stop import stopped_early
from csgan_tf.recovery.error_map import ErrorMap
from csgan_tf.recovery.generative import Generate
from csgan_tf.recovery.latent_search import GradientDescent, descend
from csgan_tf.recovery.linear import fullest_estimate
from csgan_tf.recovery.observation import Observation
from csgan_tf.recovery.posterior import GENERATOR_ERROR
from csgan_tf.recovery.reconstructor import Reconstructor, Result, as_noise_std
from csgan_tf.sensing.first_rows import FirstRows, count_as_first_rows
from csgan_tf.sensing.operator import Operator

_RATE_UNIT = 50_000
# From a higher level, training would drive the variances to their bound to outweigh it.
_FIRST_LOG_LEVEL = -9.0


class Draft(NamedTuple):
    """What one data step made, and the noise level at which it did."""

    images: tf.Tensor
    level: tf.Tensor


class UnrolledNetwork(keras.layers.Layer):
    """The weights, and the pass through them. `operator` is that of one image or block."""

    def __init__(self, config: UnrolledConfig, operator: Operator) -> None:
        # Only the networks inside follow the precision: y and the statistics stay float32.
        super().__init__(dtype="float32")
        self.config, self.operator = config, operator
        shape, rank = operator.image_shape, operator.rank
        self._refinement = config.refinement_under(rank, shape)
        step, _ = DATA_STEPS[self._refinement]
        inputs, outputs = step.maps[0] + bool(config.stranger_share), step.maps[1]
        self.linear = fullest_estimate(operator)
        self.encoder = Encoder(rank * (2 if config.early_stop_share else 1), config.latent_dim)
        self.generator = Generator(config.latent_dim, shape, spreads=outputs > 1)
        self.correctors = [
            Corrector(
                shape[2], inputs, outputs, config.width, config.depth, config.fold, config.leak
            )
            for _ in range(config.stages)
        ]
        self.gauges = [Gauge(rank, 3, _FIRST_LOG_LEVEL) for _ in range(config.stages + 2)]
        self.error_map = ErrorMap(config, operator, inputs) if config.error_map else None
        self.log_rates = self._learned("log_rates", max(config.inner_steps, 1))
        # The share of G(z) in the first estimate, then that of each linear correction.
        self.shares = self._learned("shares", 1 + step.num_shares(config.stages))
        self.built = True

    def frozen_generator(self) -> Generate:
        mean = tf.clip_by_value(self.linear.mean, 0.02, 0.98)
        logits = tf.math.log(mean / (1 - mean))
        return lambda z: tf.sigmoid(logits + self.generator(z))

    def unroll(
        self,
        observation: Observation,
        refined: bool = True,
        training: bool = False,
        drafts: list[Draft] | None = None,
        counts: tf.Tensor | None = None,
    ) -> Result:
        """One image for each row of y, or for its first `counts` entries.

        Only the correctors see whole pictures. Every data step is added to `drafts`.
        """
        pictures, observation = observation.operator, observation.by_block()
        given, (kind, elsewhere) = observation.operator, DATA_STEPS[self._refinement]
        # A stored covariance serves any operator without a search, first rows too.
        masks = self._refinement == "variances" or self.config.early_stop_share
        if (
            masks
            and given is not self.operator
            and (count := count_as_first_rows(given, self.operator))
        ):
            counts = tf.fill(tf.shape(observation.y)[:1], count)
        if counts is not None:
            observation = stopped_early(observation, self.operator, counts)
        elif given is not self.operator:
            kind = elsewhere
        step = kind(self, observation, training)

        mean = self.linear.mean[None]
        coefficients = self.linear.coefficients(step.readable.residual(mean))
        level = self.judge_noise(0, observation, coefficients, [observation.noise_level] * 3)
        z = self._encode(observation, coefficients, level)
        images = generated = self.frozen_generator()(z)
        std, drafts = None, [] if drafts is None else drafts
        if refined:
            # G learns from its own error. The stages' far noisier gradient would flatten it.
            guide = tf.stop_gradient(generated)
            trust = self.shares[0] + step.first_trust
            state = State(guide, mean + trust * (guide - mean), step.start(z))
            state, level = step.fit(0, state, level)
            drafts.append(Draft(state.images, level))
            for stage, corrector in enumerate(self.correctors, 1):
                state = _correct(corrector, step, state, guide, pictures)
                state, level = step.fit(stage, state, level)
                drafts.append(Draft(state.images, level))
            images = step.finished(state.images, level)
            if self.error_map is not None:
                state = state._replace(images=images)
                std, level = self.error_map.read(step, state, guide, coefficients, level, pictures)
        noise_std = as_noise_std(observation.operator, level)
        return Result(images, std, generated=generated, latents=z, noise_std=noise_std)

    def judge_noise(
        self, index: int, observation: Observation, coefficients: tf.Tensor, clues: list[tf.Tensor]
    ) -> tf.Tensor:
        """The level to work with. It serves the picture, and may end far above the true one."""
        more = self.gauges[index](coefficients, tf.concat(clues, axis=1))
        if self.error_map is None:  # Then this level is the one reported, so a told one must stay.
            more = tf.where(observation.noise_known, 0.0, more)
        return observation.noise_level + more

    def _encode(
        self, observation: Observation, coefficients: tf.Tensor, level: tf.Tensor
    ) -> tf.Tensor:
        """A first guess at z, then the inner loop with learned step sizes."""
        spectrum, operator = self.linear.spectrum, observation.operator
        # Half-way to whitening: strong coefficients stay louder, and noisy ones are muted.
        gain = spectrum**0.75 / (spectrum + level) / tf.reduce_mean(tf.sqrt(spectrum)) ** 0.5
        features = [coefficients * gain]
        if self.config.early_stop_share:
            shown = (
                operator.shown if isinstance(operator, FirstRows) else tf.ones_like(coefficients)
            )
            features.append(1 - shown)
        z = self.encoder(tf.concat(features, axis=1))
        generate = self.frozen_generator()
        weights = 1 / (1 + tf.stop_gradient(operator.noise_variance(level)) / GENERATOR_ERROR)
        # One step size suits any size of image and any m.
        weights *= _RATE_UNIT / operator.rank / math.prod(operator.image_shape)

        def objective(z: tf.Tensor) -> tf.Tensor:
            return tf.reduce_sum(weights * tf.square(observation.residual(generate(z))), axis=1)

        rule = GradientDescent(tf.exp(self.log_rates), longest=0.5)
        return descend(objective, z, rule, self.config.inner_steps).last

    def _learned(self, name: str, size: int) -> keras.Variable:
        return self.add_weight(name=name, shape=(size,), initializer="zeros", autocast=False)


class UnrolledRecovery(Reconstructor):
    judges_noise, assumes_floor = True, False

    def __init__(self, network: UnrolledNetwork, floor_level: float, refined: bool) -> None:
        self._network, self.floor_level, self._refined = network, floor_level, refined

    def estimate(self, observation: Observation) -> Result:
        return self._network.unroll(observation, self._refined).joined(observation.operator)


def _correct(
    corrector: Corrector, step: ByCovariance, state: State, generated: tf.Tensor, pictures: Operator
) -> State:
    """The next mean and log variance. The corrector sees whole pictures, so no seams form."""
    images, features = state.images, step.seen_by_corrector(state, generated)
    updates, memory = corrector([pictures.join(each) for each in features], state.memory)
    change, *others = map(pictures.split, updates)
    mean = tf.clip_by_value(images + 0.5 * change, 0.0, 1.0)
    return State(images, mean, step.updated(state, others), memory)
