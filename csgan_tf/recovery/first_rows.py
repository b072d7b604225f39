"""An acquisition that stopped early, in the terms of a network trained for all of its patterns.

After Gram-Schmidt, the first k entries depend on the first k patterns alone. So stopping early
is a mask, which may differ from row to row, and the linear estimate can stand in for the rest.
"""

import dataclasses

import numpy as np
import tensorflow as tf

from csgan_tf.recovery.linear import LinearEstimate
from csgan_tf.recovery.observation import Observation
from csgan_tf.sensing.limits import has_dense_estimate
from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.solving import times_transposed

# Past this many patterns, factoring their covariance at each call costs more than the network.
MOST_PATTERNS = 1024


def can_stop_early(operator: Operator) -> bool:
    """Each pattern must tell something that those before it do not."""
    is_plain = operator.orthonormal and not operator.is_complex
    is_plain = is_plain and has_dense_estimate(operator.rank, operator.image_shape)
    return is_plain and operator.rank == operator.num_measurements <= MOST_PATTERNS


def count_as_first_rows(operator: Operator, whole: Operator) -> int | None:
    """How many rows the operator has, if they are the first of the whole's."""
    count = operator.num_measurements
    if not can_stop_early(whole) or count >= whole.num_measurements:
        return None
    return count if operator.responds_with(whole.response()[:, :count]) else None


class FirstRows(Operator):
    """For each row of a batch, the first `counts` [B] patterns of `whole`, and zeros after them."""

    orthonormal = True

    def __init__(self, whole: Operator, counts: tf.Tensor) -> None:
        super().__init__(whole.name, whole.image_shape, whole.num_measurements)
        self.whole, self.gains = whole, whole.gains
        self.shown = tf.sequence_mask(counts, whole.rank, tf.float32)
        self.turn, self._in_order_profile = whole.cached(FirstRows, lambda: _gram_schmidt(whole))

    def forward(self, images: tf.Tensor) -> tf.Tensor:
        return self.shown * self.whole.forward(images)

    def adjoint(self, y: tf.Tensor) -> tf.Tensor:
        return self.whole.adjoint(self.shown * y)

    def whiten(self, y: tf.Tensor) -> tf.Tensor:
        return self.shown * (self.whole.whiten(self.shown * y) @ self.turn)

    def project(self, images: tf.Tensor) -> tf.Tensor:
        return self.shown * (self.whole.project(images) @ self.turn)

    def backproject(self, w: tf.Tensor) -> tf.Tensor:
        return self.whole.backproject(times_transposed(self.shown * w, self.turn))

    def noise_variance(self, level: tf.Tensor) -> tf.Tensor:
        """Where patterns overlap, this leaves out a slight correlation between the entries."""
        return level * self._in_order_profile


def stopped_early(observation: Observation, whole: Operator, counts: tf.Tensor) -> Observation:
    """Rows of y under the whole operator, or under its first rows, cut to `counts` entries each."""
    operator, seen = FirstRows(whole, counts), observation.operator
    y = tf.pad(observation.y, [[0, 0], [0, whole.num_measurements - seen.num_measurements]])
    told = observation.noise_level * (seen.noise_unit / whole.noise_unit) ** 2
    level = tf.where(observation.noise_known, told, observation.noise_level)
    return Observation(operator, y, operator.whiten(y), level, observation.noise_known)


@dataclasses.dataclass(frozen=True)
class Completed(Observation):
    """Of `FirstRows`. Its residuals are the whole operator's, with the missing part predicted."""

    lower: tf.Tensor  # the Cholesky factor of the entries' covariance
    upper_inverse: tf.Tensor

    @classmethod
    def by(cls, linear: LinearEstimate, observation: Observation) -> Completed:
        operator = observation.operator
        assert isinstance(operator, FirstRows)
        factor = tf.cast(linear.whitened_factor() @ operator.turn, tf.float64)
        covariance = tf.matmul(factor, factor, transpose_a=True)
        ridge = 1e-7 * tf.linalg.trace(covariance) / operator.rank
        unit = tf.eye(operator.rank, dtype=tf.float64)
        lower = tf.linalg.cholesky(covariance + ridge * unit)
        inverse = tf.transpose(tf.linalg.triangular_solve(lower, unit))
        factors = (tf.cast(each, tf.float32) for each in (lower, inverse))
        return cls(*vars(observation).values(), *factors)

    def residual(self, images: tf.Tensor) -> tf.Tensor:
        operator = self.operator
        assert isinstance(operator, FirstRows)
        news = operator.shown * (super().residual(images) @ self.upper_inverse)
        return times_transposed(times_transposed(news, self.lower), operator.turn)


def _gram_schmidt(whole: Operator) -> tuple[tf.Tensor, tf.Tensor]:
    """The rotation of whitened entries that puts them in order, and each one's noise after it."""
    whitener = np.float64(whole.whiten(whole.noise_unit * tf.eye(whole.rank)))
    turn = np.linalg.qr(np.linalg.inv(whitener)).Q
    return tf.constant(turn, tf.float32), tf.constant(whole.noise_profile @ turn**2, tf.float32)
