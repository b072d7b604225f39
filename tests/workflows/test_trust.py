"""No confident wrong picture: each is right, or its `std` says how wrong, or it is invalid."""

import csv

import numpy as np
import pytest

import csgan_tf
from csgan_tf.errors import InputError
from csgan_tf.instrument.instrument import Instrument
from csgan_tf.instrument.likelihood import Likelihood
from csgan_tf.instrument.mistakes import check_order
from csgan_tf.instrument.noise import evident_noise
from csgan_tf.instrument.verdict import Limits, Verdict
from csgan_tf.instrument.wild_readings import mended_rows
from csgan_tf.recovery.reconstructor import Result

SHAPE = 32, 32, 1


def errors(images, truth=0.0):
    return np.square(images - truth).mean(axis=(1, 2, 3))


def safe_share(result, truth):
    is_truthful = abs(np.log(errors(result["std"]) / errors(result["images"], truth))) < np.log(4)
    return np.mean(is_truthful | ~result["valid"])


def noise_like(y, noise_std):
    return noise_std * np.random.default_rng(0).standard_normal(y.shape, np.float32)


@pytest.fixture(scope="module")
def scenes():
    """Discs on a shaded ground."""
    generator, (down, across) = np.random.default_rng(0), np.mgrid[:32, :32]
    images = []
    for _ in range(16):
        image = generator.uniform(0.3, 0.6) + generator.uniform(-0.2, 0.2) * down / 32
        for row, column in generator.uniform(4, 28, (3, 2)):
            image[np.hypot(down - row, across - column) < generator.uniform(3, 8)] = (
                generator.random()
            )
        images.append(image)
    return np.float32(images)[..., None]


def measured(name, images, count=200):
    operator = csgan_tf.create_operator(name, SHAPE, count)
    return operator, np.float64(operator.forward(images))


def check(operator, y):
    check_order(Instrument(operator).read(y), Likelihood.of(operator))


def test_a_mark_that_no_digit_has_shows_in_the_picture_and_in_std(run, y, digits):
    """Without strangers the mark comes back at 0.002. So short a run keeps only part of it."""
    marked = digits.copy()
    marked[:, 1:3, 1:3] = 1
    result = run.recover(run.measure(marked), check=False)
    assert result["images"][:, 1:3, 1:3].mean() > 0.1
    assert result["std"][:, 1:3, 1:3].mean() > 3 * run.recover(y)["std"][:, 1:3, 1:3].mean()


@pytest.mark.parametrize("snr_db", [50, 20, 10])
def test_correct_rows_are_valid_and_their_std_and_noise_are_true(run, digits, snr_db):
    y = run.measure(digits, 0.0)
    noise_std = np.sqrt(np.mean(y**2)) / 10 ** (snr_db / 20)
    y = np.concatenate([y, 0 * y[:20]])
    result = run.recover(y + noise_like(y, noise_std))
    assert result["valid"].mean() >= 0.99
    ratio = errors(result["std"][:200]).mean() / errors(result["images"][:200], digits).mean()
    assert 1 / 1.5 < ratio < 1.5
    if snr_db == 10:
        assert 0.5 < np.median(result["noise_std"]) / noise_std < 2


def test_telling_the_noise_does_no_harm(run, digits):
    y = run.measure(digits, 1.0)
    told, untold = (errors(run.reconstruct(y, noise_std=each), digits) for each in (1.0, None))
    assert told.mean() < 1.1 * untold.mean()


def test_rows_that_do_not_belong_are_doubted_one_by_one(run, y, digits):
    texture = np.random.default_rng(0).random(digits.shape, np.float32)
    shuffled = np.random.default_rng(0).permuted(y, axis=1)
    for truth, rows in (texture, run.measure(texture)), (digits, shuffled):
        assert safe_share(run.graph()(rows), truth) >= 0.95


def test_what_is_no_digit_gets_no_sure_class(run, y):
    shuffled = np.random.default_rng(0).permuted(y, axis=1)
    assert np.mean(run.classify(shuffled, check=False).max(axis=1) > 0.9) < 0.05


