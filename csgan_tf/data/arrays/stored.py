"""Arrays whose shape is known before they are loaded, and that are read a part at a time."""

import functools
import math
import threading
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from csgan_tf.data.reading import reading
from csgan_tf.errors import InputError

if TYPE_CHECKING:
    from scipy.sparse import sparray

# Up to this many values (128 MB of float64) an array is simply loaded.
MAX_LOADED_VALUES = 2**24
# One read of a gap this short costs less than a second system call.
_MAX_GAP_VALUES = 1024

Indices = Sequence[int] | np.ndarray


class StoredArray:
    """An array that is loaded whole on first use. `label` names it in messages."""

    # Whether the file itself says that items lie along the first axis, as pages and cells do.
    is_stack = False
    # Why it cannot be read, for a name that leads nowhere.
    fault = ""
    # Of a picture of integers, the count that its type holds at most. It is read as 1.
    white: int | None = None
    # By how much a picture whose largest count is 1 was brightened, to make that count white.
    stretch = 1

    def __init__(self, label: str, shape: tuple[int, ...], load: Callable[[], Any]) -> None:
        self.label = label
        self.shape = shape
        self.size = math.prod(shape)
        self._load = load

    @property
    def sparse(self) -> sparray | None:
        """The matrix as it was saved, if that was in a sparse form."""
        return None

    @staticmethod
    def of(label: str, values: np.ndarray) -> StoredArray:
        return StoredArray(label, values.shape, lambda: values)

    @functools.cached_property
    def values(self) -> np.ndarray:
        with reading(self.label):
            return self._numeric(np.asarray(self._load()).reshape(self.shape))

    @property
    def dtype(self) -> np.dtype:
        return self.take(np.arange(0)).dtype

    def take(self, indices: np.ndarray, axis: int = 0) -> np.ndarray:
        """The entries at `indices` along `axis`, with that axis moved to the front."""
        return np.moveaxis(self.values, axis, 0)[indices]

    def _numeric(self, values: np.ndarray) -> np.ndarray:
        if values.dtype.kind not in "biufc":
            raise InputError(f"{self.label} holds {values.dtype} values. Save it as numbers.")
        return values.astype(values.dtype.newbyteorder("="), copy=False)


class SparseArray(StoredArray):
    """A sparse matrix, which becomes dense only as far as its values are asked for."""

    def __init__(self, label: str, shape: tuple[int, ...], load: Callable[[], Any]) -> None:
        super().__init__(label, shape, lambda: self.sparse.toarray())
        self._load_sparse = load

    @functools.cached_property
    def sparse(self) -> sparray:
        import scipy.sparse

        with reading(self.label):
            matrix = self._load_sparse()
            if hasattr(matrix, "check_format"):  # SciPy would follow a damaged index anywhere.
                matrix.check_format()
            return scipy.sparse.csr_array(matrix)

    def take(self, indices: np.ndarray, axis: int = 0) -> np.ndarray:
        return (self.sparse[:, indices].T if axis else self.sparse[indices]).toarray()


class StreamedArray(StoredArray):
    """An array that stays on disk when it is large. `slab(axis, start, stop)` reads a range."""

    def __init__(
        self, label: str, shape: tuple[int, ...], slab: Callable[[int, int, int], np.ndarray]
    ) -> None:
        super().__init__(label, shape, lambda: slab(0, 0, shape[0] if shape else 1))
        self._slab = slab

    def take(self, indices: np.ndarray, axis: int = 0) -> np.ndarray:
        if self.size <= MAX_LOADED_VALUES:
            return super().take(indices, axis)
        wanted, order = np.unique(indices, return_inverse=True)
        stride = math.prod(self.shape[axis + 1 :])
        breaks = np.flatnonzero((np.diff(wanted) - 1) * stride > _MAX_GAP_VALUES) + 1
        parts = []
        with reading(self.label):
            for run in np.split(wanted, breaks):
                start, stop = (int(run[0]), int(run[-1]) + 1) if len(run) else (0, 0)
                parts.append(np.moveaxis(self._slab(axis, start, stop), axis, 0)[run - start])
        return self._numeric(np.concatenate(parts)[order])


def select(held: np.ndarray, indices: Indices) -> np.ndarray:
    """`held[indices]`, also for a tuple, a range or an empty list."""
    return held[np.asarray(indices)] if len(indices) else held[:0]


def npy_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    """The shape, whether the order is Fortran's, and the type."""
    if np.lib.format.read_magic(file) == (1, 0):
        return np.lib.format.read_array_header_1_0(file)
    return np.lib.format.read_array_header_2_0(file)


def open_npy(path: Path) -> StreamedArray:
    """Reads by seeking: the pages of a memory map would count towards the resident size."""
    with path.open("rb") as file:
        shape, is_fortran, dtype = npy_header(file)
        origin = file.tell()
    if dtype.hasobject:
        raise InputError(
            f"{path} holds pickled Python objects, which are never loaded. "
            "Save one array of numbers with numpy.save."
        )
    if path.stat().st_size < origin + math.prod(shape) * dtype.itemsize:
        raise InputError(f"{path} is cut short. Copy or save it again.")
    file, lock = path.open("rb"), threading.Lock()
    on_disk = (shape[::-1] if is_fortran else shape) or (1,)

    def slab(axis: int, start: int, stop: int) -> np.ndarray:
        axis = len(on_disk) - 1 - axis if is_fortran else axis
        before, after = on_disk[:axis], on_disk[axis + 1 :]
        stride = math.prod(after) * dtype.itemsize
        lines = np.empty((math.prod(before), (stop - start) * stride), np.uint8)
        with lock:
            for index, line in enumerate(lines):
                file.seek(origin + (index * on_disk[axis] + start) * stride)
                if file.readinto(line.data) < len(line):
                    raise EOFError("it was cut short while in use")
        values = lines.view(dtype).reshape(*before, stop - start, *after)
        return values.T if is_fortran else values

    weakref.finalize(slab, file.close)
    return StreamedArray(str(path), shape, slab)
