"""A run is set beside what needs no training, and never hands out the worse pictures."""

import numpy as np
import pytest
import tensorflow as tf

import csgan_tf

SHORT = {"data": "sample", "image_shape": "14,14,1", "num_measurements": 40}
SHORT |= {"steps": 2, "stages": 0, "inner_steps": 0, "search_steps": 5}


def error(images, truth):
    return float(np.mean((images - truth) ** 2))


@pytest.fixture(scope="module")
def loser(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loser")
    csgan_tf.train(folder, **SHORT)
    return csgan_tf.load(folder)


def test_a_run_that_wins_keeps_its_pictures(run, command, train_flags, capsys):
    result = run.directory.result()
    assert result["validation_error"] < min(result["rival_errors"].values())
    assert run.recoveries == ("refined", "latent")
    command("train", run_dir=run.directory.path, **train_flags)
    last_line = capsys.readouterr().out.splitlines()[-1]
    assert all(f"{name} {each:.6f}" in last_line for name, each in result["rival_errors"].items())
    assert result["rival_errors"].keys() == {"inverse", "linear", "shipped"}


def test_a_run_that_loses_hands_out_the_winners_pictures(loser, digits):
    y, result = loser.measure(digits), loser.directory.result()
    default, own = loser.recover(y), loser.recover(y, "refined")
    assert error(default["images"], digits) < error(own["images"], digits)
    best = min(result["rival_errors"].values())
    assert error(default["images"], digits) == pytest.approx(best, rel=0.2)
    np.testing.assert_allclose(default["latents"], own["latents"], atol=1e-5)


def test_its_export_does_too_and_still_classifies_by_its_own(loser, digits, tmp_path):
    y, model = loser.measure(digits[:5]), tf.saved_model.load(str(loser.export(tmp_path / "out")))
    served = model.signatures["serving_default"](tf.constant(y))
    np.testing.assert_allclose(served["images"], loser.reconstruct(y), atol=1e-4)
    served = model.signatures["classify"](tf.constant(y))
    np.testing.assert_allclose(served["probabilities"], loser.classify(y), atol=1e-4)


def test_another_operator_is_no_worse_than_the_shipped_prior(loser, digits):
    other = loser.with_operator("superresolution")
    y, shipped = other.measure(digits), csgan_tf.pretrained(other.operator)
    ours = error(other.reconstruct(y, check=False), digits)
    assert ours < 1.05 * error(shipped.reconstruct(y), digits)
    assert ours < error(other.reconstruct(y, "refined", check=False), digits)
