"""Patterns that are each followed by their complement, as a mirror array shows them."""

import numpy as np
import tensorflow as tf

from csgan_tf.sensing.balancing import probes
from csgan_tf.sensing.operator import Operator

_ROUNDING = 1e-4


def has_pairs(operator: Operator) -> bool:
    """Judged by the patterns themselves, so that a user's own matrix counts too."""

    def sums_are_even() -> bool:
        # A random blend of the pairs' sums is even in each channel only if every sum is.
        weights = np.kron(probes(1, operator.num_measurements // 2), [[1, 1], [1, -1]])
        sums, differences = np.asarray(operator.adjoint(tf.constant(weights, tf.float32)), float)
        return bool(sums.std(axis=(0, 1)).max() < _ROUNDING * differences.std())

    is_possible = operator.num_measurements % 2 == 0 and not operator.is_complex
    return is_possible and operator.cached(has_pairs, sums_are_even)
