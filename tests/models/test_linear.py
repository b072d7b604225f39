import numpy as np
import pytest
import tensorflow as tf

import csgan_tf
from csgan_tf.data.images.sources import DataSpec, open_split
from csgan_tf.recovery.linear import LinearEstimate
from csgan_tf.sensing.matrix import MatrixOperator

SHAPE = (6, 10, 1)
MATRIX = np.random.default_rng(0).normal(size=(20, 60)) * np.linspace(1, 3, 20)[:, None]


def walks(count, seed):
    steps = np.random.default_rng(seed).normal(size=(count, 60))
    return np.float32(0.5 + 0.03 * steps.cumsum(axis=1))


def estimates(training, images):
    operator = MatrixOperator(MATRIX, SHAPE)
    layer = LinearEstimate(operator)
    chunks = [tf.reshape(chunk, [-1, *SHAPE]) for chunk in np.array_split(training, 3)]
    layer.adapt(chunks)
    residual = operator.project(images.reshape(-1, *SHAPE) - layer.mean.numpy())
    result = layer.mean + layer.change(layer.coefficients(residual), 0.0)
    return result.numpy().reshape(images.shape)


def test_with_ample_images_it_is_the_gaussian_posterior_mean():
    training, images = walks(500, seed=1), walks(5, seed=2)
    mean, covariance = training.mean(axis=0), np.cov(training.T)
    gain = np.linalg.solve(MATRIX @ covariance @ MATRIX.T, MATRIX @ covariance)
    expected = mean + (images - mean) @ MATRIX.T @ gain
    np.testing.assert_allclose(estimates(training, images), expected, atol=1e-3)


@pytest.mark.parametrize("count", [10, 21])
def test_with_few_images_it_still_fits_y_and_beats_the_least_norm_image(count):
    images = walks(200, seed=2)
    found = estimates(walks(count, seed=1), images)
    np.testing.assert_allclose(found @ MATRIX.T, images @ MATRIX.T, atol=1e-2)
    least_norm = 0.5 + (images - 0.5) @ np.linalg.pinv(MATRIX) @ MATRIX
    assert np.mean((found - images) ** 2) < 0.3 * np.mean((least_norm - images) ** 2)


def test_measurements_alone_give_the_mean_digit_with_its_black_background():
    digits = open_split(DataSpec("sample"), "train").read(np.arange(1000))
    operator = csgan_tf.create_operator("gaussian", (28, 28, 1), 100, seed=0)
    model = csgan_tf.build_model(csgan_tf.Config.create(stages=0), operator)
    model.adapt(None, operator.forward(digits).numpy())
    mean = model.network.linear.mean.numpy()
    assert mean.mean() == pytest.approx(digits.mean(), abs=0.02)
    assert mean[:2].mean() < 0.02
