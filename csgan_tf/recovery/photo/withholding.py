"""Cross-validation of total variation: how well it predicts entries of y that it was not given."""

import dataclasses
from collections.abc import Callable

import tensorflow as tf

from csgan_tf.recovery.baselines import schemes
from csgan_tf.recovery.baselines.penalties import TotalVariation
from csgan_tf.recovery.baselines.proximal import BoundedTv, noise_weights
from csgan_tf.recovery.observation import Observation
from csgan_tf.recovery.photo.probes import copies_needed
from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.solving import iterate

_WITHHELD_EVERY, _LEGS, _FITTING_STEPS = 16, 6, 8

# From the least that each picture's miss may come to, and its miss now, to whether it may yet win.
MayWin = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


def withholding(observation: Observation, may_win: MayWin) -> tuple[tf.Tensor, tf.Tensor]:
    """TV's pictures from most of the entries, and each one's mean squared miss of the others.

    A picture that can no longer win is left unfinished.
    """
    trust, deviation = noise_weights(observation)
    withheld = _places(observation.operator) * trust
    problem = schemes.Problem(
        observation, trust - withheld, BoundedTv.defaults["weight"] * deviation
    )

    def missed(images: tf.Tensor) -> tf.Tensor:
        squares, total = (
            tf.reduce_sum(tf.reshape(each, [tf.shape(images)[0], -1]), axis=1)
            for each in (withheld * observation.residual(images) ** 2, withheld)
        )
        return squares / total

    scheme = schemes.SplitBregman(TotalVariation(problem.first_guess(), True), bounded=True)
    flat = schemes.minimize(problem, _GivingUp(scheme, missed, may_win), _LEGS)
    return flat, missed(flat)


def visibility(operator: Operator) -> tf.Tensor:
    """The miss that a white error of unit variance leaves, once the other entries are fitted.

    Rows that overlap, as neighbouring rays do, predict each other however wrong the picture is.
    """
    if operator.orthonormal:
        return tf.constant(1.0)
    shape, withheld = operator.image_shape, _places(operator)
    errors = tf.random.stateless_normal([copies_needed(shape), *shape], [0, 0])

    def apply(search: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        image = operator.backproject(search)
        return (1 - withheld) * operator.project(image), image

    target = (1 - withheld) * operator.project(errors)
    _, fitted = iterate(apply, target, 0 * errors, tf.identity, _FITTING_STEPS, operator.accuracy)
    squares = tf.reduce_mean(operator.project(errors - fitted) ** 2, axis=0)
    return tf.reduce_sum(withheld * squares) / tf.reduce_sum(withheld)


def _places(operator: Operator) -> tf.Tensor:
    """The first entry is often the mean, which no other predicts."""
    return tf.cast(tf.range(operator.rank) % _WITHHELD_EVERY == _WITHHELD_EVERY // 2, tf.float32)


@dataclasses.dataclass(frozen=True)
class _GivingUp(schemes.Scheme):
    """A step is a leg of many of `scheme`'s, after which each picture's prospects are judged.

    At best its miss goes on falling by the same factor a leg as it has since the first.
    """

    scheme: schemes.Scheme
    missed: Callable[[tf.Tensor], tf.Tensor]
    may_win: MayWin

    def start(self, problem: schemes.Problem, images: tf.Tensor) -> schemes.State:
        zeros = tf.zeros_like(images[:, 0, 0, 0])
        return images, zeros, zeros, zeros == 0, *self.scheme.start(problem, images)

    def step(
        self, problem: schemes.Problem, state: schemes.State, progress: tf.Tensor
    ) -> schemes.State:
        images, first, least, is_open, *inner = state
        count = tf.where(tf.reduce_any(is_open), BoundedTv.iterations / _LEGS, 0.0)
        reached = schemes.advance(problem, self.scheme, tuple(inner), 0.0, count, count)
        images = tf.where(is_open[:, None, None, None], reached[0], images)
        missed, is_first = self.missed(images), progress == 0
        first = tf.where(is_first, missed, first)
        least = tf.where(is_first, missed, tf.minimum(missed, least))
        legs_done = progress * _LEGS  # since the first
        fall = tf.math.divide_no_nan(least, first) ** ((_LEGS - 1) / tf.maximum(legs_done, 1.0))
        is_open &= is_first | self.may_win(first * fall, missed)
        return images, first, least, is_open, *reached
