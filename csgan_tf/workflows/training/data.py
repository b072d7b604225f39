"""What a run learns from."""

import dataclasses
import functools
import math
from typing import Any

import numpy as np
import tensorflow as tf

from csgan_tf.chunks import index_chunks
from csgan_tf.config import OPERATOR_FILES, Config, OperatorSettings, number_or_text
from csgan_tf.data.arrays.measurements import Rows, as_rows, in_memory
from csgan_tf.data.images.sources import ImageSet, open_split
from csgan_tf.data.pipelines import image_batches, measurement_batches
from csgan_tf.errors import InputError
from csgan_tf.instrument.instrument import Instrument
from csgan_tf.instrument.mistakes import check_trainable
from csgan_tf.instrument.operators import open_operator
from csgan_tf.instrument.units import prefers_columns
from csgan_tf.models.photo_lessons import drawn_batches
from csgan_tf.models.registry import MODELS
from csgan_tf.runs.directory import Description
from csgan_tf.sensing.first_rows import MOST_PATTERNS
from csgan_tf.sensing.noise import noise_floor, simulate
from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.registry import check_options
from csgan_tf.workflows.sampling import SAMPLE_IMAGES, SAMPLE_VALUES, data_spec, sample_images
from csgan_tf.workflows.training import resolving
from csgan_tf.workflows.training.patterns import learn_patterns
from csgan_tf.workflows.training.rivals import suits_photo

_VALIDATION_ROWS = 512


@dataclasses.dataclass(frozen=True)
class TrainingData:
    config: Any  # the method's `Config`, with nothing left to `auto`
    operator: Operator
    images: ImageSet | None  # the clean ones, which alone reach the model
    measurements: Rows | None
    validation_images: ImageSet | None
    validation_measurements: Rows | None  # used where there are no validation images
    description: Description
    seen_digests: np.ndarray  # of every training image, clean or measured

    @classmethod
    def open(
        cls,
        settings: dict[str, Any],
        earlier: dict[str, Any] | None = None,
        learned: Operator | None = None,
    ) -> TrainingData:
        """`earlier` holds what a run that is being resumed chose for itself, and `learned` the
        patterns that it has learned already.
        """
        given = {name: value for name, value in settings.items() if value is not None}
        chosen = {name: value for name, value in given.items() if not _is_auto(value)}
        settings = (earlier or {}) | chosen
        if isinstance(settings.get("operator"), Operator):
            settings.setdefault("image_shape", settings["operator"].image_shape)
        config = Config.create(**settings)
        resolving.check_sources(config)
        images = open_split(data_spec(config), "train") if config.data else None
        shape = config.image_shape if images is None else images.image_shape
        if shape:
            resolving.check_size(shape)
        # A `Config` only notes that an array or a function was given.
        sensing: dict[str, Any] = {name: getattr(config, name) for name in OperatorSettings.names()}
        sensing |= {name: settings[name] for name in OPERATOR_FILES if name in settings}
        sensing["image_shape"] = shape
        is_open = resolving.leaves_method_open(settings, config)
        if config.learns_patterns:
            check_options(config.operator, sensing)
            if config.data and learned is None:  # So that a wrong path costs no training.
                open_split(data_spec(config), "validation")
            operator = learned or learn_patterns(config, images, is_open)
        else:
            operator = open_operator(OperatorSettings(**sensing))
        resolving.check_size(operator.image_shape)
        if is_open and suits_photo(config, operator, images):
            settings["method"] = "photo"
            config = Config.create(**settings)
        settings |= {"image_shape": operator.image_shape, "num_measurements": operator.num_samples}
        settings |= resolving.facts(config, images)
        config = Config.create(**settings)
        if config.xla == "on":
            operator.check_compiles()
        config = dataclasses.replace(config, noise_std=noise_floor(operator, config.noise_std))

        fingerprints = {}
        seen, rows = np.zeros(0, np.uint64), None
        if images is not None:
            fingerprints["data"], seen = images.fingerprint(), images.digests()
        if config.measurements is not None:
            offset = number_or_text(config.offset)
            instrument = Instrument(
                operator,
                gain=config.gain,
                offset=offset,
                layout=config.layout,
                samples_per_pattern=config.samples_per_pattern,
            )
            rows = instrument.read(
                config.measurements, functools.partial(prefers_columns, operator)
            )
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
            fingerprints["validation"] = validation_images.fingerprint()
        if not MODELS[config.method].learns_from_measurements:
            rows = None

        resolving.check_learnable(config, operator, images, rows, validation_images)
        config = resolving.resolved(config, operator, images, rows)
        if chosen.get("early_stop_share") and not getattr(config, "early_stop_share", 0):
            raise InputError(
                f"--early_stop_share needs whole images, and at most {MOST_PATTERNS:,} real "
                "patterns that are independent of each other. Leave it out."
            )
        class_names = (
            images.class_names
            if images is not None and getattr(config, "classifier", False)
            else ()
        )
        description = Description(config, class_names, fingerprints, tuple(sorted(chosen)))
        return cls(
            config, operator, images, rows, validation_images, validation_rows, description, seen
        )

    def sample(self) -> tuple[np.ndarray | None, np.ndarray | None, int]:
        """The arguments of `Trainer.adapt`."""
        images, distinct = None, 0
        if self.images is not None:
            images = sample_images(self.images, self.config, dtype=np.uint16)  # Half the memory.
            if len(images) < len(self.images):  # Else the sample's own pixels count copies better.
                distinct = len(np.unique(self.images.digests()))
        if self.measurements is None:
            return images, None, distinct
        count = min(SAMPLE_IMAGES // 2, SAMPLE_VALUES // int(np.prod(self.operator.image_shape)))
        order = np.random.default_rng(self.config.seed).permutation(len(self.measurements))
        return images, self.measurements.read(np.sort(order[:count])), distinct

    def batches(self, start_step: int, shard: tuple[int, int]) -> tf.data.Dataset:
        """One replica's batches. Beside measurements, clean images get a quarter of the rows."""
        config, streams = self.config, []
        if config.method == "pretraining":
            assert self.images is not None
            return drawn_batches(self.images, config.batch_size, config.seed, start_step, shard)
        if self.images is not None:
            size, patch = config.batch_size, None
            if self.measurements is not None:
                size = max(1, size // 4 // shard[1]) * shard[1]
            if config.blocks:
                side = MODELS[config.method].patch_blocks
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


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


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
        simulate(operator, images.read(others[rows]), config.noise_std, config.seed, rows[0])
        for rows in index_chunks(len(others), operator.image_shape)
    ]
    array = in_memory(np.concatenate(y))
    rows = as_rows(array, operator.num_measurements, operator.is_complex, "rows")
    return images.subset(clean) if len(clean) else None, rows


def _hold_out(rows: Rows, seed: int) -> tuple[Rows, Rows]:
    if len(rows) < 2:
        raise InputError(f"{rows.label} has one row, too few to train on. Give more measurements.")
    order = np.random.default_rng(seed).permutation(len(rows))
    count = min(_VALIDATION_ROWS, max(1, len(rows) // 20))
    return rows.subset(np.sort(order[count:])), rows.subset(np.sort(order[:count]))
