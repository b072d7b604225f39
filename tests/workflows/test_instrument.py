import gc
import random
import weakref

import numpy as np
import pytest

import csgan_tf
from csgan_tf.errors import InputError
from csgan_tf.workflows.training.data import TrainingData


def error(estimate, digits):
    return np.mean((estimate - digits) ** 2)


def at_snr(y, snr_db):
    noise_std = np.sqrt(np.mean(y**2)) / 10 ** (snr_db / 20)
    return y + noise_std * np.random.default_rng(0).normal(size=y.shape), noise_std


def test_a_row_does_not_depend_on_its_file(run, y):
    np.testing.assert_allclose(run.reconstruct(y[17]), run.reconstruct(y)[17:18], atol=1e-4)


def test_misfit_is_the_residual_of_g_relative_to_y(run, y):
    result = run.recover(y)
    residual = run.measure(result["generated"], noise_std=0) - y
    expected = np.linalg.norm(residual, axis=1) / np.linalg.norm(y, axis=1)
    assert np.median(np.abs(result["misfit"] - expected)) < 1e-5 and result["valid"].all()


def test_gain_offset_and_dark_frames_are_undone(run, y):
    dark = np.linspace(90, 110, 40)
    for offset in (100.0, np.stack([dark - 1, dark + 1])):
        counts = 25 * y + (dark if np.ndim(offset) else offset)
        corrected = run.reconstruct(counts, gain=25, offset=offset)
        np.testing.assert_allclose(corrected, run.reconstruct(y), atol=2e-3)


def test_auto_gain_comes_from_the_bright_rows(run, y, digits):
    mostly_dark = np.concatenate([1234 * y, np.zeros((1000, 40))])
    assert error(run.reconstruct(mostly_dark, gain="auto")[:200], digits) < 0.1 * digits.var()


@pytest.mark.parametrize("gain", [0.1, 10])
def test_a_told_gain_that_is_off_by_ten_is_refused(run, y, gain):
    with pytest.raises(InputError, match="--gain"):
        run.reconstruct(gain * y, gain=1)
    assert len(run.reconstruct(gain * y, check=False)) == len(y)


def test_another_matrix_is_refused_until_it_is_named(run, digits):
    other = run.with_operator(np.random.default_rng(5).normal(size=(40, 196)))
    y = other.measure(digits[:64])
    with pytest.raises(InputError, match="another matrix"):
        run.reconstruct(y)
    assert error(other.reconstruct(y), digits[:64]) < 0.2 * digits.var(axis=0).mean()


def test_another_matrix_at_a_low_gain_is_not_taken_for_darkness(run, digits):
    rows = digits[:64].reshape(64, -1) @ np.random.default_rng(5).normal(size=(196, 40))
    with pytest.raises(InputError, match="times as bright"):
        run.reconstruct(0.1 * rows)


def test_the_first_rows_alone_give_a_picture(run, y, digits):
    shorter = run.with_first_rows(30)
    images = shorter.reconstruct(y[:64, :30])
    assert error(images, digits[:64]) < 0.4 * digits.var(axis=0).mean()
    all_but_one = run.with_first_rows(39).reconstruct(y[:, :39])
    assert error(all_but_one, digits) < 1.15 * error(run.reconstruct(y), digits)
    # The run itself keeps nothing of it: a traced graph takes tens of megabytes.
    kept = [weakref.ref(each) for each in (shorter.operator, shorter.graph()._traced_rows.graph)]
    del shorter
    gc.collect()
    assert [each() for each in kept] == [None, None]


@pytest.mark.parametrize("snr_db", [40, 20, 10])
def test_unknown_noise_is_handled_as_well_as_by_a_linear_estimate_that_knows_it(run, snr_db):
    metrics = csgan_tf.evaluate(run, ["linear"], snr_db=snr_db, num_images=200)["reconstruction"]
    assert metrics["refined"]["mse"] <= metrics["linear"]["mse"]


def test_noisy_and_dark_files_are_not_refused(run, y):
    noisy, noise_std = at_snr(y, 10)
    darkness = np.random.default_rng(1).normal(size=y.shape)
    dark_level = 0.3 + 0.05 * darkness
    for rows in (noisy, noisy[:1], 0 * y, 0.05 * darkness, noise_std * darkness, dark_level):
        assert np.isfinite(run.reconstruct(rows)).all()


def test_a_square_file_is_refused_only_if_its_transpose_fits_better(run, y):
    expected = run.reconstruct(y[:40])
    with pytest.raises(InputError, match="--layout=columns"):
        run.reconstruct(y[:40].T)
    np.testing.assert_allclose(run.reconstruct(y[:40].T, layout="columns"), expected, atol=1e-5)


def test_scaling_a_and_y_together_changes_nothing(tmp_path, digits):
    matrix = np.random.default_rng(0).normal(size=(30, 196))
    results = []
    for index, scale in enumerate((1e-4, 1e4)):
        np.save(tmp_path / "A.npy", scale * matrix)
        settings = {"operator": tmp_path / "A.npy", "image_shape": "14,14,1", "data": "sample"}
        csgan_tf.train(
            tmp_path / str(index), steps=4, stages=1, classifier=False, inner_steps=0, **settings
        )
        y = scale * digits.reshape(200, -1) @ matrix.T
        results.append(csgan_tf.load(tmp_path / str(index)).reconstruct(y))
    np.testing.assert_allclose(*results, atol=2e-3)


def test_valid_rows_from_much_brighter_patterns_are_not_refused(run, digits):
    other = run.with_operator(csgan_tf.create_operator("binary01", (14, 14, 1), 60, seed=1))
    y = other.measure(digits[:64])
    for gain in (1.0, "auto"):
        assert error(other.reconstruct(y, gain=gain), digits[:64]) < 0.1 * digits.var()


def test_one_glitch_does_not_set_the_gain_and_is_reported(run, y, digits, caplog):
    glitched = np.concatenate([y[:31], 10 * y[31:32, ::-1]])
    assert error(run.reconstruct(glitched, gain="auto")[:31], digits[:31]) < 0.1 * digits.var()
    assert "1 of 32 rows" in caplog.text


def test_loading_leaves_the_callers_random_numbers_alone(run_dir):
    random.seed(7)
    before = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    csgan_tf.load(run_dir)
    assert before == (random.getstate(), np.random.get_state()[1].tolist())  # noqa: NPY002


def test_training_rows_too_bright_for_any_image_are_refused(y, tmp_path):
    np.save(tmp_path / "y.npy", 10 * y)
    settings = {"image_shape": "14,14,1", "num_measurements": 40}
    with pytest.raises(InputError, match="--gain"):
        csgan_tf.train(tmp_path / "run", measurements=tmp_path / "y.npy", **settings)


def test_training_undoes_the_gain_and_dark_frames_of_its_measurements(y, tmp_path):
    dark = np.linspace(1e9, 2e9, 40)
    np.save(tmp_path / "y.npy", y)
    np.save(tmp_path / "counts.npy", 1e4 * y.astype(float) + np.float32(dark))
    np.save(tmp_path / "dark.npy", dark)

    def rows(name, **reading):
        settings = {"image_shape": "14,14,1", "num_measurements": 40, **reading}
        return TrainingData.open({"measurements": tmp_path / name, **settings}).sample()[1]

    corrected = rows("counts.npy", gain=1e4, offset=tmp_path / "dark.npy")
    np.testing.assert_allclose(corrected, rows("y.npy"), atol=1e-4)
    with pytest.raises(InputError, match="describe --measurements"):
        TrainingData.open({"data": "sample", "gain": 2})
