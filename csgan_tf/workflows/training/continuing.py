"""`--init_from`: a new run that goes on from the settings and the weights of another."""

import dataclasses
from typing import Any

import numpy as np

from csgan_tf.archives import Arrays, read_arrays
from csgan_tf.config import (
    CONFIGS,
    FROM_PYTHON,
    FROM_SCRATCH,
    OperatorSettings,
    PhotoConfig,
    parse_image_shape,
)
from csgan_tf.errors import InputError
from csgan_tf.models.state import named_variables
from csgan_tf.models.trainer import Trainer
from csgan_tf.runs.directory import Description, RunDirectory
from csgan_tf.runs.migrations import weights_by_name
from csgan_tf.runs.trained import TrainedRun, digests_in
from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.registry import load_operator
from csgan_tf.sensing.selection import first_rows

_DATA = {"data", "validation_data", "measurements", "num_clean", "pixel_range", "max_shift"}
_READING = {"layout", "gain", "offset", "samples_per_pattern"}
_SENSING = {*OperatorSettings.names(), "noise_std"} - {"seed", "image_shape"}
_OF_THE_MACHINE = {"precision", "xla", "validate_every", "init_from"}


def parent_of(init_from: Any) -> RunDirectory | None:
    return None if init_from in (None, FROM_SCRATCH) else RunDirectory(init_from)


def inherited(description: Description, given: dict[str, Any]) -> dict[str, Any]:
    """The parent's settings, less those that only made sense with what is now replaced."""
    parent = description.config
    method = given.get("method", parent.method)
    if method != parent.method:
        if not (isinstance(parent, PhotoConfig) and issubclass(CONFIGS[method], PhotoConfig)):
            raise InputError(
                f"--init_from is a {parent.method} run, whose weights do not fit "
                f"--method={method}. Leave --method out."
            )
        return {"rounds": parent.rounds}
    dropped = set(_OF_THE_MACHINE)
    if given.keys() & {"data", "measurements"}:
        # Whether there was a classifier went by the labels, unless it was asked for.
        dropped |= _DATA | ({"classifier"} - set(description.given))
        is_same_instrument = "measurements" in given and "operator" not in given
        dropped |= set() if is_same_instrument else _READING
    if "operator" in given:
        dropped |= _SENSING | {"early_stop_share", "patterns_for"}
    elif given.keys() & (_SENSING - {"noise_std"}):
        dropped.add("num_measurements")
    kept = {name: each for name, each in dataclasses.asdict(parent).items() if name not in dropped}
    if lost := [name for name in kept.keys() - given.keys() if kept[name] == FROM_PYTHON]:
        raise InputError(f"--init_from was given its {min(lost)} from Python. Give it again.")
    return kept


def parents_operator(parent: RunDirectory, operator: Operator) -> Operator | None:
    """The parent's own copy, if it is the same operator. Weights belong to its whitening."""
    try:
        stored = load_operator(parent.operator_file, lambda _: operator)
    except InputError:  # The parent had another function.
        return None
    return stored if stored.equals(operator) else None


def parents_patterns(parent: RunDirectory, given: dict[str, Any]) -> Operator | None:
    """Learned patterns may be in use, so they are kept unless what is asked needs others."""
    config: Any = parent.description().config
    if not config.learns_patterns or "operator" in given:
        return None
    count = given.get("num_measurements", config.num_measurements)
    shape = parse_image_shape(given.get("image_shape", config.image_shape))
    is_same_task = given.get("patterns_for", config.patterns_for) == config.patterns_for
    if count > config.num_measurements or shape != config.image_shape or not is_same_task:
        return None
    return first_rows(load_operator(parent.operator_file), count)


def take_weights(model: Trainer, parent: RunDirectory, description: Description) -> None:
    if not parent.best_file.exists():
        raise InputError(f"--init_from={parent.path} has no weights yet. Train it first.")
    names = list(named_variables(model.networks()))
    weights = weights_by_name(read_arrays(parent.best_file), names)
    ours, theirs = description.fingerprints, parent.description().fingerprints
    same_data = all(ours.get(name) == theirs.get(name) for name in ("data", "measurements"))
    model.start_from(weights, same_data and parents_operator(parent, model.operator) is not None)


def heritage(parent: RunDirectory, model: Trainer) -> Arrays:
    """What the parent's weights bring along: its training images, and whether they show them."""
    try:
        reveals = TrainedRun(parent.path, model.operator).reveals_pictures()
    except InputError:  # The parent had another function, so assume the worst.
        reveals = model.can_generate
    return {"inherited": digests_in(parent), "reveals_pictures": np.array(reveals)}
