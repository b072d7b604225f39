"""Whether a picture and its `std` can be believed. Each row is judged alone."""

import dataclasses
import math

import numpy as np
import tensorflow as tf

from csgan_tf.instrument.likelihood import ROUNDING
from csgan_tf.recovery.reconstructor import Result
from csgan_tf.sensing.brightness import row_rms
from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.stationary import MEAN_LEVEL

# A picture whose highlights lie under this is nearly black.
DIMMEST = 1 / 8
# `std` is promised to within this factor in variance.
TOLERANCE = 4.0
# Of a chi-squared distribution, in standard deviations of its cube root.
_RARE = 3.0
_CLEAR = 10.0  # a signal over its noise, as rms
_LEAST_SPARE = 16  # redundant readings, to tell their noise by
# The loudest noise that a prior has met: over a row's own signal, or else over a typical one.
_OVER_OWN, _OVER_TYPICAL = 1.5, 0.5


@dataclasses.dataclass(frozen=True)
class Limits:
    """What correct rows stayed within on a run's validation data. result.json holds them.

    Attributes:
        misfit_threshold: the largest misfit.
        unexplained_threshold: the same, with every row counted as typically bright.
        error_threshold: the largest mean of std² over an image.
        peak_threshold: the least that the highlights of an image reach.
        validation_error: their mean squared error at the noise floor.
    """

    misfit_threshold: float = math.inf
    unexplained_threshold: float = math.inf
    error_threshold: float = math.inf
    peak_threshold: float = 0.0
    validation_error: float = 0.0


@dataclasses.dataclass(frozen=True)
class Verdict:
    """What is known of right measurements. The defaults are for no run.

    Attributes:
        typical, bright: the rms of y over the training data, and that of its bright rows.
        trusts_generator: whether G(z), where there is one, is judged in place of the image.
    """

    limits: Limits = Limits()
    typical: float = 0.0
    bright: float = 0.0
    trusts_generator: bool = True

    def misfit(self, operator: Operator, y: tf.Tensor, result: Result) -> tf.Tensor:
        """|A G(z) − y| / |y|. A row darker than a third of the typical counts as that bright."""
        has_generated = self.trusts_generator and result.generated is not None
        images = result.generated if has_generated else result.images
        missed = row_rms(operator.forward(images) - y, operator.noise_unit)
        return missed / self._counted(row_rms(y, operator.noise_unit))

    def unexplained(self, operator: Operator, y: tf.Tensor, misfit: tf.Tensor) -> tf.Tensor:
        """Over a typical row, since a row that is too bright would excuse its own misfit."""
        return misfit * self._counted(row_rms(y, operator.noise_unit)) / self.typical

    def valid(
        self, operator: Operator, y: tf.Tensor, result: Result, misfit: tf.Tensor, told: tf.Tensor
    ) -> tf.Tensor:
        """`told` is whether the noise was."""
        valid = misfit <= self.limits.misfit_threshold
        if result.std is None:
            return valid
        images, std = operator.split(result.images), operator.split(result.std)
        error, peak = expected_error(std), highlight(images)
        level = row_rms(y, operator.noise_unit)
        # Noise may draw a faint picture. What a clear signal draws is there, whatever its std.
        is_clear = self._is_clear(level, result, misfit)
        is_blank = tf.where(is_clear, peak, highlight(images - 4 * std)) < DIMMEST
        if self.typical:
            valid &= self.unexplained(operator, y, misfit) <= self.limits.unexplained_threshold
        valid &= error <= self.limits.error_threshold
        valid &= is_blank | (peak >= self.limits.peak_threshold)
        if math.isinf(self.limits.error_threshold):  # Else loud noise shows in the error.
            valid &= told | self._noise_is_familiar(operator, result)
        valid &= _residual_is_expected(operator, y, result, error)
        valid &= ~_has_impossible_reading(operator, y, error)
        # The limits come from lit rows. A dark one is right as long as it shows nothing.
        is_dark = level < _OVER_TYPICAL * self.typical
        return valid | (is_dark & is_blank & tf.math.is_finite(misfit))

    def _counted(self, level: tf.Tensor) -> tf.Tensor:
        return tf.maximum(level, self.typical / 3 + 1e-30)

    def _is_clear(self, level: tf.Tensor, result: Result, misfit: tf.Tensor) -> tf.Tensor:
        """Far over its noise and, since that may be misjudged, explained as well as a lit row."""
        is_explained = misfit * self._counted(level) < self.limits.misfit_threshold * level
        return is_explained & (level / _CLEAR > result.noise_std)

    def _noise_is_familiar(self, operator: Operator, result: Result) -> tf.Tensor:
        """Any y at all is a black picture under loud enough noise."""
        own, grey = (
            row_rms(operator.forward(each), operator.noise_unit)
            for each in (result.images, MEAN_LEVEL + 0 * result.images)
        )
        typical = self.typical or grey
        return result.noise_std <= tf.maximum(_OVER_OWN * own, _OVER_TYPICAL * typical)


