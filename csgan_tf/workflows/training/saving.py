"""Writing the first and last files of a run, from the training loop or after Keras's `fit`."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from csgan_tf.archives import Arrays, write_arrays, write_json
from csgan_tf.data.pipelines import as_floats
from csgan_tf.errors import InputError
from csgan_tf.models.state import get_state, named_variables, set_state
from csgan_tf.models.trainer import Trainer
from csgan_tf.runs.directory import Description, RunDirectory
from csgan_tf.runs.rivals import Rivals, trial, winner
from csgan_tf.runs.trained import inference_model
from csgan_tf.sensing.noise import simulate
from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.registry import save_operator
from csgan_tf.serving.graph import Graph
from csgan_tf.workflows.training.limits import find_limits


def begin_run(
    directory: RunDirectory, description: Description, operator: Operator, seen: Arrays
) -> None:
    """The order is that which `RunDirectory.check_usable` knows a cut-off beginning by."""
    write_arrays(directory.seen_file, seen)
    save_operator(operator, directory.operator_file)
    directory.describe(description)


def finish_run(
    directory: RunDirectory,
    step: int,
    error: float,
    rival_errors: dict[str, float],
    rivals: Rivals,
    validation: tuple[Trainer, Graph, np.ndarray],
) -> dict[str, Any]:
    """result.json, written last, marks the run as done. `validation` ends with valid rows of y."""
    model, fallback = validation[0], winner(error, rival_errors)
    rival = rivals.under(model.operator, model.floor_level)[fallback] if fallback else None
    write_arrays(directory.rivals_file, rivals.to_arrays(fallback))
    result = {
        "best_step": step,
        "validation_error": error,
        "rival_errors": rival_errors,
        "fallback": fallback,
        **find_limits(*validation, rival),
    }
    write_json(directory.result_file, result)
    return result


def save_run(model: Trainer, run_dir: str | Path, images: np.ndarray) -> None:
    """Writes a finished run that `load`, `export` and `--init_from` take.

    `images` [N, H, W, C] are a few dozen or more that the model was not trained on. They set
    how bright measurements should be, how large a misfit is valid, and whether a rival is better.
    """
    directory, operator = RunDirectory(run_dir), model.operator
    directory.check_usable()
    if directory.exists():
        raise InputError(f"{run_dir} holds a run already. Give a new folder.")
    if np.shape(images)[1:] != operator.image_shape or not len(images):
        raise InputError(f"Images must be an array of N x {operator.image_shape}.")
    config = dataclasses.replace(model.config, image_shape=operator.image_shape)
    copy = inference_model(config, operator, model.num_classes)
    variables = named_variables(copy.networks())
    set_state(variables, get_state(named_variables(model.networks())))
    images = as_floats(images).numpy()
    Trainer.adapt(copy, images)  # Only the brightness: a method's own statistics are trained in.
    y = simulate(operator, images, copy.noise_std, config.seed)
    validation = copy, Graph(copy.reconstructor(), operator, repeatable=False), y
    rivals, error = Rivals(images=images), trial(operator, images, copy.noise_std)
    errors = {name: error(each) for name, each in rivals.under(operator, copy.floor_level).items()}
    step = int(model.optimizer.iterations.numpy()) if model.compiled else 0
    # Nothing counts what `fit` was given, so only `adapt` can vouch that the pictures were many.
    is_scarce = not config.blocks and model.adapted_to < model.pictures_to_hide()
    seen = {"digests": np.zeros(0, np.uint64), "reveals_pictures": np.array(is_scarce)}
    class_names = tuple(str(number) for number in range(model.num_classes))
    with directory.locked():
        begin_run(directory, Description(config, class_names, {}, ()), operator, seen)
        write_arrays(directory.best_file, get_state(variables) | {"step": step})
        finish_run(directory, step, error(copy.reconstructor()), errors, rivals, validation)
