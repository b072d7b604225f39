"""Folders, zips and IDX files: their splits, classes and sizes."""

import logging
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from csgan_tf.data.images import image_set
from csgan_tf.data.images.sources import SAMPLE_PATH, DataSpec, open_split
from csgan_tf.errors import InputError
from tests.data.support import SPLITS, everything, fill, noise, opened, save


def test_the_sample_is_small_credited_and_begins_as_mnist_does():
    splits = [opened("sample", split) for split in SPLITS]
    assert [len(split) for split in splits] == [8000, 1000, 1000]
    assert splits[0].labels[:10].tolist() == [5, 0, 4, 1, 9, 2, 1, 3, 1, 4]
    assert splits[0].read([0]).sum() * 255 == pytest.approx(27525)
    assert len(np.unique(np.concatenate([split.digests() for split in splits]))) == 10_000
    assert SAMPLE_PATH.stat().st_size < 2_000_000
    with np.load(SAMPLE_PATH) as file:
        assert "LeCun" in str(file["credit"])


def test_idx_validation_is_the_last_sixth_of_train(idx_folder):
    for split, values in zip(SPLITS, (range(10), [10, 11], range(12, 16)), strict=True):
        images = opened(idx_folder, split)
        np.testing.assert_allclose(images.read(range(len(images)))[:, 0, 0, 0] * 255, values, 1e-6)
        assert images.labels.tolist() == [value % 3 for value in values]


def test_idx_training_labels_do_not_need_test_labels(idx_folder):
    next(idx_folder.glob("t10k-labels*")).unlink()
    assert opened(idx_folder, "train").labels.tolist() == [value % 3 for value in range(10)]
    assert opened(idx_folder, "test").labels is None


def test_a_damaged_idx_file_is_named(idx_folder):
    path = idx_folder / "train-images-idx3-ubyte.gz"
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="train-images"):
        opened(idx_folder)


def test_files_come_in_natural_order_without_strays(tmp_path):
    for name, level in (("10.PNG", 10), ("2.bmp", 2), ("1.pgm", 1)):
        save(tmp_path / name, np.full((4, 4), level, np.uint8))
    for name in (".DS_Store", "._2.bmp", "notes.txt", "Thumbs.db"):
        (tmp_path / name).write_text("stray")
    np.testing.assert_allclose(255 * everything(tmp_path)[:, 0, 0, 0], [1, 2, 10], 1e-6)


def test_a_zip_or_a_moved_folder_is_the_same_data(tmp_path):
    folder = fill(tmp_path / "pictures", range(30))
    archive = shutil.make_archive(tmp_path / "packed", "zip", tmp_path, "pictures")
    before = [opened(folder, split).fingerprint() for split in SPLITS]
    moved = folder.rename(tmp_path / "moved")
    for source in (moved, archive):
        assert [opened(source, split).fingerprint() for split in SPLITS] == before
    whole = opened(moved).fingerprint()
    save(moved / "3.png", noise(4, 4, seed=99))
    assert opened(moved).fingerprint() != whole


def test_added_pictures_never_move_an_old_one_into_test(tmp_path):
    pictures = noise(400, 4, 4, 1)
    seen = set()
    for count in (3, 4, 7, 20, 60, 400):
        np.save(tmp_path / "x.npy", pictures[:count])
        train, validation, test = (set(opened(tmp_path / "x.npy", s).digests()) for s in SPLITS)
        assert train and validation and test
        assert len(train | validation | test) == len(train) + len(validation) + len(test) == count
        assert not test & seen
        seen |= train | validation
    assert 8 <= len(test) <= 35


def test_held_out_splits_are_capped(tmp_path):
    np.save(tmp_path / "x.npy", noise(25_000, 3, 3, 1))
    assert [len(opened(tmp_path / "x.npy", split)) for split in SPLITS] == [23_000, 1000, 1000]


def test_copies_of_a_picture_share_a_split(tmp_path):
    np.save(tmp_path / "x.npy", np.tile(noise(40, 4, 4, 1), (2, 1, 1, 1)))
    train, validation, test = (set(opened(tmp_path / "x.npy", s).digests()) for s in SPLITS)
    assert not train & (validation | test)


