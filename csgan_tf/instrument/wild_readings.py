"""Single readings that the rest of their row contradicts: spikes, dropouts, a stray flash."""

import logging

import numpy as np
import tensorflow as tf

from csgan_tf.chunks import rows_per_chunk
from csgan_tf.data.arrays.measurements import Rows
from csgan_tf.instrument.likelihood import (
    ROUNDING,
    SIGNIFICANT,
    Likelihood,
    as_deviations,
    in_double,
)

logger = logging.getLogger(__name__)

# Standard deviations. By chance, one reading in 500 million lies this far out.
_WILD = 6.0
_MOST_IN_A_ROW = 8
# Of a normal distribution: the median deviation, and how much of a sample's worth it keeps.
_MEDIAN_DEVIATION, _MEDIAN_EFFICIENCY = 0.6745, 0.37
# Random patterns spread over a third of the pixels and of the frequencies, or more.
_SPREAD_OUT = 1 / 8


def without_wild_readings(file: Rows, likelihood: Likelihood) -> Rows:
    """With each wild reading replaced by what the others predict. The same file if it has none."""
    size, found = rows_per_chunk(likelihood.operator.image_shape), []
    for number, y in enumerate(file.chunks(size)):
        mended = mended_rows(likelihood, in_double(y))
        rows, entries = np.nonzero(mended != y)
        found.append((number * size + rows, entries, mended[rows, entries]))
    rows, entries, values = map(np.concatenate, zip(*found, strict=True))
    if not len(rows):
        return file
    logger.warning(
        "Wild readings: %d, the first in row %d, entry %d (counting from 0). Each is replaced by "
        "what the rest of its row predicts. --nocheck keeps them.",
        *(len(rows), rows[0], entries[0]),
    )
    return file.with_values(rows, entries, values)


def mended_rows(likelihood: Likelihood, y: np.ndarray) -> np.ndarray:
    """One reading at a time, since a large one makes its neighbours look wild too."""
    y, rows = y.copy(), np.arange(len(y))
    if not likelihood.operator.orthonormal:
        return y
    freedom = max(1.0, _MEDIAN_EFFICIENCY * likelihood.operator.rank)
    for _ in range(_MOST_IN_A_ROW):
        surprise = likelihood.surprise(y[rows])
        scores = abs(surprise) / likelihood.usual_surprise
        is_suspect = scores.max(axis=1) > SIGNIFICANT * _typical(scores)
        if not is_suspect.any():
            break
        rows, surprise, scores = rows[is_suspect], surprise[is_suspect], scores[is_suspect]
        entries, errors = _culprits(likelihood, surprise, scores)
        rest = likelihood.surprise(y[rows] - errors[:, None] * _spikes(entries, y.shape[1]))
        usual = _typical(abs(rest) / likelihood.usual_surprise) + ROUNDING * scores.max(axis=1)
        is_wild = as_deviations((scores.max(axis=1) / usual) ** 2, freedom) > _WILD
        is_wild &= abs(errors) > _WILD * _resolution(y[rows])
        if is_wild.any():
            chosen = rows[is_wild], entries[is_wild], errors[is_wild]
            is_wild[is_wild] = _is_no_scene(likelihood, y[chosen[0]], *chosen[1:])
        if not is_wild.any():
            break
        rows = rows[is_wild]
        y[rows, entries[is_wild]] -= errors[is_wild]
    return y


def _typical(scores: np.ndarray) -> np.ndarray:
    return np.median(scores, axis=1) / _MEDIAN_DEVIATION


def _resolution(y: np.ndarray) -> np.ndarray:
    """The least step between two readings of a row. In dim light that is one photon."""
    steps, rounding = np.diff(np.sort(y)), ROUNDING * abs(y).max(axis=1, keepdims=True)
    is_counted = np.mean(steps == 0, axis=1) > 0.5
    least = np.where(steps > rounding, steps, np.inf).min(axis=1)
    return np.where(is_counted, least, rounding[:, 0])


def _culprits(
    likelihood: Likelihood, surprise: np.ndarray, scores: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's worst entry and its error. The two of a pair score alike, so both are tried."""
    suspects, every = np.argpartition(scores, -2, axis=1)[:, -2:], np.arange(len(scores))
    precisions = np.stack(
        [likelihood.surprise(_spikes(each, scores.shape[1]))[every, each] for each in suspects.T], 1
    )
    errors = np.take_along_axis(surprise, suspects, 1) / np.maximum(precisions, 1e-200)
    worse = np.argmax(errors**2 * precisions, axis=1)
    return suspects[every, worse], errors[every, worse]


def _is_no_scene(
    likelihood: Likelihood, y: np.ndarray, entries: np.ndarray, errors: np.ndarray
) -> np.ndarray:
    """A star under inpainting, or a grating under Hadamard patterns, is one large reading too.

    So a reading is wild only if the scene that would cause it is pure speckle, or needs more light
    than there is, or if redundant patterns contradict it.
    """
    operator, spikes = likelihood.operator, _spikes(entries, y.shape[1])
    mended = y - errors[:, None] * spikes
    white = operator.whiten(tf.constant(operator.noise_unit * spikes, tf.float32))
    scenes = in_double(operator.backproject(white))
    # Dithered patterns have speckle for such a scene, yet they were made to catch real ones.
    patterns = in_double(operator.rows(entries))
    shapes = scenes, patterns - patterns.mean(axis=(1, 2), keepdims=True)
    views = (*shapes, *(np.fft.fft2(each, axes=(1, 2)) for each in shapes))
    is_speckle = np.min([spread(each) for each in views], axis=0) > _SPREAD_OUT

    glow = operator.glow - np.median(operator.glow)
    shows_light = np.linalg.norm(glow) > operator.noise_unit / 2
    light = abs((mended - np.median(mended, 1, keepdims=True)) @ glow) / (glow @ glow + 1e-200)
    brightest = abs(patterns).max(axis=(1, 2, 3))
    is_too_large = shows_light & (abs(errors) > 2 * light * scenes[0].size * brightest)

    before, after = (np.sum(likelihood.split_uneven(each)[1] ** 2, axis=1) for each in (y, mended))
    noise = after / max(1, likelihood.spare) + (ROUNDING * abs(y).max(axis=1)) ** 2
    is_contradicted = as_deviations(np.maximum(before - after, 0) / noise, max(1, likelihood.spare))
    return is_speckle | is_too_large | (is_contradicted > _WILD)


def spread(images: np.ndarray) -> np.ndarray:
    """The share of each image's values that would hold its energy, were they equally large."""
    energy = abs(images.reshape(len(images), -1)) ** 2
    return energy.mean(axis=1) ** 2 / (np.mean(energy**2, axis=1) + 1e-200)


def _spikes(entries: np.ndarray, width: int) -> np.ndarray:
    return in_double(entries[:, None] == np.arange(width))
