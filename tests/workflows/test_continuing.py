"""Runs that start from other weights: the shipped ones, another run's, or those of a `fit`."""

import numpy as np
import pytest
import tensorflow as tf

import csgan_tf
from csgan_tf import InputError


def test_the_shipped_prior_gains_by_training_on_the_users_images(tmp_path):
    settings = {"data": "sample", "image_shape": "14,14,1", "num_measurements": 40}
    result = csgan_tf.train(
        tmp_path, method="photo", preset="fast", steps=60, batch_size=16, **settings
    )
    assert result["validation_error"] < 0.9 * result["rival_errors"]["shipped"]
    with pytest.raises(InputError, match="no generator"):
        csgan_tf.load(tmp_path).generate(np.zeros((1, 4)))


def test_a_run_goes_on_from_another_and_never_ends_worse(run, tmp_path):
    result = csgan_tf.train(tmp_path, init_from=run.directory.path, steps=2, learning_rate=1.0)
    assert result["best_step"] == 0
    assert result["validation_error"] == pytest.approx(run.directory.result()["validation_error"])
    assert csgan_tf.load(tmp_path).config.stages == run.config.stages


def test_a_new_operator_starts_from_the_correctors_of_the_old(run, tmp_path):
    settings = {"operator": "binary", "num_measurements": 50, "steps": 1, "learning_rate": 0.0}
    csgan_tf.train(tmp_path, init_from=run.directory.path, **settings)
    child = csgan_tf.load(tmp_path)
    assert (child.operator.name, child.operator.num_measurements) == ("binary", 50)
    ours, theirs = (each.model.network.correctors[1].first.kernel for each in (child, run))
    np.testing.assert_array_equal(ours, theirs)


def test_an_inherited_generator_is_blanked_on_too_few_pictures(tmp_path):
    images = np.random.default_rng(0).random((100, 4, 4, 1), np.float32)
    np.save(tmp_path / "many.npy", images)
    np.save(tmp_path / "few.npy", images[:20])
    small = {"num_measurements": 6, "steps": 1, "stages": 0, "inner_steps": 0}
    csgan_tf.train(tmp_path / "parent", data=tmp_path / "many.npy", **small)
    csgan_tf.train(tmp_path / "child", init_from=tmp_path / "parent", data=tmp_path / "few.npy")
    parent, child = (csgan_tf.load(tmp_path / name) for name in ("parent", "child"))
    latents = np.random.default_rng(1).normal(size=(4, parent.config.latent_dim))
    assert np.ptp(parent.generate(latents), axis=0).max() > 0.01
    assert not np.ptp(child.generate(latents), axis=0).any()


def test_weights_of_another_method_are_refused(run, tmp_path):
    with pytest.raises(InputError, match="do not fit --method=vae"):
        csgan_tf.train(tmp_path, init_from=run.directory.path, method="vae")


def test_a_fitted_model_is_saved_as_a_run(digits, tmp_path):
    operator = csgan_tf.create_operator("gaussian", (14, 14, 1), 40)
    model = csgan_tf.build_model(csgan_tf.Config.create(steps=4, stages=0, inner_steps=0), operator)
    model.adapt(digits[:160])
    model.compile()
    model.fit(tf.data.Dataset.from_tensor_slices(digits[:160]).batch(40), verbose=0)
    csgan_tf.save_run(model, tmp_path / "run", digits[160:])
    y = operator.forward(digits[160:]).numpy()
    result = csgan_tf.load(tmp_path / "run").recover(y, "refined")
    np.testing.assert_allclose(result["images"], model(y), atol=1e-4)
    assert result["valid"].all()
    with pytest.raises(InputError, match="holds a run already"):
        csgan_tf.save_run(model, tmp_path / "run", digits[160:])


def test_a_run_inherits_what_its_parent_saw_and_reveals(tmp_path, digits):
    np.save(tmp_path / "few.npy", digits[:20])
    small = {"method": "vae", "width": 4, "steps": 1, "search_steps": 1, "restarts": 1}
    csgan_tf.train(tmp_path / "parent", data=tmp_path / "few.npy", num_measurements=10, **small)
    csgan_tf.train(tmp_path / "child", init_from=tmp_path / "parent", data="sample")
    parent, child = (csgan_tf.load(tmp_path / name) for name in ("parent", "child"))
    assert np.isin(parent.seen_digests(), child.seen_digests()).all()
    with pytest.raises(InputError, match="--public_data"):
        child.export(tmp_path / "export")


def test_a_fitted_generator_of_few_pictures_is_not_exported(digits, tmp_path):
    operator = csgan_tf.create_operator("gaussian", (14, 14, 1), 40)
    config = csgan_tf.Config.create(method="vae", width=4, search_steps=1, restarts=1)
    csgan_tf.save_run(csgan_tf.build_model(config, operator), tmp_path / "run", digits[:8])
    with pytest.raises(InputError, match="--public_data"):
        csgan_tf.load(tmp_path / "run").export(tmp_path / "export")


def test_a_users_own_operator_file_is_no_beginning_of_a_run(tmp_path):
    np.savez(tmp_path / "operator.npz", A=np.eye(36), calibration=np.ones(3))
    with pytest.raises(InputError, match="not a run or an empty folder"):
        csgan_tf.train(tmp_path, data="sample", operator=f"{tmp_path}/operator.npz:A", steps=1)


def test_a_flag_that_the_run_would_overrule_is_refused(refusal, run_dir, y_file, tmp_path):
    files = {"run_dir": run_dir, "measurements": y_file, "output": tmp_path / "x.npy"}
    assert "--pixel_order differs" in refusal("reconstruct", pixel_order="F", **files)
