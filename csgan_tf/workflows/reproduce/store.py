"""The runs and the finished cells in an output folder."""

from pathlib import Path
from typing import Any

from csgan_tf.archives import read_json
from csgan_tf.errors import InputError
from csgan_tf.workflows.reproduce.plan import Cell


class Store:
    """A cell's folder appears whole, so it is finished if it is there."""

    METRICS, EXAMPLES, MANIFOLD = "metrics.json", "examples.npz", "manifold.png"

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        if self.path.is_file():
            raise InputError(f"--output={path} is a file. Give a folder.")

    def run_dir(self, cell: Cell) -> Path:
        return self.path / "runs" / cell.run_name

    def folder(self, cell: Cell) -> Path:
        return self.path / "cells" / cell.name

    def has(self, cell: Cell) -> bool:
        return self.folder(cell).exists()

    def metrics(self, cell: Cell) -> dict[str, Any]:
        folder = self.folder(cell)
        try:
            return read_json(folder / self.METRICS)
        except InputError:
            raise InputError(f"{folder} is damaged. Delete it, and it is scored again.") from None
