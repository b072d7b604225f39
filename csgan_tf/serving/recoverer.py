"""Running the endpoints over rows of any number, with NumPy arrays on both sides."""

import functools
from collections.abc import Callable, Iterable

import numpy as np
import tensorflow as tf

from csgan_tf.models.prior import UNKNOWN_NOISE
from csgan_tf.runs.directory import Arrays
from csgan_tf.serving.graph import Endpoints

_CHUNK_PIXELS = 2**21
# Searches are slow enough that small chunks cost nothing, and they keep a progress bar moving.
_SEARCH_CHUNK_ROWS = 32


class Recoverer:
    """Traces each endpoint once, however many times and sizes it is called with."""

    def __init__(self, endpoints: Endpoints) -> None:
        self.endpoints, self.operator = endpoints, endpoints.operator
        pixels = int(np.prod(self.operator.image_shape))
        self.chunk_rows = (
            _SEARCH_CHUNK_ROWS if endpoints.model.searches else _CHUNK_PIXELS // pixels
        )

    def rows(self, y: np.ndarray, noise_std: float | None = None) -> Arrays:
        """`images`, `generated`, `latents`, `misfit` and `valid` for y [N, m]."""
        return _call(self._reconstruct, y, noise_std)

    def pictures(self, y: np.ndarray, noise_std: float | None = None) -> Arrays:
        """The same for blocks y [P, rows, columns, m]."""
        return _call(self._picture, y, noise_std)

    def probabilities(self, result: Arrays, kind: str = "network") -> np.ndarray:
        tensors = {name: tf.constant(result[name]) for name in ("images", "latents")}
        return self.endpoints.probabilities(tensors, kind).numpy()

    @functools.cached_property
    def _reconstruct(self) -> Callable:
        return self._traced(self.endpoints.reconstruct, [None])

    @functools.cached_property
    def _picture(self) -> Callable:
        return self._traced(self.endpoints.picture, [None, None, None])

    def _traced(self, function: Callable, leading: list[None]) -> Callable:
        specs = tf.TensorSpec([*leading, self.operator.num_measurements]), tf.TensorSpec([])
        traced = tf.function(lambda y, noise_std: function(y, noise_std), autograph=False)
        return traced.get_concrete_function(*specs)


def concatenated(chunks: Iterable[Arrays]) -> Arrays:
    parts = list(chunks)
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _call(function: Callable, y: np.ndarray, noise_std: float | None) -> Arrays:
    level = np.float32(UNKNOWN_NOISE if noise_std is None else noise_std)
    result = function(tf.constant(y, tf.float32), tf.constant(level))
    return {name: value.numpy() for name, value in result.items()}
