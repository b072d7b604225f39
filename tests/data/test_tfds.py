"""The real mnist builder, pointed only at local files and at servers on loopback."""

import socket
from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets as tfds
from tensorflow_datasets.core import constants
from tensorflow_datasets.core.download import downloader
from tensorflow_datasets.image_classification import mnist
from urllib3.util.retry import Retry

from csgan_tf.data.images import tfds_sets
from csgan_tf.data.images.sources import DataSpec, open_split
from csgan_tf.errors import InputError


@pytest.fixture(autouse=True)
def private_data_dir(tmp_path, monkeypatch):
    # TFDS reads TFDS_DATA_DIR once, on import, so setting it here would write to the user's own.
    monkeypatch.setattr(constants, "DATA_DIR", str(tmp_path / "tfds"))
    assert Path(mnist.MNIST().data_dir).is_relative_to(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def test_a_tfds_name_gives_labelled_splits(idx_folder, monkeypatch):
    monkeypatch.setattr(mnist.MNIST, "URL", f"{idx_folder}/")
    monkeypatch.setattr(mnist, "_TRAIN_EXAMPLES", 12)
    monkeypatch.setattr(mnist, "_TEST_EXAMPLES", 4)
    found = {}
    for split in ("train", "validation", "test"):
        images = open_split(DataSpec("mnist"), split)
        values = np.rint(images.read(range(len(images))).mean(axis=(1, 2, 3)) * 255)
        assert images.image_shape == (28, 28, 1)
        assert images.class_names == tuple("0123456789")
        assert images.labels.tolist() == (values % 3).tolist()
        found[split] = sorted(values)
    assert sorted(found["train"] + found["validation"]) == list(range(12))
    assert found["test"] == [12, 13, 14, 15]


@pytest.mark.parametrize("is_silent", [False, True])
def test_an_impossible_download_fails_soon_and_says_what_to_do(monkeypatch, is_silent):
    monkeypatch.setattr(tfds_sets, "_TIMEOUT", (0.2, 0.2))
    pauses = []
    monkeypatch.setattr(Retry, "sleep", lambda retry, *_: pauses.append(retry.get_backoff_time()))
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if is_silent:
            server.listen(32)
        monkeypatch.setattr(mnist.MNIST, "URL", f"http://127.0.0.1:{server.getsockname()[1]}/")
        with pytest.raises(InputError, match=r"download failed.*--data=sample") as error:
            open_split(DataSpec("mnist"), "train")
    assert sum(pauses) == 0  # Left alone, TFDS pauses for about 200 s a file.
    assert downloader.MAX_RETRIES > 1
    assert "\n" not in str(error.value)


class TinyBinarized(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")

    def _info(self):
        features = tfds.features.FeaturesDict({"image": tfds.features.Image(shape=(2, 2, 1))})
        return tfds.core.DatasetInfo(builder=self, features=features)

    def _split_generators(self, dl_manager):
        return {"train": self._generate_examples()}

    def _generate_examples(self):
        yield 0, {"image": np.eye(2, dtype=np.uint8)[..., None]}


class TinyManual(TinyBinarized):
    VERSION = tfds.core.Version("1.0.0")
    MANUAL_DOWNLOAD_INSTRUCTIONS = "Fill in the form. " * 20 + "Then unpack faces.tar."

    def _split_generators(self, dl_manager):
        return dl_manager.manual_dir


@pytest.mark.parametrize(("pixel_range", "white"), [("auto", 1), ("0,4", 0.25)])
def test_a_set_of_zeros_and_ones_is_black_and_white(pixel_range, white):
    images = open_split(DataSpec("tiny_binarized", pixel_range=pixel_range), "all")
    np.testing.assert_array_equal(images.read([0])[0, ..., 0], white * np.eye(2))


def test_the_steps_of_a_manual_download_are_given_whole():
    with pytest.raises(InputError, match=r"by hand.*manual.*unpack faces\.tar\.$") as error:
        open_split(DataSpec("tiny_manual"), "all")
    assert "network" not in str(error.value)
