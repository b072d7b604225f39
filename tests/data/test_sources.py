import logging
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import scipy.io
import tifffile
from PIL import Image

from csgan_tf.data.arrays import stored
from csgan_tf.data.images import image_set
from csgan_tf.data.images.pictures import spread_indices
from csgan_tf.data.images.sources import SAMPLE_PATH, DataSpec, open_split
from csgan_tf.errors import InputError

SPLITS = ("train", "validation", "test")


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def fill(folder, seeds):
    for seed in seeds:
        save(folder / f"{seed}.png", noise(4, 4, seed=seed))
    return folder


def opened(path, split="all", **options):
    return open_split(DataSpec(str(path), **options), split)


def everything(path, **options):
    images = opened(path, **options)
    return images.read(range(len(images)))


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


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
def test_sixteen_bits_do_not_saturate(tmp_path, suffix):
    levels = np.array([[0, 300], [4095, 65535]], np.uint16)
    path = save(tmp_path / f"a.{suffix}", levels)
    np.testing.assert_allclose(everything(path)[0, ..., 0], levels / 65535, 1e-6)


def test_a_range_can_be_given_for_twelve_bit_files(tmp_path):
    path = save(tmp_path / "a.png", np.array([[0, 4095]], np.uint16))
    assert everything(path, pixel_range="0,4095").ravel().tolist() == [0, 1]


@pytest.mark.parametrize("suffix", ["png", "tif", "bmp"])
def test_a_grey_palette_gives_grey_levels(tmp_path, suffix):
    indices = noise(4, 5)
    image = Image.fromarray(indices)
    image.putpalette([255 - level for level in range(256) for _ in range(3)])
    image.save(tmp_path / f"a.{suffix}")
    np.testing.assert_allclose(everything(tmp_path)[0], 1 - indices[..., None] / 255, atol=1e-6)


def test_clear_pixels_are_black(tmp_path):
    save(tmp_path / "a.png", np.array([[[255, 51, 0, 255], [255, 255, 255, 0]]], np.uint8))
    np.testing.assert_allclose(everything(tmp_path)[0, 0], [[1, 0.2, 0], [0, 0, 0]], 1e-6)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_pictures_are_turned_upright(tmp_path, suffix, orientation):
    a = noise(2, 5)
    upright = [a, a[:, ::-1], a[::-1, ::-1], a[::-1], a.T, np.rot90(a, -1), a[::-1, ::-1].T]
    upright.append(np.rot90(a))
    exif = Image.Exif()
    exif[0x112] = orientation
    save(tmp_path / f"a.{suffix}", a, exif=exif)
    np.testing.assert_allclose(
        everything(tmp_path)[0, ..., 0], upright[orientation - 1] / 255, 1e-6
    )


def test_scientific_tiffs_keep_their_values(tmp_path):
    colour = noise(5, 6, 3).astype(np.uint16) * 201
    planes = np.moveaxis(colour, -1, 0)
    tifffile.imwrite(tmp_path / "a.tif", planes, photometric="rgb", planarconfig="separate")
    tifffile.imwrite(tmp_path / "b.tif", colour / 65535, photometric="rgb")
    tifffile.imwrite(tmp_path / "c.tif", colour, photometric="rgb", compression="lzw")
    np.testing.assert_allclose(everything(tmp_path), [colour / 65535] * 3, 1e-6)


def test_a_tiffs_fourth_channel_is_transparency_only_if_it_says_so(tmp_path):
    values = np.full((5, 6, 4), 51, np.uint8)
    for kind in ("unassalpha", "assocalpha", "unspecified"):
        tifffile.imwrite(tmp_path / f"{kind}.tif", values, photometric="rgb", extrasamples=[kind])
    np.testing.assert_allclose(everything(tmp_path / "unassalpha.tif"), 0.04, atol=0.002)
    np.testing.assert_allclose(everything(tmp_path / "assocalpha.tif"), 0.2, atol=0.002)
    with pytest.raises(InputError, match="not marked as transparency"):
        opened(tmp_path / "unspecified.tif")


