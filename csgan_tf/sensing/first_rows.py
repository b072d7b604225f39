"""The operator of an acquisition that stopped early, at a place that may differ from row to row.

After Gram-Schmidt, the first k entries depend on the first k patterns alone, so stopping is a mask.
"""

import numpy as np
import tensorflow as tf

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


def _gram_schmidt(whole: Operator) -> tuple[tf.Tensor, tf.Tensor]:
    """The rotation of whitened entries that puts them in order, and each one's noise after it."""
    whitener = np.float64(whole.whiten(whole.noise_unit * tf.eye(whole.rank)))
    turn = np.linalg.qr(np.linalg.inv(whitener)).Q
    return tf.constant(turn, tf.float32), tf.constant(whole.noise_profile @ turn**2, tf.float32)
