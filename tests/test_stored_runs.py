"""Runs written in each format version open whole in this one. Never regenerate them."""

from pathlib import Path

import numpy as np
import pytest

import csgan_tf

STORED = Path(__file__).parent / "stored_runs"


@pytest.mark.parametrize(
    "name", [f"format_1/{each}" for each in ("unrolled", "covariance", "csgan", "vae")]
)
def test_a_stored_run_gives_what_it_gave_when_it_was_written(name):
    run = csgan_tf.load(STORED / name)
    with np.load(STORED / f"{name}.npz") as expected:
        result = run.recover(expected["y"], "refined", check=False)
        probabilities = run.probabilities(iter([result]), "network")
        np.testing.assert_allclose(result["images"], expected["images"], atol=1e-4)
        np.testing.assert_allclose(next(probabilities), expected["probabilities"], atol=1e-4)
