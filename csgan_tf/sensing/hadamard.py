"""Hadamard patterns for single-pixel cameras, through the fast transform.

A pattern is the outer product of two rows of Sylvester's ±1 matrix. A colour image is measured
with each pattern in each channel in turn.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from csgan_tf.errors import InputError
from csgan_tf.sensing import fft
from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.pairs import has_pairs
from csgan_tf.sensing.request import Request
from csgan_tf.sensing.solving import times_transposed
from csgan_tf.sensing.transform import TransformOperator, for_each_channel
from csgan_tf.sensing.whitening import whiten_gram

# Whitening cropped patterns multiplies the transform's float32 rounding by up to 1 / this.
_CROPPED_CUTOFF = 2.0**-9
# Past this many patterns that whitening takes longer than the solver's extra steps without it.
_MOST_WHITENED = 2048
# The transform is done in products with matrices of at most 2 to this power.
_RADIX_BITS = 6


class HadamardOperator(TransformOperator):
    """Samples of the ±1 Hadamard transform of an image whose sides are powers of two."""

    def __init__(
        self, name: str, image_shape: Sequence[int], indices: np.ndarray, weights: np.ndarray
    ) -> None:
        height, width, _ = image_shape
        bits = (height * width).bit_length() - 1
        parts = np.array_split(np.arange(bits), max(1, math.ceil(bits / _RADIX_BITS)))
        self._factors = [tf.constant(_sylvester(2 ** len(part)), tf.float32) for part in parts]
        norms = np.full(math.prod(image_shape), math.sqrt(height * width))
        super().__init__(name, image_shape, indices, weights, norms)

    def _transform(self, images: tf.Tensor) -> tf.Tensor:
        """Sylvester's matrix is the Kronecker product of smaller ones, each applied in turn."""
        height, width, channels = self.image_shape
        values = fft.to_planes(tf.reshape(images, [-1, *self.image_shape]))
        for factor in self._factors:
            size = factor.shape[0]
            values = tf.reshape(values, [-1, size]) @ factor
            values = tf.transpose(tf.reshape(values, [-1, height * width // size, size]), [0, 2, 1])
        return fft.to_images(tf.reshape(values, [-1, channels, height, width]))

    def _transpose(self, coefficients: tf.Tensor) -> tf.Tensor:
        # Sylvester's matrix is symmetric.
        return self._transform(coefficients)


class PaddedHadamardOperator(Operator):
    """Hadamard patterns on an image padded with zeros, below and right, to powers of two.

    Cropped to the image, the patterns are no longer orthogonal and some depend on others. One
    small matrix, [rank, padded rank], takes the padded operator's whitened entries to true ones.
    With many patterns there is no such matrix, and the padded operator's entries serve.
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
        super().__init__(name, image_shape, len(indices))
        if correction is None and self._padded.rank <= _MOST_WHITENED:
            singular_values, correction = _whiten_cropped(self._padded, image_shape)
        self.orthonormal = correction is not None
        self.gains = self._padded.gains if singular_values is None else singular_values
        self._correction = tf.constant(correction, tf.float32) if self.orthonormal else None

    def forward(self, images: tf.Tensor) -> tf.Tensor:
        return self._padded.forward(self._pad(images))

    def adjoint(self, y: tf.Tensor) -> tf.Tensor:
        return self._crop(self._padded.adjoint(y))

    def whiten(self, y: tf.Tensor) -> tf.Tensor:
        return self._corrected(self._padded.whiten(y))

    def project(self, images: tf.Tensor) -> tf.Tensor:
        return self._corrected(self._padded.project(self._pad(images)))

    def backproject(self, w: tf.Tensor) -> tf.Tensor:
        padded = w if self._correction is None else tf.matmul(w, self._correction)
        return self._crop(self._padded.backproject(padded))

    def definition(self) -> dict[str, np.ndarray]:
        if self._correction is None:
            return self._padded.definition()
        factors = {"singular_values": self.gains, "correction": self._correction.numpy()}
        return self._padded.definition() | factors

    def keeping(self, indices: np.ndarray) -> Operator | None:
        arrays = self._padded.definition_of_rows(indices)
        if arrays is None:
            return None
        return type(self)(self.name, self.image_shape, arrays["indices"], arrays["weights"])

    def _corrected(self, w: tf.Tensor) -> tf.Tensor:
        return w if self._correction is None else times_transposed(w, self._correction)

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
    return _signed(request, _order(request, None))


def cake_cutting(request: Request) -> Operator:
    """±1 patterns, from the fewest connected pieces to the most."""
    return _signed(request, _order(request, _pieces))


def pairs(request: Request) -> Operator:
    """(1 + h) / 2 and then (1 - h) / 2, for each pattern h in cake-cutting order."""
    return _paired(request, _order(request, _pieces))


def _paired(request: Request, order: np.ndarray) -> Operator:
    patterns = np.repeat(order[: request.count_pairs(len(order))], 2)
    # The all-ones pattern of channel c is coefficient c.
    ones = patterns % request.image_shape[2]
    weights = np.tile([[0.5, 0.5], [0.5, -0.5]], (len(patterns) // 2, 1))
    # Where h is itself all ones, both terms are the same coefficient and merge into one.
    weights[patterns == ones] = weights[patterns == ones] @ [[1, 0], [1, 0]]
    return _operator(request, np.stack([ones, patterns], axis=1), weights)


def is_hadamard(operator: Operator) -> bool:
    return isinstance(operator, HadamardOperator | PaddedHadamardOperator)


def in_other_orders(operator: Operator) -> dict[str, Operator]:
    """As many patterns as the operator has in each usual order, by how a user would ask for it."""
    if not is_hadamard(operator):
        return {}
    shape, count = operator.image_shape, operator.num_measurements
    request, is_paired = Request(operator.name, shape, count), has_pairs(operator)
    if count > math.prod(_padded_shape(shape)) * (1 + is_paired):
        return {}
    orders = {"hadamard": _frequency, "hadamard_natural": None, "hadamard_cake": _pieces}
    make = _paired if is_paired else _signed
    advice = "that of --operator={}. Give it as --indices" if is_paired else "give --operator={}"
    return {
        advice.format(name): make(request, _order(request, cost)) for name, cost in orders.items()
    }


def _signed(request: Request, order: np.ndarray) -> Operator:
    count = request.count(len(order))
    return _operator(request, order[:count], np.ones(count))


def _operator(request: Request, indices: np.ndarray, weights: np.ndarray) -> Operator:
    fits = _padded_shape(request.image_shape) == request.image_shape
    kind = HadamardOperator if fits else PaddedHadamardOperator
    return kind(request.name, request.image_shape, indices, weights)


def _order(
    request: Request, cost: Callable[[np.ndarray, np.ndarray], np.ndarray] | None
) -> np.ndarray:
    """Coefficient indices by rising cost(sign changes down [H, 1], sign changes across [W])."""
    height, width, channels = _padded_shape(request.image_shape)
    if request.indices is not None:
        order = _listed(request, height, width)
    elif cost is None:
        order = np.arange(height * width)
    else:
        down, across = map(_sign_changes, (height, width))
        order = np.lexsort([np.repeat(down, width), cost(down[:, None], across).ravel()])
    return for_each_channel(order, channels)


def _listed(request: Request, height: int, width: int) -> np.ndarray:
    """The user's rows of Sylvester's matrix, as flat indices into [H, W]."""
    values = np.asarray(request.indices)
    if not values.size or values.size not in (1, *values.shape) or np.any(values != values // 1):
        raise InputError("--indices must be one list of whole numbers; check the file.")
    first, size = request.first_index, height * width
    if first is None and values.min() == 1 and values.max() < size:
        raise InputError(
            "--indices has a 1 but no 0, so it may count from either; give --first_index=1 if "
            "pattern 1 is the all-ones pattern, as in MATLAB, or else --first_index=0."
        )
    first = int(values.max() == size and values.min() > 0) if first is None else first
    if values.min() < first or values.max() >= first + size:
        raise InputError(
            f"--indices runs from {values.min():g} to {values.max():g}, but the patterns of a "
            f"{height}x{width} image are {first} to {first + size - 1}; check --image_shape."
        )
    places = np.arange(size).reshape(height, width).ravel(request.pixel_order)
    return places[values.ravel().astype(np.int64) - first]


def _sign_changes(size: int) -> np.ndarray:
    """Of each row of Sylvester's matrix. Doubling the size interleaves two copies of each row."""
    changes = np.zeros(1, np.int64)
    while len(changes) < size:
        changes = np.stack([changes, 2 * len(changes) - 1 - changes], axis=1).ravel()
    return changes


def _frequency(down: np.ndarray, across: np.ndarray) -> np.ndarray:
    return down / down.size + across / across.size


def _pieces(down: np.ndarray, across: np.ndarray) -> np.ndarray:
    return (down + 1) * (across + 1)


def _sylvester(size: int, rows: np.ndarray | None = None, length: int | None = None) -> np.ndarray:
    """These rows of Sylvester's matrix, cut to `length`."""
    rows = np.arange(size) if rows is None else rows
    return (-1.0) ** np.bitwise_count(rows[:, None] & np.arange(length or size))


def _padded_shape(image_shape: Sequence[int]) -> tuple[int, int, int]:
    height, width, channels = (int(side) for side in image_shape)
    return 1 << (height - 1).bit_length(), 1 << (width - 1).bit_length(), channels


def _whiten_cropped(
    padded: HadamardOperator, image_shape: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    """S of the cropped patterns, and the map from padded whitened entries to theirs."""
    down, across, channel = np.unravel_index(padded.sampled, padded.image_shape)
    scales = padded.gains
    # Inner products of separable patterns are products of those along each side.
    gram = np.outer(scales, scales) * (channel == channel[:, None])
    for axis, rows in enumerate([down, across]):
        size = padded.image_shape[axis]
        used, places = np.unique(rows, return_inverse=True)
        cropped = _sylvester(size, used, image_shape[axis])
        gram *= (cropped @ cropped.T / size)[np.ix_(places, places)]
    singular_values, whitener = whiten_gram(gram, floor=_CROPPED_CUTOFF * scales.min())
    return singular_values, whitener * scales
