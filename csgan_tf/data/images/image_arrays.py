"""An array file of images as a source."""

import math
from pathlib import Path

import numpy as np

from csgan_tf.chunks import index_chunks
from csgan_tf.data import levels
from csgan_tf.data.arrays import files as arrays
from csgan_tf.data.arrays.stored import StoredArray
from csgan_tf.data.images import pixels
from csgan_tf.data.images.pictures import ArrayPictures, Source, number_classes
from csgan_tf.data.reading import notice, reading, shape_text
from csgan_tf.errors import InputError

_LABELS_OF = {"images": "labels", "x": "y", "X": "y", "x_train": "y_train", "x_test": "y_test"}


def open_image_array(
    spec: str, image_shape: pixels.Shape | None, pixel_range: levels.Range | None, blocks: bool
) -> Source:
    path, name = arrays.split_spec(spec)
    found = arrays.list_arrays(path)
    if name is None:
        name = next((key for key in ("images", "x", "X") if key in found), None)
    candidates = {key: array for key, array in found.items() if key != "labels"}
    array = arrays.choose_array(path, candidates, name)
    order = _axis_order(array, None if blocks else image_shape, blocks, arrays.is_matlab(spec))
    if "n" not in order:
        array, order = StoredArray.of(array.label, array.values[None]), "n" + order
    axis, order = order.index("n"), order.replace("n", "")
    count = array.shape[axis]
    chosen = _range(array, axis, pixel_range)

    def take(indices: np.ndarray) -> np.ndarray:
        values = levels.from_range(array.take(indices, axis), chosen)
        if order == "p" and image_shape:
            return values.reshape(-1, *image_shape)
        if order == "hw":
            return values[..., None]
        return np.moveaxis(values, 1 + order.index("c"), -1)

    pictures = ArrayPictures(array.label, count, take, chosen)
    labels = _labels(path, found, _LABELS_OF.get(name or "", "labels"), count)
    return Source(pictures) if labels is None else Source(pictures, {}, *number_classes(labels))


def _axis_order(
    array: StoredArray, wanted: pixels.Shape | None, blocks: bool, is_matlab: bool
) -> str:
    """A letter an axis: n pictures, h height, w width, c channels, p pixels flattened by row."""
    shape = array.shape
    if array.is_stack and len(shape) in (3, 4):
        return "nhwc"[: len(shape)]
    if len(shape) == 2 and (blocks or (wanted and shape == wanted[:2])):
        return "hw"
    if len(shape) == 2 and wanted and math.prod(wanted) in shape:
        notice(f"{array.label}: each image is read as {shape_text(wanted)}, flattened row by row.")
        return "np" if shape[1] == math.prod(wanted) else "pn"
    orders = {3: ["nhw", "hwc", "hwn"], 4: ["nhwc", "nchw", "hwcn"]}.get(len(shape), [])
    sizes = {order: dict(zip(order, shape, strict=True)) for order in orders}
    for order, size in sizes.items():
        if wanted == (size["h"], size["w"], size.get("c", 1)):
            return order
    orders = [order for order in orders if sizes[order].get("c", 1) <= 4]
    if "hwc" in orders and shape[2] != 2:
        return "hwc"
    if square := [order for order in orders if sizes[order]["h"] == sizes[order]["w"]]:
        # Pictures along the last axis are MATLAB's habit. Elsewhere they may be a coincidence.
        if is_matlab or not square[0].endswith("n"):
            return square[0]
    elif orders and not is_matlab:
        return orders[0]
    raise InputError(
        f"{array.label} has shape {shape_text(shape)}, which leaves the image size in doubt. "
        "Give its own --image_shape=H,W,C, or save it as [images, height, width, channels]."
    )


def _range(array: StoredArray, axis: int, given: levels.Range | None) -> levels.Range:
    low, high = np.inf, -np.inf
    for indices in index_chunks(array.shape[axis], [array.size // array.shape[axis]]):
        values = array.take(indices, axis)
        if values.dtype.kind == "c":
            raise InputError(f"{array.label} is complex. Give --data real pixels, such as abs(x).")
        low, high = np.minimum(low, float(values.min())), np.maximum(high, float(values.max()))
    chosen = levels.choose_range(array.label, low, high, values.dtype, given)
    levels.report_range(array.label, low, high, chosen)
    return chosen


def _labels(path: Path, found: dict[str, StoredArray], name: str, count: int) -> np.ndarray | None:
    name = name if name in found else "labels"
    if name in found:
        values = found[name].values
    elif path.suffix.lower() == ".npz":  # Class names are text, which `found` leaves out.
        with reading(f"{path}:labels", "Save the labels as integers or as a NumPy text array."):
            try:
                values = arrays.load_npz_member(path, name).astype(str)
            except KeyError:
                return None
    else:
        return None
    if values.ndim == 2 and len(values) == count and values.shape[1] > 1:
        if np.isin(values, (0, 1)).all() and (values.sum(axis=1) == 1).all():
            return values.argmax(axis=1)
    elif values.size == count:
        if values.dtype.kind == "U":
            return values.ravel()
        if np.isfinite(values).all() and np.array_equal(values, np.round(values.real * 1.0)):
            return values.real.ravel().astype(np.int64)
    if name != "labels":  # Beside images x, y is as likely to be measurements.
        return None
    raise InputError(
        f"{path}:labels ({shape_text(values.shape)}) is not one class for each of {count} images. "
        "Save one integer or name an image, or leave the labels out."
    )
