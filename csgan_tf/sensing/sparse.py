"""An operator held as a sparse matrix, which is never made dense."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from csgan_tf.errors import InputError
from csgan_tf.sensing.limits import MAX_MATRIX_ENTRIES
from csgan_tf.sensing.matrix import check_matrix_shape, checked_entries
from csgan_tf.sensing.operator import Operator

# So many pixels stay in the processor's cache while the entries that read them are applied.
_BAND = 2**17


class SparseMap:
    """A sparse matrix and its conjugate transpose, applied to each row of a batch."""

    def __init__(
        self, rows: np.ndarray, columns: np.ndarray, values: np.ndarray, shape: Sequence[int]
    ) -> None:
        # Unlike the dense product, this one takes its entries in any order.
        self._indices = tf.constant(np.stack([rows, columns], axis=1), tf.int32)
        self._values = tf.constant(values, tf.complex64 if np.iscomplexobj(values) else tf.float32)
        self._shape = list(shape)

    def apply(self, batch: tf.Tensor, transposed: bool = False) -> tf.Tensor:
        product = tf.raw_ops.SparseTensorDenseMatMul(
            a_indices=self._indices,
            a_values=self._values,
            a_shape=tf.constant(self._shape, tf.int64),
            b=tf.transpose(batch),
            adjoint_a=transposed,
        )
        return tf.ensure_shape(tf.transpose(product), [None, self._shape[transposed]])


class SparseOperator(Operator):
    """y = A x, where the real matrix A has `values` at (`entry_rows`, `entry_columns`)."""

    compiles = False

    def __init__(
        self,
        name: str,
        image_shape: Sequence[int],
        entry_rows: np.ndarray,
        entry_columns: np.ndarray,
        values: np.ndarray,
        num_rows: int,
        is_complex: bool,
    ) -> None:
        super().__init__(name, image_shape, int(num_rows))
        self.is_complex = bool(is_complex)
        self._entries = {"entry_rows": entry_rows, "entry_columns": entry_columns, "values": values}
        shape = self.num_measurements, math.prod(image_shape)
        order = np.argsort(entry_columns // _BAND, kind="stable")
        self._matrix = SparseMap(entry_rows[order], entry_columns[order], values[order], shape)
        energy = np.square(values, dtype=np.float64).sum()
        self.entry_rms = math.sqrt(energy / math.prod(shape))

    @classmethod
    def of(cls, matrix: Any, image_shape: Sequence[int]) -> SparseOperator:
        """From a real or complex SciPy matrix [m, H·W·C]."""
        from scipy import sparse

        check_matrix_shape(matrix, image_shape)
        is_complex = matrix.dtype.kind == "c"
        real = sparse.vstack([matrix.real, matrix.imag]) if is_complex else matrix
        if real.nnz > MAX_MATRIX_ENTRIES:
            raise InputError(
                f"The sparse matrix has {real.nnz:,} entries, past the limit of "
                f"{MAX_MATRIX_ENTRIES:,}; give it from Python as a function instead."
            )
        entries = real.tocsr().tocoo()  # The first step adds up entries in the same place.
        rows, columns = (each.astype(np.int32) for each in (entries.row, entries.col))
        values = checked_entries(entries.data)
        return cls("matrix", image_shape, rows, columns, values, real.shape[0], is_complex)

    def forward(self, images: tf.Tensor) -> tf.Tensor:
        return self._matrix.apply(tf.reshape(images, [-1, math.prod(self.image_shape)]))

    def adjoint(self, y: tf.Tensor) -> tf.Tensor:
        return tf.reshape(self._matrix.apply(y, transposed=True), [-1, *self.image_shape])

    def definition(self) -> dict[str, np.ndarray]:
        sizes = {"num_rows": self.num_measurements, "is_complex": self.is_complex}
        return self._entries | {name: np.array(value) for name, value in sizes.items()}
