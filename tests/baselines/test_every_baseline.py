"""Behaviour that all registered baselines share."""

import numpy as np
import pytest

from csgan_tf.errors import InputError
from csgan_tf.recovery.baselines.registry import BASELINES
from csgan_tf.sensing.matrix import MatrixOperator
from csgan_tf.sensing.noise import simulate
from csgan_tf.sensing.registry import create_operator

SHAPE = (6, 9, 1)
MATRIX = np.random.default_rng(0).standard_normal((40, 54))


def rectangles(count, seed, grid=1):
    rng = np.random.default_rng(seed)
    images = np.zeros((count, *SHAPE), np.float32)
    for image in images:
        top, left = rng.integers([3, 6]) // grid * grid
        image[top : top + 4, left : left + 4] = rng.uniform(0.5, 1)
    return images


def fitted(name, operator):
    baseline = BASELINES[name](operator)
    baseline.fit(rectangles(300, seed=1))
    return baseline


@pytest.mark.parametrize("name", sorted(BASELINES.keys() - {"inverse"}))
def test_default_settings_recover_images_and_a_nan_row_stays_alone(name):
    operator = MatrixOperator(MATRIX, SHAPE)
    # At odd offsets a rectangle is not sparse in Haar wavelets, whatever the solver.
    images = rectangles(5, seed=2, grid=2 if name == "bregman_besov" else 1)
    y = simulate(operator, images, 0.05, seed=0)
    y[0] = np.nan
    result = fitted(name, operator).reconstruct(y, 0.05)[1:]
    assert result.dtype == np.float32
    assert 0 <= result.min() <= result.max() <= 1
    least_norm = (y[1:] @ np.linalg.pinv(MATRIX).T).reshape(result.shape).clip(0, 1)
    assert np.mean((result - images[1:]) ** 2) < 0.5 * np.mean((least_norm - images[1:]) ** 2)


@pytest.mark.parametrize("name", ["lasso", "mixture"])
def test_scale_and_chunking_change_nothing(name, monkeypatch):
    y = simulate(MatrixOperator(MATRIX, SHAPE), rectangles(9, seed=2), 0.3, seed=0)
    expected = fitted(name, MatrixOperator(MATRIX, SHAPE)).reconstruct(y, 0.3)
    monkeypatch.setattr(BASELINES[name], "tile_values", 1)
    scaled = fitted(name, MatrixOperator(MATRIX * 1e-4, SHAPE))
    np.testing.assert_allclose(scaled.reconstruct(y * 1e-4, 0.3e-4), expected, atol=1e-3)


@pytest.mark.parametrize("name", ["tv", "linear"])
def test_tuning_keeps_the_best_candidate(name):
    operator = create_operator("hadamard_pairs", SHAPE, 60, seed=0)
    images = rectangles(3, seed=2)
    y = simulate(operator, images, 0.5, seed=0)
    baseline = fitted(name, operator)

    def error(settings):
        baseline.settings = settings
        return np.mean((baseline.reconstruct(y, 0.5) - images) ** 2)

    baseline.tune(images, y, 0.5)
    best = baseline.settings
    others = [best | {key: value} for key, values in baseline.grid.items() for value in values]
    errors = [error(settings) for settings in others]
    assert error(best) == pytest.approx(min(errors), rel=1e-4)
    assert max(errors) > 1.01 * min(errors)


def test_bad_input_is_named():
    baseline = BASELINES["linear"](MatrixOperator(MATRIX, SHAPE))
    images = rectangles(3, seed=0)
    with pytest.raises(InputError, match="40 real numbers"):
        baseline.reconstruct(np.zeros((2, 39)), 0.1)
    with pytest.raises(InputError, match="--noise_std"):
        baseline.reconstruct(np.zeros((2, 40)), -1.0)
    with pytest.raises(InputError, match="3 images and 2 rows"):
        baseline.tune(images, np.zeros((2, 40)), 0.1)
    with pytest.raises(InputError, match="shape"):
        baseline.fit(images[:, :5])
    with pytest.raises(InputError, match="NaN"):
        baseline.fit(images * np.nan)
