import os
import struct
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from PIL import Image

from csgan_tf.data.arrays import stored
from csgan_tf.data.arrays.files import open_array, read_array
from csgan_tf.errors import InputError

seeded = settings(derandomize=True, max_examples=12, deadline=None, database=None)
VALUES = np.random.default_rng(0).normal(size=(4, 5))


def save_hdf5(path, values):
    with h5py.File(path, "w") as file:
        file["run/y"] = values


def save_mat73(path, values):
    """MATLAB's v7.3: HDF5 with the axes reversed, behind a header of 512 bytes."""
    with h5py.File(path, "w", userblock_size=512) as file:
        file["y"] = values.T
        file["y"].attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


SAVERS = {
    "c.npy": np.save,
    "f.npy": lambda path, x: np.save(path, np.asfortranarray(x)),
    "a.npz": lambda path, x: np.savez_compressed(path, y=x, m=5, note="text"),
    "v5.mat": lambda path, x: scipy.io.savemat(path, {"y": x, "note": "text"}),
    "struct.mat": lambda path, x: scipy.io.savemat(path, {"run": {"y": x, "gain": 2}}),
    "sparse.mat": lambda path, x: scipy.io.savemat(path, {"y": scipy.sparse.csc_array(x)}),
    "v73.mat": save_mat73,
    "a.h5": save_hdf5,
    "numpy.txt": lambda path, x: np.savetxt(path, x, header="made by numpy"),
    "tabs.TSV": lambda path, x: np.savetxt(path, x, delimiter="\t", newline="\r\n"),
    "excel.csv": lambda path, x: np.savetxt(path, x, delimiter=";", encoding="utf-8-sig"),
    "pandas.csv": lambda path, x: pd.DataFrame(x).to_csv(path),
    "numbered.csv": lambda path, x: pd.DataFrame(x).to_csv(path, index=False),
    "spaces.txt": lambda path, x: pd.DataFrame(x).to_csv(path, sep=" "),
    "named.csv": lambda path, x: pd.DataFrame(x).add_prefix("y").to_csv(path, index=False),
}


@pytest.mark.parametrize("name", SAVERS)
@seeded
@given(
    shape=st.tuples(st.integers(2, 6), st.integers(3, 6)),
    exponent=st.integers(-20, 20),
    seed=st.integers(0, 99),
)
def test_every_format_gives_back_the_values(tmp_path_factory, name, shape, exponent, seed):
    values = np.random.default_rng(seed).normal(size=shape) * 10.0**exponent
    path = tmp_path_factory.mktemp("format") / name
    SAVERS[name](path, values)
    np.testing.assert_array_equal(read_array(str(path)), values, strict=True)


@pytest.mark.parametrize("name", ["c.npy", "v5.mat", "a.h5", "numpy.txt", "pandas.csv"])
@pytest.mark.parametrize("values", [VALUES + 1j * VALUES[::-1], (VALUES * 1e4).astype(int)])
def test_counts_and_complex_values_keep_their_meaning(tmp_path, name, values):
    SAVERS[name](tmp_path / name, values)
    np.testing.assert_array_equal(read_array(str(tmp_path / name)), values)


@pytest.mark.parametrize("name", ["c.npy", "f.npy", "a.h5"])
@seeded
@given(data=st.data(), shape=hnp.array_shapes(max_dims=4, max_side=6))
def test_streamed_reads_match_numpy_indexing(tmp_path_factory, name, data, shape):
    dtype = data.draw(st.sampled_from(["u1", ">i2", "f4", "c16"]))
    values = np.arange(np.prod(shape)).astype(dtype).reshape(shape)
    axis = data.draw(st.integers(0, len(shape) - 1))
    indices = np.array(data.draw(st.lists(st.integers(0, shape[axis] - 1), max_size=6)), int)
    path = tmp_path_factory.mktemp("stream") / name
    SAVERS[name](path, values)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stored, "MAX_LOADED_VALUES", 0)
        patch.setattr(stored, "_MAX_GAP_VALUES", 2)
        taken = open_array(str(path)).take(indices, axis)
    np.testing.assert_array_equal(taken, np.moveaxis(values, axis, 0)[indices])


