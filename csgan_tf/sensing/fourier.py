"""Masked Fourier sampling: y is entries of each channel's unitary 2-D DFT."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from csgan_tf import complex_rows
from csgan_tf.sensing import fft
from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.request import Request
from csgan_tf.sensing.transform import TransformOperator, for_each_channel

# The chance of a frequency falls as this power of its distance from zero.
_DENSITY_DECAY = 3.0


class FourierOperator(TransformOperator):
    """Samples of the real Fourier basis.

    A real image has F(-k) = conj F(k). So of each such pair, T holds Re F at the frequency with the
    lower flat index and Im F at the other. Where -k is k, Im F is zero and T holds Re F.
    """

    def __init__(
        self,
        name: str,
        image_shape: Sequence[int],
        indices: np.ndarray,
        weights: np.ndarray,
        is_complex: bool,
    ) -> None:
        height, width, channels = image_shape
        self.is_complex = bool(is_complex)
        own, opposite = np.arange(height * width), opposites(height, width)
        # Im z is Re(-i z), so T x = Re(phase · F x). F is symmetric, so Tᵀ c = Re F(phase · c).
        phases = np.where(own <= opposite, 1, -1j) / math.sqrt(height * width)
        self._phases = tf.constant(phases.reshape(height, width), tf.complex64)
        norms = np.where(own == opposite, 1.0, math.sqrt(0.5))
        super().__init__(name, image_shape, indices, weights, np.repeat(norms, channels))

    def definition(self) -> dict[str, np.ndarray]:
        return super().definition() | {"is_complex": np.array(self.is_complex)}

    def frequencies(self) -> np.ndarray:
        return self.sampled

    def _with_rows(self, **arrays: Any) -> Operator:
        return FourierOperator(self.name, self.image_shape, **arrays, is_complex=False)

    def _transform(self, images: tf.Tensor) -> tf.Tensor:
        return _real_image(tf.signal.fft2d(self._complex_planes(images)) * self._phases)

    def _transpose(self, coefficients: tf.Tensor) -> tf.Tensor:
        return _real_image(tf.signal.fft2d(self._complex_planes(coefficients) * self._phases))

    def _complex_planes(self, values: tf.Tensor) -> tf.Tensor:
        return fft.as_complex(fft.to_planes(tf.reshape(values, [-1, *self.image_shape])))


def random_mask(request: Request) -> Operator:
    """A random mask, dense at low frequencies. `num_measurements` counts complex samples.

    The mean comes first. A frequency's conjugate, which only repeats it, is taken once no new
    frequency is left.
    """
    height, width, _ = request.image_shape
    count = request.count(request.image_size, numbers_each=2)
    radius = fft.radii(height, width)
    # Sorting exponential waits, each divided by its chance, draws without replacement.
    waits = request.rng().exponential(size=height * width) * radius.ravel() ** _DENSITY_DECAY
    order = np.lexsort([waits, np.arange(height * width) > opposites(height, width)])
    rows = samples(order[:count], request.image_shape, count)
    return FourierOperator(request.name, request.image_shape, *rows, is_complex=True)


def samples(
    frequencies: np.ndarray, image_shape: Sequence[int], count: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The indices and weights that sample each channel in turn at these flat frequencies."""
    height, width, channels = image_shape
    own = for_each_channel(frequencies, channels)[:count]
    opposite = for_each_channel(opposites(height, width)[frequencies], channels)[:count]
    indices = np.minimum(own, opposite) + 1j * np.maximum(own, opposite)
    weights = 1 + 1j * np.sign(own - opposite)
    return complex_rows.as_real(indices), complex_rows.as_real(weights)


def opposites(height: int, width: int) -> np.ndarray:
    """The flat index of -k for each frequency k."""
    return ((-np.arange(height) % height)[:, None] * width + -np.arange(width) % width).ravel()


def _real_image(planes: tf.Tensor) -> tf.Tensor:
    return fft.to_images(tf.math.real(planes))