@pytest.mark.parametrize(
    "options",
    [
        {"photometric": "minisblack"},
        {"photometric": "minisblack", "planarconfig": "separate"},
        {"imagej": True, "metadata": {"axes": "TYX"}},
        {"imagej": True, "metadata": {"axes": "TYX"}, "truncate": True, "byteorder": ">"},
        {"ome": True, "metadata": {"axes": "TYX"}, "photometric": "minisblack"},
    ],
)
def test_each_frame_of_a_tiff_stack_is_a_picture(tmp_path, options):
    frames = noise(3, 5, 6).astype(np.uint16) * 257
    tifffile.imwrite(tmp_path / "a.tif", frames, **options)
    np.testing.assert_allclose(everything(tmp_path)[..., 0], frames / 65535, 1e-6)
    assert [len(opened(tmp_path, split)) for split in SPLITS] == [1, 1, 1]


def test_ome_files_that_each_describe_the_whole_set_give_each_picture_once(tmp_path):
    frames = noise(3, 5, 6)
    planes = "".join(
        f'<TiffData FirstT="{t}" PlaneCount="1"><UUID FileName="{t}.ome.tif">urn:uuid:{t}</UUID>'
        "</TiffData>"
        for t in range(3)
    )
    for t, frame in enumerate(frames):
        description = (
            f'<?xml version="1.0"?><OME UUID="urn:uuid:{t}"><Image><Pixels DimensionOrder="XYZCT" '
            f'SizeX="6" SizeY="5" SizeZ="1" SizeC="1" SizeT="3">{planes}</Pixels></Image></OME>'
        )
        tifffile.imwrite(tmp_path / f"{t}.ome.tif", frame, description=description, metadata=None)
    np.testing.assert_allclose(everything(tmp_path)[..., 0], frames / 255, 1e-6)


