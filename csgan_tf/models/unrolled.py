"""The default method: the network of unrolled_recovery.py, trained end to end."""

import math
from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from csgan_tf.config import Config
from csgan_tf.models import losses
from csgan_tf.models.augmentation import Shifts, mirrored
from csgan_tf.models.linear_fitting import bounded_estimate, fit_linear_estimate
from csgan_tf.models.noise_range import measure_over_noise_range, noisy_weight
from csgan_tf.models.optimizer import FusedAdam, Trapezoid
from csgan_tf.models.prior import UNKNOWN_NOISE, Batch, Grid, Logs, in_chunks
from csgan_tf.models.randomness import Draws
from csgan_tf.models.unrolled_recovery import Pass, UnrolledRecovery
from csgan_tf.networks.classifiers import JointClassifier
from csgan_tf.networks.dcgan import Discriminator
from csgan_tf.sensing.blocks import to_blocks
from csgan_tf.sensing.operator import Operator

_CLASS_WEIGHT = 0.5
_LATENT_MOMENT_WEIGHT = 0.003
# What the linear estimate would like to be fitted to: in all, and for each measurement.
_ADAPT_IMAGES, _IMAGES_A_MEASUREMENT = 8000, 128
# Rows of y give the linear estimate as the target for this many steps, then fade it out as long.
_TAUGHT_STEPS = 40


