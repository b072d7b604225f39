"""Random changes under which a set of images stays plausible."""

import tensorflow as tf

from csgan_tf.models.randomness import Draws


def shifted(images: tf.Tensor, max_shift: int, draws: Draws, every: int = 1) -> tf.Tensor:
    """Moves one image in `every` by up to `max_shift` pixels each way, repeating its edges."""
    for axis in (1, 2) if max_shift else ():
        size = images.shape[axis]
        offsets = draws.integers(tf.shape(images)[0], -max_shift, max_shift)
        offsets = tf.where(tf.range(tf.shape(images)[0]) % every == 0, offsets, 0)
        sources = tf.clip_by_value(tf.range(size) + offsets[:, None], 0, size - 1)
        images = tf.gather(images, sources, axis=axis, batch_dims=1)
    return images


def shift_period(from_measurements: bool) -> int:
    """Shifts reveal A's null space, but with clean images they also hide how those are aligned."""
    return 1 if from_measurements else 3


def mirrored(images: tf.Tensor, draws: Draws) -> tf.Tensor:
    """Flips each image, and transposes it if square, at random. For patches of pictures."""

    def sometimes(changed: tf.Tensor) -> tf.Tensor:
        return tf.where(draws.uniform(tf.shape(images)[0], 1, 1, 1) < 0.5, changed, images)

    images = sometimes(images[:, ::-1])
    images = sometimes(images[:, :, ::-1])
    if images.shape[1] == images.shape[2]:
        images = sometimes(tf.transpose(images, [0, 2, 1, 3]))
    return images
