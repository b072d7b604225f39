"""The default method: the network of recovery/unrolled.py, trained end to end."""

import logging

import keras
import numpy as np
import tensorflow as tf

from csgan_tf.archives import Arrays
from csgan_tf.chunks import in_chunks
from csgan_tf.config import UnrolledConfig
from csgan_tf.models import losses, privacy
from csgan_tf.models.augmentation import Shifts, mirrored
from csgan_tf.models.linear_fitting import (
    bounded_estimate,
    fit_linear_estimate,
    forget_scarce_pictures,
)
from csgan_tf.models.noise_range import add_noise_over_range, noisy_weight
from csgan_tf.models.optimizer import FusedAdam, Trapezoid
from csgan_tf.models.randomness import Draws
from csgan_tf.models.state import Networks
from csgan_tf.models.strangers import Examples, shuffled, with_strangers
from csgan_tf.models.trainer import Batch, Logs, Trainer
from csgan_tf.networks.classifiers import JointClassifier
from csgan_tf.networks.dcgan import Discriminator
from csgan_tf.recovery.linear import LinearEstimate
from csgan_tf.recovery.observation import UNKNOWN_NOISE, Observation
from csgan_tf.recovery.reconstructor import Result
from csgan_tf.recovery.unrolled import Draft, UnrolledNetwork, UnrolledRecovery
from csgan_tf.sensing.blocks import covering
from csgan_tf.sensing.brightness import row_rms
from csgan_tf.sensing.operator import Operator

logger = logging.getLogger(__name__)
_CLASS_WEIGHT, _STD_WEIGHT = 0.5, 0.02
_LATENT_MOMENT_WEIGHT = 0.003
# Weight decay weakens in runs longer than this, so that it forgets the same share of any of them.
_DECAY_STEPS = 2400
# What the linear estimate would like to be fitted to, at least.
_ADAPT_IMAGES = 8000
# Rows of y give the linear estimate as the target for this many steps, then fade it out as long.
_TAUGHT_STEPS = 40


