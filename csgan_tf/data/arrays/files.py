"""Numeric arrays from `FILE` or `FILE:NAME`. No format here can run code."""

import functools
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from csgan_tf.data.arrays import tables
from csgan_tf.data.arrays.hdf5 import hdf5_arrays
from csgan_tf.data.arrays.matlab import matlab_arrays
from csgan_tf.data.arrays.picture_files import picture_arrays
from csgan_tf.data.arrays.stored import (
    SparseArray,
    StoredArray,
    npy_header,
    open_npy,
)
from csgan_tf.data.decoding import IMAGE_SUFFIXES
from csgan_tf.data.reading import reading, shape_text
from csgan_tf.errors import InputError
from csgan_tf.paths import expanded


def read_array(spec: str) -> np.ndarray:
    """The whole array, in the type and shape it was saved with. Text and .mat are at least 2-D."""
    return open_array(spec).values


def open_array(spec: str) -> StoredArray:
    path, name = split_spec(spec)
    return choose_array(path, list_arrays(path), name)


def split_spec(spec: str) -> tuple[Path, str | None]:
    """The path and the array's name. A colon may also be a part of either."""
    text = expanded(spec)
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
    if path.is_dir():
        return picture_arrays(path)
    if not path.exists():
        raise InputError(f"{path} does not exist. Give the path of an array file.")
    if path.suffix.lower() not in READERS:
        raise InputError(
            f"{path} is of an unknown type, or raw bytes. Save it as one of {', '.join(READERS)}."
        )
    with reading(path):
        return READERS[path.suffix.lower()](path)


def choose_array(path: Path, arrays: dict[str, StoredArray], name: str | None) -> StoredArray:
    if not arrays:
        raise InputError(f"{path} holds no array of numbers. Save the values as a plain array.")
    listing = ", ".join(f"{key} ({a.fault or shape_text(a.shape)})" for key, a in arrays.items())
    if name is None:
        # Scalars saved beside an array are settings, not rivals.
        names = [key for key, a in arrays.items() if a.size > 1 or a.fault] or list(arrays)
        if len({arrays[key] for key in names}) > 1:
            raise InputError(
                f"{path} holds several arrays: {listing}. Pick one, as in {path}:{names[0]}."
            )
        name = names[0]
    if name not in arrays:
        raise InputError(f"{path} has no array of numbers named {name!r}. Pick from: {listing}.")
    if arrays[name].fault:
        raise InputError(f"{path}:{name} is {arrays[name].fault}. Put that back in its place.")
    if not arrays[name].size:
        raise InputError(f"{arrays[name].label} is empty. Save it again with its values.")
    return arrays[name]


def load_npz_member(path: Path, name: str) -> np.ndarray:
    with np.load(path, allow_pickle=False) as archive:
        return archive[name]


def _npz_arrays(path: Path) -> dict[str, StoredArray]:
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        if {"format.npy", "shape.npy", "data.npy"} <= set(archive.namelist()):
            import scipy.sparse

            shape = tuple(load_npz_member(path, "shape").tolist())
            return {path.stem: SparseArray(str(path), shape, lambda: scipy.sparse.load_npz(path))}
        for member in archive.namelist():
            name = member.removesuffix(".npy")
            with archive.open(member) as file:
                shape, _, dtype = npy_header(file)
            if dtype.kind in "biufc":
                load = functools.partial(load_npz_member, path, name)
                arrays[name] = StoredArray(f"{path}:{name}", shape, load)
    return arrays


READERS: dict[str, Callable[[Path], dict[str, StoredArray]]] = {
    ".npy": lambda path: {path.stem: open_npy(path)},
    ".npz": _npz_arrays,
    ".mat": matlab_arrays,
    **dict.fromkeys((".h5", ".hdf5", ".hdf", ".nxs"), hdf5_arrays),
    **dict.fromkeys(IMAGE_SUFFIXES, picture_arrays),
    **dict.fromkeys(
        tables.SUFFIXES,
        lambda path: {path.stem: StoredArray.of(str(path), tables.read_table(path))},
    ),
}
