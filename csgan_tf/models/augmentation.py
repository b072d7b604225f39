"""Random changes under which a set of images stays plausible."""

from typing import NamedTuple

import tensorflow as tf

from csgan_tf.models.randomness import Draws


class Shifts(NamedTuple):
    """Moves a `share` of the images by up to `longest` pixels each way, repeating its edges."""

    longest: int
    share: float

    @classmethod
    def of(
        cls, max_shift: int | None, shape: tuple[int, int, int], from_measurements: bool
    ) -> Shifts:
        """Shifts reveal A's null space, but they also hide how clean images are aligned."""
        if from_measurements:
            return cls(usual_shift(shape) if max_shift is None else max_shift, 1.0)
        return cls(max_shift or 0, 1 / 3)

    def applied_to(self, images: tf.Tensor, draws: Draws) -> tf.Tensor:
        if not self.longest:
            return images
        count = tf.shape(images)[0]
        chosen = draws.uniform(count) < self.share
        for axis in (1, 2):
            size = images.shape[axis]
            offsets = tf.where(chosen, draws.integers(count, -self.longest, self.longest), 0)
            sources = tf.clip_by_value(tf.range(size) + offsets[:, None], 0, size - 1)
            images = tf.gather(images, sources, axis=axis, batch_dims=1)
        return images


def usual_shift(image_shape: tuple[int, int, int]) -> int:
    return max(2, min(image_shape[:2]) // 14)


def mirrored(images: tf.Tensor, draws: Draws) -> tf.Tensor:
    """Flips each image, and transposes it if square, at random. For patches of pictures."""

    def sometimes(changed: tf.Tensor) -> tf.Tensor:
        return tf.where(draws.uniform(tf.shape(images)[0], 1, 1, 1) < 0.5, changed, images)

    images = sometimes(images[:, ::-1])
    images = sometimes(images[:, :, ::-1])
    if images.shape[1] == images.shape[2]:
        images = sometimes(tf.transpose(images, [0, 2, 1, 3]))
    return images
