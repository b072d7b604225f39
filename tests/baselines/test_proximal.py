"""Each iterative baseline reaches the minimum that CVXPY finds for its objective."""

import cvxpy as cp
import numpy as np
import pytest
import pywt
import scipy.fft

from csgan_tf.recovery.baselines import penalties
from csgan_tf.recovery.baselines.proximal import noise_weights
from csgan_tf.recovery.baselines.registry import BASELINES
from csgan_tf.sensing.noise import simulate
from csgan_tf.sensing.registry import create_operator

SHAPE = (8, 8, 2)
N = 128
NOISE_STD = 0.2
UNIT_IMAGES = np.eye(N).reshape(N, *SHAPE)
OPERATOR = create_operator("gaussian", SHAPE, 70, seed=0)


def l1_pixels(x):
    return cp.norm1(x)


def l1_dct(x):
    return cp.norm1(x @ scipy.fft.dctn(UNIT_IMAGES, axes=(1, 2), norm="ortho").reshape(N, N))


def besov(family, smoothness):
    total, coarse = [], UNIT_IMAGES
    for _ in range(2):
        coarse, details = pywt.dwt2(coarse, family, "periodization", axes=(1, 2))
        total += [detail.reshape(N, -1) for detail in details]
        coarse = coarse * 2.0 ** (1 - smoothness)
    return lambda x: cp.norm1(x @ np.hstack([*total, coarse.reshape(N, -1)]))


def total_variation(isotropic):
    down = np.diff(UNIT_IMAGES, axis=1, append=UNIT_IMAGES[:, -1:]).reshape(N, 64, 2)
    across = np.diff(UNIT_IMAGES, axis=2, append=UNIT_IMAGES[:, :, -1:]).reshape(N, 64, 2)
    groups = [np.dstack([down, across])] if isotropic else [down, across]
    return lambda x: sum(
        cp.sum(cp.norm(cp.vstack([x @ part for part in np.moveaxis(group, 2, 0)]), axis=0))
        for group in groups
    )


@pytest.mark.parametrize(
    ("name", "settings", "penalty"),
    [
        ("lasso", {}, l1_pixels),
        ("lasso_dct", {}, l1_dct),
        ("lasso_wavelet", {}, besov("db2", 1.0)),
        ("fista", {"basis": 0.0}, l1_pixels),
        ("twist", {"basis": 1.0}, l1_dct),
        ("bregman_besov", {"smoothness": 2.0}, besov("haar", 2.0)),
        ("bregman_tv", {"isotropic": 0.0}, total_variation(isotropic=False)),
        ("tv", {}, total_variation(isotropic=True)),
    ],
)
def test_solver_reaches_the_minimum(name, settings, penalty, monkeypatch):
    image = np.zeros((1, *SHAPE), np.float32)
    image[0, 2:6, 1:5] = [1.0, 0.6]
    y = simulate(OPERATOR, image, NOISE_STD, seed=0)
    baseline = BASELINES[name](OPERATOR)
    baseline.settings |= settings

    left, singular_values, right = np.linalg.svd(
        OPERATOR.patterns(0, 70).reshape(70, N), full_matrices=False
    )
    trust, deviation = (
        np.squeeze(each) for each in noise_weights(baseline.observe(OPERATOR, y, NOISE_STD))
    )
    x = cp.Variable(N)
    residual = cp.multiply(np.sqrt(trust), right @ x - y[0] @ left / singular_values)
    objective = cp.sum_squares(residual) / 2 + baseline.settings["weight"] * deviation * penalty(x)
    bounds = [x >= 0, x <= 1] if name == "tv" else []
    minimum = cp.Problem(cp.Minimize(objective), bounds).solve(cp.CLARABEL)

    # The minimum is that of the solver's own result, before the final clip.
    with monkeypatch.context() as patch:
        patch.setattr(np, "clip", lambda images, low, high: images)
        x.value = baseline.reconstruct(y, NOISE_STD).ravel()
    assert objective.value == pytest.approx(minimum, rel=2e-3)


@pytest.mark.parametrize("shape", [(7, 13, 3), (1, 9, 1), (2, 3, 1)])
def test_wavelets_are_orthonormal_at_any_size(shape):
    n = int(np.prod(shape))
    unit_images = np.eye(n, dtype=np.float32).reshape(n, *shape)
    basis = penalties.wavelet(shape)
    coefficients = basis.analyze(unit_images)
    matrix = np.reshape(coefficients, (n, n))
    np.testing.assert_allclose(matrix @ matrix.T, np.eye(n), atol=1e-5)
    np.testing.assert_allclose(basis.synthesize(coefficients), unit_images, atol=1e-5)
