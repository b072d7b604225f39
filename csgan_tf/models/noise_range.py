"""Training measurements from the instrument's noise floor up to the lowest supported SNR."""

import tensorflow as tf

from csgan_tf.models.randomness import Draws
from csgan_tf.models.trainer import Trainer
from csgan_tf.recovery.observation import UNKNOWN_NOISE
from csgan_tf.sensing.noise import add_noise, noise_std_at_snr

LOWEST_SNR_DB = 10.0
# One picture in this many is above the floor, and the model is told the level of this share.
_NOISY_PERIOD = 4
_TOLD_SHARE = 0.3
# Noise this far below the loudest cannot be told from none.
_RANGE = 50
# Judging noise takes about this many steps at full weight to learn.
_JUDGING_STEPS, _LEAST_WEIGHT = 2400, 0.4


def noisy_weight(steps: int) -> float:
    """How much a noisy row counts in a run of `steps`.

    With few measurements noise cannot be told from signal, and hedging for it blurs every row.
    """
    return min(1.0, max(_LEAST_WEIGHT, _JUDGING_STEPS / steps))


def loudest_noise(model: Trainer, y: tf.Tensor) -> tf.Tensor:
    """For each row, [B]. A dim image meets the same noise as the bright ones around it."""
    typical = model.typical_rms * 10 ** (-LOWEST_SNR_DB / 20)
    return tf.maximum(noise_std_at_snr(y, LOWEST_SNR_DB), typical)


def add_noise_over_range(
    model: Trainer, y: tf.Tensor, pictures: tf.Tensor, draws: Draws
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """y with noise, the noise_std that the model is told, and which rows are above the floor.

    The rows are the blocks of so many `pictures`, and those of one picture share its draws.
    """
    blocks = tf.shape(y)[0] // pictures
    turn = tf.range(pictures) + tf.cast(model.optimizer.iterations % _NOISY_PERIOD, tf.int32)
    noisy = tf.repeat(turn % _NOISY_PERIOD == 0, blocks)

    loudest = loudest_noise(model, y)
    ratio = tf.clip_by_value(model.noise_std / (loudest + 1e-30), 1 / _RANGE, 1.0)
    level = loudest * ratio ** tf.repeat(draws.uniform(pictures) ** 1.5, blocks)
    level = tf.maximum(tf.where(noisy, level, 0.0), model.noise_std)

    told = tf.repeat(draws.uniform(pictures) < _TOLD_SHARE, blocks)
    return add_noise(y, level, draws.seed()), tf.where(told, level, UNKNOWN_NOISE), noisy
