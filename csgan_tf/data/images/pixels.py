"""The geometry of a picture: channels, cropping and resizing."""

import numpy as np
from PIL import Image

from csgan_tf.data.levels import drop_alpha, from_unit, to_unit
from csgan_tf.errors import InputError

Shape = tuple[int, int, int]
Place = tuple[float, float]

LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601, as in Pillow and MATLAB.


def with_channels(pixels: np.ndarray, channels: int, label: str) -> np.ndarray:
    found = pixels.shape[-1]
    if found == channels:
        return pixels
    if found == 1:
        return np.repeat(pixels, channels, axis=-1)
    if found in (2, 4):
        return with_channels(drop_alpha(pixels), channels, label)
    if (found, channels) == (3, 1):
        return from_unit((to_unit(pixels) * LUMA).sum(-1, keepdims=True), pixels.dtype)
    raise InputError(
        f"{label} has {found} channels, which cannot become {channels}. Change --image_shape."
    )


def crop(pixels: np.ndarray, size: tuple[int, int], at: Place | None = None) -> np.ndarray:
    """A window in the centre, or `at` fractions in [0, 1) of the way down and across.

    A picture smaller than the window is mirrored at its edges.
    """
    spare = [have - want for have, want in zip(pixels.shape[:2], size, strict=True)]
    if min(spare) < 0:
        padding = [(0, max(0, -room)) for room in spare]
        return crop(np.pad(pixels, [*padding, (0, 0)], mode="symmetric"), size, at)
    if at is None:
        top, left = spare[0] // 2, spare[1] // 2
    else:
        top, left = int(at[0] * (spare[0] + 1)), int(at[1] * (spare[1] + 1))
    return pixels[top : top + size[0], left : left + size[1]]


def crop_and_resize(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The largest central window with the proportions of `size`, resized to it."""
    scale = min(pixels.shape[0] / size[0], pixels.shape[1] / size[1])
    pixels = crop(pixels, (max(1, round(size[0] * scale)), max(1, round(size[1] * scale))))
    if pixels.shape[:2] == size:
        return pixels.copy()  # A view would keep the whole picture alive in a cache.
    # Plane by plane in floats, because Pillow has no 16-bit colour.
    planes = [
        np.asarray(Image.fromarray(to_unit(plane)).resize(size[::-1], Image.Resampling.BICUBIC))
        for plane in np.moveaxis(pixels, -1, 0)
    ]
    return from_unit(np.stack(planes, axis=-1), pixels.dtype)
