"""Hadamard patterns for single-pixel cameras, through the fast transform.

A pattern is the outer product of two rows of Sylvester's ±1 matrix. A colour image is measured
with each pattern in each channel in turn.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from csgan_tf.errors import InputError
from csgan_tf.sensing.limits import MAX_MATRIX_ENTRIES
from csgan_tf.sensing.operator import Operator, times_transposed
from csgan_tf.sensing.request import Request
from csgan_tf.sensing.separable import Separable
from csgan_tf.sensing.transform import TransformOperator, for_each_channel
from csgan_tf.sensing.whitening import whiten_gram

# Whitening cropped patterns multiplies the transform's float32 rounding by up to 1 / this.
_CROPPED_CUTOFF = 2.0**-9


class HadamardOperator(TransformOperator):
    """Samples of the ±1 Hadamard transform of an image whose sides are powers of two."""

    def __init__(
        self, name: str, image_shape: Sequence[int], indices: np.ndarray, weights: np.ndarray
    ) -> None:
        height, width, _ = image_shape
        self._hadamard = Separable(_sylvester(height), _sylvester(width))
        norms = np.full(math.prod(image_shape), math.sqrt(height * width))
        super().__init__(name, image_shape, indices, weights, norms)

    def _transform(self, images: tf.Tensor) -> tf.Tensor:
        return self._hadamard.apply(tf.reshape(images, [-1, *self.image_shape]))

    def _transpose(self, coefficients: tf.Tensor) -> tf.Tensor:
        # Sylvester's matrix is symmetric.
        return self._transform(coefficients)


class PaddedHadamardOperator(Operator):
    """Hadamard patterns on an image padded with zeros, below and right, to powers of two.

    Cropped to the image, the patterns are no longer orthogonal and some depend on others. One
    small matrix, [rank, padded rank], takes the padded operator's whitened entries to true ones.
    The keyword-only arguments are the factors of a saved operator.
    """

    def __init__(
        self,
        name: str,
        image_shape: Sequence[int],
        indices: np.ndarray,
        weights: np.ndarray,
        *,
        singular_values: np.ndarray | None = None,
        correction: np.ndarray | None = None,
    ) -> None:
        self._padded = HadamardOperator(name, _padded_shape(image_shape), indices, weights)
        if singular_values is None or correction is None:
            singular_values, correction = _whiten_cropped(self._padded, image_shape)
        super().__init__(name, image_shape, len(indices), singular_values)
        self._correction = tf.constant(correction, tf.float32)

    def forward(self, images: tf.Tensor) -> tf.Tensor:
        return self._padded.forward(self._pad(images))

    def adjoint(self, y: tf.Tensor) -> tf.Tensor:
        return self._crop(self._padded.adjoint(y))

    def whiten(self, y: tf.Tensor) -> tf.Tensor:
        return times_transposed(self._padded.whiten(y), self._correction)

    def project(self, images: tf.Tensor) -> tf.Tensor:
        padded = self._padded.project(self._pad(images))
        return times_transposed(padded, self._correction)

    def backproject(self, w: tf.Tensor) -> tf.Tensor:
        return self._crop(self._padded.backproject(tf.matmul(w, self._correction)))

    def definition(self) -> dict[str, np.ndarray]:
        return self._padded.definition()

    def factors(self) -> dict[str, np.ndarray]:
        return {"singular_values": self.singular_values, "correction": self._correction.numpy()}

    def _select_rows(self, indices: np.ndarray) -> Operator:
        if not self._padded.keeps_structure(indices):
            return super()._select_rows(indices)
        arrays = self._padded.definition_of_rows(indices)
        return self.from_arrays(self.name, self.image_shape, arrays)

    def _pad(self, images: tf.Tensor) -> tf.Tensor:
        extra = np.subtract(self._padded.image_shape, self.image_shape)
        return tf.pad(images, [[0, 0], *([0, int(side)] for side in extra)])

    def _crop(self, images: tf.Tensor) -> tf.Tensor:
        return images[:, : self.image_shape[0], : self.image_shape[1]]


def sequency(request: Request) -> Operator:
    """±1 patterns, from the fewest sign changes a pixel (down plus across) to the most."""
    return _signed(request, _order(request, _frequency))


def natural(request: Request) -> Operator:
    """±1 patterns in the order of the rows of Sylvester's matrix for the flattened image."""
    return _signed(request, np.arange(math.prod(_padded_shape(request.image_shape))))


