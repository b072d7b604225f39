"""Pixel values: which is black, which is white, and the types that hold them.

Pixels are held as uint8 or uint16 over the type's whole range, or as float32 in [0, 1].
"""

import numpy as np

from csgan_tf.errors import InputError

Range = tuple[float, float]

_RANGE_FIX = "Give the values of black and white, as in --pixel_range=0,255 (or 0,1 or -1,1)."


def parse_range(text: str) -> Range | None:
    """The values of black and white, or None for `auto`."""
    if text == "auto":
        return None
    try:
        black, white = map(float, text.split(","))
    except ValueError:
        black = white = 0.0
    if not 0 < white - black < np.inf:
        raise InputError(f"--pixel_range={text} is not a range. {_RANGE_FIX}")
    return black, white


def choose_range(
    label: str, low: float, high: float, dtype: np.dtype, given: Range | None
) -> Range:
    """The range of values that run from `low` to `high`. Refuses where two readings are likely."""
    if not np.isfinite([low, high]).all():
        raise InputError(f"{label} holds NaN or infinite pixels. Remove or mend those images.")
    found = f"{label} has pixels from {low:g} to {high:g}"
    if given:
        slack = (given[1] - given[0]) / 2
        if low < given[0] - slack or high > given[1] + slack:
            raise InputError(f"{found}, far outside {given[0]:g}..{given[1]:g}. {_RANGE_FIX}")
        return given
    # The margins allow for the overshoot of a resampling filter.
    if low >= -0.05 and high <= 1.05:
        return 0, 1
    if -1.05 <= low <= -0.5 and high <= 1.05:
        return -1, 1
    if dtype == np.uint8 or (low >= -5 and 32 <= high <= 260 and dtype != np.int8):
        return 0, 255
    if dtype == np.uint16 and high > 255:
        return 0, 65535
    raise InputError(f"{found}, which fits no usual range. {_RANGE_FIX}")


def from_range(values: np.ndarray, pixel_range: Range) -> np.ndarray:
    black, white = pixel_range
    if values.dtype in (np.uint8, np.uint16) and pixel_range == (0, np.iinfo(values.dtype).max):
        return values
    return np.clip((values.astype(np.float32) - black) / (white - black), 0, 1)


def to_unit(pixels: np.ndarray) -> np.ndarray:
    """A new float32 array in [0, 1]."""
    white = np.iinfo(pixels.dtype).max if pixels.dtype.kind == "u" else 1
    return np.divide(pixels, white, dtype=np.float32)


def from_unit(unit: np.ndarray, dtype: np.typing.DTypeLike) -> np.ndarray:
    unit = np.clip(unit, 0, 1)
    if np.dtype(dtype).kind == "u":
        return np.rint(unit * np.iinfo(np.dtype(dtype).name).max).astype(dtype)
    return unit.astype(dtype)


def drop_alpha(pixels: np.ndarray) -> np.ndarray:
    """Lays grey-alpha and RGBA pixels over black, since a clear pixel sends no light."""
    if pixels.shape[-1] not in (2, 4):
        return pixels
    unit = to_unit(pixels)
    return from_unit(unit[..., :-1] * unit[..., -1:], pixels.dtype)
