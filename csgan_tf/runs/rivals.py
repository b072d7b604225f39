"""What a run has to beat: the inverse, the linear estimate and the shipped prior."""

import dataclasses
import math
from collections.abc import Callable
from typing import Self

import numpy as np
import tensorflow as tf

from csgan_tf.archives import Arrays
from csgan_tf.chunks import in_batches, rows_per_chunk, spread_indices
from csgan_tf.models.shipped import shipped_network
from csgan_tf.models.state import get_state, named_variables, set_state
from csgan_tf.recovery.baselines.gaussian import Inverse, StationaryPrior
from csgan_tf.recovery.linear import LinearEstimate, LinearRecovery
from csgan_tf.recovery.photo.reconstructor import PhotoRecovery
from csgan_tf.recovery.reconstructor import Reconstructor
from csgan_tf.sensing.blocks import covering
from csgan_tf.sensing.noise import simulate_pictures
from csgan_tf.sensing.operator import Operator

_TRIAL_IMAGES, _TRIAL_VALUES = 32, 2**18


@dataclasses.dataclass(frozen=True)
class Rivals:
    """
    Attributes:
        linear: fitted to the run's images. Without it, `stationary` is the linear estimate.
        images: a few held-out images, on which to try the rivals under another operator.
    """

    linear: LinearEstimate | None = None
    images: np.ndarray | None = None

    def under(self, operator: Operator, floor_level: float) -> dict[str, Reconstructor]:
        linear = StationaryPrior(operator) if self.linear is None else LinearRecovery(self.linear)
        rivals: dict[str, Reconstructor] = {
            "inverse": Inverse(operator),
            "linear": linear,
            "shipped": PhotoRecovery(shipped_network()),
        }
        for each in rivals.values():
            each.floor_level = floor_level
        return rivals

    def to_arrays(self, winner: str | None) -> Arrays:
        """The linear estimate is large, so it is kept only where it won."""
        arrays = {"winner": np.array(winner or "")}  # An empty file would count as damaged.
        if self.images is not None:
            count = min(_TRIAL_IMAGES, math.ceil(_TRIAL_VALUES / self.images[0].size))
            arrays["validation_images"] = self.images[
                spread_indices(len(self.images), count)
            ].astype(np.float16)
        if winner == "linear" and self.linear is not None:
            arrays |= get_state(named_variables({"linear": self.linear}))
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays, operator: Operator) -> Self:
        linear, images = None, arrays.get("validation_images")
        if "linear.mean" in arrays:
            linear = LinearEstimate(operator)
            set_state(named_variables({"linear": linear}), arrays)
        return cls(linear, None if images is None else images.astype(np.float32))


def winner(own_error: float, rival_errors: dict[str, float]) -> str | None:
    """The best rival, if it beats the run."""
    better = [name for name, error in rival_errors.items() if error < own_error]
    return min(better, key=rival_errors.__getitem__, default=None)


def trial(block: Operator, images: np.ndarray, noise_std: float) -> Callable[..., float]:
    """A function from a reconstructor to its MSE on these images, or pictures of blocks."""
    y = simulate_pictures(block, images, noise_std, seed=0)
    return lambda each: float(np.square(recovered(each, block, y) - images).mean())


def recovered(reconstructor: Reconstructor, block: Operator, y: np.ndarray) -> np.ndarray:
    """From rows, or from blocks [P, rows, columns, m]. Used once, a graph would not pay."""
    grid = y.shape[1:3] if y.ndim == 4 else (1, 1)
    operator = covering(block, np.multiply(grid, block.image_shape[:2]).tolist())
    size = rows_per_chunk(operator.image_shape, 2 * reconstructor.tile_values)
    tiles = (tile.reshape(-1, y.shape[-1]) for tile in in_batches(y, size))
    return np.concatenate([reconstructor.recover(operator, tf.constant(t)).images for t in tiles])
