"""Kabkab, Samangouei and Chellappa, "Task-Aware Compressed Sensing with GANs" (2018).

`CsGan` is Algorithms 1 and 2 with the contrastive term of equation 24, and `DcGan` the baseline of
Bora et al. Both follow the authors' released settings where those depart from the printed text.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import keras
import tensorflow as tf

from csgan_tf.config import GanConfig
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


class CsGan(SearchedPrior):
    """A GAN that is trained on the z that recovery finds. Rows of y get a second discriminator."""

    recoveries = ("refined", "latent")
    learns_from_measurements = True

    def __init__(self, config: GanConfig, operator: Operator, num_classes: int = 0) -> None:
        super().__init__(config, operator, num_classes)
        sizes = operator.image_shape, config.width, config.stabilize
        self.generator = Generator(config.latent_dim, *sizes)
        self.critics: dict[str, keras.layers.Layer] = {"discriminator": Discriminator(*sizes)}
        if self.learns_from_measurements and config.learns_from_measurements:
            inputs = operator.rank if config.whiten else operator.num_measurements
            self.critics["measurement_discriminator"] = MeasurementDiscriminator(
                inputs, config.width, config.stabilize
            )

    def learn(self, batch: Batch, draws: Draws) -> Logs:
        """One pass of Algorithm 1, by its line numbers."""
        games, score = [], functools.partial(self._score, draws)
        if "images" in batch:
            x = batch["images"]  # 2
            y = self.measure(x, draws)  # 3
            z = self._random_latents(x, draws)  # 4
            # 6 to 8: L steps on |y − A G(z)|² + λ |z|², which is equation 16.
            z = self.inner_loop(y, z, self._contrastive_penalty(batch))
            games.append(_Game(self.critics["discriminator"], x, z, tf.identity))
        if "measurements" in batch and self.learns_from_measurements:  # Algorithm 2 adds this.
            games.append(self._game_on_measurements(batch["measurements"], draws))

        # 9: equation 17.
        fakes = [game.view(self.generator(game.z, training=True)) for game in games]
        with tf.GradientTape() as tape:
            critic_loss = sum(
                losses.discriminator_loss(score(game, game.real), score(game, fake))
                for game, fake in zip(games, fakes, strict=True)
            )
        self.minimize("main", critic_loss, tape, self._critic_variables)

        # 10: equation 18.
        for _ in range(self.config.generator_updates):
            with tf.GradientTape() as tape:
                loss = sum(
                    losses.generator_loss(
                        score(game, game.view(self.generator(game.z, training=True)))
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

    def _score(self, draws: Draws, game: _Game, shown: tf.Tensor) -> tf.Tensor:
        """Without noise G must saturate to match pure black, and then a search has no gradient."""
        if self.config.critic_noise:
            level = self.config.critic_noise * tf.math.reduce_std(game.real)
            shown += level * draws.normal(*tf.unstack(tf.shape(shown)))
        return game.critic(shown, training=True)

    def _random_latents(self, like: tf.Tensor, draws: Draws) -> tf.Tensor:
        return draws.normal(tf.shape(like)[0], self.config.latent_dim)

    def _game_on_measurements(self, y: tf.Tensor, draws: Draws) -> _Game:
        if (critic := self.critics.get("measurement_discriminator")) is None:
            raise InputError("Rows of y need a second discriminator. Set num_clean in Config.")
        z = self.inner_loop(y, self._random_latents(y, draws))
        if self.config.whiten:
            return _Game(critic, self.operator.whiten(y), z, self.operator.project)
        return _Game(critic, y, z, self.operator.forward)

    def _contrastive_penalty(self, batch: Batch) -> Objective | None:
        """Equation 24, shared out among the rows so that it enters their summed loss once."""
        if not (weight := getattr(self.config, "contrastive_weight", 0)):
            return None
        labels, margin = batch["labels"], self.config.contrastive_margin
        rows = tf.cast(tf.shape(labels)[0], tf.float32)
        return lambda z: weight * losses.contrastive_loss(z, labels, margin) / rows


class DcGan(CsGan):
    """The same GAN with L = 0. It learns from random z, unaware of the measurements."""

    learns_from_measurements = False

    def measure(self, images: tf.Tensor, draws: Draws) -> tf.Tensor:
        return self.operator.forward(images)  # Nothing reads it, so it draws no noise.

    def inner_loop(self, y: tf.Tensor, z: tf.Tensor, penalty: Objective | None = None) -> tf.Tensor:
        return z