@pytest.mark.parametrize(("gain", "offset"), [(0.1, 0), (10, 0), (-3, 0), (25, 1000)])
def test_a_run_finds_the_units_of_y(run, y, digits, gain, offset):
    assert errors(run.reconstruct(gain * y + offset), digits).mean() < 0.1 * digits.var()


def test_twice_the_gain_is_found_or_shows(run, y, digits):
    assert safe_share(run.recover(2 * y), digits) > 0.9


@pytest.mark.parametrize(("noise_share", "is_valid"), [(0.01, False), (1.0, True)])
def test_a_dim_picture_passes_for_dark_only_if_noise_could_have_drawn_it(noise_share, is_valid):
    images = np.zeros((1, *SHAPE), np.float32)
    images[:, 8:16, 8:16] = 0.5
    operator, y = measured("gaussian", images)
    y, rms = np.float32(y), float(np.sqrt(np.mean(y**2)))
    result = Result(images, 0.4 * images, noise_std=np.float32([noise_share * rms]))
    verdict = Verdict(Limits(error_threshold=1.0, peak_threshold=0.9), typical=3 * rms)
    assert verdict.valid(operator, y, result, np.zeros(1, np.float32), False) == is_valid


def test_thin_digits_alone_keep_their_brightness(run, digits):
    thin = digits[np.argsort(errors(digits))[:20]]
    y = run.measure(thin)
    np.testing.assert_array_equal(run.reconstruct(y), run.reconstruct(y, check=False))


@pytest.mark.parametrize("name", ["gaussian", "binary01", "hadamard_cake", "hadamard_pairs"])
def test_a_shift_by_one_frame_is_named(scenes, name):
    operator, y = measured(name, scenes)
    check(operator, y)
    check(operator, y + noise_like(y, 0.3 * y.std()))
    with pytest.raises(InputError, match="one frame late"):
        check(operator, np.roll(y, 1, axis=1))


@pytest.mark.parametrize("name", ["binary_pairs", "hadamard_pairs"])
def test_swapped_pairs_are_named_but_an_inverted_detector_is_no_mistake(scenes, name):
    operator, y = measured(name, scenes)
    check(operator, 900 - y)
    with pytest.raises(InputError, match="signs of its pairs swapped"):
        check(operator, y[:, np.arange(200) ^ 1])


@pytest.mark.parametrize(
    ("used", "told"), [("hadamard", "hadamard_cake"), ("hadamard_cake", "hadamard")]
)
def test_another_order_of_patterns_is_named(scenes, used, told):
    with pytest.raises(InputError, match=f"--operator={used};"):
        check(measured(told, scenes)[0], measured(used, scenes)[1])


