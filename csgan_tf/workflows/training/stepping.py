"""Running training steps on one device or many, and stopping between them."""

import contextlib
import hashlib
import signal
import threading
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import tensorflow as tf

from csgan_tf.errors import InputError
from csgan_tf.models.trainer import Trainer
from csgan_tf.workflows.training.data import TrainingData

# Takes whether this process wants to stop. Gives the losses, and whether any process does.
Step = Callable[[bool], tuple[dict[str, float], bool]]


def make_step(
    strategy: tf.distribute.Strategy, model: Trainer, data: TrainingData, start_step: int
) -> Step:
    def worker_batches(context: tf.distribute.InputContext) -> tf.data.Dataset:
        # A worker hands consecutive batches to its replicas, so their streams take turns.
        replicas = context.num_replicas_in_sync
        local = replicas // context.num_input_pipelines
        first = context.input_pipeline_id * local
        streams = [data.batches(start_step, (first + index, replicas)) for index in range(local)]
        if local == 1:
            return streams[0]
        return tf.data.Dataset.choose_from_datasets(streams, tf.data.Dataset.range(local).repeat())

    batches = iter(strategy.distribute_datasets_from_function(worker_batches))

    @tf.autograph.experimental.do_not_convert
    def replica_step(batch: dict[str, tf.Tensor], stop: tf.Tensor) -> dict[str, tf.Tensor]:
        logs = model.train_step(batch)
        if strategy.num_replicas_in_sync > 1:
            _average_moving_statistics(model)
        return logs | {"stop": tf.identity(stop)}

    @tf.function(autograph=False)
    def all_replicas(stop: tf.Tensor) -> dict[str, tf.Tensor]:
        logs = strategy.run(replica_step, (next(batches), stop))
        return {name: strategy.reduce("MEAN", logs[name], axis=None) for name in sorted(logs)}

    def step(wants_to_stop: bool) -> tuple[dict[str, float], bool]:
        logs = all_replicas(tf.constant(float(wants_to_stop)))
        losses = {name: float(value) for name, value in logs.items()}
        return losses, losses.pop("stop") > 0

    return step


def _average_moving_statistics(model: Trainer) -> None:
    """Keras lets the replicas' batch-norm statistics drift apart, and a checkpoint holds one."""
    variables = [each.value for each in model.weights if each.name.startswith("moving_")]
    if variables:
        values = [tf.identity(variable) for variable in variables]
        means = tf.distribute.get_replica_context().all_reduce("MEAN", values)
        for variable, mean in zip(variables, means, strict=True):
            variable.assign(mean)


def check_workers_agree(strategy: tf.distribute.Strategy, start: Iterable[np.ndarray]) -> None:
    """Workers share only gradients, so any difference at the start would spoil the run unseen."""
    if not isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy):
        return
    digest = hashlib.sha256()
    for array in start:
        digest.update(array.tobytes())
    ours = tf.constant([list(digest.digest())], tf.float32)
    each = strategy.experimental_distribute_values_from_function(lambda _: tf.identity(ours))
    if np.any(strategy.gather(each, axis=0) != ours):
        raise InputError(
            "The workers do not start alike. Give each the same flags and data, the same "
            "--run_dir on a shared disk, and the same processor and packages."
        )


def is_chief(strategy: tf.distribute.Strategy) -> bool:
    return bool(strategy.extended.should_checkpoint)


@contextlib.contextmanager
def deferred_signals() -> Iterator[threading.Event]:
    """Turns Ctrl-C or SIGTERM into an event, so that the loop can save before it stops."""
    requested = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield requested
        return

    def request_stop(number: int, _: object) -> None:
        # A second Ctrl-C means "now". A second SIGTERM does not: `timeout`, for one, sends two.
        if requested.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        requested.set()

    previous = {each: signal.signal(each, request_stop) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield requested
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
