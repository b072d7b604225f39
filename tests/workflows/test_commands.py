import csv
import dataclasses
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import csgan_tf
from csgan_tf import progress, runtime
from csgan_tf.runs.untrained import BaselineRun
from csgan_tf.workflows.evaluation.simulation import Scene, Simulation

BIN = Path(__file__).parents[2] / "bin"
COMMANDS = "train measure reconstruct evaluate classify export patterns reproduce"


def test_measured_test_digits_come_back(command, run_dir, digits, tmp_path):
    command("measure", run_dir=run_dir, num_images=200, output=tmp_path / "y.csv")
    command(
        "reconstruct", run_dir=run_dir, measurements=tmp_path / "y.csv", output=tmp_path / "x.npy"
    )
    assert np.mean((np.load(tmp_path / "x.npy") - digits) ** 2) < 0.1 * digits.var(axis=0).mean()


def test_every_output_format_holds_the_same_images(command, run, run_dir, y, y_file, tmp_path):
    for name in ("x.npz", "x.mat", "pictures"):
        command("reconstruct", run_dir=run_dir, measurements=y_file, output=tmp_path / name)
    expected = run.recover(y)
    for saved in (np.load(tmp_path / "x.npz"), scipy.io.loadmat(tmp_path / "x.mat")):
        np.testing.assert_allclose(saved["images"], expected["images"], atol=1e-5)
        np.testing.assert_allclose(saved["latents"], expected["latents"], atol=1e-4)
    picture = np.asarray(Image.open(tmp_path / "pictures" / "00007.png")) / 255
    np.testing.assert_allclose(picture, expected["images"][7, ..., 0], atol=1 / 255)


def test_evaluate_scores_g_and_the_refined_result_beside_baselines(
    command, run, run_dir, digits, y, tmp_path, capsys
):
    command(
        "evaluate",
        run_dir=run_dir,
        num_images=200,
        baselines="linear,smashed_filter",
        output=tmp_path,
    )
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    errors = {name: row["mse"] for name, row in metrics["reconstruction"].items()}
    assert errors["refined"] == pytest.approx(np.mean((run.reconstruct(y) - digits) ** 2), rel=1e-3)
    assert errors["refined"] < min(errors["linear"], errors["latent"])
    assert min(metrics["accuracy"].values()) > 0.8
    assert "G(z)" in capsys.readouterr().out
    assert all(Image.open(tmp_path / name).width for name in ("reconstructions.png", "latents.png"))


def test_evaluate_takes_every_class_of_data_that_is_sorted_by_class(command, tmp_path):
    labels = np.repeat([0, 1], 20)
    images = np.random.default_rng(0).random((40, 8, 8)) * labels[:, None, None]
    np.savez(tmp_path / "sorted.npz", images=images, labels=labels)
    flags = {"operator": "inpainting", "baseline": "inverse", "data": tmp_path / "sorted.npz"}

    def error(count):
        command("evaluate", **flags, num_images=count, output=tmp_path / str(count))
        metrics = json.loads((tmp_path / str(count) / "metrics.json").read_text())
        return metrics["reconstruction"]["inverse"]["mse"]

    assert error(10) == pytest.approx(error(40), rel=0.2)


def test_baselines_learn_on_the_range_that_is_scored(command, digits, tmp_path):
    np.save(tmp_path / "counts.npy", np.uint16(4095 * digits))
    flags = {"data": tmp_path / "counts.npy", "pixel_range": "0,4095", "split": "test"}
    flags |= {"operator": "gaussian", "baseline": "inverse", "baselines": "linear"}
    command("evaluate", **flags, output=tmp_path)
    scores = json.loads((tmp_path / "metrics.json").read_text())["reconstruction"]
    assert scores["linear"]["mse"] < scores["inverse"]["mse"] / 2


def test_validation_images_of_other_data_are_not_the_runs_own(run, digits, tmp_path):
    np.save(tmp_path / "other.npy", digits)
    np.save(tmp_path / "own.npy", digits[:77])
    config = dataclasses.replace(run.config, validation_data=str(tmp_path / "own.npy"))
    given = BaselineRun("inverse", run.operator, config)
    assert len(Simulation(given, Scene(split="validation")).images) == 77
    assert len(Simulation(given, Scene(str(tmp_path / "other.npy"), "validation")).images) < 30


