"""The block of numbers that ends a text file, as programs and instruments save it."""

import csv
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from csgan_tf.data.arrays import cells as cell
from csgan_tf.data.reading import notice
from csgan_tf.errors import InputError

SUFFIXES = ".csv", ".tsv", ".txt", ".dat", ".lvm"
_INDEX_NAMES = ("", "unnamed: 0", "index", "id")
Line = tuple[int, list[str]]


def read_table(path: Path) -> np.ndarray:
    """The numbers as a 2-D float64 or complex128 array, without header rows or an index column."""
    table, first_cells, (line, top), header = _last_block(path)
    if re.search(r"\d", above := " ".join(header)):
        notice(f"{path}: the numbers start on line {line}, below {above[:40]!r}.")
    if not header and _is_numbered_header(path, top, table[1:]):
        # A lone 0 may as well be the first value, as in a list of angles.
        notice(
            f"{path}: the first row numbers the columns, so it is read as a header. If it holds "
            "values, put a row of column names above it.",
            leaves_out=len(top) == 1,
        )
        table, first_cells = table[1:], first_cells[1:]
    # R leaves out the index's name, and pandas leaves it empty.
    lacks_name = len(top) == len(header) + 1 > 2
    has_index = len(top) == len(header) > 1 and header[0].lower() in _INDEX_NAMES
    if table.shape[1] < len(top):
        if not (has_index or lacks_name or all(map(cell.is_time, first_cells))):
            raise cell.fault(path, line, top)
    elif has_index or (lacks_name and _counts(first_cells)):
        table = table[:, 1:]
    elif len(table) > 2 and _counts(first_cells) and not _whole(table[:, 1:]):
        notice(f"{path}: the first column numbers the rows, so it is left out.", leaves_out=True)
        table = table[:, 1:]
    return table


def read_text(path: Path) -> str:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if re.search("[\0-\x08]", text):
        raise InputError(
            f"{path} holds raw bytes or UTF-16, not UTF-8 text. Save text as CSV (UTF-8), or "
            "read raw values with numpy.fromfile in their own type and save them as .npy."
        )
    return text


def _last_block(path: Path) -> tuple[np.ndarray, list[str], Line, list[str]]:
    """The numbers; then, as written, their first column, their first row and the line above."""
    lines = _lines_upwards(path)
    top = next(lines, (0, [""]))
    width, rows, first_cells, above = len(top[1]), [], [], []
    has_names = width > 1 and not cell.looks_numeric(top[1][0])
    for line in itertools.chain([top], lines):
        number, cells = line
        is_header = _numbers_the_columns(cells, width) or (
            has_names and (len(cells) != width or cell.looks_numeric(cells[0]))
        )
        if is_header or (row := cell.numbers(cells[has_names:])) is None:
            above = [line, *lines]
            break
        if len(cells) != width:
            raise InputError(
                f"{path} has {width} values on line {top[0]} but {len(cells)} on line {number}. "
                "Give every row the same number of values, with decimal points."
            )
        cell.check_readings(path, number, row)
        top = line
        rows.append(row)
        first_cells.append(cells[0])
    if not rows and not any(cell.looks_numeric(text) for _, cells in above for text in cells):
        raise InputError(f"{path} holds no rows of numbers. Save one row of values a line.")
    if not rows or _holds_data([cells for _, cells in above], width):
        if damaged := [line for line in (above[0], top) if cell.numbers(line[1]) is None]:
            raise cell.fault(path, *damaged[0])
        raise InputError(f"{path} has too few values on line {above[0][0]}. Fill or remove it.")
    return np.stack(rows[::-1]), first_cells[::-1], top, above[0][1] if above else []


def _numbers_the_columns(cells: list[str], width: int) -> bool:
    """Whether this is the header over an index. Between spaces, its empty name is lost."""
    if len(cells) == width - 1 > 1:
        return _counts(cells)
    return len(cells) > 1 and cells[0].lower() in _INDEX_NAMES and _counts(cells[1:])


def _holds_data(above: list[list[str]], width: int) -> bool:
    """Whether the lines above the block are no preamble, but a table that a bad row cut off."""
    if any(len(cells) == width and cell.numbers(cells) is not None for cells in above):
        return True
    if not above or _numbers_the_columns(above[0], width):
        return False
    if _counts(above[0][1:] or [""]) and not (above[0][0] and cell.is_missing(above[0][0])):
        return False
    if all(cell.looks_numeric(text) or cell.is_missing(text) for text in above[0][:width]):
        return True
    numeric = [cell.looks_numeric(text) for text in above[0]]
    return numeric[0] + (len(numeric) == width) + (2 * sum(numeric) > len(numeric)) > 1


def _lines_upwards(path: Path) -> Iterator[Line]:
    """The number and cells of each line that is neither blank nor a comment, the last first."""
    text = read_text(path)
    lines = [
        (number, line)
        for number, line in enumerate(text.split("\n"), 1)
        # Spreadsheets write their errors as #N/A or #DIV/0!, and those rows must not vanish.
        if line.strip(' \t,;|"\x1a') and not re.match(r"\s*(%|#(?!N/A|[A-Z/0]+[!?]))", line)
    ]
    if re.search(r"\d\W*?\n[,;\t|]+\n\W*\d", text):
        notice(f"{path}: rows of empty cells are skipped, so later rows move up.", leaves_out=True)
    # Titles and headers hold any punctuation, so the last line decides.
    last = re.sub('"[^"]*"', "", lines[-1][1]).strip(" ") if lines else ""
    delimiter = next((mark for mark in ";\t,|" if mark in last), " ")
    cell.check_points(path, text, delimiter)
    margin = end = None
    for number, line in reversed(lines):
        # A single column with decimal commas would pass for two columns of integers.
        if delimiter == "," and re.fullmatch(r"\s*(-?\d+,0\d+|-0,\d+)\s*", line):
            raise cell.fault(path, number, [line])
        row = next(csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True))
        cells = [text.strip() for text in row]
        filled = [index for index, text in enumerate(cells) if text] or [0]
        cells = cells[: filled[-1] + 1]
        if margin is None:  # Columns that are empty throughout, and columns of words at the end.
            margin = filled[0]
            if notes := cell.count_notes(cells):
                end = len(cells) - notes
                notice(f"{path}: words after the numbers, as on line {number}, are left out.")
        if end and not any(map(cell.looks_numeric, cells[end : end + 1])):
            cells = cells[:end]
        yield number, cells[min(margin, filled[0]) :]


def _is_numbered_header(path: Path, cells: list[str], rest: np.ndarray) -> bool:
    """pandas names columns 0, 1, 2... unless it is told otherwise."""
    if not len(rest) or not _counts(cells):
        return False
    if len(cells) == 1:  # A lone 0 is a value wherever other values are whole too.
        return cells == ["0"] and not np.any(rest == np.round(rest))
    if not _whole(rest):
        return True
    if cells == ["0", "1"]:
        raise InputError(
            f"{path} starts with the row 0, 1, which may be values or pandas' header. "
            "Put a row of column names above the values."
        )
    return cells[0] == "0"


def _counts(cells: list[str]) -> bool:
    """Whether the cells are written 0, 1, 2... or 1, 2, 3..."""
    return any(
        all(cell == str(number) for number, cell in enumerate(cells, start)) for start in (0, 1)
    )


def _whole(values: np.ndarray) -> bool:
    return bool(np.all(values == np.round(values)))
