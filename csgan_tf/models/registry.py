"""Every method, by name. A new one is one new file, a line here, a `Config` and its presets."""

from csgan_tf.config import Config
from csgan_tf.models.gan import CsGan, DcGan
from csgan_tf.models.photo import Photo, Pretraining
from csgan_tf.models.trainer import Trainer
from csgan_tf.models.unrolled import Unrolled
from csgan_tf.models.vae import CsVae, Vae
from csgan_tf.networks.layers import constructing
from csgan_tf.sensing.operator import Operator

MODELS: dict[str, type[Trainer]] = {
    "unrolled": Unrolled,
    "photo": Photo,
    "pretraining": Pretraining,
    "csgan": CsGan,
    "dcgan": DcGan,
    "vae": Vae,
    "csvae": CsVae,
}


def build_model(config: Config, operator: Operator, num_classes: int = 0) -> Trainer:
    """A model with fresh weights, which `config.seed` decides."""
    with constructing(config.seed, "float32" if config.precision == "auto" else config.precision):
        return MODELS[config.method](config, operator, num_classes)
