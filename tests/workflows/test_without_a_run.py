"""A user's own instrument and y, with no training."""

import functools
import json

import numpy as np
import pytest
import scipy.io
import tensorflow as tf
from PIL import Image
from scipy import ndimage, sparse

import csgan_tf
from csgan_tf import InputError
from csgan_tf.instrument.instrument import Instrument
from csgan_tf.instrument.mosaic import Mosaic
from csgan_tf.instrument.units import find_units
from tests.workflows.test_shipped_prior import PORTRAIT

SIDE = 32
U, V = np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j]
PHANTOM = 0.4 * (U**2 + (V / 0.8) ** 2 < 0.7) + 0.5 * (
    np.maximum(abs(U - 0.2), abs(V + 0.1)) < 0.25
)
RADIUS = np.hypot(np.fft.fftfreq(SIDE)[:, None], np.fft.fftfreq(SIDE))
MASK = np.random.default_rng(0).random((SIDE, SIDE)) < (0.17 / (RADIUS + 1e-9)) ** 1.2
PSF = np.outer([1, 3, 4, 2, 1], [1, 2, 5, 2, 1]) / 121
# TV recovers a flat phantom all but exactly, so any fault in an operator shows.
by_tv = functools.partial(csgan_tf.reconstruct, baseline="tv")


def psnr(images, truth=PHANTOM):
    return -10 * np.log10(np.mean((np.squeeze(images) - truth) ** 2))


def kspace(phase=0.0, mask=MASK):
    return np.fft.fft2(PHANTOM * np.exp(1j * phase), norm="ortho") * mask


@pytest.fixture
def reconstructed(command, tmp_path):
    """Saves each array among the flags as a file, and gives what the command makes of them."""

    def run(**flags):
        for name, value in flags.items():
            if isinstance(value, np.ndarray):
                np.save(tmp_path / name, value)
                flags[name] = tmp_path / f"{name}.npy"
        command("reconstruct", output=tmp_path / "x.npy", baseline="tv", **flags)
        images = np.load(tmp_path / "x.npy")
        (tmp_path / "x.npy").unlink()
        return images

    return run


def test_k_space_comes_back_through_the_command(reconstructed):
    images = reconstructed(operator="fourier", mask=MASK, measurements=kspace())
    assert images.shape == (1, SIDE, SIDE, 1) and psnr(images) > 45


def test_every_layout_of_k_space_is_read_alike():
    operator = csgan_tf.create_operator("fourier", (SIDE, SIDE, 1), mask=MASK)
    pair = np.stack([kspace(), 0.5 * kspace()])
    expected = Instrument(operator).read(pair[:, MASK]).read([0, 1])
    whole = kspace(mask=1)
    for saved in (pair, pair[..., None], np.moveaxis(pair, 0, -1), np.stack([whole, 0.5 * whole])):
        np.testing.assert_allclose(
            Instrument(operator).read(saved).read([0, 1]), expected, atol=1e-9
        )
    with pytest.raises(InputError, match="samples where the mask has none"):
        Instrument(operator).read(np.fft.fftshift(kspace()))


def test_a_smooth_phase_is_taken_out_row_by_row():
    phases = [0.0, 1 + 1.2 * U - 0.7 * V**2, np.pi, 2 * np.pi * U]
    rows = np.fft.fftshift([kspace(phase) for phase in phases], axes=(1, 2))
    images = by_tv(rows, "fourier", mask=np.fft.fftshift(MASK))
    for image, row in zip(images, rows, strict=True):
        assert psnr(image) > psnr(abs(np.fft.ifft2(row, norm="ortho"))) + 5


def test_the_first_samples_of_a_mask_still_have_their_phase_taken_out():
    count = MASK.sum() - 3
    prior = csgan_tf.pretrained("fourier", (SIDE, SIDE, 1), mask=MASK, preset="fast")
    y = kspace(1 + 1.2 * U)[MASK][None, :count]
    assert psnr(prior.with_first_rows(count).reconstruct(y)) > 20


def test_many_dark_frames_lose_no_counts_in_their_mean():
    operator = csgan_tf.create_operator("gaussian", (4, 4, 1), 5)
    instrument = Instrument(operator, offset=np.full((20_000, 5), 30_011, np.uint16))
    np.testing.assert_array_equal(instrument.read(np.full((2, 5), 30_012)).spread(2), 1)


