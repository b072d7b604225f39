import dataclasses

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import csgan_tf
from csgan_tf.errors import InputError
from csgan_tf.workflows.training.data import TrainingData


def smooth_picture(seed, shape):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 3)
    return np.clip(0.5 + 2 * field, 0, 1)


@pytest.fixture(scope="module")
def block_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    for seed in range(12):
        picture = smooth_picture(seed, (40 + seed, 50))
        Image.fromarray(np.uint8(255 * picture)).save(folder / f"{seed}.png")
    run_dir = tmp_path_factory.mktemp("blocks")
    settings = {"image_shape": "7,9,1", "num_measurements": 16, "stages": 1, "width": 8}
    csgan_tf.train(run_dir, data=folder, blocks=True, steps=40, **settings)
    (run_dir / "rivals.npz").unlink()  # These tests are about the run's own pictures.
    return csgan_tf.load(run_dir)


@pytest.fixture(scope="module")
def scene(block_run):
    """A picture of 3 x 4 blocks, and its y, cut by hand."""
    picture = smooth_picture(99, (21, 36))
    blocks = picture.reshape(3, 7, 4, 9).transpose(0, 2, 1, 3).reshape(12, 7, 9, 1)
    return picture, block_run.measure(blocks)


def test_a_picture_of_any_size_goes_through_the_commands(command, block_run, tmp_path):
    picture = smooth_picture(98, (30, 23))
    Image.fromarray(np.uint8(255 * picture)).save(tmp_path / "scene.png")
    run_dir = block_run.directory.path
    command("measure", run_dir=run_dir, data=tmp_path / "scene.png", output=tmp_path / "y.npy")
    assert np.load(tmp_path / "y.npy").shape == (1, 5, 3, 16)
    files = {"measurements": tmp_path / "y.npy", "output": tmp_path / "x.npy"}
    command("reconstruct", run_dir=run_dir, picture_shape="30,23", **files)
    assert np.mean((np.load(tmp_path / "x.npy")[0, ..., 0] - picture) ** 2) < 0.05 * picture.var()


@pytest.mark.parametrize("unit", [(1, 1), (7, 9)])
def test_scattered_blocks_land_where_their_positions_say(block_run, scene, unit):
    picture, y = scene
    order = np.random.default_rng(0).permutation(12)
    positions = np.stack(np.divmod(order, 4), axis=1) * unit
    assembled = block_run.reconstruct(y[order], block_positions=positions)
    np.testing.assert_allclose(assembled, block_run.reconstruct(y.reshape(3, 4, 16)), atol=1e-5)
    assert np.mean((assembled[0, ..., 0] - picture) ** 2) < 0.05 * picture.var()


@pytest.mark.parametrize(("header", "step"), [("row,col", 1), ("Column,Row", -1), ("x,y", -1)])
def test_a_header_says_which_position_comes_first(block_run, scene, tmp_path, header, step):
    table = np.stack(np.divmod(np.arange(12), 4), axis=1)[:, ::step]
    np.savetxt(tmp_path / "at.csv", table, "%d", ",", header=header, comments="")
    assembled = block_run.reconstruct(scene[1], block_positions=tmp_path / "at.csv")
    np.testing.assert_allclose(assembled, block_run.reconstruct(scene[1].reshape(3, 4, 16)))


@pytest.mark.parametrize("other", ["first rows", "another matrix"])
def test_covariance_refinement_serves_another_operator(block_run, scene, other):
    blocks = scene[0].reshape(3, 7, 4, 9).transpose(0, 2, 1, 3).reshape(12, 7, 9, 1)
    matrix = np.random.default_rng(3).normal(size=(20, 63))
    run = (
        block_run.with_first_rows(15) if other == "first rows" else block_run.with_operator(matrix)
    )
    own, theirs = (each.reconstruct(each.measure(blocks)) for each in (block_run, run))
    assert block_run.config.refinement == "covariance"
    assert np.mean((theirs - blocks) ** 2) < 2 * np.mean((own - blocks) ** 2)


def test_patches_are_shared_among_any_number_of_replicas(block_run):
    data = TrainingData.open(dataclasses.asdict(block_run.config))
    assert next(iter(data.batches(0, (3, 4))))["images"].shape == (1, 21, 27, 1)


def test_plain_rows_give_one_block_each_and_a_grid_looks_across_borders(block_run, scene):
    alone = block_run.reconstruct(scene[1])
    together = block_run.reconstruct(scene[1].reshape(3, 4, 16))
    assert alone.shape == (12, 7, 9, 1)
    assert np.abs(together[0, 7:14, 9:18] - alone[5]).max() > 1e-4


@pytest.mark.parametrize(
    ("positions", "cause"),
    [
        (np.zeros((11, 2)), "12 blocks"),
        (np.ones((12, 2)), "two blocks"),
        (np.arange(24).reshape(12, 2) - 1, "not negative"),
        (np.c_[np.arange(12), np.arange(12) ** 5], "past the limit"),
    ],
)
def test_bad_positions_are_named(block_run, scene, positions, cause):
    with pytest.raises(InputError, match=cause):
        block_run.reconstruct(scene[1], block_positions=positions)
