"""The built-in operators by name, and operators as files."""

import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from csgan_tf import atomic
from csgan_tf.errors import InputError
from csgan_tf.sensing import fourier, hadamard, inpainting, random_patterns, superresolution
from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.request import Request

OPERATORS: dict[str, Callable[[Request], Operator]] = {
    "gaussian": random_patterns.gaussian,
    "binary": random_patterns.binary,
    "binary01": random_patterns.binary01,
    "binary_pairs": random_patterns.binary_pairs,
    "superresolution": superresolution.superresolution,
    "inpainting": inpainting.inpainting,
    "hadamard": hadamard.sequency,
    "hadamard_natural": hadamard.natural,
    "hadamard_cake": hadamard.cake_cutting,
    "hadamard_pairs": hadamard.pairs,
    "fourier": fourier.fourier,
}


def create_operator(
    name: str,
    image_shape: Sequence[int],
    num_measurements: int | None,
    seed: int,
    scale_factor: int = 2,
) -> Operator:
    """Builds a registered operator. A `num_measurements` of None takes about an eighth of n."""
    if name not in OPERATORS:
        raise InputError(
            f"There is no operator {name!r}; give a matrix file or one of {', '.join(OPERATORS)}."
        )
    if len(image_shape) != 3 or min(image_shape) < 1:
        raise InputError(
            f"{tuple(image_shape)} is not an image shape; write --image_shape like 28,28,1."
        )
    if num_measurements is not None and num_measurements < 1:
        raise InputError(f"--num_measurements is {num_measurements}; give 1 or more.")
    height, width, channels = (int(side) for side in image_shape)
    request = Request(name, (height, width, channels), num_measurements, seed, scale_factor)
    return OPERATORS[name](request)


def save_operator(operator: Operator, path: str | Path) -> None:
    """Writes the operator itself, with its whitening basis, as an .npz of plain arrays."""
    arrays: dict[str, Any] = {
        "kind": type(operator).__name__,
        "name": operator.name,
        "image_shape": operator.image_shape,
        **operator.definition(),
        **operator.factors(),
    }
    with atomic.staged(path) as temporary, temporary.open("wb") as file:
        np.savez(file, **arrays)


def load_operator(path: str | Path) -> Operator:
    """Reads what `save_operator` wrote. Nothing in the file is executed."""
    try:
        with Path(path).open("rb") as file, np.load(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        kind = Operator.classes[str(arrays.pop("kind"))]
        return kind.from_arrays(str(arrays.pop("name")), arrays.pop("image_shape").tolist(), arrays)
    except (OSError, EOFError, zipfile.BadZipFile, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is missing, damaged or not an operator that this version saved; "
            "restore it from a copy of the run."
        ) from error
