"""The cells of a text table as numbers, and what to say of one that is not."""

import re
from pathlib import Path

import numpy as np

from csgan_tf.data.reading import notice
from csgan_tf.errors import InputError

# Meters that follow the SCPI standard report an overload as 9.9e37, and no reading as 9.91e37.
OVERLOAD = np.float64(9.8e37)
_PLAIN_SIGNS = str.maketrans("−－．", "--.")
_COMMA_NUMBER = re.compile(r"(^|\s)[-+]?[\d.]*\d,\d+([eE][-+]?\d+)?(\s|$)|^\d+\s+[-+]?\d+$")


def numbers(cells: list[str]) -> np.ndarray | None:
    """None unless every cell is a number."""
    try:
        return np.array(cells, np.float64)
    except ValueError:
        values = [_number(cell) for cell in cells]
    if None in values:
        return None
    row = np.array(values, np.complex128)
    return row if row.imag.any() else row.real


def looks_numeric(cell: str) -> bool:
    """Also true of a number that is written in a way that is refused."""
    written = re.fullmatch(r"[-+−(]?\d[\d.,' \xa0\u202f]*([eE][-+]?\d+)?\)?", cell)
    return bool(written) or _number(cell) is not None


def is_missing(cell: str) -> bool:
    return cell.lower() in ("", "na", "n/a", "null", "none") or cell.startswith("#")


def is_time(cell: str) -> bool:
    """A date or a time of day, as a logger writes before each reading."""
    return bool(re.search(r"\d:\d\d|\d([-/.])\d\d?\1\d", cell))


def count_notes(cells: list[str]) -> int:
    """How many cells at the end of a row of numbers are words, such as a unit or a remark."""
    for count, cell in enumerate(reversed(cells)):
        if looks_numeric(cell):
            return count
        if is_missing(cell) or re.search(r"\d", cell):
            break
    return 0


def check_points(path: Path, text: str, delimiter: str) -> None:
    """Where the comma is the decimal mark, spreadsheets write 1030 as 1.030."""
    is_decimal = re.search(r"\d{4}|\b0\.|\.\d\d?\b|\d[eE]", text)
    if delimiter == "," or is_decimal or not (match := re.search(r"\d+\.\d{3}", text)):
        return
    dotted = match[0]
    if re.search(r"(^|[;\t])-?\d{3}([;\t]|$)", text, re.MULTILINE):
        raise InputError(
            f"{path} seems to have a point between thousands, as in {dotted}. Save it with no "
            "thousands separators, or with the same number of decimals throughout."
        )
    if delimiter == ";":
        notice(f"{path}: the point in {dotted} is read as a decimal point.", leaves_out=True)


def check_readings(path: Path, line: int, row: np.ndarray) -> None:
    if not (is_reading := np.abs(row) < OVERLOAD).all():
        raise InputError(
            f"{path} has {row[is_reading.argmin()]:g} on line {line}, which marks an overload or a "
            "missing reading. Measure it again, or remove it together with its pattern."
        )


def fault(path: Path, line: int, cells: list[str]) -> InputError:
    """Names the first cell of the line that is no number."""
    cell = next(cell for cell in cells if _number(cell) is None)
    if _COMMA_NUMBER.search(cell):
        return InputError(
            f"{path} has a decimal comma or a thousands separator on line {line}: {cell[:40]!r}. "
            "Save it with decimal points and no thousands separators."
        )
    return InputError(
        f"{path} has {repr(cell[:40]) if cell else 'an empty cell'} on line {line}, where a "
        "number belongs. Keep only plain numbers below the header, with one kind of separator."
    )


def _number(cell: str) -> complex | None:
    # MATLAB writes the imaginary unit as i, and NumPy writes a negative imaginary part as +-.
    cell = re.sub(r"(?<=[\d.])i$", "j", cell).replace("+-", "-").translate(_PLAIN_SIGNS)
    if cell.startswith("(") and "j" not in cell:  # A spreadsheet's (5) is not Python's.
        return None
    if cell.lower() == "j":  # The name of a column, though Python reads it as 1j.
        return None
    try:
        return complex(cell)
    except ValueError:
        return {"true": 1, "false": 0}.get(cell.lower())
