"""Which stored values are black and white."""

import imagecodecs
import numpy as np
import pytest

from csgan_tf.data.images.pictures import surveyed_indices
from csgan_tf.errors import InputError
from tests.data.support import everything, noise, opened, save


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
def test_sixteen_bits_do_not_saturate(tmp_path, suffix):
    levels = np.array([[0, 300], [4095, 65535]], np.uint16)
    path = save(tmp_path / f"a.{suffix}", levels)
    np.testing.assert_allclose(everything(path)[0, ..., 0], levels / 65535, 1e-6)


def test_a_range_can_be_given_for_twelve_bit_files(tmp_path):
    path = save(tmp_path / "a.png", np.array([[0, 4095]], np.uint16))
    assert everything(path, pixel_range="0,4095").ravel().tolist() == [0, 1]


@pytest.mark.parametrize("name", ["pictures", "x.npy"])
@pytest.mark.parametrize(("peak", "white"), [(1000, 1023), (3993, 4095), (16000, 16383)])
def test_a_cameras_counts_are_not_read_as_near_black(tmp_path, name, peak, white):
    counts = np.linspace(0, peak, 48).astype(np.uint16).reshape(3, 4, 4, 1)
    np.save(tmp_path / "x.npy", counts)
    for index, picture in enumerate(counts):
        save(tmp_path / f"pictures/{index}.png", picture[..., 0])
    with pytest.raises(InputError, match=f"--pixel_range=0,{white}, or 0,65535"):
        opened(tmp_path / name)
    images = everything(tmp_path / name, pixel_range=f"0,{white}")
    np.testing.assert_allclose(images, counts / white, 1e-6)


def test_tiny_floats_are_refused_with_their_own_range(tmp_path):
    np.save(tmp_path / "x.npy", np.linspace(0, 3e-4, 50).reshape(2, 5, 5))
    with pytest.raises(InputError, match=r"--pixel_range=0,0\.0003"):
        opened(tmp_path / "x.npy")
    assert everything(tmp_path / "x.npy", pixel_range="0,0.0003").max() == pytest.approx(1)


def test_one_dark_picture_among_bright_ones_stays_dark(tmp_path):
    for index, level in enumerate((1, 60000)):
        save(tmp_path / f"{index}.png", np.full((4, 4), level, np.uint16))
    np.testing.assert_allclose(everything(tmp_path)[:, 0, 0, 0] * 65535, [1, 60000], 1e-6)


def test_a_range_that_would_clip_any_picture_is_refused(tmp_path):
    for index in range(300):  # The survey of 200 passes over the third.
        save(tmp_path / f"{index}.png", np.full((2, 2), 5637 if index == 2 else 4000, np.uint16))
    assert 2 not in surveyed_indices(300)
    with pytest.raises(InputError, match=r"to 5637, which 0\.\.4095 would clip"):
        opened(tmp_path, pixel_range="0,4095")


def test_pictures_of_zeros_and_ones_are_black_and_white(tmp_path):
    save(tmp_path / "a.png", noise(4, 4) % 2)
    np.testing.assert_array_equal(everything(tmp_path)[0, ..., 0], noise(4, 4) % 2)


@pytest.mark.parametrize(("low", "high"), [(-0.2, 0.9), (0, 3), (-2, 2), (0, 4095), (0, np.nan)])
def test_a_doubtful_range_is_refused(tmp_path, low, high):
    np.save(tmp_path / "x.npy", np.linspace(low, high, 50).reshape(2, 5, 5))
    with pytest.raises(InputError, match=r"--pixel_range|NaN"):
        opened(tmp_path / "x.npy")


@pytest.mark.parametrize("suffix", [".png", ".ppm"])
def test_twelve_bits_in_a_sixteen_bit_colour_file_are_all_kept(tmp_path, suffix):
    counts = np.random.default_rng(0).integers(4096, size=(5, 7, 3), dtype=np.uint16)
    encoded = {
        ".png": imagecodecs.png_encode(counts),
        ".ppm": b"P6 7 5 65535\n" + counts.astype(">u2").tobytes(),
    }
    (tmp_path / f"picture{suffix}").write_bytes(encoded[suffix])
    np.testing.assert_allclose(everything(tmp_path, pixel_range="0,4095")[0], counts / 4095, 1e-6)
