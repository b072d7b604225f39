"""A table of numbers in text, as NumPy, MATLAB, pandas or a spreadsheet saves it."""

import csv
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from csgan_tf.data.reading import notice
from csgan_tf.errors import InputError

SUFFIXES = ".csv", ".tsv", ".txt", ".dat"
_COMMA_NUMBER = re.compile(r"(^|\s)[-+]?[\d.]*\d,\d+([eE][-+]?\d+)?(\s|$)|^\d+\s+[-+]?\d+$")
_INDEX_NAMES = ("", "unnamed: 0", "index", "id")
_COMMA_FIX = "Save it with decimal points and no thousands separators."


def read_table(path: Path) -> np.ndarray:
    """The numbers as a 2-D float64 or complex128 array, without header rows or an index column."""
    header: list[str] = []
    rows: list[np.ndarray] = []
    first_row: list[str] = []
    first_cells: list[str] = []
    has_index = False
    for line, cells in _lines(path):
        if not rows and _is_header(cells):
            header = cells
            continue
        if len(rows) == 1 and cells[:1] == ["0"] and _heads_an_index(first_row, cells):
            header, rows, first_cells = first_row, [], []
        if not rows:
            first_row, first_line = cells, line
            # R leaves out the index's name, and pandas leaves it empty.
            has_index = len(header) > 1 and (
                (header[0].lower() in _INDEX_NAMES and len(cells) == len(header))
                or (len(cells) == len(header) + 1 and cells[0] in ("0", "1"))
            )
        rows.append(_numbers(path, line, cells[has_index:]))
        if len(cells) != len(first_row):
            raise InputError(
                f"{path} has {len(cells)} values on line {line} but {len(first_row)} on line "
                f"{first_line}. Give every row the same number of values, with decimal points."
            )
        first_cells.append(cells[0])
    if not rows:
        raise InputError(f"{path} holds no rows of numbers. Save one row of values a line.")
    table = np.stack(rows)
    if not header and _is_numbered_header(path, first_row, table[1:]):
        notice(f"{path}: the first row numbers the columns, so it is read as a header.")
        table, first_cells = table[1:], first_cells[1:]
    if not has_index and len(table) > 2 and _counts(first_cells) and not _whole(table[:, 1:]):
        notice(f"{path}: the first column numbers the rows, so it is left out.", leaves_out=True)
        table = table[:, 1:]
    return table


def column_names(path: Path) -> list[str]:
    """The last header row, in lower case. Empty if there is none."""
    headers = list(itertools.takewhile(_is_header, (cells for _, cells in _lines(path))))
    return [name.lower() for name in headers[-1]] if headers else []


def _lines(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The line number and cells of each line that is neither blank nor a comment."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(f"{path} is UTF-16 or binary, not UTF-8 text. Save it as CSV (UTF-8).")
    lines = [
        (number, line)
        for number, line in enumerate(text.split("\n"), 1)
        # Spreadsheets write their errors as #N/A or #DIV/0!, and those rows must not vanish.
        if line.strip(' \t,;"\x1a') and not re.match(r"\s*(%|#(?!N/A|[A-Z/0]+[!?]))", line)
    ]
    if re.search(r"\d\W*?\n[,;]+\n\W*\d", text):
        notice(f"{path}: rows of empty cells are skipped, so later rows move up.", leaves_out=True)
    # Titles and headers hold any punctuation, so the last line decides.
    last = re.sub('"[^"]*"', "", lines[-1][1]).strip(" ") if lines else ""
    delimiter = next((mark for mark in ";\t,|" if mark in last), " ")
    for number, line in lines:
        # A single column with decimal commas would pass for two columns of integers.
        if delimiter == "," and re.fullmatch(r"\s*(-?\d+,0\d+|-0,\d+)\s*", line):
            raise InputError(f"{path} has a decimal comma on line {number}: {line}. {_COMMA_FIX}")
        row = next(csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True))
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        yield number, cells


def _number(cell: str) -> complex | None:
    # MATLAB writes the imaginary unit as i, and NumPy writes a negative imaginary part as +-.
    cell = re.sub(r"(?<=[\d.])i$", "j", cell).replace("+-", "-").replace("−", "-")
    if cell.startswith("(") and "j" not in cell:  # A spreadsheet's (5) is not Python's.
        return None
    try:
        return complex(cell)
    except ValueError:
        return {"true": 1, "false": 0}.get(cell.lower())


def _numbers(path: Path, line: int, cells: list[str]) -> np.ndarray:
    try:
        return np.array(cells, np.float64)
    except ValueError:
        values = [_number(cell) for cell in cells]
    if None in values:
        cell = cells[values.index(None)]
        if _COMMA_NUMBER.search(cell):
            raise InputError(
                f"{path} has a decimal comma or a thousands separator on line {line}: {cell[:40]!r}"
                f". {_COMMA_FIX}"
            )
        raise InputError(
            f"{path} has {repr(cell[:40]) if cell else 'an empty cell'} on line {line}, where a "
            "number belongs. Keep only plain numbers below the header, with one kind of separator."
        )
    row = np.array(values, np.complex128)
    return row if row.imag.any() else row.real


def _is_header(cells: list[str]) -> bool:
    """A row that is partly numbers is damaged data, and is never dropped as a header."""
    if not cells or re.match(r"[-+−(]?\.?\d", cells[0]):
        return False
    if _number(cells[0]) is not None:
        return False
    names = [cell for cell in cells[1:] if cell]
    is_title = cells[0][:1].isalpha() and sum(_number(cell) is None for cell in cells) * 2 > len(
        cells
    )
    return is_title or _counts(names) or not any(re.match(r"[-+−(]?\.?\d", cell) for cell in names)


def _heads_an_index(first_row: list[str], second_row: list[str]) -> bool:
    """Between spaces, the empty name of pandas' index leaves a header that is one cell short."""
    return len(second_row) == len(first_row) + 1 > 2 and _counts(first_row)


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
