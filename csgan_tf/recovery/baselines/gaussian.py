"""Posterior means under Gaussian priors fitted to training images."""

from typing import ClassVar

import numpy as np
import tensorflow as tf

from csgan_tf.errors import InputError
from csgan_tf.recovery.baselines.baseline import Baseline, Estimator, Settings
from csgan_tf.recovery.baselines.covariance import (
    Isotropic,
    LowRankUpdate,
    Moments,
    measure_moments,
)

_MAX_COMPONENTS = 60
_IMAGES_PER_COMPONENT = 100


class Linear(Baseline):
    """The posterior mean under one Gaussian, with Σ = the sample covariance + shrinkage · I."""

    needs_training = True
    defaults: ClassVar[Settings] = {"shrinkage": 1e-4}
    grid: ClassVar[dict[str, tuple[float, ...]]] = {"shrinkage": (1e-6, 1e-5, 1e-4, 1e-3, 1e-2)}

    _moments: Moments | None = None

    def fit(self, images: np.ndarray) -> None:
        self._check_images(images)
        self._moments = measure_moments(self.operator, images)

    def _estimator(self, noise_std: float, candidates: list[Settings]) -> Estimator:
        moments = self._fitted()
        floor = Isotropic(self.operator, candidates[0]["shrinkage"], noise_std)
        covariance = LowRankUpdate(floor, moments, 1.0)

        def estimate(whitened: tf.Tensor) -> tf.Tensor:
            solved = covariance.solve(tf.cast(whitened, tf.float64) - moments.projected_mean)
            return self._as_result(moments.mean + covariance.spread(solved))

        return estimate

    def _fitted(self) -> Moments:
        if self._moments is None:
            raise InputError(
                "This baseline learns from images and has seen none; "
                "give it training images, or choose one that needs none, such as tv."
            )
        return self._moments

    def _as_result(self, flat: tf.Tensor) -> tf.Tensor:
        return tf.reshape(flat, [1, -1, *self.operator.image_shape])

    def _chunk_pixels(self) -> int:
        """Large, because every chunk reads all of the factors."""
        return 2**21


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

    def _estimator(self, noise_std: float, candidates: list[Settings]) -> Estimator:
        shrinkage, pooling = candidates[0]["shrinkage"], candidates[0]["pooling"]
        pooled = LowRankUpdate(
            Isotropic(self.operator, shrinkage, noise_std), self._fitted(), pooling
        )
        covariances = [LowRankUpdate(pooled, moments, 1 - pooling) for moments in self._components]

        def estimate(whitened: tf.Tensor) -> tf.Tensor:
            whitened = tf.cast(whitened, tf.float64)
            # Running weighted means, so that memory does not grow with the number of components.
            log_total, mean_solved, images = tf.constant(-np.inf, tf.float64), 0.0, 0.0
            for moments, covariance, log_prior in zip(
                self._components, covariances, self._log_priors, strict=True
            ):
                residuals = whitened - moments.projected_mean
                solved = covariance.solve(residuals)
                distance = tf.reduce_sum(residuals * solved, axis=1, keepdims=True)
                log_weight = log_prior - (distance + covariance.added_log_det) / 2
                share = tf.sigmoid(log_weight - log_total)
                log_total = log_weight + tf.math.softplus(log_total - log_weight)
                mean_solved += share * (solved - mean_solved)
                own = moments.mean + covariance.spread_update(solved)
                images += tf.cast(share, tf.float32) * (own - images)
            # The pooled part is linear and the same for every component, so it is applied once.
            return self._as_result(images + pooled.spread(mean_solved))

        return estimate
