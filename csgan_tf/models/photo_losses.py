"""How the photograph prior's answers are marked: its pictures, their `std` and the judged noise."""

from collections.abc import Sequence

import tensorflow as tf

from csgan_tf.models.losses import surprise
from csgan_tf.models.photo_lessons import Lesson
from csgan_tf.networks.photo import PhotoNetwork
from csgan_tf.presets import FAST_ROUNDS
from csgan_tf.recovery.photo.evidence import Evidence, JointEvidence
from csgan_tf.recovery.photo.rounds import Estimate, estimates, loudness

# The loss stops caring about a squared error that is well under this.
_SMALL_ERROR = 1e-4
_FAST_WEIGHT, _EARLY_WEIGHT, _SPREAD_WEIGHT, _NOISE_WEIGHT = 0.15, 0.02, 0.05, 0.03
# Differences between channels are faint, and so count for little of a picture's error.
_DIFFERENCE_WEIGHT = 0.5
# Judging too little noise fills a picture with it, while too much only holds back some detail.
_FIRST_QUANTILE, _WORKING_QUANTILE = 0.85, 0.65


def losses(network: PhotoNetwork, lessons: Sequence[Lesson]) -> dict[str, tf.Tensor]:
    """The loss over all rounds, and its parts for the last. Every dB of error is worth the same."""
    parts = [Evidence(lesson.seen, lesson.seed) for lesson in lessons]
    evidence, pairs = JointEvidence(parts), list(zip(parts, lessons, strict=True))
    truth = tf.concat([part.to_planes(lesson.images) for part, lesson in pairs], 0)
    true_noise = tf.concat([part.as_noise(lesson.true_level) for part, lesson in pairs], 0)
    is_mean = evidence.places == 0
    lowest = tf.where(is_mean, 0.0, -1.0)[:, None, None, None]
    weights = tf.where(is_mean, 1.0, _DIFFERENCE_WEIGHT)

    def misjudgement(estimate: Estimate, quantile: float) -> tf.Tensor:
        excess = estimate.judged - loudness(true_noise)
        cost = 2 * tf.maximum((1 - quantile) * excess, -quantile * excess)
        return tf.reduce_mean((1 - evidence.is_told) * cost)

    start, *rounds = estimates(network, evidence)
    total = _NOISE_WEIGHT * misjudgement(start, _FIRST_QUANTILE)
    for number, estimate in enumerate(rounds, 1):
        is_last = number == len(rounds)
        squares = tf.square(tf.clip_by_value(estimate.planes, lowest, 1.0) - truth)
        errors = tf.math.log(tf.reduce_mean(squares, [1, 2, 3]) + _SMALL_ERROR)
        error = tf.reduce_mean(weights * errors)
        spread = surprise(squares, estimate.log_variance)
        noise = misjudgement(estimate, 0.5 if is_last else _WORKING_QUANTILE)
        weight = 1.0 if is_last else _FAST_WEIGHT if number == FAST_ROUNDS else _EARLY_WEIGHT
        total += weight * (error + _SPREAD_WEIGHT * spread) + _NOISE_WEIGHT * noise
    return {"loss": total, "log_error": error, "spread": spread, "misjudged_noise": noise}
