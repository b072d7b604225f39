"""What y says of its own offset, sign and scale.

The offset comes from the fit of a texture, and the rest from how bright that fit comes out.
"""

import math
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from csgan_tf import complex_rows
from csgan_tf.instrument.likelihood import ROUNDING, SIGNIFICANT, as_deviations, in_double
from csgan_tf.instrument.texture import TextureFit
from csgan_tf.instrument.verdict import DIMMEST
from csgan_tf.sensing.operator import Operator

# A picture whose highlights lie above this is saturated. Up to the other, edges may only overshoot.
_BRIGHTEST, _OVERSHOOT = 1.5, 1.15
_COMPARED_ROWS = 16


class Units(NamedTuple):
    offset: float = 0.0
    sign: int = 1
    is_dim: bool = False  # Whether a gain of `sign` leaves a smooth estimate nearly black.
    saturates: bool = False
    doubt: float = 0.0  # The rms misfit of y that one standard error of the offset leaves.
    may_clip: bool = False


def find_units(operator: Operator, y: np.ndarray, seeks_offset: bool = True) -> Units | None:
    """From a few rows of a file. None if they are not A x as they stand, and show no picture."""
    y, seeks_offset = in_double(y), seeks_offset and not operator.is_complex
    offset = _offset_outside_range(operator, y) if seeks_offset else 0.0
    fit = TextureFit.of(operator, y - offset, seeks_offset and not offset)
    plain = fit.without_offset()
    if fit.offset_score < SIGNIFICANT / 2 and DIMMEST <= plain.highlight <= _BRIGHTEST:
        return Units(offset, may_clip=plain.highlight > _OVERSHOOT)
    if not fit.shows_picture:
        # Noise may push a picture somewhat off the scale, but it does not look like an offset.
        is_shifted = fit.at_judged_noise().offset_score > SIGNIFICANT - 1
        is_near = (
            -DIMMEST < plain.highlight < 2 * _BRIGHTEST
            or DIMMEST <= plain.at_judged_noise().highlight <= _BRIGHTEST
        )
        return Units(offset) if is_near and not is_shifted else None
    sharp = fit if fit.offset_score > SIGNIFICANT else plain
    smooth = sharp.at_judged_noise()
    is_dim, saturates = abs(sharp.highlight) < DIMMEST, abs(smooth.highlight) > _BRIGHTEST
    may_clip = abs(smooth.highlight) > _OVERSHOOT
    sign = -1 if smooth.highlight < 0 else 1
    return Units(offset + smooth.offset, sign, is_dim, saturates, smooth.doubt, may_clip)


def remaining_offset(operator: Operator, y: np.ndarray, images: np.ndarray) -> float:
    """What is left of the offset, if these images are right but for their contrast and level."""
    shown = np.asarray(operator.forward(images), float)
    terms = (np.c_[np.ones(y.shape[1]), operator.glow, row] for row in shown)
    fits = [np.linalg.lstsq(each, row)[0] for each, row in zip(terms, y, strict=True)]
    return float(np.median([weights[0] for weights in fits]))


def prefers_columns(operator: Operator, square: np.ndarray) -> bool:
    """Whether a square file's columns look much more like measured pictures than its rows."""
    surprises = []
    for rows in (square, square.T):
        rows = complex_rows.as_real(rows) if np.iscomplexobj(rows) else rows
        rows = rows[(rows != rows[:, :1]).any(axis=1)]  # A blank row is as likely either way.
        if not len(rows):
            return False
        y = in_double(rows[:: math.ceil(len(rows) / _COMPARED_ROWS)])
        surprises.append(TextureFit.of(operator, y, not operator.is_complex).surprises.mean())
    return bool(surprises[1] < surprises[0] + math.log(0.8))


def _offset_outside_range(operator: Operator, y: np.ndarray) -> float:
    """Redundant patterns, such as pairs, leave a part of y that no image can reach."""
    freedom = len(y) * (operator.num_measurements - operator.rank) - 1
    if not operator.orthonormal or freedom < 1 or not y.any():
        return 0.0
    rows = np.concatenate([np.ones_like(y[:1]), y / abs(y).max()])
    reached = operator.reachable(tf.constant(rows, tf.float32))
    even, outside = np.split(rows - np.asarray(reached), [1])
    if (size := np.sum(even**2)) < 1e-6 * even.size:
        return 0.0
    offset = np.mean(outside @ even.T) / size
    noise = max(np.sum((outside - offset * even) ** 2) / freedom, ROUNDING**2)
    score = as_deviations(offset**2 * size * len(y) / noise, freedom)
    return float(offset * abs(y).max()) if score > SIGNIFICANT else 0.0
