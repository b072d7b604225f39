"""Training examples that are unlike the data.

A prior that has met only its own images takes any other object for noise, and erases it. And it
can learn to doubt only from measurements that deserve doubt.
"""

import math
from typing import NamedTuple

import tensorflow as tf

from csgan_tf.models.randomness import Draws

# Of the strangers. The rest keep their image, with a mark on it.
_REPLACED_SHARE, _MISMEASURED_SHARE = 0.24, 0.06
_DARK_SHARE = 0.2  # of the replaced; without them, loud noise in the dark becomes a faint image
# The network learns the made-up scenes too, so they are easier than the real ones they stand for.
_SCENE_OPTIMISM = 3.0
_THINNEST, _LONGEST_SHARE = 0.5, 0.2  # radii: in pixels, and as a share of the shorter side
_PART_ODDS = 1.0, 0.6, 0.4  # that a mark has a first, a second and a third part
_COARSE, _FINE = 4, 12  # grid points a side, of a made-up scene's outline and of its texture


class Examples(NamedTuple):
    """Pictures [P, H, W, C], and for each what was done to it."""

    pictures: tf.Tensor
    is_strange: tf.Tensor
    is_replaced: tf.Tensor  # so that its label no longer holds
    is_mismeasured: tf.Tensor  # so that its y is to say nothing about it

    @property
    def optimism(self) -> tf.Tensor:
        """How many times its own squared error a real scene of each one's kind would have."""
        return tf.where(self.is_replaced, _SCENE_OPTIMISM, 1.0)


def with_strangers(pictures: tf.Tensor, share: float, draws: Draws) -> Examples:
    """Makes about `share` of the pictures strange."""
    count = tf.shape(pictures)[0]
    if not share:
        return Examples(pictures, *[tf.zeros([count], tf.bool)] * 3)
    lot = draws.uniform(count) / share
    is_strange, is_replaced = lot < 1, lot < _REPLACED_SHARE
    is_mismeasured = is_strange & (lot > 1 - _MISMEASURED_SHARE)
    changed = tf.where(
        is_replaced[:, None, None, None], _scenes(pictures, draws), _marked(pictures, draws)
    )
    is_changed = (is_strange & ~is_mismeasured)[:, None, None, None]
    return Examples(
        tf.where(is_changed, changed, pictures), is_strange, is_replaced, is_mismeasured
    )


def shuffled(y: tf.Tensor, chosen: tf.Tensor, draws: Draws) -> tf.Tensor:
    """The chosen rows in another order, which is much what another matrix would give."""
    order = tf.argsort(draws.uniform(tf.shape(y)[1]))
    return tf.where(chosen[:, None], tf.gather(y, order, axis=1), y)


def _marked(pictures: tf.Tensor, draws: Draws) -> tf.Tensor:
    """Each with a few ellipses in one place and colour, from dots and hairs to blots with holes."""
    count, (height, width, channels) = tf.shape(pictures)[0], pictures.shape[1:]
    down, across, grey, density = tf.unstack(draws.uniform(4, count, 1, 1, 1))
    turn, length, girth, lot, *offsets = tf.unstack(draws.uniform(6, count, 1, 1, len(_PART_ODDS)))
    first = max(1.0, _LONGEST_SHARE * min(height, width)) ** length
    second = _THINNEST * (first / _THINNEST) ** girth**4
    down = (height - 1) * down + first * (2 * offsets[0] - 1)
    across = (width - 1) * across + first * (2 * offsets[1] - 1)
    down = tf.range(height, dtype=tf.float32)[:, None, None] - down
    across = tf.range(width, dtype=tf.float32)[:, None] - across
    cosine, sine = tf.cos(math.pi * turn), tf.sin(math.pi * turn)
    reach = tf.square((cosine * down + sine * across) / first)
    reach += tf.square((cosine * across - sine * down) / second)
    is_inside = tf.reduce_any((reach < 1) & (lot < _PART_ODDS), axis=3, keepdims=True)
    is_kept = draws.uniform(count, height, width, 1) < 0.5 + density
    colour = 3 * grey - 0.5 + 0.1 * draws.normal(count, 1, 1, channels)  # Half are white.
    return tf.where(is_inside & is_kept, tf.clip_by_value(colour, 0.0, 1.0), pictures)


def _scenes(like: tf.Tensor, draws: Draws) -> tf.Tensor:
    """Textured blobs on black, from none to one that fills the picture."""
    count, (height, width, channels) = tf.shape(like)[0], like.shape[1:]

    def field(points: int, depth: int) -> tf.Tensor:
        return tf.image.resize(draws.normal(count, points, points, depth), (height, width))

    cover, level, contrast, likeness = tf.unstack(draws.uniform(4, count, 1, 1, 1))
    texture = field(_COARSE, channels) + field(_FINE, 1) + contrast * field(max(height, width), 1)
    # The hardest to tell from the data lie where its own objects do.
    haze = tf.image.resize(tf.image.resize(like, [_COARSE] * 2, "area"), (height, width))
    haze = tf.reduce_mean(haze, 3, keepdims=True)
    haze = 4 * haze / (tf.reduce_max(haze, [1, 2], keepdims=True) + 1e-6) - 1.5
    outline = likeness * haze + (1.2 - likeness) * field(_COARSE, 1) + 0.2 * field(_FINE, 1)
    outline += 1.6 * cover - 0.4
    scene = tf.clip_by_value((0.1 + 0.85 * level) * (1 + 0.4 * contrast * texture), 0.0, 1.0)
    is_lit = draws.uniform(count, 1, 1, 1) > _DARK_SHARE
    return tf.where(is_lit, scene * tf.clip_by_value(8 * outline, 0.0, 1.0), 0.0)
