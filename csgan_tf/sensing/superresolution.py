"""Super-resolution: y is the image shrunk by block averaging, flattened row by row."""

import math
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from csgan_tf.errors import InputError
from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.request import Request
from csgan_tf.sensing.separable import Separable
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
        left, right = (_averages(side, self._scale_factor) for side in (height, width))
        self._means = Separable(left, right)
        self._small_shape = len(left), len(right), channels
        norms = np.outer(np.linalg.norm(left, axis=1), np.linalg.norm(right, axis=1))
        super().__init__(name, image_shape, indices, weights, np.repeat(norms, channels))
        # Detail with the period of a block averages to zero under every shift. The general test
        # would count the few smaller blocks at the edge, which see it only there.
        self.shifts_reveal_null_space = self.rank == math.prod(image_shape)

    def definition(self) -> dict[str, np.ndarray]:
        return super().definition() | {"scale_factor": np.array(self._scale_factor, np.int32)}

    def _transform(self, images: tf.Tensor) -> tf.Tensor:
        return self._means.apply(tf.reshape(images, [-1, *self.image_shape]))

    def _transpose(self, coefficients: tf.Tensor) -> tf.Tensor:
        return self._means.transpose(tf.reshape(coefficients, [-1, *self._small_shape]))


def superresolution(request: Request) -> Operator:
    """The scale factor fixes m."""
    height, width, channels = request.image_shape
    factor = request.scale_factor
    if factor < 1:
        raise InputError(f"--scale_factor is {factor}; give a whole number of 1 or more.")
    count = math.ceil(height / factor) * math.ceil(width / factor) * channels
    if request.num_measurements not in (None, count):
        raise InputError(
            f"Super-resolution by {factor} gives {count:,} measurements, not "
            f"{request.num_measurements:,}; leave out --num_measurements and set --scale_factor."
        )
    return BlockAverageOperator(
        request.name, request.image_shape, np.arange(count), np.ones(count), factor
    )


def _averages(length: int, factor: int) -> np.ndarray:
    """[⌈length / factor⌉, length]: each row averages one run of `factor` samples."""
    members = np.arange(length) // factor == np.arange(math.ceil(length / factor))[:, None]
    return members / members.sum(axis=1, keepdims=True)
