"""Sensing a picture block by block."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.solving import Covariance, Solution

type Size = int | tf.Tensor


class BlockOperator(Operator):
    """The operator of whole pictures that measures each of `rows` x `cols` blocks with `block`.

    y has one row for each block, in row-major order, so a batch of P pictures gives
    [P·rows·cols, m], and each block has a noise level of its own. `rows` and `cols` may be
    tensors; the height and width in `image_shape` are then None.
    """

    def __init__(self, block: Operator, rows: Size, cols: Size) -> None:
        self._block, self._grid = block, (rows, cols)
        sides = [
            count * side if isinstance(count, int) else None
            for count, side in zip(self._grid, block.image_shape, strict=False)
        ]
        super().__init__(block.name, (*sides, block.image_shape[2]), block.num_measurements)  # type: ignore[arg-type]
        self.is_complex, self.orthonormal = block.is_complex, block.orthonormal
        self.gains, self.entry_rms = block.gains, block.entry_rms

    @property
    def block(self) -> Operator:
        return self._block

    def forward(self, images: tf.Tensor) -> tf.Tensor:
        return self.block.forward(self.split(images))

    def adjoint(self, y: tf.Tensor) -> tf.Tensor:
        return self.join(self.block.adjoint(y))

    def whiten(self, y: tf.Tensor) -> tf.Tensor:
        return self.block.whiten(y)

    def project(self, images: tf.Tensor) -> tf.Tensor:
        return self.block.project(self.split(images))

    def backproject(self, w: tf.Tensor) -> tf.Tensor:
        return self.join(self.block.backproject(w))

    def solve(
        self, covariance: Covariance, noise_level: tf.Tensor, residual: tf.Tensor, steps: int
    ) -> Solution:
        """`covariance` is that of one block, so blocks are taken to be independent."""
        dual, change = self.block.solve(covariance, noise_level, residual, steps)
        return Solution(dual, self.join(change))

    def split(self, pictures: tf.Tensor) -> tf.Tensor:
        height, width, channels = self.block.image_shape
        strips = tf.reshape(pictures, [-1, height, self._grid[1], width * channels])
        return tf.reshape(tf.transpose(strips, [0, 2, 1, 3]), [-1, height, width, channels])

    def join(self, blocks: tf.Tensor) -> tf.Tensor:
        (rows, cols), (height, width, channels) = self._grid, self.block.image_shape
        strips = tf.reshape(blocks, [-1, cols, height, width * channels])
        return tf.reshape(
            tf.transpose(strips, [0, 2, 1, 3]), [-1, rows * height, cols * width, channels]
        )

    def by_picture(self, values: tf.Tensor) -> tf.Tensor:
        return tf.reshape(values, [-1, *self._grid, *values.shape[1:]])


def covering(block: Operator, size: Sequence[int]) -> Operator:
    """The operator for pictures of this height and width: `block` itself if it is that large."""
    rows, cols = (-(-int(size[axis]) // block.image_shape[axis]) for axis in (0, 1))
    return block if rows == cols == 1 else BlockOperator(block, rows, cols)


def cut(pictures: np.ndarray, block: Operator) -> np.ndarray:
    """[P, h, w, C] as blocks [P, rows, cols, H, W, C], with edges repeated to fill the last."""
    spare = -np.array(pictures.shape[1:3]) % block.image_shape[:2]
    padded = np.pad(pictures, [(0, 0), (0, spare[0]), (0, spare[1]), (0, 0)], mode="edge")
    rows, cols = np.array(padded.shape[1:3]) // block.image_shape[:2]
    blocks = covering(block, padded.shape[1:]).split(tf.constant(padded, tf.float32))
    return blocks.numpy().reshape(-1, rows, cols, *block.image_shape)
