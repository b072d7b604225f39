"""How large y is."""

import numpy as np
import tensorflow as tf


def row_rms(y: tf.Tensor, unit: float) -> tf.Tensor:
    """Dividing by the operator's `unit` first keeps the squares inside float32's range."""
    return unit * tf.sqrt(tf.reduce_mean(tf.square(y / unit), axis=1))


def row_levels(y: np.ndarray) -> np.ndarray:
    """The rms of each row, in float64."""
    return np.sqrt(np.mean(np.square(y, dtype=np.float64), axis=1))


def bright_level(levels: np.ndarray) -> float:
    """The level of a file's bright rows, however many dark ones surround them."""
    # From ten rows up, one glitch cannot set the level.
    peak = np.quantile(levels, 0.995, method="lower" if len(levels) >= 10 else "higher")
    return float(np.quantile(levels[levels >= peak / 4], 0.9, method="nearest"))
