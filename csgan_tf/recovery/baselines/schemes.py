"""The one proximal loop, and its update rules for  min ½ Σᵢ qᵢ (Vᵀx - w)ᵢ² + λ R(x)."""

import abc
import dataclasses
import math

import tensorflow as tf

from csgan_tf.recovery.baselines.penalties import Penalty, Sparsity
from csgan_tf.sensing.operator import Operator

State = tuple[tf.Tensor, ...]

# In pixel units. It sets how fast split Bregman converges, not what it converges to.
_BREGMAN_THRESHOLD = 0.1
_OVER_RELAXATION = 1.8
# Shrinkage barely moves x when λ is small, so λ starts here and falls to its true value.
_FIRST_STRENGTH = 0.3
_CONTINUATION_SHARE = 0.6
# TwIST's guess at the least eigenvalue of the data term, and the step weights that follow from it.
_XI = 1e-2
_ALPHA = 1 + ((1 - math.sqrt(_XI)) / (1 + math.sqrt(_XI))) ** 2
_BETA = 2 * _ALPHA / (1 + _XI)


@dataclasses.dataclass(frozen=True)
class Problem:
    """A batch of independent problems."""

    operator: Operator
    whitened: tf.Tensor  # w, [B, rank]
    trust: tf.Tensor  # q, [rank], each in (0, 1], so that a gradient step of 1 is stable
    strength: tf.Tensor  # λ, [B, 1, 1, 1]

    def residual(self, images: tf.Tensor) -> tf.Tensor:
        return self.operator.project(images) - self.whitened


class Scheme(abc.ABC):
    """An update rule. Its state starts with the current images."""

    @abc.abstractmethod
    def start(self, problem: Problem, images: tf.Tensor) -> State: ...

    @abc.abstractmethod
    def step(self, problem: Problem, state: State, progress: tf.Tensor) -> State:
        """One iteration. `progress` runs from 0 to 1 over the solve."""


def minimize(problem: Problem, scheme: Scheme, iterations: int) -> tf.Tensor:
    """Runs a fixed number of iterations, so that no image depends on the rest of its batch."""
    first = problem.operator.backproject(problem.trust * problem.whitened)
    _, state = tf.while_loop(
        lambda i, _: i < iterations,
        lambda i, state: (i + 1, scheme.step(problem, state, i / iterations)),
        (tf.constant(0.0), scheme.start(problem, first)),
    )
    return state[0]


@dataclasses.dataclass(frozen=True)
class SplitBregman(Scheme):
    """Split Bregman (Goldstein and Osher, 2009), that is ADMM, with over-relaxation.

    The data term, the penalty and, if `bounded`, the box [0, 1] each get a copy of x or K x.
    Whitening makes the data term's proximal map exact, so no inner solver is needed. After the
    images, the state holds each copy plus its Bregman variable.
    """

    penalty: Penalty
    bounded: bool = False

    def start(self, problem: Problem, images: tf.Tensor) -> State:
        return images, self.penalty.analyze(images), *[images] * (1 + self.bounded)

    def step(self, problem: Problem, state: State, progress: tf.Tensor) -> State:
        sums = state[1:]
        coupling = problem.strength[:, :, 0, 0] / _BREGMAN_THRESHOLD
        gain = problem.trust / (problem.trust + coupling)
        copies = [
            self.penalty.shrink(sums[0], _BREGMAN_THRESHOLD),
            sums[1] - problem.operator.backproject(gain * problem.residual(sums[1])),
            *(tf.clip_by_value(boxed, 0.0, 1.0) for boxed in sums[2:]),
        ]
        sparse, *plain = (2 * copy - total for copy, total in zip(copies, sums, strict=True))
        images = self.penalty.solve(sum(plain, self.penalty.synthesize(sparse)), len(plain))
        targets = self.penalty.analyze(images), *[images] * len(plain)
        return images, *(
            total + _OVER_RELAXATION * (target - copy)
            for total, target, copy in zip(sums, targets, copies, strict=True)
        )


@dataclasses.dataclass(frozen=True)
class Fista(Scheme):
    """FISTA (Beck and Teboulle, 2009), restarting a row whenever its momentum points uphill."""

    penalty: Sparsity

    def start(self, problem: Problem, images: tf.Tensor) -> State:
        return images, images, tf.ones_like(problem.strength)

    def step(self, problem: Problem, state: State, progress: tf.Tensor) -> State:
        previous, ahead, t = state
        images = _shrinkage_step(problem, self.penalty, ahead, _eased_strength(problem, progress))
        move = images - previous
        uphill = tf.reduce_sum((ahead - images) * move, [1, 2, 3], keepdims=True) > 0
        t = tf.where(uphill, 1.0, t)
        next_t = (1 + tf.sqrt(1 + 4 * t**2)) / 2
        return images, images + (t - 1) / next_t * move, next_t


@dataclasses.dataclass(frozen=True)
class Twist(Scheme):
    """Monotone TwIST (Bioucas-Dias and Figueiredo, 2007).

    x ← (1 - α) x_previous + (α - β) x + β Γ(x), with Γ the shrinkage step. A row whose objective
    that would raise takes Γ(x) instead.
    """

    penalty: Sparsity

    def start(self, problem: Problem, images: tf.Tensor) -> State:
        return images, images

    def step(self, problem: Problem, state: State, progress: tf.Tensor) -> State:
        images, previous = state
        strength = _eased_strength(problem, progress)

        def objective(x: tf.Tensor) -> tf.Tensor:
            misfit = tf.reduce_sum(problem.trust * problem.residual(x) ** 2, axis=1) / 2
            sparsity = self.penalty.norm(self.penalty.analyze(x))
            return tf.reshape(misfit, [-1, 1, 1, 1]) + strength * sparsity

        shrunk = _shrinkage_step(problem, self.penalty, images, strength)
        two_step = (1 - _ALPHA) * previous + (_ALPHA - _BETA) * images + _BETA * shrunk
        return tf.where(objective(two_step) < objective(images), two_step, shrunk), images


def _shrinkage_step(
    problem: Problem, penalty: Sparsity, images: tf.Tensor, strength: tf.Tensor
) -> tf.Tensor:
    """A gradient step on the data term, then the penalty's proximal map."""
    images -= problem.operator.backproject(problem.trust * problem.residual(images))
    return penalty.synthesize(penalty.shrink(penalty.analyze(images), strength))


def _eased_strength(problem: Problem, progress: tf.Tensor) -> tf.Tensor:
    remaining = tf.maximum(0.0, 1 - progress / _CONTINUATION_SHARE)
    return problem.strength * tf.maximum(1.0, _FIRST_STRENGTH / problem.strength) ** remaining