@pytest.mark.parametrize(
    ("count", "white"), [(np.uint8(9), 255), (np.uint16(9), 65535), (np.uint8(1), 1)]
)
def test_a_dark_picture_of_single_counts_is_on_the_scale_of_y(tmp_path, count, white):
    dark = np.eye(SIDE, dtype=count.dtype)
    Image.fromarray(dark).save(tmp_path / "dark.png")
    Image.fromarray(np.full_like(dark, count)).save(tmp_path / "y.png")
    blur = csgan_tf.create_operator("convolution", (SIDE, SIDE, 1), psf=PSF)
    rows = Instrument(blur, offset=tmp_path / "dark.png").read(tmp_path / "y.png")
    np.testing.assert_allclose(rows.spread(1)[0], (count - dark).ravel() / white, 1e-5)


def test_a_picture_and_counts_are_never_subtracted_on_two_scales(tmp_path):
    counts, picture = np.full((SIDE, SIDE), 1000, np.uint16), tmp_path / "counts.png"
    Image.fromarray(counts).save(picture)
    blur = csgan_tf.create_operator("convolution", (SIDE, SIDE, 1), psf=PSF)
    for y, dark, cause in (
        (counts, picture, "same format"),
        (picture, counts, "same format"),
        (picture, 1000.0, "--offset=0.015259"),
    ):
        with pytest.raises(csgan_tf.InputError, match=cause):
            Instrument(blur, offset=dark).read(y)


def test_a_first_picture_that_is_a_ramp_is_no_time_axis():
    halving = csgan_tf.create_operator("superresolution", (128, 128, 1))
    ramp = np.repeat(np.linspace(0, 1, 64), 64)
    assert len(Instrument(halving).read(np.stack([ramp, ramp**4]))) == 2


def test_the_inverse_of_fully_sampled_k_space_is_its_magnitude_however_it_is_centred():
    rows = np.stack([kspace(mask=1), np.fft.fftshift(kspace(mask=1))])
    images = by_tv(rows, "fourier", mask=np.ones_like(MASK), baseline="inverse")
    assert min(map(psnr, images)) > 60


def test_a_blur_is_undone_whether_or_not_it_wraps_around(reconstructed):
    scene = 0.6 * PHANTOM + 0.2 * (U + 1)
    blurred = np.stack(
        [ndimage.convolve(scene, PSF, mode=mode) for mode in ("wrap", "reflect", "constant")]
    )
    images = reconstructed(operator="convolution", psf=PSF, measurements=blurred)
    inner = np.s_[2:-2, 2:-2]
    for image, y in zip(images, blurred, strict=True):
        assert psnr(image[inner], scene[inner]) > psnr(y[inner], scene[inner]) + 8


def test_a_blurred_pictures_noise_is_judged_from_the_frequencies_that_it_lacks(command, tmp_path):
    scene = 0.1 + 0.8 * np.tile(PHANTOM, (3, 3))  # Enough pixels to measure noise by.
    blurred = ndimage.convolve(scene, PSF, mode="wrap")
    noisy = blurred + 0.02 * np.random.default_rng(0).normal(size=blurred.shape)
    Image.fromarray(np.uint8(np.rint(255 * noisy))).save(tmp_path / "blurred.png")
    Image.fromarray(np.uint8(np.rint(240 * PSF / PSF.max()))).save(tmp_path / "psf.png")
    files = {"psf": tmp_path / "psf.png", "measurements": tmp_path / "blurred.png"}
    command(
        "reconstruct", operator="convolution", baseline="tv", output=tmp_path / "x.npz", **files
    )
    with np.load(tmp_path / "x.npz") as result:
        assert result["noise_std"] == pytest.approx([0.02], rel=0.2)
        judged = psnr(result["images"], scene)
    told = by_tv(noisy, "convolution", psf=PSF, noise_std=0.02)
    assert judged > psnr(told, scene) - 0.5 > psnr(blurred, scene)


def test_a_psf_given_as_the_matrix_is_refused(refusal, tmp_path):
    np.save(tmp_path / "psf.npy", np.pad(PSF, (5, 6)))
    np.save(tmp_path / "raw.npy", PHANTOM[::2, ::2])
    files = {"operator": tmp_path / "psf.npy", "measurements": tmp_path / "raw.npy"}
    assert "--psf" in refusal("reconstruct", output=tmp_path / "x.npy", **files)


