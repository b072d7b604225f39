"""Images that are stored as one array."""

import numpy as np
import pytest
import scipy.io

from csgan_tf.data.arrays import stored
from csgan_tf.errors import InputError
from tests.data.support import everything, noise, opened


def test_a_structs_field_keeps_its_channel_axis(tmp_path):
    scipy.io.savemat(tmp_path / "x.mat", {"s": {"x": noise(8, 8, 1, 3)}})
    expected = np.moveaxis(noise(8, 8, 1, 3), -1, 0) / 255
    np.testing.assert_allclose(everything(f"{tmp_path}/x.mat:s.x"), expected, 1e-6)


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x,
        lambda x: x.astype(np.int64),
        lambda x: x.astype(">f4"),
        lambda x: x / 255,
        lambda x: x / 127.5 - 1,
        lambda x: x.astype(np.uint16) * 257,
        lambda x: x.transpose(0, 3, 1, 2),
        np.asfortranarray,
    ],
)
@pytest.mark.parametrize("is_streamed", [False, True])
def test_arrays_in_usual_forms_are_the_same_images(tmp_path, monkeypatch, convert, is_streamed):
    pictures = noise(6, 5, 7, 3)
    np.save(tmp_path / "plain.npy", pictures)
    np.save(tmp_path / "x.npy", convert(pictures))
    fingerprint = opened(tmp_path / "plain.npy").fingerprint()
    if is_streamed:
        monkeypatch.setattr(stored, "MAX_LOADED_VALUES", 0)
    np.testing.assert_allclose(everything(tmp_path / "x.npy"), pictures / 255, atol=1e-6)
    assert opened(tmp_path / "x.npy").fingerprint() == fingerprint


def test_flat_images_need_their_shape(tmp_path):
    np.save(tmp_path / "x.npy", noise(3, 20))
    with pytest.raises(InputError, match="--image_shape"):
        opened(tmp_path / "x.npy")
    images = everything(tmp_path / "x.npy", image_shape=(4, 5, 1))
    np.testing.assert_allclose(images.reshape(3, 20), noise(3, 20) / 255, 1e-6)


def test_matlab_stacks_pictures_along_the_last_axis(tmp_path):
    scipy.io.savemat(tmp_path / "x.mat", {"frames": noise(6, 6, 9)})
    expected = np.moveaxis(noise(6, 6, 9), -1, 0) / 255
    np.testing.assert_allclose(everything(tmp_path / "x.mat")[..., 0], expected, 1e-6)


@pytest.mark.parametrize(
    ("labels", "names"),
    [([10, 2, 10], ("2", "10")), (["b", "a", "b"], ("a", "b")), (np.eye(2)[[1, 0, 1]], ("0", "1"))],
)
def test_an_npz_brings_its_labels(tmp_path, labels, names):
    np.savez(tmp_path / "x.npz", images=noise(3, 5, 5), labels=labels)
    images = opened(tmp_path / "x.npz")
    assert (images.labels.tolist(), images.class_names) == ([1, 0, 1], names)
    assert images.subset([1]).labels.tolist() == [0]
