"""What a run writes to TensorBoard."""

import collections
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorboard.plugins.hparams import api as hparams

from csgan_tf.config import Config
from csgan_tf.data.outputs import std_as_picture
from csgan_tf.workflows.training.validation import Score, Validation

_SHOWN = 16


class Monitor:
    def __init__(self, folder: Path, config: Config, start_step: int) -> None:
        self._writer = tf.summary.create_file_writer(str(folder))
        self._losses: dict[str, list[float]] = collections.defaultdict(list)
        with self._writer.as_default(step=start_step):
            tf.summary.text("configuration", f"```\n{config.to_json()}\n```")
            hparams.hparams({name: str(value) for name, value in vars(config).items()})

    def add_losses(self, losses: Mapping[str, float]) -> None:
        for name, value in losses.items():
            self._losses[name].append(value)

    def write_losses(self, step: int) -> None:
        """Writes the mean of each loss since the last call."""
        means = {name: float(np.mean(values)) for name, values in self._losses.items()}
        self.write_scalars("train", means, step)
        self._losses.clear()

    def write_scalars(self, group: str, scalars: Mapping[str, float], step: int) -> None:
        with self._writer.as_default(step=step):
            for name, value in scalars.items():
                tf.summary.scalar(f"{group}/{name}", value)

    def write_validation(self, validation: Validation, score: Score, step: int) -> None:
        self.write_scalars("validation", score.scalars, step)
        model, result = validation.model, score.result
        std = std_as_picture(result["std"]) if "std" in result else None
        rows = [validation.images, result["images"], result.get("generated"), std]
        with self._writer.as_default(step=step):
            tf.summary.image(
                "reconstructions",
                _grid([row[:_SHOWN] for row in rows if row is not None]),
                description="Rows, where they exist: originals, reconstructions, G(z) and std.",
            )
            if model.can_generate:
                z = tf.random.stateless_normal([2 * _SHOWN, model.config.latent_dim], seed=[0, 0])
                tf.summary.image("samples", _grid(np.split(model.generate(z).numpy(), 2)))
            if "latents" in result:
                tf.summary.histogram("latents", result["latents"])
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()


def _grid(rows: list[np.ndarray]) -> np.ndarray:
    grid = np.vstack([np.hstack(list(row)) for row in rows])
    return (grid if grid.shape[2] in (1, 3) else grid.mean(axis=2, keepdims=True))[None]
