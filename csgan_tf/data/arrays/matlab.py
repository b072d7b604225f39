"""The numeric variables of a MATLAB file, in the shapes that MATLAB shows.

A struct's field is named `struct.field`. A cell array of arrays of one shape is their stack.
"""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from csgan_tf.data.arrays.hdf5 import as_numbers, dataset_array
from csgan_tf.data.arrays.stored import SparseArray, StoredArray

_NUMERIC_CLASSES = ("double", "single", "int", "uint", "logical")


def matlab_arrays(path: Path) -> dict[str, StoredArray]:
    import h5py
    import scipy.io

    if h5py.is_hdf5(path):
        variables, arrays_in = h5py.File(path, "r"), _version_73_arrays
    else:
        with warnings.catch_warnings(action="ignore"):  # About MATLAB objects, which are skipped.
            variables, arrays_in = scipy.io.loadmat(path, appendmat=False), _version_5_arrays
    return {
        array.label.removeprefix(f"{path}:"): array
        for name, value in variables.items()
        if not name.startswith(("__", "#"))  # MATLAB's own bookkeeping.
        for array in arrays_in(f"{path}:{name}", value)
    }


def _version_5_arrays(label: str, node: Any) -> Iterator[StoredArray]:
    import scipy.sparse

    if scipy.sparse.issparse(node):
        yield SparseArray(label, node.shape, lambda: node)
    elif type(node) is not np.ndarray:  # Objects and function handles are its subclasses.
        return
    elif node.dtype.kind in "biufc":
        yield StoredArray.of(label, node)
    elif node.dtype.names and node.size == 1:
        for field in node.dtype.names:
            yield from _version_5_arrays(f"{label}.{field}", node[field].item())
    elif node.dtype.kind == "O":
        cells = [list(_version_5_arrays(label, cell)) for cell in node.ravel("F")]
        yield from _stacked(label, cells)


def _version_73_arrays(label: str, node: Any) -> Iterator[StoredArray]:
    import h5py
    import scipy.sparse

    kind = np.asarray(node.attrs.get("MATLAB_class", "")).astype(str).item()
    if "MATLAB_sparse" in node.attrs:
        shape = (int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1)

        def load() -> Any:
            data, rows = (np.asarray(node.get(part, np.zeros(0, int))) for part in ("data", "ir"))
            return scipy.sparse.csc_array((as_numbers(data), rows, node["jc"][()]), shape)

        yield SparseArray(label, shape, load)
    elif "MATLAB_empty" in node.attrs:  # Its dataset holds its shape.
        return
    elif kind == "struct":
        for field, value in node.items():
            yield from _version_73_arrays(f"{label}.{field}", value)
    elif kind == "cell":
        cells = [list(_version_73_arrays(label, node.file[cell])) for cell in node[()].ravel()]
        yield from _stacked(label, cells)
    elif kind.startswith(_NUMERIC_CLASSES) and isinstance(node, h5py.Dataset):
        yield from filter(None, [dataset_array(label, node, is_reversed=True)])


def _stacked(label: str, cells: list[list[StoredArray]]) -> Iterator[StoredArray]:
    """One array with a cell a row, if each cell holds a plain array and all have one shape."""
    arrays = [array for cell in cells for array in cell if array.label == label]
    if len(arrays) == len(cells) and len({array.shape for array in arrays}) == 1:
        shape = arrays[0].shape
        shape = (arrays[0].size,) if len(shape) == 2 and 1 in shape else shape
        stack = StoredArray(label, (len(arrays), *shape), lambda: [a.values for a in arrays])
        stack.is_stack = True
        yield stack
