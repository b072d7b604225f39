"""The default method: the whole of recovery as one network, trained end to end.

y -> encoder -> latent steps -> G(z) -> refinement -> (corrector -> refinement) for each stage.
"""

from collections.abc import Sequence
from typing import NamedTuple
import os

import keras
import numpy as np
import tensorflow as tf

from csgan_tf.config import Config
from csgan_tf.models import losses
from csgan_tf.models.augmentation import mirrored, shifted
from csgan_tf.models.optimizer import FusedAdam, Trapezoid
from csgan_tf.models.prior import LOWEST_SNR_DB, UNKNOWN_NOISE, Batch, Generate, Grid, Logs, Prior
from csgan_tf.models.randomness import Draws
from csgan_tf.networks.classifiers import JointClassifier
from csgan_tf.networks.dcgan import Discriminator
from csgan_tf.networks.linear import LinearEstimate
from csgan_tf.networks.unrolled import Corrector, Encoder, Generator, NoiseGauge
from csgan_tf.recovery.latent_search import GradientDescent, descend
from csgan_tf.recovery.observation import Observation, noise_profile
from csgan_tf.recovery.refinement import refine
from csgan_tf.sensing.blocks import to_blocks, to_pictures
from csgan_tf.sensing.noise import add_noise, noise_std_at_snr
from csgan_tf.sensing.operator import Operator

X = os.environ.get
# One row in this many is trained above the noise floor.
_NOISY_PERIOD = 4
_GENERATED_WEIGHT = 0.3
_CLASS_WEIGHT = 0.5
_LATENT_MOMENT_WEIGHT = 0.003


class _Pass(NamedTuple):
    images: tf.Tensor
    generated: tf.Tensor
    z: tf.Tensor


