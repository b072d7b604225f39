"""The settings of a run: those that all methods share, and a class for each method's own.

Imports no TensorFlow. `presets.py` has the values that fill in what is not given.
"""

import dataclasses
import json
import math
import os
from collections.abc import Iterable, Sequence
from typing import Any

from csgan_tf import presets
from csgan_tf.errors import InputError
from csgan_tf.sensing.limits import has_dense_estimate

METHODS = ("unrolled", "photo", "pretraining", "csgan", "dcgan", "vae", "csvae")
PRESETS = ("default", "fast", "paper")
# The recovery of a run that lost to a rival on its validation images.
FALLBACK = "fallback"
RECOVERIES = ("latent", "refined", "elbo", "tuned", "shipped", FALLBACK)
CLASSIFIERS = ("network", "knn")
SPLITS = ("train", "validation", "test", "all")
LAYOUTS = ("auto", "rows", "columns")

# Operators that `train` makes from the images.
LEARNED = ("learned", "learned_binary")

OPERATOR_FILES = ("operator", "mask", "psf", "indices", "angles")
FILE_SETTINGS = ("data", "validation_data", "measurements", *OPERATOR_FILES)
# These may change after training.
RECOVERY_SETTINGS = ("restarts", "search_steps", "search_rate", "prior_weight", "elbo_weight")
# What a run records in place of an array or a function that it was given.
FROM_PYTHON = "(from Python)"
# The --init_from that starts the photograph prior from random weights.
FROM_SCRATCH = "scratch"


def _setting(
    default: Any, meaning: str, *, choices: Sequence[str] = (), least: float | None = None
) -> Any:
    metadata = {"meaning": meaning, "choices": choices, "least": least}
    return dataclasses.field(default=default, metadata=metadata)


@dataclasses.dataclass(frozen=True, kw_only=True)
class OperatorSettings:
    """What names an operator. From Python, each file may be an array instead."""

    operator: Any = _setting("gaussian", "A built-in operator, or a file that holds the matrix.")
    image_shape: tuple[int, int, int] | None = _setting(
        None, "Height,width,channels of an image, or of a block. Default: that of the data."
    )
    num_measurements: int | None = _setting(
        None, "m. Default: about an eighth of the pixels, or all rows of a file.", least=1
    )
    scale_factor: int = _setting(2, "Side of the squares that superresolution averages.", least=1)
    mask: Any = _setting(None, "fourier: a file that marks the sampled places of k-space.")
    psf: Any = _setting(None, "convolution: a file with the point-spread function.")
    origin: str = _setting(
        "auto", "Where --mask or --psf has its origin.", choices=("auto", "middle", "corner")
    )
    image_origin: str = _setting(
        "auto",
        "fourier: the pixel that the transform counts from; middle if ifftshift comes before it.",
        choices=("auto", "middle", "corner"),
    )
    indices: Any = _setting(None, "hadamard: a file that lists the rows of Sylvester's matrix.")
    first_index: int | None = _setting(None, "Whether --indices counts from 0 or from 1.", least=0)
    num_angles: int | None = _setting(None, "radon: even steps through 180 degrees.", least=1)
    angles: Any = _setting(None, "radon: a file of angles in degrees, instead of --num_angles.")
    num_detectors: int | None = _setting(
        None, "radon: the length of a projection. Default: 1.42 x the longer side.", least=1
    )
    axis_detector: float | None = _setting(
        None,
        "radon: the detector, counted from 0, that faces the axis; may be a fraction.",
        least=0,
    )
    pixel_order: str = _setting(
        "auto",
        "How the matrix flattens an image: C by rows, F as MATLAB does. auto is C, except that a "
        "flat matrix in a .mat file needs to be told.",
        choices=("auto", "C", "F"),
    )
    matrix_layout: str = _setting("auto", "Where the matrix has its patterns.", choices=LAYOUTS)
    seed: int = _setting(0, "Seeds the operator, the weights, the batches and the noise.", least=0)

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

    @property
    def learns_patterns(self) -> bool:
        return isinstance(self.operator, str) and self.operator in LEARNED

    @classmethod
    def names(cls) -> tuple[str, ...]:
        return tuple(field.name for field in dataclasses.fields(cls))


