"""The operator that a user names: a built-in one, or the matrix in a file."""

import dataclasses
from pathlib import Path

from csgan_tf.data.arrays.files import split_spec
from csgan_tf.data.arrays.matrices import read_matrix
from csgan_tf.errors import InputError
from csgan_tf.sensing.matrix import MatrixOperator
from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.registry import OPERATORS, create_operator


@dataclasses.dataclass(frozen=True)
class OperatorSpec:
    """The flags of the same names. With a file, `num_measurements` keeps its first rows."""

    operator: str
    image_shape: tuple[int, int, int] | None = None
    num_measurements: int | None = None
    seed: int = 0
    scale_factor: int = 2
    pixel_order: str = "C"
    matrix_layout: str = "auto"

    @property
    def is_file(self) -> bool:
        return self.operator not in OPERATORS

    def open(self) -> Operator:
        if not self.is_file:
            if self.image_shape is None:
                raise InputError(f"--operator={self.operator} needs --image_shape, as in 28,28,1.")
            return create_operator(
                self.operator, self.image_shape, self.num_measurements, self.seed, self.scale_factor
            )
        if not Path(split_spec(self.operator)[0]).exists():
            raise InputError(
                f"--operator={self.operator} is not a file. Check the path, or use one of "
                f"{', '.join(OPERATORS)}."
            )
        matrix, shape = read_matrix(
            self.operator, self.image_shape, self.pixel_order, self.matrix_layout
        )
        _check_rows(self.num_measurements or 1, len(matrix))
        return MatrixOperator(matrix[: self.num_measurements], shape)


def first_rows(operator: Operator, count: int) -> Operator:
    """The operator of the first `count` measurements, each complex if the operator's are."""
    available = operator.num_samples
    _check_rows(count, available)
    if count == available:
        return operator
    if not operator.is_complex:
        return operator.select_rows(range(count))
    parts = [operator.patterns(start, start + count) for start in (0, available)]
    return MatrixOperator((parts[0] + 1j * parts[1]).reshape(count, -1), operator.image_shape)


def _check_rows(count: int, available: int) -> None:
    if not 1 <= count <= available:
        raise InputError(
            f"--num_measurements is {count}, but the operator has {available} rows. "
            f"Give 1 to {available}, or leave it out."
        )
