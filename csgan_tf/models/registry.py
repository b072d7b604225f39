"""Every method, by name. A new one is one new file, one line here and its values in config.py."""

import keras

from csgan_tf.config import Config
from csgan_tf.models.gan import CsGan, DcGan
from csgan_tf.models.prior import Prior
from csgan_tf.models.unrolled import Unrolled
from csgan_tf.models.vae import CsVae, Vae
from csgan_tf.sensing.operator import Operator

MODELS: dict[str, type[Prior]] = {
    "unrolled": Unrolled,
    "csgan": CsGan,
    "dcgan": DcGan,
    "vae": Vae,
    "csvae": CsVae,
}


def build_model(config: Config, operator: Operator, num_classes: int = 0) -> Prior:
    """A model with fresh weights, which `config.seed` decides."""
    keras.utils.set_random_seed(config.seed % 2**32)
    previous = keras.config.dtype_policy()
    keras.config.set_dtype_policy("float32" if config.precision == "auto" else config.precision)
    try:
        return MODELS[config.method](config, operator, num_classes)
    finally:
        keras.config.set_dtype_policy(previous)
