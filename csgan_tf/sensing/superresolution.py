"""Super-resolution: y is the image shrunk by block averaging, flattened row by row."""

import math
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from csgan_tf.errors import InputError
from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.request import Request
from csgan_tf.sensing.transform import TransformOperator


class BlockAverageOperator(TransformOperator):
    """Means of square blocks. Those at the bottom and right are smaller if the side leaves less."""

    def __init__(
        self,
        name: str,
        image_shape: Sequence[int],
        indices: np.ndarray,
        weights: np.ndarray,
        scale_factor: int,
    ) -> None:
        height, width, channels = image_shape
        self._scale_factor = int(scale_factor)
        # The block that each row, and each column, of the image belongs to.
        self._members = [np.arange(side) // self._scale_factor for side in (height, width)]
        sizes = np.outer(*map(np.bincount, self._members))
        self._shares = tf.constant(1 / sizes[..., None], tf.float32)
        super().__init__(name, image_shape, indices, weights, np.repeat(sizes**-0.5, channels))
        if len(indices) == sizes.size * channels:
            self.grid_sizes = ((sizes.shape[0], sizes.shape[-1]),)
        # Detail with the period of a block averages to zero under every shift. The general test
        # would count the few smaller blocks at the edge, which see it only there.
        self.shifts_reveal_null_space = self.rank == math.prod(image_shape)

    def definition(self) -> dict[str, np.ndarray]:
        return super().definition() | {"scale_factor": np.array(self._scale_factor, np.int32)}

    def _transform(self, images: tf.Tensor) -> tf.Tensor:
        factor = self._scale_factor
        spare = [[0, 0], *([0, -side % factor] for side in self.image_shape[:2]), [0, 0]]
        padded = tf.pad(tf.reshape(images, [-1, *self.image_shape]), spare)
        return tf.nn.avg_pool2d(padded, factor, factor, "VALID") * (factor**2 * self._shares)

    def _transpose(self, coefficients: tf.Tensor) -> tf.Tensor:
        small = tf.reshape(coefficients, [-1, *self._shares.shape[:2], self.image_shape[2]])
        wide = tf.gather(small * self._shares, self._members[1], axis=2)
        return tf.gather(wide, self._members[0], axis=1)


def superresolution(request: Request) -> Operator:
    """The scale factor fixes m."""
    height, width, channels = request.image_shape
    factor = request.scale_factor
    if factor < 1:
        raise InputError(f"--scale_factor is {factor}; give a whole number of 1 or more.")
    count = math.ceil(height / factor) * math.ceil(width / factor) * channels
    request.check_count(count, f"Super-resolution with --scale_factor={factor}")
    return BlockAverageOperator(
        request.name, request.image_shape, np.arange(count), np.ones(count), factor
    )
