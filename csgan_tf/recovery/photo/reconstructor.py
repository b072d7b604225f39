"""The photograph prior as a `Reconstructor`."""

import collections
import itertools
from collections.abc import Iterable

import tensorflow as tf

from csgan_tf import progress
from csgan_tf.networks.photo import PhotoNetwork
from csgan_tf.recovery.observation import Observation
from csgan_tf.recovery.photo.evidence import Evidence
from csgan_tf.recovery.photo.rounds import Estimate, estimates
from csgan_tf.recovery.reconstructor import Reconstructor, Result, as_noise_std

# Noise this far under a picture's error, in variance, passes for detail and so reaches every pixel.
_HIDDEN_NOISE = 0.05


class PhotoRecovery(Reconstructor):
    """Stops after `rounds`, by default all. Noise that is not told is judged, from the floor up."""

    assumes_floor = False

    def __init__(
        self, network: PhotoNetwork, floor_level: float = 0.0, rounds: int | None = None
    ) -> None:
        self._network, self.floor_level = network, floor_level
        self._rounds = rounds or len(network.rounds)

    def estimate(self, observation: Observation) -> Result:
        evidence = Evidence(observation)
        rounds: Iterable[Estimate] = itertools.islice(
            estimates(self._network, evidence), 1, self._rounds + 1
        )
        if tf.executing_eagerly():
            rounds = progress.if_long("Recovering", self._rounds, rounds, "round")
        last = collections.deque(rounds, maxlen=1).pop()
        levels = evidence.levels(evidence.noise(last.judged_noise))
        images, variance = (
            evidence.to_pictures(last.planes),
            evidence.to_pictures(tf.exp(last.log_variance), power=2),
        )
        return Result(
            images=_at_measured_brightness(observation.at_level(levels), images, variance),
            std=tf.sqrt(variance + _HIDDEN_NOISE * tf.reduce_mean(variance, [1, 2, 3], True)),
            noise_std=as_noise_std(observation.operator, levels),
        )


def _at_measured_brightness(seen: Observation, images: tf.Tensor, variance: tf.Tensor) -> tf.Tensor:
    """Under loud noise a data step barely holds a picture's mean, though y may tell it exactly."""
    images = tf.clip_by_value(images, 0.0, 1.0)
    operator, doubt = seen.operator, tf.reduce_mean(variance, [1, 2, 3])
    rows_each = tf.shape(seen.white)[0] // tf.maximum(tf.shape(images)[0], 1)
    # Black stays black: the change goes where the picture is in doubt.
    direction = tf.sqrt(variance)
    response = operator.project(direction)
    weighted = response / (seen.noise_variance + tf.repeat(doubt, rows_each)[:, None])
    pull, stiffness = (
        tf.reduce_sum(tf.reshape(tf.reduce_sum(weighted * each, 1), [-1, rows_each]), 1)
        for each in (seen.residual(images), response)
    )
    return images + (pull / (1 + stiffness))[:, None, None, None] * direction
