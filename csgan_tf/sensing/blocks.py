"""Pictures as grids of blocks, in row-major order, for measuring block by block."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import tensorflow as tf

Size: TypeAlias = int | tf.Tensor


def to_blocks(pictures: tf.Tensor, block_shape: Sequence[int]) -> tf.Tensor:
    """[B, rows·H, cols·W, C] to [B·rows·cols, H, W, C], for a `block_shape` of (H, W)."""
    height, width = block_shape[:2]
    _, _, picture_width, channels = _sizes(pictures)
    strips = tf.reshape(pictures, [-1, height, picture_width // width, width, channels])
    return tf.reshape(tf.transpose(strips, [0, 2, 1, 3, 4]), [-1, height, width, channels])


def to_pictures(blocks: tf.Tensor, rows: Size, cols: Size) -> tf.Tensor:
    """[B·rows·cols, H, W, C] to [B, rows·H, cols·W, C]: the inverse of `to_blocks`."""
    _, height, width, channels = _sizes(blocks)
    strips = tf.transpose(tf.reshape(blocks, [-1, cols, height, width, channels]), [0, 2, 1, 3, 4])
    return tf.reshape(strips, [-1, rows * height, cols * width, channels])


def pad_to_blocks(picture: np.ndarray, block_shape: Sequence[int]) -> np.ndarray:
    """Repeats the bottom and right edges of a picture [..., H, W, C] up to whole blocks."""
    padding = [(0, 0)] * picture.ndim
    padding[-3] = 0, -picture.shape[-3] % block_shape[0]
    padding[-2] = 0, -picture.shape[-2] % block_shape[1]
    return np.pad(picture, padding, mode="edge")


def _sizes(tensor: tf.Tensor) -> list[Size]:
    """Each dimension as an int where it is known, so that later layers see static shapes."""
    return [tf.shape(tensor)[i] if size is None else size for i, size in enumerate(tensor.shape)]
