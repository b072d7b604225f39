"""The weights that come with the package, on a photograph that they never saw."""

import numpy as np
import pytest
import tensorflow as tf
from matplotlib import cbook
from PIL import Image

import csgan_tf
from csgan_tf import InputError
from csgan_tf.models import shipped
from csgan_tf.recovery.observation import Observation
from csgan_tf.recovery.photo.evidence import Evidence
from csgan_tf.recovery.photo.withholding import withholding
from csgan_tf.runs.rivals import recovered
from csgan_tf.runs.untrained import BaselineRun
from csgan_tf.sensing.blocks import covering

with Image.open(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)) as portrait:
    PORTRAIT = np.asarray(portrait.reduce(4), np.float32)[None] / 255
COLOUR = PORTRAIT[:, 20:84, 32:96]
GREY = COLOUR.mean(axis=3, keepdims=True)


def psnr(images, truth=GREY):
    return -10 * np.log10(np.mean((images - truth) ** 2))


def by(run, y):
    return recovered(run.reconstructor(), run.operator, y)


def test_an_operator_is_judged_alike_at_every_size_of_picture():
    """The network is trained at one size, and knows the operator by these figures alone."""
    block = csgan_tf.create_operator("binary01", (32, 32, 1), 128)

    def coverage(side):
        operator = covering(block, (side, side))
        seen = Observation.of(operator, operator.forward(tf.ones([1, side, side, 1])), -1.0, 0.0)
        return Evidence(seen).coverage(tf.ones([1, 1]))

    for side in 32, 96, 256:
        np.testing.assert_allclose(np.log(coverage(side)), np.log(coverage(64)), atol=0.5)


def test_loud_noise_under_mirrors_leaves_a_small_picture_no_worse_than_a_linear_one():
    prior, scene = csgan_tf.pretrained("binary01", (32, 32, 1)), GREY[:, ::2, ::2]
    y = prior.measure(scene, 20.0)
    flags = {"image_shape": (32, 32, 1), "noise_std": 20.0, "check": False}
    linear = csgan_tf.reconstruct(y, "binary01", baseline="stationary", **flags)
    assert psnr(csgan_tf.reconstruct(y, "binary01", **flags), scene) > psnr(linear, scene) - 1


@pytest.mark.parametrize("told", [True, False])
def test_an_ill_conditioned_matrix_does_not_amplify_its_noise(told):
    rows = np.random.default_rng(0).standard_normal((256, 1024))
    matrix, scene = np.geomspace(1, 1e-5, 256)[:, None] * rows, GREY[:, ::2, ::2]
    flags = {"operator": matrix, "image_shape": (32, 32, 1), "check": False}
    y = scene.reshape(1, -1) @ matrix.T + np.random.default_rng(1).normal(0, 0.01, 256)
    linear = csgan_tf.reconstruct(y, baseline="stationary", noise_std=0.01, **flags)
    ours = csgan_tf.reconstruct(y, noise_std=0.01 if told else None, **flags)
    assert psnr(ours, scene) > psnr(linear, scene) - 0.3


@pytest.fixture(scope="module")
def camera():
    return csgan_tf.pretrained("gaussian", (16, 16, 1), num_measurements=50, blocks=True)


@pytest.mark.parametrize(
    "operator",
    [
        {"operator": "hadamard_cake"},
        {"operator": "inpainting", "num_measurements": 1000},
        {"operator": "radon", "num_angles": 16},
        {"operator": lambda x: tf.nn.avg_pool2d(x, 3, 2, "SAME")},
    ],
    ids=["hadamard", "inpainting", "radon", "function"],
)
def test_it_beats_tv_under_any_operator(operator):
    run = csgan_tf.pretrained(image_shape=(64, 64, 1), **operator)
    y, tv = run.measure(GREY), BaselineRun("tv", run.operator, run.config)
    assert psnr(by(run, y)) > psnr(tv.reconstruct(y)) + 0.3


@pytest.mark.parametrize("snr_db", [30, 15, 0])
def test_the_noise_need_not_be_told(camera, snr_db):
    noise_std = np.sqrt(np.mean(camera.measure(GREY) ** 2)) * 10 ** (-snr_db / 20)
    y = camera.measure(GREY, noise_std)
    judged, told = camera.recover(y), camera.recover(y, noise_std=noise_std)
    assert psnr(judged["images"]) > psnr(told["images"]) - 0.5


