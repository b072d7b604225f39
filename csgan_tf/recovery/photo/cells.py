"""Planes [N, H, W, 1] as cells of 2 x 2 pixels, and how much detail they hold at each scale."""

import numpy as np
import tensorflow as tf

from csgan_tf.networks.cells import fold, unfold

_SCALES, _NEIGHBOURHOOD = 3, 4
# Bending both down and across, which smooth pictures and straight edges hardly do.
_WRINKLE = np.outer([1, -2, 1], [1, -2, 1]).astype(np.float32)[..., None, None] / 6


def to_cells(planes: tf.Tensor) -> tf.Tensor:
    """An odd height or width gets its last line twice."""
    spare = tf.shape(planes) % [1, 2, 2, 1]
    padded = tf.pad(planes, tf.stack([0 * spare, spare], axis=1), "SYMMETRIC")
    return fold([tf.ensure_shape(padded, [None, None, None, 1])], 2)


def to_planes(cells: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    planes = tf.slice(unfold(cells, 2)[0], [0] * 4, size)
    return tf.ensure_shape(planes, [None, None, None, 1])


def log_energies(planes: tf.Tensor) -> tf.Tensor:
    """Three measures of detail at each of three scales, and one of what is left, [N, 10].

    Two of the three average logs over neighbourhoods, and so tell of the plainest places.
    """

    def log_mean(squares: tf.Tensor) -> tf.Tensor:
        return tf.math.log(tf.reduce_mean(squares, [1, 2, 3]) + 1e-9)

    def mean_log(squares: tf.Tensor) -> tf.Tensor:
        nearby = tf.nn.avg_pool2d(squares, _NEIGHBOURHOOD, _NEIGHBOURHOOD, "SAME")
        return tf.reduce_mean(tf.math.log(nearby + 1e-9), [1, 2, 3])

    measures = []
    for _ in range(_SCALES):
        mirrored = tf.pad(planes, [[0, 0], [1, 1], [1, 1], [0, 0]], "SYMMETRIC")
        wrinkles = tf.square(tf.nn.conv2d(mirrored, _WRINKLE, 1, "VALID"))
        cells = to_cells(planes)
        planes = tf.reduce_mean(cells, 3, keepdims=True)
        steps = tf.reduce_mean(tf.square(cells - planes), 3, keepdims=True)
        measures += [mean_log(wrinkles), mean_log(steps), log_mean(steps)]
    return tf.stack([*measures, log_mean(tf.square(planes))], axis=1)
