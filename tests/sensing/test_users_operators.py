"""Masks, PSFs, angles, index lists and functions mean what other libraries mean by them."""

import numpy as np
import pytest
import scipy.linalg
import tensorflow as tf
from scipy import ndimage, sparse

import csgan_tf
from csgan_tf import InputError, complex_rows
from csgan_tf.sensing.function import FunctionOperator, check_linear
from csgan_tf.sensing.registry import create_operator
from csgan_tf.sensing.sparse import SparseOperator

RANDOM = np.random.default_rng(0)


def images(*shape):
    return RANDOM.random((2, *shape), np.float32)


@pytest.mark.parametrize("shape", [(8, 6, 1), (7, 9, 3)])
@pytest.mark.parametrize("centred", [False, True])
@pytest.mark.parametrize("order", "CF")
def test_a_mask_samples_numpys_transform_in_its_own_order(shape, centred, order):
    x = images(*shape)
    mask = np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.fftfreq(shape[1]) - 0.05) < 0.3
    spectrum = np.fft.fft2(x, axes=(1, 2), norm="ortho")
    if centred:
        mask, spectrum = np.fft.fftshift(mask), np.fft.fftshift(spectrum, axes=(1, 2))
    expected = spectrum[:, mask] if order == "C" else spectrum.swapaxes(1, 2)[:, mask.T]
    y = create_operator("fourier", shape, mask=mask, pixel_order=order).forward(x).numpy()
    np.testing.assert_allclose(complex_rows.as_complex(y), expected.reshape(2, -1), atol=1e-5)


@pytest.mark.parametrize("size", [(3, 3), (4, 5), (1, 2)])
def test_a_psf_convolves_as_scipy_does(size):
    x, psf = images(8, 9, 3), RANDOM.random(size)
    y = create_operator("convolution", (8, 9, 3), psf=psf).forward(x)
    expected = ndimage.convolve(x, psf[None, ..., None], mode="wrap")
    np.testing.assert_allclose(y, expected.reshape(2, -1), atol=1e-4)


def test_a_psf_as_large_as_the_picture_may_be_centred_or_not():
    small, whole = RANDOM.random((3, 3)), np.zeros((9, 12))
    whole[3:6, 5:8] = small
    expected = create_operator("convolution", (9, 12, 1), psf=small)
    for psf in (whole, np.fft.ifftshift(whole)):
        assert create_operator("convolution", (9, 12, 1), psf=psf).equals(expected)
    assert not create_operator("convolution", (9, 12, 1), psf=whole, origin="corner").equals(
        expected
    )


@pytest.mark.parametrize("shape", [(48, 48), (41, 52)])
def test_radon_gives_the_line_integrals_of_a_gaussian_spot(shape):
    rows, columns = np.indices(shape)
    right, up, spread = 9, 6, 2.5
    squares = (columns - shape[1] // 2 - right) ** 2 + (shape[0] // 2 - rows - up) ** 2
    spot = np.float32(np.exp(-squares / (2 * spread**2)))[None, ..., None]
    operator = create_operator("radon", (*shape, 1), num_angles=7)
    sinogram = operator.forward(spot).numpy().reshape(7, -1)
    angles, places = np.pi * np.arange(7)[:, None] / 7, np.arange(sinogram.shape[1])
    offsets = places - len(places) // 2 - right * np.cos(angles) - up * np.sin(angles)
    expected = np.sqrt(2 * np.pi) * spread * np.exp(-(offsets**2) / (2 * spread**2))
    np.testing.assert_allclose(sinogram, expected, atol=3e-3 * expected.max())


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    ("indices", "options", "rows"),
    [
        ([5, 0, 31], {}, [5, 0, 31]),
        ([32, 1, 7], {}, [31, 0, 6]),
        ([1, 4], {"first_index": 1}, [0, 3]),
    ],
)
def test_indices_name_rows_of_sylvesters_matrix(indices, options, rows, order):
    x = images(4, 8, 1)
    operator = create_operator("hadamard", (4, 8, 1), indices=indices, pixel_order=order, **options)
    expected = np.stack([scipy.linalg.hadamard(32)[rows] @ each.ravel(order) for each in x])
    np.testing.assert_allclose(operator.forward(x), expected, atol=1e-5)


