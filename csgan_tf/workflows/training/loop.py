"""The one training loop. The same call again resumes it, to the same weights."""

import contextlib
import dataclasses
import logging
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from csgan_tf import progress, runtime
from csgan_tf.archives import read_arrays, write_arrays
from csgan_tf.config import FILE_SETTINGS
from csgan_tf.data.pipelines import plain_errors
from csgan_tf.errors import InputError
from csgan_tf.models.registry import build_model
from csgan_tf.models.state import get_state, named_variables, set_state
from csgan_tf.runs.directory import RunDirectory
from csgan_tf.runs.rivals import Rivals
from csgan_tf.runs.trained import inference_model, restore
from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.registry import load_operator
from csgan_tf.workflows.training import continuing
from csgan_tf.workflows.training.classification import train_latent_classifier
from csgan_tf.workflows.training.data import TrainingData
from csgan_tf.workflows.training.monitoring import Monitor
from csgan_tf.workflows.training.rivals import fitted_linear
from csgan_tf.workflows.training.saving import begin_run, finish_run
from csgan_tf.workflows.training.stepping import (
    check_workers_agree,
    deferred_signals,
    is_chief,
    make_step,
)
from csgan_tf.workflows.training.validation import Validation

logger = logging.getLogger(__name__)
_LOSS_POINTS = 200


def train(
    run_dir: str | Path, strategy: str | tf.distribute.Strategy = "single", **settings: Any
) -> dict[str, Any]:
    """Trains or resumes the run in `run_dir`. `settings` are the fields of `Config`.

    Returns what result.json holds. Raises KeyboardInterrupt, after saving, if asked to stop.
    """
    runtime.prepare_devices()
    if strategy != "single":
        runtime.check_cluster_role()
    if isinstance(strategy, str):
        strategy = runtime.create_strategy(strategy)
    directory = RunDirectory(run_dir)
    directory.check_usable()
    data = _open_data(directory, settings)
    with contextlib.ExitStack() as stack, plain_errors():
        if is_chief(strategy):
            stack.enter_context(directory.locked())
        if directory.exists():
            data = _as_stored(directory, data)
        if result := directory.result():
            logger.info("%s is already trained.", run_dir)
            return result
        try:
            return _Trainer(directory, data, strategy).run()
        except tf.errors.ResourceExhaustedError as error:
            raise InputError(
                f"The disk or the memory is full ({error.message.splitlines()[0]}). Free some, or "
                "lower --batch_size in a new run; the same command resumes this one."
            ) from None


def _open_data(directory: RunDirectory, settings: dict[str, Any]) -> TrainingData:
    given = {name: value for name, value in settings.items() if value is not None}
    parent = continuing.parent_of(given.get("init_from"))
    stored = directory.description() if directory.exists() else None
    if stored is not None and given.get("method") in (None, stored.config.method):
        # What it inherited is in its own description, so the parent need not exist any more.
        earlier = continuing.inherited(stored, given) if parent else {}
        return TrainingData.open(
            settings, earlier | stored.choices(), _own_patterns(directory, given)
        )
    if parent is None:
        return TrainingData.open(settings)
    earlier = continuing.inherited(parent.description(), given)
    data = TrainingData.open(settings, earlier, continuing.parents_patterns(parent, given))
    operator = continuing.parents_operator(parent, data.operator)
    return dataclasses.replace(data, operator=operator or data.operator)


def _own_patterns(directory: RunDirectory, given: dict[str, Any]) -> Operator | None:
    """Those that the run has learned. Other flags are refused before any are learned anew."""
    config = directory.description().config
    if not config.learns_patterns:
        return None
    for name in given.keys() & {"operator", "num_measurements"}:
        if not np.array_equal(given[name], getattr(config, name)):
            raise _other_configuration(directory, f"--{name} is {getattr(config, name)} there")
    return load_operator(directory.operator_file)


def _other_configuration(directory: RunDirectory, difference: str) -> InputError:
    return InputError(
        f"{directory.path} holds a run with a different configuration ({difference}). "
        "Repeat its flags to resume it, or choose a new --run_dir."
    )


def _as_stored(directory: RunDirectory, data: TrainingData) -> TrainingData:
    differences = directory.description().differences(data.description)
    # The weights belong to the stored whitening, which another machine's SVD may not repeat.
    operator = (
        data.operator
        if differences
        else load_operator(directory.operator_file, lambda _: data.operator)
    )
    if not operator.equals(data.operator):
        differences.append("--operator holds something else than it did")
    if differences:
        raise _other_configuration(directory, differences[0])
    return dataclasses.replace(data, operator=operator)


