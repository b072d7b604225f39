"""Pictures for people. Each function writes one PNG."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import NormalDist

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from csgan_tf import atomic

SHOWN = 12


def comparison(path: Path, rows: Mapping[str, Sequence[np.ndarray]]) -> None:
    """One labelled row of images for each entry. Entries of one image each stand side by side."""
    columns = min(SHOWN, *(len(images) for images in rows.values()))
    inches = 0.75 if next(iter(rows.values()))[0].shape[0] <= 64 and columns > 1 else 2.5
    tight = ConstrainedLayoutEngine(w_pad=0.01, h_pad=0.01, wspace=0, hspace=0)
    if columns == 1:
        figure = Figure(figsize=(inches * len(rows), inches + 0.45), layout=tight)
        cells = figure.subplots(1, len(rows), squeeze=False)[0]
        for cell, (label, images) in zip(cells, rows.items(), strict=True):
            _show(cell, images[0])
            cell.set_title(label, parse_math=False)
    else:
        figure = Figure(figsize=(inches * columns + 1.2, inches * len(rows)), layout=tight)
        grid = figure.subplots(len(rows), columns, squeeze=False)
        for axes, (label, images) in zip(grid, rows.items(), strict=True):
            for cell, image in zip(axes, images, strict=False):
                _show(cell, image)
            axes[0].set_ylabel(label, rotation=0, ha="right", va="center", parse_math=False)
    save(figure, path)


def error_curves(path: Path, counts: Sequence[int], errors: Mapping[str, Sequence[float]]) -> None:
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    for name, values in errors.items():
        axes.plot(counts, values, marker="o", label=name)
    axes.set(xlabel="measurements", ylabel="MSE", yscale="log", xticks=counts)
    axes.legend()
    save(figure, path)


def latent_space(
    path: Path, latents: np.ndarray, labels: np.ndarray, class_names: Sequence[str]
) -> None:
    """The latents on their two principal axes, coloured by class."""
    centred = latents - latents.mean(axis=0)
    principal = np.linalg.eigh(centred.T @ centred).eigenvectors[:, ::-1]
    points = np.pad(centred @ principal, [(0, 0), (0, 1)])
    figure = Figure(figsize=(6, 5), layout="constrained")
    axes = figure.subplots()
    by_class = (points[labels == number] for number in range(len(class_names)))
    groups = [axes.scatter(group[:, 0], group[:, 1], s=8) for group in by_class]
    axes.set(xlabel="first principal axis of z", ylabel="second principal axis of z")
    legend = figure.legend(groups, class_names, loc="outside right center", markerscale=2)
    for text in legend.get_texts():
        text.set_parse_math(False)
    save(figure, path)


def manifold(path: Path, generate: Callable[[np.ndarray], np.ndarray], side: int = 12) -> None:
    """G over a grid of equally likely two-dimensional latents, as the poster's Figure 4."""
    ticks = [NormalDist().inv_cdf((index + 0.5) / side) for index in range(side)]
    images = generate(np.array([(across, down) for down in ticks for across in ticks], np.float32))
    figure = Figure(figsize=(6, 6), layout="constrained")
    _show(figure.subplots(), np.vstack([np.hstack(list(row)) for row in np.split(images, side)]))
    save(figure, path)


def save(figure: Figure, path: Path) -> None:
    with atomic.staged(path) as staging:
        figure.savefig(staging, dpi=110)


def _show(axes: Axes, image: np.ndarray) -> None:
    shown = image if image.shape[2] == 3 else image.mean(axis=2)
    axes.imshow(np.clip(shown, 0, 1), cmap="gray", vmin=0, vmax=1, interpolation="nearest")
    axes.set(xticks=[], yticks=[])
