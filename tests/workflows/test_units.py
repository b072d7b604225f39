"""The offset and scale of y, found as for large pictures, where one draw of noise must do."""

import numpy as np
import pytest

import csgan_tf
from csgan_tf.instrument.units import Units, find_units
from csgan_tf.sensing.balancing import probes
from csgan_tf.sensing.stationary import Stationary

SHAPE = 48, 48, 1


@pytest.fixture(autouse=True)
def one_row_at_a_time(monkeypatch):
    monkeypatch.setattr("csgan_tf.instrument.texture._SOLVED_VALUES", 1)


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


@pytest.mark.parametrize("seed", range(8))
def test_noise_is_no_picture(operator, measured, seed):
    noise = np.random.default_rng(seed).standard_normal(measured.shape)
    assert find_units(operator, 1e5 + 40 * measured.std() * noise) is None