class Unrolled(Prior):
    recoveries = ("refined", "latent")
    learns_from_measurements = True
    can_generate = False
    searches = False

    def __init__(self, config: Config, operator: Operator, num_classes: int = 0) -> None:
        super().__init__(config, operator, num_classes)
        shape, rank = operator.image_shape, operator.rank
        self.linear = LinearEstimate(shape, noise_profile(operator), config.learns_from_measurements)
        self.encoder = Encoder(rank, config.latent_dim)
        self.generator = Generator(config.latent_dim, shape)
        self.correctors = [
            Corrector(shape[2], config.width, config.depth, config.fold) for _ in range(config.stages)
        ]
        self.gauges = [NoiseGauge(rank, 3) for _ in range(config.stages + 2)]
        self.log_rates = self._learned("log_rates", max(config.inner_steps, 1))
        self.gates = self._learned("gates", config.stages + 1)
        if config.classifier and num_classes:
            self.classifier = JointClassifier(shape, config.latent_dim, num_classes)
        self.discriminator = Discriminator(shape, 16) if config.adversarial_weight else None

    # Recovery

    def frozen_generator(self) -> Generate:
        return lambda z: self.linear.mean + self.generator(z)

    def _recover(
        self, observation: Observation, recovery: str, grid: Grid
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        return self._run(observation, grid, refined=recovery == "refined")

    def _run(
        self, observation: Observation, grid: Grid, refined: bool = True, training: bool = False
    ) -> _Pass:
        own = observation.operator is self.operator
        white = observation.white if own else self._as_own_measurements(observation)
        mean = self.linear.mean[None]
        coefficients = self.linear.coefficients(white - self.operator.project(mean))
        level = self._noise_level(0, observation, coefficients, [observation.noise_level] * 3)

        z = self._encode(observation, coefficients, level)
        generated = self.frozen_generator()(z)
        if not refined:
            return _Pass(generated, generated, z)

        # G learns from its own error. The stages' far noisier gradient would flatten it.
        images = mean = guide = tf.stop_gradient(generated)
        log_variance, memory = self.generator.log_variance(tf.stop_gradient(z)), None
        for stage in range(self.config.stages + 1):
            if stage:
                mean, log_variance, memory = self._correct(
                    stage - 1, (images, mean, log_variance, guide), memory, grid
                )
            variance = tf.exp(log_variance)
            if own:
                coefficients = self.linear.coefficients(observation.residual(mean))
                overshoot = tf.square(images - tf.clip_by_value(images, 0.0, 1.0))
                clues = [level, _row_mean(variance), _row_mean(overshoot)]
                level = self._noise_level(stage + 1, observation, coefficients, clues)
            start = mean
            if own and self.linear.is_dense and (stage == 0 or X("ALL")):
                gate = (0.0 if stage else 0.5) + self.gates[stage]
                start += gate * self.linear.correction(coefficients, level)
            images = refine(
                observation.operator,
                observation.white,
                start,
                variance,
                observation.noise_variance(level),
                self.config.cg_steps,
                training,
            )
        return _Pass(images, generated, z)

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
        weights *= 100 / observation.operator.rank / _pixels_ratio(self)

        def objective(z: tf.Tensor) -> tf.Tensor:
            return tf.reduce_sum(weights * tf.square(observation.residual(generate(z))), axis=1)

        rule = GradientDescent(0.3 * tf.exp(3 * self.log_rates))
        return descend(objective, z, rule, self.config.inner_steps).last

    def _correct(
        self, index: int, state: Sequence[tf.Tensor], memory: tf.Tensor | None, grid: Grid
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The next mean and log variance. The corrector sees whole pictures, so no seams form."""
        images, mean, log_variance, generated = state
        features = [2 * images - 0.5, 4 * (images - mean), (log_variance + 5) / 3, generated]
        features = tf.concat(features, axis=3)
        if self.config.blocks:
            features = to_pictures(features, *grid)
        update, memory = self.correctors[index](features, memory)
        if self.config.blocks:
            update = to_blocks(update, self.operator.image_shape)
        step, log_factor = tf.split(update, 2, axis=3)
        mean = tf.clip_by_value(images + 0.5 * step, 0.0, 1.0)
        return mean, tf.clip_by_value(log_variance + 3 * log_factor, -14.0, 1.0), memory

    def _noise_level(
        self, index: int, observation: Observation, coefficients: tf.Tensor, clues: list[tf.Tensor]
    ) -> tf.Tensor:
        above_floor = self.gauges[index](coefficients, tf.concat(clues, axis=1))
        return observation.noise_level + tf.where(observation.noise_known, 0.0, above_floor)

    def _as_own_measurements(self, observation: Observation) -> tf.Tensor:
        """What the model's operator would have seen, judging by a latent search under another."""
        images, _, _ = super()._recover(observation, "refined", (1, 1))
        return self.operator.project(images)

    # Training

    def adapt(self, images: np.ndarray | None, measurements: np.ndarray | None = None) -> None:
        super().adapt(images, measurements)
        self.linear.adapt(images, self.operator.project(tf.constant(images)).numpy())

    def learn(self, batch: Batch, draws: Draws) -> Logs:
        images = shifted(batch["images"], self.config.max_shift or 0, draws)
        grid = (1, 1)
        if self.config.blocks:
            shape = self.operator.image_shape
            grid = images.shape[1] // shape[0], images.shape[2] // shape[1]
            images = to_blocks(mirrored(images, draws), shape)
        y, noise_std, noisy = self._measure_at_many_levels(images, grid[0] * grid[1], draws)

        def forward(y: tf.Tensor, noise_std: tf.Tensor) -> _Pass:
            return self._run(self.observe(y, noise_std), grid, training=True)

        with tf.GradientTape() as tape:
            result = self.with_xla(forward)(y, noise_std)
            error = losses.squared_error(result.images, images)
            generated_error = losses.squared_error(result.generated, images)
            loss = _log_error(error, noisy) + _GENERATED_WEIGHT * _log_error(generated_error, noisy)
            loss += _LATENT_MOMENT_WEIGHT * _distance_from_unit_gaussian(result.z)
            logs = {"mse": _mean_where(error, ~noisy)}
            if self.classifier is not None and "labels" in batch:
                labels = batch["labels"]
                logits = self.classifier(result.images, result.z)[: tf.shape(labels)[0]]
                logs["class_loss"] = tf.reduce_mean(
                    tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
                )
                loss += _CLASS_WEIGHT * logs["class_loss"]
        self.minimize("main", loss, tape, self._recovery_variables)
        return {"loss": loss, **logs}

    def _measure_at_many_levels(
        self, images: tf.Tensor, blocks: int, draws: Draws
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """y, the noise level that the model is told, and which rows are above the floor."""
        y = self.operator.forward(images)
        pictures = tf.shape(y)[0] // blocks
        turn = tf.range(pictures) + tf.cast(self.optimizer.iterations % _NOISY_PERIOD, tf.int32)
        noisy = tf.repeat(turn % _NOISY_PERIOD == 0, blocks)
        loudest = noise_std_at_snr(y, LOWEST_SNR_DB)
        loudest = tf.maximum(loudest, self.typical_rms * 10 ** (-LOWEST_SNR_DB / 20))
        quietest = tf.maximum(self.noise_std, loudest / 50)
        fraction = tf.repeat(draws.uniform(pictures) ** 1.5, blocks)
        level = tf.maximum(self.noise_std, loudest * (quietest / (loudest + 1e-30)) ** fraction)
        level = tf.where(noisy, level, self.noise_std)
        told = tf.where(tf.repeat(draws.uniform(pictures) < 0.3, blocks), level, UNKNOWN_NOISE)
        return add_noise(y, level, draws.seed()), told, noisy

    # Variables

    def networks(self) -> dict[str, Sequence[keras.Variable]]:
        layers = {
            "linear": self.linear,
            "encoder": self.encoder,
            "generator": self.generator,
            "classifier": self.classifier,
            "discriminator": self.discriminator,
            **{f"corrector_{i}": layer for i, layer in enumerate(self.correctors)},
            **{f"gauge_{i}": layer for i, layer in enumerate(self.gauges)},
        }
        weights = {name: layer.weights for name, layer in layers.items() if layer is not None}
        return super().networks() | weights | {"steps": [self.log_rates, self.gates]}

    def optimizers(self) -> dict[str, keras.optimizers.Optimizer]:
        hidden = [layer for each in self.correctors for layer in (each.first, *each.middle)]
        main = FusedAdam(
            Trapezoid(self.config.learning_rate, self.config.steps),
            clip_norm=1.0,
            orthogonalized=[layer.kernel for layer in hidden],
        )
        main.build(self._recovery_variables)
        return {"main": main}

    @property
    def _recovery_variables(self) -> list[keras.Variable]:
        critic = [] if self.discriminator is None else self.discriminator.trainable_variables
        excluded = {id(variable) for variable in critic}
        return [variable for variable in self.trainable_variables if id(variable) not in excluded]

    def _learned(self, name: str, size: int) -> keras.Variable:
        return self.add_weight(name=name, shape=(size,), initializer="zeros", autocast=False)


def _pixels_ratio(model: Unrolled) -> float:
    return float(np.prod(model.operator.image_shape)) / 784


def _row_mean(images: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(images, axis=[1, 2, 3])[:, None]


def _mean_where(values: tf.Tensor, chosen: tf.Tensor) -> tf.Tensor:
    weights = tf.cast(chosen, tf.float32)
    return tf.reduce_sum(weights * values) / tf.maximum(tf.reduce_sum(weights), 1.0)


def _log_error(error: tf.Tensor, noisy: tf.Tensor) -> tf.Tensor:
    """log MSE at the floor. Noisy rows enter one by one, or the noisiest would drown the rest."""
    share = tf.reduce_mean(tf.cast(noisy, tf.float32))
    at_floor = tf.math.log(_mean_where(error, ~noisy) + 1e-9)
    return (1 - share) * at_floor + share * _mean_where(tf.math.log(error + 1e-4), noisy)


def _distance_from_unit_gaussian(z: tf.Tensor) -> tf.Tensor:
    """Keeps z near N(0, I), where a search under another operator starts and is held."""
    mean, variance = tf.nn.moments(z, axes=[0])
    return losses.kl_from_unit_gaussian(mean, tf.math.log(variance + 0.01))
