"""A user's sensing matrix, from a matrix or a stack of patterns in a file."""

import math
from typing import Any

import numpy as np

from csgan_tf.chunks import CHUNK_VALUES
from csgan_tf.config import LAYOUTS
from csgan_tf.data.arrays.stored import StoredArray
from csgan_tf.data.images.pixels import Shape
from csgan_tf.data.reading import check_choice, notice, shape_text
from csgan_tf.errors import InputError
from csgan_tf.sensing.limits import check_matrix_size


def as_matrix(
    array: StoredArray,
    image_shape: Shape | None,
    pixel_order: str = "auto",
    layout: str = "auto",
    is_matlab: bool = False,
) -> tuple[Any, Shape]:
    """A as `[m, n]`, float64 or complex128, for images flattened row by row; and their shape.

    A sparse matrix stays one, unless it is so small that its SVD costs nothing.

    `layout` says whether patterns lie along the file's first axis (`rows`) or its last (`columns`).
    `pixel_order` F undoes MATLAB's flattening. A stack of patterns is not flat, and ignores it.
    """
    check_choice("--matrix_layout", layout, LAYOUTS)
    check_choice("--pixel_order", pixel_order, ("auto", "C", "F"))
    label, shape = array.label, array.shape
    sparse = array.sparse if array.size > CHUNK_VALUES else None
    if sparse is None:
        check_matrix_size(math.prod(shape[:1]), math.prod(shape[1:]))
    # Each reading is the shape of one pattern, if patterns lie along that axis.
    readings = {"rows": shape[1:], "columns": shape[:-1]} if len(shape) > 1 else {"one": shape}
    layout = "rows" if array.is_stack else layout
    if layout != "auto" and len(shape) > 1:
        readings = {layout: readings[layout]}
    if image_shape is None:
        image_shape = _infer_shape(label, shape, readings)
    height, width, channels = image_shape
    image_shape, pixels = (height, width, channels), height * width * channels
    forms = [(pixels,), image_shape] + [(height, width)] * (channels == 1)
    fitting = [name for name, pattern in readings.items() if pattern in forms]
    if not fitting and shape in forms:
        fitting, readings = ["one"], {"one": shape}
    if not fitting:
        raise InputError(
            f"{label} has shape {shape_text(shape)}, but a {shape_text(image_shape)} image needs "
            f"patterns of {pixels} values. Set --image_shape to the size that the matrix measures"
            f"{'' if layout == 'auto' else ', or change --matrix_layout'}."
        )
    if len(fitting) > 1 and len(shape) > 2 and is_matlab:
        raise InputError(
            f"{label} is {shape_text(shape)}, so its patterns may lie along either end. "
            "Pass --matrix_layout=columns for [H, W, m], or rows for [m, H, W]."
        )
    is_flat = len(readings[fitting[0]]) == 1
    if is_flat and is_matlab and pixel_order == "auto" and pixels > max(image_shape):
        raise InputError(
            f"{label} is a flat matrix in a MATLAB file, so its pixels may run either way. Pass "
            "--pixel_order=F if it multiplies MATLAB's x(:), or --pixel_order=C for NumPy's ravel."
        )
    values: Any = array.values if sparse is None else sparse
    if fitting[0] == "columns":
        notice(f"{label} is {shape_text(shape)}, so patterns are read along its last axis.")
        values = np.moveaxis(values, -1, 0) if sparse is None else values.T
    values = values.reshape(-1, pixels) if sparse is None else values.tocsr()
    if pixel_order == "F" and is_flat:
        values = values[:, np.arange(pixels).reshape(image_shape, order="F").ravel()]
    if sparse is not None:
        return values, image_shape
    if np.iscomplexobj(values) and values.imag.any():
        return np.ascontiguousarray(values, np.complex128), image_shape
    return np.ascontiguousarray(values.real, np.float64), image_shape


def _infer_shape(label: str, shape: tuple[int, ...], readings: dict[str, tuple[int, ...]]) -> Shape:
    """The image shape, where only one reading of the file is natural."""
    patterns = list(dict.fromkeys(readings.values()))
    found: list[tuple[int, ...]] = []
    if len(shape) in (1, 2):
        sides = [math.isqrt(size) for (size,) in patterns]
        squares = [side for side, (size,) in zip(sides, patterns, strict=True) if side**2 == size]
        squares = [side for side in squares if side > 1]
        # Pixels outnumber measurements, but a tall file that also fits by rows may have m > n.
        longest = max(patterns)[0]
        if squares and squares[0] ** 2 == longest:
            found = [(squares[0], squares[0], 1)]
    elif len(shape) == 3:
        found = [(*size, 1) for size in patterns if len(patterns) == 1 or size[0] == size[1]]
    elif len(shape) == 4:
        found = [size for size in patterns if len(patterns) == 1 or size[2] in (1, 3)]
    if len(found) != 1:
        raise InputError(
            f"{label} has shape {shape_text(shape)}, which leaves the image size in doubt. "
            "Give it, as in --image_shape=32,32,1."
        )
    height, width, channels = found[0]
    notice(
        f"{label} is taken to measure {shape_text(found[0])} images. --image_shape sets another."
    )
    return height, width, channels
