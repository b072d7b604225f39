"""y as instruments save it: in their own units, with their own axes, in their own order."""

import json
import logging
import signal

import numpy as np
import pytest
import scipy.io

import csgan_tf
from csgan_tf import InputError, progress
from csgan_tf.config import OperatorSettings
from csgan_tf.data.arrays import stored
from csgan_tf.instrument.instrument import Instrument
from csgan_tf.instrument.operators import open_operator
from csgan_tf.instrument.units import Units, find_units
from csgan_tf.sensing.matrix import MatrixOperator
from csgan_tf.sensing.pairs import has_pairs

SHAPE = (16, 16, 1)
SCENE = np.zeros(SHAPE, np.float32)
SCENE[3:13, 4:7], SCENE[3:6, 7:13], SCENE[9:11, 7:11] = 0.9, 0.9, 0.5
SCENES = np.stack([SCENE, SCENE[::-1], SCENE.swapaxes(0, 1)])
BINARY = csgan_tf.create_operator("binary01", SHAPE, 140)
PAIRS = csgan_tf.create_operator("hadamard_pairs", SHAPE, 256)
Y = BINARY.forward(SCENES).numpy()


def read(saved, operator=BINARY, **reading):
    rows = Instrument(operator, **reading).read(saved)
    return rows.read(np.arange(len(rows)))


def error(y, operator=BINARY, scene=SCENE, **flags):
    images = csgan_tf.reconstruct(y, operator, baseline="tv", **flags)
    return np.sqrt(np.mean((images[0] - scene) ** 2))


TIME = np.linspace(-0.05, 0.089, 140)
JITTERED = 1.7e9 + TIME + np.random.default_rng(0).uniform(0, 5e-4, 140)


@pytest.mark.parametrize(
    ("saved", "expected"),
    [
        (np.c_[TIME, Y[0]], Y[:1]),
        (np.c_[Y[0], TIME], Y[:1]),
        (np.c_[JITTERED, Y.T], Y),
        (np.c_[np.arange(140), np.round(Y[0])], np.round(Y[:1])),
        (np.stack([TIME, Y[0]]), Y[:1]),
        (np.c_[[0.1, 0.2, 5.0], Y], Y),
        (Y[..., None], Y),
        (Y.T[None], Y),
        (Y.T[:, None], Y),
        (np.c_[Y.T, np.arange(Y.shape[1]) / 1e3], Y),
        (Y.T, Y),
    ],
)
def test_a_time_axis_or_a_spare_axis_is_no_image(saved, expected):
    np.testing.assert_array_equal(read(saved), expected)


def test_a_batch_axis_is_no_grid_of_blocks():
    images = csgan_tf.reconstruct(Y[:, None], BINARY, baseline="tv")
    np.testing.assert_allclose(images, SCENES, atol=0.05)


@pytest.mark.parametrize("is_streamed", [False, True])
def test_repeated_readings_are_averaged(monkeypatch, is_streamed):
    if is_streamed:
        monkeypatch.setattr(stored, "MAX_LOADED_VALUES", 0)
    traces = (Y[..., None] + [-1.5, 0.5, 1]).reshape(3, -1)
    timed = np.c_[np.arange(420) / 1e3, traces.T]
    for saved in (traces, traces.T, traces.ravel(), timed):
        np.testing.assert_allclose(read(saved, samples_per_pattern=3), Y, 1e-6)
    for dark in (np.full(420, 2.0), np.full(140, 2.0)):
        np.testing.assert_allclose(read(traces, samples_per_pattern=3, offset=dark), Y - 2, 1e-6)
    with pytest.raises(InputError, match="--samples_per_pattern=3"):
        read(traces[0])
    with pytest.raises(InputError, match="give 280 readings"):
        read(traces[0], samples_per_pattern=2)


@pytest.mark.parametrize("count", [1, 2])
def test_an_overload_in_an_array_is_named(count):
    y = Y.repeat(count, axis=1)
    y[1, 40 * count] = 9.9e37
    with pytest.raises(InputError, match="overload mark in row 1, entry 40"):
        read(y, samples_per_pattern=count)


