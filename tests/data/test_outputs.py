import csv

import numpy as np
import pytest
import scipy.io
from PIL import Image

from csgan_tf.data.arrays.files import read_array
from csgan_tf.data.outputs import check_output, write_classes, write_reconstructions, write_rows
from csgan_tf.errors import InputError

RESULT = {
    "images": np.random.default_rng(0).random((5, 3, 4, 1), np.float32),
    "latents": np.arange(10, dtype=np.float32).reshape(5, 2),
    "valid": np.arange(5) > 1,
}


def chunks():
    for start in range(0, 5, 2):
        yield {name: values[start : start + 2] for name, values in RESULT.items()}


def test_array_files_hold_the_chunks_in_order(tmp_path):
    for name in ("x.npy", "x.npz", "x.mat"):
        write_reconstructions(tmp_path / name, 5, chunks())
    np.testing.assert_array_equal(np.load(tmp_path / "x.npy"), RESULT["images"], strict=True)
    with np.load(tmp_path / "x.npz") as archive:
        for name, values in RESULT.items():
            np.testing.assert_array_equal(archive[name], values, strict=True)
            assert (scipy.io.loadmat(tmp_path / "x.mat")[name].squeeze() == values.squeeze()).all()
    assert len(list(tmp_path.iterdir())) == 3


def test_a_folder_gets_one_png_an_image(tmp_path):
    write_reconstructions(tmp_path, 5, chunks())
    assert len(list(tmp_path.iterdir())) == 5
    with Image.open(tmp_path / "00004.png") as image:
        np.testing.assert_allclose(np.asarray(image), RESULT["images"][4, ..., 0] * 255, atol=0.5)


@pytest.mark.parametrize("name", ["x.gif", "", "kept", "kept/x.npy"])
def test_a_bad_path_is_refused_before_any_work(tmp_path, name):
    (tmp_path / "kept").write_text("mine")
    with pytest.raises(InputError, match="--output"):
        write_reconstructions(tmp_path / name, 5, map(pytest.fail, ["A chunk was pulled."]))


def test_an_oversized_mat_is_refused_at_the_first_chunk(tmp_path):
    with pytest.raises(InputError, match="2 GB"):
        write_reconstructions(tmp_path / "x.mat", 10**8, chunks())


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "x.mat"])
def test_missing_rows_leave_the_old_file_alone(tmp_path, name):
    (tmp_path / name).write_text("old")
    with pytest.raises(ValueError, match="Expected 6"):
        write_reconstructions(tmp_path / name, 6, chunks())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".mat", ".h5", ".csv"])
@pytest.mark.parametrize("unit", [1, 1 - 2j])
def test_rows_read_back_unchanged(tmp_path, suffix, unit):
    values = RESULT["images"].reshape(5, 12) * unit
    write_rows(tmp_path / f"y{suffix}", 5, [values[:2], values[2:]])
    assert (read_array(f"{tmp_path}/y{suffix}").astype(values.dtype) == values).all()


def test_class_names_stay_text_in_a_spreadsheet(tmp_path):
    write_classes(tmp_path / "c.csv", ["=1+1", "-1", "a,b"], [np.eye(3)[:2], np.eye(3)[2:]])
    assert list(csv.reader((tmp_path / "c.csv").read_text().splitlines())) == [
        ["label", "'=1+1", "-1", "a,b"],
        ["'=1+1", "1", "0", "0"],
        ["-1", "0", "1", "0"],
        ["a,b", "0", "0", "1"],
    ]


def test_an_input_is_never_the_output(tmp_path):
    (tmp_path / "y.npz").touch()
    (tmp_path / "link.npz").symlink_to(tmp_path / "y.npz")
    check_output(tmp_path / "x.npz", ["sample", f"{tmp_path}/y.npz"])
    with pytest.raises(InputError, match="is the input"):
        check_output(tmp_path / "link.npz", [f"{tmp_path}/y.npz:y"])