@pytest.mark.parametrize(("angles", "detectors"), [(20, 46), (32, 32)])
def test_a_sinogram_may_lie_either_way_and_sets_its_own_length(angles, detectors):
    sizes = {"image_shape": (SIDE, SIDE, 1), "num_angles": angles}
    operator = csgan_tf.create_operator("radon", num_detectors=detectors, **sizes)
    y = operator.forward(np.float32(PHANTOM[None, ..., None])).numpy()
    sinogram = y.reshape(angles, detectors)
    np.testing.assert_array_equal(Instrument(operator).read(sinogram).read([0]), y)
    assert psnr(by_tv(sinogram.T, "radon", **sizes)) > 40


def test_a_sparse_matrix_too_large_to_be_dense_is_used_as_it_is(reconstructed, tmp_path):
    picture, generator = np.kron(PHANTOM, np.ones((4, 4))), np.random.default_rng(0)
    places = np.repeat(np.arange(4096), 12), generator.integers(128**2, size=4096 * 12)
    matrix = sparse.csc_array((np.ones(4096 * 12), places), (4096, 128**2))
    scipy.io.savemat(tmp_path / "A.mat", {"A": matrix})
    y = matrix @ picture.ravel("F")
    assert (
        psnr(reconstructed(operator=tmp_path / "A.mat", pixel_order="F", measurements=y), picture)
        > 40
    )


def test_each_way_to_give_one_matrix_gives_one_picture(tmp_path):
    picture = PHANTOM[::2, ::2]
    matrix = np.float32(np.random.default_rng(0).random((150, 256)) < 0.5)

    def function(x):
        return tf.reshape(x, [-1, 256]) @ matrix.T

    class Own(csgan_tf.Operator):
        forward = staticmethod(function)

        def adjoint(self, y):
            return tf.reshape(y @ matrix, [-1, 16, 16, 1])

    built_in = csgan_tf.create_operator("hadamard", (16, 16, 1), 150)
    csgan_tf.save_operator(built_in, tmp_path / "saved.npz")
    y = matrix @ picture.ravel()
    for operator in (matrix, sparse.csr_matrix(matrix), function, Own("own", (16, 16, 1), 150)):
        assert psnr(by_tv(y, operator, (16, 16)), picture) > 45
    y = built_in.forward(np.float32(picture[None, ..., None])).numpy()
    np.testing.assert_array_equal(*(by_tv(y, each) for each in (built_in, tmp_path / "saved.npz")))


def test_blocks_are_measured_recovered_scored_and_exported(command, reconstructed, tmp_path):
    picture = np.uint8(255 * PHANTOM[:30, :27])
    Image.fromarray(picture).save(tmp_path / "scene.png")
    camera = {"operator": "gaussian", "image_shape": "8,8", "num_measurements": 30, "blocks": True}
    command("measure", data=tmp_path / "scene.png", output=tmp_path / "y.npy", **camera)
    y = np.load(tmp_path / "y.npy")
    images = reconstructed(measurements=y, picture_shape="30,27", **camera)
    assert psnr(images, picture / 255) > 35
    relative = reconstructed(measurements=1e3 * y, picture_shape="30,27", gain="auto", **camera)
    assert np.corrcoef(relative.ravel(), images.ravel())[0, 1] > 0.99 and 0.7 < relative.max() < 1

    command(
        "evaluate",
        data=tmp_path / "scene.png",
        output=tmp_path / "scores",
        baseline="tv",
        baselines="inverse,stationary",
        **camera,
    )
    scores = json.loads((tmp_path / "scores/metrics.json").read_text())["reconstruction"]
    assert scores["tv"]["psnr"] == pytest.approx(psnr(images, picture / 255), abs=0.01)
    assert scores["tv"]["psnr"] > scores["stationary"]["psnr"] > scores["inverse"]["psnr"]

    command("export", export_dir=tmp_path / "export", baseline="tv", **camera)
    model = tf.saved_model.load(str(tmp_path / "export"))
    served = model.signatures["picture"](tf.constant(y))["images"]
    np.testing.assert_allclose(served[:, :30, :27], images, atol=1e-4)


def test_an_export_takes_the_phase_out_too(command, tmp_path):
    np.save(tmp_path / "mask.npy", MASK)
    scanner = {"operator": "fourier", "mask": tmp_path / "mask.npy", "preset": "fast"}
    command("export", export_dir=tmp_path / "export", **scanner)
    samples = kspace(1 + U)[MASK]
    y = tf.constant([np.r_[samples.real, samples.imag]], tf.float32)
    model = tf.saved_model.load(str(tmp_path / "export"))
    # The traced graph, since this operator's solver amplifies any difference in rounding.
    expected = csgan_tf.pretrained(**scanner).reconstruct(samples)
    np.testing.assert_allclose(
        model.signatures["serving_default"](y)["images"], expected, atol=1e-4
    )


