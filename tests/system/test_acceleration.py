"""The settings that a GPU chooses, run on whatever device is here."""

from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

import csgan_tf
from csgan_tf import runtime
from csgan_tf.archives import read_arrays
from csgan_tf.models.state import named_variables
from csgan_tf.networks.layers import convolution
from csgan_tf.runs.trained import restore
from tests.system.support import HALFWAY, checkpoint, spots


@pytest.mark.parametrize("method", ["unrolled", "csgan"])
@pytest.mark.parametrize(("setting", "value"), [("xla", "on"), ("precision", "mixed_bfloat16")])
def test_faster_arithmetic_moves_the_weights_the_same_way(trained, method, setting, value):
    plain, faster = trained(method), trained(method, **{setting: value})
    errors = [each.result["validation_error"] for each in (faster, plain)]
    assert errors[0] == pytest.approx(errors[1], rel=0.05)
    ours, theirs = (read_arrays(checkpoint(each.path)) for each in (faster, plain))
    kernels = [key for key in theirs if key.startswith("generator.") and "kernel" in key]

    def moves(run, last):
        before = read_arrays(checkpoint(run.path, HALFWAY))
        return np.concatenate([np.ravel(last[key] - before[key]) for key in kernels])

    first, second = moves(faster, ours), moves(plain, theirs)
    cosine = first @ second / np.linalg.norm(first) / np.linalg.norm(second)
    # A search amplifies rounding. Unrelated moves of so many weights would have under 0.03.
    assert cosine > (0.3 if method == "csgan" else 0.85) and (first != second).any()
    assert all(ours[key].dtype == theirs[key].dtype for key in theirs)
    assert getattr(faster.run.config, setting) == value
    assert faster.run.model.networks()["generator"].compute_dtype == "float32"


def test_a_run_keeps_its_choices_on_another_device(trained, monkeypatch):
    choices = {"precision": "mixed_bfloat16", "xla": "on"}
    monkeypatch.setattr(runtime, "device_choices", lambda *_: choices)
    run = trained("vae")
    assert csgan_tf.train(run.path, **run.settings | dict.fromkeys(choices, "auto")) == run.result


@pytest.mark.parametrize(
    ("flags", "one_dnn", "wide_layers", "precision"),
    [
        ("avx2 avx512_bf16 fsrm", True, True, "mixed_bfloat16"),
        ("avx2 avx512_bf16 fsrm", True, False, "float32"),
        ("avx2 avx512_bf16 fsrm", False, True, "float32"),
        ("avx2 avx512f", True, True, "float32"),
    ],
)
def test_a_cpu_gets_bfloat16_only_where_it_gains(
    monkeypatch, flags, one_dnn, wide_layers, precision
):
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda _: [])
    monkeypatch.setattr(runtime.sys, "platform", "linux")
    monkeypatch.setattr(runtime.Path, "read_text", lambda _: f"flags : {flags}\n")
    monkeypatch.setattr(runtime, "_uses_onednn", lambda: one_dnn)
    assert runtime.device_choices(wide_layers)["precision"] == precision


def test_a_lone_picture_is_convolved_alike_with_company(monkeypatch):
    layer, picture = convolution(1, 3, 1.0, relu=True), spots(1)[0]
    monkeypatch.setattr(runtime, "lone_pictures_are_slow", lambda: False)
    alone = layer(picture)
    monkeypatch.setattr(runtime, "lone_pictures_are_slow", lambda: True)
    np.testing.assert_allclose(layer(picture), alone, atol=1e-6, strict=True)


def test_a_bfloat16_model_recovers_as_a_float32_one_does(trained):
    run = trained("unrolled").run
    model = csgan_tf.build_model(replace(run.config, precision="mixed_bfloat16"), run.operator)
    restore(named_variables(model.networks()), read_arrays(trained("unrolled").path / "best.npz"))
    y = run.measure(spots(2)[0])
    np.testing.assert_allclose(model(y), run.model(y), atol=0.02, strict=True)
