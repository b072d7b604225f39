"""Each built-in operator is the matrix that its name promises."""

import numpy as np
import pytest
import scipy.linalg
import scipy.ndimage

from csgan_tf.sensing.matrix import MatrixOperator
from csgan_tf.sensing.registry import create_operator
from csgan_tf.sensing.selection import select_rows


def patterns(name, shape, count):
    return create_operator(name, shape, count, seed=0).patterns(0, 10**6)


def images(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


def test_gaussian_defaults_to_the_papers_setting():
    rows = patterns("gaussian", (28, 28, 1), None)
    assert len(rows) == 100
    assert (rows.mean(), rows.std()) == pytest.approx((0, 1), abs=0.02)
    np.testing.assert_array_equal(patterns("gaussian", (28, 28, 1), 10), rows[:10])


def test_binary_patterns_take_their_two_values():
    assert set(patterns("binary", (4, 4, 1), 6).flat) == {-1, 1}
    assert set(patterns("binary01", (4, 4, 1), 6).flat) == {0, 1}
    pairs = patterns("binary_pairs", (4, 4, 1), 6)
    np.testing.assert_array_equal(pairs[1::2], 1 - pairs[::2])


def test_superresolution_averages_whole_and_partial_blocks():
    x = images(2, 7, 5, 3)
    means = [x[:, i : i + 3, j : j + 3].mean((1, 2)) for i in (0, 3, 6) for j in (0, 3)]
    operator = create_operator("superresolution", (7, 5, 3), None, 0, scale_factor=3)
    np.testing.assert_allclose(operator.forward(x), np.concatenate(means, axis=1), rtol=1e-5)


def test_inpainting_keeps_whole_pixels():
    kept = patterns("inpainting", (5, 5, 3), 12).sum(axis=0)
    assert sorted(kept.sum(axis=-1).flat) == [0] * 21 + [3] * 4


@pytest.mark.parametrize("shape", [(4, 8, 1), (3, 6, 1)])
def test_natural_order_is_sylvesters_matrix_cropped_to_the_image(shape):
    expected = scipy.linalg.hadamard(32).reshape(32, 4, 8, 1)[:, : shape[0], : shape[1]]
    np.testing.assert_array_equal(patterns("hadamard_natural", shape, 32), expected)


def test_sequency_and_cake_cutting_reorder_the_same_patterns():
    sequency, cake = (patterns(n, (8, 8, 1), 64)[..., 0] for n in ["hadamard", "hadamard_cake"])
    for rows in sequency, cake:
        assert sorted(rows.reshape(64, 64).tolist()) == sorted(scipy.linalg.hadamard(64).tolist())
    changes = [
        np.count_nonzero(np.diff(p[0])) + np.count_nonzero(np.diff(p[:, 0])) for p in sequency
    ]
    pieces = [scipy.ndimage.label(p > 0)[1] + scipy.ndimage.label(p < 0)[1] for p in cake]
    assert changes == sorted(changes)
    assert pieces == sorted(pieces)


def test_hadamard_pairs_are_the_two_halves_of_each_pattern():
    signed, pairs = (
        patterns("hadamard_cake", (6, 8, 3), 20),
        patterns("hadamard_pairs", (6, 8, 3), 40),
    )
    np.testing.assert_array_equal(pairs[::2], signed > 0)
    np.testing.assert_array_equal(pairs[1::2], signed < 0)


@pytest.mark.parametrize("shape", [(4, 6, 1), (5, 3, 3)])
def test_fourier_samples_every_entry_of_numpys_transform_once(shape):
    n = int(np.prod(shape))
    unit_images = np.eye(n).reshape(n, *shape)
    transform = np.fft.fft2(unit_images, axes=(1, 2), norm="ortho").reshape(n, n).T
    real, imaginary = np.split(patterns("fourier", shape, n).reshape(2 * n, n), 2)
    distances = np.abs((real + 1j * imaginary)[:, None] - transform).max(axis=-1)
    assert distances.min(axis=1).max() < 1e-6
    assert sorted(distances.argmin(axis=1)) == list(range(n))


def test_fourier_favours_low_frequencies_and_wastes_no_sample_on_a_conjugate():
    operator = create_operator("fourier", (33, 33, 1), 60, seed=0)
    assert (operator.is_complex, operator.num_measurements, operator.rank) == (True, 120, 119)
    power = np.abs(np.fft.fft2(operator.patterns(0, 60)[..., 0])).sum(axis=0)
    mask = np.fft.fftshift(power > 0.1)
    assert mask[16, 16]
    assert mask[12:21, 12:21].mean() > 4 * mask.mean()


@pytest.mark.parametrize(
    "name", ["superresolution", "inpainting", "hadamard", "hadamard_pairs", "fourier"]
)
def test_large_colour_images_need_no_matrix(name):
    operator = create_operator(name, (256, 256, 3), None, seed=0)
    assert sum(array.nbytes for array in operator.definition().values()) < 2**20
    x = images(1, 256, 256, 3)
    w = operator.whiten(operator.forward(x))
    np.testing.assert_allclose(w, operator.project(x), rtol=1e-4, atol=1e-3)
    np.testing.assert_allclose(operator.project(operator.backproject(w)), w, rtol=1e-4, atol=1e-3)
    assert select_rows(operator, range(10_000)).num_measurements == 10_000


@pytest.mark.parametrize("shape", [(28, 28, 1), (29, 27, 1)])
@pytest.mark.parametrize(
    ("name", "revealed"),
    [
        ("gaussian", True),
        ("binary01", True),
        ("inpainting", True),
        ("superresolution", False),
        ("hadamard", False),
        ("hadamard_pairs", False),
        ("fourier", False),
    ],
)
def test_shift_test_gives_the_same_answer_for_a_users_copy(name, revealed, shape):
    operator = create_operator(name, shape, None, seed=0)
    copy = MatrixOperator(operator.patterns(0, 1000).reshape(operator.num_measurements, -1), shape)
    assert operator.shifts_reveal_null_space is revealed
    assert copy.shifts_reveal_null_space is revealed
