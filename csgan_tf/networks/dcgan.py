"""The DCGAN generator and discriminators. At width 64 they are those of the CSGAN authors' code."""

import math
from collections.abc import Callable
from itertools import pairwise

import keras
import tensorflow as tf

from csgan_tf.networks.deconvolution import KERNEL, quickest_deconvolution

_LEVELS = 4


def _initializer(stabilized: bool, gain: float = 1.0) -> keras.initializers.Initializer:
    """DCGAN's small weights suit wide layers. Narrow ones need more to reach black and white."""
    return keras.initializers.RandomNormal(stddev=0.06 * gain if stabilized else 0.02)


def _batch_norm() -> keras.layers.BatchNormalization:
    return keras.layers.BatchNormalization(momentum=0.9, epsilon=1e-5)


class Generator(keras.layers.Layer):
    """z [B, k] -> images in [0, 1]: dense to 1/16 size, then four 5x5 stride-2 deconvolutions."""

    def __init__(
        self, latent_dim: int, image_shape: tuple[int, int, int], width: int, stabilized: bool
    ) -> None:
        super().__init__()
        height, breadth, channels = image_shape
        self.sizes = [
            (math.ceil(height / 2**level), math.ceil(breadth / 2**level))
            for level in range(_LEVELS, -1, -1)
        ]
        self.dense = keras.layers.Dense(
            math.prod(self.sizes[0]) * 8 * width, kernel_initializer=_initializer(stabilized)
        )
        self.deconvolutions = [
            keras.layers.Conv2DTranspose(
                filters,
                KERNEL,
                strides=2,
                padding="same",
                kernel_initializer=_initializer(stabilized, gain),
            )
            for filters, gain in ((4 * width, 1), (2 * width, 1), (width, 1), (channels, 4))
        ]
        # They only hold the weights. Their own gradient takes oneDNN ten times as long.
        for layer, inputs in zip(self.deconvolutions, (8, 4, 2, 1), strict=True):
            layer.build((None, None, None, inputs * width))
        self.norms = [_batch_norm() for _ in range(_LEVELS)]
        self.first_shape = (-1, *self.sizes[0], 8 * width)
        self(tf.zeros([1, latent_dim]))

    def call(self, z: tf.Tensor, training: bool = False) -> tf.Tensor:
        x = tf.reshape(self.dense(z), self.first_shape)
        steps = zip(self.norms, self.deconvolutions, pairwise(self.sizes), strict=True)
        for norm, layer, sizes in steps:
            kernel, bias = (tf.cast(each.value, x.dtype) for each in (layer.kernel, layer.bias))
            deconvolve = quickest_deconvolution(kernel, bias, *sizes)
            x = deconvolve(tf.nn.relu(norm(x, training=training)))
        return _to_unit_range(x)

    def folded_weights(self) -> list[tuple[tf.Tensor, tf.Tensor]]:
        """Each layer's kernel and bias, with the batch norm after it folded in."""
        pixels = math.prod(self.sizes[0])
        scale, shift = (tf.tile(each, [pixels]) for each in _affine(self.norms[0]))
        weights = [(self.dense.kernel * scale, self.dense.bias * scale + shift)]
        for layer, norm in zip(self.deconvolutions, self.norms[1:], strict=False):
            scale, shift = _affine(norm)
            weights.append((layer.kernel * scale[:, None], layer.bias * scale + shift))
        last = self.deconvolutions[-1]
        return [*weights, (tf.convert_to_tensor(last.kernel), tf.convert_to_tensor(last.bias))]

    def folded(self) -> Callable[[tf.Tensor], tf.Tensor]:
        """The inference-mode generator with its weights rearranged once, for use inside a loop."""
        dtype = self.compute_dtype
        (dense_kernel, dense_bias), *weights = tf.nest.map_structure(
            lambda each: tf.cast(each, dtype), self.folded_weights()
        )
        layers = [
            quickest_deconvolution(kernel, bias, before, after)
            for (kernel, bias), (before, after) in zip(weights, pairwise(self.sizes), strict=True)
        ]

        def generate(z: tf.Tensor) -> tf.Tensor:
            x = tf.nn.bias_add(tf.cast(z, dtype) @ dense_kernel, dense_bias)
            x = tf.reshape(x, self.first_shape)
            for layer in layers:
                x = layer(tf.nn.relu(x))
            return _to_unit_range(x)

        return generate


class Discriminator(keras.layers.Layer):
    """Images in [0, 1] -> one logit each.

    `stabilized` also shows it each feature's spread over the batch. Without that, a narrow
    generator collapses to a single image.
    """

    def __init__(self, image_shape: tuple[int, int, int], width: int, stabilized: bool) -> None:
        super().__init__()
        self.sees_spread = stabilized
        self.convolutions = [
            keras.layers.Conv2D(
                width * 2**level,
                size,
                2,
                padding="same",
                kernel_initializer=_initializer(stabilized),
                # On one pixel, oneDNN's bfloat16 gradient leaves the outer taps uninitialised.
                dtype="float32" if min(image_shape[:2]) <= 2**level else None,
            )
            for level, size in enumerate((5, 3, 3, 3))
        ]
        self.norms = [_batch_norm() for _ in range(_LEVELS - 1)]
        self.dense = keras.layers.Dense(1, kernel_initializer=_initializer(stabilized))
        self(tf.zeros([1, *image_shape]))

    def call(self, images: tf.Tensor, training: bool = False) -> tf.Tensor:
        x = tf.nn.leaky_relu(self.convolutions[0](2 * images - 1), 0.2)
        for convolution, norm in zip(self.convolutions[1:], self.norms, strict=True):
            x = tf.nn.leaky_relu(norm(convolution(x), training=training), 0.2)
        x = tf.reshape(x, [-1, math.prod(x.shape[1:])])
        if self.sees_spread:
            spread = tf.sqrt(tf.math.reduce_variance(x, axis=0) + 1e-6)
            x = tf.concat([x, tf.broadcast_to(spread, tf.shape(x))], axis=1)
        return tf.cast(self.dense(x)[:, 0], tf.float32)


class MeasurementDiscriminator(keras.layers.Layer):
    """Measurements -> one logit each: a dense map to 32x32, then the image discriminator."""

    def __init__(self, num_measurements: int, width: int, stabilized: bool) -> None:
        super().__init__()
        self.map_shape = 32, 32, max(1, width // 8)
        self.dense = keras.layers.Dense(
            math.prod(self.map_shape), kernel_initializer=_initializer(stabilized)
        )
        self.discriminator = Discriminator(self.map_shape, width, stabilized)
        self(tf.zeros([1, num_measurements]))

    def call(self, y: tf.Tensor, training: bool = False) -> tf.Tensor:
        features = tf.reshape(self.dense(y), [-1, *self.map_shape])
        return self.discriminator((features + 1) / 2, training=training)


def _to_unit_range(x: tf.Tensor) -> tf.Tensor:
    return tf.sigmoid(2 * tf.cast(x, tf.float32))  # (tanh(x) + 1) / 2


def _affine(norm: keras.layers.BatchNormalization) -> tuple[tf.Tensor, tf.Tensor]:
    scale = norm.gamma * tf.math.rsqrt(norm.moving_variance + norm.epsilon)
    return scale, norm.beta - norm.moving_mean * scale
