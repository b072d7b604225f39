"""The linear baselines: posterior means under Gaussian priors, and the plain inverse."""

from typing import ClassVar

import numpy as np
import tensorflow as tf

from csgan_tf.chunks import CHUNK_VALUES
from csgan_tf.errors import InputError
from csgan_tf.recovery.baselines.baseline import Baseline, GraphSettings, Settings
from csgan_tf.recovery.low_rank import Isotropic, LowRankUpdate, Moments, measure_moments
from csgan_tf.recovery.observation import Observation
from csgan_tf.recovery.posterior import posterior_mean, stationary_estimate
from csgan_tf.sensing.solving import least_squares

_MAX_COMPONENTS = 60
_IMAGES_PER_COMPONENT = 100


class Inverse(Baseline):
    """The smallest image that fits y. For k-space, that is zero-filling."""

    def solve(self, observation: Observation, settings: GraphSettings) -> tf.Tensor:
        return least_squares(observation.operator, observation.white, steps=100)


class StationaryPrior(Baseline):
    """The posterior mean under the spectrum that photographs have in general."""

    def solve(self, observation: Observation, settings: GraphSettings) -> tf.Tensor:
        return stationary_estimate(observation)


class Linear(Baseline):
    """The posterior mean under one Gaussian, with Σ = the sample covariance + shrinkage · I."""

    needs_training = True
    defaults: ClassVar[Settings] = {"shrinkage": 1e-4}
    grid: ClassVar[dict[str, tuple[float, ...]]] = {"shrinkage": (1e-6, 1e-5, 1e-4, 1e-3, 1e-2)}
    tile_values = CHUNK_VALUES  # Every tile factorises, and reads all of the factors.

    _moments: Moments | None = None

    def fit(self, images: np.ndarray) -> None:
        self._check_images(images)
        self._moments = measure_moments(self.operator, images)
        self._graphs.clear()

    def solve(self, observation: Observation, settings: GraphSettings) -> tf.Tensor:
        if self._moments is None:
            raise InputError(
                "This baseline learns from images and has seen none; "
                "give it training images, or choose one that needs none, such as tv."
            )
        if observation.operator is not self.operator:  # The factors are for that one alone.
            observation = observation.simulated(self.operator, stationary_estimate(observation))
        floor = Isotropic(self.operator, settings["shrinkage"], observation.noise_level)
        return self._mean(observation, floor, self._moments, settings)

    def _mean(
        self, observation: Observation, floor: Isotropic, moments: Moments, settings: GraphSettings
    ) -> tf.Tensor:
        return posterior_mean(observation, moments.mean, LowRankUpdate(floor, moments))


class Mixture(Linear):
    """The posterior mean under full-covariance Gaussians, one for each k-means cluster.

    Σₖ = (1 - pooling) · cluster k's covariance + pooling · that of all images + shrinkage · I.
    Pooling fills the directions that a cluster with few images has never seen.
    """

    defaults: ClassVar[Settings] = {"shrinkage": 1e-4, "pooling": 0.1}
    grid: ClassVar[dict[str, tuple[float, ...]]] = {
        "shrinkage": (1e-5, 1e-4, 1e-3, 1e-2),
        "pooling": (0.0, 0.1, 0.5),
    }

    def fit(self, images: np.ndarray) -> None:
        from sklearn.cluster import MiniBatchKMeans

        super().fit(images)
        count = int(np.clip(len(images) // _IMAGES_PER_COMPONENT, 1, _MAX_COMPONENTS))
        k_means = MiniBatchKMeans(count, n_init=1, max_iter=10, random_state=0)
        labels = k_means.fit_predict(images.reshape(len(images), -1))
        clusters, sizes = np.unique(labels, return_counts=True)
        self._components = [measure_moments(self.operator, images[labels == k]) for k in clusters]
        self._log_priors = np.log(sizes / len(images))

    def _mean(
        self, observation: Observation, floor: Isotropic, moments: Moments, settings: GraphSettings
    ) -> tf.Tensor:
        pooled = LowRankUpdate(floor, moments, settings["pooling"])
        # Running weighted means, so that memory does not grow with the number of components.
        log_total, mean_dual, images = tf.constant(-np.inf, tf.float64), 0.0, tf.zeros([])
        for component, log_prior in zip(self._components, self._log_priors, strict=True):
            with tf.control_dependencies([images]):
                covariance = LowRankUpdate(pooled, component, 1 - settings["pooling"])
                residuals = tf.cast(observation.residual(component.mean), tf.float64)
            dual = covariance.dual(residuals)
            distance = tf.reduce_sum(residuals * dual, axis=1, keepdims=True)
            log_weight = log_prior - (distance + covariance.added_log_det) / 2
            share = tf.sigmoid(log_weight - log_total)
            log_total = log_weight + tf.math.softplus(log_total - log_weight)
            mean_dual += share * (dual - mean_dual)
            own = component.mean + covariance.spread_update(dual)
            images += tf.cast(share, tf.float32)[..., None, None] * (own - images)
        # The pooled part is linear and the same for every component, so it is applied once.
        return images + pooled.spread(mean_dual)
