"""Every method and every class of operator through training, resuming, loading and export."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from scipy import sparse

import csgan_tf
from csgan_tf import config
from csgan_tf.archives import read_arrays
from csgan_tf.models.registry import MODELS
from csgan_tf.models.state import named_variables
from csgan_tf.models.trainer import Trainer
from csgan_tf.sensing.registry import OPERATORS
from csgan_tf.sensing.sparse import SparseOperator
from tests.system.support import BARE, HALFWAY, TIMEOUT, assert_same_weights, checkpoint, spots


def column_sums(images):
    return tf.cumsum(tf.reduce_sum(images, axis=[1, 3]), axis=1)


BATCH_SIZES = (1, 7, 1000)
# A blur has as many measurements as pixels, and G learns only from four pictures for each.
MANY = {"data": "sample", "image_shape": "8,8,1"}
# What some operators need in place of a number of measurements.
OPTIONS = {
    "convolution": {"psf": ((0.1, 0.2, 0.0), (0.1, 0.5, 0.1))} | MANY,
    "radon": {"num_angles": 3},
}
USERS_OWN = {
    "mask": {"operator": "fourier", "mask": ((0, 1, 0, 1, 1, 1, 0, 0),) * 8},
    "indices": {"operator": "hadamard", "indices": (0, 32, 4, 9, 36, 63)},
    "function": {"operator": column_sums},
}
BY_OPTIONS = {name: {"operator": name} | each for name, each in OPTIONS.items()} | USERS_OWN
# Training, storing and exporting differ only by an operator's class, so one of each is enough.
SAME_CLASS = {"gaussian", "binary", "binary01", "binary_pairs"}
SAME_CLASS |= {"hadamard", "hadamard_natural", "hadamard_cake"}
LEARNED = {"operator": "learned", "refinement": "covariance"}
# Defaults that the other cases have too few measurements to get.
OF_MANY_ROWS = {"leak": 0.1, "overlooked_noise_weight": 0.05}
CASES = {
    **{method: (method, {}) for method in MODELS},
    "pretraining": ("pretraining", {"image_shape": "8,8,1", "blocks": False, "batch_size": 2}),
    **{
        name: ("unrolled", BARE | {"operator": name})
        for name in OPERATORS
        if name not in SAME_CLASS
    },
    **{
        name: ("unrolled", BARE | each | {"num_measurements": None})
        for name, each in BY_OPTIONS.items()
    },
    "sparse": (
        "unrolled",
        BARE | {"operator": SparseOperator.of(sparse.eye(16, 64, 20), (8, 8, 1))},
    ),
    "learned": ("unrolled", LEARNED | OF_MANY_ROWS),
    "blocks": (
        "unrolled",
        {"blocks": True, "image_shape": "4,4,1", "num_measurements": 6, "refinement": "covariance"},
    ),
}
every_case = pytest.mark.parametrize("name", CASES)
# These differ from `photo`, `csgan` and `vae` only in how they learn.
EXPORTED = [name for name in CASES if name not in ("pretraining", "dcgan", "csvae")]


@pytest.fixture(scope="module")
def case(trained):
    return lambda name: trained(CASES[name][0], **CASES[name][1])


def batches_for(trained):
    return [trained.y[:size] for size in BATCH_SIZES]


def block_grids(run):
    """Two pictures of 2x3 blocks, and one of a single block."""
    y = run.measure(spots(2, side=12)[0][:, :8])
    return [y, y[:1, :1, :1]]


@pytest.fixture(scope="module")
def served(case, tmp_path_factory):
    """What each export gives in one process that can import neither csgan_tf nor Keras."""
    requests = {
        name: (str(case(name).export), {"serving_default": batches_for(case(name))})
        for name in EXPORTED
    }
    requests["blocks"][1]["picture"] = block_grids(case("blocks").run)
    folder = tmp_path_factory.mktemp("served")
    files = folder / "requests", folder / "answers"
    files[0].write_bytes(pickle.dumps(requests))
    program = Path(__file__).with_name("consumer.py")
    subprocess.run([sys.executable, "-I", program, *files], check=True, timeout=TIMEOUT)
    return pickle.loads(files[1].read_bytes())


def test_no_prior_is_missing_from_the_registry():
    def descendants(kind):
        return {each for child in kind.__subclasses__() for each in (child, *descendants(child))}

    ours = {kind for kind in descendants(Trainer) if kind.__module__.startswith("csgan_tf.")}
    assert {kind for kind in ours if kind.learn is not Trainer.learn} == set(MODELS.values())
    assert set(MODELS) == set(config.METHODS)


@every_case
def test_training_moves_the_weights(case, name):
    path = case(name).path
    before, after = read_arrays(checkpoint(path, HALFWAY)), read_arrays(checkpoint(path))
    drawing = [key for key in after if key.startswith(("generator.", "decoder.", "photo."))]
    # Kernels decay, and batch norm's statistics move, even with no gradient.
    biases = [key for key in drawing if key.endswith(".bias")]
    assert any(not np.array_equal(before[key], after[key]) for key in biases)


@pytest.mark.parametrize("name", [*MODELS, "learned", "blocks", "function", "sparse", "mask"])
def test_an_interrupted_run_resumes_to_the_same_weights(case, name, tmp_path):
    whole = case(name)
    run_dir = whole.interrupted(tmp_path)
    assert csgan_tf.train(run_dir, **whole.settings) == whole.result
    assert_same_weights(run_dir, whole.path)


@every_case
def test_a_loaded_run_holds_the_best_weights(case, name):
    best = read_arrays(case(name).path / "best.npz")
    variables = named_variables(case(name).run.model.networks())
    assert variables.keys() == best.keys() - {"step"}
    for key, variable in variables.items():
        np.testing.assert_array_equal(variable.numpy(), best[key])


@pytest.mark.parametrize("name", EXPORTED)
def test_the_export_matches_the_library_without_it(case, served, name):
    for y, answer in zip(batches_for(case(name)), served[name]["serving_default"], strict=True):
        settings = case(name).run.config
        own = {"latents"} if "latent" in case(name).run.recoveries else {"std"}
        own |= {"std"} if getattr(settings, "error_map", False) else set()
        assert answer.keys() == {"images", *own, "misfit", "valid", "residual", "noise_std"}
        expected = case(name).run.reconstruct(y, check=False)
        assert np.ptp(expected) > 0
        np.testing.assert_allclose(answer["images"], expected, rtol=0, atol=1e-4, strict=True)


def test_the_picture_signature_matches_the_library(case, served):
    run = case("blocks").run
    for y, answer in zip(block_grids(run), served["blocks"]["picture"], strict=True):
        count, rows, columns, _ = y.shape
        assert answer["images"].shape == (count, 4 * rows, 4 * columns, 1)
        assert answer["valid"].shape == (count, rows, columns)
        expected = run.reconstruct(y, check=False)
        np.testing.assert_allclose(answer["images"], expected, rtol=0, atol=1e-4)


def test_a_run_stores_no_code_and_knows_its_function_again(case):
    path = case("function").path
    with pytest.raises(csgan_tf.InputError, match="Give the function again"):
        csgan_tf.load(path)
    with pytest.raises(csgan_tf.InputError, match="not the function"):
        csgan_tf.load(path, operator=lambda images: 2 * column_sums(images))
