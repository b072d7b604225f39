"""The noise that several rows of y share, which shows in the plainest of them."""

import numpy as np
import tensorflow as tf

from csgan_tf.chunks import rows_per_chunk
from csgan_tf.instrument.likelihood import MOST_FREEDOM, SIGNIFICANT, Likelihood, in_double
from csgan_tf.recovery.observation import UNKNOWN_NOISE, Observation
from csgan_tf.recovery.photo.withholding import withholding
from csgan_tf.sensing.brightness import row_levels
from csgan_tf.sensing.operator import Operator

JUDGED_ROWS = 256
_BANDS, _TRIED_ROWS = 32, 8
# Both as variances, and as shares of the mean square of all that is judged.
_CONTRASTS, _NOISES = np.logspace(-5, 2, 22), np.logspace(-6, 0.5, 40)


def evident_noise(
    likelihood: Likelihood, y: np.ndarray, floor_level: float, is_one_picture: bool = False
) -> float | None:
    """The likeliest noise_std, if it explains y significantly better than the floor does.

    Bright rows count for most. Photon noise and an inexact A both grow with the light, and the
    bright rows are the ones that hold a picture.
    """
    operator, energies = likelihood.operator, row_levels(y) ** 2
    chosen = np.argsort(-energies)[: min(JUDGED_ROWS, rows_per_chunk(operator.image_shape))]
    if not energies.any():
        return None
    y, weights = in_double(y[chosen]), energies[chosen] / energies.max()
    spectrum, counts, sums = _in_bands(likelihood, y)
    if not (size := weights @ sums.sum(axis=1) / weights.sum() / counts.sum()) > 0:
        return None
    noises = floor_level * operator.noise_unit**2 / size + _NOISES
    variances = _CONTRASTS[:, None, None] * spectrum + noises[:, None]
    logs = -((1 / variances) @ sums.T / size + (np.log(variances) @ counts)[..., None]) / 2
    totals = np.logaddexp.reduce(logs, axis=0) @ weights
    # Many images of one kind share their departure from the spectrum, and so prove little more.
    worth = 1.0 if is_one_picture else min(1.0, MOST_FREEDOM / (weights.sum() * counts.sum()))
    if worth * (totals.max() - totals[0]) < SIGNIFICANT**2 / 2:
        return None
    noise_std = float(np.sqrt(size * noises[totals.argmax()]))
    return None if _is_sparse(operator, y[:_TRIED_ROWS], noise_std, floor_level) else noise_std


def _in_bands(likelihood: Likelihood, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each band's variance and size, and each row's energy in it. The last band is pure noise."""
    (coefficients, outside), spectrum = likelihood.split_uneven(y), likelihood.spectrum
    order = np.argsort(-spectrum)
    # Bands widen as the spectrum flattens.
    edges = np.unique(np.geomspace(1, len(order) + 1, _BANDS).astype(int)[:-1] - 1)
    counts = np.diff(edges, append=len(order))
    variances = np.add.reduceat(spectrum[order], edges) / counts / spectrum.mean()
    sums = np.add.reduceat(coefficients[:, order] ** 2, edges, axis=1)
    return (
        np.append(variances, 0.0),
        np.append(counts, likelihood.spare),
        np.c_[sums, np.sum(outside**2, axis=1)],
    )


def _is_sparse(operator: Operator, y: np.ndarray, noise_std: float, floor_level: float) -> bool:
    """Points and bars have the spectrum of noise. Unlike noise, they predict withheld entries.

    Each row is recovered twice in one batch: first as if it were exact, and then at `noise_std`.
    """

    def is_win(exact_first: tf.Tensor, noisy_last: tf.Tensor) -> tf.Tensor:
        exact, noisy = tf.split(exact_first, 2)[0], tf.split(noisy_last, 2)[1]
        return tf.reduce_sum(exact) < tf.reduce_sum(noisy) / 2

    def wins(rows: tf.Tensor, told: tf.Tensor) -> tf.Tensor:
        _, missed = withholding(Observation.of(operator, rows, told, floor_level), is_win)
        return is_win(missed, missed)

    specs = tf.TensorSpec([None, y.shape[1]]), tf.TensorSpec([None])
    traced = operator.cached(
        (_is_sparse, floor_level), lambda: tf.function(wins, specs, autograph=False)
    )
    rows, told = np.tile(y, (2, 1)), np.repeat([UNKNOWN_NOISE, noise_std], len(y))
    return bool(traced(np.float32(rows), np.float32(told)))
