"""The operator that a user names: a built-in one, a matrix, a saved operator or code."""

import logging
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from csgan_tf.config import OPERATOR_FILES, OperatorSettings, parse_image_shape
from csgan_tf.data.arrays.files import is_matlab, open_array, read_array, split_spec
from csgan_tf.data.arrays.matrices import as_matrix
from csgan_tf.data.arrays.stored import SparseArray, StoredArray
from csgan_tf.data.decoding import IMAGE_SUFFIXES
from csgan_tf.errors import InputError
from csgan_tf.sensing.function import FunctionOperator, check_linear
from csgan_tf.sensing.limits import check_image_size
from csgan_tf.sensing.matrix import MatrixOperator
from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.registry import (
    OPERATORS,
    OPTIONS,
    check_options,
    create_operator,
    load_operator,
)
from csgan_tf.sensing.selection import check_row_count, first_rows
from csgan_tf.sensing.sparse import SparseOperator

logger = logging.getLogger(__name__)


def open_operator(settings: OperatorSettings) -> Operator:
    """With any but a built-in operator, `num_measurements` keeps the first rows."""
    source, shape = settings.operator, settings.image_shape
    if settings.learns_patterns:
        raise InputError(
            f"--operator={source} is made by train. Give that run as --run_dir, or the file that "
            "csgan-patterns writes of it as --operator."
        )
    if is_built_in(source):
        return _built_in(settings)
    check_options("", vars(settings))
    if shape is not None:
        check_image_size(shape)
    if isinstance(source, Operator):
        operator = source
        if type(source) not in Operator.classes.values():
            check_linear(source)
    elif callable(source):
        if shape is None:
            raise InputError("An operator function needs image_shape, as in (28, 28, 1).")
        operator = FunctionOperator(source, shape)
    elif _is_saved_operator(source):
        operator = load_operator(source)
    else:
        return _matrix(settings)
    if shape not in (None, operator.image_shape):
        raise InputError(
            f"The operator is for images of {operator.image_shape}, not {shape}. "
            "Give an operator for that shape, or mend --image_shape."
        )
    return first_rows(operator, settings.num_measurements or operator.num_samples)


def is_built_in(source: Any) -> bool:
    return isinstance(source, str) and source in OPERATORS


def needs_image_shape(settings: OperatorSettings) -> bool:
    """Whether neither the settings nor the operator's own files give the shape."""
    source = settings.operator
    is_function = callable(source) and not isinstance(source, Operator)
    is_open = is_function or (is_built_in(source) and settings.mask is None)
    return is_open and settings.image_shape is None


def _built_in(settings: OperatorSettings) -> Operator:
    options = {name: getattr(settings, name) for name in (*OPTIONS, "origin", "image_origin")}
    options["pixel_order"] = "F" if settings.pixel_order == "F" else "C"
    check_options(settings.operator, options)
    options |= {
        name: as_array(options[name]) for name in OPERATOR_FILES if options.get(name) is not None
    }
    if str(settings.psf).lower().endswith(IMAGE_SUFFIXES) and options["psf"].sum(axis=(0, 1)).all():
        logger.info("A picture has no scale of its own, so the PSF is scaled to sum to 1.")
        options["psf"] = options["psf"] / options["psf"].sum(axis=(0, 1))
    shape = settings.image_shape
    if shape is None and settings.mask is not None:
        shape = parse_image_shape(np.atleast_2d(options["mask"]).shape[:2])
        if 1 in shape[:2]:
            raise InputError("--mask lists only lines. Repeat it to the size of the picture.")
    if shape is None:
        raise InputError(f"--operator={settings.operator} needs --image_shape, as in 28,28,1.")
    sizes = settings.num_measurements, settings.seed, settings.scale_factor
    return create_operator(settings.operator, shape, *sizes, **options)


def as_array(source: Any) -> np.ndarray:
    return read_array(str(source)) if isinstance(source, str | os.PathLike) else np.asarray(source)


def _is_saved_operator(source: Any) -> bool:
    if not isinstance(source, str | os.PathLike) or not zipfile.is_zipfile(source):
        return False
    with zipfile.ZipFile(source) as archive:
        return {"kind.npy", "image_shape.npy"} <= set(archive.namelist())


def _in_memory(matrix: Any) -> StoredArray:
    if hasattr(matrix, "tocsr"):
        return SparseArray("The matrix", matrix.shape, lambda: matrix)
    return StoredArray.of("The matrix", np.asarray(matrix))


def _matrix(settings: OperatorSettings) -> Operator:
    source = settings.operator
    is_file = isinstance(source, str | os.PathLike)
    if is_file and not Path(split_spec(str(source))[0]).exists():
        raise InputError(
            f"--operator={source} is not a file. Check the path, or use one of "
            f"{', '.join(OPERATORS)}."
        )
    array = open_array(str(source)) if is_file else _in_memory(source)
    layout = settings.pixel_order, settings.matrix_layout, is_file and is_matlab(str(source))
    matrix, shape = as_matrix(array, settings.image_shape, *layout)
    check_image_size(shape)
    check_row_count(settings.num_measurements or 1, matrix.shape[0])
    kind = MatrixOperator if isinstance(matrix, np.ndarray) else SparseOperator.of
    return kind(matrix[: settings.num_measurements], shape)
