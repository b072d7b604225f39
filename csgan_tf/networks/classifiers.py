"""Networks that name a class."""

import functools
import math

import keras
import tensorflow as tf

from csgan_tf.networks.layers import Convolution


def lenet(latent_dim: int, num_classes: int) -> keras.Sequential:
    """The paper's classifier: a dense map from z to 28x28, then LeNet. Gives logits."""
    return keras.Sequential(
        [
            keras.Input([latent_dim]),
            keras.layers.Dense(28 * 28),
            keras.layers.Reshape([28, 28, 1]),
            Convolution(6, 5, padding="same", activation="relu"),
            keras.layers.MaxPool2D(),
            Convolution(16, 5, activation="relu"),
            keras.layers.MaxPool2D(),
            keras.layers.Flatten(),
            keras.layers.Dense(120, activation="relu"),
            keras.layers.Dense(84, activation="relu"),
            keras.layers.Dense(num_classes),
        ]
    )


class JointClassifier(keras.layers.Layer):
    """A reconstruction and its z -> logits."""

    def __init__(
        self, image_shape: tuple[int, int, int], latent_dim: int, num_classes: int
    ) -> None:
        super().__init__()
        stride = max(2, math.ceil(max(image_shape[:2]) / 16))
        convolution = functools.partial(Convolution, padding="same", activation="relu")
        # oneDNN's bfloat16 gradient has uninitialised taps where a stride outruns the image.
        first = convolution(32, 2 * stride + 1, stride, dtype="float32")
        pool = functools.partial(keras.layers.MaxPool2D, padding="same")
        self.features = keras.Sequential(
            [
                keras.Input(image_shape),
                first,
                convolution(32, 3),
                pool(),
                convolution(64, 3),
                pool(),
                keras.layers.Flatten(),
            ]
        )
        self.hidden = keras.layers.Dense(128, activation="relu")
        self.logits = keras.layers.Dense(num_classes)
        self(tf.zeros([1, *image_shape]), tf.zeros([1, latent_dim]))

    @property
    def inner_layers(self) -> list[keras.layers.Layer]:
        """Those with a kernel that touch neither pixels nor logits."""
        return [*(each for each in self.features.layers[1:] if each.weights), self.hidden]

    def call(self, images: tf.Tensor, z: tf.Tensor) -> tf.Tensor:
        features = tf.concat([self.features(2 * images - 0.5), 0.3 * z], axis=1)
        return tf.cast(self.logits(self.hidden(features)), tf.float32)
