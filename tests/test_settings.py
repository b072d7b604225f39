"""Each method has its own settings, and no accident of size or name chooses them."""

import dataclasses

import numpy as np
import pytest
from scipy import ndimage

import csgan_tf
from csgan_tf import Config, InputError
from csgan_tf.data.images.sources import DataSpec, open_split
from csgan_tf.workflows.training.data import TrainingData


@pytest.mark.parametrize(
    ("method", "setting"),
    [
        ("unrolled", "whiten"),
        ("unrolled", "inner_rate"),
        ("dcgan", "inner_steps"),
        ("vae", "stages"),
    ],
)
def test_a_setting_that_the_method_would_ignore_is_refused(method, setting):
    with pytest.raises(InputError, match=f"--method={method} has no use for --{setting}"):
        Config.create(method=method, **{setting: 1})


@pytest.mark.parametrize("method", ["unrolled", "csgan"])
def test_one_more_row_of_pixels_changes_no_setting_by_much(method):
    for height in range(20, 130):
        before, after = (
            dataclasses.asdict(Config.create(method=method, image_shape=(side, 64)))
            for side in (height, height + 1)
        )
        for name in (name for name in before if after[name] != before[name]):
            assert name == "image_shape" or abs(after[name] - before[name]) <= 0.2 * before[name]


@pytest.mark.parametrize(("black", "refinement"), [(0.6, "variances"), (0.0, "covariance")])
@pytest.mark.parametrize("height", [64, 65])
def test_the_images_and_not_their_size_choose_the_refinement(tmp_path, height, black, refinement):
    images = np.random.default_rng(0).uniform(0.1, 0.9, (12, height, 64))
    images[..., : int(black * 64)] = 0
    np.save(tmp_path / "images.npy", images)
    settings = {"data": tmp_path / "images.npy", "operator": "inpainting", "method": "unrolled"}
    assert TrainingData.open(settings).config.refinement == refinement


def test_a_folders_name_never_chooses_the_papers_settings(tmp_path):
    np.save(tmp_path / "celebration.npy", np.random.default_rng(0).random((12, 8, 8)))
    settings = {"data": tmp_path / "celebration.npy", "method": "csgan", "preset": "paper"}
    assert TrainingData.open(settings).config.latent_dim == 20
    assert TrainingData.open(settings | {"paper_data": "celeb_a"}).config.latent_dim == 100


def test_a_setting_that_began_a_run_must_be_given_again(tmp_path):
    settings = {"data": "sample", "image_shape": "6,6", "method": "vae", "steps": 1}
    csgan_tf.train(tmp_path, width=3, **settings)
    with pytest.raises(InputError, match="--width is 3 there and 500 here"):
        csgan_tf.train(tmp_path, **settings)


def test_alignment_and_not_size_chooses_the_method(tmp_path):
    digits = open_split(DataSpec("sample"), "train").read(np.arange(1500))
    generator = np.random.default_rng(0)
    field = ndimage.gaussian_filter(generator.normal(size=digits.shape), (0, 1, 1, 0))
    field += 4 * ndimage.gaussian_filter(generator.normal(size=digits.shape), (0, 4, 4, 0))
    for images, method in (digits, "unrolled"), (np.clip(0.45 + 0.4 * field, 0, 1), "photo"):
        np.save(tmp_path / f"{method}.npy", images)
        assert TrainingData.open({"data": tmp_path / f"{method}.npy"}).config.method == method
