"""What every method shares: measuring, the latent search, refinement and the Keras plumbing."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from csgan_tf.config import Config
from csgan_tf.errors import InputError
from csgan_tf.models import losses
from csgan_tf.models.randomness import Draws
from csgan_tf.recovery.latent_search import Adam, Objective, descend, search
from csgan_tf.recovery.observation import Observation, noise_unit
from csgan_tf.recovery.refinement import refine
from csgan_tf.sensing.noise import add_noise, default_noise_std
from csgan_tf.sensing.operator import Operator

UNKNOWN_NOISE = -1.0
LOWEST_SNR_DB = 10.0
# Rough squared error of G(z) a pixel. Whitened entries noisier than this count for less.
_GENERATOR_ERROR = 0.01
_CHUNK_ROWS = 500

Batch = dict[str, tf.Tensor]
Logs = dict[str, tf.Tensor]
Generate = Callable[[tf.Tensor], tf.Tensor]
Grid = tuple[int | tf.Tensor, int | tf.Tensor]


class Recovered(NamedTuple):
    images: tf.Tensor  # [B, H, W, C] in [0, 1]
    generated: tf.Tensor  # G(z), likewise
    latents: tf.Tensor  # [B, k]
    misfit: tf.Tensor  # [B]; |A G(z) − y| / |y|


class Prior(keras.Model):
    """A generative prior for one operator. `fit` takes batches of images, of (images, labels), or
    dicts with "images", "labels" and "measurements". Calling the model reconstructs y.
    """

    recoveries: ClassVar[tuple[str, ...]]  # the most accurate first
    learns_from_measurements: ClassVar[bool] = False
    # Whether z ~ N(0, I) gives images like the data, and whether recovery is a long search.
    can_generate: ClassVar[bool] = True
    searches: ClassVar[bool] = True

    def __init__(self, config: Config, operator: Operator, num_classes: int = 0) -> None:
        # Only the networks inside follow the precision: y and the statistics stay float32.
        super().__init__(name=config.method, dtype="float32")
        self.config, self.operator, self.num_classes = config, operator, num_classes
        self.noise_std = (
            default_noise_std(operator) if config.noise_std is None else config.noise_std
        )
        self.floor_level = (self.noise_std / noise_unit(operator)) ** 2
        # The rms of y over the training data, and that of its bright rows.
        self.typical_rms = self._statistic("typical_rms")
        self.bright_rms = self._statistic("bright_rms")
        # A method that learns its classifier jointly puts it here.
        self.classifier: keras.layers.Layer | None = None
        self.test_error = keras.metrics.Mean("mse")
        self.built = True

    def frozen_generator(self) -> Generate:
        """G in inference mode, in the form that is quickest inside a loop."""
        raise NotImplementedError

    def networks(self) -> dict[str, Sequence[keras.Variable]]:
        """The model's variables under the names that a run stores them by."""
        return {"statistics": [self.typical_rms, self.bright_rms]}

    def optimizers(self) -> dict[str, keras.optimizers.Optimizer]:
        """Makes the optimizers, built. "main" is applied once a step, so it counts the steps."""
        raise NotImplementedError

    def learn(self, batch: Batch, draws: Draws) -> Logs:
        """One training step."""
        raise NotImplementedError

    def adapt(self, images: np.ndarray | None, measurements: np.ndarray | None = None) -> None:
        """Takes statistics of a sample of the training data, before training."""
        rows = [] if measurements is None else [measurements]
        if images is not None:
            rows += [self.operator.forward(as_floats(each)).numpy() for each in in_chunks(images)]
        power = np.mean(np.square(np.concatenate(rows), dtype=np.float64), axis=1)
        self.typical_rms.assign(np.sqrt(power.mean()))
        self.bright_rms.assign(bright_level(np.sqrt(power)))

    def recover(
        self,
        y: tf.Tensor,
        noise_std: float | tf.Tensor = UNKNOWN_NOISE,
        recovery: str | None = None,
        operator: Operator | None = None,
        grid: Grid = (1, 1),
    ) -> Recovered:
        """Images from y [B, m], measured by `operator` if that is not the model's own.

        With a `grid` of (rows, columns), consecutive rows of y are the blocks of whole pictures.
        """
        observation = self.observe(y, noise_std, operator)
        images, generated, z = self._recover(observation, self.checked_recovery(recovery), grid)
        images, generated = (tf.clip_by_value(each, 0.0, 1.0) for each in (images, generated))
        return Recovered(images, generated, z, self._misfit(observation, generated))

    def generate(self, z: tf.Tensor) -> tf.Tensor:
        return tf.clip_by_value(self.frozen_generator()(z), 0.0, 1.0)

    def relative_brightness(self, operator: Operator) -> float:
        """How much larger y is under `operator` than under the model's own, for images of G."""
        if operator is self.operator:
            return 1.0
        z = np.random.default_rng(0).standard_normal((64, self.config.latent_dim), np.float32)
        with tf.init_scope():
            images = self.generate(tf.constant(z))
            other, own = (each.forward(images).numpy() for each in (operator, self.operator))
        return float(np.sqrt(np.mean(other.astype(float) ** 2) / np.mean(own.astype(float) ** 2)))

    def checked_recovery(self, recovery: str | None) -> str:
        if recovery is not None and recovery not in self.recoveries:
            raise InputError(
                f"A {self.config.method} run has no --recovery={recovery}; "
                f"use {' or '.join(self.recoveries)}."
            )
        return recovery or self.recoveries[0]

    def observe(
        self, y: tf.Tensor, noise_std: float | tf.Tensor, operator: Operator | None = None
    ) -> Observation:
        return Observation.of(operator or self.operator, y, noise_std, self.floor_level)

    def measure(self, images: tf.Tensor, draws: Draws) -> tf.Tensor:
        return add_noise(self.operator.forward(images), self.noise_std, draws.seed())

    def latent_problem(
        self, observation: Observation
    ) -> tuple[Callable[..., Objective], list[tf.Tensor]]:
        """Equation 16, as a function from per-row targets to an objective, and those targets."""
        generate, operator = self.frozen_generator(), observation.operator
        if self.config.whiten:
            noise = observation.noise_variance(observation.noise_level)
            # A row of N(0, 1) entries has squared length n, so the paper's weights carry over.
            pixels = math.prod(operator.image_shape)
            weights = tf.sqrt(pixels / (1 + noise / _GENERATOR_ERROR))
            measure, targets = operator.project, [observation.white, weights]
        else:
            measure, targets = operator.forward, [observation.y, tf.ones_like(observation.y)]

        def objective_for(target: tf.Tensor, weights: tf.Tensor) -> Objective:
            return lambda z: losses.latent_loss(
                weights * (measure(generate(z)) - target), z, self.config.prior_weight
            )

        return objective_for, targets

    def find_latents(self, observation: Observation) -> tf.Tensor:
        """The test protocol: the best z over `restarts` descents from fixed random starts."""
        config = self.config
        starts = np.random.default_rng(config.seed).standard_normal(
            (config.restarts, config.latent_dim), np.float32
        )
        rule = Adam(config.search_rate)
        return search(
            *self.latent_problem(observation), tf.constant(starts), rule, config.search_steps
        )

    def inner_loop(self, y: tf.Tensor, z: tf.Tensor, penalty: Objective | None = None) -> tf.Tensor:
        """Lines 6 to 8 of Algorithm 1: moves z towards explaining y."""

        def move(y: tf.Tensor, z: tf.Tensor) -> tf.Tensor:
            objective_for, targets = self.latent_problem(self.observe(y, UNKNOWN_NOISE))
            fit = objective_for(*targets)
            objective = fit if penalty is None else lambda z: fit(z) + penalty(z)
            return descend(objective, z, Adam(self.config.inner_rate), self.config.inner_steps).last

        return tf.stop_gradient(self.with_xla(move)(y, z))

    def with_xla(self, function: Callable) -> Callable:
        """`function` under XLA where the run uses it. Draw random numbers outside it."""
        return tf.function(function, jit_compile=True) if self.config.xla == "on" else function

    def minimize(
        self, name: str, loss: tf.Tensor, tape: tf.GradientTape, variables: list[keras.Variable]
    ) -> None:
        """One step of the optimizer `name` on a loss that is a mean over this replica's rows."""
        sources = [variable.value for variable in variables]
        gradients = tape.gradient(loss, sources, unconnected_gradients="zero")
        self.apply_gradients(name, gradients, variables)

    def apply_gradients(
        self, name: str, gradients: list[tf.Tensor], variables: list[keras.Variable]
    ) -> None:
        """The same step, from this replica's gradients."""
        replicas = tf.distribute.get_strategy().num_replicas_in_sync
        if replicas > 1:
            gradients = [tf.convert_to_tensor(gradient) / replicas for gradient in gradients]
        self.named_optimizers[name].apply(gradients, variables)

    def compile(self, **keras_options: Any) -> None:
        """Takes no optimizer or loss: the method has its own, set by the configuration."""
        optimizers = self.optimizers()
        super().compile(optimizer=optimizers["main"], jit_compile=False, **keras_options)
        self.named_optimizers = optimizers

    def call(self, y: tf.Tensor) -> tf.Tensor:
        return self.recover(y).images

    def train_step(self, data: Any) -> Logs:
        return self.learn(as_batch(data), Draws(self.config.seed, self.optimizer.iterations))

    def test_step(self, data: Any) -> Logs:
        images = as_batch(data)["images"]
        estimate = self(self.measure(images, Draws(self.config.seed, tf.constant(-1))))
        self.test_error.update_state(losses.squared_error(estimate, images))
        return {"mse": self.test_error.result()}

    def _recover(
        self, observation: Observation, recovery: str, grid: Grid
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The images, G(z) and z."""
        z = self.find_latents(observation)
        generated = self.frozen_generator()(z)
        if recovery == "latent":
            return generated, generated, z
        variance = self._pixel_variance(z, observation, generated)
        noise = observation.noise_variance(observation.noise_level)
        operator, steps = observation.operator, self.config.cg_steps
        return refine(operator, observation.white, generated, variance, noise, steps), generated, z

    def _pixel_variance(
        self, z: tf.Tensor, observation: Observation, generated: tf.Tensor
    ) -> tf.Tensor:
        return self._even_variance(observation, generated)

    def _even_variance(self, observation: Observation, mean: tf.Tensor) -> tf.Tensor:
        """D = I, scaled to the residual so that it weighs rightly against the noise."""
        weights = 1 / (_GENERATOR_ERROR + observation.noise_variance(observation.noise_level))
        energy = tf.reduce_sum(weights * tf.square(observation.residual(mean)), axis=1)
        scale = energy / tf.reduce_sum(weights, axis=1)
        return tf.ones_like(mean) * tf.reshape(scale, [-1, 1, 1, 1])

    def _misfit(self, observation: Observation, generated: tf.Tensor) -> tf.Tensor:
        """Rows darker than a third of the typical are judged as if they were that bright."""
        rms = functools.partial(_row_rms, unit=noise_unit(observation.operator))
        dark = self.typical_rms * self.relative_brightness(observation.operator) / 3
        residual = observation.operator.forward(generated) - observation.y
        return rms(residual) / tf.maximum(rms(observation.y), dark + 1e-30)

    def _statistic(self, name: str) -> keras.Variable:
        return self.add_weight((), "zeros", trainable=False, autocast=False, name=name)


def bright_level(row_rms: np.ndarray) -> float:
    """The rms of y in a file's bright rows, however many dark ones surround them."""
    # From ten rows up, one glitch cannot set the level.
    peak = np.quantile(row_rms, 0.995, method="lower" if len(row_rms) >= 10 else "higher")
    return float(np.quantile(row_rms[row_rms >= peak / 4], 0.9, method="nearest"))


def in_chunks(rows: np.ndarray) -> list[np.ndarray]:
    """Views small enough to be worked on as floats."""
    return np.array_split(rows, math.ceil(len(rows) / _CHUNK_ROWS))


def as_batch(data: Any) -> Batch:
    """Names the parts of what `fit` was given, and makes them floats."""
    if isinstance(data, Mapping):
        # TFDS names its features in the singular.
        names = {"image": "images", "label": "labels"}
        batch: Batch = {names.get(key) or key: value for key, value in data.items()}
    elif isinstance(data, tuple | list):
        batch = dict(zip(("images", "labels"), data, strict=False))
    else:
        batch = {"images": data}
    if "measurements" in batch:
        batch["measurements"] = tf.cast(batch["measurements"], tf.float32)
    if "images" in batch:
        batch["images"] = as_floats(batch["images"])
    return batch


def as_floats(images: np.ndarray | tf.Tensor) -> tf.Tensor:
    """Puts integer images on [0, 1]."""
    return tf.image.convert_image_dtype(images, tf.float32)


def _row_rms(y: tf.Tensor, unit: float) -> tf.Tensor:
    # Dividing first keeps the squares inside float32's range whatever the scale of A.
    return unit * tf.sqrt(tf.reduce_mean(tf.square(y / unit), axis=1))
