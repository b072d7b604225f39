"""Keras's 5x5 stride-2 "same" deconvolution, in the form that is quickest.

Every form gives the same result. Kernels are [5, 5, out channels, in channels].
"""

import math
from collections.abc import Callable

import numpy as np
import tensorflow as tf

KERNEL = 5
Size = tuple[int, int]
Layer = Callable[[tf.Tensor], tf.Tensor]

# One matrix product suits this few input pixels, and a product for each row a matrix this small.
_MATMUL_PIXELS, _ROW_MATRIX_ENTRIES = 4, 2**18
# Winograd's transforms pay for themselves on small images with many channels.
_WINOGRAD_PIXELS, _WINOGRAD_CHANNELS = 256, 64
# Longer tiles need more points, and lose digits in float32.
_TILE, _POINTS = 4, np.array([0, 1, -1, 2, -0.5])


def quickest_deconvolution(kernel: tf.Tensor, bias: tf.Tensor, before: Size, after: Size) -> Layer:
    """The layer from images of size `before` to `after`, which is twice that or one less."""
    outputs, inputs = kernel.shape[2:]
    form: Callable[[tf.Tensor, tf.Tensor, Size, Size], Layer]
    # In bfloat16, Winograd's transforms would put G(z) 3% off.
    is_exact = kernel.dtype == tf.float32
    if is_exact and math.prod(before) <= _WINOGRAD_PIXELS and outputs >= _WINOGRAD_CHANNELS:
        form = _as_winograd
    elif math.prod(before) <= _MATMUL_PIXELS:
        form = _as_matmul
    elif KERNEL * before[1] * after[1] * outputs * inputs <= _ROW_MATRIX_ENTRIES:
        form = _as_row_products
    else:
        form = _as_convolution if outputs <= 4 else _as_deconvolution
    return form(kernel, bias, before, after)


def crop(x: tf.Tensor, size: Size) -> tf.Tensor:
    """Dropping the first row gives what conv2d_transpose gives for an odd output size."""
    top, left = x.shape[1] - size[0], x.shape[2] - size[1]
    return tf.slice(x, [0, top, left, 0], [-1, *size, -1]) if top or left else x


def _taps(kernel: tf.Tensor, rows: np.ndarray, columns: np.ndarray) -> tf.Tensor:
    """kernel[rows][columns] as [in row, in column, in channel, out row, out column, out channel].

    `rows` and `columns` are [in, out] tables of kernel positions; those outside it give zero.
    """
    outputs, inputs = kernel.shape[2:]
    padded = tf.pad(tf.transpose(kernel, [0, 1, 3, 2]), [[0, 1], [0, 1], [0, 0], [0, 0]])
    rows, columns = (np.where((at >= 0) & (at < KERNEL), at, KERNEL) for at in (rows, columns))
    # One gather, since training does this in every step and a large transposition is slow.
    places = rows[:, None, None, :, None] * (KERNEL + 1) + columns[:, None, None, :]
    places = places * inputs + np.arange(inputs)[:, None, None]
    return tf.gather(tf.reshape(padded, [-1, outputs]), places.astype(np.int32))


def _positions(inputs: int, outputs: int) -> np.ndarray:
    """The kernel position that joins each input to each output along one axis."""
    return np.arange(outputs) + 1 + outputs % 2 - 2 * np.arange(inputs)[:, None]


def _as_matmul(kernel: tf.Tensor, bias: tf.Tensor, before: Size, after: Size) -> Layer:
    rows, columns = map(_positions, before, after, strict=False)
    inputs = math.prod(before) * kernel.shape[3]
    matrix = tf.reshape(_taps(kernel, rows, columns), [inputs, -1])
    biases = tf.tile(bias, [math.prod(after)])
    return lambda x: tf.reshape(
        tf.nn.bias_add(tf.reshape(x, [-1, inputs]) @ matrix, biases), [-1, *after, kernel.shape[2]]
    )


def _as_row_products(kernel: tf.Tensor, bias: tf.Tensor, before: Size, after: Size) -> Layer:
    """Each row in gives five, which overlap. Convolutions waste their time on so few channels."""
    height, row_size, outputs = before[0], before[1] * kernel.shape[3], kernel.shape[2]
    taps = _taps(kernel, np.arange(KERNEL)[None], _positions(before[1], after[1]))
    matrix, biases = tf.reshape(taps, [row_size, -1]), tf.tile(bias, [after[1]])
    lands = _positions(height, after[0]).T[..., None] == np.arange(KERNEL)
    overlap = tf.constant(lands.reshape(after[0], -1), kernel.dtype)

    def layer(x: tf.Tensor) -> tf.Tensor:
        rows = tf.reshape(x, [-1, row_size]) @ matrix
        rows = overlap @ tf.reshape(rows, [-1, KERNEL * height, after[1] * outputs])
        return tf.reshape(tf.nn.bias_add(rows, biases), [-1, *after, outputs])

    return layer