def test_split_folders_and_zips_are_not_classes(tmp_path):
    fill(tmp_path / "set/train/cat", range(5))
    fill(tmp_path / "set/train/dog", range(5, 10))
    fill(tmp_path / "loose/test/dog", [10])
    shutil.make_archive(tmp_path / "set/test", "zip", tmp_path / "loose")
    train, validation, test = (opened(tmp_path / "set", split) for split in SPLITS)
    assert train.class_names == validation.class_names == test.class_names == ("cat", "dog")
    assert test.labels.tolist() == [1]
    assert len(train) + len(validation) == 10
    dogs = opened(tmp_path / "set/train/dog").digests()
    assert train.labels.tolist() == np.isin(train.digests(), dogs).tolist()


def test_a_validation_source_is_taken_whole_with_the_training_classes(tmp_path):
    for seed, name in enumerate("abc"):
        fill(tmp_path / "train" / name, [seed])
    save(tmp_path / "other/b/x.png", noise(8, 8))
    save(tmp_path / "other/c/y.png", noise(8, 8))
    spec = DataSpec(str(tmp_path / "train"), str(tmp_path / "other"))
    validation = open_split(spec, "validation")
    assert len(open_split(spec, "train")) == 3
    assert validation.labels.tolist() == [1, 2]
    assert validation.read([0]).shape == (1, 4, 4, 1)


def test_an_absent_split_is_refused(tmp_path):
    fill(tmp_path / "test", range(3))
    assert len(opened(tmp_path / "test", "test")) == 3
    with pytest.raises(InputError, match="no train images"):
        opened(tmp_path, "train")


@pytest.mark.parametrize(
    ("name", "message"),
    [("", "holds no PNG"), ("missing", "does not exist"), ("a.zip", "a.zip"), ("a.png", "a.png")],
)
def test_a_bad_source_gets_one_line(tmp_path, name, message):
    if "." in name:
        (tmp_path / name).write_text("not what its name says")
    with pytest.raises(InputError, match=message) as error:
        opened(tmp_path / name)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_a_zip_without_the_utf8_flag_keeps_its_class_names(tmp_path, encoding):
    name = "grün".encode(encoding)
    fill(tmp_path / "set" / ("z" * len(name)), [0])
    fill(tmp_path / "set/blau", [1])
    archive = Path(shutil.make_archive(tmp_path / "a", "zip", tmp_path / "set"))
    archive.write_bytes(archive.read_bytes().replace(b"z" * len(name), name))
    assert opened(archive).class_names == ("blau", "grün")


def test_an_odd_size_is_cropped_not_squashed_and_reported_once(tmp_path, caplog):
    fill(tmp_path, range(3))
    wide = np.pad(np.full((8, 8), 51, np.uint8), ((0, 0), (4, 4)), constant_values=255)
    save(tmp_path / "wide.png", wide)
    with caplog.at_level(logging.INFO):
        everything(tmp_path)
        np.testing.assert_allclose(everything(tmp_path)[3], np.full((4, 4, 1), 0.2), 1e-6)
    assert caplog.text.count("cropped at the centre") == 1


def test_celeba_pictures_get_the_papers_crop(tmp_path):
    face = np.full((218, 178, 3), 255, np.uint8)
    face[55:163, 35:143] = noise(108, 108, 3) // 2 + 64
    save(tmp_path / "000001.png", face)
    expected = Image.fromarray(face[55:163, 35:143]).resize((64, 64), Image.Resampling.BICUBIC)
    np.testing.assert_allclose(everything(tmp_path)[0], np.asarray(expected) / 255, atol=0.005)


def test_large_pictures_need_a_shape_or_blocks(tmp_path):
    colour = noise(2100, 2000, 3)
    save(tmp_path / "a.bmp", colour)
    with pytest.raises(InputError, match=r"2048x2048.*--image_shape.*--blocks"):
        opened(tmp_path)
    images = opened(tmp_path, image_shape=(8, 8, 1), blocks=True)
    grey = np.asarray(Image.fromarray(colour).convert("L"))
    np.testing.assert_allclose(images.picture(0)[..., 0], grey / 255, atol=0.004)
    assert images.read([0]).shape == (1, 8, 8, 1)


def test_threads_read_a_zip_that_outgrows_the_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(image_set, "_MAX_CACHE_BYTES", 1000)
    images = opened(shutil.make_archive(tmp_path / "a", "zip", fill(tmp_path / "a", range(20))))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(images.read, [range(20)] * 6))
    expected = np.stack([noise(4, 4, 1, seed=seed) for seed in range(20)]) / 255
    np.testing.assert_allclose(results, [expected] * 6, 1e-6)
