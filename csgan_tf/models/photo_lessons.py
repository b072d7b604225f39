"""What the photograph prior is shown in training: pictures, and their measurements."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from csgan_tf.archives import Arrays
from csgan_tf.data.images.image_set import ImageSet
from csgan_tf.data.images.scenes import draw_scene
from csgan_tf.data.pipelines import stream
from csgan_tf.models import operator_pool
from csgan_tf.models.operator_pool import SIDE, Frequencies, Tiles
from csgan_tf.models.randomness import Draws
from csgan_tf.recovery.observation import LEAST_NOISE_LEVEL, UNKNOWN_NOISE, Observation
from csgan_tf.sensing.noise import add_noise
from csgan_tf.sensing.operator import Operator

_CLEAN_SHARE, _TOLD_SHARE, _POISSON_SHARE = 0.45, 0.35, 0.15
_SNR_RANGE_DB = -2.0, 52.0
# The range always reaches down to this level. Where y is mostly one glow, 52 dB is still loud.
_QUIET_LEVEL = 2e-6


class Lesson(NamedTuple):
    images: tf.Tensor
    seen: Observation
    true_level: tf.Tensor  # of the noise in each picture, [P, 1]
    seed: tf.Tensor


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
    "colour": _Group(1, 2, Tiles, operator_pool.colour_tiles),
}


def drawn_batches(
    photos: ImageSet, size: int, seed: int, start_step: int, shard: tuple[int, int]
) -> tf.data.Dataset:
    """One replica's endless `draw_batch`. Each replica has operators of its own."""

    def at(step: int) -> Arrays:
        rng = np.random.default_rng([seed % 2**64, step, shard[0]])
        return draw_batch(photos, rng, size // shard[1])

    specs = {
        name: tf.TensorSpec(values.shape if name.endswith("images") else [None] * values.ndim)
        for name, values in at(start_step).items()
    }
    return stream(lambda step: list(at(step).values()), specs, start_step)


def draw_batch(photos: ImageSet, rng: np.random.Generator, size: int) -> Arrays:
    """About `size` scenes and their operators, as arrays named GROUP/PART."""
    batch: Arrays = {}
    for name, group in _GROUPS.items():
        count = max(1, round(size * group.eighths / 8))
        scenes = np.stack([draw_scene(photos, rng, SIDE, group.channels > 1) for _ in range(count)])
        if group.channels > 1:
            scenes = scenes[..., rng.permutation(3)[: group.channels]]
        parts = group.draw(rng) | {"images": scenes}
        batch |= {f"{name}/{part}": values for part, values in parts.items()}
    return batch


def under_drawn_operators(batch: dict[str, tf.Tensor], draws: Draws) -> list[Lesson]:
    """Measures what `draw_batch` drew, from no noise to 0 dB, told and not told."""
    lessons = []
    for name, group in _GROUPS.items():
        parts = {key.split("/")[1]: batch[key] for key in batch if key.startswith(f"{name}/")}
        images, operator = parts["images"], group.form(group.channels, parts)
        clean = operator.project(images)
        profile = operator.noise_variance(tf.ones([1, 1]))
        energy = tf.reduce_sum(tf.math.divide_no_nan(clean**2, profile), 1, keepdims=True)
        level, told = _noise_levels(energy / tf.cast(operator.num_entries, tf.float32), 0.0, draws)
        noise = operator.project(_unit_noise(images, level, draws))
        noise += operator.shortfall * draws.normal(*tf.unstack(tf.shape(noise)))
        white = clean + tf.sqrt(level * profile) * noise
        seen = Observation(operator, white, white, tf.where(told, level, LEAST_NOISE_LEVEL), told)
        lessons.append(Lesson(images, seen, level, draws.seed()))
    return lessons


def under_operator(operator: Operator, images: tf.Tensor, floor: float, draws: Draws) -> Lesson:
    """Measures images under a user's operator, with noise of the level `floor` or more."""
    y, count = operator.forward(images), tf.shape(images)[0]
    energy = tf.reduce_mean(tf.reshape(y / operator.noise_unit, [count, -1]) ** 2, 1, True)
    level, told = _noise_levels(energy, floor, draws)
    blocks = tf.shape(y)[0] // count
    std = tf.repeat(operator.noise_unit * tf.sqrt(level[:, 0]), blocks)
    told_std = tf.where(tf.repeat(told[:, 0], blocks), std, UNKNOWN_NOISE)
    seen = Observation.of(operator, add_noise(y, std, draws.seed()), told_std, floor)
    return Lesson(images, seen, level, draws.seed())


def _noise_levels(energy: tf.Tensor, floor: float, draws: Draws) -> tuple[tf.Tensor, tf.Tensor]:
    """For pictures whose y has this mean square [P, 1]: a noise level, and whether it is told."""
    count, (low, high) = tf.shape(energy)[0], _SNR_RANGE_DB
    loudest, least = (
        energy * 10 ** (-low / 10),
        tf.minimum(energy * 10 ** (-high / 10), _QUIET_LEVEL),
    )
    level = loudest * tf.math.divide_no_nan(least, loudest) ** draws.uniform(count, 1)
    level = tf.where(draws.uniform(count, 1) < _CLEAN_SHARE, 0.0, level)
    return tf.maximum(level, floor) + LEAST_NOISE_LEVEL, draws.uniform(count, 1) < _TOLD_SHARE


def _unit_noise(images: tf.Tensor, level: tf.Tensor, draws: Draws) -> tf.Tensor:
    """Images of noise of variance one. In some it is that of counting each pixel's photons."""
    brightness = tf.reduce_mean(images, [1, 2, 3], keepdims=True) + 1e-3
    photons = brightness / tf.maximum(level, 1e-6)[:, None, None]
    rates = photons * (images + 1e-3)
    counts = tf.random.stateless_poisson(tf.shape(rates), draws.seed(), rates, tf.float32)
    counted = draws.uniform(tf.shape(images)[0], 1, 1, 1) < _POISSON_SHARE
    shot = (counts - rates) * tf.math.rsqrt(photons * brightness)
    return tf.where(counted, shot, draws.normal(*tf.unstack(tf.shape(images))))
