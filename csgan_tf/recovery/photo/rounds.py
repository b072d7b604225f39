"""From measurements to planes: a linear estimate, then corrections and data steps in turn."""

from collections.abc import Iterator
from typing import NamedTuple

import tensorflow as tf

from csgan_tf.networks.photo import CELL, PhotoNetwork
from csgan_tf.recovery.photo.cells import to_cells, to_planes
from csgan_tf.recovery.photo.evidence import FAINTEST_NOISE, Evidence, JointEvidence

_TYPICAL_NOISE, _LOUDEST_NOISE = 0.02, 50.0
# Judging tells noise well under this from none no better than it needs to.
_SLIGHT_NOISE = 1.5e-3
# Correctors see a picture less its blur over this many cells, which bfloat16 can hold precisely.
_BASE_CELLS = 5
# Differences between channels err this much less than their mean, in variance.
_DIFFERENCE_DOUBT = 0.1
_TYPICAL_VARIANCE, _MOST_GAIN = 0.05**2, 4.0
# That of a pixel of which nothing is known. Any more would let in the noise of A's weak directions.
_MOST_VARIANCE = 1 / 12


class Estimate(NamedTuple):
    planes: tf.Tensor  # [N, H, W, 1]
    log_variance: tf.Tensor  # of each pixel's error
    judged: tf.Tensor  # the `loudness` of the noise, [N, 1], whether or not that was told

    @property
    def judged_noise(self) -> tf.Tensor:
        return _as_noise(self.judged)


def loudness(noise: tf.Tensor) -> tf.Tensor:
    return tf.math.log((noise + _SLIGHT_NOISE) / _TYPICAL_NOISE)


def estimates(network: PhotoNetwork, evidence: Evidence | JointEvidence) -> Iterator[Estimate]:
    """The linear estimate, with no variance of its own, and then the estimate after each round."""
    is_difference = tf.cast(evidence.places > 0, tf.float32)[:, None]
    clues = evidence.clues() / 2 + 1.5
    clear_coverage = evidence.coverage(FAINTEST_NOISE + 0 * is_difference)

    def conditions_at(noise: tf.Tensor, coverage: tf.Tensor) -> tf.Tensor:
        logs = [tf.math.log(each + 1e-4) / 2 + 1 for each in (coverage, clear_coverage[:, :1])]
        return tf.concat([*logs, loudness(noise) / 2, evidence.is_told, is_difference], axis=1)

    conditions = conditions_at(_TYPICAL_NOISE + 0 * is_difference, clear_coverage)
    judged = 2 * network.gauge(tf.concat([conditions, clues], axis=1))
    noise = evidence.noise(_as_noise(judged))
    start = evidence.start(noise)
    yield Estimate(start, tf.zeros_like(start), judged)

    size, differs = tf.shape(start), is_difference[:, None, None]
    x = to_cells(start)
    base = tf.nn.avg_pool2d(tf.reduce_mean(x, 3, keepdims=True), _BASE_CELLS, 1, "SAME")
    brightness = tf.pad(3 * base - 1.5 * (1 - differs), [[0, 0]] * 3 + [[0, CELL - 1]])
    means, lowest = tf.range(size[0]) - evidence.places, -differs
    calm = 1 - (1 - _DIFFERENCE_DOUBT) * is_difference
    change, memory = tf.zeros_like(x), None
    for each in network.rounds:
        coverage = evidence.coverage(noise)
        conditions = conditions_at(noise, coverage)
        faintness = tf.math.rsqrt(coverage[:, None, None, :1] + 1e-5)
        for stage, dials in zip(each.stages, each.dials(conditions), strict=True):
            detail = 6 * (x - base)
            guide = differs * tf.gather(tf.stop_gradient(detail), means)
            hints = brightness + tf.pad(dials.hints, [[0, 0]] * 3 + [[1, 0]])
            maps = [detail, change * (faintness * dials.volume), guide, hints]
            correction, gate, memory = stage(maps, memory)
            further = 2 * gate * change * tf.minimum(faintness, _MOST_GAIN)
            x = _boxed(x + 3 * dials.error * correction + further, lowest)
            if stage is not each.stages[-1]:
                change = to_cells(
                    evidence.step(to_planes(x, size), dials.doubt[:, 0, 0] * calm, noise)
                )
                x += dials.share * change
        reading = each.read(memory, conditions, clues)
        # The error's variance is learned from the error alone, or it would not stay truthful.
        relative = tf.stop_gradient(reading.log_variance) + _bounded(reading.leeway)
        doubt = to_planes(dials.doubt / _TYPICAL_VARIANCE * tf.exp(relative), size)
        # All planes of a picture shrink alike, which keeps the balance between them.
        typical = tf.gather(tf.reduce_mean(doubt, [1, 2, 3], keepdims=True), means)
        doubt /= 1 + typical / _MOST_VARIANCE
        change = to_cells(evidence.weighted_step(to_planes(x, size), doubt, noise))
        x += dials.share * change
        judged = loudness(noise) + reading.louder
        noise = evidence.noise(_as_noise(judged))
        yield Estimate(to_planes(x, size), to_planes(reading.log_variance, size), judged)


def _bounded(leeway: tf.Tensor) -> tf.Tensor:
    return 4 * tf.tanh(leeway / 2)


def _as_noise(judged: tf.Tensor) -> tf.Tensor:
    """The inverse of `loudness`. Judging is learned from the true noise alone, not from this."""
    noise = _TYPICAL_NOISE * tf.exp(tf.stop_gradient(judged)) - _SLIGHT_NOISE
    return tf.clip_by_value(noise, FAINTEST_NOISE / 2, _LOUDEST_NOISE)


def _boxed(cells: tf.Tensor, lowest: tf.Tensor) -> tf.Tensor:
    return tf.minimum(tf.maximum(cells, lowest), 1.0)
