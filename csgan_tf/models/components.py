"""The principal components of images, from which patterns are made."""

import math
from typing import NamedTuple

import numpy as np

from csgan_tf.data.pipelines import as_floats


class Components(NamedTuple):
    """A covariance as its largest components [K, n], and a variance for all other directions."""

    mean: np.ndarray
    rows: np.ndarray
    variances: np.ndarray
    rest: float

    @classmethod
    def of(cls, images: np.ndarray, count: int, seed: int) -> Components:
        from sklearn.utils.extmath import randomized_svd

        size = math.prod(images.shape[1:])
        count = min(count, size)
        # A trace of noise gives few images as many components as there are patterns.
        filler = 1e-4 * np.random.default_rng(seed).standard_normal((count, size))
        rows = np.concatenate([as_floats(images.reshape(-1, size)), np.float32(filler)])
        mean = rows[: len(images)].mean(axis=0)
        # In place, since the sample may be large.
        rows[: len(images)] -= mean
        rows /= len(images) ** 0.5
        _, values, largest = randomized_svd(rows, count, random_state=0)
        left = float(np.square(rows, out=rows).sum() - np.square(values).sum())
        return cls(mean, largest, values**2, max(left, 0.0) / size + 1e-8)

    def blended(self, count: int, blends: int, seed: int) -> np.ndarray:
        """`count` orthonormal rows, by falling variance. The first are components, and the last
        `blends` are random blends of twice as many further ones.
        """
        kept = count - blends
        further = slice(kept, count + blends)
        variances = self.variances[further]
        weights = np.linalg.qr(np.random.default_rng(seed).normal(size=(len(variances), blends))).Q
        turn = np.linalg.eigh(weights.T * variances @ weights).eigenvectors[:, ::-1]
        return np.concatenate([self.rows[:kept], (weights @ turn).T @ self.rows[further]])
