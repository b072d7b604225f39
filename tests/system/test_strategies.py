"""Training on two logical CPUs, and on two worker processes."""

import json
import pickle
import shutil
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest

import csgan_tf
from csgan_tf import InputError
from csgan_tf.archives import read_arrays
from csgan_tf.workflows.training.data import TrainingData
from tests.system import replicas
from tests.system.support import ROOT, STEPS, Child, checkpoint, for_method

both = pytest.mark.parametrize("method", replicas.METHODS)


class Outcome(NamedTuple):
    folder: object
    reports: list  # one for each process

    @classmethod
    def read(cls, folder):
        return cls(folder, [pickle.loads(p.read_bytes()) for p in sorted(folder.glob("*.report"))])

    def seen(self, method, step, name):
        seen = {key: value for report in self.reports for key, value in report["seen"].items()}
        return [seen[method, step, replica][name] for replica in range(2)]


def private_network():
    """The start of a command that has loopback alone. Workers listen on every interface."""
    for options in ("-n", "-rn") if shutil.which("unshare") else ():
        prefix = ["unshare", options, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        if subprocess.run([*prefix, "true"], capture_output=True).returncode == 0:
            return prefix
    pytest.skip("Workers need a private network: `unshare -n` and `ip` do not work here.")


@pytest.fixture(scope="module")
def mirrored(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mirrored")
    status, output = Child(folder / "log", replicas.mirrored, folder, tiny).wait()
    assert status == 0, output
    return Outcome.read(folder)


@pytest.fixture(scope="module")
def workers(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("workers")
    program = [sys.executable, "-m", replicas.__name__, folder, json.dumps(tiny)]
    subprocess.run([*private_network(), *program], cwd=ROOT, check=True)
    return Outcome.read(folder)


@pytest.fixture(params=["mirrored", "workers"])
def outcome(request):
    return request.getfixturevalue(request.param)


@both
def test_the_replicas_share_out_each_batch(outcome, method, tiny):
    batches = TrainingData.open(for_method(method, tiny)).batches(0, (0, 1))
    for step, batch in enumerate(batches.take(STEPS)):
        first, second = outcome.seen(method, step, "images")
        assert len(first) == len(second)
        np.testing.assert_array_equal(np.concatenate([first, second]), batch["images"])


@both
def test_each_replica_has_its_own_noise(outcome, method):
    noise = [outcome.seen(method, step, "noise") for step in range(STEPS)]
    assert len(np.unique(noise)) == np.size(noise)


@both
def test_the_run_loads_on_one_device(outcome, method, trained):
    run_dir = outcome.folder / method
    assert csgan_tf.load(run_dir).config == trained(method).run.config
    ours, single = (read_arrays(checkpoint(path)) for path in (run_dir, trained(method).path))
    assert ours.keys() == single.keys()
    assert ours["optimizer_main.iteration"] == STEPS


@both
def test_workers_learn_what_mirrored_devices_do(mirrored, workers, method):
    """The workers' GAN was also stopped and resumed on the way."""
    ours, theirs = (read_arrays(checkpoint(each.folder / method)) for each in (workers, mirrored))
    assert ours.keys() == theirs.keys()
    for key in ours:
        # The two strategies round the error map's gradient differently, in its last bit.
        np.testing.assert_allclose(
            ours[key], theirs[key], 0, 1e-6 * ("error_map" in key), err_msg=key
        )


def test_only_the_chief_writes(workers):
    chief, other = workers.reports
    assert chief["writes"]
    assert other["writes"] == []
    assert len(list(workers.folder.glob("unrolled/tensorboard/events.*"))) == 1


def test_a_signal_to_one_worker_stops_both_at_one_step(workers):
    chief, other = workers.reports
    assert "Saved at step" in chief["stop"]
    assert other["stop"] == chief["stop"]


def test_workers_that_start_differently_are_refused(workers):
    assert all("same --run_dir" in report["refusal"] for report in workers.reports)
    assert not (workers.folder / "unlike" / "run.json").exists()


def test_multi_worker_needs_a_cluster(tiny, tmp_path, monkeypatch):
    monkeypatch.delenv("TF_CONFIG", raising=False)
    with pytest.raises(InputError, match="TF_CONFIG"):
        csgan_tf.train(tmp_path, "multi_worker", **tiny)


def test_an_evaluator_neither_locks_the_run_nor_trains(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", '{"cluster": {}, "task": {"type": "evaluator", "index": 0}}')
    with pytest.raises(InputError, match="the type evaluator"):
        csgan_tf.train(tmp_path / "run", "multi_worker", **tiny)
    assert not (tmp_path / "run").exists()