def test_complex_parts_may_lie_on_a_last_axis():
    mask = np.random.default_rng(0).random(SHAPE[:2]) < 0.4
    operator = csgan_tf.create_operator("fourier", SHAPE, mask=mask)
    grids = np.fft.fft2(SCENES[..., 0], norm="ortho") * mask
    for values in (grids, grids[0], grids[:, mask], grids[0, mask]):
        parts = np.stack([values.real, values.imag], axis=-1)
        np.testing.assert_array_equal(read(parts, operator), read(values, operator))


@pytest.mark.parametrize("name", ["hadamard_pairs", "binary_pairs"])
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("as_matrix", [False, True])
def test_pairs_may_be_stacked_or_side_by_side(name, channels, as_matrix):
    operator = csgan_tf.create_operator(name, (16, 16, channels), 120)
    if as_matrix:
        operator = MatrixOperator(operator.patterns(0, 120).reshape(120, -1), operator.image_shape)
    y = operator.forward(SCENES * np.float32([1, 0.3, 0.6][:channels])).numpy()
    y += np.random.default_rng(0).normal(0, 0.1, y.shape).astype(np.float32)
    pairs = y.reshape(3, 60, 2)
    stacked = pairs.swapaxes(1, 2)
    for saved in (y, pairs, stacked, stacked.reshape(3, -1)):
        np.testing.assert_array_equal(read(saved, operator), y)
    np.testing.assert_array_equal(read(pairs[0], operator), y[:1])
    dark = np.repeat([1.0, 2.0], 60)
    np.testing.assert_allclose(read(stacked.reshape(3, -1) + dark, operator, offset=dark), y, 1e-5)


@pytest.mark.parametrize("name", ["binary01", "hadamard", "inpainting", "superresolution"])
def test_other_patterns_are_not_taken_for_pairs(name):
    assert not has_pairs(csgan_tf.create_operator(name, SHAPE))


def test_noise_alone_does_not_change_the_order_of_pairs():
    for noise in np.random.default_rng(0).normal(size=(20, 1, 256)).astype(np.float32):
        np.testing.assert_array_equal(read(noise, PAIRS), noise)


@pytest.mark.parametrize(
    "operator", [BINARY, PAIRS, csgan_tf.create_operator("gaussian", SHAPE, 140)]
)
@pytest.mark.parametrize(("gain", "offset"), [(0.002, 0), (1, 50), (-1, 0), (-300, 4e4)])
def test_gain_and_offset_are_found_with_no_run(operator, gain, offset):
    y = gain * operator.forward(SCENE[None]).numpy().astype(np.float64) + offset
    assert error(y, operator) < 0.04


def test_what_was_found_is_reported_and_what_was_told_is_kept(caplog):
    with caplog.at_level(logging.INFO, "csgan_tf"):
        assert error(0.5 * Y[0], scene=0.5 * SCENE) < 0.01
        assert "gain" not in caplog.text and "offset" not in caplog.text
        assert error(Y[0] / 500 + 7) < 0.04
    found = {record.msg.split()[1]: record.args[0] for record in caplog.records if record.args}
    assert (found["gain"], found["shows"]) == pytest.approx((1 / 500, 7), rel=0.1)
    assert error(Y[0] / 50, scene=SCENE / 50, gain=1) < 0.01
    assert error(Y[0] / 50, scene=SCENE / 50, check=False) < 0.01
    assert error(Y[0] / 50 + 3, gain=1 / 50) < 0.04


@pytest.mark.parametrize("scale", [0.002, 1, 1000])
def test_y_that_no_gain_and_offset_explain_is_refused(scale):
    other = csgan_tf.create_operator("binary01", SHAPE, 140, seed=1)
    with pytest.raises(InputError, match="No gain and offset"):
        error(scale * other.forward(0.4 + 0.5 * SCENE[None]).numpy())


def test_heavy_noise_is_not_taken_for_other_units():
    operator = csgan_tf.create_operator("hadamard_pairs", (32, 32, 1), 256)
    y = operator.forward(0.4 + 0.5 * SCENES.repeat(2, 1).repeat(2, 2)).numpy()
    for row in y + np.random.default_rng(0).normal(0, 0.3 * y.mean(), y.shape):
        assert find_units(operator, row[None]) == Units()


def test_a_dark_frame_stays_dark():
    for y in (np.zeros(140), np.random.default_rng(0).normal(0, 0.03, 140)):
        assert error(y, scene=0 * SCENE) < 0.01


