"""What a run survives. The loop is the same for every method, so the quickest to trace is used."""

import json
import logging
import pickle
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import csgan_tf
from csgan_tf import InputError
from csgan_tf.archives import read_arrays, write_arrays
from csgan_tf.cli import train as train_command
from csgan_tf.models.vae import Vae
from csgan_tf.runs.directory import RunDirectory
from csgan_tf.runs.migrations import FORMAT_VERSION
from csgan_tf.workflows.training.data import TrainingData
from csgan_tf.workflows.training.stepping import deferred_signals
from tests.system import programs
from tests.system.support import (
    HALFWAY,
    STEPS,
    Child,
    assert_same_weights,
    checkpoint,
    contents,
    saved_steps,
    spots,
    train_flags,
)


@pytest.fixture(scope="module")
def whole(trained):
    return trained("vae")


@pytest.fixture
def command(whole, tmp_path):
    """Runs the train command on `tmp_path`/run in a new process, by way of a disturbing program."""

    def run(program, *arguments):
        flags = train_flags(tmp_path / "run", whole.settings)
        return Child(tmp_path / "log", program, flags, *arguments).wait()

    return run


def assert_resumes_undisturbed(run_dir, whole):
    assert csgan_tf.train(run_dir, **whole.settings) == whole.result
    assert_same_weights(run_dir, whole.path)
    assert list(run_dir.rglob(".partial-*")) == []


def test_a_run_killed_again_and_again_ends_with_the_same_weights(whole, command, tmp_path):
    run_dir = tmp_path / "run"
    for program, argument, saved in [
        (programs.train_until_killed_writing, "training_images.npz", []),
        (programs.train_until_killed_writing, "best.npz", []),
        (programs.train_until_signal, signal.SIGKILL, [HALFWAY]),
        (programs.train_until_killed_writing, checkpoint(run_dir).name, [HALFWAY]),
    ]:
        status, output = command(program, argument)
        assert status == -signal.SIGKILL, output
        assert saved_steps(run_dir) == saved
    assert list(run_dir.glob("checkpoints/.partial-*/*.npz"))
    status, output = command(train_command.main)
    assert status == 0, output
    assert f"Resuming from step {HALFWAY}" in output
    assert_resumes_undisturbed(run_dir, whole)


def test_a_run_killed_after_its_last_step_only_finishes(whole, tmp_path):
    run_dir = whole.finished(tmp_path)
    (run_dir / "result.json").unlink()
    assert_resumes_undisturbed(run_dir, whole)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_first(whole, command, tmp_path, number):
    status, output = command(programs.train_until_signal, number)
    assert status == 130, output
    assert f"Saved at step {HALFWAY + 1}" in output
    assert "Traceback" not in output
    assert saved_steps(tmp_path / "run") == [HALFWAY, HALFWAY + 1]
    assert_resumes_undisturbed(tmp_path / "run", whole)


def test_only_a_second_ctrl_c_stops_at_once():
    before = signal.getsignal(signal.SIGTERM)
    with deferred_signals() as asked:
        signal.raise_signal(signal.SIGTERM)
        signal.raise_signal(signal.SIGTERM)
        assert asked.is_set()
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
    assert signal.getsignal(signal.SIGTERM) is before


def test_a_damaged_newest_checkpoint_falls_back_and_says_so(whole, tmp_path, caplog, monkeypatch):
    # A command run earlier in this process may have taken the package's notices for itself.
    monkeypatch.setattr(logging.getLogger("csgan_tf"), "handlers", [caplog.handler])
    run_dir = whole.finished(tmp_path)
    (run_dir / "result.json").unlink()
    newest = checkpoint(run_dir)
    newest.write_bytes(newest.read_bytes()[:1000])
    assert_resumes_undisturbed(run_dir, whole)
    assert f"{newest} is damaged" in caplog.text


def test_a_run_without_a_whole_checkpoint_is_not_started_over(whole, tmp_path):
    run_dir = whole.interrupted(tmp_path)
    checkpoint(run_dir, HALFWAY).write_bytes(b"")
    with pytest.raises(InputError, match="Every checkpoint"):
        csgan_tf.train(run_dir, **whole.settings)


def test_a_flipped_bit_never_gives_wrong_numbers(tmp_path):
    path, weights = tmp_path / "arrays.npz", np.arange(3000, dtype=np.float32)
    write_arrays(path, {"weights": weights})
    content = path.read_bytes()
    # Headers at both ends, and one place among the numbers.
    for place in [*range(200), 5000, *range(-90, 0)]:
        for bit in (1, 2, 8, 128):
            damaged = bytearray(content)
            damaged[place] ^= bit
            path.write_bytes(damaged)
            try:
                arrays = read_arrays(path)
            except InputError:
                continue
            np.testing.assert_equal(arrays, {"weights": weights})


def test_a_full_disk_loses_nothing_already_saved(whole, command, tmp_path):
    run_dir = whole.interrupted(tmp_path)
    saved = checkpoint(run_dir, HALFWAY).read_bytes()
    status, output = command(programs.train_with_room_for, len(saved) - 1)
    assert status == 1, output
    assert "Traceback" not in output
    assert saved_steps(run_dir) == [HALFWAY]
    assert checkpoint(run_dir, HALFWAY).read_bytes() == saved
    assert_resumes_undisturbed(run_dir, whole)


