"""A picture file's pixels mean what its format says."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from csgan_tf.errors import InputError
from tests.data.support import SPLITS, everything, noise, opened, save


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
