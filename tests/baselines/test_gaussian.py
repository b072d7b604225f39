"""The linear and mixture estimates equal their textbook formulas on dense matrices."""

import numpy as np
import pytest
import scipy.special
import scipy.stats

from csgan_tf.errors import InputError
from csgan_tf.recovery.baselines.gaussian import Inverse, Linear, Mixture, StationaryPrior
from csgan_tf.sensing import stationary
from csgan_tf.sensing.noise import simulate
from csgan_tf.sensing.registry import create_operator
from csgan_tf.sensing.selection import Selection

SHAPE = (3, 4, 2)
OPERATOR = create_operator("binary01", SHAPE, 10, seed=0)
A = OPERATOR.patterns(0, 10).reshape(10, 24).astype(np.float64)


def cluster(seed, count):
    rng = np.random.default_rng(seed)
    return rng.uniform(0.2, 0.8, 24) + rng.normal(size=(count, 5)) @ rng.normal(0, 0.02, (5, 24))


def as_images(flat):
    return flat.reshape(-1, *SHAPE).astype(np.float32)


def posterior(y, mean, covariance, noise_std):
    """The posterior mean, and the log evidence."""
    measured = A @ covariance @ A.T + noise_std**2 * np.eye(10)
    estimate = mean + np.linalg.solve(measured, (y - A @ mean).T).T @ A @ covariance
    return estimate, scipy.stats.multivariate_normal(A @ mean, measured).logpdf(y)


@pytest.mark.parametrize("count", [1, 6, 200])
@pytest.mark.parametrize("noise_std", [0.0, 0.1])
def test_linear_is_the_gaussian_posterior_mean(count, noise_std):
    data = cluster(0, count + 5)
    train, y = data[5:], simulate(OPERATOR, as_images(data[:5]), noise_std, seed=0)
    baseline = Linear(OPERATOR)
    baseline.fit(as_images(train))
    covariance = np.cov(train.T, bias=True) + baseline.settings["shrinkage"] * np.eye(24)
    expected, _ = posterior(y, train.mean(axis=0), covariance, noise_std)
    np.testing.assert_allclose(baseline.reconstruct(y, noise_std), as_images(expected), atol=1e-4)


@pytest.mark.parametrize("noise_std", [0.01, 2.0])
def test_mixture_weighs_each_clusters_posterior_by_its_evidence(noise_std):
    clusters = [cluster(0, 150), cluster(1, 70)]
    train = np.vstack(clusters)
    y = simulate(OPERATOR, as_images(train[::20]), noise_std, seed=0)
    baseline = Mixture(OPERATOR)
    baseline.fit(as_images(train))
    baseline.settings = {"shrinkage": 1e-3, "pooling": 0.25}

    shared = 0.25 * np.cov(train.T, bias=True) + 1e-3 * np.eye(24)
    estimates, evidence = zip(
        *(
            posterior(y, part.mean(axis=0), 0.75 * np.cov(part.T, bias=True) + shared, noise_std)
            for part in clusters
        ),
        strict=True,
    )
    weights = scipy.special.softmax(evidence + np.log([[150], [70]]), axis=0)
    expected = as_images(np.einsum("kb,kbn->bn", weights, estimates))
    np.testing.assert_allclose(baseline.reconstruct(y, noise_std), expected, atol=1e-4)


@pytest.mark.parametrize("kind", [Linear, Mixture])
def test_reconstructing_before_fitting_says_what_to_do(kind):
    with pytest.raises(InputError, match="training images"):
        kind(OPERATOR).reconstruct(np.zeros((1, 10)), 0.1)


def test_the_inverse_is_the_pseudo_inverse_with_or_without_an_svd():
    y = simulate(OPERATOR, as_images(cluster(0, 3)), 0.0, seed=0)
    expected = as_images(y @ np.linalg.pinv(A).T).clip(0, 1)
    for operator in (OPERATOR, Selection(OPERATOR, np.arange(10))):
        np.testing.assert_allclose(Inverse(operator).reconstruct(y, 0.0), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "options", "margin"),
    [
        ("binary01", {}, 64),
        ("fourier", {"num_measurements": 12}, 0),
        ("convolution", {"psf": [[1, 2, 1]]}, 0),
        ("radon", {"num_angles": 3}, 0),
    ],
)
def test_stationary_is_the_posterior_mean_in_closed_form_or_not(name, options, margin, monkeypatch):
    shape = 5, 6, 3
    if name == "radon":
        monkeypatch.setattr(stationary, "_MOST_DIAGONALIZED", 0)
    operator = create_operator(name, shape, **options)
    matrix = operator.patterns(0, 1000).reshape(-1, 90).astype(np.float64)
    units = np.eye(90, dtype=np.float32).reshape(90, *shape)
    covariance = stationary.Stationary(shape, margin).times(units).numpy().reshape(90, 90)
    images = np.random.default_rng(0).uniform(0.3, 0.6, (2, *shape))
    y = simulate(operator, images, 0.05, seed=0)
    gram = matrix @ covariance @ matrix.T + 0.05**2 * np.eye(len(matrix))
    expected = (
        0.45 + np.linalg.solve(gram, (y - 0.45 * matrix.sum(axis=1)).T).T @ matrix @ covariance
    )
    found = StationaryPrior(operator).reconstruct(y, 0.05)
    np.testing.assert_allclose(found.reshape(2, 90), expected, atol=3e-3)