def test_noise_that_outweighs_the_texture_is_measured():
    run = csgan_tf.pretrained("hadamard_cake", (64, 64, 1), num_measurements=2048)
    noise_std = 0.3 * run.operator.noise_unit
    judged = run.reconstructor().recover(run.operator, tf.constant(run.measure(GREY, noise_std)))
    assert judged.noise_std.numpy() == pytest.approx([noise_std], rel=0.3)


def test_a_flat_scene_is_exact_and_leaves_its_neighbour_alone(camera):
    flat = np.zeros_like(GREY)
    flat[:, 10:40, 20:50], flat[:, 50, 7] = 0.6, 1
    y = camera.measure(np.concatenate([flat, GREY]), 0.0)
    together = camera.graph()(y)["images"]
    assert psnr(together[:1], flat) > 50
    np.testing.assert_allclose(together[1:], camera.graph()(y[1:])["images"], atol=1e-4)


def test_rays_that_predict_each_other_do_not_make_std_too_small():
    down, across = np.mgrid[:64, :64]
    disc = np.hypot(down - 30, across - 34) < 20
    scene = (disc * (0.5 + PORTRAIT[0, :64, :64].mean(axis=2)) / 2)[None, ..., None]
    run = csgan_tf.pretrained("radon", (64, 64, 1), num_angles=20)
    result = run.graph().untraced(run.measure(scene, 0.0))
    assert np.square(result["images"] - scene).mean() < 4 * np.square(result["std"]).mean()


def test_tv_gives_up_only_on_the_picture_that_cannot_win():
    operator = csgan_tf.create_operator("hadamard", (32, 32, 1), 400)
    flat = np.zeros((1, 32, 32, 1), np.float32)
    flat[:, 8:20, 10:25] = 0.6
    y = operator.forward(np.concatenate([flat, GREY[:, :32, :32]], dtype=np.float32))
    seen = Observation.of(operator, y, -1.0, 0.0)
    (whole, _), (cut, missed) = (
        withholding(seen, lambda least, _, goal=goal: least < goal) for goal in (np.inf, 1e-6)
    )
    assert missed[0] < 1e-6 < missed[1]
    assert np.array_equal(whole[0], cut[0]) and not np.array_equal(whole[1], cut[1])


def test_std_covers_the_error_and_says_where_it_is(camera):
    whole = PORTRAIT[:, :144].mean(axis=3, keepdims=True)
    result = camera.recover(camera.measure(whole))
    errors, std = np.abs(result["images"] - whole).ravel(), result["std"].ravel()
    assert 0.9 < np.mean(errors < 2 * std) < 0.99
    assert np.sum(errors[std > np.quantile(std, 0.9)] ** 2) > 0.3 * np.sum(errors**2)


def test_colour_is_better_than_three_grey_passes(camera):
    whole = csgan_tf.pretrained("gaussian", (16, 16, 3), num_measurements=150, blocks=True)
    apart = by(camera, camera.measure(COLOUR.T.swapaxes(1, 2), 0.0)).swapaxes(1, 2).T
    assert psnr(by(whole, whole.measure(COLOUR, 0.0)), COLOUR) > psnr(apart, COLOUR) + 1


def test_a_scene_of_odd_size_or_no_light_comes_back():
    run = csgan_tf.pretrained("gaussian", (7, 5, 2), num_measurements=30)
    flat = np.stack([np.full((7, 5, 2), level) for level in (0, 0.3, 1)])
    np.testing.assert_allclose(by(run, run.measure(flat, 0.0)), flat, atol=0.02)


def test_the_commands_use_it_and_export_it(command, camera, tmp_path):
    y = camera.measure(GREY)
    np.save(tmp_path / "y.npy", y)
    flags = {"operator": "gaussian", "image_shape": "16,16", "num_measurements": 50}
    flags |= {"blocks": True, "preset": "fast"}
    command("reconstruct", measurements=tmp_path / "y.npy", output=tmp_path / "x.npz", **flags)
    command("export", export_dir=tmp_path / "export", **flags)
    model = tf.saved_model.load(str(tmp_path / "export"))
    served = model.signatures["picture"](tf.constant(y))
    with np.load(tmp_path / "x.npz") as fast:
        for name in "images", "std":
            np.testing.assert_allclose(served[name], fast[name], atol=1e-4)
        assert 0 < psnr(camera.reconstruct(y)) - psnr(fast["images"]) < 2


def test_a_preset_is_not_for_a_baseline():
    with pytest.raises(InputError, match="--preset is for the shipped prior"):
        csgan_tf.reconstruct(np.ones(4), np.eye(4), baseline="tv", preset="fast")


def test_the_weights_are_small_enough_to_ship():
    assert shipped.WEIGHTS_FILE.stat().st_size < 8e6
