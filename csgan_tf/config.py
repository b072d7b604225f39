"""The settings of a run, and the presets that fill them in. Imports no TensorFlow."""

import dataclasses
import json
import math
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from csgan_tf.errors import InputError

METHODS = ("unrolled", "csgan", "dcgan", "vae", "csvae")
PRESETS = ("default", "fast", "paper")
RECOVERIES = ("latent", "refined", "elbo")
CLASSIFIERS = ("network", "knn")
SPLITS = ("train", "validation", "test", "all")
LAYOUTS = ("auto", "rows", "columns")

FILE_SETTINGS = ("data", "validation_data", "measurements", "operator")
# These may change after training.
RECOVERY_SETTINGS = ("restarts", "search_steps", "search_rate", "prior_weight", "elbo_weight")


def _setting(
    default: Any, meaning: str, *, choices: Sequence[str] = (), least: float | None = None
) -> Any:
    metadata = {"meaning": meaning, "choices": choices, "least": least}
    return dataclasses.field(default=default, metadata=metadata)


@dataclasses.dataclass(frozen=True)
class Config:
    """Everything that decides a run's weights. Each field is also a flag of `train`.

    Build one with `Config.create`, which applies the method's and the preset's values.
    """

    # What is learned from.
    data: str | None = _setting(
        None, "Images: sample, a TFDS name, a folder or zip, a folder of IDX files, an array file."
    )
    validation_data: str | None = _setting(None, "Validation images, instead of a part of --data.")
    measurements: str | None = _setting(None, "Training data that exists only as rows of y.")
    num_clean: int | None = _setting(
        None, "Keep this many images of --data clean and measure the others once.", least=0
    )
    image_shape: tuple[int, int, int] | None = _setting(
        None, "Height,width,channels of an image, or of a block. Default: that of the data."
    )
    blocks: bool = _setting(False, "Sense pictures of any size in blocks of --image_shape.")
    pixel_range: str = _setting("auto", "Black,white of an array or a 16-bit image, as in 0,4095.")

    # The instrument.
    operator: str = _setting("gaussian", "A built-in operator, or a file that holds the matrix.")
    num_measurements: int | None = _setting(
        None, "m. Default: about an eighth of the pixels, or all rows of a file.", least=1
    )
    scale_factor: int = _setting(2, "Side of the squares that superresolution averages.", least=1)
    noise_std: float | None = _setting(
        None, "Noise floor in the units of y. Default: 0.05 x the rms entry of A.", least=0
    )
    pixel_order: str = _setting(
        "C", "How the matrix flattens an image: C by rows, F as MATLAB does.", choices=("C", "F")
    )
    matrix_layout: str = _setting("auto", "Where the matrix has its patterns.", choices=LAYOUTS)
    layout: str = _setting("auto", "Where --measurements has its images.", choices=LAYOUTS)
    gain: float = _setting(1.0, "Of --measurements: y = gain Ax + offset.")
    offset: str = _setting("0", "Of --measurements: a number, or a file of dark frames.")

    # The networks.
    method: str = _setting("unrolled", "The prior and how it is trained.", choices=METHODS)
    preset: str = _setting("default", "Fills in the settings not given.", choices=PRESETS)
    latent_dim: int = _setting(20, "Entries of z.", least=1)
    width: int = _setting(
        8, "Channels of the correctors or of a GAN's outer layers; a VAE's hidden units.", least=1
    )
    stages: int = _setting(0, "unrolled: correctors, each followed by refinement.", least=0)
    depth: int = _setting(
        0, "unrolled: convolutions between a corrector's first and last.", least=0
    )
    fold: int = _setting(2, "unrolled: correctors work at 1/fold of the resolution.", least=2)
    refinement: str = _setting(
        "variances",
        "unrolled: fit y by learned variances or, the preset for photographs, by their covariance.",
        choices=("variances", "covariance"),
    )
    stabilize: bool = _setting(True, "GAN: the two changes that stop narrow networks collapsing.")
    decoder: str = _setting(
        "auto",
        "VAE likelihood. auto is bernoulli for images that are mostly black and white.",
        choices=("auto", "bernoulli", "gaussian"),
    )
    classifier: bool = _setting(False, "Learn to classify too, where the data has labels.")
    classifier_examples: int = _setting(
        4000, "GAN, VAE: training images whose latents the classifiers learn from.", least=1
    )

    # Recovery.
    inner_steps: int = _setting(20, "Latent steps inside each training step.", least=0)
    inner_rate: float = _setting(1.0, "Step size of those steps.", least=0)
    search_steps: int = _setting(100, "Steps of a latent search from random starts.", least=0)
    search_rate: float = _setting(1.0, "Adam rate of that search.", least=0)
    restarts: int = _setting(10, "Random starts of that search.", least=1)
    prior_weight: float = _setting(0.01, "Weight of mean(z^2) in the latent loss.", least=0)
    whiten: bool = _setting(True, "Measure the residual after making the rows of A orthonormal.")
    elbo_weight: float = _setting(0.0005, "VAE: lambda of the poster's equation 3.", least=0)
    cg_steps: int = _setting(8, "Conjugate-gradient steps of each refinement.", least=0)

    # Training.
    steps: int = _setting(1000, "Training steps.", least=1)
    batch_size: int = _setting(64, "Examples a step, over all devices.", least=1)
    learning_rate: float = _setting(2e-4, "Peak Adam rate.", least=0)
    generator_updates: int = _setting(2, "GAN: generator updates a step.", least=1)
    contrastive_weight: float = _setting(0.0, "GAN: weight of the contrastive loss.", least=0)
    contrastive_margin: float = _setting(0.1, "GAN: its margin.", least=0)
    max_shift: int | None = _setting(
        None, "unrolled: largest random shift of a training image. Default: by need.", least=0
    )
    adversarial_weight: float = _setting(0.0, "unrolled: weight of a discriminator.", least=0)
    seed: int = _setting(0, "Seeds the operator, the weights, the batches and the noise.", least=0)
    precision: str = _setting(
        "auto",
        "Of training. auto is mixed_bfloat16 where the device is quicker in it.",
        choices=("auto", "float32", "mixed_bfloat16"),
    )
    xla: str = _setting(
        "auto", "Compile with XLA. auto is on for a GPU only.", choices=("auto", "on", "off")
    )
    validate_every: int | None = _setting(
        None, "Steps between validations, each with a checkpoint. Default: a tenth.", least=1
    )

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value, choices = getattr(self, field.name), field.metadata["choices"]
            if choices and value not in choices:
                raise InputError(f"--{field.name}={value} is unknown; use {', '.join(choices)}.")
            least = field.metadata["least"]
            if least is not None and value is not None and not least <= value < math.inf:
                raise InputError(f"--{field.name}={value} is out of range; use {least} or more.")
        if self.image_shape is not None:
            object.__setattr__(self, "image_shape", parse_image_shape(self.image_shape))

    @classmethod
    def create(cls, **settings: Any) -> "Config":
        """The method's defaults, then the preset's values, then the settings that are not None."""
        given = {name: value for name, value in settings.items() if value is not None}
        unknown = given.keys() - {field.name for field in dataclasses.fields(cls)}
        if unknown:
            raise InputError(f"Unknown setting {', '.join(sorted(unknown))}; see docs/commands.md.")
        for name in (*FILE_SETTINGS, "offset"):
            if name in given:
                given[name] = str(given[name])
        return cls(**{**_preset_values(cls(**given)), **given})

    @property
    def learns_from_measurements(self) -> bool:
        return self.measurements is not None or self.num_clean is not None

    @property
    def suits_photographs(self) -> bool:
        """Whether the default method takes its wider form, which is for blocks and large images."""
        return self.method == "unrolled" and (self.blocks or _is_large(self))

    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self), indent=2)


