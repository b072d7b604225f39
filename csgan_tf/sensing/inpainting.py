"""Inpainting: y is the values of randomly chosen pixels."""

import math
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.request import Request
from csgan_tf.sensing.transform import TransformOperator, for_each_channel


class InpaintingOperator(TransformOperator):
    """Samples of the identity transform."""

    def __init__(
        self, name: str, image_shape: Sequence[int], indices: np.ndarray, weights: np.ndarray
    ) -> None:
        super().__init__(name, image_shape, indices, weights, np.ones(math.prod(image_shape)))

    def _transform(self, images: tf.Tensor) -> tf.Tensor:
        return images

    def _transpose(self, coefficients: tf.Tensor) -> tf.Tensor:
        return tf.reshape(coefficients, [-1, *self.image_shape])


def inpainting(request: Request) -> Operator:
    """Keeps all channels of each pixel, in random order so that the first rows are spread too."""
    height, width, channels = request.image_shape
    count = request.count(request.image_size)
    indices = for_each_channel(request.rng().permutation(height * width), channels)[:count]
    return InpaintingOperator(request.name, request.image_shape, indices, np.ones(count))