def test_a_thumbnail_is_no_picture(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", noise(2, 2), subfiletype=1)
    tifffile.imwrite(tmp_path / "a.tif", noise(8, 8), append=True)
    np.testing.assert_allclose(everything(tmp_path)[..., 0], [noise(8, 8) / 255], 1e-6)


@pytest.mark.parametrize(
    ("values", "options", "shade"),
    [
        (np.float32(0.25), {"photometric": "miniswhite"}, 0.75),
        (np.uint8(51), {"photometric": "miniswhite"}, 0.8),
        (True, {"photometric": "miniswhite"}, 0),
        (True, {"photometric": "minisblack"}, 1),
    ],
)
def test_a_tiffs_samples_mean_what_its_tags_say(tmp_path, values, options, shade):
    tifffile.imwrite(tmp_path / "a.tif", np.full((4, 8), values), **options)
    np.testing.assert_allclose(everything(tmp_path), shade, 1e-6)


def test_the_largest_of_four_bits_is_white(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.full((4, 2), 0xF5, np.uint8), metadata=None)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
        file.pages.first.tags["BitsPerSample"].overwrite(4)
        file.pages.first.tags["ImageWidth"].overwrite(4)
    np.testing.assert_allclose(everything(tmp_path)[0, 0, :, 0], [1, 1 / 3] * 2, 1e-6)


@pytest.mark.parametrize(("mode", "name"), [("LAB", "CIELAB"), ("YCbCr",) * 2, ("CMYK",) * 2])
def test_other_colour_models_are_not_read_as_rgb(tmp_path, mode, name):
    Image.new(mode, (4, 4)).save(tmp_path / "a.tif")
    with pytest.raises(InputError, match=f"{name.upper()} colours"):
        opened(tmp_path)


def test_a_tiff_of_jpeg_data_keeps_its_colour(tmp_path):
    red = np.full((16, 16, 3), (255, 0, 0), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", red, compression="jpeg")
    np.testing.assert_allclose(everything(tmp_path)[0], red / 255, atol=0.02)


@pytest.mark.parametrize(
    ("values", "key"),
    [
        (np.uint8([[255, 51]]), 255),
        (np.uint16([[300, 65535]]), 300),
        (np.uint8([[[9, 8, 7], [255, 8, 51]]]), (9, 8, 7)),
    ],
)
def test_a_pngs_transparent_colour_is_black(tmp_path, values, key):
    save(tmp_path / "a.png", values, transparency=key)
    clear, solid = everything(tmp_path)[0, 0]
    assert not clear.any()
    np.testing.assert_allclose(solid, values[0, 1] / np.iinfo(values.dtype).max, 1e-6)


@pytest.mark.parametrize("name", ["pictures", "x.npy"])
@pytest.mark.parametrize(("peak", "white"), [(1000, 1023), (3993, 4095), (16000, 16383)])
def test_a_cameras_counts_are_not_read_as_near_black(tmp_path, name, peak, white):
    counts = np.linspace(0, peak, 48).astype(np.uint16).reshape(3, 4, 4, 1)
    np.save(tmp_path / "x.npy", counts)
    for index, picture in enumerate(counts):
        save(tmp_path / f"pictures/{index}.png", picture[..., 0])
    with pytest.raises(InputError, match=f"--pixel_range=0,{white}, or 0,65535"):
        opened(tmp_path / name)
    images = everything(tmp_path / name, pixel_range=f"0,{white}")
    np.testing.assert_allclose(images, counts / white, 1e-6)


def test_tiny_floats_are_refused_with_their_own_range(tmp_path):
    np.save(tmp_path / "x.npy", np.linspace(0, 3e-4, 50).reshape(2, 5, 5))
    with pytest.raises(InputError, match=r"--pixel_range=0,0\.0003"):
        opened(tmp_path / "x.npy")
    assert everything(tmp_path / "x.npy", pixel_range="0,0.0003").max() == pytest.approx(1)


def test_one_dark_picture_among_bright_ones_stays_dark(tmp_path):
    for index, level in enumerate((1, 60000)):
        save(tmp_path / f"{index}.png", np.full((4, 4), level, np.uint16))
    np.testing.assert_allclose(everything(tmp_path)[:, 0, 0, 0] * 65535, [1, 60000], 1e-6)


def test_a_range_that_would_clip_any_picture_is_refused(tmp_path):
    for index in range(300):  # The survey of 200 passes over the third.
        save(tmp_path / f"{index}.png", np.full((2, 2), 5637 if index == 2 else 4000, np.uint16))
    assert 2 not in spread_indices(300)
    with pytest.raises(InputError, match=r"to 5637, which 0\.\.4095 would clip"):
        opened(tmp_path, pixel_range="0,4095")


def test_pictures_of_zeros_and_ones_are_black_and_white(tmp_path):
    save(tmp_path / "a.png", noise(4, 4) % 2)
    np.testing.assert_array_equal(everything(tmp_path)[0, ..., 0], noise(4, 4) % 2)


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_a_zip_without_the_utf8_flag_keeps_its_class_names(tmp_path, encoding):
    name = "grün".encode(encoding)
    fill(tmp_path / "set" / ("z" * len(name)), [0])
    fill(tmp_path / "set/blau", [1])
    archive = Path(shutil.make_archive(tmp_path / "a", "zip", tmp_path / "set"))
    archive.write_bytes(archive.read_bytes().replace(b"z" * len(name), name))
    assert opened(archive).class_names == ("blau", "grün")


def test_a_structs_field_keeps_its_channel_axis(tmp_path):
    scipy.io.savemat(tmp_path / "x.mat", {"s": {"x": noise(8, 8, 1, 3)}})
    expected = np.moveaxis(noise(8, 8, 1, 3), -1, 0) / 255
    np.testing.assert_allclose(everything(f"{tmp_path}/x.mat:s.x"), expected, 1e-6)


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


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x,
        lambda x: x.astype(np.int64),
        lambda x: x.astype(">f4"),
        lambda x: x / 255,
        lambda x: x / 127.5 - 1,
        lambda x: x.astype(np.uint16) * 257,
        lambda x: x.transpose(0, 3, 1, 2),
        np.asfortranarray,
    ],
)
@pytest.mark.parametrize("is_streamed", [False, True])
def test_arrays_in_usual_forms_are_the_same_images(tmp_path, monkeypatch, convert, is_streamed):
    pictures = noise(6, 5, 7, 3)
    np.save(tmp_path / "plain.npy", pictures)
    np.save(tmp_path / "x.npy", convert(pictures))
    fingerprint = opened(tmp_path / "plain.npy").fingerprint()
    if is_streamed:
        monkeypatch.setattr(stored, "MAX_LOADED_VALUES", 0)
    np.testing.assert_allclose(everything(tmp_path / "x.npy"), pictures / 255, atol=1e-6)
    assert opened(tmp_path / "x.npy").fingerprint() == fingerprint