def parse_image_shape(shape: str | Sequence[int]) -> tuple[int, int, int]:
    """Reads `28,28,1`; without the channels, the image is grey."""
    parts = shape.split(",") if isinstance(shape, str) else [str(size) for size in shape]
    sizes = [int(part) if part.strip().isdecimal() else 0 for part in parts]
    if len(sizes) not in (2, 3) or 0 in sizes:
        raise InputError(f"--image_shape={shape} is not height,width,channels; write it 28,28,1.")
    return sizes[0], sizes[1], sizes[2] if len(sizes) == 3 else 1


def number_or_text(value: str) -> float | str:
    """For flags such as --offset, which take a number or a name."""
    try:
        return float(value)
    except ValueError:
        return value


_UNROLLED = {
    "latent_dim": 64,
    "width": 32,
    "depth": 1,
    "stages": 6,
    "classifier": True,
    "inner_steps": 1,
    "cg_steps": 3,
    "search_steps": 60,
    "search_rate": 0.1,
    "restarts": 1,
    "prior_weight": 10.0,
    "steps": 6000,
    "batch_size": 32,
    "learning_rate": 2.2e-3,
}
# In a photograph no pixel is much surer than its neighbours, so variances tell little.
_PHOTOGRAPHS = {
    "refinement": "covariance",
    "cg_steps": 1,
    "learning_rate": 1.5e-3,
    "width": 48,
    "depth": 2,
}
_BLOCKS = {"batch_size": 18, "steps": 20_000}
_LARGE_IMAGES = {"stages": 3, "batch_size": 8, "steps": 10_000}
_GAN = {
    "prior_weight": 1.0,
    "steps": 16_000,
    "batch_size": 32,
    "learning_rate": 3e-3,
    "generator_updates": 1,
    "inner_steps": 10,
}
_VAE = {
    "width": 500,
    "steps": 15_000,
    "batch_size": 100,
    "learning_rate": 3e-3,
    "search_rate": 0.1,
    "restarts": 3,
    "prior_weight": 5.0,
}
_METHOD_VALUES: dict[str, dict[str, Any]] = {
    "unrolled": _UNROLLED,
    "csgan": _GAN,
    # Nothing taught this G to be searched, so z needs a firmer hold and shorter steps.
    "dcgan": {**_GAN, "prior_weight": 15.0, "search_rate": 0.2},
    "vae": _VAE,
    "csvae": {**_VAE, "inner_steps": 3, "inner_rate": 0.05},
}