class _Trainer:
    def __init__(
        self, directory: RunDirectory, data: TrainingData, strategy: tf.distribute.Strategy
    ) -> None:
        self.directory, self.data, self.config = directory, data, data.config
        self.is_chief = is_chief(strategy)
        arguments = self.config, data.operator, len(data.description.class_names)
        with strategy.scope():
            self.model = build_model(*arguments)
            self.model.compile()
        self.variables = named_variables(self.model.networks())
        for name, optimizer in self.model.named_optimizers.items():
            self.variables |= optimizer.named_variables(f"optimizer_{name}", self.variables)
        if checkpoint := directory.latest_checkpoint():
            restore(self.variables, checkpoint)
            self.best_error = float(checkpoint["best_error"])
        else:
            self.model.adapt(*data.sample())
            if parent := continuing.parent_of(self.config.init_from):
                continuing.take_weights(self.model, parent, data.description)
            self.best_error = math.inf
        check_workers_agree(strategy, self._starting_point())
        self.step = int(self.model.optimizer.iterations.numpy())
        if self.step:
            logger.info("Resuming from step %d.", self.step)
        self.take_step = make_step(strategy, self.model, data, self.step)
        self.validation = Validation(data, inference_model(*arguments))
        self.rivals, self.rival_errors = Rivals(), dict[str, float]()

    def run(self) -> dict[str, Any]:
        if not self.is_chief:
            self._loop(None)
            return {}
        if not self.directory.exists():
            parent = continuing.parent_of(self.config.init_from)
            seen = continuing.heritage(parent, self.model) if parent else {}
            seen["digests"] = self.data.seen_digests
            begin_run(self.directory, self.data.description, self.data.operator, seen)
        else:  # From here on its files are in the present format, and name where its data now is.
            stored = self.directory.description()
            paths = {name: getattr(self.config, name) for name in (*FILE_SETTINGS, "offset")}
            config = dataclasses.replace(stored.config, **paths)
            self.directory.describe(dataclasses.replace(stored, config=config))
        self._score_rivals()
        monitor = Monitor(self.directory.tensorboard, self.config, self.step)
        with contextlib.closing(monitor):
            if self.step == 0 and self.model.starts_trained:  # So it never ends worse than this.
                self._validate(get_state(self.variables), monitor)
            self._loop(monitor)
            return self._finish(monitor)

    def _score_rivals(self) -> None:
        operator, validation = self.data.operator, self.validation
        linear = fitted_linear(self.data.images, self.config, operator)
        self.rivals = Rivals(linear, validation.images)
        for name, rival in self.rivals.under(operator, self.model.floor_level).items():
            self.rival_errors[name] = validation.error_of(rival)

    def _starting_point(self) -> Iterator[np.ndarray]:
        # Files count by their content, since each machine may keep them elsewhere.
        settings = (
            vars(self.config)
            | dict.fromkeys((*FILE_SETTINGS, "offset", "init_from"))
            | self.data.description.fingerprints
        )
        yield np.array(repr(settings))
        yield from (self.data.operator.definition() or {"": self.data.operator.response()}).values()
        yield from get_state(self.variables).values()

    def _loop(self, monitor: Monitor | None) -> None:
        """Only the chief has a monitor, and only the chief validates and saves."""
        steps, validate_every = self.config.steps, self.config.validate_every or 1
        with deferred_signals() as asked, progress.bar("Training", steps, self.step, "step") as bar:
            while self.step < steps:
                losses, stopping = self.take_step(asked.is_set())
                self._check_finite(list(losses.values()))
                self.step += 1
                bar.update()
                validating = self.step % validate_every == 0 or self.step == steps
                if monitor:
                    monitor.add_losses(losses)
                    if validating or self.step % max(1, steps // _LOSS_POINTS) == 0:
                        monitor.write_losses(self.step)
                    if validating or stopping:
                        state = get_state(self.variables)
                        self._check_finite(list(state.values()))
                        if validating:
                            bar.set_postfix(validation_mse=self._validate(state, monitor))
                        state["best_error"] = np.asarray(self.best_error)
                        self.directory.save_checkpoint(self.step, state)
                if stopping or (asked.is_set() and self.step == steps):
                    raise KeyboardInterrupt(f"Saved at step {self.step}; the same command resumes.")

    def _validate(self, state: dict[str, np.ndarray], monitor: Monitor) -> float:
        networks = named_variables(self.validation.model.networks())
        set_state(networks, state)
        score = self.validation.score()
        self._check_finite([score.error])
        if score.error < self.best_error:
            self.best_error = score.error
            write_arrays(self.directory.best_file, get_state(networks) | {"step": self.step})
        monitor.write_validation(self.validation, score, self.step)
        beside = {f"{name}_mse": error for name, error in self.rival_errors.items()}
        monitor.write_scalars("validation", beside, self.step)
        return score.error

    def _check_finite(self, values: list[Any]) -> None:
        if not all(np.isfinite(value).all() for value in values):
            raise InputError(
                f"The loss turned NaN near step {self.step + 1}; {self.directory.path} keeps the "
                "last good weights. Train in a new --run_dir with a lower --learning_rate."
            )

    def _finish(self, monitor: Monitor) -> dict[str, Any]:
        """Does what needs the final weights."""
        best = read_arrays(self.directory.best_file)
        restore(named_variables(self.validation.model.networks()), best)
        if self.data.description.class_names and self.model.classifier is None:
            classifier = train_latent_classifier(self.data, self.validation.graph, monitor)
            write_arrays(self.directory.classifier_file, classifier.to_arrays())
        validation = self.validation.model, self.validation.graph, self.validation.y
        scores = int(best["step"]), self.best_error, self.rival_errors
        return finish_run(self.directory, *scores, self.rivals, validation)
