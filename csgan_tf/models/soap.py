"""SOAP (Vyas et al. 2024): Adam in the eigenbases of a kernel's gradients, by row and by column.

Neighbouring activations of a convolution are strongly correlated, which this undoes. A step costs
a little more than one of Muon, and long trainings gain more than that.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import keras
import tensorflow as tf

from csgan_tf.models.optimizer import FusedAdam

_RATE_RATIO = 2.0  # of the kernels to the other variables
# In steps. The bases follow sooner at the start, when they are still far off.
_GATHER_EVERY, _TURN_EVERY = 4, 128
_GATHERED_DECAY = 0.98


class _Side(NamedTuple):
    products: keras.Variable  # a running sum of G Gᵀ, or of Gᵀ G
    basis: keras.Variable  # its eigenvectors, nearly, as rows


class Soap(FusedAdam):
    """`kernels` follow SOAP, and the other variables Adam."""

    def __init__(
        self,
        learning_rate: float | keras.optimizers.schedules.LearningRateSchedule,
        kernels: Sequence[keras.Variable],
        clip_norm: float | None = None,
    ) -> None:
        super().__init__(learning_rate, clip_norm=clip_norm)
        self._kernel_ids = {id(kernel) for kernel in kernels}

    def build(self, variables: Sequence[keras.Variable]) -> None:
        super().build(variables)
        self._sides = [
            [
                self._side(math.prod(each.shape[:-1]), f"rows_{i}"),
                self._side(each.shape[-1], f"columns_{i}"),
            ]
            if id(each) in self._kernel_ids
            else []
            for i, each in enumerate(variables)
        ]

    def update_step(
        self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: tf.Tensor
    ) -> None:
        index = self._indices[id(variable)]
        if not self._sides[index]:
            super().update_step(gradient, variable, learning_rate)
            return
        rows, columns = self._sides[index]
        shape, count = [-1, variable.shape[-1]], self.iterations + 1
        gradient = tf.reshape(gradient, shape)
        moments = self._means[index], self._squares[index]

        def gather() -> None:
            for side, factor in (rows, tf.transpose(gradient)), (columns, gradient):
                products = tf.matmul(factor, factor, transpose_a=True)
                self.assign(side.products, _GATHERED_DECAY * side.products + products)

        def turn() -> None:
            left, right = self._improve(rows), tf.transpose(self._improve(columns))
            for moment, power in zip(moments, (1, 2), strict=True):
                turned = left**power @ tf.reshape(moment, shape) @ right**power
                self.assign(moment, tf.reshape(turned, variable.shape))

        is_power_of_two = tf.bitwise.bitwise_and(count, count - 1) == 0
        tf.cond((count % _GATHER_EVERY == 0) | (count < _TURN_EVERY), gather, lambda: None)
        tf.cond((count % _TURN_EVERY == 0) | is_power_of_two, turn, lambda: None)

        left, right = (tf.convert_to_tensor(side.basis) for side in (rows, columns))
        turned = tf.reshape(tf.matmul(left @ gradient, right, transpose_b=True), variable.shape)
        mean = self.beta_1 * moments[0] + (1 - self.beta_1) * turned
        square = self.beta_2 * moments[1] + (1 - self.beta_2) * tf.square(turned)
        self.assign(moments[0], mean)
        self.assign(moments[1], square)
        count = tf.cast(count, tf.float32)
        rate = _RATE_RATIO * tf.cast(learning_rate, tf.float32)
        rate *= tf.sqrt(1 - self.beta_2**count) / (1 - self.beta_1**count)
        move = tf.reshape(mean * tf.math.rsqrt(square + 1e-20), shape) @ (rate * right)
        self.assign_sub(
            variable, tf.reshape(tf.matmul(left, move, transpose_a=True), variable.shape)
        )

    def _side(self, size: int, name: str) -> _Side:
        return _Side(
            self.add_variable((size, size), name=f"{name}_products"),
            self.add_variable((size, size), "identity", name=f"{name}_basis"),
        )

    def _improve(self, side: _Side) -> tf.Tensor:
        """One step of orthogonal iteration. Gives the map from the old basis to the new."""
        old = tf.transpose(side.basis)
        images = side.products @ old
        strengths = tf.reduce_sum(old * images, axis=0)
        # The shift keeps directions that no gradient has touched, which would otherwise be noise.
        images += (1e-6 * tf.reduce_max(strengths) + 1e-30) * old
        order = tf.argsort(strengths, direction="DESCENDING")
        new = tf.transpose(
            tf.linalg.qr(tf.gather(images / tf.reduce_max(tf.abs(images)), order, axis=1))[0]
        )
        self.assign(side.basis, new)
        return new @ old