@dataclasses.dataclass(frozen=True, kw_only=True)
class Inputs(OperatorSettings):
    """The operator, and what is learned from."""

    data: str | None = _setting(
        None, "Images: sample, a TFDS name, a folder or zip, a folder of IDX files, an array file."
    )
    validation_data: str | None = _setting(None, "Validation images, instead of a part of --data.")
    measurements: str | None = _setting(None, "Training data that exists only as rows of y.")
    num_clean: int | None = _setting(
        None, "Keep this many images of --data clean and measure the others once.", least=0
    )
    blocks: bool = _setting(False, "Sense pictures of any size in blocks of --image_shape.")
    pixel_range: str = _setting("auto", "Black,white of an array or a 16-bit image, as in 0,4095.")
    noise_std: float | None = _setting(
        None,
        "Noise floor in the units of A x, without --gain. Default: 0.05 x the rms entry of A.",
        least=0,
    )
    layout: str = _setting("auto", "Where --measurements has its images.", choices=LAYOUTS)
    samples_per_pattern: int = _setting(1, "Of --measurements: readings to average.", least=1)
    gain: float = _setting(1.0, "Of --measurements: y = gain Ax + offset.")
    offset: str = _setting("0", "Of --measurements: a number, or a file of dark frames.")

    @property
    def learns_from_measurements(self) -> bool:
        return self.measurements is not None or self.num_clean is not None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(Inputs):
    """Everything that decides a run's weights. Each field is also a flag of `train`.

    `Config.create` gives the chosen method's subclass, filled in from the preset.
    """

    method: str = _setting(
        "unrolled",
        "The prior and how it is trained. Left out, images that are not aligned get photo.",
        choices=METHODS,
    )
    preset: str = _setting("default", "Fills in the settings not given.", choices=PRESETS)
    init_from: str | None = _setting(
        None, "A run whose weights, and whose settings where none are given, this one starts from."
    )
    patterns_for: str = _setting(
        "picture", "What --operator=learned or learned_binary serves.", choices=("picture", "class")
    )
    steps: int = _setting(1000, "Training steps.", least=1)
    batch_size: int = _setting(32, "Examples a step, over all devices.", least=1)
    learning_rate: float = _setting(3e-3, "Peak Adam rate.", least=0)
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

    @staticmethod
    def create(**settings: Any) -> Any:
        """The settings that are not None, over the values of the method and the preset."""
        given = {name: value for name, value in settings.items() if value is not None}
        method = Config(method=given.get("method", "unrolled")).method
        kind = CONFIGS[method]
        kind.check_names(given, method)
        for name in given.keys() & {*FILE_SETTINGS, "offset", "init_from"}:
            is_text = isinstance(given[name], str | os.PathLike | int | float)
            given[name] = str(given[name]) if is_text else FROM_PYTHON
        values = presets.VALUES[method](kind(**given))
        return kind(**kind.own(values) | given)

    @classmethod
    def check_names(cls, names: Iterable[str], method: str) -> None:
        """Refuses a setting that the method would ignore."""
        for name in sorted(set(names) - set(cls.names())):
            takers = [each for each, kind in CONFIGS.items() if name in kind.names()]
            if not takers:
                raise InputError(f"Unknown setting {name}; see docs/commands.md.")
            raise InputError(
                f"--method={method} has no use for --{name}, which is for {', '.join(takers)}. "
                "Leave it out."
            )

    @classmethod
    def own(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """Those of the settings that this method has."""
        return {name: value for name, value in settings.items() if name in cls.names()}

    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self), indent=2)