class Unrolled(Trainer):
    recoveries = ("refined", "latent")
    learns_from_measurements = True
    patch_blocks = 3  # The middle block then has neighbours all round.
    bound_to_problem = ("linear", "encoder")

    def __init__(self, config: UnrolledConfig, operator: Operator, num_classes: int = 0) -> None:
        super().__init__(config, operator, num_classes)
        self.network, shape = UnrolledNetwork(config, operator), operator.image_shape
        if config.classifier and num_classes:
            self.classifier = JointClassifier(shape, config.latent_dim, num_classes)
        self.discriminator = Discriminator(shape, 16, True) if config.adversarial_weight else None
        # How many distinct ones `adapt` was given. Runs of format 1 did not count, and have 0.
        self.num_pictures = self._statistic("num_pictures")

    def make_reconstructor(self, recovery: str) -> UnrolledRecovery:
        return UnrolledRecovery(self.network, self.floor_level, refined=recovery == "refined")

    def generate(self, z: tf.Tensor) -> tf.Tensor:
        return self.network.frozen_generator()(z)

    def adapt(
        self, images: np.ndarray | None, measurements: np.ndarray | None = None, out_of: int = 0
    ) -> None:
        """Fits the linear estimate, and holds back whatever would span too few pictures."""
        super().adapt(images, measurements)
        rows = (
            []
            if measurements is None
            else in_chunks(measurements.astype(np.float32), self.operator.image_shape)
        )
        observations = [self._observe(self.operator, tf.constant(y)) for y in rows]
        fit_linear_estimate(
            self.network.linear,
            [] if images is None else self._repeated(images, alone=measurements is None),
            observations,
            Shifts.of(self.config.max_shift, self.operator.image_shape, measurements is not None),
            self.config.seed,
        )
        forget_scarce_pictures(self.network.linear, images, observations, self.adapted_to)
        count = max(self.adapted_to, out_of)
        self.num_pictures.assign(count)
        if not self.trains_generator():
            logger.info("G would learn %d pictures by heart, so it is not trained.", count)
            self.network.generator.blank()

    def start_from(self, weights: Arrays, same_problem: bool) -> None:
        super().start_from(weights, same_problem)
        if not (same_problem or self.trains_generator()):  # No encoder will learn to steer it.
            self.network.generator.blank()

    def trains_generator(self) -> tf.Tensor:
        count = self.num_pictures
        return (count <= 0) | (count >= privacy.pictures_for_generator(self.operator))

    def pictures_to_hide(self) -> int:
        if self.num_pictures.numpy():
            return 0
        if isinstance(self.network.linear, LinearEstimate):
            return privacy.pictures_for_covariance(self.operator)
        return privacy.pictures_for_generator(self.operator)

    def _repeated(self, images: np.ndarray, alone: bool) -> list[np.ndarray]:
        """In chunks. Scarce images count for more when each copy is shifted differently."""
        # Beside measurements, the fit is repeated many times.
        wanted = max(_ADAPT_IMAGES, self.network.linear.images_wanted * alone)
        copies = min(max(1, wanted // len(images)), 16) if self.config.max_shift else 1
        return in_chunks(images) * copies

    def learn(self, batch: Batch, draws: Draws) -> Logs:
        examples = with_strangers(self._targets(batch, draws), self.config.stranger_share, draws)
        operator = covering(self.operator, examples.pictures.shape[1:3])
        images, count = operator.split(examples.pictures), tf.shape(examples.pictures)[0]
        y = clean = operator.forward(examples.pictures)
        blocks = tf.shape(images)[0] // count
        if self.config.stranger_share:
            y = shuffled(y, tf.repeat(examples.is_mismeasured, blocks), draws)
        y, told_noise, noisy = add_noise_over_range(self, y, count, draws)
        # Their errors are of another size than the rest, so they count one by one.
        hard = noisy | tf.repeat(examples.is_strange, blocks)
        counts = None
        if self.config.early_stop_share:
            rows, most = tf.shape(y)[0], operator.num_measurements
            is_cut = draws.uniform(rows) < self.config.early_stop_share
            counts, hard = tf.where(is_cut, draws.integers(rows, 1, most), most), hard | is_cut
        true_noise = row_rms(y - clean, operator.noise_unit) + 1e-4 * operator.noise_unit
        true_level, weight = operator.level_of(true_noise), noisy_weight(self.config.steps)

        # The backward pass is compiled with the forward one: a loop's tape cannot leave XLA.
        @self.with_xla
        def differentiate() -> tuple[Logs, list[tf.Tensor], tf.Tensor]:
            with tf.GradientTape() as tape:
                observation = self._observe(operator, y, told_noise)
                drafts: list[Draft] = []
                result = self.network.unroll(
                    observation, training=True, drafts=drafts, counts=counts
                )
                error = losses.squared_error(result.images, images)
                generated_error = losses.squared_error(result.generated, images)
                loss = losses.log_error(error, hard, weight)
                loss += losses.log_error(generated_error, hard, weight)
                for draft in drafts[1:]:  # Early stages learn sooner from an error of their own.
                    own_error = losses.squared_error(draft.images, images)
                    draft_loss = losses.log_error(own_error, hard, weight)
                    loss += self.config.draft_weight / self.config.stages * draft_loss
                if self.config.overlooked_noise_weight:
                    levels = tf.concat([draft.level for draft in drafts], axis=1)
                    overlooked = losses.overlooked_noise(levels, true_level, error)
                    loss += self.config.overlooked_noise_weight * overlooked
                # Near N(0, I) is where a search under another operator starts and is held.
                loss += _LATENT_MOMENT_WEIGHT * losses.distance_from_unit_gaussian(result.latents)
                logs = {"mse": losses.mean_where(error, ~hard)}
                if result.std is not None:
                    optimism = tf.repeat(examples.optimism, blocks)[:, None, None, None]
                    std = result.std / tf.sqrt(optimism)
                    logs["std_loss"] = losses.std_loss(result.images, std, images)
                    missed = tf.abs(tf.math.log(result.noise_std / true_noise))
                    # Most rows are at the floor, which would then be the guess for any in doubt.
                    by_kind = [losses.mean_where(missed, each) for each in (noisy, ~noisy)]
                    logs["misjudged_noise"] = sum(by_kind) / 2
                    loss += _STD_WEIGHT * (logs["std_loss"] + logs["misjudged_noise"])
                if self.classifier is not None and "labels" in batch:
                    logs["class_loss"] = self._class_loss(result, batch["labels"], examples)
                    loss += _CLASS_WEIGHT * logs["class_loss"]
                if self.discriminator is not None:
                    logits = self.discriminator(result.images, training=True)
                    loss += self.config.adversarial_weight * losses.generator_loss(logits)
            sources = [variable.value for variable in self._recovery_variables]
            gradients = tape.gradient(loss, sources, unconnected_gradients="zero")
            return {"loss": loss, **logs}, gradients, result.images

        logs, gradients, recovered = differentiate()
        self.apply_gradients("main", self._without_memorizing(gradients), self._recovery_variables)
        if self.discriminator is not None:
            logs["discriminator_loss"] = self._teach_discriminator(images, recovered)
        return logs

    def _without_memorizing(self, gradients: list[tf.Tensor]) -> list[tf.Tensor]:
        """The encoder and G learn nothing where pictures are scarce."""
        share, network = tf.cast(self.trains_generator(), tf.float32), self.network
        held = {id(each) for each in (*network.encoder.weights, *network.generator.weights)}
        pairs = zip(gradients, self._recovery_variables, strict=True)
        return [share * each if id(variable) in held else each for each, variable in pairs]

    def _targets(self, batch: Batch, draws: Draws) -> tf.Tensor:
        """The images to measure and recover, clean ones first.

        A row of y gives its own reconstruction, shifted. Part of what A missed then lies where A
        sees it, and that is how the model learns A's null space.
        """
        parts = [batch["images"]] if "images" in batch else []
        if "measurements" in batch:
            observation = self._observe(self.operator, batch["measurements"])
            own = tf.clip_by_value(self.network.unroll(observation).images, 0.0, 1.0)
            # Taught by its own first guesses, the model would amplify their artefacts.
            age = tf.cast(self.optimizer.iterations, tf.float32) / _TAUGHT_STEPS
            share = tf.clip_by_value(age - 1, 0.0, 1.0)
            parts.append(
                share * own + (1 - share) * bounded_estimate(self.network.linear, observation)
            )
        shape = self.operator.image_shape
        shifts = Shifts.of(self.config.max_shift, shape, "measurements" in batch)
        images = shifts.applied_to(tf.concat(parts, axis=0), draws)
        return mirrored(images, draws) if self.config.blocks else images

    def _observe(
        self, operator: Operator, y: tf.Tensor, noise_std: float | tf.Tensor = UNKNOWN_NOISE
    ) -> Observation:
        return Observation.of(operator, y, noise_std, self.floor_level)

    def _class_loss(self, result: Result, labels: tf.Tensor, examples: Examples) -> tf.Tensor:
        """What is no image of any class is to get even odds."""
        assert self.classifier is not None and result.latents is not None
        labelled = tf.shape(labels)[0]
        # Were the correctors to serve the classifier too, the error would rise.
        images = tf.stop_gradient(result.images[:labelled])
        logits = self.classifier(images, result.latents[:labelled])
        has_none = (examples.is_replaced | examples.is_mismeasured)[:labelled, None]
        odds = tf.one_hot(tf.cast(labels, tf.int32), self.num_classes)
        odds = tf.where(has_none, 1 / self.num_classes, odds)
        return tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(odds, logits))

    def _teach_discriminator(self, real: tf.Tensor, fake: tf.Tensor) -> tf.Tensor:
        critic = self.discriminator
        assert critic is not None
        with tf.GradientTape() as tape:
            loss = losses.discriminator_loss(
                critic(real, training=True), critic(fake, training=True)
            )
        self.minimize("discriminator", loss, tape, critic.trainable_variables)
        return loss

    def networks(self) -> Networks:
        network = self.network
        layers = {
            "statistics": [self.typical_rms, self.bright_rms, self.num_pictures],
            **{name: getattr(network, name) for name in ("linear", "encoder", "generator")},
            **{f"corrector_{i}": layer for i, layer in enumerate(network.correctors)},
            **{f"gauge_{i}": layer for i, layer in enumerate(network.gauges)},
            "steps": [network.log_rates, network.shares],
            "error_map": network.error_map,
            "classifier": self.classifier,
            "discriminator": self.discriminator,
        }
        return {name: each for name, each in layers.items() if each is not None}

    def optimizers(self) -> dict[str, keras.optimizers.Optimizer]:
        network = self.network
        hidden = [layer for each in network.correctors for layer in (each.first, *each.middle)]
        hidden += [network.encoder.second, network.encoder.last]
        hidden += [network.generator.first, network.generator.second]
        hidden += [] if self.classifier is None else self.classifier.inner_layers
        gauges = [*network.gauges, *(network.error_map.gauges if network.error_map else [])]
        main = FusedAdam(
            Trapezoid(self.config.learning_rate, self.config.steps),
            clip_norm=1.0,
            orthogonalized=[layer.kernel for layer in hidden],
            decay=self.config.weight_decay * min(1.0, _DECAY_STEPS / self.config.steps),
            paces=[(each, self.config.gauge_pace) for gauge in gauges for each in gauge.weights],
        )
        main.build(self._recovery_variables)
        if self.discriminator is None:
            return {"main": main}
        critic = FusedAdam(2e-4, beta_1=0.5)
        critic.build(self.discriminator.trainable_variables)
        return {"main": main, "discriminator": critic}

    @property
    def _recovery_variables(self) -> list[keras.Variable]:
        classifier = [] if self.classifier is None else self.classifier.trainable_variables
        return [*self.network.trainable_variables, *classifier]
