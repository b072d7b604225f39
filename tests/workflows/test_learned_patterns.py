import json
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import csgan_tf
from csgan_tf.config import Config
from csgan_tf.data.images.sources import DataSpec, open_split
from csgan_tf.recovery.linear import LinearEstimate, LinearRecovery
from csgan_tf.sensing.first_rows import FirstRows
from csgan_tf.sensing.selection import first_rows
from csgan_tf.workflows.sampling import sample_images
from csgan_tf.workflows.training import patterns
from csgan_tf.workflows.training.data import TrainingData
from csgan_tf.workflows.training.patterns import learn_patterns

SHAPE = 14, 14, 1
FLAGS = {"data": "sample", "image_shape": "14,14,1", "num_measurements": 12}
RUN = FLAGS | {"operator": "learned_binary", "steps": 150, "stages": 1, "classifier": False}


@pytest.fixture(scope="module")
def train_split():
    return open_split(DataSpec("sample", image_shape=SHAPE), "train")


@pytest.fixture(scope="module")
def learned_dir(tmp_path_factory):
    path = tmp_path_factory.mktemp("learned") / "run"
    csgan_tf.train(path, **RUN)
    return path


def linear_error(operator, train_split, digits):
    linear = LinearEstimate(operator)
    linear.adapt([tf.constant(train_split.read(np.arange(3000)))])
    recovery = LinearRecovery(linear)
    recovery.floor_level = 1e-6
    return np.square(recovery.recover(operator, operator.forward(digits)).images - digits).mean()


def test_learned_rows_have_a_gaussian_rows_light_and_come_by_worth(train_split, digits):
    learned = learn_patterns(Config.create(**FLAGS, operator="learned", steps=100), train_split)
    rows = learned.patterns(0, 12).reshape(12, -1)
    np.testing.assert_allclose(rows @ rows.T, 196 * np.eye(12), atol=0.05)
    random, last = (csgan_tf.create_operator("gaussian", SHAPE, 12), type(learned)(rows[8:], SHAPE))
    errors = [
        linear_error(each, train_split, digits)
        for each in (learned, random, first_rows(learned, 4), last)
    ]
    assert errors[0] < 0.75 * errors[1] and errors[2] < errors[3]


@pytest.mark.parametrize("operator", ["learned", "learned_binary"])
def test_learning_moves_the_patterns_from_their_start(train_split, monkeypatch, operator):
    monkeypatch.setattr(patterns, "_IMAGES", 1000)
    start, learned = (
        learn_patterns(Config.create(**FLAGS, operator=operator, steps=steps), train_split)
        for steps in (1, 100)
    )
    assert np.mean(abs(learned.patterns(0, 12) - start.patterns(0, 12)) > 0.1) > 0.05


def test_patterns_for_the_class_separate_the_classes_better(train_split, test_split, digits):
    from sklearn.neighbors import KNeighborsClassifier

    def accuracy(goal):
        flags = FLAGS | {"num_measurements": 3, "operator": "learned", "patterns_for": goal}
        operator = learn_patterns(Config.create(**flags, steps=200), train_split)
        y = operator.forward(train_split.read(np.arange(4000))).numpy()
        neighbours = KNeighborsClassifier(15).fit(y, train_split.labels[:4000])
        return neighbours.score(operator.forward(digits).numpy(), test_split.labels[:200])

    assert accuracy("class") > accuracy("picture") + 0.08


def test_patterns_for_photographs_are_the_blend_that_the_prior_recovers_best(monkeypatch):
    monkeypatch.setattr(patterns, "_TRIED_VALUES", 2**13)
    monkeypatch.setattr(patterns, "_IMAGES", 1000)
    scored, real_trial = [], patterns.trial

    def trial(operator, *arguments):
        def error(prior):
            scored.append((real_trial(operator, *arguments)(prior), operator))
            return scored[-1][0]

        return error

    monkeypatch.setattr(patterns, "trial", trial)
    photos = str(Path(__file__).parents[2] / "docs" / "example")
    flags = {"data": photos, "validation_data": photos, "blocks": True, "image_shape": (8, 8, 1)}
    data = TrainingData.open(flags | {"operator": "learned", "num_measurements": 12})
    learned, images, config = data.operator, data.images, data.config
    assert len({error for error, _ in scored}) == 4 and learned is min(scored)[1]
    sample = sample_images(images, config, 1000)
    for _, each in scored:
        rows = each.patterns(0, 12).reshape(12, -1)
        np.testing.assert_allclose(rows @ rows.T, 64 * np.eye(12), atol=0.01)
        assert (np.diff(each.forward(sample).numpy().var(axis=0)) < 1e-4).all()


