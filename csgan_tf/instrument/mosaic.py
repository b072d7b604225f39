"""Blocks of measurements, laid out as the pictures they came from."""

from collections.abc import Iterator

import numpy as np

from csgan_tf.archives import Arrays
from csgan_tf.data.arrays.measurements import Rows
from csgan_tf.data.arrays.positions import block_numbers
from csgan_tf.sensing.limits import check_image_size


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
            self._positions = block_numbers(positions, len(file), block_shape)
        self._grid = self._positions.max(axis=0) + 1
        # The last blocks may hold only one row or column of the picture itself.
        least = ((self._grid - 1) * block_shape[:2] + 1).tolist()
        fix = "reconstruct it in parts, or check --block_positions"
        check_image_size(least, fix, "The picture would be at least")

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
