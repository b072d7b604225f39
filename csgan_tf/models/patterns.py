"""Learning the patterns themselves, end to end with a small recovery or classifier.

Patterns that change would unsettle everything that a run fits to its operator. So they are
learned first, through a network that is cheap and reads any first k of them.
"""

import math

import keras
import numpy as np
import tensorflow as tf

from csgan_tf.chunks import spread_indices
from csgan_tf.data.pipelines import as_floats
from csgan_tf.models.components import Components
from csgan_tf.models.optimizer import FusedAdam, Trapezoid
from csgan_tf.models.randomness import Draws
from csgan_tf.models.trainer import Logs
from csgan_tf.networks.layers import dense
from csgan_tf.sensing.noise import PAPER_NOISE_STD
from csgan_tf.sensing.solving import times_transposed

_HIDDEN, _RATE = 256, 4e-3
# A batch is this many groups. Half see every pattern, and each of the others some first ones.
_GROUPS, _GROUP_SIZE = 8, 16
_FITTED_VALUES = 2**23
# Adam moves each weight alike, so these set how fast the patterns move beside the network.
_MIXING_PACE, _LOGIT_PACE = 0.5, 8.0


class PatternDesign(keras.Model):
    """Rows of length √n that are orthogonal or, if `binary`, rows of 0 and 1.

    Both start from the principal components of `images`. With `labels`, they serve the class.
    `noise_std` defaults to that of an operator with such entries.
    """

    def __init__(
        self,
        images: np.ndarray,
        labels: np.ndarray | None,
        count: int,
        binary: bool,
        noise_std: float | None,
        steps: int,
        seed: int,
    ) -> None:
        super().__init__(dtype="float32")
        self._images, self._labels, self._seed = images.reshape(len(images), -1), labels, seed
        self._count, self._binary, self._size = count, binary, self._images.shape[1]
        self._noise_std = PAPER_NOISE_STD * 0.5 ** (binary / 2) if noise_std is None else noise_std
        wanted = min(self._size, 3 * count + 64)
        chosen = spread_indices(
            len(images), max(2 * wanted, math.ceil(_FITTED_VALUES / self._size))
        )
        fitted = Components.of(images[chosen], wanted, seed)
        self._mean, self._components, self._variances, self._rest = fitted
        if binary:
            # Dithering keeps something of each component's grey levels.
            dither = np.random.default_rng(seed).uniform(-0.5, 0.5, (count, self._size))
            start = (self._size**0.5 * self._components[:count] + dither) / _LOGIT_PACE
        else:
            start = np.eye(count, len(self._components)) / _MIXING_PACE
        self.free = self.add_weight(start.shape, lambda *_, **__: np.float32(start))
        self.hidden = [
            dense(each, _HIDDEN, 1.2, silu=True) for each in (2 * count, _HIDDEN, _HIDDEN)
        ]
        self.last = dense(_HIDDEN, self._size if labels is None else labels.max() + 1, 0.1)
        self.built = True
        self.adam = FusedAdam(Trapezoid(_RATE, steps), clip_norm=1.0)
        self.adam.build(self.trainable_variables)

    def matrix(self) -> tf.Tensor:
        if self._binary:
            soft = tf.sigmoid(2 * _LOGIT_PACE * self.free)
            return tf.cast(self.free > 0, tf.float32) + (soft - tf.stop_gradient(soft))
        # Gram-Schmidt, which leaves what any first rows span as it is.
        lower = tf.linalg.cholesky(tf.matmul(self.free, self.free, transpose_b=True))
        return self._size**0.5 * tf.linalg.triangular_solve(lower, self.free) @ self._components

    def batch(self, step: int) -> tuple[tf.Tensor, ...]:
        generator = np.random.default_rng([self._seed, step])
        chosen = generator.integers(len(self._images), size=_GROUPS * _GROUP_SIZE)
        labels = [] if self._labels is None else [tf.constant(self._labels[chosen], tf.int32)]
        return tf.constant(self._images[chosen]), *labels

    def train_step(self, data: tuple[tf.Tensor, ...]) -> Logs:
        images, draws = as_floats(data[0]), Draws(self._seed, self.adam.iterations)
        counts = tf.concat(
            [draws.integers(_GROUPS // 2, 1, self._count), [self._count] * (_GROUPS // 2)], 0
        )
        shown = tf.sequence_mask(tf.repeat(counts, _GROUP_SIZE), self._count, tf.float32)
        with tf.GradientTape() as tape:
            matrix = self.matrix()
            y = times_transposed(images - self._mean, matrix)
            y += self._noise_std * draws.normal(_GROUPS * _GROUP_SIZE, self._count)
            linear, features = self._linear_estimate(matrix, y, shown)
            hidden = self.hidden[0](tf.concat([features, shown - 0.5], axis=1))
            for layer in self.hidden[1:]:
                hidden += layer(hidden)
            if self._labels is None:
                estimate = linear + self.last(hidden)
                estimate += tf.stop_gradient(tf.clip_by_value(estimate, 0.0, 1.0) - estimate)
                errors = tf.reduce_mean(tf.reshape((estimate - images) ** 2, [_GROUPS, -1]), axis=1)
                loss = tf.reduce_mean(tf.math.log(errors + 1e-6))
            else:
                entropy = tf.nn.sparse_softmax_cross_entropy_with_logits(data[1], self.last(hidden))
                loss = tf.reduce_mean(entropy)
        variables = self.trainable_variables
        self.adam.apply(tape.gradient(loss, [each.value for each in variables]), variables)
        return {"loss": loss}

    def _linear_estimate(
        self, matrix: tf.Tensor, y: tf.Tensor, shown: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """From what each shown reading adds to those before it. The network reads the same news."""
        seen = times_transposed(matrix, self._components) * self._variances
        cross = seen @ self._components + self._rest * matrix
        covariance = tf.cast(times_transposed(cross, matrix), tf.float64)
        ridge = self._noise_std**2 + 1e-6 * tf.reduce_max(covariance)
        lower = tf.linalg.cholesky(covariance + ridge * tf.eye(self._count, dtype=tf.float64))
        inverse = tf.cast(tf.linalg.inv(lower), tf.float32)
        news, atoms = shown * times_transposed(y, inverse), inverse @ cross
        worth = tf.stop_gradient(tf.norm(atoms, axis=1)) + 1e-12
        return self._mean + news @ atoms, news * tf.sqrt(worth / tf.reduce_mean(worth))
