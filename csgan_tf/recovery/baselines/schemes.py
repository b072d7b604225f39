"""The one proximal loop, and its update rules for  min ½ Σᵢ qᵢ (B x - w)ᵢ² + λ R(x)."""

import abc
import dataclasses
import itertools
import math

import tensorflow as tf

from csgan_tf.progress import if_long
from csgan_tf.recovery.baselines.penalties import Penalty, Sparsity
from csgan_tf.recovery.observation import Observation

State = tuple[tf.Tensor, ...]
type Count = tf.Tensor | float

# These set how fast split Bregman converges, not what it converges to. The first is in pixel units.
_BREGMAN_THRESHOLD, _DATA_SHARE = 0.3, 0.3
_OVER_RELAXATION = 1.8
_MOST_PARTS = 20  # of a solve, for its progress bar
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

    observation: Observation
    trust: tf.Tensor  # q, [B, rank], each in (0, 1], so that a gradient step of 1 is stable
    strength: tf.Tensor  # λ, [B, 1]

    def first_guess(self) -> tf.Tensor:
        """One gradient step from the even grey that fits each row best."""
        observation = self.observation.by_block()
        even = tf.ones([1, *observation.operator.image_shape])
        glow = observation.operator.project(even)
        seen = tf.reduce_sum(self.trust * glow * observation.white, axis=1)
        level = seen / (tf.reduce_sum(self.trust * glow * glow, axis=1) + 1e-3)
        return self.descended(self.observation.operator.join(level[:, None, None, None] * even))

    def descended(self, images: tf.Tensor) -> tf.Tensor:
        """A gradient step on the data term."""
        residual = self.trust * self.observation.residual(images)
        return images + self.observation.operator.backproject(residual)


class Scheme(abc.ABC):
    """An update rule. Its state starts with the current images."""

    @abc.abstractmethod
    def start(self, problem: Problem, images: tf.Tensor) -> State: ...

    @abc.abstractmethod
    def step(self, problem: Problem, state: State, progress: tf.Tensor) -> State:
        """One iteration. `progress` runs from 0 to 1 over the solve."""


def minimize(problem: Problem, scheme: Scheme, iterations: int) -> tf.Tensor:
    """Runs a fixed number of iterations, so that no image depends on the rest of its batch."""
    state = scheme.start(problem, problem.first_guess())
    if not tf.executing_eagerly():
        return advance(problem, scheme, state, 0.0, iterations, iterations)[0]

    def part(state: State, start: tf.Tensor, stop: tf.Tensor) -> State:
        return advance(problem, scheme, state, start, stop, iterations)

    # Tracing one iteration is quicker than running hundreds in Python.
    traced = tf.function(part, autograph=False).get_concrete_function(state, *tf.ones([2]))
    parts = min(_MOST_PARTS, iterations)
    edges = [tf.constant(float(each * iterations // parts)) for each in range(parts + 1)]
    for start, stop in if_long("Recovering", parts, itertools.pairwise(edges), "part"):
        state = traced(state, start, stop)
    return state[0]


def advance(
    problem: Problem, scheme: Scheme, state: State, start: Count, stop: Count, total: Count
) -> State:
    """The iterations from `start` to `stop`, of a solve that has `total`."""

    def step(index: tf.Tensor, before: State) -> tuple[tf.Tensor, State]:
        pairs = zip(scheme.step(problem, before, index / total), state, strict=True)
        return index + 1, tuple(tf.ensure_shape(new, old.shape) for new, old in pairs)

    return tf.while_loop(lambda index, _: index < stop, step, (start, state))[1]


@dataclasses.dataclass(frozen=True)
class SplitBregman(Scheme):
    """Split Bregman (Goldstein and Osher, 2009), linearised and over-relaxed.

    In that form it is the primal-dual method of Chambolle and Pock (2011). It solves no linear
    system, so a step costs one B and one Bᵀ under any operator. The state is the images, the same
    before relaxation, and the Bregman variables of the penalty and of the data term.
    """

    penalty: Penalty
    bounded: bool = False

    def start(self, problem: Problem, images: tf.Tensor) -> State:
        unused = tf.zeros_like(self.penalty.analyze(images)), tf.zeros_like(problem.trust)
        return images, images, *unused

    def step(self, problem: Problem, state: State, progress: tf.Tensor) -> State:
        _, start, sparse, misfit = state
        penalty, observation = self.penalty, problem.observation
        # The Bregman variables are held in pixel units, that is times the threshold.
        pull = _DATA_SHARE * max(penalty.bound, 2.0)
        slope = penalty.synthesize(sparse) + observation.operator.backproject(misfit)
        images = start - slope * (1 / (penalty.bound + pull))
        if self.bounded:
            images = tf.clip_by_value(images, 0.0, 1.0)
        move = images - start
        ahead = images + move
        next_sparse = penalty.limit(sparse + penalty.analyze(ahead), _BREGMAN_THRESHOLD)
        kept = problem.trust / (problem.trust + pull * problem.strength / _BREGMAN_THRESHOLD)
        next_misfit = kept * (misfit - pull * observation.residual(ahead))
        return (
            images,
            start + _OVER_RELAXATION * move,
            sparse + _OVER_RELAXATION * (next_sparse - sparse),
            misfit + _OVER_RELAXATION * (next_misfit - misfit),
        )


@dataclasses.dataclass(frozen=True)
class Fista(Scheme):
    """FISTA (Beck and Teboulle, 2009), restarting a row whenever its momentum points uphill."""

    penalty: Sparsity

    def start(self, problem: Problem, images: tf.Tensor) -> State:
        return images, images, tf.ones_like(images[:, :1, :1, :1])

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
            misfit = tf.reduce_sum(problem.trust * problem.observation.residual(x) ** 2, axis=1) / 2
            sparsity = self.penalty.norm(self.penalty.analyze(x))
            return tf.reshape(misfit, [-1, 1, 1, 1]) + strength * sparsity

        shrunk = _shrinkage_step(problem, self.penalty, images, strength)
        two_step = (1 - _ALPHA) * previous + (_ALPHA - _BETA) * images + _BETA * shrunk
        return tf.where(objective(two_step) < objective(images), two_step, shrunk), images


def _shrinkage_step(
    problem: Problem, penalty: Sparsity, images: tf.Tensor, strength: tf.Tensor
) -> tf.Tensor:
    """A gradient step on the data term, then the penalty's proximal map."""
    coefficients = penalty.analyze(problem.descended(images))
    return penalty.synthesize(coefficients - penalty.limit(coefficients, strength))


def _eased_strength(problem: Problem, progress: tf.Tensor) -> tf.Tensor:
    remaining = tf.maximum(0.0, 1 - progress / _CONTINUATION_SHARE)
    strength = problem.strength[..., None, None]
    return strength * tf.maximum(1.0, _FIRST_STRENGTH / strength) ** remaining
