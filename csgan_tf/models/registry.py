"""Every method, by name. A new one is one new file, a line here, a `Config` and its presets."""

import contextlib
import random
from collections.abc import Iterator

import keras

from csgan_tf.config import Config
from csgan_tf.models.gan import CsGan, DcGan
from csgan_tf.models.trainer import Trainer
from csgan_tf.models.unrolled import Unrolled
from csgan_tf.models.vae import CsVae, Vae
from csgan_tf.sensing.operator import Operator

MODELS: dict[str, type[Trainer]] = {
    "unrolled": Unrolled,
    "csgan": CsGan,
    "dcgan": DcGan,
    "vae": Vae,
    "csvae": CsVae,
}


def build_model(config: Config, operator: Operator, num_classes: int = 0) -> Trainer:
    """A model with fresh weights, which `config.seed` decides."""
    with constructing(config.seed, "float32" if config.precision == "auto" else config.precision):
        return MODELS[config.method](config, operator, num_classes)


@contextlib.contextmanager
def constructing(seed: int, precision: str = "float32") -> Iterator[None]:
    """Sets the globals that new layers read, and gives the caller's back afterwards."""
    state, policy = random.getstate(), keras.config.dtype_policy()
    random.seed(seed)  # Keras draws each initializer's seed from Python's generator.
    keras.config.set_dtype_policy(precision)
    try:
        yield
    finally:
        random.setstate(state)
        keras.config.set_dtype_policy(policy)
