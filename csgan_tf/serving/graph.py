"""A trained model as graph functions. The library calls them and the export saves them."""

import math
from collections.abc import Callable

import tensorflow as tf

from csgan_tf.models.classifier import LatentClassifier
from csgan_tf.models.prior import UNKNOWN_NOISE, Grid, Prior
from csgan_tf.sensing.blocks import to_pictures
from csgan_tf.sensing.operator import Operator

Tensors = dict[str, tf.Tensor]

_SEARCH_TILE_ROWS = 8
# Work is tiled to stay in the processor's cache and in flat memory.
_TILE_PIXELS = 2**16
_LEAST_TILE_ROWS = 16


class Endpoints:
    """Each method takes and gives float32 tensors whose first axis may have any length.

    A latent search amplifies the last bit of its arithmetic, which varies with a row's place in a
    matrix product. So `repeatable` searches one row at a time, its restarts side by side. Scores
    over many rows do not need that, and take half the time without it.
    """

    def __init__(
        self,
        model: Prior,
        misfit_threshold: float = math.inf,
        classifier: LatentClassifier | None = None,
        recovery: str | None = None,
        operator: Operator | None = None,
        repeatable: bool = True,
    ) -> None:
        self._search_rows = 1 if repeatable else _SEARCH_TILE_ROWS
        self.model, self.classifier = model, classifier
        self.operator = operator or model.operator
        self._threshold, self._recovery = misfit_threshold, model.checked_recovery(recovery)

    def reconstruct(
        self,
        y: tf.Tensor,
        noise_std: tf.Tensor | float = UNKNOWN_NOISE,
        gain: tf.Tensor | float = 1.0,
    ) -> Tensors:
        """y = gain · A x + noise, with `noise_std` in the units of y, negative if unknown."""
        return self._in_tiles(lambda tile: self._recover(tile / gain, noise_std / abs(gain)), y)

    def picture(self, y: tf.Tensor, noise_std: tf.Tensor | float = UNKNOWN_NOISE) -> Tensors:
        """Blocks [P, rows, columns, m] -> `images` [P, rows·H, columns·W, C], the rest by block."""
        shape = tf.shape(y)
        grid = shape[1], shape[2]
        rows = tf.reshape(y, [-1, self.operator.num_measurements])
        if self.model.searches:
            result = self.reconstruct(rows, noise_std)
        else:
            result = self._recover(rows, noise_std, grid)
        return {
            name: to_pictures(value, *grid)
            if value.shape.rank == 4
            else tf.reshape(value, [shape[0], *grid, *value.shape[1:]])
            for name, value in result.items()
        }

    def probabilities(self, result: Tensors, kind: str = "network") -> tf.Tensor:
        """Class probabilities [B, classes] from what `reconstruct` gave."""
        if self.classifier is not None:
            return self.classifier.probabilities(result["latents"], kind)
        assert self.model.classifier is not None
        return tf.nn.softmax(self.model.classifier(result["images"], result["latents"]))

    def _recover(self, y: tf.Tensor, noise_std: tf.Tensor | float, grid: Grid = (1, 1)) -> Tensors:
        # Zeros stand in for a bad row, which would otherwise spread across a picture's blocks.
        finite = tf.reduce_all(tf.math.is_finite(y), axis=1)
        y = tf.where(finite[:, None], y, 0.0)
        recovered = self.model.recover(y, noise_std, self._recovery, self.operator, grid)
        misfit = tf.where(finite, recovered.misfit, math.nan)
        return recovered._replace(misfit=misfit)._asdict() | {"valid": misfit <= self._threshold}

    def _in_tiles(self, function: Callable[[tf.Tensor], Tensors], y: tf.Tensor) -> Tensors:
        count, width = tf.shape(y)[0], y.shape[1]
        if self.model.searches:
            size = self._search_rows
            tiles = tf.maximum(1, (count + size - 1) // size)
        else:
            most = max(_LEAST_TILE_ROWS, _TILE_PIXELS // math.prod(self.operator.image_shape))
            tiles = tf.maximum(1, (count + most - 1) // most)
            size = tf.maximum(1, (count + tiles - 1) // tiles)
        padded = tf.reshape(tf.pad(y, [[0, tiles * size - count], [0, 0]]), [tiles, size, width])
        traced = tf.function(function, autograph=False).get_concrete_function(
            tf.TensorSpec(padded.shape[1:])
        )
        dtypes = {name: value.dtype for name, value in traced.structured_outputs.items()}
        stacked = tf.map_fn(traced, padded, fn_output_signature=dtypes, parallel_iterations=2)
        return {
            name: tf.reshape(value, [-1, *value.shape[2:]])[:count]
            for name, value in stacked.items()
        }
