"""Some of an operator's rows, as an operator of their own."""

import math
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from csgan_tf import complex_rows
from csgan_tf.chunks import in_chunks
from csgan_tf.errors import InputError
from csgan_tf.sensing.limits import has_dense_estimate
from csgan_tf.sensing.matrix import MatrixOperator
from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.transform import sum_by


class Selection(Operator):
    """Measures everything and keeps some entries. That works for any operator, at any size."""

    def __init__(self, whole: Operator, indices: np.ndarray, is_complex: bool = False) -> None:
        super().__init__(whole.name, whole.image_shape, len(indices))
        self._whole, self._indices = whole, tf.constant(indices, tf.int32)
        self.is_complex, self.compiles = is_complex, whole.compiles

    def kept(self, y: tf.Tensor) -> tf.Tensor:
        """This operator's y, from that of the whole."""
        return tf.gather(y, self._indices, axis=1)

    def forward(self, images: tf.Tensor) -> tf.Tensor:
        return self.kept(self._whole.forward(images))

    def adjoint(self, y: tf.Tensor) -> tf.Tensor:
        return self._whole.adjoint(sum_by(y, self._indices, self._whole.num_measurements))


def select_rows(
    operator: Operator, indices: Sequence[int] | np.ndarray, is_complex: bool = False
) -> Operator:
    """The operator that gives only these entries of y, in this order."""
    indices = np.asarray(indices, np.int64)
    if not indices.size or indices.min() < 0 or indices.max() >= operator.num_measurements:
        raise InputError(
            f"The operator has {operator.num_measurements} rows; choose at least one, "
            f"numbered from 0 to {operator.num_measurements - 1}."
        )
    if (same_form := operator.keeping(indices)) is not None:
        same_form.is_complex = is_complex
        return same_form
    shape = operator.image_shape
    if not isinstance(operator, MatrixOperator) and not has_dense_estimate(len(indices), shape):
        return Selection(operator, indices, is_complex)
    rows = np.concatenate([operator.rows(each) for each in in_chunks(indices, shape)])
    rows = rows.reshape(-1, math.prod(shape))
    matrix = complex_rows.as_complex(rows, axis=0) if is_complex else rows
    return MatrixOperator(matrix, shape, operator.name)


def check_row_count(count: int, available: int) -> None:
    if not 1 <= count <= available:
        raise InputError(
            f"--num_measurements is {count}, but the operator has {available} rows. "
            f"Give 1 to {available}, or leave it out."
        )


def first_rows(operator: Operator, count: int) -> Operator:
    """The operator of the first `count` measurements, each complex if the operator's are."""
    available = operator.num_samples
    check_row_count(count, available)
    if count == available:
        return operator
    if not operator.is_complex:
        return select_rows(operator, np.arange(count))
    kept = complex_rows.first_entries(operator.num_measurements, count)
    return select_rows(operator, kept, is_complex=True)
