"""An operator held as a dense matrix: a user's own, or random patterns."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from csgan_tf import complex_rows
from csgan_tf.errors import InputError
from csgan_tf.sensing.limits import check_matrix_size
from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.solving import times_transposed
from csgan_tf.sensing.whitening import whiten_matrix

# Directions this far under the rms gain hold only noise, and so many measure it to a sixth.
_WEAK_GAIN, _LEAST_WEAK = 0.01, 18


class MatrixOperator(Operator):
    """y = A x for a real or complex matrix [m, H·W·C], at the scale it is given in.

    The keyword-only arguments are the factors S, S⁻¹Uᵀ and Vᵀ of a saved operator.
    """

    orthonormal = True

    def __init__(
        self,
        matrix: np.ndarray,
        image_shape: Sequence[int],
        name: str = "matrix",
        *,
        singular_values: np.ndarray | None = None,
        whitener: np.ndarray | None = None,
        basis: np.ndarray | None = None,
    ) -> None:
        self.is_complex = bool(np.iscomplexobj(matrix))
        check_matrix_shape(matrix, image_shape)
        check_matrix_size((1 + self.is_complex) * len(matrix), matrix.shape[1])
        rows = checked_entries(complex_rows.as_real(matrix, axis=0) if self.is_complex else matrix)
        if singular_values is None or whitener is None or basis is None:
            precise = rows.astype(np.float64)
            singular_values, whitener = whiten_matrix(precise)
            basis = whitener @ precise
        super().__init__(name, image_shape, len(rows))
        self.gains = np.asarray(singular_values, np.float64)
        self._matrix = tf.constant(rows)
        self._whitener = tf.constant(whitener, tf.float32)
        self._basis = tf.constant(basis, tf.float32)

    def forward(self, images: tf.Tensor) -> tf.Tensor:
        return self._measure(images, self._matrix)

    def adjoint(self, y: tf.Tensor) -> tf.Tensor:
        return self._combine(y, self._matrix)

    def whiten(self, y: tf.Tensor) -> tf.Tensor:
        return times_transposed(y, self._whitener)

    def project(self, images: tf.Tensor) -> tf.Tensor:
        return self._measure(images, self._basis)

    def backproject(self, w: tf.Tensor) -> tf.Tensor:
        return self._combine(w, self._basis)

    def noise_shown(self, y: tf.Tensor) -> tf.Tensor | None:
        count = np.count_nonzero(self.gains < _WEAK_GAIN * self.noise_unit)
        if count < _LEAST_WEAK:
            return None
        weakest = self.whiten(y)[:, -count:] * (self.gains[-count:] / self.noise_unit).astype("f")
        return self.noise_unit * tf.sqrt(tf.reduce_mean(weakest**2, axis=1))

    def definition(self) -> dict[str, np.ndarray]:
        matrix = self._matrix.numpy()
        return {
            "matrix": complex_rows.as_complex(matrix, axis=0) if self.is_complex else matrix,
            "singular_values": self.gains,
            "whitener": self._whitener.numpy(),
            "basis": self._basis.numpy(),
        }

    def rows(self, indices: np.ndarray) -> np.ndarray:
        return tf.gather(self._matrix, indices).numpy().reshape(-1, *self.image_shape)

    def _measure(self, images: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        return times_transposed(tf.reshape(images, [-1, rows.shape[1]]), rows)

    def _combine(self, weights: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        return tf.reshape(tf.matmul(weights, rows), [-1, *self.image_shape])


def check_matrix_shape(matrix: Any, image_shape: Sequence[int]) -> None:
    size = math.prod(image_shape)
    if matrix.ndim != 2 or matrix.shape[1] != size or not matrix.shape[0]:
        raise InputError(
            f"The matrix has shape {matrix.shape}, but images of shape {tuple(image_shape)} need "
            f"one of [m, {size}]; check --image_shape and the matrix file."
        )
    if matrix.dtype.kind not in "biufc":
        raise InputError(f"The matrix holds {matrix.dtype} values; save it as an array of numbers.")


def checked_entries(values: np.ndarray) -> np.ndarray:
    """The real entries of a matrix in float32."""
    with np.errstate(over="ignore"):
        values = values.astype(np.float32)
    if not np.isfinite(values).all():
        raise InputError(
            "The matrix holds NaN, infinite or overlarge values; "
            "mend those rows or remove them from both the matrix and the measurements."
        )
    if not values.any():
        raise InputError("The matrix is all zeros, so it measures nothing; check the matrix file.")
    return values