def is_stuck(operator: Operator, y: tf.Tensor, least_light: float = 1 / 255) -> tf.Tensor:
    """Whether each row has one reading throughout, as a saturated detector gives and no scene.

    A row may be merely dark if an even scene of `least_light` would read more.
    """
    glow = operator.glow
    if np.ptp(glow) <= ROUNDING * abs(glow).max():
        return tf.zeros_like(y[:, 0], tf.bool)
    is_lit = abs(y[:, 0]) > least_light * float(np.sqrt(np.mean(glow**2)))
    return tf.reduce_all(y == y[:, :1], axis=1) & is_lit


def expected_error(std: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(tf.square(std), axis=[1, 2, 3])


def highlight(images: tf.Tensor) -> tf.Tensor:
    """The mean of the brightest hundredth of each image."""
    size = math.prod(images.shape[1:])
    brightest = tf.math.top_k(tf.reshape(images, [-1, size]), math.ceil(size / 100), sorted=False)
    return tf.reduce_mean(brightest.values, axis=1)


def _has_impossible_reading(operator: Operator, y: tf.Tensor, error: tf.Tensor) -> tf.Tensor:
    """Whether the other readings contradict one by more than noise would, and enough to matter."""
    count, pixels = operator.num_measurements, math.prod(operator.block.image_shape)
    spare = count - operator.rank
    if not operator.orthonormal or operator.departure or spare < _LEAST_SPARE:
        return tf.zeros_like(error, tf.bool)
    outside = y - operator.reachable(y)
    squares = tf.square(outside / operator.noise_unit)
    largest, places = tf.math.top_k(squares, 2)  # One fault shows in both readings of a pair.
    noise = (tf.reduce_sum(squares, axis=1) - tf.reduce_sum(largest, axis=1)) / spare
    is_wild = largest[:, 0] > TOLERANCE * (_RARE**2 + 2 * math.log(count)) * noise
    # A reading that barely reaches the picture, as a clipped all-on one, matters only if gross.
    harm = operator.whiten(2 * outside * tf.one_hot(places[:, 0], count))
    is_harmful = tf.reduce_sum(tf.square(harm), axis=1) > pixels * error
    is_gross = tf.sqrt(largest[:, 0]) * operator.noise_unit > row_rms(y, operator.noise_unit) / 2
    return is_wild & (is_harmful | is_gross)


def _residual_is_expected(
    operator: Operator, y: tf.Tensor, result: Result, error: tf.Tensor
) -> tf.Tensor:
    """A picture that misses its own y by more than its std and its noise allow is wrong in one."""
    residual = operator.whiten(y) - operator.project(result.images)
    rank = tf.cast(tf.shape(residual)[1], tf.float32)
    # Rows that are not orthonormal may gather the whole error in a few entries.
    gathering = 1.0 if operator.orthonormal else math.prod(operator.block.image_shape) / rank
    noise = operator.noise_variance(operator.level_of(tf.reshape(result.noise_std, [-1, 1])))
    ratios = residual**2 / (gathering * error[:, None] + noise + 1e-6)
    # So may one entry of any operator, such as the mean, which alone must not decide.
    ratio = tf.reduce_mean(tf.minimum(ratios, TOLERANCE * _RARE**2), axis=1)
    return ratio <= TOLERANCE * (1 + _RARE * tf.sqrt(2 / (9 * rank))) ** 3
