"""What the photograph prior is shown in training, and how its answers are marked."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from csgan_tf.data.images.image_set import ImageSet
from csgan_tf.data.images.scenes import draw_scene
from csgan_tf.models import operator_pool
from csgan_tf.models.operator_pool import SIDE, Arrays, Frequencies, Tiles
from csgan_tf.models.randomness import Draws
from csgan_tf.networks.photo import PhotoNetwork
from csgan_tf.recovery.observation import LEAST_NOISE_LEVEL, Observation
from csgan_tf.recovery.photo.evidence import Evidence, JointEvidence
from csgan_tf.recovery.photo.rounds import FAST_ROUNDS, estimates

_CLEAN_SHARE, _TOLD_SHARE, _POISSON_SHARE = 0.45, 0.35, 0.15
_SNR_RANGE_DB = -2.0, 52.0
# The loss stops caring about an error well under this one, 43 dB, and a noise well under this.
_SMALL_ERROR, _SMALL_NOISE = 5e-5, 1.5e-3
_FAST_WEIGHT, _EARLY_WEIGHT, _SPREAD_WEIGHT, _NOISE_WEIGHT = 0.15, 0.02, 0.05, 0.03
# Judging too little noise would fill the linear estimate with it, and too much only blurs that.
_FIRST_QUANTILE = 0.9
# Past this many variances a squared error counts by its log, or one pixel could swamp a batch.
_GREAT_SURPRISE = 25.0
# Differences between channels are faint, and so count for little of a picture's error.
_DIFFERENCE_WEIGHT = 0.5


class Lesson(NamedTuple):
    images: tf.Tensor
    seen: Observation
    true_level: tf.Tensor  # of the noise in each picture, [P, 1]


class _Group(NamedTuple):
    """Pictures of a batch that share one operator."""

    eighths: int
    channels: int
    form: type[Tiles] | type[Frequencies]
    draw: Callable[[np.random.Generator], Arrays]


# Two channels teach a mean and a difference, which is all that any number of them comes to.
_GROUPS = {
    "random": _Group(3, 1, Tiles, operator_pool.random_tiles),
    "any": _Group(2, 1, Tiles, operator_pool.any_tiles),
    "frequencies": _Group(2, 1, Frequencies, operator_pool.frequencies),
    "colour": _Group(1, 2, Tiles, operator_pool.any_tiles),
}


def draw_batch(photos: ImageSet, rng: np.random.Generator, size: int) -> Arrays:
    """About `size` scenes and their operators, as arrays named GROUP/PART."""
    batch = {}
    for name, group in _GROUPS.items():
        count = max(1, round(size * group.eighths / 8))
        scenes = np.stack([draw_scene(photos, rng, SIDE, group.channels > 1) for _ in range(count)])
        if group.channels > 1:
            scenes = scenes[..., rng.permutation(3)[: group.channels]]
        parts = group.draw(rng) | {"images": scenes}
        batch |= {f"{name}/{part}": values for part, values in parts.items()}
    return batch


def lessons_of(batch: dict[str, tf.Tensor], draws: Draws) -> list[Lesson]:
    """Measures what `draw_batch` drew, from no noise to 0 dB, told and not told."""
    lessons = []
    for name, group in _GROUPS.items():
        parts = {key.split("/")[1]: batch[key] for key in batch if key.startswith(f"{name}/")}
        images, operator = parts["images"], group.form(group.channels, parts)
        clean, count = operator.project(images), tf.shape(images)[0]
        profile = operator.noise_variance(tf.ones([1, 1]))
        energy = tf.reduce_sum(tf.math.divide_no_nan(clean**2, profile), 1, keepdims=True)
        low, high = _SNR_RANGE_DB
        ratio = 10 ** -((low + (high - low) * draws.uniform(count, 1)) / 10)
        level = ratio * energy / tf.cast(operator.num_entries, tf.float32)
        level = tf.where(draws.uniform(count, 1) < _CLEAN_SHARE, 0.0, level) + LEAST_NOISE_LEVEL
        noise = operator.project(_unit_noise(images, level, draws))
        white = clean + tf.sqrt(level * profile) * _made_white(noise, operator, draws)
        told = draws.uniform(count, 1) < _TOLD_SHARE
        seen = Observation(operator, white, white, tf.where(told, level, LEAST_NOISE_LEVEL), told)
        lessons.append(Lesson(images, seen, level))
    return lessons


def losses(network: PhotoNetwork, lessons: Sequence[Lesson]) -> dict[str, tf.Tensor]:
    """The log of each plane's error, which makes every dB worth the same, and the side tasks."""
    parts = [Evidence(lesson.seen) for lesson in lessons]
    evidence, pairs = JointEvidence(parts), list(zip(parts, lessons, strict=True))
    truth = tf.concat([part.to_planes(lesson.images) for part, lesson in pairs], 0)
    true_noise = tf.concat([part.as_noise(lesson.true_level) for part, lesson in pairs], 0)
    is_mean = evidence.places == 0
    lowest = tf.where(is_mean, 0.0, -1.0)[:, None, None, None]
    weights = tf.where(is_mean, 1.0, _DIFFERENCE_WEIGHT)

    def misjudgement(judged: tf.Tensor, quantile: float) -> tf.Tensor:
        excess = tf.math.log((judged + _SMALL_NOISE) / (true_noise + _SMALL_NOISE))
        cost = 2 * tf.maximum((1 - quantile) * excess, -quantile * excess)
        return tf.reduce_mean((1 - evidence.is_told) * cost)

    start, *rounds = estimates(network, evidence)
    total = _NOISE_WEIGHT * misjudgement(start.judged_noise, _FIRST_QUANTILE)
    for number, estimate in enumerate(rounds, 1):
        squares = tf.square(tf.clip_by_value(estimate.planes, lowest, 1.0) - truth)
        error = tf.reduce_mean(
            weights * tf.math.log(tf.reduce_mean(squares, [1, 2, 3]) + _SMALL_ERROR)
        )
        surprise = (tf.stop_gradient(squares) + 1e-6) * tf.exp(-estimate.log_variance)
        surprise = tf.minimum(surprise, _GREAT_SURPRISE) + _GREAT_SURPRISE * tf.math.log(
            tf.maximum(surprise / _GREAT_SURPRISE, 1)
        )
        spread = tf.reduce_mean(surprise + estimate.log_variance)
        noise = misjudgement(estimate.judged_noise, 0.5)
        weight = 1 if number == len(rounds) else _FAST_WEIGHT if number == FAST_ROUNDS else _EARLY_WEIGHT
        total += weight * (error + _SPREAD_WEIGHT * spread) + _NOISE_WEIGHT * noise
    return {"loss": total, "log_error": error, "spread": spread, "misjudged_noise": noise}


def _unit_noise(images: tf.Tensor, level: tf.Tensor, draws: Draws) -> tf.Tensor:
    """Images of noise of variance one. In some it is that of counting each pixel's photons."""
    brightness = tf.reduce_mean(images, [1, 2, 3], keepdims=True) + 1e-3
    photons = brightness / tf.maximum(level, 1e-6)[:, None, None]
    rates = photons * (images + 1e-3)
    counts = tf.random.stateless_poisson(tf.shape(rates), draws.seed(), rates, tf.float32)
    counted = draws.uniform(tf.shape(images)[0], 1, 1, 1) < _POISSON_SHARE
    shot = (counts - rates) * tf.math.rsqrt(photons * brightness)
    return tf.where(counted, shot, draws.normal(*tf.unstack(tf.shape(images))))


def _made_white(noise: tf.Tensor, operator: Tiles | Frequencies, draws: Draws) -> tf.Tensor:
    """Tops projected noise up to a variance of one where rows are shorter than one."""
    return noise + operator.shortfall * draws.normal(*tf.unstack(tf.shape(noise)))
