"""What a run learns from, and the settings that only the data can decide."""

import dataclasses
import math
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from csgan_tf import runtime
from csgan_tf.config import FILE_SETTINGS, Config, number_or_text
from csgan_tf.data.arrays.files import split_spec
from csgan_tf.data.arrays.measurements import Rows, rows_from_array
from csgan_tf.data.images.pixels import from_unit
from csgan_tf.data.images.sources import DataSpec, ImageSet, open_split
from csgan_tf.data.pipelines import image_batches, measurement_batches
from csgan_tf.errors import InputError
from csgan_tf.instrument.calibration import check_trainable
from csgan_tf.instrument.operators import OperatorSpec
from csgan_tf.models.augmentation import usual_shift
from csgan_tf.models.prior import in_chunks
from csgan_tf.models.registry import MODELS
from csgan_tf.models.vae import suits_bernoulli
from csgan_tf.networks.linear import has_dense_estimate
from csgan_tf.runs.directory import Description
from csgan_tf.runs.streaming import Reading, open_corrected
from csgan_tf.sensing.noise import default_noise_std, simulate
from csgan_tf.sensing.operator import Operator

_SAMPLE_VALUES = 2**27
_SAMPLE_IMAGES = 20_000
_VALIDATION_ROWS = 512
# A training patch is this many blocks a side, so that one block has neighbours all round.
_PATCH_BLOCKS = 3
# Past this many passes over the images, they are shifted at random to hold off overfitting.
_EPOCHS_WITHOUT_SHIFTS = 12
# On a CPU, narrower correctors lose to casts what they gain from bfloat16 products.
_WIDE_LAYER = 48


def data_spec(config: Config) -> DataSpec:
    assert config.data is not None
    return DataSpec(
        config.data, config.validation_data, config.image_shape, config.pixel_range, config.blocks
    )


