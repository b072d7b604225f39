"""What the shipped prior learns from: pieces of photographs and drawings, in any light."""

import numpy as np
from PIL import Image

from csgan_tf.data.images import drawings
from csgan_tf.data.images.drawings import log_uniform
from csgan_tf.data.images.image_set import ImageSet
from csgan_tf.data.images.pixels import LUMA

_DRAWN_SHARE = 0.22
_CUT_OUT_SHARE = 0.08
_ZOOMED_SHARE = 0.4
_DIMMED_SHARE = 0.15


def draw_scene(photos: ImageSet, rng: np.random.Generator, side: int, colour: bool) -> np.ndarray:
    """A random picture, float32 `[side, side, 3 or 1]` in [0, 1]."""
    kind = rng.random()
    if kind < _DRAWN_SHARE:
        scene = drawings.DRAWINGS[rng.integers(len(drawings.DRAWINGS))](rng, side)
    else:
        scene = _piece(photos, rng, side)
        if kind > 1 - _CUT_OUT_SHARE:
            scene = scene * drawings.silhouettes(rng, side)
    if rng.random() < _DIMMED_SHARE:
        contrast = log_uniform(rng, 0.1, 1)
        scene = contrast * scene + rng.choice([0, rng.uniform(0, 1 - contrast)])
    scene = np.rot90(scene[:: rng.choice([1, -1])], rng.integers(4))
    scene = scene[..., rng.permutation(3)] if colour and rng.random() < 0.3 else scene
    return np.clip(scene if colour else scene @ LUMA[:, None], 0, 1).astype(np.float32)


def _piece(photos: ImageSet, rng: np.random.Generator, side: int) -> np.ndarray:
    """Some are enlarged, since optics often resolve less than the grid of pixels does."""
    cut = round(side * log_uniform(rng, 0.5, 1.5)) if rng.random() < _ZOOMED_SHARE else side
    piece = photos.patch(int(rng.integers(len(photos))), (cut, cut), tuple(rng.random(2)))
    if cut != side:
        planes = [Image.fromarray(plane) for plane in np.moveaxis(piece, 2, 0)]
        resized = [plane.resize((side, side), Image.Resampling.LANCZOS) for plane in planes]
        piece = np.stack([np.asarray(plane) for plane in resized], axis=2)
    return np.broadcast_to(piece, (side, side, 3))