def test_many_cropped_hadamard_patterns_need_no_matrix():
    operator = create_operator("hadamard", (300, 200, 1))
    x = images(300, 200, 1)
    assert not operator.orthonormal
    np.testing.assert_allclose(operator.forward(x)[:, 0], x.sum(axis=(1, 2, 3)), rtol=1e-4)
    np.testing.assert_allclose(operator.whiten(operator.forward(x)), operator.project(x), atol=1e-3)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("fourier", {"mask": np.ones((8, 7))}, r"mask has shape \(8, 7\)"),
        ("fourier", {"mask": np.zeros((8, 8))}, "mask is empty"),
        ("fourier", {"mask": RANDOM.random((8, 8))}, "two values"),
        ("fourier", {"mask": np.ones((8, 8)), "num_measurements": 3}, "gives 64"),
        ("gaussian", {"mask": np.ones((8, 8))}, "--operator=fourier"),
        ("convolution", {}, "--psf"),
        ("convolution", {"psf": np.zeros((3, 3))}, "all zeros"),
        ("convolution", {"psf": np.ones((9, 3))}, "no larger"),
        ("convolution", {"psf": np.full((3, 3), np.nan)}, "NaN"),
        ("radon", {"num_angles": 0}, "1 or more"),
        ("radon", {"num_angles": 10**6}, "angles, not"),
        ("radon", {"angles": np.linspace(0, np.pi, 9)}, "radians"),
        ("hadamard", {"indices": [1, 2, 3]}, "--first_index"),
        ("hadamard", {"indices": [0, 64]}, "0 to 63"),
        ("hadamard", {"indices": [0, 1.5]}, "whole numbers"),
    ],
)
def test_a_bad_description_gets_one_line(name, options, cause):
    with pytest.raises(InputError, match=cause) as error:
        create_operator(name, (8, 8, 1), **options)
    assert "\n" not in str(error.value)


def flat(x):
    return tf.reshape(x, [-1, 16])


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: flat(x) ** 2, "not linear"),
        (lambda x: flat(x) + 0.1, "not linear"),
        (lambda x: tf.nn.relu(flat(x)), "not linear"),
        (lambda x: flat(x - tf.reduce_mean(x, axis=0)), "not linear"),
        (lambda x: 0 * flat(x), "only zeros"),
        (lambda x: tf.reshape(x, [-1]), "one row for each image"),
        (lambda x: tf.reshape(x, [1, -1]), "one row for each image"),
        (lambda x: flat(x) @ tf.ones([15, 3]), r"fails on a batch of shape \(2, 4, 4, 1\)"),
        (lambda x: x.numpy().reshape(-1, 16), "fails in a graph"),
        (lambda x: tf.stop_gradient(flat(x)), "no gradient"),
    ],
)
def test_a_function_that_is_no_linear_map_gets_one_line(function, cause):
    with pytest.raises(InputError, match=cause) as error:
        FunctionOperator(function, (4, 4, 1))
    assert "\n" not in str(error.value)


def test_a_subclass_with_a_wrong_adjoint_is_refused():
    class Shift(csgan_tf.Operator):
        def forward(self, images):
            return flat(tf.roll(images, 1, 1))

        def adjoint(self, y):
            return tf.roll(tf.reshape(y, [-1, 4, 4, 1]), 1, 1)

    with pytest.raises(InputError, match="not the transpose"):
        check_linear(Shift("shift", (4, 4, 1), 16))


def test_a_sparse_matrix_on_a_large_picture_multiplies_as_in_scipy():
    generator = np.random.default_rng(1)
    matrix = sparse.random_array((50, 600**2), density=1e-4, rng=generator)
    operator = SparseOperator.of(matrix, (600, 600, 1))
    images, y = (generator.random(each, np.float32) for each in ((1, 600, 600, 1), (1, 50)))
    np.testing.assert_allclose(operator.forward(images)[0], matrix @ images.ravel(), 1e-5)
    np.testing.assert_allclose(np.ravel(operator.adjoint(y)), matrix.T @ y[0], 1e-5)