def cake_cutting(request: Request) -> Operator:
    """±1 patterns, from the fewest connected pieces to the most."""
    return _signed(request, _order(request, _pieces))


def pairs(request: Request) -> Operator:
    """(1 + h) / 2 and then (1 - h) / 2, for each pattern h in cake-cutting order."""
    order = _order(request, _pieces)
    patterns = np.repeat(order[: request.count_pairs(len(order))], 2)
    # The all-ones pattern of channel c is coefficient c.
    ones = patterns % request.image_shape[2]
    weights = np.tile([[0.5, 0.5], [0.5, -0.5]], (len(patterns) // 2, 1))
    # Where h is itself all ones, both terms are the same coefficient and merge into one.
    weights[patterns == ones] = weights[patterns == ones] @ [[1, 0], [1, 0]]
    return _operator(request, np.stack([ones, patterns], axis=1), weights)


def _signed(request: Request, order: np.ndarray) -> Operator:
    count = request.count(len(order))
    return _operator(request, order[:count], np.ones(count))


def _operator(request: Request, indices: np.ndarray, weights: np.ndarray) -> Operator:
    fits = _padded_shape(request.image_shape) == request.image_shape
    kind = HadamardOperator if fits else PaddedHadamardOperator
    return kind(request.name, request.image_shape, indices, weights)


def _order(request: Request, cost: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
    """Coefficient indices by rising cost(sign changes down [H, 1], sign changes across [W])."""
    height, width, channels = _padded_shape(request.image_shape)
    down, across = (np.count_nonzero(np.diff(_sylvester(n)), axis=1) for n in (height, width))
    order = np.lexsort([np.repeat(down, width), cost(down[:, None], across).ravel()])
    return for_each_channel(order, channels)


def _frequency(down: np.ndarray, across: np.ndarray) -> np.ndarray:
    return down / down.size + across / across.size


def _pieces(down: np.ndarray, across: np.ndarray) -> np.ndarray:
    return (down + 1) * (across + 1)


def _sylvester(size: int) -> np.ndarray:
    if size**2 > MAX_MATRIX_ENTRIES:
        raise InputError(
            f"An image side of {size:,} is too long for Hadamard patterns; "
            "measure in smaller blocks with --blocks."
        )
    matrix = np.ones((1, 1), np.int8)
    while len(matrix) < size:
        matrix = np.block([[matrix, matrix], [matrix, -matrix]])
    return matrix


def _padded_shape(image_shape: Sequence[int]) -> tuple[int, int, int]:
    height, width, channels = (int(side) for side in image_shape)
    return 1 << (height - 1).bit_length(), 1 << (width - 1).bit_length(), channels


def _whiten_cropped(
    padded: HadamardOperator, image_shape: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    """S of the cropped patterns, and the map from padded whitened entries to theirs."""
    if padded.rank**2 > MAX_MATRIX_ENTRIES:
        raise InputError(
            f"Padded Hadamard patterns are limited to {math.isqrt(MAX_MATRIX_ENTRIES):,}, not "
            f"{padded.rank:,}; make the sides of --image_shape powers of two, lower "
            "--num_measurements, or use --blocks."
        )
    down, across, channel = np.unravel_index(padded.sampled, padded.image_shape)
    scales = padded.singular_values
    # Inner products of separable patterns are products of those along each side.
    gram = np.outer(scales, scales) * (channel == channel[:, None])
    for axis, rows in enumerate([down, across]):
        size = padded.image_shape[axis]
        cropped = _sylvester(size)[:, : image_shape[axis]].astype(np.float64)
        gram *= (cropped @ cropped.T / size)[np.ix_(rows, rows)]
    singular_values, whitener = whiten_gram(gram, floor=_CROPPED_CUTOFF * scales.min())
    return singular_values, whitener * scales
