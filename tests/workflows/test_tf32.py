"""Recent GPUs round the factors of float32 products to ten bits, and an export cannot stop them."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.ops import gen_math_ops, gen_nn_ops

import csgan_tf


def to_ten_bits(values):
    values = tf.convert_to_tensor(values)
    if values.dtype != tf.float32:
        return values
    rounded = tf.bitwise.bitwise_and(tf.bitcast(values, tf.int32) + 2**12, -(2**13))
    return values + tf.stop_gradient(tf.bitcast(rounded, tf.float32) - values)


def rounding(product):
    def rounded(first, second, *rest, **options):
        return product(to_ten_bits(first), to_ten_bits(second), *rest, **options)

    return rounded


@pytest.mark.parametrize("prior", ["trained", "shipped"])
def test_error_stays_within_two_percent(prior, run_dir, run, y, digits, monkeypatch):
    def error():
        opened = csgan_tf.load(run_dir) if prior == "trained" else csgan_tf.pretrained(run.operator)
        return np.square(opened.graph()(y)["images"] - digits).mean()

    exact = error()
    for name in "mat_mul", "batch_mat_mul_v2":
        monkeypatch.setattr(gen_math_ops, name, rounding(getattr(gen_math_ops, name)))
    convolve = rounding(gen_nn_ops.conv2d)
    monkeypatch.setattr(
        gen_nn_ops,
        "conv2d",
        lambda input, filter, *rest, **options: convolve(input, filter, *rest, **options),
    )
    assert 0 < abs(error() / exact - 1) < 0.02


def test_python_turns_it_off(run_dir):
    tf.config.experimental.enable_tensor_float_32_execution(True)
    csgan_tf.load(run_dir)
    assert not tf.config.experimental.tensor_float_32_execution_enabled()
