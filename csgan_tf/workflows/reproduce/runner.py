"""Training and scoring one cell."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from csgan_tf import atomic
from csgan_tf.archives import write_arrays, write_json
from csgan_tf.models.vae import Vae
from csgan_tf.runs.run import Run
from csgan_tf.runs.trained import TrainedRun, load
from csgan_tf.runs.untrained import PretrainedRun
from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.registry import create_operator
from csgan_tf.workflows.evaluation import figures
from csgan_tf.workflows.evaluation.scoring import evaluate
from csgan_tf.workflows.evaluation.simulation import Scene, Simulation
from csgan_tf.workflows.reproduce.plan import Cell
from csgan_tf.workflows.reproduce.store import Store
from csgan_tf.workflows.training.loop import train

_EXAMPLES = 8


class Runner:
    """Keeps the last run open, since the next cell often shares it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._open: dict[str, Run] = {}

    def run(self, cell: Cell) -> None:
        run = self._opened(cell)
        if cell.sensing[:2] != (cell.config.operator, cell.config.num_measurements):
            run = run.with_operator(_operator(cell))
        if isinstance(run, TrainedRun):  # No table shows a rival, and it can take the longest.
            run = run.without_fallback()
        scene = Scene(cell.source.path, "test", cell.num_images, cell.config.noise_std)
        baselines = [cell.baseline] if cell.baseline else []
        with atomic.staged(self._store.folder(cell)) as folder:
            metrics = evaluate(run, baselines, folder, **dataclasses.asdict(scene))
            if isinstance(run, TrainedRun):
                _add_pictures(folder, run, Simulation(run, scene, for_scores=True), metrics)

    def _opened(self, cell: Cell) -> Run:
        if cell.run_name not in self._open:
            self._open.clear()
            self._open[cell.run_name] = (
                PretrainedRun(_operator(cell), cell.config, "fast")
                if cell.baseline
                else self._trained(cell)
            )
        return self._open[cell.run_name]

    def _trained(self, cell: Cell) -> TrainedRun:
        run_dir = self._store.run_dir(cell)
        train(run_dir, **dataclasses.asdict(cell.config))
        return load(run_dir)


def _operator(cell: Cell) -> Operator:
    name, count, scale_factor = cell.sensing
    return create_operator(name, cell.source.image_shape, count, cell.config.seed, scale_factor)


def _add_pictures(
    folder: Path, run: TrainedRun, simulation: Simulation, metrics: dict[str, Any]
) -> None:
    """Keeps what any figure shows, and scores the views that `evaluate` does not have."""
    views = [_views(run, images, y) for images, y in simulation.chunks()]
    examples = {name: np.concatenate([each[name] for each in views]) for name in views[0]}
    for name in examples.keys() - {"original"}:
        error = np.square(examples[name] - examples["original"]).mean()
        metrics["reconstruction"][name] = {"mse": float(error)}
    write_json(folder / Store.METRICS, metrics)

    _, y = next(simulation.chunks(_EXAMPLES))
    for name in set(run.model.recoveries) - {"latent"}:
        result = run.graph(name, repeatable=False)(y)
        examples |= {name: result["images"], "latent": result["generated"]}
    write_arrays(
        folder / Store.EXAMPLES, {name: each[:_EXAMPLES] for name, each in examples.items()}
    )
    if run.config.latent_dim == 2:
        figures.manifold(folder / Store.MANIFOLD, run.generate)


def _views(run: TrainedRun, images: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
    # For block averaging, the smallest image that fits y is the blurred one.
    backprojected = run.operator.backproject(run.operator.whiten(tf.constant(y))).numpy()
    views = {"original": images, "backprojected": np.clip(backprojected, 0, 1)}
    if isinstance(run.model, Vae):
        mean, _ = run.model.encoder(tf.constant(images))
        views["autoencoded"] = run.generate(mean.numpy())
    return views
