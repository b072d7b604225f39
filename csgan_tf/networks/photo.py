"""The weights of the photograph prior. None has a size that depends on the operator or picture.

Convolutions work on cells of 2 x 2 pixels of one plane, held as four channels.
"""

from typing import NamedTuple

import keras
import tensorflow as tf

from csgan_tf.networks.layers import convolution, dense

STAGES_PER_ROUND = 3
CELL = 4
# What `Evidence` says of an operator at a noise level, and of the measurements themselves.
NUM_CONDITIONS, NUM_CLUES = 8, 10
_HINTS = CELL - 1
_NOISE_SIGNS = 7
_WIDTH = _HIDDEN = 48
_LOG_VARIANCE_RANGE = -16.0, -1.0


class Dials(NamedTuple):
    """One stage's settings for each plane, all [N, 1, 1, 1] but for the hints."""

    hints: tf.Tensor  # [N, 1, 1, 3], which the corrector sees as even maps
    error: tf.Tensor  # how far off a pixel is expected to be
    doubt: tf.Tensor  # the variance that the data step allows a pixel
    share: tf.Tensor  # of the data step that is taken
    volume: tf.Tensor  # at which the corrector is shown the last data step


class Reading(NamedTuple):
    """What a round's last memory says."""

    log_variance: tf.Tensor  # of the error that each cell's pixels will end the round with
    leeway: tf.Tensor  # the log of how much more than that they may move to fit y
    louder: tf.Tensor  # by which the noise was misjudged, [N, 1]


class Perceptron(keras.layers.Layer):
    """A few numbers from a few numbers, always in float32. It starts out giving nearly zero."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(dtype="float32")
        self.hidden = dense(inputs, _HIDDEN, 1.4, silu=True, dtype="float32")
        self.last = dense(_HIDDEN, outputs, 0.02, dtype="float32")
        self.built = True

    def call(self, features: tf.Tensor) -> tf.Tensor:
        return self.last(self.hidden(features))


class Stage(keras.layers.Layer):
    """Four maps of cells and a memory -> a correction, and the memory for the next stage.

    It also says how much more of the last data step each pixel should take. That product is one
    which convolutions find hard to form.
    """

    def __init__(self) -> None:
        super().__init__()
        self.first = convolution(4 * CELL, _WIDTH, 0.8)
        self.second = convolution(_WIDTH, _WIDTH, 0.4, relu=True)
        self.third = convolution(_WIDTH, _WIDTH, 0.4, relu=True)
        self.last = convolution(_WIDTH, 2 * CELL, 0.03)
        self.built = True

    def call(self, maps: list[tf.Tensor], memory: tf.Tensor | None) -> tuple[tf.Tensor, ...]:
        hidden = self.first(tf.concat(maps, axis=3))
        hidden = tf.nn.relu(hidden if memory is None else hidden + 0.7 * memory)
        hidden += self.second(hidden)
        hidden += self.third(hidden)
        return *tf.split(tf.cast(self.last(hidden), tf.float32), 2, axis=3), hidden


class Round(keras.layers.Layer):
    """A few stages that work at one noise level, and then say how noisy and how wrong it all is."""

    def __init__(self) -> None:
        super().__init__()
        self.stages = [Stage() for _ in range(STAGES_PER_ROUND)]
        self.tuner = Perceptron(NUM_CONDITIONS, STAGES_PER_ROUND * (_HINTS + 4))
        self.reader = convolution(_WIDTH, 2 * CELL + 1 + _NOISE_SIGNS, 0.1)
        self.gauge = Perceptron(NUM_CONDITIONS + NUM_CLUES + _NOISE_SIGNS, 1)
        self.spread = Perceptron(NUM_CONDITIONS, 1)
        self.built = True

    def dials(self, conditions: tf.Tensor) -> list[Dials]:
        def of_stage(scores: tf.Tensor) -> Dials:
            hints, error, doubt, share, volume = tf.split(scores, [_HINTS, 1, 1, 1, 1], axis=3)
            error = 0.05 * tf.exp(error)
            return Dials(
                2 * hints, error, error**2 * tf.exp(2 * doubt), 1 + share, tf.exp(volume) / error
            )

        scores = self.tuner(conditions)[:, None, None]
        return [of_stage(each) for each in tf.split(scores, STAGES_PER_ROUND, axis=3)]

    def read(self, memory: tf.Tensor, conditions: tf.Tensor, clues: tf.Tensor) -> Reading:
        """Each cell's signs of noise count by its own confidence, since noise shows best where the
        picture is plain. An average of that kind means the same on a picture of any size.
        """
        readings = tf.cast(self.reader(memory), tf.float32)
        spread, leeway, confidence, signs = tf.split(readings, [CELL, CELL, 1, _NOISE_SIGNS], 3)
        weights = tf.exp(4 * tf.tanh(confidence / 4))
        pooled = tf.reduce_sum(weights * signs, [1, 2]) / tf.reduce_sum(weights, [1, 2])
        log_variance = 2 * (spread + self.spread(conditions)[:, None, None]) - 6
        louder = self.gauge(tf.concat([conditions, clues, pooled], axis=1))
        return Reading(_softly_within(log_variance, *_LOG_VARIANCE_RANGE), leeway, 2 * louder)


class PhotoNetwork(keras.layers.Layer):
    """Rounds of stages, after a first guess at the noise. It can stop after any round."""

    def __init__(self, num_rounds: int) -> None:
        super().__init__()
        self.gauge = Perceptron(NUM_CONDITIONS + NUM_CLUES, 1)
        self.rounds = [Round() for _ in range(num_rounds)]
        self.built = True

    def hidden_kernels(self) -> list[keras.Variable]:
        stages = [stage for each in self.rounds for stage in each.stages]
        return [layer.kernel for each in stages for layer in (each.first, each.second, each.third)]


def _softly_within(values: tf.Tensor, low: float, high: float) -> tf.Tensor:
    middle, reach = (low + high) / 2, (high - low) / 2
    return middle + reach * tf.tanh((values - middle) / reach)
