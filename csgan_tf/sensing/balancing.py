"""What stands in for whitening where there is no SVD: a turn of y, then a gain for each entry."""

from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from csgan_tf.errors import InputError

Map = Callable[[tf.Tensor], tf.Tensor]

_LANCZOS_STEPS = 12
# Lanczos iteration reaches the norm from below.
_NORM_MARGIN = 1.08


class Balance:
    """G⁻¹ U, for a `turn` U that is orthogonal and its own inverse, so that noise stays white."""

    def __init__(self, turn: Map, gains: np.ndarray) -> None:
        self.turn, self.gains = turn, np.asarray(gains, np.float64)
        self._scales = tf.constant(1 / self.gains, tf.float32)

    def whiten(self, y: tf.Tensor) -> tf.Tensor:
        return self.turn(y) * self._scales

    def transposed(self, w: tf.Tensor) -> tf.Tensor:
        return self.turn(w * self._scales)

    def normalized(self, forward: Map, adjoint: Map) -> Balance:
        """The same, with all gains scaled so that G⁻¹ U A has a norm just under 1."""

        def gram(w: np.ndarray) -> np.ndarray:
            image = adjoint(self.transposed(tf.constant(w[None], tf.float32)))
            return np.asarray(self.whiten(forward(image)), np.float64)[0]

        norm = _largest_eigenvalue(gram, len(self.gains)) ** 0.5
        # Under this, what is left is the rounding of entries whose gain is already right.
        return Balance(self.turn, self.gains * max(norm, 1e-5) * _NORM_MARGIN)


def without_even_glow(forward: Map, adjoint: Map, image_shape: Sequence[int]) -> Balance:
    """Gives the response to an even image an entry and a gain of its own.

    Patterns that are never negative all see the image's mean. That one direction can be a hundred
    times as strong as the others, and would hold every solver to tiny steps.
    """
    glow = np.asarray(forward(tf.ones([1, *image_shape])), np.float64)[0]
    # Any other direction will do for patterns that each sum to zero.
    glow = glow + 1e-3 * np.asarray(forward(probes(1, *image_shape)))[0]
    if not glow.any():
        raise InputError("The operator gives only zeros, so it measures nothing; check it.")
    glow /= np.linalg.norm(glow)
    glow_gain = np.linalg.norm(np.float64(adjoint(tf.constant(glow[None], tf.float32))))
    glow[0] += np.copysign(1.0, glow[0])
    mirror = tf.constant(glow / np.linalg.norm(glow), tf.float32)

    def reflect(y: tf.Tensor) -> tf.Tensor:
        """Householder's reflection, which swaps the glow and the first entry."""
        return y - 2 * tf.reduce_sum(y * mirror, axis=1, keepdims=True) * mirror

    gains = np.full(len(glow), glow_gain)
    gains[0] = np.inf
    gains[1:] = Balance(reflect, gains).normalized(forward, adjoint).gains[1:]
    gains[0] = max(glow_gain, gains[1:].max(initial=0))
    return Balance(reflect, gains).normalized(forward, adjoint)


def _largest_eigenvalue(times: Callable[[np.ndarray], np.ndarray], size: int) -> float:
    """By Lanczos. Power iteration stalls where its start has little of the largest direction."""
    vector = np.asarray(probes(1, size), np.float64)[0]
    vector, previous = vector / np.linalg.norm(vector), np.zeros(size)
    diagonal, beside = [], [0.0]
    for _ in range(min(_LANCZOS_STEPS, size)):
        product = times(vector)
        diagonal.append(product @ vector)
        product -= diagonal[-1] * vector + beside[-1] * previous
        beside.append(float(np.linalg.norm(product)))
        if beside[-1] <= 1e-5 * max(np.abs(diagonal)):
            break
        vector, previous = product / beside[-1], vector
    return max(0.0, np.linalg.eigvalsh(np.diag(diagonal) + np.diag(beside[1:-1], -1))[-1])


def probes(*shape: int) -> tf.Tensor:
    """White noise that is the same on every call, and independent for each shape."""
    return tf.constant(np.random.default_rng(shape).standard_normal(shape, np.float32))
