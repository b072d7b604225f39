"""The settings that only the data can decide, and what cannot be trained at all."""

import dataclasses
import math
from pathlib import Path
from typing import Any

import numpy as np

from csgan_tf import runtime
from csgan_tf.config import (
    FILE_SETTINGS,
    FROM_PYTHON,
    FROM_SCRATCH,
    Config,
    GanConfig,
    LatentConfig,
    PhotoConfig,
    UnrolledConfig,
    VaeConfig,
    number_or_text,
)
from csgan_tf.data.arrays.files import split_spec
from csgan_tf.data.arrays.measurements import Rows
from csgan_tf.data.images.sources import ImageSet
from csgan_tf.errors import InputError
from csgan_tf.instrument.operators import is_built_in
from csgan_tf.models.augmentation import usual_shift
from csgan_tf.models.registry import MODELS
from csgan_tf.models.shipped import count_rounds, shipped_weights
from csgan_tf.models.vae import suits_bernoulli
from csgan_tf.paths import expanded
from csgan_tf.sensing.first_rows import can_stop_early
from csgan_tf.sensing.operator import Operator
from csgan_tf.workflows.published import identify
from csgan_tf.workflows.sampling import sample_images
from csgan_tf.workflows.training.continuing import parent_of

# Past this many passes over the images, they are shifted at random to hold off overfitting.
_EPOCHS_WITHOUT_SHIFTS = 12
# On a CPU, narrower correctors lose to casts what they gain from bfloat16 products.
_WIDE_LAYER = 48
# Digits, clothes and scans have half or more of their pixels at black; photographs a few percent.
_CERTAIN_SHARE, _NEARLY_BLACK = 0.25, 0.02
_SURVEYED_IMAGES = 500
# At this size the encoder's weights, or the photograph prior's activations, take up to 8 GB.
_MAX_TRAINED_VALUES = 2**20


def leaves_method_open(settings: dict[str, Any], config: Config) -> bool:
    """Whether nothing that was asked for needs a generator, so that the data may decide."""
    is_plain = settings.keys() <= set(Config.names()) - {"method", "init_from"}
    return is_plain and not config.learns_from_measurements


def facts(config: Config, images: ImageSet | None) -> dict[str, Any]:
    """What the data says about the settings on which the presets depend."""
    if isinstance(config, UnrolledConfig) and config.refinement == "auto":
        is_sparse = images is None or _has_certain_pixels(images, config)
        return {"refinement": "variances" if is_sparse else "covariance"}
    if isinstance(config, GanConfig) and (config.preset, config.paper_data) == ("paper", "auto"):
        return {"paper_data": (identify(config.data) if config.data else None) or "mnist"}
    return {}


