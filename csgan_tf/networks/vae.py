"""The poster's encoder and decoder: one tanh hidden layer each (its equation 2)."""

import math

import keras
import tensorflow as tf


class Encoder(keras.layers.Layer):
    """Images -> mean and log variance of q(z | x), each [B, k]."""

    def __init__(self, latent_dim: int, image_shape: tuple[int, int, int], width: int) -> None:
        super().__init__()
        self.pixels = math.prod(image_shape)
        self.hidden = keras.layers.Dense(width, activation="tanh")
        self.moments = keras.layers.Dense(2 * latent_dim)
        self(tf.zeros([1, *image_shape]))

    def call(self, images: tf.Tensor) -> list[tf.Tensor]:
        moments = self.moments(self.hidden(tf.reshape(images, [-1, self.pixels])))
        return tf.split(tf.cast(moments, tf.float32), 2, axis=1)


class BernoulliDecoder(keras.layers.Layer):
    """z -> the probability that each pixel is on."""

    def __init__(self, latent_dim: int, image_shape: tuple[int, int, int], width: int) -> None:
        super().__init__()
        self.image_shape = image_shape
        self.hidden = keras.layers.Dense(width, activation="tanh")
        self.logits = keras.layers.Dense(math.prod(image_shape))
        self(tf.zeros([1, latent_dim]))

    def call(self, z: tf.Tensor) -> tf.Tensor:
        return tf.sigmoid(self._as_images(self.logits(self.hidden(z))))

    def variance(self, z: tf.Tensor) -> tf.Tensor:
        probability = self(z)
        # The floor lets refinement move a pixel that the decoder is wrongly sure of.
        return 0.3 * probability * (1 - probability) + 1e-4

    def log_likelihood(self, z: tf.Tensor, images: tf.Tensor) -> tf.Tensor:
        """log p(x | z) in nats, [B]."""
        logits = self._as_images(self.logits(self.hidden(z)))
        return tf.reduce_sum(images * logits - tf.nn.softplus(logits), axis=[1, 2, 3])

    def _as_images(self, rows: tf.Tensor) -> tf.Tensor:
        return tf.reshape(tf.cast(rows, tf.float32), [-1, *self.image_shape])


class GaussianDecoder(BernoulliDecoder):
    """z -> a mean, as above, and a variance for each pixel."""

    def __init__(self, latent_dim: int, image_shape: tuple[int, int, int], width: int) -> None:
        super().__init__(latent_dim, image_shape, width)

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.log_variance = keras.layers.Dense(
            math.prod(self.image_shape),
            kernel_initializer="zeros",
            bias_initializer=keras.initializers.Constant(-4.0),
        )
        self.log_variance.build((None, self.hidden.units))

    def variance(self, z: tf.Tensor) -> tf.Tensor:
        # Without the floor, a pixel that never changes has unbounded likelihood.
        return tf.exp(self._as_images(self.log_variance(self.hidden(z)))) + 1e-4

    def log_likelihood(self, z: tf.Tensor, images: tf.Tensor) -> tf.Tensor:
        variance = self.variance(z)
        terms = tf.square(images - self(z)) / variance + tf.math.log(2 * math.pi * variance)
        return -0.5 * tf.reduce_sum(terms, axis=[1, 2, 3])
