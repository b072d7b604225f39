"""What the default method says of its own result: each pixel's `std`, and each row's noise."""

import keras
import tensorflow as tf

from csgan_tf.config import UnrolledConfig
from csgan_tf.networks.unrolled import Corrector, Gauge
from csgan_tf.recovery.data_steps import ByCovariance, State, row_mean
from csgan_tf.sensing.operator import Operator

_NUM_CLUES = 6
_LEAK = 0.1


class ErrorMap(keras.layers.Layer):
    """Reads the last state of a recovery. No gradient flows back, so it cannot bend the picture."""

    def __init__(self, config: UnrolledConfig, operator: Operator, inputs: int) -> None:
        super().__init__(dtype="float32")
        self.where = Corrector(operator.image_shape[2], inputs, 1, config.width, 0, config.fold)
        # A run that is cut short errs towards doubt.
        self.size = Gauge(operator.rank, _NUM_CLUES, first_guess=-4.0)
        self.noise = Gauge(operator.rank, _NUM_CLUES)
        self.built = True

    @property
    def gauges(self) -> list[Gauge]:
        return [self.size, self.noise]

    def read(
        self,
        step: ByCovariance,
        state: State,
        generated: tf.Tensor,
        coefficients: tf.Tensor,
        working_level: tf.Tensor,
        pictures: Operator,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """std, and the noise level. `coefficients` are those of y less the mean image's."""
        state = State(*(None if each is None else tf.stop_gradient(each) for each in state))
        maps = [pictures.join(each) for each in step.seen_by_corrector(state, generated)]
        (scores,), _ = self.where(maps, state.memory)
        doubt = -5.0 if state.log_variance is None else 0.5 * state.log_variance - 3
        local = tf.exp(tf.clip_by_value(3 * pictures.split(scores) + doubt, -16.0, 1.0))
        images = tf.clip_by_value(state.images, 0.0, 1.0)
        changes = state.images - state.mean, state.images - images, images - generated, images
        clues = [working_level, row_mean(local), *(row_mean(tf.square(each)) for each in changes)]
        clues, seen = tf.concat(clues, axis=1), step.observation
        scale = self.size(coefficients, clues) / row_mean(local)
        unknown = tf.where(seen.noise_known, 0.0, self.noise(coefficients, clues))
        level = seen.noise_level + unknown
        if step.training:  # Far under the floor, a guess would have no gradient to come back by.
            log_guess = tf.math.log(unknown + 1e-30)
            level *= 1 + _LEAK * (log_guess - tf.stop_gradient(log_guess))
        return tf.sqrt(local * scale[:, None, None] + 1e-9), level
