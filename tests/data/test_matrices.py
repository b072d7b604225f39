import numpy as np
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st

from csgan_tf.data.arrays.files import is_matlab, open_array
from csgan_tf.data.arrays.matrices import as_matrix
from csgan_tf.errors import InputError
from csgan_tf.sensing import limits
from csgan_tf.sensing.matrix import MatrixOperator


def read_matrix(spec, image_shape, **options):
    return as_matrix(open_array(spec), image_shape, is_matlab=is_matlab(spec), **options)


def read(folder, values, image_shape, **options):
    np.save(folder / "a.npy", values)
    return read_matrix(str(folder / "a.npy"), image_shape, **options)


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(
    shape=st.tuples(st.integers(2, 4), st.integers(2, 4), st.sampled_from([1, 3])),
    count=st.sampled_from([1, 5, 50]),
    order=st.sampled_from("CF"),
    is_transposed=st.booleans(),
)
def test_the_matrix_measures_as_the_instrument_does(
    tmp_path_factory, shape, count, order, is_transposed
):
    rng = np.random.default_rng(0)
    image, saved = rng.random(shape), rng.normal(size=(count, np.prod(shape)))
    folder = tmp_path_factory.mktemp("matrix")
    matrix, _ = read(folder, saved.T if is_transposed else saved, shape, pixel_order=order)
    np.testing.assert_allclose(matrix @ image.ravel(), saved @ image.ravel(order))


@pytest.mark.parametrize("pixel_order", "CF")
@pytest.mark.parametrize("axis", [0, 2])
def test_a_stack_of_patterns_keeps_its_own_axes(tmp_path, axis, pixel_order):
    patterns = np.random.default_rng(0).random((5, 3, 4)) > 0.5
    matrix, _ = read(tmp_path, np.moveaxis(patterns, 0, axis), (3, 4, 1), pixel_order=pixel_order)
    np.testing.assert_array_equal(matrix, patterns.reshape(5, 12) * 1.0, strict=True)


@pytest.mark.parametrize(
    ("shape", "count"),
    [((16,), 1), ((5, 16), 5), ((16, 5), 5), ((9, 16), 9), ((5, 4, 4), 5), ((4, 4, 5), 5)],
)
def test_a_plain_image_shape_is_inferred(tmp_path, shape, count):
    matrix, image_shape = read(tmp_path, np.full(shape, 1j), None)
    assert (matrix.shape, matrix.dtype, image_shape) == ((count, 16), np.complex128, (4, 4, 1))


@pytest.mark.parametrize("shape", [(16, 9), (9, 48), (48, 9), (5, 12), (5, 3, 4)])
def test_a_doubtful_image_shape_is_asked_for(tmp_path, shape):
    with pytest.raises(InputError, match="--image_shape"):
        read(tmp_path, np.ones(shape), None)


def test_a_matlab_cube_needs_a_layout(tmp_path):
    cube = np.arange(27).reshape(3, 3, 3)
    scipy.io.savemat(tmp_path / "a.mat", {"patterns": cube})
    with pytest.raises(InputError, match="--matrix_layout"):
        read_matrix(str(tmp_path / "a.mat"), None)
    matrix, _ = read_matrix(str(tmp_path / "a.mat"), None, layout="columns")
    assert (matrix[1] == cube[:, :, 1].ravel()).all()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.ones((3, 5)), "patterns of 4 values"),
        (np.full((3, 4), np.nan), "NaN"),
        (np.zeros((3, 4)), "all zeros"),
        (np.ones((30, 4)), "--blocks.*--operator=hadamard"),
    ],
)
def test_an_unusable_matrix_is_refused(tmp_path, monkeypatch, values, message):
    monkeypatch.setattr(limits, "MAX_MATRIX_ENTRIES", 100)
    with pytest.raises(InputError, match=message):
        MatrixOperator(*read(tmp_path, values, (2, 2, 1)))
