"""A Gaussian fitted to the training data, as a layer. Its posterior mean is the linear estimate."""

import math
from collections.abc import Iterable

import keras
import numpy as np
import tensorflow as tf

from csgan_tf.recovery.low_rank import Isotropic, LowRankUpdate, Moments
from csgan_tf.recovery.observation import Observation
from csgan_tf.recovery.posterior import posterior_mean
from csgan_tf.recovery.reconstructor import Reconstructor, Result
from csgan_tf.sensing.limits import has_dense_estimate
from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.solving import Eigenform, diagonalize
from csgan_tf.sensing.stationary import Stationary

# With fewer images than this a coefficient, the sample covariance is shrunk towards the identity.
_AMPLE_IMAGES, _SHRINKAGE = 16, 0.1
# What a covariance would like to be fitted to, for each measurement.
_IMAGES_A_MEASUREMENT = 128


class MeanImage(keras.layers.Layer):
    """What fits in memory at any size: the mean, and the variance of each whitened entry."""

    def __init__(self, operator: Operator) -> None:
        super().__init__(dtype="float32")
        self.operator, self.equalizer = operator, operator.noise_profile**-0.5
        self.images_wanted = 0
        self.mean = self._weight("mean", np.full(operator.image_shape, 0.3))
        self.spectrum = self._weight("spectrum", 0.1 / operator.noise_profile)
        self.built = True

    def coefficients(self, residual: tf.Tensor) -> tf.Tensor:
        """As those of an `Eigenform`."""
        return residual * self.equalizer

    def change(self, coefficients: tf.Tensor, noise_level: tf.Tensor) -> tf.Tensor:
        return tf.zeros([tf.shape(coefficients)[0], 1, 1, 1])

    def estimate(self, observation: Observation) -> tf.Tensor:
        """The posterior mean, under the layer's own operator."""
        coefficients = self.coefficients(observation.residual(self.mean[None]))
        return self.mean + self.change(coefficients, observation.noise_level)

    def adapt(self, chunks: Iterable[tf.Tensor]) -> None:
        """Fits the Gaussian to chunks of images [N, H, W, C]."""
        count, totals = 0, [0.0] * 4
        for images in chunks:
            pixels = images.numpy().reshape(len(images), -1)
            entries = self.operator.project(images).numpy().astype(np.float64)
            sums = [pixels.sum(axis=0, dtype=np.float64), entries.sum(axis=0)]
            sums += self._products(entries, pixels)
            totals = [total + each for total, each in zip(totals, sums, strict=True)]
            count += len(images)
        mean, centre, *products = (np.divide(total, count) for total in totals)
        self.mean.assign(mean.reshape(self.mean.shape))
        at_mean = self._products(centre[None], mean[None])
        self._fit(products[0] - at_mean[0], products[1] - at_mean[1], count)

    def _products(self, entries: np.ndarray, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Sums over the rows, which give B Σ Bᵀ and B Σ as far as they are kept."""
        return np.square(entries).sum(axis=0), np.zeros(())

    def _fit(self, gram: np.ndarray, cross: np.ndarray, count: int) -> None:
        self.spectrum.assign(np.maximum(gram * self.equalizer**2, 1e-9))

    def _weight(self, name: str, value: np.ndarray) -> keras.Variable:
        return self.add_weight(
            name=name,
            shape=value.shape,
            initializer=lambda shape, dtype: value.astype(dtype),
            trainable=False,
        )


class LinearEstimate(MeanImage):
    """The mean and the whole covariance, as the operator sees it."""

    def __init__(self, operator: Operator) -> None:
        super().__init__(operator)
        self.images_wanted = _IMAGES_A_MEASUREMENT * operator.rank
        self.basis = self._weight("basis", np.diag(self.equalizer))
        self.atoms = self._weight("atoms", np.zeros((math.prod(self.mean.shape), operator.rank)))

    def coefficients(self, residual: tf.Tensor) -> tf.Tensor:
        return self._form().coefficients(residual)

    def change(self, coefficients: tf.Tensor, noise_level: tf.Tensor) -> tf.Tensor:
        return self._form().change(coefficients, noise_level)

    def pull(self, coefficients: tf.Tensor, noise_level: tf.Tensor) -> tf.Tensor:
        """The change before the covariance spreads it, so that a lone pixel stands out."""
        return self.operator.backproject(self._form().dual(coefficients, noise_level))

    def estimate_under_another(self, observation: Observation) -> tf.Tensor:
        """The atoms stand for the covariance, and εI for what they leave out."""
        operator, atoms = observation.operator, tf.transpose(self.atoms)
        seen = operator.project(tf.reshape(atoms, [-1, *self.mean.shape]))
        moments = Moments(self.mean[None], tf.cast(seen, tf.float64), atoms)
        rest = Isotropic(
            operator, self.spectrum[3 * len(self.equalizer) // 4], observation.noise_level
        )
        return posterior_mean(observation, moments.mean, LowRankUpdate(rest, moments))

    def whitened_factor(self) -> tf.Tensor:
        """F [rank, rank], where Fᵀ F is the covariance of the whitened entries."""
        return tf.sqrt(self.spectrum)[:, None] * tf.transpose(self.basis) / self.equalizer**2

    def assume_stationary(self, entries: np.ndarray) -> None:
        """Takes the covariance of photographs in general. Whitened y sets only its scale."""
        spectrum, basis, atoms = Stationary(self.operator.image_shape).factors(self.operator)
        centred = entries - self.operator.project(self.mean[None]).numpy()
        weights = 1 / (spectrum + np.median(spectrum))  # The weakest are mostly noise.
        scale = max(np.square(centred @ basis).mean(axis=0) @ weights / (spectrum @ weights), 1e-9)
        self.spectrum.assign(scale * spectrum)
        self.basis.assign(basis)
        self.atoms.assign(scale**0.5 * atoms)

    def _form(self) -> Eigenform:
        return Eigenform.dense(self.spectrum, self.basis, self.atoms, self.mean.shape)

    def _products(self, entries: np.ndarray, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return entries.T @ entries, entries.T @ pixels

    def _fit(self, gram: np.ndarray, cross: np.ndarray, count: int) -> None:
        if (scarcity := min(1.0, len(gram) / count) - 1 / _AMPLE_IMAGES) > 0:
            ridge = _SHRINKAGE * scarcity * np.mean(np.diag(gram))
            gram = gram + ridge * np.eye(len(gram))
            rows = self.operator.backproject(tf.eye(len(gram)))
            cross = cross + ridge * rows.numpy().reshape(cross.shape)
        factors = diagonalize(gram, cross, self.operator.noise_profile)
        for variable, value in zip((self.spectrum, self.basis, self.atoms), factors, strict=True):
            variable.assign(value)


class LinearRecovery(Reconstructor):
    def __init__(self, linear: LinearEstimate) -> None:
        self._linear = linear

    def estimate_each(self, observation: Observation) -> Result:
        linear, is_own = self._linear, observation.operator is self._linear.operator
        return Result((linear.estimate if is_own else linear.estimate_under_another)(observation))


def fullest_estimate(operator: Operator) -> MeanImage:
    fits = has_dense_estimate(operator.rank, operator.image_shape)
    return LinearEstimate(operator) if fits else MeanImage(operator)
