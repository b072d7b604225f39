"""Additive white Gaussian noise, in the units of y."""

import math

import numpy as np
import tensorflow as tf

from csgan_tf.chunks import index_chunks
from csgan_tf.sensing.blocks import cut
from csgan_tf.sensing.operator import Operator

# The CSGAN paper's level for N(0, 1) entries: 0.1 on images in [-1, 1].
PAPER_NOISE_STD = 0.05
_PAGE_VALUES = 2**16


def default_noise_std(operator: Operator) -> float:
    """The paper's noise level, in proportion to the size of the operator's entries."""
    # A drawn Gaussian matrix has an rms only near 1; the paper's level is for the distribution.
    return PAPER_NOISE_STD * (1.0 if operator.name == "gaussian" else operator.entry_rms)


def noise_floor(operator: Operator, given: float | None) -> float:
    return default_noise_std(operator) if given is None else given


def add_noise(y: tf.Tensor, noise_std: float | tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """y [B, m] plus noise of a scalar or [B] level, a pure function of the integer seed [2]."""
    level = tf.reshape(tf.cast(noise_std, tf.float32), [-1, 1])
    return y + level * tf.random.stateless_normal(tf.shape(y), seed)


def noise_std_at_snr(y: tf.Tensor, snr_db: float | tf.Tensor) -> tf.Tensor:
    """rms(y) / 10^(snr / 20) for each row of y [B, m]. `snr_db` is a scalar or [B]."""
    rms = tf.sqrt(tf.reduce_mean(tf.square(y), axis=-1))
    return rms / 10.0 ** (tf.cast(snr_db, tf.float32) / 20.0)


def simulate(
    operator: Operator,
    images: np.ndarray,
    noise_std: float | np.ndarray,
    seed: int,
    first_row: int = 0,
) -> np.ndarray:
    """Measures images [N, H, W, C] with noise of a scalar or [N] level, giving float32 [N, m].

    Row i's noise depends only on (seed, first_row + i), however the images are split into calls.
    """
    y = _unit_noise(len(images), operator.num_measurements, seed, first_row)
    y *= np.asarray(noise_std, np.float32).reshape(-1, 1)
    for rows in index_chunks(len(images), operator.image_shape):
        y[rows] += np.asarray(operator.forward(tf.constant(np.asarray(images[rows], np.float32))))
    return y


def simulate_pictures(
    block: Operator, pictures: np.ndarray, noise_std: float, seed: int, first_row: int = 0
) -> np.ndarray:
    """As `simulate`, for pictures of any size in blocks, giving [P, rows, columns, m]."""
    blocks = cut(pictures, block)
    y = simulate(block, blocks.reshape(-1, *block.image_shape), noise_std, seed, first_row)
    return y.reshape(*blocks.shape[:3], block.num_measurements)


def _unit_noise(rows: int, columns: int, seed: int, first_row: int) -> np.ndarray:
    """Rows of one endless N(0, 1) table, drawn in fixed pages that each have their own stream."""
    page_rows = max(1, _PAGE_VALUES // columns)
    first_page, offset = divmod(first_row, page_rows)
    pages = np.empty((math.ceil((offset + rows) / page_rows), page_rows, columns), np.float32)
    for number, page in enumerate(pages, first_page):
        stream = np.random.SeedSequence(seed % 2**64, spawn_key=(number,))
        np.random.default_rng(stream).standard_normal(dtype=np.float32, out=page)
    return pages.reshape(-1, columns)[offset : offset + rows]
