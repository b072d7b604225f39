"""What every method's Keras model shares. It recovers through a `Reconstructor`."""

import logging
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import keras
import numpy as np
import tensorflow as tf

from csgan_tf.archives import Arrays
from csgan_tf.chunks import in_chunks, rows_per_chunk
from csgan_tf.config import Config
from csgan_tf.data.pipelines import as_floats
from csgan_tf.errors import InputError
from csgan_tf.models import losses, privacy
from csgan_tf.models.randomness import Draws
from csgan_tf.models.state import Networks, fits, named_variables, set_state
from csgan_tf.recovery.reconstructor import Reconstructor
from csgan_tf.sensing.brightness import bright_level, row_levels
from csgan_tf.sensing.noise import add_noise, noise_floor
from csgan_tf.sensing.operator import Operator

logger = logging.getLogger(__name__)

Batch = dict[str, tf.Tensor]
Logs = dict[str, tf.Tensor]


class Trainer(keras.Model):
    """Learns a prior for one operator. `fit` takes batches of images, of (images, labels), or
    dicts with "images", "labels" and "measurements". Calling the model reconstructs y.
    """

    recoveries: ClassVar[tuple[str, ...]]  # the most accurate first
    learns_from_measurements: ClassVar[bool] = False
    # Whether z ~ N(0, I) gives images like the data.
    can_generate: ClassVar[bool] = False
    # With blocks, a training image is this many of them a side.
    patch_blocks: ClassVar[int] = 1
    # Those of `networks` that rest on the statistics of one set of images under one operator.
    bound_to_problem: ClassVar[tuple[str, ...]] = ()

    def __init__(self, config: Config, operator: Operator, num_classes: int = 0) -> None:
        # Only the networks inside follow the precision: y and the statistics stay float32.
        super().__init__(name=config.method, dtype="float32")
        self.config: Any = config
        self.operator, self.num_classes = operator, num_classes
        self.noise_std = noise_floor(operator, config.noise_std)
        self.floor_level = operator.level_of(self.noise_std)
        # The rms of y over the training data, and that of its bright rows.
        self.typical_rms = self._statistic("typical_rms")
        self.bright_rms = self._statistic("bright_rms")
        # A method that learns its classifier jointly puts it here.
        self.classifier: keras.layers.Layer | None = None
        self.starts_trained = False
        self.adapted_to = 0  # distinct pictures and rows of y
        # Were it named as in a step's logs, `fit` would report its own idle metrics instead.
        self.test_error = keras.metrics.Mean("test_error")
        self.built = True

    def learn(self, batch: Batch, draws: Draws) -> Logs:
        """One training step."""
        raise NotImplementedError

    def optimizers(self) -> dict[str, keras.optimizers.Optimizer]:
        """Makes the optimizers, built. "main" is applied once a step, so it counts the steps."""
        raise NotImplementedError

    def make_reconstructor(self, recovery: str) -> Reconstructor:
        """For one of `recoveries`. It reads the model's present weights."""
        raise NotImplementedError

    def generate(self, z: tf.Tensor) -> tf.Tensor:
        """G(z), in [0, 1]."""
        raise NotImplementedError

    def networks(self) -> Networks:
        """The model's layers and loose variables, under the names that a run stores them by."""
        return {"statistics": [self.typical_rms, self.bright_rms]}

    def reconstructor(self, recovery: str | None = None) -> Reconstructor:
        if recovery is not None and recovery not in self.recoveries:
            raise InputError(
                f"A {self.config.method} run has no --recovery={recovery}; "
                f"use {' or '.join(self.recoveries)}."
            )
        return self.make_reconstructor(recovery or self.recoveries[0])

    def adapt(
        self, images: np.ndarray | None, measurements: np.ndarray | None = None, out_of: int = 0
    ) -> None:
        """Takes statistics of a sample of the training data, before training.

        `out_of` is the number of distinct training images, where the sample cannot hold them all.
        """
        rows = [] if measurements is None else [measurements]
        if images is not None:
            rows += [self.operator.forward(as_floats(each)).numpy() for each in in_chunks(images)]
        self.adapted_to = privacy.count_distinct(images) + privacy.count_distinct(measurements)
        levels = np.concatenate([row_levels(each) for each in rows])
        self.typical_rms.assign(np.sqrt(np.square(levels).mean()))
        self.bright_rms.assign(bright_level(levels))

    def start_from(self, weights: Arrays, same_problem: bool) -> None:
        """After `adapt`, takes over each network of another run that fits this one."""
        taken, left = False, []
        for group, network in self.networks().items():
            variables = named_variables({group: network})
            is_own = group == "statistics" or (group in self.bound_to_problem and not same_problem)
            if not is_own and fits(variables, weights):
                set_state(variables, weights)
                taken = True
            elif not is_own:
                left.append(group)
        if not taken:
            raise InputError(
                "None of the weights of --init_from fit this run. Keep its --image_shape and the "
                "sizes of its networks."
            )
        if left:
            logger.warning(
                "--init_from has no weights that fit %s, which start afresh.", ", ".join(left)
            )
        self.starts_trained = True

    def typical_images(self) -> tf.Tensor:
        """A few images like the training data, by which another operator's y is judged."""
        count = min(64, rows_per_chunk(self.operator.image_shape))
        z = np.random.default_rng(0).standard_normal((count, self.config.latent_dim), np.float32)
        return self.generate(tf.constant(z))

    def trains_generator(self) -> tf.Tensor | bool:
        return True

    def pictures_to_hide(self) -> int:
        """If it was trained on fewer than this, they can be drawn again from the weights."""
        return privacy.pictures_for_generator(self.operator) if self.can_generate else 0

    def measure(self, images: tf.Tensor, draws: Draws) -> tf.Tensor:
        return add_noise(self.operator.forward(images), self.noise_std, draws.seed())

    def with_xla(self, function: Callable) -> Callable:
        """`function` under XLA where the run uses it. Draw random numbers outside it."""
        if self.config.xla != "on":
            return function
        return tf.function(function, jit_compile=True, autograph=False)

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
        return self.reconstructor().recover(self.operator, y).images

    def train_step(self, data: Any) -> Logs:
        return self.learn(as_batch(data), Draws(self.config.seed, self.optimizer.iterations))

    def test_step(self, data: Any) -> Logs:
        images = as_batch(data)["images"]
        estimate = self(self.measure(images, Draws(self.config.seed, tf.constant(-1))))
        self.test_error.update_state(losses.squared_error(estimate, images))
        return {"mse": self.test_error.result()}

    def _statistic(self, name: str) -> keras.Variable:
        return self.add_weight((), "zeros", trainable=False, autocast=False, name=name)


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
