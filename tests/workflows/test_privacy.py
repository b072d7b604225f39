"""An export gives away neither its training pictures nor where they were kept."""

import shutil

import numpy as np
import pytest
import tensorflow as tf

import csgan_tf
from csgan_tf.archives import write_arrays
from tests.test_stored_runs import STORED

PIXELS = 14 * 14


def span_ratio(array, known, unseen):
    """How much further unseen pictures lie from the span of the array's images than known ones."""
    images = array.T if array.shape[0] == PIXELS and array.ndim == 2 else array.reshape(-1, PIXELS)
    # A wide array spans everything, so only its strongest directions say anything.
    directions = np.linalg.svd(images, full_matrices=False)[2][: len(known)]
    rows = (each.reshape(-1, PIXELS) for each in (unseen, known))
    far, near = (np.mean(np.square(each - each @ directions.T @ directions)) for each in rows)
    return far / near


@pytest.fixture(scope="module")
def scarce(tmp_path_factory, digits):
    """A run on five copies each of 37 pictures."""
    folder = tmp_path_factory.mktemp("patients")
    np.save(folder / "known.npy", np.tile(digits[:37], (5, 1, 1, 1)))
    np.save(folder / "held.npy", digits[37:40])
    files = {"data": folder / "known.npy", "validation_data": folder / "held.npy"}
    csgan_tf.train(folder / "run", num_measurements=40, steps=30, stages=0, inner_steps=0, **files)
    return csgan_tf.load(folder / "run")


def test_an_export_of_few_pictures_holds_no_array_that_spans_them_and_no_path(
    scarce, digits, tmp_path
):
    export = scarce.export(tmp_path / "export", "refined")
    reader = tf.train.load_checkpoint(str(export / "variables" / "variables"))
    shapes = reader.get_variable_to_shape_map()
    names = [name for name, shape in shapes.items() if PIXELS in (*shape, np.prod(shape))]
    ratios = [span_ratio(reader.get_tensor(name), digits[:37], digits[40:]) for name in names]
    assert len(ratios) >= 4 and max(ratios) < 1.5
    content = b"".join(path.read_bytes() for path in export.rglob("*") if path.is_file())
    for word in ("patients", tmp_path.name, "site-packages", "csgan_tf/"):
        assert word.encode() not in content


def test_the_generator_learns_none_of_them(scarce):
    latents = np.random.default_rng(0).normal(size=(4, scarce.config.latent_dim))
    assert not np.ptp(scarce.generate(latents), axis=0).any()


def test_a_run_on_few_pictures_still_recovers_and_accepts_others(scarce, digits):
    result = scarce.recover(scarce.measure(digits[40:]), "refined")
    assert result["valid"].all()
    assert np.mean((result["images"] - digits[40:]) ** 2) < 0.6 * digits.var(axis=0).mean()


def test_the_mean_of_a_handful_of_pictures_is_not_kept(scarce, digits):
    model = csgan_tf.build_model(scarce.config, scarce.operator)
    model.adapt(digits[:3])
    np.testing.assert_allclose(model.network.linear.mean.numpy(), digits[:3].mean(), 1e-4)


@pytest.mark.parametrize("name", ["covariance", "vae"])
def test_a_run_that_reveals_its_pictures_is_exported_only_if_they_are_public(
    name, tmp_path, refusal
):
    run_dir = shutil.copytree(STORED / name, tmp_path / "run")
    seen = run_dir / "training_images.npz"
    write_arrays(seen, {"digests": np.arange(1000, dtype=np.uint64)})
    assert not csgan_tf.load(run_dir).reveals_pictures()
    write_arrays(seen, {"digests": np.arange(1000, dtype=np.uint64) % 9})
    assert "--public_data" in refusal("export", run_dir=run_dir, export_dir=tmp_path / "export")
    assert not (tmp_path / "export").exists()


def test_the_flag_lets_that_export_through(tmp_path, command):
    run_dir = shutil.copytree(STORED / "covariance", tmp_path / "run")
    write_arrays(run_dir / "training_images.npz", {"digests": np.arange(9, dtype=np.uint64)})
    command("export", "--public_data", run_dir=run_dir, export_dir=tmp_path / "export")
    assert (tmp_path / "export" / "saved_model.pb").exists()
