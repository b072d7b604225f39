"""Tonolini, Bradshaw and Ialongo, "Compressed Sensing with Variational Auto-Encoders" (poster).

`Vae` is its model and its equation 3. `CsVae` is Remark 1 of the CSGAN paper: the decoder also
learns from the latents that recovery finds.
"""

import keras
import numpy as np
import tensorflow as tf

from csgan_tf.config import VaeConfig
from csgan_tf.models import losses
from csgan_tf.models.optimizer import FusedAdam, Trapezoid
from csgan_tf.models.randomness import Draws
from csgan_tf.models.searched import SearchedPrior
from csgan_tf.models.state import Networks
from csgan_tf.models.trainer import Batch, Logs
from csgan_tf.networks.vae import BernoulliDecoder, Encoder, GaussianDecoder
from csgan_tf.recovery.elbo import recover_by_elbo
from csgan_tf.recovery.generative import Generate, Polish, refinement
from csgan_tf.recovery.observation import Observation
from csgan_tf.sensing.operator import Operator


def suits_bernoulli(images: np.ndarray) -> bool:
    """Whether the images are mostly black and white, as digits are and faces are not."""
    return bool(np.mean((images < 0.1) | (images > 0.9)) > 0.8)


class Vae(SearchedPrior):
    recoveries = ("elbo", "refined", "latent")

    def __init__(self, config: VaeConfig, operator: Operator, num_classes: int = 0) -> None:
        super().__init__(config, operator, num_classes)
        sizes = config.latent_dim, operator.image_shape, config.width
        self.is_bernoulli = config.decoder != "gaussian"
        self.encoder = Encoder(*sizes)
        self.decoder = (BernoulliDecoder if self.is_bernoulli else GaussianDecoder)(*sizes)

    def elbo(self, images: tf.Tensor, noise: tf.Tensor | float = 0.0) -> tf.Tensor:
        """Equation 1 in nats, [B], from one draw z = mean + std · `noise`."""
        mean, log_variance = self.encoder(images)
        z = mean + tf.exp(log_variance / 2) * noise
        divergence = losses.kl_from_unit_gaussian(mean, log_variance)
        return self.decoder.log_likelihood(z, images) - divergence

    def sampled_elbo(self, images: tf.Tensor, draws: Draws) -> tf.Tensor:
        """An unbiased estimate of the bound. A Bernoulli decoder sees each pixel as a coin toss."""
        count = tf.shape(images)[0]
        if self.is_bernoulli:
            images = tf.cast(draws.uniform(count, *images.shape[1:]) < images, tf.float32)
        return self.elbo(images, draws.normal(count, self.config.latent_dim))

    def learn(self, batch: Batch, draws: Draws) -> Logs:
        z = self._task_latents(batch["images"], draws)
        with tf.GradientTape() as tape:
            elbo = tf.reduce_mean(self.sampled_elbo(batch["images"], draws))
            loss = -elbo
            if z is not None:
                loss -= tf.reduce_mean(self.decoder.log_likelihood(z, batch["images"]))
        self.minimize("main", loss, tape, self.trainable_variables)
        return {"loss": loss, "elbo": elbo}

    def frozen_generator(self) -> Generate:
        return self.decoder

    def polishes(self) -> dict[str, Polish]:
        config = self.config

        def by_elbo(observation: Observation, generated: tf.Tensor, _: tf.Tensor) -> tf.Tensor:
            # The bound has many local maxima, so the start matters.
            weight, steps = config.elbo_weight, config.search_steps
            return recover_by_elbo(observation, self.elbo, generated, weight, steps)

        return {"elbo": by_elbo, "refined": refinement(config.cg_steps, self.decoder.variance)}

    def networks(self) -> Networks:
        return super().networks() | {"encoder": self.encoder, "decoder": self.decoder}

    def optimizers(self) -> dict[str, keras.optimizers.Optimizer]:
        optimizer = FusedAdam(Trapezoid(self.config.learning_rate, self.config.steps))
        optimizer.build(self.trainable_variables)
        return {"main": optimizer}

    def _task_latents(self, images: tf.Tensor, draws: Draws) -> tf.Tensor | None:
        return None


class CsVae(Vae):
    def _task_latents(self, images: tf.Tensor, draws: Draws) -> tf.Tensor:
        # From a random start a few steps end far from the image, and blur the decoder.
        start, _ = self.encoder(images)
        return self.inner_loop(self.measure(images, draws), start)
