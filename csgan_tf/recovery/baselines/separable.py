"""Linear maps that act on an image's columns and rows separately."""

import numpy as np
import tensorflow as tf


class Separable:
    """X -> L X Rᵀ on each channel: the Kronecker product L ⊗ R, as two small matmuls."""

    def __init__(self, left: np.ndarray, right: np.ndarray) -> None:
        """Takes L [h, H] and R [w, W]."""
        self._left = tf.constant(left, tf.float32)
        self._right = tf.constant(right, tf.float32)

    def apply(self, images: tf.Tensor) -> tf.Tensor:
        """[B, H, W, C] to [B, h, w, C]."""
        return _multiply(images, self._left, self._right, transpose=True)

    def transpose(self, coefficients: tf.Tensor) -> tf.Tensor:
        """[B, h, w, C] to [B, H, W, C]."""
        return _multiply(coefficients, self._left, self._right, transpose=False)


def _multiply(images: tf.Tensor, left: tf.Tensor, right: tf.Tensor, transpose: bool) -> tf.Tensor:
    # Each side is moved last in turn, which makes it one large matmul, not many small ones.
    planes = tf.transpose(images, [0, 3, 1, 2])
    planes = tf.transpose(_along_last_axis(planes, right, transpose), [0, 1, 3, 2])
    return tf.transpose(_along_last_axis(planes, left, transpose), [0, 3, 2, 1])


def _along_last_axis(planes: tf.Tensor, matrix: tf.Tensor, transpose: bool) -> tf.Tensor:
    _, channels, lines, length = planes.shape
    product = tf.matmul(tf.reshape(planes, [-1, length]), matrix, transpose_b=transpose)
    return tf.reshape(product, [-1, channels, lines, product.shape[1]])
