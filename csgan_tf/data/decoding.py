"""An image file to its upright pictures `[h, w, c]`, in the type of its samples."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from csgan_tf.data import levels
from csgan_tf.data.reading import reading_picture
from csgan_tf.data.tiff import TiffFrames, upright

TIFF_SUFFIXES = (".tif", ".tiff")
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".ppm", ".pgm", ".pbm", ".pnm", *TIFF_SUFFIXES)


def open_frames(file: Path | bytes, label: str) -> Sequence[np.ndarray]:
    """`label` is the file's path. A second or fourth channel is transparency."""
    with reading_picture(label):
        if label.lower().endswith(TIFF_SUFFIXES):
            return TiffFrames(file if isinstance(file, Path) else io.BytesIO(file), label)
        return [np.atleast_3d(_pillow(file.read_bytes() if isinstance(file, Path) else file))]


def _pillow(data: bytes) -> np.ndarray:
    try:
        image = Image.open(io.BytesIO(data))
    except UnidentifiedImageError:
        raise ValueError("its content is not an image") from None
    if (deep := _beyond_pillow(image, data)) is not None:
        return upright(deep, image.getexif().get(ExifTags.Base.Orientation, 1))
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I"):  # Pillow widens 16-bit PGM to 32 bits.
        return np.asarray(image).astype(np.uint16)
    if image.mode == "P":
        return levels.grey_if_so(levels.drop_alpha(np.asarray(image.convert("RGBA"))))
    mode = {"1": "L", "CMYK": "RGB", "YCbCr": "RGB"}.get(image.mode)
    return np.asarray(image.convert(mode) if mode else image)


def _beyond_pillow(image: ImageFile.ImageFile, data: bytes) -> np.ndarray | None:
    """Pillow keeps only 8 bits of 16-bit colour, and does not clear a PNG's transparent colour."""
    if image.mode == "P" or image.format not in ("PNG", "PPM"):
        return None
    codec, _, offset, arguments = image.tile[0]
    is_colour = image.mode in ("RGB", "RGBA")
    is_deep = is_colour and ";16" in str(arguments)
    if image.format == "PNG" and (is_deep or "transparency" in image.info):
        import imagecodecs

        return imagecodecs.png_decode(data)
    if (
        is_colour
        and codec == "ppm"
        and isinstance(arguments, tuple)
        and (white := arguments[-1]) > 255
    ):
        samples = np.frombuffer(data, ">u2", 3 * image.width * image.height, offset)
        scaled = np.minimum(samples, white) * (65535 / white)
        return scaled.round().astype(np.uint16).reshape(image.height, image.width, 3)
    return None
