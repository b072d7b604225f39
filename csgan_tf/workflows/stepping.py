"""Running training steps on one device or many, and stopping between them."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator

import tensorflow as tf

from csgan_tf.models.prior import Prior
from csgan_tf.workflows.training_data import TrainingData

# Takes whether this process wants to stop. Gives the losses, and whether any process does.
Step = Callable[[bool], tuple[dict[str, float], bool]]


def make_step(
    strategy: tf.distribute.Strategy, model: Prior, data: TrainingData, start_step: int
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

    def replica_step(batch: dict[str, tf.Tensor], stop: tf.Tensor) -> dict[str, tf.Tensor]:
        return model.train_step(batch) | {"stop": tf.identity(stop)}

    @tf.function(autograph=False)
    def all_replicas(stop: tf.Tensor) -> dict[str, tf.Tensor]:
        logs = strategy.run(tf.autograph.experimental.do_not_convert(replica_step), (next(batches), stop))
        return {name: strategy.reduce("MEAN", logs[name], axis=None) for name in sorted(logs)}

    def step(wants_to_stop: bool) -> tuple[dict[str, float], bool]:
        logs = all_replicas(tf.constant(float(wants_to_stop)))
        losses = {name: float(value) for name, value in logs.items()}
        return losses, losses.pop("stop") > 0

    return step


def is_chief(strategy: tf.distribute.Strategy) -> bool:
    return bool(strategy.extended.should_checkpoint)


@contextlib.contextmanager
def deferred_signals() -> Iterator[threading.Event]:
    """Turns the first Ctrl-C or SIGTERM into an event, so that the loop can save before it stops."""
    requested = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield requested
        return

    def request_stop(*_: object) -> None:
        if requested.is_set():
            raise KeyboardInterrupt
        requested.set()

    previous = {each: signal.signal(each, request_stop) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield requested
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
