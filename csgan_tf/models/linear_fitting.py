"""Fitting the linear estimate to images, to measurements, or to both."""

import itertools
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from csgan_tf.chunks import in_chunks
from csgan_tf.data.pipelines import as_floats
from csgan_tf.models import privacy
from csgan_tf.models.augmentation import Shifts
from csgan_tf.models.randomness import Draws
from csgan_tf.recovery.linear import LinearEstimate, MeanImage
from csgan_tf.recovery.observation import Observation

_ROUNDS = 12


def fit_linear_estimate(
    linear: MeanImage,
    images: Sequence[np.ndarray],
    observations: Sequence[Observation],
    shifts: Shifts,
    seed: int,
) -> None:
    """Both come in chunks. Measurements stand in by their own estimates, shifted, in rounds."""
    if observations:
        level = as_floats(images[0]).numpy().mean() if images else _mean_level(observations)
        linear.mean.assign(np.full(linear.mean.shape, level))
    for round_ in range(_ROUNDS if observations else 1):
        draws = Draws(seed, -round_)
        guesses = (bounded_estimate(linear, each) for each in observations)
        chunks = itertools.chain(map(as_floats, images), guesses)
        moved = (shifts.applied_to(chunk, draws) for chunk in chunks)
        linear.adapt(moved)


def forget_scarce_pictures(
    linear: MeanImage,
    images: np.ndarray | None,
    observations: Sequence[Observation],
    num_pictures: int,
) -> None:
    """Replaces what was fitted to too few pictures to hide each among the rest."""
    operator = linear.operator
    if num_pictures < privacy.PICTURES_FOR_MEAN:
        linear.mean.assign(np.full(linear.mean.shape, linear.mean.numpy().mean(axis=(0, 1))))
    is_scarce = num_pictures < privacy.pictures_for_covariance(operator)
    if is_scarce and isinstance(linear, LinearEstimate):
        entries = [each.white for each in observations]
        if images is not None:
            entries += [operator.project(as_floats(each)) for each in in_chunks(images)]
        linear.assume_stationary(np.concatenate(entries))


def _mean_level(observations: Sequence[Observation]) -> float:
    """The even grey that best explains the mean of y."""
    operator = observations[0].operator
    even = operator.project(tf.ones([1, *operator.image_shape])).numpy()[0]
    mean = np.concatenate([each.white for each in observations]).mean(axis=0)
    return float(np.clip(even @ mean / (even @ even + 1e-12), 0, 1))


def bounded_estimate(linear: MeanImage, observation: Observation) -> tf.Tensor:
    """The linear estimate, moved towards the images in [0, 1] that fit y."""
    images = linear.estimate(observation)
    for _ in range(3):
        images += observation.operator.backproject(observation.residual(images))
        images = _clipped_at_same_level(images)
    return images


def _clipped_at_same_level(images: tf.Tensor) -> tf.Tensor:
    """Plain clipping would lift a black background further each round than y can pull it down."""
    level = tf.reduce_mean(images)
    for _ in range(4):
        images += level - tf.reduce_mean(tf.clip_by_value(images, 0.0, 1.0))
    return tf.clip_by_value(images, 0.0, 1.0)
