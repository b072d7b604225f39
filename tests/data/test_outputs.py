import csv
import itertools
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import tifffile
from PIL import Image

from csgan_tf import atomic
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


def pixels(path):
    with Image.open(path) as image:
        return np.asarray(image)


def test_array_files_hold_the_chunks_in_order(tmp_path):
    for name in ("x.npy", "x.npz", "x.mat"):
        write_reconstructions(tmp_path / name, 5, chunks())
    np.testing.assert_array_equal(np.load(tmp_path / "x.npy"), RESULT["images"], strict=True)
    with np.load(tmp_path / "x.npz") as archive:
        for name, values in RESULT.items():
            np.testing.assert_array_equal(archive[name], values, strict=True)
            assert (scipy.io.loadmat(tmp_path / "x.mat")[name].squeeze() == values.squeeze()).all()
    assert len(list(tmp_path.iterdir())) == 4


def test_invalid_images_are_listed_beside_a_file_that_cannot_mark_them(tmp_path):
    output, listing = tmp_path / "x.npy", tmp_path / "x.npy.invalid.txt"
    write_reconstructions(output, 5, chunks())
    assert listing.read_text() == "0\n1\n"
    output.unlink()
    with pytest.raises(InputError, match=r"invalid\.txt exists"):
        check_output(output, [])
    write_reconstructions(output, 5, [RESULT | {"valid": np.ones(5, bool)}])
    assert not listing.exists()


@pytest.mark.parametrize("suffix", [".npy", ".tif"])
def test_std_stands_beside_a_file_that_holds_one_array(tmp_path, suffix):
    output, beside = tmp_path / f"x{suffix}", tmp_path / f"x.std{suffix}"
    images = RESULT["images"]
    write_reconstructions(output, 5, [{"images": images, "std": images / 4}])
    np.testing.assert_array_equal(4 * read_array(str(beside)).ravel(), images.ravel())
    with pytest.raises(InputError, match="is the input"):
        check_output(output, [str(beside)], overwrite=True)
    write_reconstructions(output, 5, [{"images": images}])
    assert list(tmp_path.iterdir()) == [output]


def test_a_folder_gets_one_png_an_image(tmp_path):
    write_reconstructions(tmp_path, 5, chunks())
    assert len(list(tmp_path.glob("*.png"))) == 5
    assert (tmp_path / "invalid.txt").read_text() == "00000.png\n00001.png\n"
    expected = RESULT["images"][4, ..., 0] * 255
    np.testing.assert_allclose(pixels(tmp_path / "00004.png"), expected, atol=0.5)


def test_std_pngs_share_one_scale_on_which_a_quarter_is_white(tmp_path):
    std = np.float32([[0, 0.01, 0.05, 0.1], [0.05, 0.2, 0.25, 0.6]]).reshape(2, 1, 4, 1)
    write_reconstructions(tmp_path, 2, [{"images": RESULT["images"][:2, :1], "std": std}])
    assert pixels(tmp_path / "std/00000.png").tolist() == [[0, 10, 51, 102]]
    assert pixels(tmp_path / "std/00001.png").tolist() == [[51, 204, 255, 255]]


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
    chunk = {"probabilities": np.eye(3), "valid": [True, False, True]}
    write_classes(tmp_path / "c.csv", ["=1+1", "-1", "a,b"], [chunk])
    assert list(csv.reader((tmp_path / "c.csv").read_text().splitlines())) == [
        ["label", "'=1+1", "-1", "a,b", "valid"],
        ["'=1+1", "1", "0", "0", "1"],
        ["-1", "0", "1", "0", "0"],
        ["a,b", "0", "0", "1", "1"],
    ]


def test_an_input_is_never_the_output(tmp_path):
    (tmp_path / "y.npz").touch()
    (tmp_path / "link.npz").symlink_to(tmp_path / "y.npz")
    check_output(tmp_path / "x.npz", ["sample", f"{tmp_path}/y.npz"])
    with pytest.raises(InputError, match="is the input"):
        check_output(tmp_path / "link.npz", [f"{tmp_path}/y.npz:y"])


@pytest.mark.parametrize("name", ["y.npy", "pictures/00000.png"])
def test_an_output_that_exists_needs_overwrite(tmp_path, name):
    (tmp_path / "pictures").mkdir()
    output = tmp_path / Path(name).parts[0]
    check_output(output, [])
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        check_output(output, [])
    check_output(output, [], overwrite=True)
    with pytest.raises(InputError, match="is the input"):
        check_output(output, [str(tmp_path / name)], overwrite=True)


def test_overwrite_replaces_earlier_pictures_and_nothing_else(tmp_path):
    write_reconstructions(tmp_path, 5, [RESULT | {"std": RESULT["images"]}])
    later = 1 - RESULT["images"][:2]
    write_reconstructions(tmp_path, 2, [{"images": later}])
    paths = sorted(tmp_path.iterdir())
    assert [path.name for path in paths] == ["00000.png", "00001.png"]
    np.testing.assert_allclose([pixels(path) for path in paths], later[..., 0] * 255, atol=0.5)
    (tmp_path / "notes.txt").touch()
    with pytest.raises(InputError, match=r"holds notes\.txt"):
        check_output(tmp_path, [], overwrite=True)


def test_an_empty_folder_is_filled_and_not_replaced(tmp_path, monkeypatch):
    folder = tmp_path / "shared"
    folder.mkdir()
    folder.chmod(0o2770)
    monkeypatch.chdir(folder)
    before = folder.stat()

    def watched():
        yield from chunks()
        assert list(tmp_path.iterdir()) == [folder]  # Outside, it may be another file system.

    write_reconstructions(".", 5, watched())
    assert (folder.stat().st_ino, folder.stat().st_mode) == (before.st_ino, before.st_mode)
    assert len(list(Path().glob("*.png"))) == 5


def test_a_stop_leaves_the_earlier_pictures_and_nothing_more(tmp_path):
    def stopped():
        yield next(chunks())
        raise KeyboardInterrupt

    (tmp_path / "00000.png").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_reconstructions(tmp_path, 5, stopped())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("moves_before_the_stop", [1, 4])
def test_a_stop_while_pictures_are_swapped_puts_the_earlier_back(
    tmp_path, monkeypatch, moves_before_the_stop
):
    for index in range(2):
        (tmp_path / f"0000{index}.png").write_text("old")
    replace, moves = Path.replace, itertools.count(1)

    def stopping(source, target):
        replace(source, target)
        if source.suffix == ".png" and next(moves) == moves_before_the_stop:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", stopping)
    with pytest.raises(KeyboardInterrupt):
        write_reconstructions(tmp_path, 5, chunks())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old", "old"]


def test_the_next_write_clears_what_a_killed_one_left(tmp_path):
    killed = atomic.staged(tmp_path / "x.npy")
    killed.__enter__().write_text("half")
    write_reconstructions(tmp_path / "x.npy", 5, chunks())
    assert {path.name for path in tmp_path.iterdir()} == {"x.npy", "x.npy.invalid.txt"}


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("count", [1, 3])
def test_a_tiff_keeps_every_bit_of_the_pictures(tmp_path, count, channels):
    images = np.random.default_rng(0).random((count, 3, 4, channels), np.float32)
    write_reconstructions(tmp_path / "x.tif", count, [{"images": images}])
    np.testing.assert_array_equal(
        tifffile.imread(tmp_path / "x.tif"), images.squeeze(), strict=True
    )
    np.testing.assert_array_equal(read_array(str(tmp_path / "x.tif")), images.squeeze())
