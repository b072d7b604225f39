import numpy as np
import pytest
import tensorflow as tf

from csgan_tf.recovery import posterior
from csgan_tf.recovery.elbo import recover_by_elbo
from csgan_tf.recovery.observation import Observation
from csgan_tf.sensing.matrix import MatrixOperator
from csgan_tf.sensing.solving import PixelVariances

SHAPE = (4, 5, 1)
RANDOM = np.random.default_rng(0)
MEAN = RANDOM.uniform(0.3, 0.7, (1, *SHAPE)).astype(np.float32)
VARIANCE = RANDOM.uniform(0.01, 0.1, (1, *SHAPE)).astype(np.float32)


def problem(row_scales, noise_std):
    matrix = np.random.default_rng(1).normal(size=(8, 20)) * np.asarray(row_scales)[:, None]
    y = matrix @ np.random.default_rng(2).uniform(0.3, 0.7, 20)
    operator = MatrixOperator(matrix, SHAPE)
    return matrix, y, Observation.of(operator, tf.constant(y[None], tf.float32), noise_std, 0.0)


def posterior_mean(matrix, y, variance, noise_std):
    """The equation as printed, with no whitening."""
    spread = np.diag(np.broadcast_to(variance, MEAN.shape).ravel()) @ matrix.T
    gram = matrix @ spread + noise_std**2 * np.eye(len(y))
    return MEAN.ravel() + spread @ np.linalg.solve(gram, y - matrix @ MEAN.ravel())


@pytest.mark.parametrize("row_scales", [np.ones(8), np.logspace(0, -4, 8)])
def test_refinement_is_the_gaussian_posterior_mean(row_scales):
    matrix, y, seen = problem(row_scales, 0.05)
    refined = posterior.posterior_mean(seen, tf.constant(MEAN), PixelVariances(VARIANCE), steps=12)
    expected = posterior_mean(matrix, y, VARIANCE, 0.05)
    np.testing.assert_allclose(np.ravel(refined), expected, atol=1e-4)


def test_the_training_gradient_is_that_of_an_exact_solve():
    _, _, seen = problem(np.ones(8), 0.5)
    inputs = [tf.constant(MEAN), tf.constant(VARIANCE), seen.noise_level]
    rows = tf.reshape(seen.operator.backproject(tf.eye(8)), [8, 20])
    weights = RANDOM.normal(size=20).astype(np.float32)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(inputs)
        pull = posterior.pull(seen.at_level(inputs[2]), *inputs[:2], steps=12, trainable=True)
        refined = inputs[0] + inputs[1] * pull
        mean, variance = (tf.reshape(each, [-1, 1]) for each in inputs[:2])
        spread = variance * tf.transpose(rows)
        gram = rows @ spread + tf.linalg.diag(seen.operator.noise_variance(inputs[2])[0])
        exact = mean + spread @ tf.linalg.solve(gram, tf.transpose(seen.white) - rows @ mean)
        scores = [tf.reduce_sum(tf.reshape(x, [-1]) * weights) for x in (refined, exact)]
    for ours, theirs in zip(*(tape.gradient(score, inputs) for score in scores), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-2, atol=1e-3)


def test_elbo_recovery_under_a_gaussian_bound_finds_its_closed_form():
    matrix, y, seen = problem(np.ones(8), 0.0)

    def log_prior(images):
        return -tf.reduce_sum(tf.square(images - MEAN), axis=[1, 2, 3]) / 2

    found = recover_by_elbo(seen, log_prior, tf.constant(MEAN), weight=0.5, steps=200)
    # With whitened rows and a unit prior, the residual is taken up by the share 1 / (1 + λ).
    expected = MEAN.ravel() + np.linalg.pinv(matrix) @ (y - matrix @ MEAN.ravel()) / 1.5
    np.testing.assert_allclose(np.ravel(found), expected, atol=2e-3)
