"""The built-in operators by name, and operators as files."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from csgan_tf.archives import intact, read_arrays, write_arrays
from csgan_tf.errors import InputError
from csgan_tf.paths import expanded
from csgan_tf.sensing import (
    convolution,
    hadamard,
    inpainting,
    kspace,
    radon,
    random_patterns,
    superresolution,
)
from csgan_tf.sensing.limits import check_image_size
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
    "fourier": kspace.fourier_or_masked,
    "convolution": convolution.convolution,
    "radon": radon.radon,
}
# The operators that take each of a request's further settings.
OPTIONS = {
    "mask": ("fourier",),
    "psf": ("convolution",),
    **dict.fromkeys(("indices", "first_index"), ("hadamard", "hadamard_natural", "hadamard_pairs")),
    **dict.fromkeys(("angles", "num_angles", "num_detectors", "axis_detector"), ("radon",)),
}
# What a saved operator has in place of a class, where the operator was code.
_CODE = "code"


def create_operator(
    name: str,
    image_shape: Sequence[int],
    num_measurements: int | None = None,
    seed: int = 0,
    scale_factor: int = 2,
    **options: Any,
) -> Operator:
    """Builds a registered operator. A `num_measurements` of None takes about an eighth of n.

    `options` are further fields of `Request`, such as `mask` or `psf`.
    """
    if name not in OPERATORS:
        raise InputError(
            f"There is no operator {name!r}; give a matrix file or one of {', '.join(OPERATORS)}."
        )
    if len(image_shape) != 3 or min(image_shape) < 1:
        raise InputError(
            f"{tuple(image_shape)} is not an image shape; write --image_shape like 28,28,1."
        )
    check_image_size(image_shape)
    if unknown := options.keys() - {field.name for field in dataclasses.fields(Request)}:
        raise InputError(f"An operator has no setting {min(unknown)}; see docs/operators.md.")
    check_options(name, options)
    for key, count in {"num_measurements": num_measurements, **options}.items():
        if key.startswith("num_") and count is not None and count < 1:
            raise InputError(f"--{key} is {count}; give 1 or more.")
    height, width, channels = (int(side) for side in image_shape)
    shape = height, width, channels
    return OPERATORS[name](Request(name, shape, num_measurements, seed, scale_factor, **options))


def check_options(name: object, options: dict[str, Any]) -> None:
    for key, takers in OPTIONS.items():
        if options.get(key) is not None and name not in takers:
            raise InputError(f"--{key} belongs to --operator={takers[0]}; give both, or neither.")


def save_operator(operator: Operator, path: str | Path) -> None:
    """Writes the operator itself, with its whitening basis, as an .npz of plain arrays.

    Code is never stored. Of a function, the file holds only enough to know it again.
    """
    kind, arrays = type(operator).__name__, operator.definition()
    if arrays is None or Operator.classes.get(kind) is not type(operator):
        kind, arrays = _CODE, {"response": operator.response()}
    facts = {"kind": kind, "name": operator.name, "image_shape": operator.image_shape}
    write_arrays(expanded(path), facts | arrays)


def load_operator(
    path: str | Path, given: Callable[[tuple[int, int, int]], Operator] | None = None
) -> Operator:
    """Reads what `save_operator` wrote. Nothing in the file is executed.

    Where the operator was code, `given` makes it again from the image shape.
    """
    arrays: dict[str, Any] = read_arrays(path)
    with intact(path):
        kind, name = str(arrays.pop("kind")), str(arrays.pop("name"))
        height, width, channels = arrays.pop("image_shape").tolist()
        if kind != _CODE:
            return Operator.classes[kind](
                name=name, image_shape=(height, width, channels), **arrays
            )
    if given is None:
        raise InputError(
            f"{path} stands for a Python function, and code is never stored. Give the function "
            "again, as in csgan_tf.load(run_dir, operator=function)."
        )
    operator = given((height, width, channels))
    if not operator.responds_with(np.asarray(arrays.get("response"))):
        raise InputError(
            f"This is not the function that {path} was made with. Give that one, and then pass "
            "this one to with_operator."
        )
    return operator
