"""Files that are in the wrong order or layout, or that no image could have given."""

import dataclasses
import math
from collections.abc import Callable, Iterator

import numpy as np
import tensorflow as tf

from csgan_tf import complex_rows
from csgan_tf.archives import Arrays
from csgan_tf.chunks import rows_per_chunk
from csgan_tf.data.arrays.measurements import Rows
from csgan_tf.errors import InputError
from csgan_tf.instrument.likelihood import (
    MOST_FREEDOM,
    ROUNDING,
    SIGNIFICANT,
    Likelihood,
    in_double,
)
from csgan_tf.instrument.units import prefers_columns
from csgan_tf.instrument.verdict import Verdict, is_stuck
from csgan_tf.instrument.wild_readings import mended_rows, spread
from csgan_tf.sensing.brightness import bright_level, row_levels
from csgan_tf.sensing.hadamard import in_other_orders, is_hadamard
from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.pairs import has_pairs

OVERRIDE = "--nocheck reconstructs it as it is."
_PROBE_ROWS, _PROBE_ENTRIES = 32, 2**13
# Noise at 10 dB leaves 0.3 of y unexplained.
_UNREACHABLE_SHARE = 0.5
# Student's t, so that the few large coefficients of a grating decide nothing.
_TAIL_FREEDOM, _SCALE_STEPS = 4, 3
_NOISE_RATIOS = 4.0 ** np.arange(-3, 7)  # to the median of the spectrum

Densities = tuple[np.ndarray, np.ndarray]


