"""The real mnist builder, pointed only at local files and at servers on loopback."""

import socket
import time
from pathlib import Path

import numpy as np
import pytest
from tensorflow_datasets.core import constants
from tensorflow_datasets.image_classification import mnist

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
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if is_silent:
            server.listen(32)
        monkeypatch.setattr(mnist.MNIST, "URL", f"http://127.0.0.1:{server.getsockname()[1]}/")
        start = time.monotonic()
        with pytest.raises(InputError, match=r"download failed.*--data=sample") as error:
            open_split(DataSpec("mnist"), "train")
    assert time.monotonic() - start < 30  # TFDS's own retries take about 200 s.
    assert "\n" not in str(error.value)
