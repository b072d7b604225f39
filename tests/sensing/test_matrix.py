"""A user's own matrix, however awkward."""

import numpy as np
import pytest
import scipy.linalg

from csgan_tf.errors import InputError
from csgan_tf.sensing.limits import MAX_MATRIX_ENTRIES
from csgan_tf.sensing.matrix import MatrixOperator
from csgan_tf.sensing.registry import load_operator, save_operator

SHAPE = (8, 8, 1)
RNG = np.random.default_rng(0)
X = RNG.random((4, *SHAPE), np.float32)
GAUSSIAN = RNG.standard_normal((20, 64))
ORTHONORMAL = scipy.linalg.orth(GAUSSIAN.T).T
ROTATION = scipy.linalg.orth(RNG.standard_normal((20, 20)))
MATRICES_AND_RANKS = {
    "gaussian": (GAUSSIAN, 20),
    "zero_one": (GAUSSIAN > 0, 20),
    "orthonormal": (ORTHONORMAL, 20),
    "hadamard": (scipy.linalg.hadamard(64)[:20], 20),
    "ill_conditioned": (ROTATION * np.logspace(0, -6, 20) @ ORTHONORMAL, 16),
    "repeated_and_zero_rows": (np.vstack([GAUSSIAN, GAUSSIAN[:5], np.zeros((3, 64))]), 20),
    "tall": (RNG.standard_normal((100, 64)), 64),
    "complex": (GAUSSIAN[:10] + 1j * GAUSSIAN[10:], 20),
}
every_matrix = pytest.mark.parametrize(
    ("matrix", "rank"), MATRICES_AND_RANKS.values(), ids=list(MATRICES_AND_RANKS)
)


@every_matrix
def test_whitening_holds_to_float32_rounding(matrix, rank):
    operator = MatrixOperator(matrix, SHAPE)
    assert operator.rank == rank
    identity = np.eye(rank, dtype=np.float32)
    np.testing.assert_allclose(
        operator.project(operator.backproject(identity)), identity, atol=1e-5
    )
    error = np.abs(operator.whiten(operator.forward(X)) - operator.project(X))
    assert np.all(error < 3e-6 * operator.gains[0] / operator.gains)


@every_matrix
@pytest.mark.parametrize("scale", [1e-4, 1e4])
def test_scale_changes_no_whitened_entry(matrix, rank, scale):
    operator, scaled = MatrixOperator(matrix, SHAPE), MatrixOperator(matrix * scale, SHAPE)
    assert scaled.rank == rank
    assert scaled.entry_rms == pytest.approx(scale * operator.entry_rms)
    error = np.abs(scaled.project(X) - operator.project(X))
    assert np.all(error < 1e-5 * operator.gains[0] / operator.gains)


def test_complex_measurements_are_real_parts_then_imaginary_parts(tmp_path):
    matrix = MATRICES_AND_RANKS["complex"][0]
    save_operator(MatrixOperator(matrix, SHAPE), tmp_path / "operator.npz")
    operator = load_operator(tmp_path / "operator.npz")
    y = X.reshape(4, 64) @ matrix.T
    assert operator.is_complex
    np.testing.assert_allclose(operator.forward(X), np.hstack([y.real, y.imag]), atol=1e-5)


def test_shifts_cannot_reveal_a_brightness_that_no_row_sees():
    assert MatrixOperator(GAUSSIAN, SHAPE).shifts_reveal_null_space
    balanced = GAUSSIAN - GAUSSIAN.mean(axis=1, keepdims=True)
    assert not MatrixOperator(balanced, SHAPE).shifts_reveal_null_space


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.zeros((3, 64)), "all zeros"),
        (np.where(GAUSSIAN > 2, np.nan, GAUSSIAN), "NaN"),
        (GAUSSIAN * 1e60, "overlarge"),
        (GAUSSIAN.T, "--image_shape"),
        (np.full((3, 64), "a"), "numbers"),
        (np.broadcast_to(1.0, (MAX_MATRIX_ENTRIES, 64)), "--blocks.*--operator=hadamard"),
    ],
)
def test_bad_matrices_are_refused(matrix, message):
    with pytest.raises(InputError, match=message):
        MatrixOperator(matrix, SHAPE)
