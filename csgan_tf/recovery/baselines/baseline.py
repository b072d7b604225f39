"""What every baseline shares: checks, chunking, and tuning on validation images."""

import abc
import itertools
import math
from collections.abc import Callable
from typing import ClassVar

import numpy as np
import tensorflow as tf

from csgan_tf.errors import InputError
from csgan_tf.sensing.operator import Operator

Settings = dict[str, float]
# Whitened measurements [B, rank] to one result a candidate, [candidates, B, H, W, C].
Estimator = Callable[[tf.Tensor], tf.Tensor]

_CHUNK_PIXELS = 2**18
_MIN_CHUNK_ROWS = 4


class Baseline(abc.ABC):
    """Recovers images from y = A x + noise. Its settings are independent of the scale of A.

    A subclass lists its settings and writes `_estimator`.
    """

    needs_training: ClassVar[bool] = False
    defaults: ClassVar[Settings]
    # The values that `tune` tries, in every combination.
    grid: ClassVar[dict[str, tuple[float, ...]]]
    # Settings whose values can run side by side in one batch.
    batched_settings: ClassVar[tuple[str, ...]] = ()

    def __init__(self, operator: Operator) -> None:
        self.operator = operator
        self.settings = dict(self.defaults)

    def fit(self, images: np.ndarray) -> None:  # noqa: B027
        """Learns from training images [N, H, W, C], if the method learns at all."""

    def tune(self, images: np.ndarray, y: np.ndarray, noise_std: float) -> None:
        """Keeps the settings that recover these validation images from y with the least MSE."""
        self._check_images(images)
        self._check_measurements(y, noise_std)
        if len(images) != len(y) or not np.isfinite(y).all():
            raise InputError(
                f"Tuning got {len(images)} images and {len(y)} rows of measurements; "
                "give one row, free of NaN, for each image."
            )
        scored: list[tuple[float, Settings]] = []
        for candidates in self._candidate_batches():
            estimate = self._estimator(noise_std, candidates)
            errors = np.zeros(len(candidates))
            for rows in self._chunks(len(y), len(candidates)):
                errors += np.square(self._run(estimate, y[rows]) - images[rows]).sum((1, 2, 3, 4))
            scored += zip(errors, candidates, strict=True)
        self.settings = min(scored, key=lambda pair: pair[0])[1]

    def reconstruct(self, y: np.ndarray, noise_std: float) -> np.ndarray:
        """y [N, m] to float32 images [N, H, W, C] in [0, 1]. A NaN row spoils no other."""
        self._check_measurements(y, noise_std)
        estimate = self._estimator(noise_std, [self.settings])
        images = np.empty((len(y), *self.operator.image_shape), np.float32)
        for rows in self._chunks(len(y)):
            images[rows] = self._run(estimate, y[rows])[0]
        return images

    @abc.abstractmethod
    def _estimator(self, noise_std: float, candidates: list[Settings]) -> Estimator:
        """Does the work that all rows share. Candidates differ only in `batched_settings`."""

    def _run(self, estimate: Estimator, y: np.ndarray) -> np.ndarray:
        whitened = self.operator.whiten(tf.constant(np.asarray(y, np.float32)))
        return np.clip(estimate(whitened).numpy(), 0.0, 1.0)

    def _chunk_pixels(self) -> int:
        """Iterative solvers are quickest when their state stays in the processor's cache."""
        return _CHUNK_PIXELS

    def _chunks(self, rows: int, copies: int = 1) -> list[slice]:
        size = math.prod(self.operator.image_shape)
        step = math.ceil(max(_MIN_CHUNK_ROWS, self._chunk_pixels() // size) / copies)
        return [slice(start, start + step) for start in range(0, rows, step)]

    def _candidate_batches(self) -> list[list[Settings]]:
        batches: dict[tuple[float, ...], list[Settings]] = {}
        for values in itertools.product(*self.grid.values()):
            candidate = self.defaults | dict(zip(self.grid, values, strict=True))
            batches.setdefault(self._unbatched(candidate), []).append(candidate)
        return list(batches.values())

    def _unbatched(self, settings: Settings) -> tuple[float, ...]:
        return tuple(settings[key] for key in self.defaults if key not in self.batched_settings)

    def _check_images(self, images: np.ndarray) -> None:
        if images.shape[1:] != self.operator.image_shape or not len(images):
            raise InputError(
                f"The images have shape {images.shape}; give at least one, each of the "
                f"operator's shape {self.operator.image_shape}."
            )
        if not all(np.isfinite(images[rows]).all() for rows in self._chunks(len(images))):
            raise InputError("The images hold NaN or infinite values; remove those images.")

    def _check_measurements(self, y: np.ndarray, noise_std: float) -> None:
        if y.shape[1:] != (self.operator.num_measurements,) or np.iscomplexobj(y):
            raise InputError(
                f"The measurements are {y.dtype} of shape {y.shape}; give one row of "
                f"{self.operator.num_measurements} real numbers for each image."
            )
        if not 0 <= noise_std < math.inf:
            raise InputError(f"--noise_std is {noise_std}; give a number of 0 or more.")
