"""The DCGAN generator and discriminators. At width 64 they are those of the CSGAN authors' code."""

import math
from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

_KERNEL = 5
_LEVELS = 4
# A deconvolution is quicker as one matrix product with this few input pixels, and as a product
# for each row with a matrix this small.
_MATMUL_PIXELS, _ROW_MATRIX_ENTRIES = 4, 2**18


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
                _KERNEL,
                strides=2,
                padding="same",
                kernel_initializer=_initializer(stabilized, gain),
            )
            for filters, gain in ((4 * width, 1), (2 * width, 1), (width, 1), (channels, 4))
        ]
        self.norms = [_batch_norm() for _ in range(_LEVELS)]
        self.first_shape = (-1, *self.sizes[0], 8 * width)
        self(tf.zeros([1, latent_dim]))

    def call(self, z: tf.Tensor, training: bool = False) -> tf.Tensor:
        x = tf.reshape(self.dense(z), self.first_shape)
        for norm, layer, size in zip(self.norms, self.deconvolutions, self.sizes[1:], strict=True):
            x = _crop(layer(tf.nn.relu(norm(x, training=training))), size)
        return _to_unit_range(x)

    def folded(self) -> Callable[[tf.Tensor], tf.Tensor]:
        """The inference-mode generator with its weights rearranged once, for use inside a loop.

        Batch norm is folded into the layer before it, and each deconvolution takes the form that
        is quickest at its size.
        """
        dtype = self.compute_dtype
        scale, shift = _affine(self.norms[0])
        pixels = math.prod(self.sizes[0])
        scale, shift = tf.tile(scale, [pixels]), tf.tile(shift, [pixels])
        dense_kernel = tf.cast(self.dense.kernel * scale, dtype)
        dense_bias = tf.cast(self.dense.bias * scale + shift, dtype)

        layers = []
        for level, layer in enumerate(self.deconvolutions):
            kernel, bias = tf.convert_to_tensor(layer.kernel), tf.convert_to_tensor(layer.bias)
            if level + 1 < _LEVELS:
                scale, shift = _affine(self.norms[level + 1])
                kernel, bias = kernel * scale[:, None], bias * scale + shift
            sizes = self.sizes[level], self.sizes[level + 1]
            form = _quickest_form(kernel, *sizes, is_last=level + 1 == _LEVELS)
            layers.append(form(tf.cast(kernel, dtype), tf.cast(bias, dtype), *sizes))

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


Size = tuple[int, int]
Layer = Callable[[tf.Tensor], tf.Tensor]


def _to_unit_range(x: tf.Tensor) -> tf.Tensor:
    return tf.sigmoid(2 * tf.cast(x, tf.float32))  # (tanh(x) + 1) / 2


def _crop(x: tf.Tensor, size: Size) -> tf.Tensor:
    """Dropping the first row gives what conv2d_transpose gives for an odd output size."""
    top, left = x.shape[1] - size[0], x.shape[2] - size[1]
    return tf.slice(x, [0, top, left, 0], [-1, *size, -1]) if top or left else x


def _affine(norm: keras.layers.BatchNormalization) -> tuple[tf.Tensor, tf.Tensor]:
    scale = norm.gamma * tf.math.rsqrt(norm.moving_variance + norm.epsilon)
    return scale, norm.beta - norm.moving_mean * scale


def _taps(kernel: tf.Tensor, rows: np.ndarray, columns: np.ndarray) -> tf.Tensor:
    """kernel[rows][columns] as [in row, in column, in channel, out row, out column, out channel].

    `rows` and `columns` are [in, out] tables of kernel positions; those outside it give zero.
    """
    padded = tf.pad(kernel, [[0, 1], [0, 1], [0, 0], [0, 0]])
    rows, columns = (np.where((at >= 0) & (at < _KERNEL), at, _KERNEL) for at in (rows, columns))
    taps = tf.gather(tf.gather(padded, rows, axis=0), columns, axis=2)
    return tf.transpose(taps, [0, 2, 5, 1, 3, 4])


def _positions(inputs: int, outputs: int) -> np.ndarray:
    """The kernel position that joins each input to each output along one axis."""
    return np.arange(outputs) + 1 + outputs % 2 - 2 * np.arange(inputs)[:, None]


# The same from an input and its two neighbours to the two outputs that it becomes.
_NEIGHBOUR_POSITIONS = _positions(3, 2) + 2


def _quickest_form(
    kernel: tf.Tensor, before: Size, after: Size, is_last: bool
) -> Callable[[tf.Tensor, tf.Tensor, Size, Size], Layer]:
    if math.prod(before) <= _MATMUL_PIXELS:
        return _as_matmul
    if 6 * before[1] * after[1] * kernel.shape[2] * kernel.shape[3] <= _ROW_MATRIX_ENTRIES:
        return _as_row_products
    return _as_convolution if is_last else _as_deconvolution


def _as_matmul(kernel: tf.Tensor, bias: tf.Tensor, before: Size, after: Size) -> Layer:
    rows, columns = map(_positions, before, after)
    inputs = math.prod(before) * kernel.shape[3]
    matrix = tf.reshape(_taps(kernel, rows, columns), [inputs, -1])
    biases = tf.tile(bias, [math.prod(after)])
    return lambda x: tf.reshape(
        tf.nn.bias_add(tf.reshape(x, [-1, inputs]) @ matrix, biases), [-1, *after, kernel.shape[2]]
    )


def _as_row_products(kernel: tf.Tensor, bias: tf.Tensor, before: Size, after: Size) -> Layer:
    """Three rows in, two out. TensorFlow's convolutions waste their time on so few channels."""
    height, row_size = before[0], before[1] * kernel.shape[3]
    taps = _taps(kernel, _NEIGHBOUR_POSITIONS, _positions(before[1], after[1]))
    matrix, biases = tf.reshape(taps, [3 * row_size, -1]), tf.tile(bias, [2 * after[1]])

    def layer(x: tf.Tensor) -> tf.Tensor:
        rows = tf.pad(tf.reshape(x, [-1, height, row_size]), [[0, 0], [1, 1], [0, 0]])
        # The gradient of tf.slice is many times quicker than that of rows[...].
        rows = tf.concat([tf.slice(rows, [0, top, 0], [-1, height, -1]) for top in range(3)], 2)
        x = tf.nn.bias_add(tf.reshape(rows, [-1, 3 * row_size]) @ matrix, biases)
        return _crop(tf.reshape(x, [-1, 2 * height, after[1], kernel.shape[2]]), after)

    return layer


def _as_deconvolution(kernel: tf.Tensor, bias: tf.Tensor, _: Size, after: Size) -> Layer:
    def layer(x: tf.Tensor) -> tf.Tensor:
        shape = [tf.shape(x)[0], *after, kernel.shape[2]]
        return tf.nn.bias_add(tf.nn.conv2d_transpose(x, kernel, shape, 2), bias)

    return layer


def _as_convolution(kernel: tf.Tensor, bias: tf.Tensor, _: Size, after: Size) -> Layer:
    taps = _taps(kernel, _NEIGHBOUR_POSITIONS, _NEIGHBOUR_POSITIONS)
    filters = tf.reshape(taps, [3, 3, kernel.shape[3], -1])
    biases = tf.tile(bias, [4])
    return lambda x: _crop(
        tf.nn.depth_to_space(tf.nn.bias_add(tf.nn.conv2d(x, filters, 1, "SAME"), biases), 2), after
    )
