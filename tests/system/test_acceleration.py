"""The settings that a GPU chooses, run on whatever device is here."""

import numpy as np
import pytest

import csgan_tf
from csgan_tf import runtime
from csgan_tf.workflows.run_directory import read_arrays
from tests.system.support import checkpoint


@pytest.mark.parametrize("method", ["unrolled", "csgan"])
@pytest.mark.parametrize(("setting", "value"), [("xla", "on"), ("precision", "mixed_bfloat16")])
def test_faster_arithmetic_learns_nearly_the_same(trained, method, setting, value):
    plain, faster = trained(method), trained(method, **{setting: value})
    errors = [each.result["validation_error"] for each in (faster, plain)]
    assert errors[0] == pytest.approx(errors[1], rel=0.05)
    ours, theirs = (read_arrays(checkpoint(each.path)) for each in (faster, plain))
    assert any(not np.array_equal(ours[key], theirs[key]) for key in theirs)
    assert all(ours[key].dtype == theirs[key].dtype for key in theirs)
    assert getattr(faster.run.config, setting) == value
    assert faster.run.model.compute_dtype == "float32"


def test_a_run_keeps_its_choices_on_another_device(trained, monkeypatch):
    choices = {"precision": "mixed_bfloat16", "xla": "on"}
    monkeypatch.setattr(runtime, "device_choices", lambda: choices)
    run = trained("vae")
    assert csgan_tf.train(run.path, **run.settings | dict.fromkeys(choices, "auto")) == run.result
