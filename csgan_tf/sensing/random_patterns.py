"""Dense random operators. With one seed, a smaller m gives the first rows of a larger one."""

import numpy as np

from csgan_tf.sensing.limits import check_matrix_size
from csgan_tf.sensing.matrix import MatrixOperator
from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.request import Request


def gaussian(request: Request) -> Operator:
    """Entries N(0, 1), with no division by √m, as in the CSGAN paper."""
    return _operator(request, request.rng().standard_normal(_shape(request), np.float32))


def binary(request: Request) -> Operator:
    """Entries +1 and -1."""
    return _operator(request, np.where(_coin_flips(request), np.int8(1), np.int8(-1)))


def binary01(request: Request) -> Operator:
    """Entries 0 and 1, as a mirror array shows them."""
    return _operator(request, _coin_flips(request))


def binary_pairs(request: Request) -> Operator:
    """Each 0/1 pattern followed by its complement."""
    pairs = request.count_pairs()
    shown = _coin_flips(request)[:pairs]
    return _operator(request, np.stack([shown, ~shown], axis=1).reshape(2 * pairs, -1))


def _shape(request: Request) -> tuple[int, int]:
    shape = request.count(), request.image_size
    check_matrix_size(*shape)
    return shape


def _coin_flips(request: Request) -> np.ndarray:
    return request.rng().random(_shape(request), np.float32) < 0.5


def _operator(request: Request, matrix: np.ndarray) -> Operator:
    return MatrixOperator(matrix, request.image_shape, request.name)
