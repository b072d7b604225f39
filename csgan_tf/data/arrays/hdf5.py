"""The arrays of an HDF5 file, under every name that leads to them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from csgan_tf.data.arrays.stored import StoredArray, StreamedArray

# HDF5 long had no complex type, so each program names the two fields in its own way.
_COMPLEX_FIELDS = (("real", "imag"), ("real", "imaginary"), ("re", "im"), ("r", "i"))


def hdf5_arrays(path: Path) -> dict[str, StoredArray]:
    import h5py

    # The file closes when its last dataset is dropped.
    found = {
        name: dataset_array(f"{path}:{name}", dataset)
        for name, dataset in _datasets(h5py.File(path, "r"), "", ())
    }
    return {name: array for name, array in found.items() if array}


def dataset_array(label: str, dataset: Any, is_reversed: bool = False) -> StoredArray | None:
    """None unless it holds numbers. MATLAB stores the axes in reverse order."""
    if dataset.shape is None or as_numbers(np.empty(0, dataset.dtype)).dtype.kind not in "biufc":
        return None

    def slab(axis: int, start: int, stop: int) -> np.ndarray:
        axis = dataset.ndim - 1 - axis if is_reversed else axis
        part = (slice(None),) * axis + (slice(start, stop),) if dataset.shape else ()
        values = as_numbers(np.asarray(dataset[part]))
        return values.T if is_reversed else values

    return StreamedArray(label, dataset.shape[:: -1 if is_reversed else 1], slab)


def as_numbers(values: np.ndarray) -> np.ndarray:
    """Joins the fields of a complex number. Other values are left as they are."""
    fields = {name.lower(): name for name in values.dtype.names or ()}
    for real, imaginary in _COMPLEX_FIELDS:
        if set(fields) == {real, imaginary}:
            return values[fields[real]] + 1j * values[fields[imaginary]]
    return values


def _datasets(group: Any, prefix: str, above: tuple[Any, ...]) -> Iterator[tuple[str, Any]]:
    """h5py's own walk passes over links, and over every name of a dataset but the first."""
    import h5py

    for name, node in group.items():
        if isinstance(node, h5py.Dataset):
            yield prefix + name, node
        elif isinstance(node, h5py.Group) and node not in (*above, group):
            yield from _datasets(node, f"{prefix}{name}/", (*above, group))
