"""The one latent loop: min_z objective(z), for each row of a batch on its own.

Training, reconstruction, evaluation and the exported graph all call `descend`.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import tensorflow as tf

Objective = Callable[[tf.Tensor], tf.Tensor]  # [B, k] -> one loss a row, [B]
Moments = tuple[tf.Tensor, ...]
_BETA_1, _BETA_2 = 0.9, 0.999


class UpdateRule(Protocol):
    def start(self, z: tf.Tensor) -> Moments:
        """The rule's state before the first step."""

    def step(
        self, index: tf.Tensor, z: tf.Tensor, gradient: tf.Tensor, moments: Moments
    ) -> tuple[tf.Tensor, Moments]:
        """The next z, and the new state."""


@dataclasses.dataclass(frozen=True)
class Adam:
    rate: float

    def start(self, z: tf.Tensor) -> Moments:
        return tf.zeros_like(z), tf.zeros_like(z)

    def step(
        self, index: tf.Tensor, z: tf.Tensor, gradient: tf.Tensor, moments: Moments
    ) -> tuple[tf.Tensor, Moments]:
        count = tf.cast(index + 1, tf.float32)
        mean = _BETA_1 * moments[0] + (1 - _BETA_1) * gradient
        square = _BETA_2 * moments[1] + (1 - _BETA_2) * tf.square(gradient)
        rate = self.rate * tf.sqrt(1 - _BETA_2**count) / (1 - _BETA_1**count)
        return z - rate * mean / (tf.sqrt(square) + 1e-8), (mean, square)


@dataclasses.dataclass(frozen=True)
class GradientDescent:
    rates: tf.Tensor  # one for each step; they may be learned
    longest: float  # a soft limit on the rms of a step, which keeps a steep G from diverging

    def start(self, z: tf.Tensor) -> Moments:
        return ()

    def step(
        self, index: tf.Tensor, z: tf.Tensor, gradient: tf.Tensor, moments: Moments
    ) -> tuple[tf.Tensor, Moments]:
        step = tf.gather(self.rates, index) * gradient
        excess = tf.reduce_mean(tf.square(step), axis=1, keepdims=True) / self.longest**2
        return z - step * tf.math.rsqrt(1 + excess), ()


class Found(NamedTuple):
    """Where a descent ended, and the best point at which it took a gradient."""

    last: tf.Tensor  # [B, k]
    best: tf.Tensor  # [B, k]
    best_loss: tf.Tensor  # [B]


def descend(objective: Objective, start: tf.Tensor, rule: UpdateRule, steps: int) -> Found:
    """Takes `steps` steps from `start`.

    An outer tape sees each gradient as a constant, so it needs no second derivatives.
    """

    def take_step(
        index: tf.Tensor, found: Found, moments: Moments
    ) -> tuple[tf.Tensor, Found, Moments]:
        z = tf.stop_gradient(found.last)
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(z)
            loss = objective(z)
        # The gradient of the sum, not the mean: a row must not feel the size of its batch.
        gradient = tf.stop_gradient(tape.gradient(loss, z))
        last, moments = rule.step(index, found.last, gradient, moments)
        loss = tf.stop_gradient(loss)
        improved = loss < found.best_loss
        found = Found(
            last=last,
            best=tf.where(improved[:, None], z, found.best),
            best_loss=tf.where(improved, loss, found.best_loss),
        )
        return index + 1, found, moments

    found = Found(start, tf.stop_gradient(start), tf.fill(tf.shape(start)[:1], float("inf")))
    if steps == 0:
        return found
    state = (tf.constant(0), found, rule.start(start))
    return tf.while_loop(
        lambda index, *_: index < steps,
        take_step,
        state,
        shape_invariants=tf.nest.map_structure(_any_batch, state),
        maximum_iterations=steps,
    )[1]


def search(
    objective_for: Callable[..., Objective],
    targets: Sequence[tf.Tensor],
    starts: tf.Tensor,
    rule: UpdateRule,
    steps: int,
) -> tf.Tensor:
    """The best latent, over all restarts and steps, for each row of `objective_for(*targets)`.

    Every row uses the same `starts` [R, k], so its result does not depend on its place in a batch.
    """
    restarts, latent_dim = starts.shape
    objective = objective_for(*(tf.repeat(target, restarts, axis=0) for target in targets))
    starts = tf.tile(starts, [tf.shape(targets[0])[0], 1])
    # One more pass scores the point that the last update reaches.
    found = descend(objective, starts, rule, steps + 1)
    winners = tf.argmin(tf.reshape(found.best_loss, [-1, restarts]), axis=1)
    return tf.gather(tf.reshape(found.best, [-1, restarts, latent_dim]), winners, batch_dims=1)


def _any_batch(tensor: tf.Tensor) -> tf.TensorShape:
    return tf.TensorShape([None, *tensor.shape[1:]]) if tensor.shape.rank else tensor.shape
