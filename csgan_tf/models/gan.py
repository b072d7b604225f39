"""Kabkab, Samangouei and Chellappa, "Task-Aware Compressed Sensing with GANs" (2018).

`CsGan` is Algorithms 1 and 2 with the contrastive term of equation 24, and `DcGan` the baseline of
Bora et al. Both follow the authors' released settings where those depart from the printed text.
"""

from collections.abc import Callable
from typing import NamedTuple

import keras
import tensorflow as tf

from csgan_tf.config import CsGanConfig, GanConfig
from csgan_tf.errors import InputError
from csgan_tf.models import losses
from csgan_tf.models.optimizer import FusedAdam, Trapezoid
from csgan_tf.models.randomness import Draws
from csgan_tf.models.searched import SearchedPrior
from csgan_tf.models.state import Networks
from csgan_tf.models.trainer import Batch, Logs
from csgan_tf.networks.dcgan import Discriminator, Generator, MeasurementDiscriminator
from csgan_tf.recovery.generative import Generate, Polish, refinement
from csgan_tf.recovery.latent_search import Objective
from csgan_tf.sensing.operator import Operator


class _Game(NamedTuple):
    """One discriminator's view of a batch."""

    critic: keras.layers.Layer
    real: tf.Tensor
    z: tf.Tensor
    view: Callable[[tf.Tensor], tf.Tensor]  # G(z) -> what the critic is shown


class DcGan(SearchedPrior):
    """A GAN trained on random z, unaware of the measurements."""

    recoveries = ("refined", "latent")

    def __init__(self, config: GanConfig, operator: Operator, num_classes: int = 0) -> None:
        super().__init__(config, operator, num_classes)
        sizes = operator.image_shape, config.width, config.stabilize
        self.generator = Generator(config.latent_dim, *sizes)
        self.critics: dict[str, keras.layers.Layer] = {"discriminator": Discriminator(*sizes)}

    def learn(self, batch: Batch, draws: Draws) -> Logs:
        games = self._games(batch, draws)

        fakes = [game.view(self.generator(game.z, training=True)) for game in games]
        with tf.GradientTape() as tape:
            critic_loss = sum(
                losses.discriminator_loss(
                    game.critic(game.real, training=True), game.critic(fake, training=True)
                )
                for game, fake in zip(games, fakes, strict=True)
            )
        self.minimize("main", critic_loss, tape, self._critic_variables)

        for _ in range(self.config.generator_updates):
            with tf.GradientTape() as tape:
                loss = sum(
                    losses.generator_loss(
                        game.critic(game.view(self.generator(game.z, training=True)), training=True)
                    )
                    for game in games
                )
            self.minimize("generator", loss, tape, self.generator.trainable_variables)
        return {"loss": loss, "discriminator_loss": critic_loss}

    def frozen_generator(self) -> Generate:
        return self.generator.folded()

    def polishes(self) -> dict[str, Polish]:
        return {"refined": refinement(self.config.cg_steps)}

    def networks(self) -> Networks:
        return super().networks() | {"generator": self.generator, **self.critics}

    def optimizers(self) -> dict[str, keras.optimizers.Optimizer]:
        config = self.config

        def adam(variables: list[keras.Variable], updates: int) -> FusedAdam:
            decayed = Trapezoid(config.learning_rate, updates * config.steps)
            rate = config.learning_rate if config.preset == "paper" else decayed
            optimizer = FusedAdam(rate, beta_1=0.5, beta_2=0.999)
            optimizer.build(variables)
            return optimizer

        return {
            "main": adam(self._critic_variables, 1),
            "generator": adam(self.generator.trainable_variables, config.generator_updates),
        }

    @property
    def _critic_variables(self) -> list[keras.Variable]:
        return [each for critic in self.critics.values() for each in critic.trainable_variables]

    def _random_latents(self, like: tf.Tensor, draws: Draws) -> tf.Tensor:
        return draws.normal(tf.shape(like)[0], self.config.latent_dim)

    def _games(self, batch: Batch, draws: Draws) -> list[_Game]:
        images = batch["images"]
        z = self._random_latents(images, draws)
        return [_Game(self.critics["discriminator"], images, z, tf.identity)]


class CsGan(DcGan):
    """The same GAN, trained on the z that recovery finds. Rows of y get a second discriminator."""

    learns_from_measurements = True

    def __init__(self, config: CsGanConfig, operator: Operator, num_classes: int = 0) -> None:
        super().__init__(config, operator, num_classes)
        if config.learns_from_measurements:
            inputs = operator.rank if config.whiten else operator.num_measurements
            self.critics["measurement_discriminator"] = MeasurementDiscriminator(
                inputs, config.width, config.stabilize
            )

    def _games(self, batch: Batch, draws: Draws) -> list[_Game]:
        games = []
        if "images" in batch:
            images = batch["images"]
            y, z = self.measure(images, draws), self._random_latents(images, draws)
            z = self.inner_loop(y, z, self._contrastive_penalty(batch))
            games.append(_Game(self.critics["discriminator"], images, z, tf.identity))
        if "measurements" in batch:
            if not self.config.learns_from_measurements:
                raise InputError("Rows of y need a second discriminator. Set num_clean in Config.")
            y = batch["measurements"]
            z = self.inner_loop(y, self._random_latents(y, draws))
            real, view = y, self.operator.forward
            if self.config.whiten:
                real, view = self.operator.whiten(y), self.operator.project
            games.append(_Game(self.critics["measurement_discriminator"], real, z, view))
        return games

    def _contrastive_penalty(self, batch: Batch) -> Objective | None:
        """Equation 24, shared out among the rows so that it enters their summed loss once."""
        weight, margin = self.config.contrastive_weight, self.config.contrastive_margin
        if not weight:
            return None
        labels = batch["labels"]
        rows = tf.cast(tf.shape(labels)[0], tf.float32)
        return lambda z: weight * losses.contrastive_loss(z, labels, margin) / rows
