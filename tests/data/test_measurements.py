import tracemalloc

import numpy as np
import pytest

from csgan_tf.data.arrays import stored
from csgan_tf.data.arrays.files import open_array
from csgan_tf.data.arrays.measurements import as_rows, in_memory
from csgan_tf.errors import InputError

Y = np.random.default_rng(0).normal(size=(7, 4)).astype(np.float32)


def rows_from_array(values, *sizes, **options):
    return as_rows(in_memory(values), *sizes, **options)


def whole(rows):
    return np.concatenate(list(rows.chunks(3)))


@pytest.mark.parametrize(
    ("saved", "expected"), [(Y, Y), (Y.T, Y), (Y[0], Y[:1]), (Y[:1].T, Y[:1]), (Y + 0j, Y)]
)
def test_the_only_reading_that_fits_is_taken(saved, expected):
    rows = rows_from_array(saved, 4)
    np.testing.assert_array_equal(whole(rows), expected, strict=True)
    assert rows.fingerprint() == rows_from_array(expected, 4).fingerprint()
    assert rows.fingerprint() != rows_from_array(expected + 1, 4).fingerprint()


def test_a_wrong_width_names_both_sizes():
    with pytest.raises(InputError, match=r"7x4.* 5 measurements"):
        rows_from_array(Y, 5)
    with pytest.raises(InputError, match="--layout"):
        rows_from_array(Y.T, 4, layout="rows")


def test_a_square_is_read_by_rows_unless_its_transpose_fits_better():
    square = Y[:4]
    assert (whole(rows_from_array(square, 4, prefers_transposed=lambda _: False)) == square).all()
    with pytest.raises(InputError, match="--layout=columns"):
        rows_from_array(square, 4, prefers_transposed=lambda _: True)
    for layout, expected in (("rows", square), ("columns", square.T)):
        rows = rows_from_array(square, 4, layout=layout, prefers_transposed=lambda _: True)
        assert (whole(rows) == expected).all()


def test_complex_rows_are_real_then_imaginary_parts():
    values = Y[:, :2] + 1j * Y[:, 2:]
    for saved in (values, values.T, Y):
        assert (whole(rows_from_array(saved, 4, is_complex=True)) == Y).all()
    with pytest.raises(InputError, match="operator is real"):
        rows_from_array(values, 2)


@pytest.mark.parametrize(("shape", "grid"), [((2, 3), (1, 2, 3)), ((2, 3, 5), (2, 3, 5))])
def test_blocks_are_flattened_row_by_row(shape, grid):
    values = np.arange(np.prod(shape) * 4).reshape(*shape, 4)
    rows = rows_from_array(values, 4)
    assert rows.grid == grid
    assert (whole(rows) == values.reshape(-1, 4)).all()
    assert (rows.subset([5, 0]).read([1, 0]) == values.reshape(-1, 4)[[0, 5]]).all()


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e300])
def test_a_bad_row_is_named_by_its_place_in_the_file(value):
    values = Y.astype(np.float64)
    values[5, 1] = value
    rows = rows_from_array(values, 4).subset([0, 5])
    assert (rows.read([0]) == Y[:1]).all()
    with pytest.raises(InputError, match="row 5"):
        rows.read([0, 1])


@pytest.mark.parametrize("is_transposed", [False, True])
def test_a_large_file_is_read_in_flat_memory(tmp_path, monkeypatch, is_transposed):
    monkeypatch.setattr(stored, "MAX_LOADED_VALUES", 1000)
    values = np.arange(10**6, dtype=np.float32).reshape(-1, 10)
    np.save(tmp_path / "y.npy", values.T.copy() if is_transposed else values)
    tracemalloc.start()
    rows = as_rows(open_array(str(tmp_path / "y.npy")), 10)
    total = sum(chunk.sum(dtype=np.float64) for chunk in rows.chunks(1000))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert total == 10**6 * (10**6 - 1) / 2
    assert peak < values.nbytes / 4