def resolved(
    config: Config, operator: Operator, images: ImageSet | None, rows: Rows | None
) -> Config:
    """With nothing left to `auto`."""
    is_photo = isinstance(config, PhotoConfig)
    choices = runtime.device_choices(
        is_photo or (isinstance(config, UnrolledConfig) and config.width >= _WIDE_LAYER)
    )
    choices |= {"pixel_order": "C"} | ({} if operator.compiles and not is_photo else {"xla": "off"})
    values: dict[str, Any] = {
        name: value for name, value in choices.items() if getattr(config, name) == "auto"
    }
    values["validate_every"] = config.validate_every or max(1, -(-config.steps // 10))
    if isinstance(config, PhotoConfig):
        values["rounds"] = config.rounds or count_rounds(shipped_weights())
    if parent := parent_of(config.init_from):
        values["init_from"] = str(parent.path.absolute())
    if isinstance(config, LatentConfig):
        labelled = images is not None and images.labels is not None and not config.blocks
        values["classifier"] = config.classifier and labelled
    if isinstance(config, UnrolledConfig):
        values["refinement"] = config.refinement_under(operator.rank, operator.image_shape)
        if config.blocks or not can_stop_early(operator):
            values["early_stop_share"] = 0.0
        if config.max_shift is None:
            values["max_shift"] = _needed_shift(config, operator, images, rows)
    if isinstance(config, VaeConfig) and config.decoder == "auto":
        is_binary = images is None or suits_bernoulli(
            sample_images(images, config, _SURVEYED_IMAGES)
        )
        values["decoder"] = "bernoulli" if is_binary else "gaussian"
    # Absolute, so that `evaluate` finds the data from any working directory.
    for name in FILE_SETTINGS:
        spec = getattr(config, name)
        is_named = spec in (None, "sample") or (
            name == "operator" and (is_built_in(spec) or config.learns_patterns)
        )
        if not is_named and split_spec(spec)[0].exists():
            values[name] = str(Path(expanded(spec)).absolute())
    if isinstance(number_or_text(config.offset), str):
        values["offset"] = str(Path(expanded(config.offset)).absolute())
    return dataclasses.replace(config, **values)


def check_size(image_shape: tuple[int, int, int]) -> None:
    if math.prod(image_shape) > _MAX_TRAINED_VALUES:
        raise InputError(
            f"Images of {image_shape} are past the {_MAX_TRAINED_VALUES:,} values that can be "
            "trained on whole. Resize with --image_shape, add --blocks, or recover with no run."
        )


def check_sources(config: Config) -> None:
    if config.data is None and config.measurements is None:
        raise InputError(
            "There is nothing to train on. Give --data (try sample) or --measurements."
        )
    if FROM_PYTHON in (config.data, config.validation_data, config.measurements):
        raise InputError("train reads its data from files. Save the array, and give its path.")
    if config.num_clean is not None and (config.measurements or config.data is None):
        raise InputError(
            "--num_clean measures --data itself. Give it --data and no --measurements."
        )
    if config.measurements is None and (config.gain != 1 or number_or_text(config.offset)):
        raise InputError("--gain and --offset describe --measurements. Give them to reconstruct.")
    if config.patterns_for != "picture" and not config.learns_patterns:
        raise InputError("--patterns_for needs --operator=learned or learned_binary.")
    if config.init_from == FROM_SCRATCH and not isinstance(config, PhotoConfig):
        raise InputError(
            f"--method={config.method} starts from scratch by itself. Drop --init_from."
        )
    if config.xla == "on" and isinstance(config, PhotoConfig):
        raise InputError(f"--method={config.method} does not train under XLA. Leave --xla out.")
    if config.blocks and config.learns_from_measurements:
        raise InputError("--blocks trains on clean pictures. Drop --measurements and --num_clean.")
    if config.measurements and not MODELS[config.method].learns_from_measurements:
        raise InputError(
            f"--method={config.method} cannot learn from --measurements; use unrolled or csgan."
        )


def check_learnable(
    config: Config,
    operator: Operator,
    images: ImageSet | None,
    rows: Rows | None,
    validation_images: ImageSet | None,
) -> None:
    if images is None and rows is None:
        raise InputError(f"--method={config.method} needs clean images. Raise --num_clean.")
    if images is None and config.method == "unrolled" and not operator.shifts_reveal_null_space:
        raise InputError(
            f"--operator={config.operator} misses the same frequencies of an image however that is "
            "shifted, so measurements alone cannot reveal them. Add some clean images with --data."
        )
    if getattr(config, "contrastive_weight", 0) and (images is None or images.labels is None):
        raise InputError("--contrastive_weight needs labels. Give --data with class sub-folders.")
    if validation_images is None and operator.num_measurements < 2:
        raise InputError("One measurement leaves none to withhold. Give --validation_data.")


def _has_certain_pixels(images: ImageSet, config: Config) -> bool:
    sample = sample_images(images, config, _SURVEYED_IMAGES)
    return bool(np.mean(np.minimum(sample, 1 - sample) < _NEARLY_BLACK) > _CERTAIN_SHARE)


def _needed_shift(
    config: UnrolledConfig, operator: Operator, images: ImageSet | None, rows: Rows | None
) -> int:
    if config.blocks:  # Patches are cut at random places already.
        return 0
    epochs = config.steps * config.batch_size / len(images) if images else 0
    if rows is not None or epochs > _EPOCHS_WITHOUT_SHIFTS:
        return usual_shift(operator.image_shape)
    # A covariance has more entries than any set has images, and shifted copies help to fit it.
    return int(config.refinement == "covariance")
