"""Total variation recovers a scene of few edges all but exactly, which a network does not."""

import tensorflow as tf

from csgan_tf.recovery.observation import Observation
from csgan_tf.recovery.photo.withholding import visibility, withholding
from csgan_tf.recovery.reconstructor import Reconstructor, Result, as_noise_std

# TV must predict the withheld entries within this share of the network's expected squared error.
_CLEAR_WIN = 0.25
# Most photographs have their gradient spread wider than this, and so skip the trial.
_MOST_EDGES = 0.25


class OrFlat(Reconstructor):
    """A network's picture, unless it has few edges and TV proves far better on withheld entries."""

    assumes_floor = False

    def __init__(self, network: Reconstructor) -> None:
        self._network, self.floor_level = network, network.floor_level

    def estimate(self, observation: Observation) -> Result:
        result = self._network.estimate(observation)
        assert result.std is not None
        images, expected = tf.clip_by_value(result.images, 0.0, 1.0), _means(result.std**2)
        # With more edges than measurements, no exact recovery is possible.
        rate = tf.size(observation.white) / tf.maximum(tf.size(images), 1)
        is_flat = _edge_share(images) < tf.minimum(tf.cast(rate, tf.float32), _MOST_EDGES)

        def better_of_both() -> tuple[tf.Tensor, ...]:
            # What the network's error would miss the withheld entries by.
            usual = expected * visibility(observation.operator.block)

            def is_win(missed: tf.Tensor) -> tf.Tensor:
                return is_flat & (missed < _CLEAR_WIN * usual)

            # Not at the judged noise: to the network, points on black look much like noise.
            flat, missed = withholding(observation, lambda least, _: is_win(least))
            wins = is_win(missed)
            # Withheld entries miss what no entry sees, so `std` gains only half as many dB.
            surer = tf.where(wins, (missed / usual) ** 0.25, 1.0)[:, None, None, None]
            by_row = tf.repeat(wins, tf.shape(observation.y)[0] // tf.shape(wins)[0])
            given = as_noise_std(observation.operator, observation.noise_level)
            chosen = tf.where(wins[:, None, None, None], flat, images)
            return chosen, surer * result.std, tf.where(by_row, given, result.noise_std)

        own: tuple[tf.Tensor, ...] = images, result.std, result.noise_std
        chosen = tf.cond(tf.reduce_any(is_flat), better_of_both, lambda: own)
        images, std, noise_std = map(
            tf.ensure_shape, chosen, [each.shape for each in own], strict=True
        )
        return Result(images, std, noise_std=noise_std)


def _edge_share(images: tf.Tensor) -> tf.Tensor:
    """The share of the pixels that would have the same gradients, were all edges equally strong."""
    squares = tf.add_n([tf.square(each) for each in tf.image.image_gradients(images)])
    return tf.math.divide_no_nan(_means(tf.sqrt(squares)) ** 2, _means(squares))


def _means(pictures: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(pictures, [1, 2, 3])
