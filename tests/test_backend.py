"""The package needs Keras on TensorFlow, whatever the user's other programs use."""

import os
import subprocess
import sys

import keras
import pytest

import csgan_tf


def test_another_backend_in_the_environment_is_passed_over():
    program = "import csgan_tf; csgan_tf.build_model; import keras; print(keras.backend.backend())"
    environment = os.environ | {"KERAS_BACKEND": "jax"}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True)
    assert done.stdout.strip() == b"tensorflow" and b"KERAS_BACKEND=jax" in done.stderr


def test_keras_that_already_runs_on_another_backend_is_refused(monkeypatch):
    monkeypatch.setattr(keras.backend, "backend", lambda: "jax")
    with pytest.raises(csgan_tf.InputError, match="KERAS_BACKEND=tensorflow"):
        csgan_tf.load("any")
