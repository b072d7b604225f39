"""What the photograph prior asks of measurements, in terms that are the same for every operator.

The network sees planes: the mean of a picture's channels, and then differences between them. Planes
are `[N, H, W, 1]`, a picture's together, and `noise` is the standard deviation `[N, 1]` that a
whitened measurement of each plane would have.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from csgan_tf.recovery.observation import Observation
from csgan_tf.recovery.photo import probes
from csgan_tf.recovery.photo.cells import log_energies
from csgan_tf.recovery.photo.colours import Turned, cosines, mixed, stacked, unstacked
from csgan_tf.recovery.posterior import posterior_mean, pull
from csgan_tf.sensing.solving import PixelVariances
from csgan_tf.sensing.stationary import MEAN_LEVEL, Stationary

# Less noise than this is neither seen nor felt.
FAINTEST_NOISE = 5e-4
# Conjugate-gradient steps, where there is no closed form.
_START_STEPS, _STAGE_STEPS, _WEIGHTED_STEPS = 64, 3, 4


class Evidence:
    """One batch of measurements. Training gives a `seed` for the probes, a new one each step."""

    def __init__(self, observation: Observation, seed: tf.Tensor | None = None) -> None:
        self._training = seed is not None
        self._seed = tf.zeros([2], tf.int64) if seed is None else seed
        self._seen, self._operator = observation, observation.operator
        self._channels = self._operator.image_shape[2]
        self._turn = cosines(self._channels)
        self._flat = tf.ones_like(self._operator.backproject(observation.white))
        self._pictures = tf.shape(self._flat)[0]
        self._rows_each = tf.shape(observation.white)[0] // tf.maximum(self._pictures, 1)
        self.num_planes = self._pictures * self._channels
        # Each plane's place in its picture. The mean comes first.
        self.places = tf.range(self.num_planes) % self._channels
        self.is_told = self._by_plane(self._mean(tf.cast(observation.noise_known, tf.float32)))
        self._probe_shares = self._measured_shares()

    def to_planes(self, pictures: tf.Tensor) -> tf.Tensor:
        return unstacked(mixed(pictures, self._turn / self._channels))

    def to_pictures(self, planes: tf.Tensor, power: int = 1) -> tf.Tensor:
        """The inverse of `to_planes`. With a `power` of 2, the same for independent variances."""
        return mixed(self._stacked(planes), self._turn.T**power)

    def noise(self, judged: tf.Tensor) -> tf.Tensor:
        """The noise to work with: what was told, or else what a picture's planes agree on."""
        logs = tf.reduce_mean(tf.reshape(tf.math.log(judged), [-1, self._channels]), 1, True)
        levels = self.levels(self._by_plane(tf.exp(logs)))
        return self.as_noise(self._mean(levels))

    def as_noise(self, levels: tf.Tensor) -> tf.Tensor:
        """Each plane's noise, from each picture's noise level."""
        return self._by_plane(tf.sqrt(levels / self._channels))

    def levels(self, noise: tf.Tensor) -> tf.Tensor:
        """The noise level of each row of y."""
        judged = self._by_row(self._channels * tf.square(noise))
        given = self._seen.noise_level
        return tf.where(self._seen.noise_known, given, tf.maximum(judged, given))

    def coverage(self, noise: tf.Tensor) -> tf.Tensor:
        """The share of an error at each scale that measurements show above the noise, [N, 4]."""
        variance = self._operator.noise_variance(self._channels * noise[:: self._channels] ** 2)
        errors = np.array(probes.VARIANCES, np.float32)[:, None]
        trust = errors / (errors + variance[:, None])
        return self._by_plane(tf.maximum(tf.reduce_sum(trust * self._probe_shares, axis=2), 0))

    def clues(self) -> tf.Tensor:
        """The log of the noise that would alone explain each kind of detail, [N, 10].

        The detail is that of the back-projection, less its even part and with no noise amplified.
        """
        profile = self._operator.noise_variance(tf.ones_like(self._seen.noise_level))
        damping = tf.math.rsqrt(tf.maximum(profile, 1.0))
        white, glow = damping * self._seen.white, damping * self._operator.project(self._flat)
        level = tf.reduce_sum(white * glow, 1, True) / (tf.reduce_sum(glow**2, 1, True) + 1e-6)
        rough = self.to_planes(self._operator.backproject(white - level * glow))
        strengths = (damping * tf.sqrt(profile))[: self._rows_each]
        copies = probes.copies_needed(tf.shape(self._flat)[1:])
        noise = tf.tile(strengths, [copies, 1])
        noise *= tf.sign(tf.random.stateless_normal(tf.shape(noise), self._seed))
        energies = log_energies(tf.concat([self._operator.backproject(noise)[..., :1], rough], 0))
        return (energies[copies:] - tf.reduce_mean(energies[:copies], 0)) / 2

    def start(self, noise: tf.Tensor) -> tf.Tensor:
        """The linear estimate under the spectrum of photographs."""
        seen, shape = self._seen.at_level(self.levels(noise)), self._operator.block.image_shape
        mean = MEAN_LEVEL * self._flat
        return self.to_planes(posterior_mean(seen, mean, Stationary(shape), _START_STEPS))

    def step(self, planes: tf.Tensor, doubt: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        """The change that the measurements ask for, if each pixel errs with variance `doubt`.

        After a corrector the error is nearly white, so most operators need no iteration for grey.
        """
        if self._channels > 1 or not self._operator.orthonormal:
            variance = tf.broadcast_to(doubt[:, None, None], tf.shape(planes))
            return self.weighted_step(planes, variance, noise, _STAGE_STEPS)
        noise_share = self._operator.noise_variance(self.levels(noise) / self._by_row(doubt))
        residual = self._seen.residual(self.to_pictures(planes))
        return self._operator.backproject(residual / (1 + noise_share))

    def weighted_step(
        self, planes: tf.Tensor, doubt: tf.Tensor, noise: tf.Tensor, steps: int = _WEIGHTED_STEPS
    ) -> tf.Tensor:
        """As `step`, with a variance for each pixel. Where most pixels are certain, as on a black
        background, this finds the others far sooner.
        """
        turned, length = Turned(self._operator.block), self._channels**0.5
        seen = dataclasses.replace(self._seen, operator=turned, noise_level=self.levels(noise))
        mean = self._operator.split(length * self._stacked(planes))
        variance = self._operator.split(length**2 * self._stacked(doubt))
        change = variance * pull(seen, mean, variance, steps, self._training)
        return unstacked(self._operator.join(change) / length)

    def _stacked(self, planes: tf.Tensor) -> tf.Tensor:
        stacks = stacked(planes, self._channels)
        return tf.ensure_shape(stacks, [None, *self._operator.image_shape])

    def _measured_shares(self) -> tf.Tensor:
        """The share of each probe's energy that each whitened entry accounts for, [4, rank]."""
        errors = probes.probes(tf.shape(self._flat)[1:], self._seed)
        seen = dual = self._operator.project(
            tf.ensure_shape(errors, [None, *self._operator.image_shape])
        )
        if not self._operator.orthonormal:
            faint = tf.fill(tf.shape(seen[:, :1]), FAINTEST_NOISE**2)
            dual = self._operator.solve(_white(), faint, seen, _STAGE_STEPS).dual
        by_scale = tf.reshape(seen * dual, [len(probes.SCALES), -1, tf.shape(seen)[1]])
        energies = tf.reduce_sum(tf.reshape(errors**2, [len(probes.SCALES), -1]), 1, True)
        return tf.reduce_sum(by_scale, 1) / energies

    def _mean(self, by_row: tf.Tensor) -> tf.Tensor:
        return tf.reduce_mean(tf.reshape(by_row, [self._pictures, self._rows_each]), 1, True)

    def _by_plane(self, by_picture: tf.Tensor) -> tf.Tensor:
        return by_picture if self._channels == 1 else tf.repeat(by_picture, self._channels, 0)

    def _by_row(self, by_plane: tf.Tensor) -> tf.Tensor:
        firsts = tf.reshape(by_plane, [-1, self._channels])[:, :1]
        return tf.reshape(tf.tile(firsts, [1, self._rows_each]), [-1, 1])


class JointEvidence:
    """Several batches of one height and width, each with its own operator, as one batch."""

    def __init__(self, parts: Sequence[Evidence]) -> None:
        self._parts = parts
        self.places = tf.concat([part.places for part in parts], 0)
        self.is_told = tf.concat([part.is_told for part in parts], 0)
        self.noise, self.coverage, self.clues, self.start, self.step, self.weighted_step = (
            functools.partial(self._each, getattr(Evidence, name))
            for name in ("noise", "coverage", "clues", "start", "step", "weighted_step")
        )

    def _each(self, method: Callable[..., tf.Tensor], *by_plane: tf.Tensor) -> tf.Tensor:
        sizes = tf.stack([part.num_planes for part in self._parts])
        shares = [tf.split(values, sizes, num=len(self._parts)) for values in by_plane]
        return tf.concat([method(*each) for each in zip(self._parts, *shares, strict=True)], 0)


def _white() -> PixelVariances:
    return PixelVariances(tf.ones([1, 1, 1, 1]))
