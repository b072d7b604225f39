"""Compressed sensing with generative priors.

    import csgan_tf

    images = csgan_tf.reconstruct(y, A)  # with no training

    csgan_tf.train("runs/digits", data="sample")
    images = csgan_tf.load("runs/digits").reconstruct(y)

Names are imported on first use, so that `--help` does not wait for TensorFlow.
"""

import importlib
from typing import TYPE_CHECKING, Any

from csgan_tf import runtime

runtime.choose_keras_backend()

__version__ = "0.2.0"
__all__ = [
    "Config",
    "InputError",
    "Operator",
    "build_model",
    "create_operator",
    "evaluate",
    "load",
    "pretrained",
    "reconstruct",
    "save_operator",
    "save_run",
    "train",
]

if TYPE_CHECKING:
    from csgan_tf.config import Config
    from csgan_tf.errors import InputError
    from csgan_tf.models.registry import build_model
    from csgan_tf.runs.trained import load
    from csgan_tf.runs.untrained import pretrained, reconstruct
    from csgan_tf.sensing.operator import Operator
    from csgan_tf.sensing.registry import create_operator, save_operator
    from csgan_tf.workflows.evaluation.scoring import evaluate
    from csgan_tf.workflows.training.loop import train
    from csgan_tf.workflows.training.saving import save_run

_MODULES = {
    "Config": "config",
    "InputError": "errors",
    "Operator": "sensing.operator",
    "build_model": "models.registry",
    "create_operator": "sensing.registry",
    "evaluate": "workflows.evaluation.scoring",
    "load": "runs.trained",
    "pretrained": "runs.untrained",
    "reconstruct": "runs.untrained",
    "save_operator": "sensing.registry",
    "save_run": "workflows.training.saving",
    "train": "workflows.training.loop",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name != "InputError":
        runtime.check_keras_backend()
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
