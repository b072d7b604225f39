"""Training on two replicas, with a record of what each saw. As a program, it is a whole cluster."""

import json
import multiprocessing.connection
import os
import pickle
import signal
import sys
from pathlib import Path
from unittest import mock

import tensorflow as tf

from csgan_tf import InputError, runtime
from csgan_tf.models.registry import MODELS
from csgan_tf.workflows.training.loop import train
from tests.system.support import TIMEOUT, for_method

METHODS = ("unrolled", "csgan")
# These ports are free, because the cluster has a network of its own.
WORKERS = ["127.0.0.1:20001", "127.0.0.1:20002"]


def train_watched(folder, strategy, settings, method, seen, stopper=None):
    """Fills `seen[method, step, replica]`. The (step, replica) `stopper` gets a SIGTERM."""
    learn = MODELS[method].learn

    def note(step, replica, images, noise):
        seen[method, int(step), int(replica)] = {"images": images.copy(), "noise": noise.copy()}
        if (step, replica) == stopper:
            os.kill(os.getpid(), signal.SIGTERM)

    def watched(model, batch, draws):
        replica = tf.distribute.get_replica_context().replica_id_in_sync_group
        step = tf.identity(model.optimizer.iterations)
        tf.numpy_function(note, [step, replica, batch["images"], draws.normal(4)], [])
        return learn(model, batch, draws)

    with mock.patch.object(MODELS[method], "learn", watched):
        train(folder / method, strategy, **for_method(method, settings))


def mirrored(folder, settings):
    tf.config.set_visible_devices([], "GPU")
    [cpu] = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    seen = {}
    for method in METHODS:
        train_watched(folder, "mirrored", settings, method, seen)
    (folder / "0.report").write_bytes(pickle.dumps({"seen": seen}))


def worker(folder, settings, index):
    task = {"type": "worker", "index": index}
    os.environ["TF_CONFIG"] = json.dumps({"cluster": {"worker": WORKERS}, "task": task})
    tf.config.set_visible_devices([], "GPU")
    strategy = runtime.create_strategy("multi_worker")
    report = {"seen": {}, "writes": []}

    def note_write(event, arguments):
        opens_to_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        changes = opens_to_write or event in ("os.mkdir", "os.rename", "os.remove")
        if changes and str(arguments[0]).startswith(str(folder)):
            report["writes"].append(str(arguments[0]))

    sys.addaudithook(note_write)
    train_watched(folder, strategy, settings, "unrolled", report["seen"])
    try:
        train_watched(folder, strategy, settings, "csgan", report["seen"], stopper=(0, 1))
    except KeyboardInterrupt as stop:
        report["stop"] = str(stop)
    wait_for_all(strategy)
    train_watched(folder, strategy, settings, "csgan", report["seen"])
    try:
        train(folder / "unlike", strategy, **for_method("vae", settings), seed=index)
    except InputError as error:
        report["refusal"] = str(error)
    wait_for_all(strategy)
    content = pickle.dumps(report)
    (folder / f"{index}.report").write_bytes(content)


def wait_for_all(strategy):
    strategy.reduce("SUM", strategy.run(lambda: tf.constant(1.0)), axis=None)


def cluster(folder, settings):
    # Forking is safe until TensorFlow runs its first operation, and saves importing it twice.
    context = multiprocessing.get_context("fork")
    workers = [context.Process(target=worker, args=(folder, settings, i)) for i in range(2)]
    for process in workers:
        process.start()
    try:
        running = {process.sentinel for process in workers}
        # A worker that fails would leave the other waiting for it.
        while running and not any(process.exitcode for process in workers):
            ended = multiprocessing.connection.wait(running, TIMEOUT)
            running = running - set(ended) if ended else set()
            for process in workers:
                process.join(None if process.sentinel in ended else 0)
    finally:
        for process in workers:
            process.kill()
    return int(any(process.exitcode != 0 for process in workers))


if __name__ == "__main__":
    sys.exit(cluster(Path(sys.argv[1]), json.loads(sys.argv[2])))