def _as_deconvolution(kernel: tf.Tensor, bias: tf.Tensor, _: Size, after: Size) -> Layer:
    def layer(x: tf.Tensor) -> tf.Tensor:
        shape = [tf.shape(x)[0], *after, kernel.shape[2]]
        return tf.nn.bias_add(tf.nn.conv2d_transpose(x, kernel, shape, 2), bias)

    return layer


def _as_convolution(kernel: tf.Tensor, bias: tf.Tensor, _: Size, after: Size) -> Layer:
    # From an input and its two neighbours to the two outputs that it becomes.
    positions = _positions(3, 2) + 2
    taps = _taps(kernel, positions, positions)
    filters = tf.reshape(taps, [3, 3, kernel.shape[3], -1])
    biases = tf.tile(bias, [4])
    return lambda x: crop(
        tf.nn.depth_to_space(tf.nn.bias_add(tf.nn.conv2d(x, filters, 1, "SAME"), biases), 2), after
    )


def _as_winograd(kernel: tf.Tensor, bias: tf.Tensor, before: Size, after: Size) -> Layer:
    """A third of the multiplications (Lavin and Gray, 2016), as one batch of matrix products."""
    (row_in, row_taps, row_out), (column_in, column_taps, column_out) = (
        [tf.constant(matrix, kernel.dtype) for matrix in _winograd_matrices(*sizes)]
        for sizes in zip(before, after, strict=True)
    )
    outputs, inputs = kernel.shape[2:]
    rows, columns = row_in.shape[0], column_in.shape[0]
    weights = tf.einsum("ah,bw,hwoi->abio", row_taps, column_taps, kernel)

    def layer(x: tf.Tensor) -> tf.Tensor:
        # A batch of thin products is slower than a single one, so it gets the smaller tensor.
        x = column_in @ tf.reshape(tf.transpose(x, [1, 2, 0, 3]), [*before, -1])
        x = row_in @ tf.reshape(x, [before[0], -1])
        x = tf.reshape(x, [rows, columns, -1, inputs]) @ weights
        x = row_out @ tf.reshape(x, [rows, -1])
        x = column_out @ tf.reshape(x, [after[0], columns, -1])
        return tf.nn.bias_add(
            tf.transpose(tf.reshape(x, [*after, -1, outputs]), [2, 0, 1, 3]), bias
        )

    return layer


def _winograd_matrices(inputs: int, outputs: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """B, G and A such that along one axis the result is A ((G kernel) * (B x)).

    Even and odd outputs are each a plain correlation of the inputs with every other tap of the
    kernel. The shorter of those two slides along the other.
    """
    parts = []
    for phase in range(2):
        own = np.arange(phase, outputs, 2)
        for start in range(0, len(own), _TILE):
            tile = own[start : start + _TILE]
            offset = _positions(inputs, outputs)[0, tile[0]]
            taps = np.arange(offset % 2, KERNEL, 2)[::-1]
            if inputs < len(taps):
                size = len(tile) + inputs - 1
                positions = offset + 2 * (np.arange(size) - inputs + 1)
                for_inputs = _powers(size, inputs)[:, ::-1]
                for_taps = _dual_powers(positions, KERNEL)
            else:
                size = len(tile) + len(taps) - 1
                for_inputs = _dual_powers((offset - taps[0]) // 2 + np.arange(size), inputs)
                for_taps = _powers(size, len(taps)) @ np.eye(KERNEL)[taps]
            parts.append((for_inputs, for_taps, _powers(size, len(tile)) @ np.eye(outputs)[tile]))
    transform_in, transform_taps, transform_out = map(np.vstack, zip(*parts, strict=True))
    return transform_in, transform_taps, transform_out.T


def _powers(points: int, terms: int) -> np.ndarray:
    """Evaluates a polynomial of so many terms at so many points, the last of them infinity."""
    return np.vstack([np.vander(_POINTS[: points - 1], terms, increasing=True), np.eye(terms)[-1]])


def _dual_powers(places: np.ndarray, length: int) -> np.ndarray:
    """The transform of the longer sequence, read at `places` from `length` values or as zero."""
    size = len(places)
    return np.linalg.inv(_powers(size, size)).T @ (places[:, None] == np.arange(length))