def save_sparse_mat73(path, matrix):
    save_mat73(path, np.ones((1, 1)))
    with h5py.File(path, "r+") as file:
        group = file.create_group("A")
        group.attrs.update(MATLAB_class=np.bytes_("double"), MATLAB_sparse=matrix.shape[0])
        group["data"] = matrix.data
        group["ir"], group["jc"] = matrix.indices.astype("u8"), matrix.indptr.astype("u8")


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.npz", scipy.sparse.save_npz),
        ("v5.mat", lambda path, matrix: scipy.io.savemat(path, {"A": matrix})),
        ("v73.mat", save_sparse_mat73),
    ],
)
def test_a_sparse_matrix_stays_sparse(tmp_path, name, save):
    shape = (200_000, 300_000)  # 480 GB if it were dense.
    save(tmp_path / name, scipy.sparse.csc_array(([2.5, -1], ([7, 9], [5, 299_999])), shape))
    array = open_array(str(tmp_path / name))
    assert (array.shape, array.sparse.shape, array.sparse.nnz) == (shape, shape, 2)
    assert (array.sparse[7, 5], array.sparse[9, 299_999]) == (2.5, -1)
    assert array.take(np.array([5]), axis=1)[0, 7] == array.take(np.array([7]))[0, 5] == 2.5


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.bmp", "a.pgm"])
def test_a_picture_is_an_array_with_white_as_one(tmp_path, name):
    Image.fromarray(np.array([[0, 51, 255]], np.uint8)).save(tmp_path / name)
    array = open_array(str(tmp_path / name))
    assert (array.values.tolist(), array.sparse) == ([[0, 0.2, 1]], None)


def test_a_float_tiff_keeps_its_values_and_colours(tmp_path):
    colour = np.stack([VALUES, 2 * VALUES, 3 * VALUES], axis=-1)
    tifffile.imwrite(tmp_path / "a.tif", colour, photometric="rgb")
    np.testing.assert_array_equal(read_array(str(tmp_path / "a.tif")), colour)


@pytest.mark.parametrize("fields", [("real", "imag"), ("Re", "Im"), ("imag", "real")])
def test_a_compound_of_two_parts_is_complex(tmp_path, fields):
    save_hdf5(tmp_path / "a.h5", np.rec.fromarrays([VALUES, -2 * VALUES], names=fields))
    expected = VALUES * (-2 + 1j if fields[0] == "imag" else 1 - 2j)
    np.testing.assert_array_equal(read_array(str(tmp_path / "a.h5")), expected)


def test_hdf5_links_are_followed(tmp_path):
    raw, linked = tmp_path / "raw.h5", tmp_path / "linked.h5"
    save_hdf5(raw, VALUES)
    with h5py.File(raw, "r+") as file:
        file["entry/data"], file["entry/top"] = h5py.SoftLink("/run/y"), h5py.SoftLink("/")
    with h5py.File(linked, "w") as file:
        file["dark"], file["y"] = 0 * VALUES, h5py.ExternalLink("raw.h5", "/run/y")
    for spec in (raw, f"{raw}:entry/data", f"{linked}:y"):
        np.testing.assert_array_equal(read_array(str(spec)), VALUES)
    with pytest.raises(InputError, match=r"dark \(4x5\), y \(4x5\)"):
        read_array(str(linked))