class Unrolled(UnrolledRecovery):
    learns_from_measurements = True

    def __init__(self, config: Config, operator: Operator, num_classes: int = 0) -> None:
        super().__init__(config, operator, num_classes)
        shape = operator.image_shape
        if config.classifier and num_classes:
            self.classifier = JointClassifier(shape, config.latent_dim, num_classes)
        self.discriminator = Discriminator(shape, 16, True) if config.adversarial_weight else None

    def adapt(self, images: np.ndarray | None, measurements: np.ndarray | None = None) -> None:
        """Fits the linear estimate."""
        super().adapt(images, measurements)
        rows = [] if measurements is None else in_chunks(measurements.astype(np.float32))
        fit_linear_estimate(
            self.linear,
            self.operator,
            [] if images is None else self._repeated(images, alone=measurements is None),
            [self.observe(tf.constant(y), UNKNOWN_NOISE) for y in rows],
            Shifts.of(self.config.max_shift, self.operator.image_shape, measurements is not None),
            self.config.seed,
        )

    def _repeated(self, images: np.ndarray, alone: bool) -> list[np.ndarray]:
        """In chunks. Scarce images count for more when each copy is shifted differently."""
        wanted = _ADAPT_IMAGES
        if alone and self.linear.is_dense:  # Beside measurements, the fit is repeated many times.
            wanted = max(wanted, _IMAGES_A_MEASUREMENT * self.operator.rank)
        copies = min(max(1, wanted // len(images)), 16) if self.config.max_shift else 1
        return in_chunks(images) * copies

    def learn(self, batch: Batch, draws: Draws) -> Logs:
        images, grid = self._targets(batch, draws)
        y, told_noise, noisy = measure_over_noise_range(self, images, math.prod(grid), draws)
        weight = noisy_weight(self.config.steps)

        # The backward pass is compiled with the forward one: a loop's tape cannot leave XLA.
        @self.with_xla
        def differentiate() -> tuple[Logs, list[tf.Tensor], tf.Tensor]:
            with tf.GradientTape() as tape:
                result = self.unroll(self.observe(y, told_noise), grid, training=True)
                error = losses.squared_error(result.images, images)
                generated_error = losses.squared_error(result.generated, images)
                loss = losses.log_error(error, noisy, weight)
                loss += losses.log_error(generated_error, noisy, weight)
                # Near N(0, I) is where a search under another operator starts and is held.
                loss += _LATENT_MOMENT_WEIGHT * losses.distance_from_unit_gaussian(result.z)
                logs = {"mse": losses.mean_where(error, ~noisy)}
                if self.classifier is not None and "labels" in batch:
                    logs["class_loss"] = self._class_loss(result, batch["labels"])
                    loss += _CLASS_WEIGHT * logs["class_loss"]
                if self.discriminator is not None:
                    logits = self.discriminator(result.images, training=True)
                    loss += self.config.adversarial_weight * losses.generator_loss(logits)
            sources = [variable.value for variable in self._recovery_variables]
            gradients = tape.gradient(loss, sources, unconnected_gradients="zero")
            return {"loss": loss, **logs}, gradients, result.images

        logs, gradients, recovered = differentiate()
        self.apply_gradients("main", gradients, self._recovery_variables)
        if self.discriminator is not None:
            logs["discriminator_loss"] = self._teach_discriminator(images, recovered)
        return logs

    def _targets(self, batch: Batch, draws: Draws) -> tuple[tf.Tensor, Grid]:
        """The images to measure and recover, clean ones first.

        A row of y gives its own reconstruction, shifted. Part of what A missed then lies where A
        sees it, and that is how the model learns A's null space.
        """
        parts = [batch["images"]] if "images" in batch else []
        if "measurements" in batch:
            observation = self.observe(batch["measurements"], UNKNOWN_NOISE)
            own = tf.clip_by_value(self.unroll(observation, (1, 1)).images, 0.0, 1.0)
            # Taught by its own first guesses, the model would amplify their artefacts.
            age = tf.cast(self.optimizer.iterations, tf.float32) / _TAUGHT_STEPS
            share = tf.clip_by_value(age - 1, 0.0, 1.0)
            parts.append(share * own + (1 - share) * bounded_estimate(self.linear, observation))
        shape = self.operator.image_shape
        shifts = Shifts.of(self.config.max_shift, shape, "measurements" in batch)
        images = shifts.applied_to(tf.concat(parts, axis=0), draws)
        if not self.config.blocks:
            return images, (1, 1)
        grid = images.shape[1] // shape[0], images.shape[2] // shape[1]
        return to_blocks(mirrored(images, draws), shape), grid

    def _class_loss(self, result: Pass, labels: tf.Tensor) -> tf.Tensor:
        assert self.classifier is not None
        labelled = tf.shape(labels)[0]
        # Were the correctors to serve the classifier too, the error would rise.
        images = tf.stop_gradient(result.images[:labelled])
        logits = self.classifier(images, result.z[:labelled])
        labels = tf.cast(labels, tf.int32)
        return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))

    def _teach_discriminator(self, real: tf.Tensor, fake: tf.Tensor) -> tf.Tensor:
        critic = self.discriminator
        assert critic is not None
        with tf.GradientTape() as tape:
            loss = losses.discriminator_loss(
                critic(real, training=True), critic(fake, training=True)
            )
        self.minimize("discriminator", loss, tape, critic.trainable_variables)
        return loss

    def networks(self) -> dict[str, Sequence[keras.Variable]]:
        layers = {"classifier": self.classifier, "discriminator": self.discriminator}
        weights = {name: layer.weights for name, layer in layers.items() if layer is not None}
        return super().networks() | weights

    def optimizers(self) -> dict[str, keras.optimizers.Optimizer]:
        hidden = [layer for each in self.correctors for layer in (each.first, *each.middle)]
        hidden += [self.encoder.second, self.encoder.last]
        hidden += [self.generator.first, self.generator.second]
        hidden += [] if self.classifier is None else self.classifier.inner_layers
        main = FusedAdam(
            Trapezoid(self.config.learning_rate, self.config.steps),
            clip_norm=1.0,
            orthogonalized=[layer.kernel for layer in hidden],
        )
        main.build(self._recovery_variables)
        if self.discriminator is None:
            return {"main": main}
        critic = FusedAdam(2e-4, beta_1=0.5)
        critic.build(self.discriminator.trainable_variables)
        return {"main": main, "discriminator": critic}

    @property
    def _recovery_variables(self) -> list[keras.Variable]:
        critic = [] if self.discriminator is None else self.discriminator.trainable_variables
        excluded = {id(variable) for variable in critic}
        return [variable for variable in self.trainable_variables if id(variable) not in excluded]
