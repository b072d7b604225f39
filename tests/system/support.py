"""Tiny runs, and the means to compare and disturb them. Child processes import this too."""

import contextlib
import dataclasses
import functools
import multiprocessing
import os
import shutil
import sys
from pathlib import Path
from unittest import mock

import numpy as np

import csgan_tf
from csgan_tf.archives import read_arrays
from csgan_tf.config import CONFIGS
from csgan_tf.runs.directory import RunDirectory

ROOT = Path(__file__).parents[2]
TIMEOUT = 900
STEPS, HALFWAY = 4, 2
TINY = {
    "steps": STEPS,
    "validate_every": HALFWAY,
    "batch_size": 8,
    "num_measurements": 16,
    "latent_dim": 4,
    "width": 4,
    "stages": 1,
    "inner_steps": 1,
    "rounds": 1,
    "cg_steps": 2,
    "restarts": 2,
    "search_steps": 5,
    "refinement": "variances",
    "precision": "float32",
    "xla": "off",
}
# Tracing is the cost of these tests, so most runs of the default method go without these parts.
BARE = {"stages": 0, "inner_steps": 0, "classifier": False}
BARE |= {"error_map": False, "stranger_share": 0.0}


def for_method(method, settings):
    return CONFIGS[method].own(settings | {"method": method})


def spots(count, side=8, seed=0):
    """Images [count, side, side, 1] of one soft spot each, labelled by the half that holds it."""
    centres = np.random.default_rng(seed).uniform(1, side - 2, (count, 2, 1, 1))
    distances = np.square(np.indices((side, side)) - centres).sum(axis=1)
    labels = (centres[:, 0, 0, 0] > side / 2).astype(int)
    return np.exp(-distances / side).astype(np.float32)[..., None], labels


@dataclasses.dataclass
class Trained:
    """A finished run, and a copy of its folder as it stood halfway."""

    folder: Path
    settings: dict

    def __post_init__(self):
        self.path, self._halfway = self.folder / "run", self.folder / "halfway"
        with after_checkpoint(HALFWAY, lambda: shutil.copytree(self.path, self._halfway)):
            self.result = csgan_tf.train(self.path, **self.settings)
        # So short a run loses to its rivals, but these tests are about its own networks.
        RunDirectory(self.path).rivals_file.unlink()

    @functools.cached_property
    def run(self):
        operator = self.settings.get("operator")
        return csgan_tf.load(self.path, operator if callable(operator) else None)

    @functools.cached_property
    def export(self):
        return self.run.export(self.folder / "export")

    @functools.cached_property
    def y(self):
        return self.run.measure(spots(1000, self.run.operator.image_shape[0], seed=1)[0])

    def interrupted(self, parent):
        return shutil.copytree(self._halfway, parent / "run")

    def finished(self, parent):
        return shutil.copytree(self.path, parent / "run")


@contextlib.contextmanager
def after_checkpoint(step, action):
    save = RunDirectory.save_checkpoint

    def save_then_act(directory, saved_step, arrays):
        save(directory, saved_step, arrays)
        if saved_step == step:
            action()

    with mock.patch.object(RunDirectory, "save_checkpoint", save_then_act):
        yield


def checkpoint(run_dir, step=STEPS):
    return run_dir / "checkpoints" / f"step-{step:09d}.npz"


def saved_steps(run_dir):
    return sorted(int(path.stem[5:]) for path in run_dir.glob("checkpoints/step-*.npz"))


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(folder): path.read_bytes() for path in files}


def assert_same_weights(run_dir, other):
    """Bit for bit: the last weights with their optimizers, and the best."""
    for name in (checkpoint(Path()), "best.npz"):
        ours, theirs = read_arrays(run_dir / name), read_arrays(other / name)
        assert ours.keys() == theirs.keys()
        assert [key for key in ours if ours[key].tobytes() != theirs[key].tobytes()] == []


def train_flags(run_dir, settings):
    return [f"--{name}={value}" for name, value in {"run_dir": run_dir, **settings}.items()]


class Child:
    """Calls a function in a new process, forked from one that has only imported TensorFlow."""

    def __init__(self, log, function, *arguments):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["csgan_tf.workflows.training.loop"])
        self._log = log
        self._process = context.Process(target=_logged, args=(log, function, *arguments))
        self._process.start()

    def wait(self):
        """The exit status and all that the process printed."""
        try:
            self._process.join(TIMEOUT)
        finally:
            self._process.kill()
        return self._process.exitcode, self._log.read_text()


def _logged(log, function, *arguments):
    with log.open("w") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    function(*arguments)