def test_a_broken_link_does_not_leave_the_dark_frame_as_the_only_array(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["dark"], file["y"] = VALUES, h5py.ExternalLink("gone.h5", "/y")
    for name in ("a.h5", "a.h5:y"):
        with pytest.raises(InputError, match=r"gone\.h5, which is missing"):
            read_array(str(tmp_path / name))


def test_a_workspace_may_hold_a_matlab_object(tmp_path):
    def element(kind, data):
        return struct.pack("<II", kind, len(data)) + data + bytes(-len(data) % 8)

    scipy.io.savemat(tmp_path / "a.mat", {"y": VALUES})
    handle = [
        (6, struct.pack("<II", 13, 0)),
        (5, struct.pack("<ii", 1, 1)),
        (1, b""),
        (6, bytes(4)),
    ]
    opaque = [(6, struct.pack("<II", 17, 0)), (1, b"when"), (1, b"MCOS"), (1, b"datetime")]
    opaque.append((14, b"".join(element(*part) for part in handle)))
    with (tmp_path / "a.mat").open("ab") as file:
        file.write(element(14, b"".join(element(*part) for part in opaque)))
    np.testing.assert_array_equal(read_array(str(tmp_path / "a.mat")), VALUES)


PATTERNS = np.random.default_rng(0).integers(0, 2, (11, 4, 5), np.uint8)


def save_folder(path, pictures):
    path.mkdir()
    (path / "._0.png").write_text("stray")
    for index, picture in enumerate(pictures):
        Image.fromarray(picture).save(path / f"p{index}.png")


def save_cells(path, pictures):
    cells = np.empty(len(pictures), object)
    cells[:] = list(pictures)
    scipy.io.savemat(path, {"P": cells})


def save_cells73(path, pictures):
    save_mat73(path, np.ones((1, 1)))
    with h5py.File(path, "r+") as file:
        cells = [file.create_dataset(f"#refs#/{i}", data=p.T) for i, p in enumerate(pictures)]
        for cell in cells:
            cell.attrs["MATLAB_class"] = np.bytes_("uint8")
        file.create_dataset("P", data=[[cell.ref] for cell in cells], dtype=h5py.ref_dtype)
        file["P"].attrs["MATLAB_class"] = np.bytes_("cell")


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("white", lambda path, x: save_folder(path, x * 255)),
        ("ones", save_folder),
        ("bits", lambda path, x: save_folder(path, x.astype(bool))),
        ("colour", lambda path, x: save_folder(path, np.stack([x * 255] * 3, axis=-1))),
        ("a.tif", lambda path, x: tifffile.imwrite(path, x * 255)),
        ("v5.mat", save_cells),
        ("v73.mat", save_cells73),
    ],
)
def test_patterns_as_pictures_are_a_stack_in_natural_order(tmp_path, name, save):
    save(tmp_path / name, PATTERNS)
    array = open_array(str(tmp_path / name))
    assert array.is_stack
    np.testing.assert_array_equal(array.values, PATTERNS)


def test_a_stray_picture_among_patterns_is_named(tmp_path):
    save_folder(tmp_path / "p", [*PATTERNS, PATTERNS[0].T])
    with pytest.raises(InputError, match=r"p11\.png is 5x4"):
        read_array(str(tmp_path / "p"))


def test_an_npy_is_read_without_posix_calls(tmp_path, monkeypatch):
    for name in ("pread", "preadv"):
        monkeypatch.delattr(os, name, raising=False)
    np.save(tmp_path / "a.npy", VALUES)
    np.testing.assert_array_equal(read_array(str(tmp_path / "a.npy")), VALUES)


def test_several_arrays_are_listed_and_a_name_picks_one(tmp_path):
    path = tmp_path / "12:30.npz"
    np.savez(path, A=VALUES, y=VALUES[0])
    with pytest.raises(InputError, match=r"A \(4x5\), y \(5\)"):
        read_array(str(path))
    with pytest.raises(InputError, match="Pick from: A"):
        read_array(f"{path}:z")
    np.testing.assert_array_equal(read_array(f"{path}:y"), VALUES[0])


