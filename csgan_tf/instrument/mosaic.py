"""Blocks of measurements, laid out as the pictures they came from."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from csgan_tf.archives import Arrays
from csgan_tf.data.arrays import tables
from csgan_tf.data.arrays.files import read_array, split_spec
from csgan_tf.data.arrays.measurements import Rows
from csgan_tf.errors import InputError
from csgan_tf.sensing.limits import MAX_IMAGE_PIXELS


class Mosaic:
    """Where each row of a file belongs: by the file's own grid, or by a table of positions."""

    def __init__(
        self,
        file: Rows,
        block_shape: tuple[int, int, int],
        positions: str | np.ndarray | None = None,
    ) -> None:
        self._file = file
        if positions is None:
            assert file.grid is not None
            self.count, *grid = file.grid
            self._positions = np.indices(grid).reshape(2, -1).T
        else:
            self.count = 1
            self._positions = _block_numbers(positions, len(file), block_shape)
        self._grid = self._positions.max(axis=0) + 1
        height, width = (int(side) for side in self._grid * block_shape[:2])
        # The last blocks may hold only one row or column of the picture itself.
        if (height - block_shape[0] + 1) * (width - block_shape[1] + 1) > MAX_IMAGE_PIXELS:
            raise InputError(
                f"The picture would be {height}x{width}, past the limit of {MAX_IMAGE_PIXELS:,} "
                "pixels. Reconstruct it in parts, or check --block_positions."
            )

    def pictures(self) -> Iterator[np.ndarray]:
        """Each picture's y [1, rows, columns, m]. A place without a block is dark."""
        blocks = len(self._positions)
        for index in range(self.count):
            y = np.zeros((1, *self._grid, self._file.width), np.float32)
            y[0, *self._positions.T] = self._file.read(np.arange(blocks) + index * blocks)
            yield y

    def finished(self, result: Arrays, size: tuple[int, int] | None) -> Arrays:
        """A picture's result, cropped to `size`, with each block's values in the file's order."""
        height, width = size or (None, None)
        return {
            name: values[:, :height, :width]
            if name in ("images", "generated", "std")
            else values[:, *self._positions.T]
            for name, values in result.items()
        }


def _names_columns_first(path: Path) -> bool:
    names = tables.column_names(path) if path.suffix.lower() in tables.SUFFIXES else []
    return len(names) > 1 and bool(re.search(r"(^|[\W_])(x|col(umn)?s?)($|[\W_])", names[-2]))


def _block_numbers(
    positions: str | np.ndarray, count: int, block_shape: tuple[int, int, int]
) -> np.ndarray:
    table = np.atleast_2d(
        positions if isinstance(positions, np.ndarray) else read_array(str(positions))
    )
    table = table.T if table.shape == (2, count) and count != 2 else table
    if table.shape != (count, 2):
        raise InputError(
            f"--block_positions has shape {table.shape}, but there are {count} blocks. "
            "Give a row and a column for each."
        )
    if not isinstance(positions, np.ndarray) and _names_columns_first(split_spec(positions)[0]):
        table = table[:, ::-1]
    if not np.all((table >= 0) & (table < 2**31) & (table == np.round(table))):
        raise InputError("--block_positions must be whole numbers, counted from 0. Mend the file.")
    table = table.astype(np.int64)
    # Block numbers that were all multiples of the block's side would leave no two adjacent.
    if not np.any(table % block_shape[:2]):
        table //= block_shape[:2]
    if len(np.unique(table, axis=0)) < count:
        raise InputError("--block_positions puts two blocks in one place. Give each its own.")
    return table