def test_a_tilde_is_the_home_folder_and_long_work_shows_a_bar(
    command, tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(progress, "_PATIENCE", 0)
    command("patterns", operator="gaussian", image_shape="4,4", output="~/A.npy")
    assert list(tmp_path.rglob("A.npy")) == [tmp_path / "home" / "A.npy"]
    assert "Making patterns:" in capsys.readouterr().err


def test_a_tilde_is_the_home_folder_in_python_too(run_dir, tmp_path, monkeypatch):
    shutil.copytree(run_dir, tmp_path / "home" / "run")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    run = csgan_tf.load("~/run")
    csgan_tf.evaluate(run, output="~/scores", num_images=4)
    csgan_tf.save_operator(run.operator, "~/A.npz")
    csgan_tf.pretrained("gaussian", (8, 8)).export("~/export")
    written = {each.name for each in (tmp_path / "home").iterdir()}
    assert written == {"run", "scores", "A.npz", "export"} and not (tmp_path / "~").exists()


def test_one_slow_picture_under_tv_shows_a_bar(command, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_PATIENCE", 0)
    operator = csgan_tf.create_operator("hadamard", (16, 16, 1))
    np.save(tmp_path / "y.npy", operator.forward(np.full((1, 16, 16, 1), 0.5, "f")))
    flags = {"operator": "hadamard", "image_shape": "16,16", "baseline": "tv"}
    command("reconstruct", **flags, measurements=tmp_path / "y.npy", output=tmp_path / "x.npy")
    assert "0/20" in capsys.readouterr().err


def test_new_scores_leave_no_picture_of_the_old(command, tmp_path):
    flags = {"operator": "gaussian", "baseline": "inverse", "data": "sample", "num_images": 4}
    for counts, picture in ("50", "reconstructions.png"), ("20,50", "error_by_measurements.png"):
        command("evaluate", "--overwrite", **flags, num_measurements=counts, output=tmp_path)
        assert [path.name for path in tmp_path.glob("*.png")] == [picture]


def test_a_seed_that_the_run_would_overrule_is_refused(refusal, run_dir, y_file, tmp_path):
    files = {"measurements": y_file, "output": tmp_path / "x.npy"}
    assert "--operator_seed" in refusal("reconstruct", run_dir=run_dir, operator_seed=3, **files)


def test_the_processor_is_suited_to_a_run_but_not_to_lone_pictures(
    command, run_dir, y, tmp_path, monkeypatch
):
    widths, y_file = [], tmp_path / "y.npy"
    np.save(y_file, y[:2])
    monkeypatch.setattr(runtime, "favour_batches", widths.append)
    command("reconstruct", run_dir=run_dir, measurements=y_file, output=tmp_path / "run.npy")
    flags = {"operator": "gaussian", "image_shape": "14,14", "num_measurements": 40}
    flags |= {"measurements": y_file, "output": tmp_path / "none.npy"}
    command("reconstruct", "--nocheck", preset="fast", **flags)
    assert widths == [32]


def test_evaluate_never_scores_training_images_as_test_images(refusal, run, run_dir, tmp_path):
    with np.load(Path(__file__).parents[2] / "csgan_tf/data/sample.npz") as sample:
        np.save(tmp_path / "renamed.npy", sample["images"][:50])
        np.save(tmp_path / "mixed.npy", sample["images"][np.r_[:50, -30:0]])
    scene = Scene(str(tmp_path / "mixed.npy"), "all")
    assert len(Simulation(run, scene, for_scores=True).images) == 30
    line = refusal("evaluate", run_dir=run_dir, data=tmp_path / "renamed.npy", split="all")
    assert "trained on all of these" in line


def test_a_runs_pixel_range_is_never_dropped_unasked(command, refusal, tmp_path):
    images, run_dir = np.random.default_rng(0).integers(4096, size=(60, 6, 6)), tmp_path / "run"
    for name in ("own", "other"):
        np.save(tmp_path / f"{name}.npy", images.astype(np.uint16))
    tiny = {"steps": 1, "stages": 0, "inner_steps": 0, "pixel_range": "0,4095"}
    command("train", run_dir=run_dir, data=tmp_path / "own.npy", **tiny)
    command("measure", run_dir=run_dir, output=tmp_path / "y.npy")
    command("measure", run_dir=run_dir, data=tmp_path / "own.npy", output=tmp_path / "again.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "again.npy"), np.load(tmp_path / "y.npy"))
    assert "--pixel_range=0,4095" in refusal(
        "evaluate", run_dir=run_dir, data=tmp_path / "other.npy"
    )


def test_classify_writes_labels_then_probabilities(command, run_dir, y_file, test_split, tmp_path):
    command("classify", run_dir=run_dir, measurements=y_file, output=tmp_path / "classes.csv")
    header, *rows = csv.reader((tmp_path / "classes.csv").read_text().splitlines())
    table = np.array(rows, float)
    assert header == ["label", *"0123456789", "valid"]
    assert np.mean(table[:, 0] == test_split.labels[:200]) > 0.8
    np.testing.assert_allclose(table[:, 1:-1].sum(axis=1), 1, atol=1e-4)


def test_patterns_are_the_rows_that_made_y(command, run, run_dir, digits, tmp_path):
    command("patterns", run_dir=run_dir, output=tmp_path / "patterns.npy")
    by_patterns = np.einsum("khwc,nhwc->nk", np.load(tmp_path / "patterns.npy"), digits)
    np.testing.assert_allclose(by_patterns, run.measure(digits, noise_std=0), atol=1e-3)


def test_a_baseline_needs_only_a_matrix_and_y(command, tmp_path):
    picture = np.zeros((12, 12))
    picture[3:9, 2:7] = 0.8
    matrix = np.random.default_rng(0).normal(size=(70, 144))
    np.save(tmp_path / "A.npy", matrix)
    np.savetxt(tmp_path / "y.txt", matrix @ picture.ravel())
    files = {"measurements": tmp_path / "y.txt", "output": tmp_path / "x.npy"}
    command("reconstruct", operator=tmp_path / "A.npy", baseline="tv", **files)
    np.testing.assert_allclose(np.load(tmp_path / "x.npy")[0, ..., 0], picture, atol=0.05)


def test_tensorboard_gets_losses_scores_pictures_and_the_configuration(run_dir):
    tags = set(EventAccumulator(str(run_dir / "tensorboard")).Reload().Tags()["tensors"])
    scalars = {"train/loss", "validation/mse", "validation/psnr"}
    assert scalars | {"reconstructions", "latents", "configuration"} <= tags


def test_a_flag_file_stands_for_its_flags(command, run_dir, train_flags, tmp_path, capsys):
    lines = [f"--{name}={value}\n" for name, value in train_flags.items()]
    (tmp_path / "flags.txt").write_text("".join(lines))
    command("train", run_dir=run_dir, flagfile=tmp_path / "flags.txt")
    assert "already trained" in capsys.readouterr().err


@pytest.mark.parametrize("name", COMMANDS.split())
def test_help_does_not_load_tensorflow(name):
    arguments = [sys.executable, "-X", "importtime", BIN / f"{name}.py", "--help"]
    result = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert f"csgan-{name}" in result.stdout and "tensorflow" not in result.stderr


def test_a_refusal_is_one_line_with_no_log_noise(run_dir, tmp_path):
    np.save(tmp_path / "y.npy", np.zeros((3, 39)))
    flags = [f"--run_dir={run_dir}", "--measurements=y.npy", "--output=x.npy"]
    arguments = [sys.executable, BIN / "reconstruct.py", *flags]
    result = subprocess.run(arguments, capture_output=True, text=True, cwd=tmp_path)
    device, error = result.stderr.splitlines()
    assert result.returncode == 1 and device.startswith("Running on")
    assert "3 x 39" in error.replace("3x39", "3 x 39") and "40 measurements" in error


def test_nan_is_named_and_the_old_output_survives(refusal, run_dir, y, tmp_path):
    spoilt = y.copy()
    spoilt[150, 3] = np.nan
    np.save(tmp_path / "y.npy", spoilt)
    (tmp_path / "x.npy").write_text("precious")
    files = {"measurements": tmp_path / "y.npy", "output": tmp_path / "x.npy"}
    line = refusal("reconstruct", "--overwrite", run_dir=run_dir, **files)
    assert "NaN" in line and "row 150" in line
    assert (tmp_path / "x.npy").read_text() == "precious"


def test_the_input_is_never_the_output(refusal, run_dir, y_file):
    assert "is the input" in refusal(
        "reconstruct", run_dir=run_dir, measurements=y_file, output=y_file
    )


def test_a_different_configuration_leaves_the_run_alone(refusal, run_dir, train_flags):
    def contents():
        return {path: path.read_bytes() for path in run_dir.rglob("*") if path.is_file()}

    before = contents()
    line = refusal("train", run_dir=run_dir, **train_flags | {"num_measurements": 41})
    assert "--num_measurements is 40 there and 41 here" in line
    assert before == contents()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({}, "--data"),
        ({"data": "{empty}"}, "empty"),
        ({"data": "sample", "steps": 0}, "--steps"),
        ({"data": "sample", "image_shape": "28"}, "28,28,1"),
        ({"data": "sample", "operator": "gausian"}, "gaussian"),
        ({"data": "sample", "preset": "paper"}, "--method"),
        ({"data": "sample", "method": "dcgan", "num_clean": 0}, "clean images"),
        ({"data": "sample", "operator": "fourier", "num_clean": 0}, "shifted"),
        ({"data": "sample", "colour": "red"}, "colour"),
    ],
)
def test_bad_training_flags_are_named_and_make_no_run(refusal, tmp_path, flags, cause):
    (tmp_path / "empty").mkdir()
    flags = {name: str(value).format(empty=tmp_path / "empty") for name, value in flags.items()}
    assert cause in refusal("train", run_dir=tmp_path / "run", **flags)
    assert not (tmp_path / "run").exists()


def test_a_missing_run_is_named(refusal, tmp_path):
    assert "no run in" in refusal("evaluate", run_dir=tmp_path / "nowhere")


def test_an_output_never_replaces_a_file_of_the_run(refusal, run_dir):
    assert "is the input" in refusal("measure", run_dir=run_dir, output=run_dir / "best.npz")


def test_a_command_starts_without_the_libraries_it_does_not_use(tmp_path):
    program = """
import sys
from csgan_tf.cli import patterns
patterns.main(["--operator=gaussian", "--image_shape=4,4", "--output=patterns.npy"])
assert not {"matplotlib", "pandas", "sklearn"} & sys.modules.keys()
import matplotlib
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
