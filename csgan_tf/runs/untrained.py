"""Recovery with no training: `csgan_tf.reconstruct`, and every command that is given no run."""

import dataclasses
from typing import Any

import numpy as np

from csgan_tf import runtime
from csgan_tf.config import Inputs, OperatorSettings
from csgan_tf.data.images.sources import DataSpec, open_split
from csgan_tf.errors import InputError
from csgan_tf.instrument.geometry import sized_by_measurements
from csgan_tf.instrument.instrument import Instrument, Measurements, stored
from csgan_tf.instrument.operators import (
    is_built_in,
    needs_image_shape,
    open_operator,
)
from csgan_tf.models.shipped import shipped_network
from csgan_tf.presets import FAST_ROUNDS
from csgan_tf.recovery.baselines.baseline import Baseline
from csgan_tf.recovery.baselines.registry import BASELINES
from csgan_tf.recovery.photo.flat_scenes import OrFlat
from csgan_tf.recovery.photo.reconstructor import PhotoRecovery
from csgan_tf.recovery.reconstructor import Reconstructor
from csgan_tf.runs.run import Run
from csgan_tf.sensing.noise import default_noise_std
from csgan_tf.sensing.operator import Operator


class _Untrained(Run):
    @property
    def noise_std(self) -> float:
        return default_noise_std(self.operator)

    @property
    def recoveries(self) -> tuple[str, ...]:
        return (self.method,)

    def _check_recovery(self, recovery: str | None) -> None:
        if recovery not in (None, *self.recoveries):
            raise InputError(f"--recovery={recovery} needs a trained run; leave it out.")


class PretrainedRun(_Untrained):
    """The shipped prior. `preset` is default or fast, which stops after fewer rounds."""

    method = "shipped"

    def __init__(self, operator: Operator, config: Inputs, preset: str | None = None) -> None:
        if preset not in (None, "default", "fast"):
            raise InputError(f"The shipped prior has no --preset={preset}; use default or fast.")
        super().__init__(config, operator)
        self._rounds = FAST_ROUNDS if preset == "fast" else None

    def reconstructor(self, recovery: str | None = None) -> Reconstructor:
        self._check_recovery(recovery)
        network = PhotoRecovery(shipped_network(), rounds=self._rounds)
        return network if self._rounds else OrFlat(network)


class BaselineRun(_Untrained):
    """A baseline that needs no training, at its default settings."""

    def __init__(self, name: str, operator: Operator, config: Inputs) -> None:
        usable = [each for each, kind in BASELINES.items() if not kind.needs_training]
        if name not in usable:
            raise InputError(f"--baseline={name} cannot run untrained; use {', '.join(usable)}.")
        super().__init__(config, operator)
        self.method = name

    def reconstructor(self, recovery: str | None = None) -> Baseline:
        self._check_recovery(recovery)
        return BASELINES[self.method](self.operator)


def open_untrained(
    settings: OperatorSettings,
    baseline: str | None = None,
    blocks: bool = False,
    measurements: Measurements | None = None,
    preset: str | None = None,
) -> Run:
    """The shipped prior, or else a baseline. `measurements` may fill in sizes left open."""
    if baseline is not None and preset is not None:
        raise InputError("--preset is for the shipped prior. Leave it out, or --baseline.")
    runtime.prepare_devices()
    if measurements is not None and is_built_in(settings.operator):
        settings = sized_by_measurements(settings, stored(measurements))
    operator = open_operator(settings)
    config = Inputs(image_shape=operator.image_shape, blocks=blocks)
    if baseline is None:
        return PretrainedRun(operator, config, preset)
    return BaselineRun(baseline, operator, config)


def sized_by_images(settings: OperatorSettings, data: str, pixel_range: str) -> OperatorSettings:
    """With the shape of these images, where nothing else gives one."""
    if not needs_image_shape(settings):
        return settings
    images = open_split(DataSpec(data, pixel_range=pixel_range), "all")
    return dataclasses.replace(settings, image_shape=images.image_shape)


def pretrained(
    operator: Any,
    image_shape: tuple[int, ...] | None = None,
    *,
    blocks: bool = False,
    preset: str | None = None,
    operator_seed: int = 0,
    **flags: Any,
) -> Run:
    """The shipped prior, with the methods of a run. `operator` is as for `reconstruct`."""
    return open_untrained(
        _settings(operator, image_shape, operator_seed, flags), None, blocks, preset=preset
    )


def reconstruct(
    y: Measurements,
    operator: Any,
    image_shape: tuple[int, ...] | None = None,
    *,
    baseline: str | None = None,
    blocks: bool = False,
    preset: str | None = None,
    operator_seed: int = 0,
    **flags: Any,
) -> np.ndarray:
    """Images [N, H, W, C] in [0, 1], with no run. `flags` are those of `csgan-reconstruct`.

    `operator` is a name, a file, an array, a SciPy sparse matrix, an `Operator`, or a linear
    TensorFlow function from [B, H, W, C] to [B, m].
    """
    fields = {field.name for field in dataclasses.fields(Instrument)}
    reading = {name: flags.pop(name) for name in fields & flags.keys()}
    settings = _settings(operator, image_shape, operator_seed, flags)
    blocks = blocks or reading.get("block_positions") is not None
    run = open_untrained(settings, baseline, blocks, y, preset)
    return run.reconstruct(y, once=True, **reading)


def _settings(
    operator: Any, image_shape: Any, seed: int, flags: dict[str, Any]
) -> OperatorSettings:
    if unknown := flags.keys() - set(OperatorSettings.names()):
        raise InputError(f"There is no setting {min(unknown)}; see docs/python.md.")
    return OperatorSettings(
        **{"operator": operator, "image_shape": image_shape, "seed": seed} | flags
    )