@pytest.mark.parametrize("name", ["hadamard", "hadamard_cake", "hadamard_natural", "binary01"])
def test_test_targets_are_no_mistake_and_no_noise(name):
    down, across = np.mgrid[:32, :32]
    square, beam = (
        np.maximum(abs(down - 15.5), abs(across - 15.5)) < 8,
        np.hypot(down - 16, across - 16),
    )
    targets = (
        square,
        across // 4 % 2,
        across / 32,
        (across // 4 + down // 4) % 2,
        np.exp(-(beam**2) / 50),
    )
    operator, y = measured(name, 0.9 * np.float32(targets)[..., None], 300)
    likelihood = Likelihood.of(operator)
    for noise_std in 0, 0.05, 1:
        for row in (y + noise_like(y, noise_std))[:, None]:
            check(operator, row)
            np.testing.assert_array_equal(mended_rows(likelihood, row), row)
    assert evident_noise(likelihood, y[1:2], (0.05 / operator.noise_unit) ** 2) is None


def test_single_photons_are_no_wild_readings(scenes):
    operator, y = measured("binary01", scenes)
    counts = np.float64(np.random.default_rng(0).poisson(0.1 * y / y.mean()))
    np.testing.assert_array_equal(mended_rows(Likelihood.of(operator), counts), counts)


def test_a_stuck_detector_is_named(scenes):
    operator, y = measured("binary01", scenes)
    with pytest.raises(InputError, match="same reading"):
        check(operator, 0 * y + y.mean(axis=1, keepdims=True))


def test_a_stuck_row_is_invalid_by_itself(scenes):
    prior = csgan_tf.pretrained("binary01", SHAPE, preset="fast")
    y = prior.measure(scenes[:2])
    y[0] = y[0].mean()
    assert prior.recover(y, once=True, check=False)["valid"].tolist() == [False, True]


def test_a_row_that_contradicts_itself_is_invalid_where_that_matters(scenes):
    prior = csgan_tf.pretrained("hadamard_pairs", SHAPE, preset="fast", num_measurements=100)
    right, swapped, spiked, clipped = y = np.repeat(prior.measure(scenes[:1]), 4, axis=0)
    swapped[:] = right[np.arange(100) ^ 1]
    spiked[50] *= 1.9
    clipped[0] *= 0.85
    valid = prior.recover(y, once=True, check=False)["valid"]
    assert valid.tolist() == [True, False, False, True]


@pytest.mark.parametrize("name", ["gaussian", "binary01", "hadamard_pairs"])
def test_wild_readings_are_replaced_and_no_others(scenes, name):
    operator, y = measured(name, scenes)
    likelihood, spiked = Likelihood.of(operator), y.copy()
    spiked[3, 50], spiked[7, 121] = 1e7, y[7, 121] - 30 * y[7].std()
    check(operator, spiked)
    mended = mended_rows(likelihood, spiked)
    assert np.argwhere(mended != spiked).tolist() == [[3, 50], [7, 121]]
    assert abs(mended - y).max() < 2 * y[7].std()


def test_a_wild_reading_does_not_reach_the_picture(run, y, digits):
    spiked = y.copy()
    spiked[5, 7] = 3000
    result = run.reconstruct(3 * spiked + 10, gain=3, offset=10)
    assert errors(result, digits)[5] < 0.2 * digits.var()


def test_a_star_or_a_grating_is_no_wild_reading(scenes):
    operator = csgan_tf.create_operator("hadamard_cake", SHAPE, 200)
    grating = 0.5 + 0.5 * operator.rows(np.array([150]))
    mask = csgan_tf.create_operator("inpainting", SHAPE, 200)
    star = 0.01 * scenes[:1] + 0.9 * (mask.rows(np.array([70])) > 0)
    for each, scene in (operator, grating), (mask, star):
        y = np.float64(each.forward(np.float32(scene)))
        y += noise_like(y, 1e-3)
        np.testing.assert_array_equal(mended_rows(Likelihood.of(each), y), y)


def test_noise_is_found_where_there_is_some_and_points_are_not_taken_for_it(scenes):
    operator, y = measured("gaussian", scenes)
    likelihood, floor = Likelihood.of(operator), (0.05 / operator.noise_unit) ** 2
    assert evident_noise(likelihood, y + noise_like(y, 5.0), floor) == pytest.approx(5, rel=0.25)
    points = np.float32(np.random.default_rng(0).random((8, *SHAPE)) < 0.008)
    for clean in y, measured("gaussian", points)[1]:
        assert evident_noise(likelihood, clean, floor) is None


def test_a_baseline_gets_the_judged_noise(scenes):
    _, y = measured("gaussian", scenes)
    noisy, flags = y + noise_like(y, 5.0), {"baseline": "stationary", "num_measurements": 200}
    judged, told, floor = (
        errors(
            csgan_tf.reconstruct(noisy, "gaussian", SHAPE, noise_std=each, **flags), scenes
        ).mean()
        for each in (None, 5.0, 0.05)
    )
    assert judged < 1.05 * told < 0.8 * floor


def test_invalid_rows_are_named_in_every_output(command, run_dir, y, tmp_path):
    rows = y[:12].copy()
    rows[4] = 2 * rows[4, ::-1]
    np.save(tmp_path / "y.npy", rows)
    given = {"run_dir": run_dir, "measurements": tmp_path / "y.npy"}
    command("reconstruct", output=tmp_path / "pictures", **given)
    command("classify", output=tmp_path / "classes.csv", **given)
    assert (tmp_path / "pictures/invalid.txt").read_text() == "00004.png\n"
    assert len(list((tmp_path / "pictures/std").glob("*.png"))) == 12
    with (tmp_path / "classes.csv").open() as file:
        assert [row["valid"] for row in csv.DictReader(file)] == [*"111101111111"]
