"""Runs written in each format version open whole in this one. Never regenerate them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import csgan_tf

STORED = Path(__file__).parent / "stored_runs" / "format_1"
WITH_CLASSES = ["unrolled", "covariance", "csgan", "vae"]
OTHERS = ["blocks", "blocks_vae", "large", "hadamard_pairs", "fourier", "matrix", "dcgan", "csvae"]
# The flags that began the runs which were stored halfway.
BEGUN = {"data": "sample", "image_shape": "6,5,1", "operator": "inpainting", "num_measurements": 12}
BEGUN |= {"steps": 4, "validate_every": 2, "latent_dim": 2, "width": 2, "inner_steps": 1}
BEGUN |= {"batch_size": 8, "search_steps": 3, "restarts": 2, "classifier": False}
UNFINISHED = {"unfinished": {"stages": 1}, "unfinished_csgan": {"method": "csgan"}}


def assert_gives_what_it_gave(run, name, tolerance, recovery=None):
    with np.load(STORED / f"{name}.npz") as expected:
        result = run.recover(expected["y"], recovery, check=False)
        for key in set(expected) - {"y"}:
            np.testing.assert_allclose(result[key], expected[key], atol=tolerance, strict=True)


@pytest.mark.parametrize("name", WITH_CLASSES)
def test_a_stored_run_gives_the_same_pictures_and_classes(name):
    run = csgan_tf.load(STORED / name)
    with np.load(STORED / f"{name}.npz") as expected:
        result = run.recover(expected["y"], "refined", check=False)
        probabilities = next(run.classified(iter([result]), "network"))["probabilities"]
        np.testing.assert_allclose(result["images"], expected["images"], atol=1e-4)
        np.testing.assert_allclose(probabilities, expected["probabilities"], atol=1e-4)


@pytest.mark.parametrize("name", OTHERS)
def test_a_stored_run_gives_the_same_results(name):
    assert_gives_what_it_gave(csgan_tf.load(STORED / name), name, 1e-4)


def test_a_run_of_format_2_from_before_the_error_map_gives_the_same_results():
    folder = STORED.with_name("format_2")
    with np.load(folder / "unrolled.npz") as expected:
        result = csgan_tf.load(folder / "unrolled").recover(expected["y"], check=False)
        for key in set(expected) - {"y"}:
            np.testing.assert_allclose(result[key], expected[key], atol=1e-4, strict=True)


@pytest.mark.parametrize("name", UNFINISHED)
def test_a_run_stored_halfway_ends_where_it_would_have(name, tmp_path):
    run_dir = shutil.copytree(STORED / name, tmp_path / "run")
    csgan_tf.train(run_dir, **BEGUN, **UNFINISHED[name])
    assert_gives_what_it_gave(csgan_tf.load(run_dir), name, 1e-3, "refined")


def test_every_stored_run_is_tried_and_still_in_its_own_format():
    runs = {path.parent.name: json.loads(path.read_text()) for path in STORED.glob("*/run.json")}
    assert runs.keys() == {*WITH_CLASSES, *OTHERS, *UNFINISHED}
    assert {each["format_version"] for each in runs.values()} == {1}
