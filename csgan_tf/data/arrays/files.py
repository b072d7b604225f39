"""Numeric arrays from `FILE` or `FILE:NAME`. No format here can run code."""

import functools
import warnings
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from csgan_tf.data.arrays import tables
from csgan_tf.data.arrays.stored import StoredArray, StreamedArray, npy_header, open_npy
from csgan_tf.data.reading import reading, shape_text
from csgan_tf.errors import InputError


def read_array(spec: str) -> np.ndarray:
    """The whole array, in the type and shape it was saved with. Text and .mat are at least 2-D."""
    return open_array(spec).values


def open_array(spec: str) -> StoredArray:
    path, name = split_spec(spec)
    return choose_array(path, list_arrays(path), name)


def split_spec(spec: str) -> tuple[Path, str | None]:
    """The path and the array's name. A colon may also be a part of either."""
    text = str(Path(spec).expanduser()) if str(spec).startswith("~/") else str(spec)
    if not Path(text).exists():
        for index, character in enumerate(text):
            if character == ":" and Path(text[:index]).is_file():
                return Path(text[:index]), text[index + 1 :].lstrip("/")
    return Path(text), None


def is_matlab(spec: str) -> bool:
    """MATLAB users stack pictures along the last axis, so shapes mean something else there."""
    return split_spec(spec)[0].suffix.lower() == ".mat"


def list_arrays(path: Path) -> dict[str, StoredArray]:
    """The numeric arrays in a file by name, not yet loaded where the format allows."""
    if not path.is_file():
        cause = "is a folder" if path.is_dir() else "does not exist"
        raise InputError(f"{path} {cause}. Give the path of an array file.")
    if path.suffix.lower() not in READERS:
        raise InputError(f"{path} is of an unknown type. Save it as one of {', '.join(READERS)}.")
    with reading(path):
        return READERS[path.suffix.lower()](path)


def choose_array(path: Path, arrays: dict[str, StoredArray], name: str | None) -> StoredArray:
    if not arrays:
        raise InputError(f"{path} holds no array of numbers. Save the values as a plain array.")
    listing = ", ".join(f"{key} ({shape_text(array.shape)})" for key, array in arrays.items())
    if name is None:
        # Scalars saved beside an array are settings, not rivals.
        names = [key for key, array in arrays.items() if array.size > 1] or list(arrays)
        if len(names) > 1:
            raise InputError(
                f"{path} holds several arrays: {listing}. Pick one, as in {path}:{names[0]}."
            )
        name = names[0]
    if name not in arrays:
        raise InputError(f"{path} has no array of numbers named {name!r}. Pick from: {listing}.")
    if not arrays[name].size:
        raise InputError(f"{arrays[name].label} is empty. Save it again with its values.")
    return arrays[name]


def load_npz_member(path: Path, name: str) -> np.ndarray:
    with np.load(path, allow_pickle=False) as archive:
        return archive[name]


def _npz_arrays(path: Path) -> dict[str, StoredArray]:
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            name = member.removesuffix(".npy")
            with archive.open(member) as file:
                shape, _, dtype = npy_header(file)
            if dtype.kind in "biufc":
                load = functools.partial(load_npz_member, path, name)
                arrays[name] = StoredArray(f"{path}:{name}", shape, load)
    return arrays


def _mat_arrays(path: Path) -> dict[str, StoredArray]:
    import pymatreader

    def load(name: str) -> Any:
        with warnings.catch_warnings(action="ignore"):  # About MATLAB objects, which are skipped.
            return pymatreader.read_mat(path, variable_names=[name])[name]

    def load_dense(name: str) -> Any:
        return _dense(load(name))

    arrays = {}
    for name, shape, kind in pymatreader.whosmat(path):
        if kind == "struct":
            for field, values in _fields(name, load(name)):
                arrays[field] = StoredArray.of(f"{path}:{field}", values)
        elif kind.startswith(("double", "single", "int", "uint", "logical", "sparse")):
            arrays[name] = StoredArray(f"{path}:{name}", shape, functools.partial(load_dense, name))
    return arrays


def _dense(value: Any) -> Any:
    return value.toarray() if hasattr(value, "toarray") else value


def _fields(name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    """The numeric fields of a MATLAB struct, named `struct.field`."""
    value = _dense(value)
    if isinstance(value, dict):
        for key in sorted(value):
            yield from _fields(f"{name}.{key}", value[key])
    elif not isinstance(value, list) and np.asarray(value).dtype.kind in "biufc":
        yield name, np.atleast_2d(value)


def _hdf5_arrays(path: Path) -> dict[str, StoredArray]:
    import h5py

    arrays: dict[str, StoredArray] = {}

    def slab(dataset: Any, axis: int, start: int, stop: int) -> np.ndarray:
        return dataset[(slice(None),) * axis + (slice(start, stop),) if dataset.shape else ()]

    def visit(name: str, node: Any) -> None:
        if isinstance(node, h5py.Dataset) and node.shape is not None and node.dtype.kind in "biufc":
            read = functools.partial(slab, node)
            arrays[name] = StreamedArray(f"{path}:{name}", node.shape, read)

    # The file closes when its last dataset is dropped.
    h5py.File(path, "r").visititems(visit)
    return arrays


READERS: dict[str, Callable[[Path], dict[str, StoredArray]]] = {
    ".npy": lambda path: {path.stem: open_npy(path)},
    ".npz": _npz_arrays,
    ".mat": _mat_arrays,
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), _hdf5_arrays),
    **dict.fromkeys(
        tables.SUFFIXES,
        lambda path: {path.stem: StoredArray.of(str(path), tables.read_table(path))},
    ),
}
