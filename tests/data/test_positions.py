import logging

import numpy as np
import pytest

from csgan_tf.data.arrays.positions import block_numbers
from csgan_tf.errors import InputError

PLACES = np.indices((2, 3)).reshape(2, -1).T
BLOCK = (8, 4, 1)


def numbers(tmp_path, table, header=""):
    np.savetxt(tmp_path / "p.csv", table, "%d", ",", header=header, comments="")
    return block_numbers(str(tmp_path / "p.csv"), len(table), BLOCK).tolist()


@pytest.mark.parametrize(
    "header",
    [
        "col,row",
        "x,y\npx,px",
        "# x,y",
        "% X Y",
        "PosX,PosY",
        "xpos,ypos",
        "x0,y0",
        '"Stage X (px)","Stage Y (px)"',
        "2 rows, 3 columns\nleft,top",
        "blockColumn,blockRow",
    ],
)
def test_a_header_says_which_column_is_the_row(tmp_path, caplog, header):
    with caplog.at_level(logging.INFO):
        assert numbers(tmp_path, PLACES[:, ::-1], header) == PLACES.tolist()
    assert "column 2 is read as a block's row" in caplog.text


@pytest.mark.parametrize("header", ["", "row,col", "y_px,x_px", "i,j", "3 columns, 2 rows"])
def test_the_row_comes_first_otherwise(tmp_path, header):
    assert numbers(tmp_path, PLACES, header) == PLACES.tolist()


def test_named_columns_are_picked_from_among_others(tmp_path):
    table = np.column_stack([np.arange(6) * 7, PLACES[:, ::-1], np.full(6, 20)])
    assert numbers(tmp_path, table, "frame,x,y,exposure") == PLACES.tolist()


@pytest.mark.parametrize("first", ["", "frame,"])
def test_a_column_of_remarks_does_not_shift_the_names(tmp_path, first):
    rows = [f"{'7,' * bool(first)}{x},{y},checked" for y, x in PLACES]
    (tmp_path / "p.csv").write_text("\n".join([f"{first}x,y,remark", *rows]))
    assert block_numbers(str(tmp_path / "p.csv"), 6, BLOCK).tolist() == PLACES.tolist()


@pytest.mark.parametrize(
    "table", [PLACES + 1, PLACES * (8, 4), PLACES * (8, 4) + 1, PLACES * (8, 4) + (4, 2)]
)
def test_blocks_or_pixels_count_from_zero_or_one(tmp_path, table):
    assert numbers(tmp_path, table, "row,col") == PLACES.tolist()
    assert block_numbers(table, 6, BLOCK).tolist() == PLACES.tolist()


def test_a_missing_first_row_of_blocks_stays_missing():
    table = np.array([[1, 0], [1, 1]])
    assert block_numbers(table, 2, BLOCK).tolist() == table.tolist()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (PLACES * 2, "steps of 2"),
        (PLACES // 2, "two blocks in one place"),
        (PLACES - 1, "not negative"),
        (PLACES[:5], "there are 6 blocks"),
    ],
)
def test_doubtful_positions_are_refused(table, message):
    with pytest.raises(InputError, match=message):
        block_numbers(table, 6, BLOCK)
