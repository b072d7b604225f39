"""An acquisition that stopped early, in the terms of a network trained for all of its patterns.

The linear estimate stands in for the readings that are missing.
"""

import dataclasses

import tensorflow as tf

from csgan_tf.recovery.linear import LinearEstimate
from csgan_tf.recovery.observation import Observation
from csgan_tf.sensing.first_rows import FirstRows
from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.solving import times_transposed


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