@pytest.mark.parametrize("name", ["gaussian", "binary01"])
def test_a_square_file_is_checked_with_no_run(name, digits):
    operator = csgan_tf.create_operator(name, (14, 14, 1), 60)
    y = operator.forward(digits[:60]).numpy()
    assert len(csgan_tf.reconstruct(y, operator, baseline="inverse")) == 60
    with pytest.raises(InputError, match="--layout=columns"):
        csgan_tf.reconstruct(y.T, operator, baseline="inverse")


def test_a_flat_matlab_matrix_needs_its_pixel_order(tmp_path, refusal, command, run_dir):
    patterns = np.random.default_rng(0).random((5, 14, 14))
    flat = patterns.reshape(5, -1, order="F")
    scipy.io.savemat(tmp_path / "A.mat", {"flat": flat, "stack": np.moveaxis(patterns, 0, -1)})
    flags = {"operator": f"{tmp_path}/A.mat:flat", "output": tmp_path / "p.npy"}
    assert "--pixel_order=F" in refusal("patterns", **flags)
    assert "--pixel_order=F" in refusal("patterns", run_dir=run_dir, **flags)
    for name, order in (("flat", "F"), ("stack", "auto")):
        settings = OperatorSettings(operator=f"{tmp_path}/A.mat:{name}", pixel_order=order)
        np.testing.assert_allclose(open_operator(settings).patterns(0, 5)[..., 0], patterns, 1e-5)


@pytest.mark.parametrize("name", ["patterns", "patterns.tif"])
def test_written_patterns_read_back(tmp_path, command, name):
    flags = {"operator": "hadamard_pairs", "image_shape": "16,16", "num_measurements": 256}
    command("patterns", output=tmp_path / name, **flags)
    operator = open_operator(OperatorSettings(operator=tmp_path / name))
    np.testing.assert_allclose(operator.forward(SCENES), PAIRS.forward(SCENES), atol=1e-3)


@pytest.fixture
def scene_flags(tmp_path):
    np.save(tmp_path / "scenes.npy", SCENES)
    return {"operator": "gaussian", "data": tmp_path / "scenes.npy"}


def test_real_measurements_are_replaced_only_with_overwrite(
    tmp_path, command, refusal, scene_flags
):
    np.save(tmp_path / "y.npy", Y)
    assert "--overwrite" in refusal("measure", output=tmp_path / "y.npy", **scene_flags)
    assert "--overwrite" in refusal("patterns", output=tmp_path / "y.npy", operator="no work done")
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), Y)
    command("measure", "--overwrite", output=tmp_path / "y.npy", **scene_flags)
    assert np.load(tmp_path / "y.npy").shape == (3, 32)


def test_scores_are_replaced_only_with_overwrite(tmp_path, command, refusal, scene_flags):
    flags = scene_flags | {"output": tmp_path, "baseline": "inverse"}
    command("evaluate", **flags)
    scores = tmp_path / "metrics.json"
    scores.write_text("old")
    assert "--overwrite" in refusal("evaluate", **flags) and scores.read_text() == "old"
    command("evaluate", "--overwrite", **flags)
    assert json.loads(scores.read_text())["reconstruction"]


def test_scores_name_the_pixel_scale_the_size_and_the_crop(tmp_path, command, capsys):
    np.save(tmp_path / "counts.npy", np.uint16(4095 * SCENES))
    flags = {"operator": "gaussian", "baseline": "inverse", "pixel_range": "0,4095"}
    command("evaluate", data=tmp_path / "counts.npy", image_shape="6,8", output=tmp_path, **flags)
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    found = [metrics[name] for name in ("image_shape", "crop", "pixel_scale", "pixel_range")]
    assert found == [[6, 8, 1], "the centre, resized to 6x8", [0, 1], [0, 4095]]
    printed = capsys.readouterr().out
    assert all(part in printed for part in ("6x8x1", "the centre", "in 0..1", "0..4095"))


def test_a_command_that_is_killed_leaves_nothing(tmp_path, command, monkeypatch, scene_flags):
    def killed(title, count, chunks):
        yield from chunks
        assert signal.getsignal(signal.SIGTERM) != signal.SIG_DFL
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(progress, "counted", killed)
    with pytest.raises(SystemExit, match="130"):
        command("measure", output=tmp_path / "y.npy", **scene_flags)
    assert [path.name for path in tmp_path.iterdir()] == ["scenes.npy"]
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
