"""What every baseline shares: checks, NumPy in and out, and tuning on validation images."""

import itertools
import math
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
import tensorflow as tf

from csgan_tf import progress
from csgan_tf.chunks import in_batches, in_chunks, rows_per_chunk
from csgan_tf.errors import InputError
from csgan_tf.recovery.observation import Observation
from csgan_tf.recovery.reconstructor import Reconstructor, Result
from csgan_tf.sensing.noise import default_noise_std
from csgan_tf.sensing.operator import Operator

Settings = dict[str, float]
# Settings inside a graph, where those that are not `choices` may be tensors.
GraphSettings = Mapping[str, Any]


class Baseline(Reconstructor):
    """A classical method, for images of the operator's shape. No setting depends on A's scale.

    A subclass lists its settings and writes `solve`.
    """

    needs_training: ClassVar[bool] = False
    # Whether `solve` takes whole pictures where they were sensed in blocks.
    crosses_blocks: ClassVar[bool] = False
    defaults: ClassVar[Settings] = {}
    # The values that `tune` tries, in every combination.
    grid: ClassVar[dict[str, tuple[float, ...]]] = {}
    # Settings that change the graph itself.
    choices: ClassVar[tuple[str, ...]] = ()

    def __init__(self, operator: Operator) -> None:
        self.operator = operator
        self.settings = dict(self.defaults)
        self.floor_level = operator.level_of(default_noise_std(operator))
        self._graphs: dict[tuple[float, ...], Callable[..., tf.Tensor]] = {}

    def solve(self, observation: Observation, settings: GraphSettings) -> tf.Tensor:
        """The images, not yet clipped."""
        raise NotImplementedError

    def estimate(self, observation: Observation) -> Result:
        if self.crosses_blocks:
            return Result(self.solve(observation, self.settings))
        return Result(observation.operator.join(self.solve(observation.by_block(), self.settings)))

    def fit(self, images: np.ndarray) -> None:
        """Learns from training images [N, H, W, C], if the method learns at all."""

    def tune(self, images: np.ndarray, y: np.ndarray, noise_std: float) -> None:
        """Keeps the settings that recover these validation images from y with the least MSE."""
        self._check_images(images)
        if len(images) != len(y) or not np.isfinite(y).all():
            raise InputError(
                f"Tuning got {len(images)} images and {len(y)} rows of measurements; "
                "give one row, free of NaN, for each image."
            )
        candidates = [
            self.defaults | dict(zip(self.grid, values, strict=True))
            for values in itertools.product(*self.grid.values())
        ]
        self.settings = min(
            progress.if_long("Tuning", len(candidates), candidates, "setting"),
            key=lambda each: np.square(self._images(y, noise_std, each) - images).sum(),
        )

    def reconstruct(self, y: np.ndarray, noise_std: float) -> np.ndarray:
        """y [N, m] to float32 images [N, H, W, C] in [0, 1]. A NaN row spoils no other."""
        return self._images(y, noise_std, self.settings)

    def _images(self, y: np.ndarray, noise_std: float, settings: Settings) -> np.ndarray:
        operator = self.operator
        if y.shape[1:] != (operator.num_measurements,) or np.iscomplexobj(y):
            raise InputError(
                f"The measurements are {y.dtype} of shape {y.shape}; give one row of "
                f"{operator.num_measurements} real numbers for each image."
            )
        if not 0 <= noise_std < math.inf:
            raise InputError(f"--noise_std is {noise_std}; give a number of 0 or more.")
        graph = self._graph({name: settings[name] for name in self.choices})
        numbers = tf.constant([noise_std, *map(settings.get, self.defaults)], tf.float32)
        size = rows_per_chunk(operator.image_shape, self.tile_values)
        tiles = in_batches(y, size) or [y]
        parts = [graph(tf.constant(tile, tf.float32), numbers) for tile in tiles]
        return np.clip(np.concatenate(parts), 0.0, 1.0)

    def _graph(self, choices: Settings) -> Callable[..., tf.Tensor]:
        """One graph serves any batch size, noise level and weight."""

        def solve(y: tf.Tensor, numbers: tf.Tensor) -> tf.Tensor:
            noise_std, *values = tf.unstack(numbers)
            settings = dict(zip(self.defaults, values, strict=True)) | choices
            return self.solve(self.observe(self.operator, y, noise_std), settings)

        key = tuple(choices.values())
        if key not in self._graphs:
            shapes = [None, self.operator.num_measurements], [1 + len(self.defaults)]
            traced = tf.function(solve, autograph=False)
            self._graphs[key] = traced.get_concrete_function(*map(tf.TensorSpec, shapes))
        return self._graphs[key]

    def _check_images(self, images: np.ndarray) -> None:
        if images.shape[1:] != self.operator.image_shape or not len(images):
            raise InputError(
                f"The images have shape {images.shape}; give at least one, each of the "
                f"operator's shape {self.operator.image_shape}."
            )
        if not all(np.isfinite(chunk).all() for chunk in in_chunks(images)):
            raise InputError("The images hold NaN or infinite values; remove those images.")
