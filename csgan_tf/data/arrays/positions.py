"""The place of each block in its picture, from a table of `--block_positions`."""

import os
import re

import numpy as np

from csgan_tf.data.arrays import cells, tables
from csgan_tf.data.arrays.files import read_array, split_spec
from csgan_tf.data.reading import notice, shape_text
from csgan_tf.errors import InputError

_AXIS_WORDS = {
    "row": r"y|rows?|top|line|vert(ical)?",
    "column": r"x|cols?|columns?|left|horiz(ontal)?",
}


def block_numbers(
    positions: str | np.ndarray, count: int, block_shape: tuple[int, int, int]
) -> np.ndarray:
    """`[count, 2]` of each block's row and column, in blocks and counted from 0."""
    is_file = isinstance(positions, str | os.PathLike)
    label = str(positions) if is_file else "--block_positions"
    table = np.atleast_2d(read_array(label) if is_file else positions)
    table = table.T if table.shape == (2, count) and count != 2 else table
    named = _named_columns(label, table.shape[1]) if is_file else None
    if table.ndim != 2 or len(table) != count or not (named or table.shape[1] == 2):
        raise InputError(
            f"{label} has shape {shape_text(table.shape)}, but there are {count} blocks. "
            "Give --block_positions a row and a column for each."
        )
    order = named or [0, 1]
    table = table[:, order]
    if np.iscomplexobj(table) or not np.all((table >= 0) & (table < 2**31) & (table % 1 == 0)):
        raise InputError(f"{label} must hold whole numbers that are not negative. Mend it.")
    table, unit = _in_blocks(label, table.astype(np.int64), np.array(block_shape[:2]))
    if len(np.unique(table, axis=0)) < count:
        raise InputError(f"{label} puts two blocks in one place. Give each its own.")
    notice(
        f"{label}: its column {order[0] + 1} is read as a block's row (y) and its column "
        f"{order[1] + 1} as a block's column (x), in {unit}."
    )
    return table


def _in_blocks(label: str, table: np.ndarray, sides: np.ndarray) -> tuple[np.ndarray, str]:
    steps = table - table.min(axis=0)
    # Block numbers a whole block's side apart would leave no two blocks adjacent.
    if not np.any(steps % sides) and sides.max() > 1:
        return (table - (table.min() == 1)) // sides, "pixels"
    if (step := np.gcd.reduce(steps.ravel())) > 1 and len(table) > 3:
        raise InputError(
            f"{label} goes in steps of {step}, but blocks are {shape_text(tuple(sides))}. Give "
            "block numbers, or the pixels at which blocks that do not overlap begin."
        )
    start = int(table.min() == 1)
    return table - start, f"blocks counted from {start}"


def _named_columns(spec: str, width: int) -> list[int] | None:
    """Which of the table's columns hold the row and the column, if a header or comment says."""
    path, _ = split_spec(spec)
    lines = tables.read_text(path).split("\n") if path.suffix.lower() in tables.SUFFIXES else []
    notes = 0
    for line in reversed(lines):
        line = re.sub(r"\(.*?\)|\[.*?\]", "", line).strip("#%\"', ;|\t")  # Units, and margins.
        names = re.split(r"[,;|\t]" if re.search(r"[,;|\t]", line) else r"\s+", line)
        if re.search(r"\b\d", line):  # Values, or a title such as "3 columns, 2 rows".
            is_row = len(names) > width and cells.looks_numeric(names[width - 1].strip(' "'))
            notes = notes or is_row * cells.count_notes([name.strip(' "') for name in names])
            continue
        names = names[: max(width, len(names) - notes)][-width:]
        axes = [_axis(name, names) for name in names]
        if len(names) == width and axes.count("row") == axes.count("column") == 1:
            return [axes.index("row"), axes.index("column")]
    return None


def _axis(name: str, names: list[str]) -> str | None:
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)).lower()
    # In names such as xpos and ypos, only the letter that tells two of them apart has a meaning.
    for other in names:
        ours, theirs = name.strip(' "').lower(), other.strip(' "').lower()
        differences = [pair for pair in zip(ours, theirs, strict=False) if pair[0] != pair[1]]
        if len(ours) == len(theirs) and differences in ([("x", "y")], [("y", "x")]):
            words = differences[0][0]
    found = [axis for axis, known in _AXIS_WORDS.items() if re.search(rf"\b({known})\b", words)]
    return found[0] if len(found) == 1 else None
