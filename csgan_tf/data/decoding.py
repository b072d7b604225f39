"""The bytes of one image file to upright pixels `[h, w, 1 or 3]`."""

import io

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from csgan_tf.data import levels
from csgan_tf.data.reading import reading, shape_text
from csgan_tf.errors import InputError

_TIFF_SUFFIXES = (".tif", ".tiff")
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".ppm", ".pgm", ".pbm", ".pnm", *_TIFF_SUFFIXES)


def decode(data: bytes, label: str, pixel_range: levels.Range | None) -> np.ndarray:
    """`label` is the file's path. `pixel_range` applies to files of more than 8 bits."""
    values = decode_samples(data, label)
    # A range is never guessed from one picture: a dark one would come out bright.
    if values.dtype != np.uint8 and (pixel_range or values.dtype != np.uint16):
        low, high = float(values.min()), float(values.max())
        chosen = levels.choose_range(label, low, high, values.dtype, pixel_range)
        if not pixel_range and chosen != (0, 1):
            raise InputError(
                f"{label} has {values.dtype} pixels from {low:g} to {high:g}. Give the values of "
                f"black and white, as in --pixel_range={chosen[0]:g},{chosen[1]:g}."
            )
        values = levels.from_range(values, chosen)
    return levels.drop_alpha(np.atleast_3d(values))


def decode_samples(data: bytes, label: str) -> np.ndarray:
    with reading(f"the image {label}", "Remove it or save it again."):
        values = _tiff(data, label) if label.lower().endswith(_TIFF_SUFFIXES) else _pillow(data)
    return values.astype(np.uint8) * np.uint8(255) if values.dtype == bool else values


def _pillow(data: bytes) -> np.ndarray:
    try:
        image = Image.open(io.BytesIO(data))
    except UnidentifiedImageError:
        raise ValueError("its content is not an image") from None
    if (deep := _sixteen_bit_colour(image, data)) is not None:
        return _upright(deep, image.getexif().get(ExifTags.Base.Orientation, 1))
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I"):  # Pillow widens 16-bit PGM to 32 bits.
        return np.asarray(image).astype(np.uint16)
    if image.mode == "P":
        return grey_if_so(levels.drop_alpha(np.asarray(image.convert("RGBA"))))
    return np.asarray(image.convert("RGB") if image.mode in ("CMYK", "YCbCr") else image)


def _sixteen_bit_colour(image: ImageFile.ImageFile, data: bytes) -> np.ndarray | None:
    """Pillow would keep only the top 8 bits, which leaves 4 of a 12-bit camera's."""
    if image.mode not in ("RGB", "RGBA") or image.format not in ("PNG", "PPM"):
        return None
    codec, _, offset, arguments = image.tile[0]
    if image.format == "PNG" and ";16" in str(arguments):
        import imagecodecs

        return imagecodecs.png_decode(data)
    if codec == "ppm" and isinstance(arguments, tuple) and (white := arguments[-1]) > 255:
        samples = np.frombuffer(data, ">u2", 3 * image.width * image.height, offset)
        scaled = np.minimum(samples, white) * (65535 / white)
        return scaled.round().astype(np.uint16).reshape(image.height, image.width, 3)
    return None


def _tiff(data: bytes, label: str) -> np.ndarray:
    import tifffile

    with tifffile.TiffFile(io.BytesIO(data)) as file:
        page, series = file.pages.first, file.series[0]
        if series.size != page.size or sum(other.shape == page.shape for other in file.series) > 1:
            raise InputError(
                f"{label} is a stack of pictures ({shape_text(series.shape)}). "
                "Save one picture a file, or the stack as .npy."
            )
        values = page.asarray()
        if page.axes.startswith("S"):
            values = np.moveaxis(values, 0, -1)
        if values.dtype.kind == "u" and page.colormap is None:
            values = values << (8 * values.itemsize - page.bitspersample)  # Packed 4 or 12 bits.
        if page.colormap is not None and page.photometric == tifffile.PHOTOMETRIC.PALETTE:
            # The standard asks for 16-bit palettes, but some writers store 8.
            palette = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
            values = grey_if_so(palette.astype(np.uint8)[values.astype(np.intp)])
        elif page.photometric == tifffile.PHOTOMETRIC.MINISWHITE and values.dtype.kind in "bu":
            values = ~values
        elif page.photometric == tifffile.PHOTOMETRIC.SEPARATED:
            raise InputError(f"{label} is CMYK. Save it as RGB or grey.")
        if page.extrasamples == (tifffile.EXTRASAMPLE.ASSOCALPHA,):  # Over black already.
            values = values[..., :-1]
        elif page.samplesperpixel in (2, 4) and page.extrasamples != (
            tifffile.EXTRASAMPLE.UNASSALPHA,
        ):
            raise InputError(
                f"{label} has {page.samplesperpixel} channels, and the last is not marked as "
                "transparency. Save it as RGB or grey, or all its channels as .npy."
            )
        return _upright(values, int(page.tags.valueof("Orientation", 1)))


def _upright(values: np.ndarray, orientation: int) -> np.ndarray:
    """Orientations 5 to 8 are 1 to 4 of the transposed picture."""
    values = values.swapaxes(0, 1) if orientation > 4 else values
    return np.flip(values, [(), (1,), (0, 1), (0,)][(orientation - 1) % 4])


def grey_if_so(colours: np.ndarray) -> np.ndarray:
    """Many grey pictures are saved with a palette."""
    return colours[..., :1].copy() if (colours == colours[..., :1]).all() else colours
