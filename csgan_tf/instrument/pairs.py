"""The order of y under patterns that are each shown with their complement."""

import math

import numpy as np
import tensorflow as tf

from csgan_tf.data.arrays.measurements import Rows
from csgan_tf.data.reading import notice
from csgan_tf.instrument.likelihood import SIGNIFICANT
from csgan_tf.sensing.operator import Operator

_PROBE_ROWS = 32


def in_pair_order(rows: Rows, operator: Operator) -> Rows:
    """Interleaves a file that has all patterns first and all complements after them.

    A pair lights every pixel of a channel once, so in the right order all have the same sum.
    """
    half, channels = rows.width // 2, operator.image_shape[2]
    if (freedom := half - channels) < 1:
        return rows
    lit = tf.eye(channels)[:, None, None] * tf.ones(operator.image_shape)
    sums, _ = np.linalg.qr(np.float64(operator.forward(lit)).reshape(channels, half, 2).sum(-1).T)
    y = rows.spread(_PROBE_ROWS).astype(np.float64)
    stacked = np.arange(rows.width).reshape(2, half).T.ravel()

    def unevenness(y: np.ndarray) -> float:
        totals = y[:, ::2] + y[:, 1::2]
        return float(np.sum((totals - totals @ sums @ sums.T) ** 2))

    # Under noise alone, the logarithm of the two variances' ratio has this deviation.
    margin = math.exp(SIGNIFICANT * 2 / math.sqrt(freedom))
    rounding = 1e-12 * np.sum(y**2)
    if (unevenness(y[:, stacked]) + rounding) * margin >= unevenness(y):
        return rows
    notice(f"{rows.label}: the pairs' sums show that all complements follow all patterns.")
    return rows.reordered(stacked)
