"""The one path from y to results. Python, the commands, validation and the export all run it."""

import functools
import math
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from csgan_tf.archives import Arrays
from csgan_tf.chunks import rows_per_chunk
from csgan_tf.instrument.verdict import Verdict, is_stuck
from csgan_tf.recovery.observation import UNKNOWN_NOISE
from csgan_tf.recovery.reconstructor import Reconstructor
from csgan_tf.sensing.blocks import BlockOperator
from csgan_tf.sensing.operator import Operator

Tensors = dict[str, tf.Tensor]

_SEARCH_TILE_ROWS, _LEAST_TILE_ROWS = 8, 16
# Searches are slow enough that small chunks cost nothing, and they keep a progress bar moving.
_SEARCH_CHUNK_ROWS = 32
_UNTRACED_TILES = 4


class Graph:
    """A reconstructor under one operator. It gives the fields of `Result`, `misfit` and `valid`.

    `rows` and `pictures` take tensors whose first axis may have any length. Calling the graph does
    the same for arrays, and traces only once.

    A latent search amplifies the last bit of its arithmetic, which varies with a row's place in a
    matrix product. So `repeatable` searches one row at a time, its restarts side by side. Scores
    over many rows do not need that, and take half the time without it.
    """

    def __init__(
        self,
        reconstructor: Reconstructor,
        operator: Operator,
        verdict: Verdict | None = None,
        repeatable: bool = True,
    ) -> None:
        self.reconstructor, self.operator = reconstructor, operator
        self.verdict = verdict or Verdict()
        shape = operator.image_shape
        self.chunk_rows = _SEARCH_CHUNK_ROWS if reconstructor.searches else rows_per_chunk(shape)
        # A tile has a fixed number of rows, or else as many as `_most_rows` allows.
        self._fixed_rows = None
        if operator.departure or reconstructor.searches:
            self._fixed_rows = 1 if operator.departure or repeatable else _SEARCH_TILE_ROWS
        fitting = max(_LEAST_TILE_ROWS, rows_per_chunk(shape, reconstructor.tile_values))
        self._most_rows = min(fitting, rows_per_chunk(shape))

    def __call__(self, y: np.ndarray, noise_std: float | None = None) -> Arrays:
        """For rows [N, m], or for blocks [P, rows, columns, m]."""
        return _on_arrays(self._traced_rows if y.ndim == 2 else self._traced_pictures, y, noise_std)

    def untraced(self, y: np.ndarray, noise_std: float | None = None) -> Arrays:
        """The same, one operation at a time, which spares the seconds that tracing takes."""
        return _on_arrays(self.rows if y.ndim == 2 else self.pictures, y, noise_std)

    def is_worth_tracing(self, num_rows: int, rows_each: int | None = None) -> bool:
        """For a file that nothing is to follow. `rows_each` is the number of a picture's blocks."""
        at_once = self._fixed_rows or rows_each or self._most_rows
        return self.reconstructor.searches or num_rows > _UNTRACED_TILES * at_once

    def rows(
        self,
        y: tf.Tensor,
        noise_std: tf.Tensor | float = UNKNOWN_NOISE,
        gain: tf.Tensor | float = 1.0,
    ) -> Tensors:
        """y = gain · A x + noise, with `noise_std` in the units of y, negative if unknown.

        Both are scalars, or have one value for each row.
        """
        noise_std, gain = (
            tf.reshape(each, [-1, 1]) + tf.zeros_like(y[:, :1]) for each in (noise_std, gain)
        )
        # The noise travels as a last column, so that it is cut into the same tiles.
        rows = tf.concat([y / gain, noise_std / abs(gain)], axis=1)
        result = self._in_tiles(lambda tile: self._explained(tile[:, :-1], tile[:, -1]), rows)
        return result | {"noise_std": result["noise_std"] * abs(gain[:, 0])}

    def pictures(self, y: tf.Tensor, noise_std: tf.Tensor | float = UNKNOWN_NOISE) -> Tensors:
        """Blocks [P, rows, columns, m] -> pictures [P, rows·H, columns·W, C], the rest by block."""
        operator = BlockOperator(self.operator, tf.shape(y)[1], tf.shape(y)[2])
        rows = tf.reshape(y, [-1, operator.num_measurements])
        if self._fixed_rows:
            result, whole = self.rows(rows, noise_std), operator.join
        else:
            result, whole = self._recover(operator, rows, noise_std), tf.identity
        return {
            name: whole(value) if value.shape.rank == 4 else operator.by_picture(value)
            for name, value in result.items()
        }

    @functools.cached_property
    def calibrated(self) -> Callable[..., Tensors]:
        """`rows`, traced once for all the signatures of an export that share it."""
        specs = tf.TensorSpec([None, self.operator.num_measurements]), *[tf.TensorSpec(None)] * 2
        return tf.function(self.rows, autograph=False).get_concrete_function(*specs)

    def _explained(self, y: tf.Tensor, noise_std: tf.Tensor | float) -> Tensors:
        """Under the operator that really measured this tile, and at the noise that it shows."""
        shown = None if self.reconstructor.judges_noise else self.operator.noise_shown(y)
        if shown is not None:
            floor = self.operator.noise_unit * self.reconstructor.floor_level**0.5
            noise_std = tf.where(noise_std < 0, tf.maximum(shown, floor), noise_std)
        departure = self.operator.departure
        if departure is None:
            return self._recover(self.operator, y, noise_std)
        return tf.cond(
            tf.reduce_all(tf.math.is_finite(y)) & departure.shows_in(y),
            lambda: self._recover(*departure.explain(y), noise_std),
            lambda: self._recover(self.operator, y, noise_std),
        )

    def _recover(self, operator: Operator, y: tf.Tensor, noise_std: tf.Tensor | float) -> Tensors:
        # Zeros stand in for a bad row, which would otherwise spread across a picture's blocks.
        finite = tf.reduce_all(tf.math.is_finite(y), axis=1)
        y = tf.where(finite[:, None], y, 0.0)
        result = self.reconstructor.recover(operator, y, noise_std)
        misfit = tf.where(finite, self.verdict.misfit(operator, y, result), math.nan)
        fields = {name: value for name, value in result._asdict().items() if value is not None}
        valid = self.verdict.valid(operator, y, result, misfit, noise_std >= 0)
        if operator.block is self.operator.block:  # Else y is no longer the detector's own.
            valid &= ~is_stuck(self.operator, y)
        return fields | {"misfit": misfit, "valid": valid}

    def _in_tiles(self, function: Callable[[tf.Tensor], Tensors], y: tf.Tensor) -> Tensors:
        """Tiles keep the work in the processor's cache, and in flat memory."""
        count, width, most = tf.shape(y)[0], y.shape[1], self._fixed_rows or self._most_rows
        tiles = tf.maximum(1, (count + most - 1) // most)
        # Given a fixed size, TensorFlow keeps every picture of zeros or ones as a constant.
        size = tf.maximum(1, (count + tiles - 1) // tiles)
        size = most if self.reconstructor.searches else size
        padded = tf.reshape(tf.pad(y, [[0, tiles * size - count], [0, 0]]), [tiles, size, width])
        stacked = _for_each(function, padded)
        return {
            name: tf.reshape(value, [-1, *value.shape[2:]])[:count]
            for name, value in stacked.items()
        }

    @functools.cached_property
    def _traced_rows(self) -> Callable:
        return self._traced(self.rows, [None])

    @functools.cached_property
    def _traced_pictures(self) -> Callable:
        return self._traced(self.pictures, [None, None, None])

    def _traced(self, function: Callable, leading: list[None]) -> Callable:
        specs = tf.TensorSpec([*leading, self.operator.num_measurements]), tf.TensorSpec([])
        traced = tf.function(lambda y, noise_std: function(y, noise_std), autograph=False)
        return traced.get_concrete_function(*specs)


def _on_arrays(function: Callable[..., Tensors], y: np.ndarray, noise_std: float | None) -> Arrays:
    level = np.float32(UNKNOWN_NOISE if noise_std is None else noise_std)
    result = function(tf.constant(y, tf.float32), tf.constant(level))
    return {name: value.numpy() for name, value in result.items()}


def _for_each(function: Callable[[tf.Tensor], Tensors], tiles: tf.Tensor) -> Tensors:
    if tf.executing_eagerly():
        return tf.nest.map_structure(lambda *parts: tf.stack(parts), *map(function, tiles))
    traced = tf.function(function, autograph=False).get_concrete_function(
        tf.TensorSpec(tiles.shape[1:])
    )
    dtypes = {name: value.dtype for name, value in traced.structured_outputs.items()}
    return tf.map_fn(traced, tiles, fn_output_signature=dtypes, parallel_iterations=2)
