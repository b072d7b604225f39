"""How each stage of the default method is brought back to y: by variances, or by a covariance.

The network's encoder, gauges and linear estimate can read only the operator that it was trained
for, or its first rows. So each kind of step has a second form, for measurements from any other.
"""

from typing import Any, ClassVar, NamedTuple

import tensorflow as tf

from csgan_tf.networks.unrolled import LOG_VARIANCE_RANGE
from csgan_tf.recovery.early_stop import Completed
from csgan_tf.recovery.generative import LatentSearch, refinement
from csgan_tf.recovery.observation import Observation
from csgan_tf.recovery.posterior import even_variance, posterior_mean, pull
from csgan_tf.sensing.first_rows import FirstRows
from csgan_tf.sensing.solving import PixelVariances

_LINEAR_SHARE = 0.8
# Enough for an even variance under an operator whose whitened rows are not orthonormal.
_EVEN_STEPS = 5


class State(NamedTuple):
    """What one stage hands to the next."""

    images: tf.Tensor
    mean: tf.Tensor  # the images before they were fitted to y
    log_variance: tf.Tensor | None
    memory: tf.Tensor | None = None
    pull: tf.Tensor | None = None  # of y on each pixel of the mean


class ByCovariance:
    """A learned share of the linear estimate's change. It suits photographs, in which no pixel is
    much surer than its neighbours.

    Attributes:
        readable: the measurements under the network's own operator.
        maps: how many maps a corrector takes, without that for strangers, and gives.
        first_trust: G(z)'s starting share in the first estimate.
    """

    maps: ClassVar = 3, 1
    first_trust: ClassVar = 0.1

    def __init__(self, network: Any, observation: Observation, training: bool = False) -> None:
        self.network, self.observation, self.training = network, observation, training
        self.readable = self._as_readable(observation)

    @staticmethod
    def num_shares(stages: int) -> int:
        return 1 + stages

    def start(self, z: tf.Tensor) -> tf.Tensor | None:
        """The first log variances."""
        return None

    def seen_by_corrector(self, state: State, generated: tf.Tensor) -> list[tf.Tensor]:
        maps = [2 * state.images - 0.5, 4 * (state.images - state.mean), generated]
        return maps + self._doubt(state) + self._protest(state)

    def updated(self, state: State, updates: list[tf.Tensor]) -> tf.Tensor | None:
        """The next log variances, from what the corrector gave beside its change."""
        return None

    def fit(self, stage: int, state: State, level: tf.Tensor) -> tuple[State, tf.Tensor]:
        """Moves the state's mean towards y. Also gives the noise level as now judged."""
        coefficients, level = self._judged(
            stage, state, level, tf.square(state.images - state.mean)
        )
        images = self._corrected(stage, state.mean, coefficients, level)
        is_read = self.network.config.stranger_share
        pulled = self.network.linear.pull(coefficients, level) if is_read else None
        return state._replace(images=images, pull=pulled), level

    def finished(self, images: tf.Tensor, level: tf.Tensor) -> tf.Tensor:
        return images

    def _doubt(self, state: State) -> list[tf.Tensor]:
        return []

    def _protest(self, state: State) -> list[tf.Tensor]:
        """A stranger lies where the prior is sure, and there the data step shows nothing of it."""
        if not self.network.config.stranger_share:
            return []
        assert state.pull is not None
        scale = tf.stop_gradient(tf.math.rsqrt(row_mean(state.pull**2) + 1e-12))
        return [0.5 * scale[:, None, None] * state.pull]

    def _as_readable(self, observation: Observation) -> Observation:
        is_cut = isinstance(observation.operator, FirstRows)
        return Completed.by(self.network.linear, observation) if is_cut else observation

    def _judged(
        self, stage: int, state: State, level: tf.Tensor, doubt: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        coefficients = self.network.linear.coefficients(self.readable.residual(state.mean))
        overshoot = tf.square(state.images - tf.clip_by_value(state.images, 0.0, 1.0))
        clues = [level, row_mean(doubt), row_mean(overshoot)]
        return coefficients, self.network.judge_noise(stage + 1, self.readable, coefficients, clues)

    def _corrected(
        self, stage: int, mean: tf.Tensor, coefficients: tf.Tensor, level: tf.Tensor
    ) -> tf.Tensor:
        share = _LINEAR_SHARE + self.network.shares[stage + 1]
        return mean + share * self.network.linear.change(coefficients, level)


class ByVariances(ByCovariance):
    """The linear change once, and at every stage the posterior under learned variances. It suits
    images that are mostly black, where many pixels are certain.
    """

    maps: ClassVar = 4, 2
    first_trust: ClassVar = 0.7

    @staticmethod
    def num_shares(stages: int) -> int:
        return 1

    def start(self, z: tf.Tensor) -> tf.Tensor:
        return self.network.generator.log_variance(tf.stop_gradient(z))

    def updated(self, state: State, updates: list[tf.Tensor]) -> tf.Tensor:
        return tf.clip_by_value(state.log_variance + 3 * updates[0], *LOG_VARIANCE_RANGE)

    def fit(self, stage: int, state: State, level: tf.Tensor) -> tuple[State, tf.Tensor]:
        mean = state.mean
        coefficients, level = self._judged(stage, state, level, tf.exp(state.log_variance))
        if stage == 0:
            mean = self._corrected(stage, mean, coefficients, level)
        return self._refined(state, mean, level), level

    def _doubt(self, state: State) -> list[tf.Tensor]:
        return [(state.log_variance + 5) / 3]  # type: ignore[operator]

    def _refined(self, state: State, mean: tf.Tensor, level: tf.Tensor) -> State:
        variance, steps = tf.exp(state.log_variance), self.network.config.cg_steps
        pulled = pull(self.observation.at_level(level), mean, variance, steps, self.training)
        return state._replace(images=mean + variance * pulled, pull=pulled)


class ByCovarianceElsewhere(ByCovariance):
    """The stages fit what their own operator would have seen of the linear estimate, then y."""

    def finished(self, images: tf.Tensor, level: tf.Tensor) -> tf.Tensor:
        return _fitted_evenly(self.observation.at_level(level), images)

    def _as_readable(self, observation: Observation) -> Observation:
        images = _fitted_evenly(
            observation, self.network.linear.estimate_under_another(observation)
        )
        return observation.simulated(self.network.operator, images)


class ByVariancesElsewhere(ByVariances):
    """A latent search gives the encoder something to read. The noise is judged only from that."""

    def fit(self, stage: int, state: State, level: tf.Tensor) -> tuple[State, tf.Tensor]:
        return self._refined(state, state.mean, level), level

    def _as_readable(self, observation: Observation) -> Observation:
        config = self.network.config
        search = LatentSearch(config, self.network.frozen_generator, 0, refinement(config.cg_steps))
        images = search.estimate_each(observation).images
        return observation.simulated(self.network.operator, images)


# By --refinement: the step under the network's own operator, and that under another.
DATA_STEPS: dict[str, tuple[type[ByCovariance], type[ByCovariance]]] = {
    "covariance": (ByCovariance, ByCovarianceElsewhere),
    "variances": (ByVariances, ByVariancesElsewhere),
}


def _fitted_evenly(observation: Observation, mean: tf.Tensor) -> tf.Tensor:
    steps = 1 if observation.operator.orthonormal else _EVEN_STEPS
    return posterior_mean(
        observation, mean, PixelVariances(even_variance(observation, mean)), steps
    )


def row_mean(images: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(images, axis=[1, 2, 3])[:, None]
