"""A picture's channels as their mean and differences between them, which err far less."""

import math

import numpy as np
import tensorflow as tf

from csgan_tf.sensing.operator import Operator


def cosines(channels: int) -> np.ndarray:
    """Orthogonal columns of mean square one, of which the first is all ones."""
    waves = np.cos(math.pi * np.outer(np.arange(channels) + 0.5, np.arange(channels)) / channels)
    return (waves / np.sqrt(np.mean(waves**2, axis=0))).astype(np.float32)


def stacked(planes: tf.Tensor, channels: int) -> tf.Tensor:
    """[P·C, H, W, 1] to [P, H, W, C]."""
    if channels == 1:
        return planes
    shape = tf.concat([[-1, channels], tf.shape(planes)[1:3]], 0)
    stacks = tf.ensure_shape(tf.reshape(planes, shape), [None, channels, None, None])
    return tf.transpose(stacks, [0, 2, 3, 1])


def unstacked(stacks: tf.Tensor) -> tf.Tensor:
    if stacks.shape[3] == 1:
        return stacks
    shape = tf.concat([[-1], tf.shape(stacks)[1:3], [1]], 0)
    return tf.reshape(tf.transpose(stacks, [0, 3, 1, 2]), shape)


def mixed(images: tf.Tensor, matrix: np.ndarray) -> tf.Tensor:
    """Each pixel's channels times the matrix. Grey has nothing to mix."""
    return images if len(matrix) == 1 else images @ matrix


class Turned(Operator):
    """An operator for images whose channels are the coefficients of the cosines, at unit length."""

    def __init__(self, operator: Operator) -> None:
        super().__init__(operator.name, operator.image_shape, operator.num_measurements)
        channels = operator.image_shape[2]
        self._operator, self._turn = operator, cosines(channels) / np.float32(channels**0.5)

    def forward(self, images: tf.Tensor) -> tf.Tensor:
        return self._operator.forward(mixed(images, self._turn.T))

    def adjoint(self, y: tf.Tensor) -> tf.Tensor:
        return mixed(self._operator.adjoint(y), self._turn)

    def project(self, images: tf.Tensor) -> tf.Tensor:
        return self._operator.project(mixed(images, self._turn.T))

    def backproject(self, w: tf.Tensor) -> tf.Tensor:
        return mixed(self._operator.backproject(w), self._turn)

    def noise_variance(self, level: tf.Tensor) -> tf.Tensor:
        return self._operator.noise_variance(level)
