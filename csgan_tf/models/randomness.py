"""Random numbers that are a pure function of (seed, step, replica), so that a resume is exact."""

import itertools

import tensorflow as tf


class Draws:
    """The random numbers of one training step on one replica. Each call gives new ones."""

    def __init__(self, seed: int, step: tf.Tensor) -> None:
        replica = tf.distribute.get_replica_context().replica_id_in_sync_group
        self._stream = tf.constant(seed % 2**40 << 20, tf.int64) + tf.cast(replica, tf.int64)
        self._step = tf.cast(step, tf.int64)
        self._calls = itertools.count()

    def seed(self) -> tf.Tensor:
        return tf.stack([self._stream, self._step * 1024 + next(self._calls)])

    def normal(self, *shape: int | tf.Tensor) -> tf.Tensor:
        return tf.random.stateless_normal(shape, self.seed())

    def uniform(self, *shape: int | tf.Tensor) -> tf.Tensor:
        return tf.random.stateless_uniform(shape, self.seed())

    def integers(self, count: tf.Tensor, low: int, high: int) -> tf.Tensor:
        """`count` integers from `low` to `high` inclusive."""
        return tf.random.stateless_uniform([count], self.seed(), low, high + 1, tf.int32)