def check_order(file: Rows, likelihood: Likelihood) -> None:
    """Refuses a file that is far likelier as pictures once a known mistake is undone."""
    operator = likelihood.operator
    most = min(2 * _PROBE_ROWS, rows_per_chunk(operator.image_shape))
    y = in_double(file.spread(most))
    spreads = y.std(axis=1)
    # Uneven dark frames would hide it.
    as_stored = dataclasses.replace(file, offset=0.0).spread(most)
    if y.all() and np.all(is_stuck(operator, as_stored, least_light=0)):
        raise InputError(
            f"{file.label} has the same reading for every pattern, so the detector is saturated "
            f"or the patterns did not change; {OVERRIDE}"
        )
    count = np.clip(_PROBE_ENTRIES // y.shape[1], 1, _PROBE_ROWS)
    y = y[np.argsort(-spreads)[: min(count, np.count_nonzero(spreads))]]
    if not len(y):
        return
    own, leads = _log_densities(likelihood, y), {}
    for cause, other, rows in _undone_mistakes(likelihood, y):
        undone = _log_densities(other, rows)
        lead, chance = _lead(undone, own, likelihood.spare)
        share = min(1.0, MOST_FREEDOM / (own[0].size + len(y) * likelihood.spare))
        if lead > SIGNIFICANT * chance and share * lead > SIGNIFICANT**2 / 2:
            # A wild reading spoils the right order too, and may fall where a wrong one hides it.
            mended = _log_densities(likelihood, mended_rows(likelihood, y))
            if _lead(undone, mended, likelihood.spare)[0] > -lead / 2:
                leads[cause] = lead
    if leads:
        raise InputError(
            f"{file.label} fits far better {max(leads, key=leads.__getitem__)}; {OVERRIDE}"
        )


def _lead(first: Densities, second: Densities, spare: int) -> tuple[float, float]:
    """In log likelihood, and its deviation by chance, as in Vuong's test."""
    inside, outside = (one - other for one, other in zip(first, second, strict=True))
    return inside.sum() + outside.sum(), math.sqrt(inside.size * inside.var() + len(inside) * spare)


def _undone_mistakes(
    likelihood: Likelihood, y: np.ndarray
) -> Iterator[tuple[str, Likelihood, np.ndarray]]:
    operator = likelihood.operator
    for shift, when, end in (-1, "late", "first"), (1, "early", "last"):
        rows = np.roll(y, shift, axis=1)
        cause = f"if it was recorded one frame {when}. Its {end} reading belongs to no pattern"
        yield cause, likelihood, rows
    if has_pairs(operator):
        cause = "with the signs of its pairs swapped. Put each pattern before its complement"
        yield cause, likelihood, y[:, np.arange(y.shape[1]) ^ 1]
    for advice, other in operator.cached(
        in_other_orders, lambda: in_other_orders(operator)
    ).items():
        if other.rank == operator.rank and (theirs := Likelihood.of(other)):
            yield f"with the patterns in another order: {advice}", theirs, y


def _log_densities(likelihood: Likelihood, y: np.ndarray) -> Densities:
    """Of each coefficient at its row's likeliest contrast and noise, and of each row's rest."""
    coefficients, outside = likelihood.split(likelihood.less_level(y))
    rounding = (ROUNDING * y.std(axis=1, keepdims=True)) ** 2
    # Every so many would fall in step with the Hadamard orders, and miss most kinds of pattern.
    every = np.sort(np.random.default_rng(0).permutation(coefficients.shape[1])[:_PROBE_ENTRIES])
    spectrum = likelihood.spectrum[every]
    shapes = (spectrum + _NOISE_RATIOS[:, None] * np.median(spectrum))[:, None]
    squares = (coefficients[:, every] ** 2 + rounding) / shapes
    scales = 2 * np.median(squares, axis=2, keepdims=True)
    for _ in range(_SCALE_STEPS):
        weights = (_TAIL_FREEDOM + 1) / (_TAIL_FREEDOM + squares / scales)
        scales = np.sum(weights * squares, 2, keepdims=True) / np.sum(weights, 2, keepdims=True)
    tails = (_TAIL_FREEDOM + 1) * np.log1p(squares / scales / _TAIL_FREEDOM)
    densities = -(tails + np.log(scales * shapes)) / 2
    best = densities[densities.sum(axis=2).argmax(axis=0), np.arange(len(y))]
    noise = np.mean(outside**2, axis=1, keepdims=True) + rounding
    by_row = -likelihood.spare / 2 * np.log(noise[:, 0])
    if is_hadamard(likelihood.operator):
        by_row += best.shape[1] / 2 * _patchiness(likelihood, coefficients)
    return best, by_row


def _patchiness(likelihood: Likelihood, coefficients: np.ndarray) -> np.ndarray:
    """Twice what a coefficient gains in log likelihood if the contrast may vary across the scene.

    Two orders of Hadamard patterns have nearly one spectrum, but a wrong order smears the detail.
    """
    operator, white = likelihood.operator, coefficients / np.sqrt(likelihood.spectrum)
    white /= abs(white).max(axis=1, keepdims=True) + 1e-100
    energy = tf.square(operator.backproject(tf.constant(white, tf.float32)))
    side = math.ceil(2 * math.sqrt(math.prod(operator.image_shape) / operator.rank))
    local = tf.nn.avg_pool2d(energy, side, max(1, side // 2), "SAME").numpy().mean(axis=3)
    mean = local.mean(axis=(1, 2), keepdims=True) + 1e-30
    # A test target has only a few coefficients, and no more than those can be evidence.
    active = np.minimum(1, 3 * spread(white))
    return -active * np.log(local / mean + 1e-3).mean(axis=(1, 2))


def check_trainable(operator: Operator, rows: Rows) -> None:
    """Refuses rows that no image in [0, 1] comes near, judged by projected gradient descent."""
    y = tf.constant(rows.spread(_PROBE_ROWS))
    images, step = 0 * operator.adjoint(y), float(operator.gains.max()) ** -2
    for _ in range(50):
        images += step * operator.adjoint(y - operator.forward(images))
        images = tf.clip_by_value(images, 0.0, 1.0)
    if tf.norm(y - operator.forward(images)) > _UNREACHABLE_SHARE * tf.norm(y):
        raise InputError(
            f"No images in [0, 1] explain {rows.label} under this operator. Give its --gain "
            "and --offset, and check --operator."
        )


def fits_better_transposed(
    operator: Operator,
    recover: Callable[[np.ndarray], Arrays],
    verdict: Verdict,
    square: np.ndarray,
) -> bool:
    """Whether a square file's columns look much more like measurements than its rows."""
    if not verdict.bright:
        if operator.name == "matrix" and len(square) == np.prod(operator.image_shape):
            raise InputError(
                "y has the same square shape as the matrix, as it has beside a PSF or a k-space "
                "mask. For those, give --operator=convolution --psf=FILE or --operator=fourier "
                "--mask=FILE; for a matrix, give --layout=rows or columns."
            )
        return prefers_columns(operator, square)
    misfits = []
    for rows in (square, square.T):
        rows = complex_rows.as_real(rows) if np.iscomplexobj(rows) else rows
        # The gain is not settled yet, so both readings are brought to the run's brightness.
        level = bright_level(row_levels(rows))
        probe = rows[:_PROBE_ROWS] * (verdict.bright / level if level else 1.0)
        misfits.append(np.median(recover(probe)["misfit"]))
    return bool(misfits[1] < 0.8 * misfits[0])
