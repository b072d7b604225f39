"""The linear estimate as a layer: the posterior mean of x under a Gaussian fitted to the data."""

import math
from collections.abc import Callable, Iterable

import keras
import numpy as np
import tensorflow as tf

# Past this many entries of a rank x pixels matrix, the whitened entries are taken as independent.
_MAX_DENSE_ENTRIES = 2**25
# With fewer images than this a coefficient, the sample covariance is shrunk towards the identity.
_AMPLE_IMAGES, _SHRINKAGE = 16, 0.1

Map = Callable[[tf.Tensor], tf.Tensor]


def has_dense_estimate(rank: int, image_shape: tuple[int, int, int]) -> bool:
    return rank * math.prod(image_shape) <= _MAX_DENSE_ENTRIES


class LinearEstimate(keras.layers.Layer):
    """Works on coefficients: combinations of the whitened residual that are uncorrelated over the
    data, sorted by falling variance `spectrum`, and that all have the same noise variance.
    """

    def __init__(self, image_shape: tuple[int, int, int], noise_profile: np.ndarray) -> None:
        super().__init__(dtype="float32")
        self.image_shape = image_shape
        self.equalizer = noise_profile**-0.5
        rank, pixels = len(noise_profile), math.prod(image_shape)
        self.is_dense = has_dense_estimate(rank, image_shape)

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
        return self._as_images(tf.matmul(self.atoms, scores, transpose_b=True))

    def under(self, project: Map, white: tf.Tensor, noise_variance: tf.Tensor) -> tf.Tensor:
        """The estimate from another operator's whitened entries, whose noise is given as [rank].

        The atoms stand for the covariance, and what they leave out counts as noise.
        """
        seen = project(self._as_images(self.atoms))
        weighted = seen / (noise_variance + self.spectrum[3 * len(self.equalizer) // 4])
        seen, weighted = tf.cast(seen, tf.float64), tf.cast(weighted, tf.float64)
        precision = tf.eye(len(self.equalizer), dtype=tf.float64) + weighted @ tf.transpose(seen)
        residual = tf.cast(white - project(self.mean[None]), tf.float64)
        pulled = tf.matmul(weighted, residual, transpose_b=True)
        scores = tf.linalg.cholesky_solve(tf.linalg.cholesky(precision), pulled)
        return self.mean + self._as_images(self.atoms @ tf.cast(scores, tf.float32))

    def adapt(self, chunks: Iterable[tf.Tensor], project: Map, backproject: Map) -> None:
        """Fits the Gaussian to chunks of images [N, H, W, C], given the whitened operator."""
        count, totals = 0, [0.0] * 4
        for images in chunks:
            pixels = images.numpy().reshape(len(images), -1)
            entries = project(images).numpy().astype(np.float64) * self.equalizer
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
        covariance, cross = squares - np.outer(centre, centre), products - np.outer(centre, mean)
        if (scarcity := min(1.0, len(centre) / count) - 1 / _AMPLE_IMAGES) > 0:
            ridge = _SHRINKAGE * scarcity * np.mean(np.diag(covariance) / self.equalizer**2)
            covariance += np.diag(ridge * self.equalizer**2)
            rows = backproject(tf.constant(np.diag(ridge * self.equalizer), tf.float32))
            cross += rows.numpy().reshape(cross.shape)
        spectrum, basis = np.linalg.eigh(covariance)
        spectrum, basis = np.maximum(spectrum[::-1], 1e-9), basis[:, ::-1]
        self.spectrum.assign(spectrum)
        self.basis.assign(self.equalizer[:, None] * basis)
        self.atoms.assign(cross.T @ (basis / np.sqrt(spectrum)))

    def _as_images(self, columns: tf.Tensor) -> tf.Tensor:
        return tf.reshape(tf.transpose(columns), [-1, *self.image_shape])