def _preset_values(config: Config) -> dict[str, Any]:
    values = dict(_METHOD_VALUES[config.method])
    is_gan = config.method in ("csgan", "dcgan")
    if config.suits_photographs:
        values |= _PHOTOGRAPHS | (_BLOCKS if config.blocks else _LARGE_IMAGES)
    if is_gan and _is_large(config):
        # The misfit grows with the pixels, and the hold on z must keep up.
        values |= {"prior_weight": 16 * values["prior_weight"], "latent_dim": 50, "steps": 3000}
        values |= {"inner_steps": 5, "inner_rate": 0.3, "search_rate": 0.1}
    if config.preset == "fast":
        if config.method == "unrolled":
            values |= {"stages": 3, "width": 16, "depth": 0, "inner_steps": 0}
        else:
            values |= {"restarts": 2, "search_steps": 30}
    if config.preset == "paper":
        if config.method == "unrolled":
            raise InputError("The papers have no unrolled method; add --method=csgan or vae.")
        values |= _released_gan_settings(config) if is_gan else {"learning_rate": 1e-3}
        values["whiten"] = False
    if is_gan and config.contrastive_weight > 0:
        values |= {"classifier": True, "batch_size": 32}
    return values


def _is_large(config: Config) -> bool:
    return config.image_shape is not None and math.prod(config.image_shape) > 4096


def _released_gan_settings(config: Config) -> dict[str, Any]:
    """The settings of the CSGAN authors' code. The data set is recognised by its name."""
    name = PurePath(config.data or "").name.lower()
    epochs, batch_size = 25, 32 if config.contrastive_weight > 0 else 64
    training_images = 162_770 if "celeb" in name else 50_000
    values: dict[str, Any] = {
        "width": 64,
        "latent_dim": 20,
        "steps": epochs * (training_images // batch_size),
        "batch_size": batch_size,
        "learning_rate": 2e-4,
        "inner_steps": 40 if config.learns_from_measurements else 20,
        "inner_rate": 1.0,
        "search_rate": 1.0,
        "prior_weight": 0.01,
        "generator_updates": 2,
        "stabilize": False,
    }
    if "fashion" in name:
        values |= {"latent_dim": 100, "search_rate": 0.1}
    if "celeb" in name:
        values |= {"latent_dim": 100, "prior_weight": 0.1, "noise_std": 0.005}
        values |= {"restarts": 2, "search_steps": 500, "search_rate": 0.1}
    return values
