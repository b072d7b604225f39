"""Maps of pixels as cells of side x side pixels, and back.

The layout is that of joining each map's `space_to_depth`. One transposition gives it several times
faster, since that kernel and the joining both copy a few numbers at a time.
"""

from collections.abc import Sequence

import tensorflow as tf


def fold(maps: Sequence[tf.Tensor], side: int) -> tf.Tensor:
    """K maps [B, H, W, C] as [B, H / side, W / side, K · side² · C]. `side` divides H and W."""
    (count, height, width), channels = _sizes(maps[0]), maps[0].shape[3]
    lines = tf.reshape(tf.stack(maps), [len(maps), -1, side, width // side, side * channels])
    shape = count, height // side, width // side, len(maps) * side**2 * channels
    return tf.reshape(tf.transpose(lines, [1, 3, 0, 2, 4]), shape)


def unfold(cells: tf.Tensor, side: int, num_maps: int = 1) -> list[tf.Tensor]:
    """The inverse of `fold`."""
    (count, rows, columns), channels = _sizes(cells), cells.shape[3] // (num_maps * side**2)
    parts = tf.reshape(cells, [-1, columns, num_maps, side, side * channels])
    shape = num_maps, count, rows * side, columns * side, channels
    return tf.unstack(tf.reshape(tf.transpose(parts, [2, 0, 3, 1, 4]), shape))


def _sizes(maps: tf.Tensor) -> list[int | tf.Tensor]:
    """Those that are known while tracing stay known."""
    return [tf.shape(maps)[i] if size is None else size for i, size in enumerate(maps.shape[:3])]
