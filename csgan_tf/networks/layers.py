"""Making layers. Each is built at once, and starts with an output `gain` times its input's size."""

import contextlib
import random
from collections.abc import Iterator

import keras
import tensorflow as tf

from csgan_tf import runtime


def _scaled(gain: float) -> keras.initializers.Initializer:
    return keras.initializers.VarianceScaling(gain**2, distribution="untruncated_normal")


def _silu(x: tf.Tensor) -> tf.Tensor:
    """TensorFlow's own has a custom gradient, about which every load of an export would warn."""
    return x * tf.sigmoid(x)


def dense(
    inputs: int, outputs: int, gain: float, silu: bool = False, dtype: str | None = None
) -> keras.layers.Dense:
    layer = keras.layers.Dense(
        outputs, _silu if silu else None, kernel_initializer=_scaled(gain), dtype=dtype
    )
    layer.build((None, inputs))
    return layer


class Convolution(keras.layers.Conv2D):
    """Gives a lone picture a blank one for company, where that is quicker."""

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        if not runtime.lone_pictures_are_slow():
            return super().call(inputs)
        count = tf.shape(inputs)[0]
        company = [[0, tf.cast(count == 1, tf.int32)], *[[0, 0]] * 3]
        padded = tf.ensure_shape(tf.pad(inputs, company), [None, *inputs.shape[1:]])
        return super().call(padded)[:count]


def convolution(inputs: int, outputs: int, gain: float, relu: bool = False) -> keras.layers.Conv2D:
    layer = Convolution(
        outputs,
        3,
        padding="same",
        activation="relu" if relu else None,
        kernel_initializer=_scaled(gain),
    )
    layer.build((None, None, None, inputs))
    return layer


@contextlib.contextmanager
def constructing(seed: int, precision: str = "float32") -> Iterator[None]:
    """Sets the globals that new layers read, and gives the caller's back afterwards."""
    state, policy = random.getstate(), keras.config.dtype_policy()
    random.seed(seed)  # Keras draws each initializer's seed from Python's generator.
    keras.config.set_dtype_policy(precision)
    try:
        yield
    finally:
        random.setstate(state)
        keras.config.set_dtype_policy(policy)