@dataclasses.dataclass(frozen=True, kw_only=True)
class PhotoConfig(Config):
    rounds: int | None = _setting(
        None,
        "Rounds of three stages. Any that the first weights lack start as copies of their last.",
        least=1,
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class LatentConfig(Config):
    """A method with a generator, and the search for its z."""

    latent_dim: int = _setting(20, "Entries of z.", least=1)
    classifier: bool = _setting(False, "Learn to classify too, where the data has labels.")
    search_steps: int = _setting(100, "Steps of a latent search from random starts.", least=0)
    search_rate: float = _setting(1.0, "Adam rate of that search.", least=0)
    restarts: int = _setting(10, "Random starts of that search.", least=1)
    prior_weight: float = _setting(1.0, "Weight of mean(z^2) in the latent loss.", least=0)
    cg_steps: int = _setting(8, "Conjugate-gradient steps of each refinement.", least=0)


@dataclasses.dataclass(frozen=True, kw_only=True)
class UnrolledConfig(LatentConfig):
    width: int = _setting(32, "Channels of the correctors.", least=1)
    stages: int = _setting(6, "Correctors, each followed by refinement.", least=0)
    depth: int = _setting(1, "Convolutions between a corrector's first and last.", least=0)
    fold: int = _setting(2, "Correctors work at 1/fold of the resolution.", least=2)
    refinement: str = _setting(
        "auto",
        "Fit y by learned variances, which auto takes for images that are mostly black, or by the "
        "images' covariance.",
        choices=("auto", "variances", "covariance"),
    )
    inner_steps: int = _setting(1, "Latent steps of learned size after the encoder.", least=0)
    max_shift: int | None = _setting(
        None, "Largest random shift of a training image. Default: by need.", least=0
    )
    adversarial_weight: float = _setting(0.0, "Weight of a discriminator.", least=0)
    # The presets turn these on. A stored run that does not name them was trained without them.
    error_map: bool = _setting(False, "Learn each pixel's expected error, std, too.")
    stranger_share: float = _setting(
        0.0,
        "Share of the training images that get a mark, or give way to a made-up scene.",
        least=0,
    )
    draft_weight: float = _setting(0.0, "Weight of the stages' own errors in the loss.", least=0)
    weight_decay: float = _setting(
        0.0, "Of the hidden kernels, in learning rates. It weakens in a long training.", least=0
    )
    gauge_pace: float = _setting(
        1.0, "How much faster than the rest the gauges of noise and error learn.", least=0
    )
    overlooked_noise_weight: float = _setting(
        0.0, "Weight in the loss of loud noise that a stage takes for signal.", least=0
    )
    leak: float = _setting(0.0, "Slope of the correctors' rectifiers below zero.", least=0)
    early_stop_share: float = _setting(
        0.0, "Share of the training rows that have only some first patterns.", least=0
    )

    def refinement_under(self, rank: int, image_shape: tuple[int, int, int]) -> str:
        """A covariance step needs a linear estimate that fits in memory."""
        fits = self.refinement == "covariance" and has_dense_estimate(rank, image_shape)
        return "covariance" if fits else "variances"


@dataclasses.dataclass(frozen=True, kw_only=True)
class SearchedConfig(LatentConfig):
    """The papers' methods, which recover by a search."""

    whiten: bool = _setting(True, "Measure the residual after making the rows of A orthonormal.")
    classifier_examples: int = _setting(
        4000, "Training images whose latents the classifiers learn from.", least=1
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class TaskAwareConfig(SearchedConfig):
    inner_steps: int = _setting(10, "Latent steps inside each training step.", least=0)
    inner_rate: float = _setting(1.0, "Step size of those steps.", least=0)


@dataclasses.dataclass(frozen=True, kw_only=True)
class GanConfig(SearchedConfig):
    width: int = _setting(8, "Channels of the outermost layers.", least=1)
    stabilize: bool = _setting(True, "The two changes that stop narrow networks collapsing.")
    # The presets turn this on. A stored run that does not name it was trained without it.
    critic_noise: float = _setting(
        0.0, "Noise on all that a discriminator sees, over the spread of the real data.", least=0
    )
    generator_updates: int = _setting(1, "Generator updates a step.", least=1)
    paper_data: str = _setting(
        "auto",
        "The data set whose settings --preset=paper takes. auto knows them by their content.",
        choices=("auto", "mnist", "fashion_mnist", "celeb_a"),
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class CsGanConfig(GanConfig, TaskAwareConfig):
    contrastive_weight: float = _setting(0.0, "Weight of the contrastive loss.", least=0)
    contrastive_margin: float = _setting(0.1, "Its margin.", least=0)


@dataclasses.dataclass(frozen=True, kw_only=True)
class VaeConfig(SearchedConfig):
    width: int = _setting(500, "Hidden units of the encoder and of the decoder.", least=1)
    decoder: str = _setting(
        "auto",
        "The likelihood. auto is bernoulli for images that are mostly black and white.",
        choices=("auto", "bernoulli", "gaussian"),
    )
    elbo_weight: float = _setting(0.0005, "Lambda of the poster's equation 3.", least=0)


@dataclasses.dataclass(frozen=True, kw_only=True)
class CsVaeConfig(VaeConfig, TaskAwareConfig):
    pass


CONFIGS: dict[str, type[Config]] = {
    "unrolled": UnrolledConfig,
    "photo": PhotoConfig,
    "pretraining": PhotoConfig,
    "csgan": CsGanConfig,
    "dcgan": GanConfig,
    "vae": VaeConfig,
    "csvae": CsVaeConfig,
}


def parse_image_shape(shape: str | Sequence[int]) -> tuple[int, int, int]:
    """Reads `28,28,1`; without the channels, the image is grey."""
    parts = shape.split(",") if isinstance(shape, str) else [str(size) for size in _listed(shape)]
    sizes = [int(part) if part.strip().isdecimal() else 0 for part in parts]
    if len(sizes) not in (2, 3) or 0 in sizes:
        raise InputError(f"--image_shape={shape} is not height,width,channels; write it 28,28,1.")
    return sizes[0], sizes[1], sizes[2] if len(sizes) == 3 else 1


def _listed(sizes: Any) -> Iterable[Any]:
    return sizes if isinstance(sizes, Iterable) else [sizes]


def number_or_text(value: str) -> float | str:
    """For flags such as --offset, which take a number or a name."""
    try:
        return float(value)
    except ValueError:
        return value