def test_the_largest_picture_fits_in_blocks_that_overhang_it():
    instrument = Instrument(csgan_tf.create_operator("gaussian", (33, 33, 1), 2))
    assert Mosaic(instrument.read(np.ones((63, 63, 2))), (33, 33, 1)).count == 1
    with pytest.raises(InputError, match="past the limit"):
        Mosaic(instrument.read(np.ones((64, 64, 2))), (33, 33, 1))


def test_points_on_black_are_not_taken_for_a_low_gain():
    scene = np.zeros((1, SIDE, SIDE, 1), np.float32)
    scene[0, [5, 11, 20, 27], [22, 6, 15, 9]] = 0.6
    operator = csgan_tf.create_operator("radon", (SIDE, SIDE, 1), num_angles=3)
    y = operator.forward(scene).numpy()
    np.testing.assert_array_equal(by_tv(y, operator), by_tv(y, operator, gain=1))


@pytest.mark.parametrize("spare", [(0, 0), (7, 0)])
def test_the_axis_of_rotation_is_found_in_the_sinogram(spare):
    scene = ndimage.gaussian_filter(np.pad(PHANTOM, 4), 0.8)
    turned = [ndimage.rotate(scene, -angle, reshape=False) for angle in range(0, 180, 6)]
    sinogram = np.pad(np.sum(turned, axis=1), [(0, 0), spare])
    assert psnr(by_tv(sinogram, "radon", scene.shape, num_angles=30), scene) > 40


def test_k_space_of_a_shifted_image_is_refused_until_its_origin_is_given():
    shifted = np.fft.ifftshift([PHANTOM, PHANTOM * np.exp(0.6j * U)], axes=(1, 2))
    rows = np.fft.fft2(shifted, norm="ortho") * MASK
    with pytest.raises(InputError, match="--image_origin=middle"):
        by_tv(rows, "fourier", mask=MASK)
    for image in by_tv(rows, "fourier", mask=MASK, image_origin="middle"):
        assert psnr(image) > 35


def test_full_k_space_may_be_centred_unlike_its_mask():
    operator = csgan_tf.create_operator("fourier", (SIDE, SIDE, 1), mask=MASK)
    whole = kspace(mask=1)
    read = [Instrument(operator).read(each).read([0]) for each in (whole, np.fft.fftshift(whole))]
    np.testing.assert_array_equal(*read)


def test_what_measure_blurs_comes_back_at_its_size(command, reconstructed, tmp_path):
    np.save(tmp_path / "scenes.npy", np.stack([PHANTOM[:, :27, None]] * 5))
    np.save(tmp_path / "psf.npy", PSF)
    blur = {"operator": "convolution", "psf": tmp_path / "psf.npy"}
    command("measure", data=tmp_path / "scenes.npy", output=tmp_path / "y.npy", **blur)
    assert reconstructed(measurements=tmp_path / "y.npy", **blur).shape == (5, SIDE, 27, 1)
    for unclear in np.ones((5, SIDE * 27)), np.ones((20, SIDE, 27)):
        with pytest.raises(InputError, match="Give --image_shape"):
            by_tv(unclear, "convolution", psf=PSF)


def test_a_photographs_uneven_corners_are_no_offset_though_a_real_one_is_found():
    operator = csgan_tf.create_operator("hadamard_cake", (128, 128, 1), 4096)
    y = operator.forward(PORTRAIT[:, :128].mean(axis=3, keepdims=True)).numpy()
    assert find_units(operator, y).offset == 0
    assert find_units(operator, y + 200).offset == pytest.approx(200, rel=0.05)


def test_a_function_that_mixes_the_channels_takes_its_own_pictures_as_y():
    def grey_sensor(images):
        return images[..., 0] + images[..., 1] + images[..., 2]

    scenes = np.linspace(0.2, 0.8, 60, dtype="f").reshape(2, 6, 5, 1).repeat(3, axis=3)
    images = csgan_tf.reconstruct(grey_sensor(scenes), grey_sensor, (6, 5, 3), baseline="inverse")
    np.testing.assert_allclose(images, scenes, atol=1e-2)
