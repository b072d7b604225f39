"""The offset and scale of y, found as for large pictures: by iteration, and one draw of noise."""

import numpy as np
import pytest

import csgan_tf
from csgan_tf.instrument.units import Units, find_units, prefers_columns
from csgan_tf.sensing.balancing import probes
from csgan_tf.sensing.stationary import Stationary

SHAPE = 48, 48, 1


@pytest.fixture(autouse=True)
def as_for_large_pictures(monkeypatch):
    monkeypatch.setattr("csgan_tf.instrument.texture._NOISE_ENTRIES", 1)
    monkeypatch.setattr("csgan_tf.sensing.stationary._MOST_DIAGONALIZED", 0)


@pytest.fixture(scope="module")
def operator():
    return csgan_tf.create_operator("hadamard", SHAPE)


@pytest.fixture(scope="module")
def measured(operator):
    texture = Stationary(SHAPE).filtered(probes(1, *SHAPE), np.sqrt)
    return np.float64(operator.forward(np.clip(0.5 + texture, 0, 1)))


def test_true_units_are_kept(operator, measured):
    assert find_units(operator, measured)._replace(may_clip=False) == Units()


def test_an_inverted_detector_with_a_dark_level_is_found(operator, measured):
    units = find_units(operator, 1e5 - 40 * measured)
    assert units.offset == pytest.approx(1e5, abs=2 * measured.std())
    assert units.sign == -1 and units.saturates


@pytest.mark.parametrize("seed", range(3))
def test_noise_is_no_picture(operator, measured, seed):
    noise = np.random.default_rng(seed).standard_normal(measured.shape)
    assert find_units(operator, 1e5 + 40 * measured.std() * noise) is None


@pytest.mark.parametrize("count", [1, 2])
def test_too_few_measurements_show_no_units(count):
    operator = csgan_tf.create_operator("gaussian", (4, 4, 1), count)
    assert find_units(operator, np.float64([[1e6, -3e6][:count]])) in (None, Units())


def test_a_blank_row_does_not_turn_a_square_file():
    shape = 12, 12, 1
    operator = csgan_tf.create_operator("hadamard", shape, 64)
    textures = Stationary(shape).filtered(probes(64, *shape), np.sqrt)
    square = np.float64(operator.forward(0.5 + textures))
    square[0] = 0
    assert not prefers_columns(operator, square) and prefers_columns(operator, square.T)