class Touch:
    """Makes a file when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize(("name", "save"), [("a.npy", np.save), ("a.npz", np.savez)])
def test_pickles_are_never_loaded(tmp_path, name, save):
    marker = tmp_path / "executed"
    save(tmp_path / name, np.array([Touch(marker)], object))
    with pytest.raises(InputError, match=r"pickled|no array of numbers"):
        read_array(str(tmp_path / name))
    assert not marker.exists()


@pytest.mark.parametrize("name", ["c.npy", "a.npz", "v5.mat", "a.h5"])
@pytest.mark.parametrize("share", [0, 0.3, 0.6])
def test_a_file_cut_short_is_named(tmp_path, name, share):
    path = tmp_path / name
    SAVERS[name](path, VALUES)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(InputError, match=name):
        read_array(str(path))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Run 7, Monday\n\na;b\n1.5;2;\n\n3;4;\n;;\n", [[1.5, 2], [3, 4]]),
        ('"1.5", "2"\n 3 , 4 \n', [[1.5, 2], [3, 4]]),
        ("   1.5e+00  -2.0e+00\n  -3.0e+00   4.0e+00\n", [[1.5, -2], [-3, 4]]),
        ("1+2i,3-4i\n", [[1 + 2j, 3 - 4j]]),
        ("0,1.5\n1,2.5\n2,3.5\n", [[1.5], [2.5], [3.5]]),
        ("0\n1.5\n2.5\n", [[1.5], [2.5]]),
        ("0\n1.5\n0\n", [[0], [1.5], [0]]),
        ("0,1,2\n7,8,9\n", [[7, 8, 9]]),
        ("1,2,3\n7,8,9\n", [[1, 2, 3], [7, 8, 9]]),
        (
            "X,CH1,Start,Step,\nSequence,Volt,-5e-2,1e-3\n0,1.5,\n1,2.5,\n2,4,\n",
            [[1.5], [2.5], [4]],
        ),
        ("Samples\t2\t\nDelta_X\t0.01\nX_Value\tVoltage\tComment\n\t1.5\n\t2.5\n", [[1.5], [2.5]]),
        ("2024-03-05\n2,4,8\nRate,1000\n1.5,2\n3,4\n", [[1.5, 2], [3, 4]]),
        ("Rate,1000,Hz\ntime,V\n10:11:12.5,1.5\n10:11:12.6,2.5\n", [[1.5], [2.5]]),
        (",0,1\ncat,1.5,2\ndog,3,4\n", [[1.5, 2], [3, 4]]),
        ('"a" "b"\n"1" 5 6\n"2" 7 8\n', [[5, 6], [7, 8]]),
        (",,\n,a,b\n,1.5,2\n,3,4\n", [[1.5, 2], [3, 4]]),
        ("row,col\n0,1\n1,0\n2,5\n", [[0, 1], [1, 0], [2, 5]]),
        ("t,y,unit\n0.5,2,V\n1.5,3,V\n", [[0.5, 2], [1.5, 3]]),
        ("y,remark\n2.5,\n3.5,lamp off\n", [[2.5], [3.5]]),
        ("２．５\n3.5\n", [[2.5], [3.5]]),
        ("1.030;2.500\n", [[1.03, 2.5]]),
    ],
)
def test_text_as_people_save_it(tmp_path, text, expected):
    (tmp_path / "a.csv").write_text(text)
    np.testing.assert_array_equal(read_array(str(tmp_path / "a.csv")), expected)


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("1.5,2\n,\n3,4\n", "later rows move up"),
        ("1.5\t2\n\t\n3\t4\n", "later rows move up"),
        ("0\n111.2\n222.5\n", "read as a header"),
    ],
)
def test_a_row_that_may_hold_values_is_not_left_out_quietly(tmp_path, caplog, text, warning):
    (tmp_path / "a.csv").write_text(text)
    assert len(read_array(str(tmp_path / "a.csv"))) == 2
    assert [each.levelname for each in caplog.records if warning in each.message] == ["WARNING"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,5;2,5\n3,5;4,5\n", "decimal comma"),
        ("1,5 2,5\n3,5 4,5\n", "decimal comma"),
        ("1,5\n2,05\n", "decimal comma"),
        ("1.5,(2.5)\n", r"'\(2.5\)' on line 1"),
        ("1,2,3\n4,5\n", "2 values on line 2"),
        ("1,,3\n4,5,6\n", "empty cell on line 1"),
        ("NA,2.5,3.5\n4,5,6\n", "'NA' on line 1"),
        ("1,2\n#N/A,3\n", "'#N/A' on line 2"),
        ("1,2\n#N/A,3\n4,5\n", "'#N/A' on line 2"),
        ("t,V\nn/a,2.5\n0.5,3\n", "'n/a' on line 2"),
        ("t,V\n,2.5\n0.5,3\n", "empty cell on line 2"),
        ("a,b\n1.5 V,2.5\n0.5 V,3\n", "'1.5 V' on line 2"),
        ("V\tComment\n2.5\tlamp on\n3\t\n1.5\t\n", "on line 2"),
        ("1.5\nOVLD\n2.5\n", "'OVLD' on line 2"),
        ("1,2\n3,4\nEnd\n", "'End' on line 3"),
        ("1,5;2,5\n3;4\n", "decimal comma or a thousands separator on line 1"),
        ("volts\n1.5\n+9.90000000E+37\n2.5\n", r"9.9e\+37 on line 3"),
        ("1.5,2\nNaN,3\n", "nan on line 2"),
        ("\x01\x7f3@", "raw bytes"),
        ("0,1\n5,6\n", "column names"),
        ("a,b\n", "no rows"),
        ("1\0,\x002\0", "UTF-16"),
        ("1.030;990\n1.087;1.001\n", "point between thousands, as in 1.030"),
        ("x,y\nn/a,0\n1,0\n", "'n/a' on line 2"),
        ("1.5,2\n2.5,OVLD\n", "line 2"),
    ],
)
def test_doubtful_text_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_array(str(tmp_path / "a.csv"))
