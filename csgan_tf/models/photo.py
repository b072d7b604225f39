"""Training the photograph prior: further, for one operator, or for every operator at once."""

import keras
import numpy as np
import tensorflow as tf

from csgan_tf.archives import Arrays
from csgan_tf.chunks import rows_per_chunk
from csgan_tf.config import FROM_SCRATCH, PhotoConfig
from csgan_tf.models import photo_lessons, shipped
from csgan_tf.models.augmentation import Shifts, mirrored, usual_shift
from csgan_tf.models.optimizer import Trapezoid
from csgan_tf.models.photo_lessons import Lesson
from csgan_tf.models.photo_losses import losses
from csgan_tf.models.randomness import Draws
from csgan_tf.models.soap import Soap
from csgan_tf.models.state import Networks
from csgan_tf.models.trainer import Batch, Logs, Trainer
from csgan_tf.networks.photo import PhotoNetwork
from csgan_tf.recovery.photo.reconstructor import PhotoRecovery
from csgan_tf.sensing.balancing import probes
from csgan_tf.sensing.blocks import covering
from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.stationary import MEAN_LEVEL, Stationary


class Photo(Trainer):
    """Starts from the shipped weights, and learns the user's images under the user's operator."""

    recoveries = ("tuned", "shipped")
    patch_blocks = 2

    def __init__(self, config: PhotoConfig, operator: Operator, num_classes: int = 0) -> None:
        super().__init__(config, operator, num_classes)
        self.network = PhotoNetwork(
            config.rounds or shipped.count_rounds(shipped.shipped_weights())
        )
        if config.init_from != FROM_SCRATCH:
            self.start_from(shipped.shipped_weights(), same_problem=False)

    def start_from(self, weights: Arrays, same_problem: bool) -> None:
        shipped.load_rounds(self.network, weights)
        self.starts_trained = True

    def make_reconstructor(self, recovery: str) -> PhotoRecovery:
        if recovery == "shipped":
            return PhotoRecovery(shipped.shipped_network())
        return PhotoRecovery(self.network, self.floor_level)

    def typical_images(self) -> tf.Tensor:
        shape = self.operator.image_shape
        noise = probes(min(64, rows_per_chunk(shape)), *shape)
        return np.clip(MEAN_LEVEL + Stationary(shape).filtered(noise, tf.sqrt), 0, 1)

    def learn(self, batch: Batch, draws: Draws) -> Logs:
        lessons = self.lessons(batch, draws)
        with tf.GradientTape() as tape:
            logs = losses(self.network, lessons)
        self.minimize("main", logs["loss"], tape, self.network.trainable_variables)
        return logs

    def lessons(self, batch: Batch, draws: Draws) -> list[Lesson]:
        images = batch["images"]
        if self.config.blocks:
            images = mirrored(images, draws)
        else:  # Convolutions gain nothing from alignment, so shifts are free examples.
            images = Shifts(usual_shift(self.operator.image_shape), 1.0).applied_to(images, draws)
        operator = covering(self.operator, images.shape[1:3])
        return [photo_lessons.under_operator(operator, images, self.floor_level, draws)]

    def networks(self) -> Networks:
        return super().networks() | shipped.as_networks(self.network)

    def optimizers(self) -> dict[str, keras.optimizers.Optimizer]:
        schedule = Trapezoid(self.config.learning_rate, self.config.steps)
        main = Soap(schedule, self.network.hidden_kernels(), clip_norm=1.0)
        main.build(self.network.trainable_variables)
        return {"main": main}


class Pretraining(Photo):
    """Makes the shipped weights. Its own operator serves only to validate."""

    def lessons(self, batch: Batch, draws: Draws) -> list[Lesson]:
        return photo_lessons.under_drawn_operators(batch, draws)