@pytest.mark.parametrize(("low", "high"), [(-0.2, 0.9), (0, 3), (-2, 2), (0, 4095), (0, np.nan)])
def test_a_doubtful_range_is_refused(tmp_path, low, high):
    np.save(tmp_path / "x.npy", np.linspace(low, high, 50).reshape(2, 5, 5))
    with pytest.raises(InputError, match=r"--pixel_range|NaN"):
        opened(tmp_path / "x.npy")


def test_flat_images_need_their_shape(tmp_path):
    np.save(tmp_path / "x.npy", noise(3, 20))
    with pytest.raises(InputError, match="--image_shape"):
        opened(tmp_path / "x.npy")
    images = everything(tmp_path / "x.npy", image_shape=(4, 5, 1))
    np.testing.assert_allclose(images.reshape(3, 20), noise(3, 20) / 255, 1e-6)


def test_matlab_stacks_pictures_along_the_last_axis(tmp_path):
    scipy.io.savemat(tmp_path / "x.mat", {"frames": noise(6, 6, 9)})
    expected = np.moveaxis(noise(6, 6, 9), -1, 0) / 255
    np.testing.assert_allclose(everything(tmp_path / "x.mat")[..., 0], expected, 1e-6)


@pytest.mark.parametrize(
    ("labels", "names"),
    [([10, 2, 10], ("2", "10")), (["b", "a", "b"], ("a", "b")), (np.eye(2)[[1, 0, 1]], ("0", "1"))],
)
def test_an_npz_brings_its_labels(tmp_path, labels, names):
    np.savez(tmp_path / "x.npz", images=noise(3, 5, 5), labels=labels)
    images = opened(tmp_path / "x.npz")
    assert (images.labels.tolist(), images.class_names) == ([1, 0, 1], names)
    assert images.subset([1]).labels.tolist() == [0]


def test_threads_read_a_zip_that_outgrows_the_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(image_set, "_MAX_CACHE_BYTES", 1000)
    images = opened(shutil.make_archive(tmp_path / "a", "zip", fill(tmp_path / "a", range(20))))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(images.read, [range(20)] * 6))
    expected = np.stack([noise(4, 4, 1, seed=seed) for seed in range(20)]) / 255
    np.testing.assert_allclose(results, [expected] * 6, 1e-6)


@pytest.mark.parametrize("suffix", [".png", ".ppm"])
def test_twelve_bits_in_a_sixteen_bit_colour_file_are_all_kept(tmp_path, suffix):
    counts = np.random.default_rng(0).integers(4096, size=(5, 7, 3), dtype=np.uint16)
    encoded = {
        ".png": imagecodecs.png_encode(counts),
        ".ppm": b"P6 7 5 65535\n" + counts.astype(">u2").tobytes(),
    }
    (tmp_path / f"picture{suffix}").write_bytes(encoded[suffix])
    np.testing.assert_allclose(everything(tmp_path, pixel_range="0,4095")[0], counts / 4095, 1e-6)