def test_a_nan_loss_stops_the_run_and_keeps_the_last_good_weights(whole, tmp_path, monkeypatch):
    run_dir = whole.interrupted(tmp_path)
    before, elbo = contents(run_dir), Vae.sampled_elbo
    monkeypatch.setattr(Vae, "sampled_elbo", lambda *arguments: np.nan * elbo(*arguments))
    with pytest.raises(InputError, match=f"NaN near step {HALFWAY + 1}"):
        csgan_tf.train(run_dir, **whole.settings)
    assert before.items() <= contents(run_dir).items()
    assert saved_steps(run_dir) == [HALFWAY]
    assert np.isfinite(csgan_tf.load(run_dir).reconstruct(whole.y[:2])).all()


def test_a_second_process_is_refused(whole, command, tmp_path):
    run_dir = whole.interrupted(tmp_path)
    before = contents(run_dir)
    with RunDirectory(run_dir).locked():
        status, output = command(train_command.main)
    assert status == 1
    assert "Another process is training" in output
    assert contents(run_dir) == before


class Touch:
    """Makes a file when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("form", ["pickle", "object array"])
@pytest.mark.parametrize("name", ["best.npz", "operator.npz", "classifier.npz", "checkpoint"])
def test_a_pickle_in_a_run_file_is_not_executed(whole, tmp_path, name, form):
    run_dir, payload = whole.interrupted(tmp_path), Touch(tmp_path / "executed")
    path = checkpoint(run_dir, HALFWAY) if name == "checkpoint" else run_dir / name
    if form == "pickle":
        path.write_bytes(pickle.dumps(payload))
    else:
        np.savez(path, kind=np.array([payload]))
    with pytest.raises(InputError, match="damaged"):
        csgan_tf.train(run_dir, **whole.settings) if name == "checkpoint" else csgan_tf.load(
            run_dir
        )
    assert not payload.path.exists()


def test_a_newer_format_is_refused(whole, tmp_path):
    run_dir = whole.interrupted(tmp_path)
    (run_dir / "run.json").write_text(json.dumps({"format_version": FORMAT_VERSION + 1}))
    with pytest.raises(InputError, match="Upgrade csgan_tf"):
        csgan_tf.load(run_dir)
    with pytest.raises(InputError, match="Upgrade csgan_tf"):
        csgan_tf.train(run_dir, **whole.settings)


@pytest.mark.parametrize("change", [{"seed": 1}, {"steps": 2 * STEPS}, {"operator": "binary"}])
def test_a_different_configuration_leaves_the_run_untouched(whole, tmp_path, change):
    run_dir = whole.interrupted(tmp_path)
    before = contents(run_dir)
    with pytest.raises(InputError, match=f"different configuration .--{next(iter(change))}"):
        csgan_tf.train(run_dir, **whole.settings | change)
    assert contents(run_dir) == before


def test_data_may_move_but_not_change(whole, tmp_path):
    run_dir, data = whole.finished(tmp_path), tmp_path / "moved.npz"
    shutil.copy(whole.settings["data"], data)
    assert csgan_tf.train(run_dir, **whole.settings | {"data": data}) == whole.result
    np.savez(data, images=spots(200, seed=5)[0])
    with pytest.raises(InputError, match="--data holds something else"):
        csgan_tf.train(run_dir, **whole.settings | {"data": data})


def test_dark_frames_may_move_but_validation_images_may_not_change(tmp_path):
    def describe(**settings):
        return TrainingData.open({"num_measurements": 16, "image_shape": "8,8"} | settings)

    def differences(stored, **settings):
        return stored.description.differences(describe(**settings).description)

    images = np.uint8(255 * spots(9)[0][..., 0])
    for name, image in zip([*["train"] * 6, "val", "val", "test"], images, strict=True):
        (tmp_path / name).mkdir(exist_ok=True)
        Image.fromarray(image).save(tmp_path / name / f"{image.sum()}.png")
    stored = describe(data=tmp_path)
    assert differences(stored, data=tmp_path) == []
    next((tmp_path / "test").iterdir()).rename(tmp_path / "val" / "new.png")
    assert differences(stored, data=tmp_path) == ["the validation images are others than they were"]

    np.save(tmp_path / "y.npy", stored.operator.forward(spots(9)[0]))
    for name, level in {"dark": 0.01, "moved": 0.01, "other": 0.02}.items():
        np.save(tmp_path / name, np.full(16, level))
    y = {"measurements": tmp_path / "y.npy"}
    stored = describe(offset=tmp_path / "dark.npy", **y)
    assert differences(stored, offset=tmp_path / "moved.npy", **y) == []
    assert "--offset" in differences(stored, offset=tmp_path / "other.npy", **y)[0]


def test_a_folder_of_other_files_is_refused(whole, tmp_path):
    (tmp_path / "thesis.tex").write_text("draft")
    with pytest.raises(InputError, match="not a run or an empty folder"):
        csgan_tf.train(tmp_path, **whole.settings)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]
