"""Pixel values: which is black, which is white, and the types that hold them.

Pixels are held as uint8 or uint16 over the type's whole range, or as float32 in [0, 1].
"""

import numpy as np

from csgan_tf.data.reading import notice
from csgan_tf.errors import InputError

Range = tuple[float, float]

_RANGE_FIX = "Give the values of black and white, as in --pixel_range=0,255 (or 0,1 or -1,1)."
_OVERSHOOT = 0.05  # Of a range: what a resampling filter or read noise adds at either end.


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
    fix = f"Give the values of black and white, as in --pixel_range={_likely_range(low, high)}"
    if given and not _holds(given, low, high):
        raise InputError(f"{found}, which {given[0]:g}..{given[1]:g} would clip. {fix}.")
    if given:
        return given
    usual = [(0, 1), (0, 255), (-1, 1)] + [(0, 65535)] * (dtype == np.uint16)
    if dtype == np.int8:
        usual.remove((0, 255))
    for black, white in usual:
        if _holds((black, white), low, high) and _fills((black, white), low, high):
            return black, white
    whole = np.iinfo(dtype).max if dtype.kind == "u" else 1
    dim = f", or 0,{whole} if they are meant to be so dark" if high < whole and low >= 0 else ""
    raise InputError(f"{found}, which fits no usual range. {fix}{dim}.")


def report_range(label: str, low: float, high: float, chosen: Range) -> None:
    clipped = ", which clips the overshoot" if low < chosen[0] or high > chosen[1] else ""
    notice(
        f"{label}: pixels run from {low:g} to {high:g} and are read on {chosen[0]:g}.."
        f"{chosen[1]:g}{clipped}. --pixel_range sets another range."
    )


def _holds(pixel_range: Range, low: float, high: float) -> bool:
    margin = _OVERSHOOT * (pixel_range[1] - pixel_range[0])
    return pixel_range[0] - margin <= low and high <= pixel_range[1] + margin


def _fills(pixel_range: Range, low: float, high: float) -> bool:
    """Pictures that leave the top of a range unused were probably saved on another."""
    black, white = pixel_range
    if black < 0:
        return low <= black / 2
    # Cameras put 10, 12 or 14 bits in a 16-bit file.
    return low == high == 0 or high >= (2**14 if white == 65535 else white / 8)


def _likely_range(low: float, high: float) -> str:
    """A camera's whole range for counts, and the values' own for anything else."""
    if low >= 0 and high >= 255 and float(high).is_integer():
        bits = int(high).bit_length()
        return f"0,{2 ** (bits + bits % 2) - 1}"
    return f"{min(low, 0):.3g},{high if high > min(low, 0) else 1:.3g}"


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
    colours = pixels[..., :-1] * to_unit(pixels[..., -1:]).clip(0, 1)
    return (colours if pixels.dtype.kind == "f" else np.rint(colours)).astype(pixels.dtype)


def grey_if_so(colours: np.ndarray) -> np.ndarray:
    """Many grey pictures are saved with a palette."""
    return colours[..., :1].copy() if (colours == colours[..., :1]).all() else colours
