"""Fourier transforms of real images, in the forms that the operators share."""

import itertools

import numpy as np
import tensorflow as tf


def to_planes(images: tf.Tensor) -> tf.Tensor:
    """[B, H, W, C] to [B, C, H, W], since an FFT takes the last axes."""
    return tf.transpose(images, [0, 3, 1, 2])


def to_images(planes: tf.Tensor) -> tf.Tensor:
    return tf.transpose(planes, [0, 2, 3, 1])


def as_complex(values: tf.Tensor) -> tf.Tensor:
    return tf.complex(values, tf.zeros_like(values))  # The gradient of a cast logs a warning.


def hartley(values: tf.Tensor, axes: int) -> tf.Tensor:
    """Re F − Im F over the last one or two axes: real, orthogonal, and its own inverse."""
    spectrum = (tf.signal.fft if axes == 1 else tf.signal.fft2d)(as_complex(values))
    size = tf.cast(tf.reduce_prod(tf.shape(values)[-axes:]), values.dtype)
    return (tf.math.real(spectrum) - tf.math.imag(spectrum)) * tf.math.rsqrt(size)


def radii(height: int, width: int) -> np.ndarray:
    """Each frequency's distance from zero, in cycles a pixel and in the order of an FFT."""
    return np.hypot(np.fft.fftfreq(height)[:, None], np.fft.fftfreq(width))


def fast_length(least: int) -> int:
    """The first even length from `least` with no prime factor over 5. SciPy is slow to import."""
    return next(n for n in itertools.count(least + least % 2, 2) if 30**32 % n == 0)