@pytest.mark.parametrize(("rows", "stages", "batch"), [(16, 3, 96), (17, 12, 32)])
def test_a_matrix_of_few_rows_trains_fewer_stages_on_more_examples(rows, stages, batch):
    matrix = np.random.default_rng(0).normal(size=(rows, 196))
    config = TrainingData.open({"data": "sample", "image_shape": SHAPE, "operator": matrix}).config
    assert (config.stages, config.batch_size) == (stages, batch)


def test_binary_patterns_are_stored_and_work_as_a_matrix_file(
    command, learned_dir, digits, tmp_path
):
    command("patterns", run_dir=learned_dir, output=tmp_path / "A.npy")
    patterns, run = np.load(tmp_path / "A.npy"), csgan_tf.load(learned_dir)
    assert patterns.shape == (12, *SHAPE) and set(np.unique(patterns)) == {0, 1}
    y = digits.reshape(200, -1) @ patterns.reshape(12, -1).T
    images = run.with_operator(tmp_path / "A.npy").reconstruct(y)
    assert np.square(images - digits).mean() < 0.5 * digits.var(axis=0).mean()


def test_a_run_keeps_its_patterns_when_its_command_is_repeated(learned_dir, monkeypatch):
    monkeypatch.setattr("csgan_tf.workflows.training.data.learn_patterns", pytest.fail)
    assert csgan_tf.train(learned_dir, **RUN)["best_step"]
    with pytest.raises(csgan_tf.InputError, match="--operator is learned_binary there"):
        csgan_tf.train(learned_dir, **RUN | {"operator": "learned"})


def test_error_falls_with_each_further_part_of_one_acquisition(command, learned_dir, tmp_path):
    command(
        "evaluate", run_dir=learned_dir, num_measurements="8,3,12", num_images=200, output=tmp_path
    )
    scores = json.loads((tmp_path / "metrics.json").read_text())["by_num_measurements"]
    errors = [each["reconstruction"]["refined"]["mse"] for each in scores]
    assert [each["num_measurements"] for each in scores] == [3, 8, 12]
    assert errors[0] > errors[1] > errors[2]
    assert (tmp_path / "error_by_measurements.png").exists()


def test_training_on_rows_cut_short_lowers_their_error(learned_dir, digits, tmp_path):
    run = csgan_tf.load(learned_dir)
    matrix = run.operator.patterns(0, 12)
    csgan_tf.train(tmp_path, **RUN | {"operator": matrix, "early_stop_share": 0})
    y = run.measure(digits)[:, :3]
    trained, untrained = (
        np.square(each.with_first_rows(3).reconstruct(y, "refined", check=False) - digits).mean()
        for each in (run, csgan_tf.load(tmp_path))
    )
    assert trained < 0.97 * untrained


def test_a_sweep_into_a_file_is_refused_before_any_scoring(refusal, learned_dir, tmp_path):
    (output := tmp_path / "scores").touch()
    flags = {"run_dir": learned_dir, "num_measurements": "3,8", "output": output}
    assert "is a file" in refusal("evaluate", **flags)


def test_first_rows_see_nothing_of_the_later_readings():
    whole = csgan_tf.create_operator("binary01", SHAPE, 12)
    cut, images = (
        FirstRows(whole, tf.constant([3, 12])),
        tf.random.stateless_uniform([2, *SHAPE], [0, 0]),
    )
    y = whole.forward(images).numpy()
    y[0, 3:] = 1e3
    np.testing.assert_allclose(cut.whiten(y), cut.project(images), atol=1e-3)
    w = tf.random.stateless_normal([2, 12], [0, 1])
    for forward, adjoint in (cut.forward, cut.adjoint), (cut.project, cut.backproject):
        assert np.vdot(forward(images), w) == pytest.approx(np.vdot(images, adjoint(w)), rel=1e-3)


@pytest.mark.parametrize(
    ("name", "flags", "cause"),
    [
        ("train", FLAGS | {"patterns_for": "class"}, "--operator=learned"),
        ("train", FLAGS | {"operator": "learned", "num_clean": 0}, "clean images"),
        ("export", {"operator": "learned", "image_shape": "8,8,1"}, "made by train"),
    ],
)
def test_what_cannot_be_learned_is_refused(refusal, tmp_path, name, flags, cause):
    folder = {"run_dir" if name == "train" else "export_dir": tmp_path / "out"}
    assert cause in refusal(name, **flags, **folder)
