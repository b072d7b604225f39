"""Made-up errors, by which the photograph prior finds out what an operator can see.

What they tell must not hang on the luck of one draw, or the network would learn that luck at the
size that it is trained on, and be lost at every other.
"""

import tensorflow as tf

from csgan_tf.sensing import fft

# Probes have detail down to these sizes in pixels, and stand for errors of these variances.
SCALES, VARIANCES = (1, 2, 4, 8), (2e-3, 5e-3, 3e-2, 2e-1)
_LEAST_PIXELS = 2**14


def copies_needed(shape: tf.Tensor) -> tf.Tensor:
    """So many draws of a picture of this shape average out to about what they would expect."""
    return tf.maximum(_LEAST_PIXELS // (shape[0] * shape[1]), 1)


def probes(shape: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """[scales · copies, H, W, C]. Only signs are drawn, so each frequency has its due energy."""

    def at(scale: int) -> tf.Tensor:
        grid = tf.concat([[copies_needed(shape), shape[2]], (shape[:2] - 1) // scale + 1], 0)
        signs = tf.sign(tf.random.stateless_normal(grid, seed + scale))
        coarse = fft.to_images(fft.hartley(tf.ensure_shape(signs, [None] * 4), axes=2))
        return tf.image.resize(coarse, shape[:2])

    return tf.concat([at(scale) for scale in SCALES], 0)
