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

    arrays: dict[str, StoredArray | None] = {}
    by_dataset: dict[Any, StoredArray | None] = {}  # Names of one dataset share one array.
    # The file closes when its last dataset is dropped.
    for name, node in _leaves(h5py.File(path, "r"), "", ()):
        label = f"{path}:{name}"
        if isinstance(node, h5py.Dataset):
            arrays[name] = by_dataset.setdefault(node, dataset_array(label, node))
        else:
            arrays[name] = broken = StoredArray.of(label, np.empty(0))
            broken.fault = f"a link to {getattr(node, 'filename', node.path)}, which is missing"
    return {name: array for name, array in arrays.items() if array}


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


def _leaves(group: Any, prefix: str, above: tuple[Any, ...]) -> Iterator[tuple[str, Any]]:
    """Datasets, and links that are broken. h5py's own walk passes over every link."""
    import h5py

    for name, node in group.items():
        if node is None:
            yield prefix + name, group.get(name, getlink=True)
        elif isinstance(node, h5py.Dataset):
            yield prefix + name, node
        elif isinstance(node, h5py.Group) and node not in (*above, group):
            yield from _leaves(node, f"{prefix}{name}/", (*above, group))
