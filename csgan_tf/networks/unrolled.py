"""The parts of the unrolled model: encoder, generator, corrector and gauge."""

import math

import keras
import numpy as np
import tensorflow as tf

from csgan_tf.networks.cells import fold, unfold
from csgan_tf.networks.layers import convolution, dense

# G draws at most this many rows and columns; detail finer than that is the correctors' work.
_GENERATOR_SIDE = 36
_HIDDEN = 256
LOG_VARIANCE_RANGE = -14.0, 1.0
_UNBIASED = -8.0  # the log of a gauge's variance at a score of zero


class Encoder(keras.layers.Layer):
    """Normalised measurements -> a starting z, in place of random restarts."""

    def __init__(self, rank: int, latent_dim: int) -> None:
        super().__init__()
        self.first = dense(rank, _HIDDEN, 1.4, silu=True)
        self.second = dense(_HIDDEN, _HIDDEN, 1.0, silu=True)
        self.last = dense(_HIDDEN, latent_dim, 0.7)
        self.built = True

    def call(self, features: tf.Tensor) -> tf.Tensor:
        hidden = self.first(features)
        return tf.cast(self.last(hidden + self.second(hidden)), tf.float32)


class Generator(keras.layers.Layer):
    """z -> each pixel's logit less the mean image's, and its log variance if it `spreads`."""

    def __init__(self, latent_dim: int, image_shape: tuple[int, int, int], spreads: bool) -> None:
        super().__init__()
        height, width, channels = self.image_shape = image_shape
        shrink = math.ceil(math.sqrt(height * width) / _GENERATOR_SIDE)
        self.drawn_shape = (math.ceil(height / shrink), math.ceil(width / shrink), channels)
        self.first = dense(latent_dim, _HIDDEN, 1.4, silu=True)
        self.second = dense(_HIDDEN, _HIDDEN, 1.0, silu=True)
        self.departure = dense(_HIDDEN, math.prod(self.drawn_shape), 0.3)
        if spreads:
            self.spread = dense(latent_dim, math.prod(self.drawn_shape), 0.1)
        self.built = True

    def call(self, z: tf.Tensor) -> tf.Tensor:
        hidden = self.first(z)
        return self._as_images(self.departure(hidden + self.second(hidden)))

    def log_variance(self, z: tf.Tensor) -> tf.Tensor:
        return tf.clip_by_value(self._as_images(self.spread(z)) - 4, *LOG_VARIANCE_RANGE)

    def blank(self) -> None:
        """Makes every z give the mean image, with an even variance."""
        for layer in filter(None, (self.departure, getattr(self, "spread", None))):
            layer.kernel.assign(tf.zeros(layer.kernel.shape))

    def _as_images(self, rows: tf.Tensor) -> tf.Tensor:
        images = tf.reshape(tf.cast(rows, tf.float32), [-1, *self.drawn_shape])
        if self.drawn_shape == self.image_shape:
            return images
        return tf.image.resize(images, self.image_shape[:2])


class Corrector(keras.layers.Layer):
    """Convolutions over a picture of any size, folded `fold` x `fold` pixels to a cell.

    Takes `inputs` maps of the pictures' shape. Gives `outputs` such maps, and a memory for the next
    corrector.
    """

    def __init__(
        self,
        channels: int,
        inputs: int,
        outputs: int,
        width: int,
        depth: int,
        fold: int,
        leak: float = 0.0,
    ) -> None:
        super().__init__()
        self.fold, self.outputs, self.leak = fold, outputs, leak
        self.first = convolution(inputs * channels * fold**2, width, 1.0)
        self.middle = [convolution(width, width, 1.4, relu=True) for _ in range(depth)]
        self.last = convolution(width, outputs * channels * fold**2, 0.05)
        self.built = True

    def call(
        self, features: list[tf.Tensor], memory: tf.Tensor | None
    ) -> tuple[list[tf.Tensor], tf.Tensor]:
        hidden = self.first(fold([self._padded(each) for each in features], self.fold))
        hidden = keras.activations.relu(
            hidden if memory is None else hidden + 0.7 * memory, self.leak
        )
        for layer in self.middle:
            hidden += 0.5 * layer(hidden)
        updates = unfold(tf.cast(self.last(hidden), tf.float32), self.fold, self.outputs)
        return [self._cropped(each, features[0]) for each in updates], hidden

    def _padded(self, pictures: tf.Tensor) -> tf.Tensor:
        if self._fits(pictures):
            return pictures
        spare = -tf.shape(pictures) % [1, self.fold, self.fold, 1]
        padded = tf.pad(pictures, [[0, 0], [0, spare[1]], [0, spare[2]], [0, 0]])
        return tf.ensure_shape(padded, [None, None, None, pictures.shape[3]])

    def _cropped(self, pictures: tf.Tensor, like: tf.Tensor) -> tf.Tensor:
        if self._fits(like):
            return pictures
        return tf.ensure_shape(tf.slice(pictures, [0] * 4, tf.shape(like)), like.shape)

    def _fits(self, pictures: tf.Tensor) -> bool:
        return all(size is not None and size % self.fold == 0 for size in pictures.shape[1:3])


class Gauge(keras.layers.Layer):
    """Guesses a variance for each row, from how its residual spreads over the coefficients.

    Signal falls along the sorted coefficients and noise does not. `first_guess` is about the log of
    what it gives before training.
    """

    _BANDS = 8

    def __init__(self, rank: int, num_clues: int, first_guess: float = _UNBIASED) -> None:
        super().__init__()
        bands = np.arange(rank) * self._BANDS // rank == np.arange(self._BANDS)[:, None]
        self.pooling = (bands / np.maximum(bands.sum(1, keepdims=True), 1)).T.astype(np.float32)
        self.hidden = dense(self._BANDS + num_clues, 24, 1.4, silu=True)
        self.last = dense(24, 1, 0.1)
        self.last.bias.assign([(first_guess - _UNBIASED) / 4])
        self.built = True

    def call(self, coefficients: tf.Tensor, clues: tf.Tensor) -> tf.Tensor:
        """[B, 1]. `clues` [B, num_clues] are further variances."""
        bands = tf.square(tf.cast(coefficients, tf.float32)) @ self.pooling
        energies = tf.stop_gradient(tf.concat([bands, tf.cast(clues, tf.float32)], axis=1))
        score = self.last(self.hidden(tf.math.log(energies + 1e-9) / 4 + 1.5))
        return tf.exp(tf.minimum(4 * tf.cast(score, tf.float32) + _UNBIASED, 2.0))
