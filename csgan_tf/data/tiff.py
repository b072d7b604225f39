"""The pictures of a TIFF file, read a page at a time."""

import threading
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from csgan_tf.data import levels
from csgan_tf.data.reading import notice, reading_picture
from csgan_tf.errors import InputError


class TiffFrames(Sequence[np.ndarray]):
    """Each page is a picture, and so is each plane of a page that holds several grey ones."""

    def __init__(self, file: Path | IO[bytes], label: str) -> None:
        import tifffile

        self._label, self._lock = label, threading.Lock()
        # An OME file may describe a whole folder, whose other files are opened in their turn.
        self._file = tifffile.TiffFile(file, is_ome=False)
        weakref.finalize(self, self._file.close)
        pages = [page.aspage() for page in self._file.pages]
        pages = [page for page in pages if not (page.is_reduced or page.is_mask)] or pages
        first = pages[0]
        self._pages = [page for page in pages if page.shape == first.shape]
        if len(self._pages) < len(pages):
            notice(f"{label}: pages of another size than the first are left out.", leaves_out=True)
        # Past 4 GB, ImageJ describes only the first page and lays the others behind it.
        series = self._file.series[0] if len(self._file.pages) == 1 else None
        self._unlisted = series.size // first.size - 1 if series and series.is_truncated else 0
        is_grey = first.photometric in (0, 1) and not any(first.extrasamples)
        self._planes = first.samplesperpixel if is_grey and first.axes.startswith("S") else 1

    def __len__(self) -> int:
        return (len(self._pages) + self._unlisted) * self._planes

    def __getitem__(self, index: Any) -> Any:
        number, plane = divmod(range(len(self))[index], self._planes)
        page = self._pages[0 if self._unlisted else number]
        with reading_picture(self._label):
            with self._lock:
                values = self._unlisted_page(number) if self._unlisted else page.asarray()
            if page.axes.startswith("S"):
                values = values[plane] if self._planes > 1 else np.moveaxis(values, 0, -1)
            values = _as_shown(np.atleast_3d(values), page, self._label)
            return upright(values, int(page.tags.valueof("Orientation", 1)))

    def _unlisted_page(self, number: int) -> np.ndarray:
        page, handle = self._pages[0], self._file.filehandle
        handle.seek(page.dataoffsets[0] + number * page.nbytes)
        dtype = np.dtype(page.dtype).newbyteorder(self._file.byteorder)
        return handle.read_array(dtype, page.size).reshape(page.shape)


def _as_shown(values: np.ndarray, page: Any, label: str) -> np.ndarray:
    """Grey or RGB with 0 as black. tifffile gives the samples as stored, whatever they mean."""
    import tifffile

    model = tifffile.PHOTOMETRIC(page.photometric).name
    if model == "YCBCR" and "JPEG" in page.compression.name:  # Its decoder has made it RGB.
        model = "RGB"
    if model == "PALETTE":
        # The standard asks for 16-bit palettes, but some writers store 8.
        palette = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
        return levels.grey_if_so(palette.astype(np.uint8)[values[..., 0].astype(np.intp)])
    if model not in ("MINISBLACK", "MINISWHITE", "RGB"):
        name = "CMYK" if model == "SEPARATED" else model
        raise InputError(f"{label} has {name} colours. Save it as RGB or grey.")
    if values.ndim != 3 or values.dtype.kind == "c":
        raise InputError(f"{label} holds a volume or complex values. Save it as .npy.")
    values = values.view(np.uint8) if values.dtype == bool else values
    if values.dtype.kind == "u" and page.bitspersample < 8 * values.itemsize:  # Packed bits.
        values = levels.from_unit(values / (2**page.bitspersample - 1), values.dtype)
    colours = 3 if model == "RGB" else 1
    if model == "MINISWHITE":
        values = np.concatenate([_inverted(values[..., :1], label), values[..., 1:]], axis=-1)
    if page.extrasamples == (tifffile.EXTRASAMPLE.ASSOCALPHA,):  # Over black already.
        return values[..., :colours]
    if values.shape[-1] > colours and page.extrasamples != (tifffile.EXTRASAMPLE.UNASSALPHA,):
        raise InputError(
            f"{label} has {values.shape[-1]} channels, and the last is not marked as "
            "transparency. Save it as RGB or grey, or all its channels as .npy."
        )
    return values


def _inverted(values: np.ndarray, label: str) -> np.ndarray:
    if values.dtype.kind == "u":
        return ~values
    if values.dtype.kind == "f" and values.min() >= 0 and values.max() <= 1:
        return 1 - values
    raise InputError(f"{label} has 0 as white, but no value for black. Save it with 0 as black.")


def upright(values: np.ndarray, orientation: int) -> np.ndarray:
    """Orientations 5 to 8 are 1 to 4 of the transposed picture."""
    values = values.swapaxes(0, 1) if orientation > 4 else values
    return np.flip(values, [(), (1,), (0, 1), (0,)][(orientation - 1) % 4])
