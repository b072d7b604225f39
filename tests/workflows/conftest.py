import importlib

import numpy as np
import pytest

import csgan_tf
from csgan_tf.data.images.sources import DataSpec, open_split

SMALL = {"data": "sample", "image_shape": "14,14,1", "num_measurements": 40}


@pytest.fixture(scope="session")
def command():
    """Runs a command in this process, with flags from keywords."""

    def run(name, *words, **flags):
        arguments = [*words, *(f"--{flag}={value}" for flag, value in flags.items())]
        importlib.import_module(f"csgan_tf.cli.{name}").main(arguments)

    return run


@pytest.fixture
def refusal(command, capsys):
    """Runs a command that must fail in one line, and returns that line."""

    def run(name, *words, **flags):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            command(name, *words, **flags)
        errors = [line for line in capsys.readouterr().err.splitlines() if "error" in line.lower()]
        assert stop.value.code and len(errors) == 1
        return errors[0]

    return run


@pytest.fixture(scope="session")
def train_flags():
    return SMALL | {"steps": 600, "stages": 2}


@pytest.fixture(scope="session")
def run_dir(command, train_flags, tmp_path_factory):
    path = tmp_path_factory.mktemp("digits") / "run"
    command("train", run_dir=path, **train_flags)
    return path


@pytest.fixture(scope="session")
def run(run_dir):
    return csgan_tf.load(run_dir)


@pytest.fixture(scope="session")
def test_split():
    return open_split(DataSpec("sample", image_shape=(14, 14, 1)), "test")


@pytest.fixture(scope="session")
def digits(test_split):
    return test_split.read(np.arange(200))


@pytest.fixture(scope="session")
def y(run, digits):
    return run.measure(digits)


@pytest.fixture
def y_file(y, tmp_path):
    np.save(tmp_path / "y.npy", y)
    return tmp_path / "y.npy"