def sample_images(
    images: ImageSet,
    config: Config,
    most: int = _SAMPLE_IMAGES,
    side: int = 1,
    dtype: np.typing.DTypeLike = np.float32,
) -> np.ndarray:
    """A seeded sample that fits in memory. With blocks, patches of `side` x `side` blocks."""
    height, width, channels = images.image_shape
    count = min(most, _SAMPLE_VALUES // (height * width * channels))
    generator = np.random.default_rng(config.seed)
    if config.blocks:
        size, sources = (side * height, side * width), generator.integers(len(images), size=count)
        pairs = zip(sources, generator.random((count, 2)), strict=True)
        parts = (images.patch(index, size, tuple(at))[None] for index, at in pairs)
    else:
        size, sources = (height, width), np.sort(generator.permutation(len(images))[:count])
        parts = (images.read(chunk) for chunk in in_chunks(sources))
    sample, start = np.empty((len(sources), *size, channels), dtype), 0
    for part in parts:
        sample[start : start + len(part)] = from_unit(part, dtype)
        start += len(part)
    return sample


@dataclasses.dataclass(frozen=True)
class TrainingData:
    config: Config  # with nothing left to `auto`
    operator: Operator
    images: ImageSet | None  # the clean ones, which alone reach the model
    measurements: Rows | None
    validation_images: ImageSet | None
    validation_measurements: Rows | None  # used where there are no validation images
    description: Description
    seen_digests: np.ndarray  # of every training image, clean or measured

    @classmethod
    def open(cls, settings: dict[str, Any]) -> "TrainingData":
        config = Config.create(**settings)
        _check_sources(config)
        images = open_split(data_spec(config), "train") if config.data else None
        spec_fields = (field.name for field in dataclasses.fields(OperatorSpec))
        spec = OperatorSpec(**{name: getattr(config, name) for name in spec_fields})
        if images is not None:
            spec = dataclasses.replace(spec, image_shape=images.image_shape)
        operator = spec.open()
        # Presets depend on the size of the images, which may be known only now.
        config = Config.create(**settings | {"image_shape": operator.image_shape})
        if config.noise_std is None:
            config = dataclasses.replace(config, noise_std=default_noise_std(operator))

        fingerprints = {"operator": operator.fingerprint()}
        seen, rows = np.zeros(0, np.uint64), None
        if images is not None:
            fingerprints["data"], seen = images.fingerprint(), images.digests()
        if config.measurements is not None:
            reading = Reading(
                gain=config.gain, offset=number_or_text(config.offset), layout=config.layout
            )
            rows = open_corrected(operator, config.measurements, reading)
            fingerprints["measurements"] = rows.fingerprint()
            check_trainable(operator, rows)
        if config.num_clean is not None:
            assert images is not None
            images, rows = _keep_clean(images, operator, config)

        validation_images = validation_rows = None
        if config.validation_data is not None:
            with_shape = dataclasses.replace(config, data=config.data or config.validation_data)
            validation_images = open_split(data_spec(with_shape), "validation")
            fingerprints["validation_data"] = validation_images.fingerprint()
        elif rows is not None:
            rows, validation_rows = _hold_out(rows, config.seed)
        else:
            validation_images = open_split(data_spec(config), "validation")
        if not MODELS[config.method].learns_from_measurements:
            rows = None

        _check_learnable(config, operator, images, rows, validation_images)
        config = _resolved(config, operator, images, rows)
        class_names = images.class_names if images is not None and config.classifier else ()
        description = Description(config, class_names, fingerprints)
        return cls(
            config, operator, images, rows, validation_images, validation_rows, description, seen
        )

    def sample(self) -> tuple[np.ndarray | None, np.ndarray | None]:
        """Images and measurements for `Prior.adapt`."""
        images = None
        if self.images is not None:
            images = sample_images(self.images, self.config, dtype=np.uint16)  # Half the memory.
        if self.measurements is None:
            return images, None
        count = min(_SAMPLE_IMAGES // 2, _SAMPLE_VALUES // int(np.prod(self.operator.image_shape)))
        order = np.random.default_rng(self.config.seed).permutation(len(self.measurements))
        return images, self.measurements.read(np.sort(order[:count]))

    def batches(self, start_step: int, shard: tuple[int, int]) -> tf.data.Dataset:
        """One replica's batches. Beside measurements, clean images get a quarter of the rows."""
        config, streams = self.config, []
        if self.images is not None:
            size, patch = config.batch_size, None
            if self.measurements is not None:
                size = max(1, size // 4 // shard[1]) * shard[1]
            if config.blocks:
                side = 1 if MODELS[config.method].searches else _PATCH_BLOCKS
                height, width, _ = self.operator.image_shape
                size = math.ceil(max(1, size // side**2) / shard[1]) * shard[1]
                patch = side * height, side * width
            streams.append(image_batches(self.images, size, config.seed, start_step, shard, patch))
        if self.measurements is not None:
            streams.append(
                measurement_batches(
                    self.measurements, config.batch_size, config.seed, start_step, shard
                )
            )
        if len(streams) == 1:
            return streams[0]
        merge = tf.autograph.experimental.do_not_convert(lambda clean, measured: clean | measured)
        return tf.data.Dataset.zip(*streams).map(merge)


def _check_sources(config: Config) -> None:
    if config.data is None and config.measurements is None:
        raise InputError(
            "There is nothing to train on. Give --data (try sample) or --measurements."
        )
    if config.num_clean is not None and (config.measurements or config.data is None):
        raise InputError(
            "--num_clean measures --data itself. Give it --data and no --measurements."
        )
    if config.measurements is None and (config.gain != 1 or number_or_text(config.offset)):
        raise InputError("--gain and --offset describe --measurements. Give them to reconstruct.")
    if config.blocks and config.learns_from_measurements:
        raise InputError("--blocks trains on clean pictures. Drop --measurements and --num_clean.")
    if config.measurements and not MODELS[config.method].learns_from_measurements:
        raise InputError(
            f"--method={config.method} cannot learn from --measurements; use unrolled or csgan."
        )


def _check_learnable(
    config: Config,
    operator: Operator,
    images: ImageSet | None,
    rows: Rows | None,
    validation_images: ImageSet | None,
) -> None:
    if images is None and rows is None:
        raise InputError(f"--method={config.method} needs clean images. Raise --num_clean.")
    if images is None and config.method == "unrolled" and not operator.shifts_reveal_null_space:
        raise InputError(
            f"--operator={config.operator} misses the same frequencies of an image however that is "
            "shifted, so measurements alone cannot reveal them. Add some clean images with --data."
        )
    if config.contrastive_weight and (images is None or images.labels is None):
        raise InputError("--contrastive_weight needs labels. Give --data with class sub-folders.")
    if validation_images is None and operator.num_measurements < 2:
        raise InputError("One measurement leaves none to withhold. Give --validation_data.")


def _keep_clean(
    images: ImageSet, operator: Operator, config: Config
) -> tuple[ImageSet | None, Rows]:
    """The paper's simulation. The images that are not kept exist from here on only as y."""
    assert config.num_clean is not None and config.noise_std is not None
    if config.num_clean >= len(images):
        raise InputError(
            f"--num_clean={config.num_clean} leaves none of the {len(images)} training images to "
            "measure. Lower it, or leave it out."
        )
    order = np.random.default_rng(config.seed).permutation(len(images))
    clean, others = np.sort(order[: config.num_clean]), np.sort(order[config.num_clean :])
    y = [
        simulate(
            operator,
            images.read(others[start : start + 1024]),
            config.noise_std,
            config.seed,
            start,
        )
        for start in range(0, len(others), 1024)
    ]
    rows = rows_from_array(
        np.concatenate(y), operator.num_measurements, operator.is_complex, "rows"
    )
    return images.subset(clean) if len(clean) else None, rows


def _hold_out(rows: Rows, seed: int) -> tuple[Rows, Rows]:
    if len(rows) < 2:
        raise InputError(f"{rows.label} has one row, too few to train on. Give more measurements.")
    order = np.random.default_rng(seed).permutation(len(rows))
    count = min(_VALIDATION_ROWS, max(1, len(rows) // 20))
    return rows.subset(np.sort(order[count:])), rows.subset(np.sort(order[:count]))


def _resolved(
    config: Config, operator: Operator, images: ImageSet | None, rows: Rows | None
) -> Config:
    choices = runtime.device_choices(config.suits_photographs and config.width >= _WIDE_LAYER)
    values: dict[str, Any] = {
        name: value for name, value in choices.items() if getattr(config, name) == "auto"
    }
    values["num_measurements"] = operator.num_samples
    values["validate_every"] = config.validate_every or max(1, -(-config.steps // 10))
    labelled = images is not None and images.labels is not None and not config.blocks
    values["classifier"] = config.classifier and labelled
    if not has_dense_estimate(operator.rank, operator.image_shape):
        values["refinement"] = "variances"
    if config.decoder == "auto":
        is_binary = images is None or suits_bernoulli(sample_images(images, config, 500))
        values["decoder"] = "bernoulli" if is_binary else "gaussian"
    if config.max_shift is None:
        values["max_shift"] = _needed_shift(config, operator, images, rows)
    # Absolute, so that `evaluate` finds the data from any working directory.
    for name in FILE_SETTINGS:
        spec = getattr(config, name)
        is_built_in = spec in (None, "sample") or (name == "operator" and operator.name != "matrix")
        if not is_built_in and split_spec(spec)[0].exists():
            values[name] = str(Path(spec).absolute())
    return dataclasses.replace(config, **values)


def _needed_shift(
    config: Config, operator: Operator, images: ImageSet | None, rows: Rows | None
) -> int:
    if config.blocks:  # Patches are cut at random places already.
        return 0
    epochs = config.steps * config.batch_size / len(images) if images else 0
    if rows is not None or epochs > _EPOCHS_WITHOUT_SHIFTS:
        return usual_shift(operator.image_shape)
    # Large images are always too few for their covariance.
    return 1 if config.suits_photographs else 0
