"""Noise levels, and noise that can be drawn again."""

import numpy as np
import pytest

from csgan_tf.sensing import noise
from csgan_tf.sensing.matrix import MatrixOperator
from csgan_tf.sensing.registry import create_operator


def test_default_level_is_the_papers_in_proportion_to_the_entries():
    assert noise.default_noise_std(create_operator("gaussian", (4, 4, 1), 5, 0)) == 0.05
    operator = MatrixOperator(np.full((2, 16), 200), (4, 4, 1))
    assert noise.default_noise_std(operator) == pytest.approx(10)


def test_added_noise_has_each_rows_level_and_follows_its_seed():
    y = np.ones((3, 5000), np.float32)
    noisy = noise.add_noise(y, [0.0, 0.1, 2.0], [1, 2]).numpy()
    np.testing.assert_allclose(noisy.std(axis=1), [0.0, 0.1, 2.0], rtol=0.05)
    np.testing.assert_array_equal(noise.add_noise(y, 2.0, [1, 2])[2], noisy[2])
    assert not np.allclose(noise.add_noise(y, 2.0, [1, 3])[2], noisy[2])


def test_twenty_decibels_is_a_tenth_of_each_rows_rms():
    y = np.array([[3, -3], [0, 0], [10, 10]], np.float32)
    np.testing.assert_allclose(noise.noise_std_at_snr(y, 20), [0.3, 0, 1], rtol=1e-6)


def test_simulation_does_not_depend_on_chunking():
    operator = create_operator("gaussian", (4, 4, 1), 100, 0)
    images = np.random.default_rng(0).random((2000, 4, 4, 1), np.float32)
    whole = noise.simulate(operator, images, 0.5, seed=3)
    parts = [
        noise.simulate(operator, images[start:stop], 0.5, seed=3, first_row=start)
        for start, stop in [(0, 1), (1, 1), (1, 700), (700, 2000)]
    ]
    np.testing.assert_allclose(np.concatenate(parts), whole, atol=1e-5)

    drawn = whole - operator.forward(images).numpy()
    assert (drawn.mean(), drawn.std()) == pytest.approx((0, 0.5), abs=0.01)
    assert np.abs(np.triu(np.corrcoef(drawn), 1)).max() < 0.6
    assert not np.allclose(noise.simulate(operator, images, 0.5, seed=4), whole, atol=0.1)
