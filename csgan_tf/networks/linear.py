"""The linear estimate as a layer: the posterior mean of x under a Gaussian fitted to the data."""

import math
from collections.abc import Iterable

import keras
import numpy as np
import tensorflow as tf

# Past this many entries of a rank x pixels matrix, the whitened entries are taken as independent.
_MAX_DENSE_ENTRIES = 2**24


class LinearEstimate(keras.layers.Layer):
    """Works on coefficients: combinations of the whitened residual that are uncorrelated over the
    data, sorted by falling variance `spectrum`, and that all have the same noise variance.
    """

    def __init__(self, image_shape: tuple[int, int, int], noise_profile: np.ndarray) -> None:
        super().__init__(dtype="float32")
        self.image_shape = image_shape
        self.equalizer = noise_profile**-0.5
        rank, pixels = len(noise_profile), math.prod(image_shape)
        self.is_dense = rank * pixels <= _MAX_DENSE_ENTRIES

        def weight(name: str, value: np.ndarray) -> keras.Variable:
            return self.add_weight(
                name=name,
                shape=value.shape,
                initializer=lambda shape, dtype: value.astype(dtype),
                trainable=False,
            )

        self.mean = weight("mean", np.full(image_shape, 0.3))
        self.spectrum = weight("spectrum", 0.1 / noise_profile)
        if self.is_dense:
            self.basis = weight("basis", np.diag(self.equalizer))
            # Column i is the image that goes with one standard deviation of coefficient i.
            self.atoms = weight("atoms", np.zeros((pixels, rank)))
        self.built = True

    def coefficients(self, residual: tf.Tensor) -> tf.Tensor:
        return residual @ self.basis if self.is_dense else residual * self.equalizer

    def correction(self, coefficients: tf.Tensor, noise_level: tf.Tensor) -> tf.Tensor:
        """What the residual says should be added to the image it came from. Needs `is_dense`."""
        scores = coefficients * tf.sqrt(self.spectrum) / (self.spectrum + noise_level)
        # In this order neither the product nor its gradient transposes the large matrix.
        columns = tf.matmul(self.atoms, scores, transpose_b=True)
        return tf.reshape(tf.transpose(columns), [-1, *self.image_shape])

    def adapt(self, chunks: Iterable[tuple[np.ndarray, np.ndarray]]) -> None:
        """Fits the Gaussian to chunks of images [N, H, W, C] and of their whitened measurements."""
        count, totals = 0, [0.0] * 4
        for images, white in chunks:
            pixels = images.reshape(len(images), -1)
            entries = white.astype(np.float64) * self.equalizer
            sums = [pixels.sum(axis=0, dtype=np.float64), entries.sum(axis=0)]
            if self.is_dense:
                sums += [entries.T @ entries, entries.T @ pixels]
            else:
                sums += [np.square(entries).sum(axis=0), 0.0]
            totals = [total + each for total, each in zip(totals, sums, strict=True)]
            count += len(images)
        mean, centre, squares, products = (np.divide(total, count) for total in totals)

        self.mean.assign(mean.reshape(self.image_shape))
        if not self.is_dense:
            self.spectrum.assign(np.maximum(squares - np.square(centre), 1e-9))
            return
        spectrum, basis = np.linalg.eigh(squares - np.outer(centre, centre))
        spectrum, basis = np.maximum(spectrum[::-1], 1e-9), basis[:, ::-1]
        self.spectrum.assign(spectrum)
        self.basis.assign(self.equalizer[:, None] * basis)
        self.atoms.assign((products.T - np.outer(mean, centre)) @ (basis / np.sqrt(spectrum)))
