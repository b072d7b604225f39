"""An experiment's picture: curves, examples or a manifold, under a title that gives the budget."""

import textwrap
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import imread

from csgan_tf import atomic
from csgan_tf.archives import read_arrays
from csgan_tf.workflows.evaluation import figures
from csgan_tf.workflows.reproduce.plan import Plan
from csgan_tf.workflows.reproduce.results import QUANTITY_TITLES, Results, by_column
from csgan_tf.workflows.reproduce.store import Store

# That of `figures.save`, so that a picture keeps its pixels under the title.
_DPI = 110
_TITLE_INCHES = 0.75
_LETTERS_AN_INCH = 12
_COLOURS = colormaps["tab20"]([*range(0, 20, 2), *range(1, 20, 2)])


def plot(path: Path, plan: Plan, results: Results, store: Store) -> None:
    with atomic.staged(path) as staging:
        picture = _picture(staging, plan, store)
        title = f"{results['title']}\nbudget: {results['budget']}"
        if picture is None:
            figure = _curves(results)
        else:
            figure = _under_title(picture)
            title += f"; {plan.sheets[0].title}"
        width = int(_LETTERS_AN_INCH * figure.get_figwidth())
        lines = [textwrap.fill(line, width) for line in title.splitlines()]
        figure.suptitle("\n".join(lines), fontsize=10)
        figures.save(figure, staging)


def _picture(scratch: Path, plan: Plan, store: Store) -> Path | None:
    """The file with the experiment's images, if it shows any and has some."""
    experiment, entries = plan.experiment, plan.sheets[0].entries
    done = [
        (each, store.folder(each.cell)) for each in entries if each.cell and store.has(each.cell)
    ]
    if experiment.picture == "curves" or not done:
        return None
    if experiment.picture == "manifold":
        return done[0][1] / Store.MANIFOLD
    rows: dict[str, list[np.ndarray]] = {}
    has_rows = len(plan.sheets[0].panel.rows) > 1
    for entry, folder in done:
        examples = read_arrays(folder / Store.EXAMPLES)
        label = entry.column.title + f"\n{experiment.row_title} = {entry.row}" * has_rows
        rows |= {"original": list(examples["original"]), label: list(examples[entry.column.reads])}
    figures.comparison(scratch, rows)
    return scratch


def _under_title(picture: Path) -> Figure:
    pixels = imread(picture)
    height, width = (side / _DPI for side in pixels.shape[:2])
    figure = Figure(figsize=(width, height + _TITLE_INCHES), dpi=_DPI)
    figure.figimage(pixels, origin="upper")
    return figure


def _curves(results: Results) -> Figure:
    panels = results["panels"]
    figure = Figure(figsize=(5.5 * len(panels), 5), layout="constrained")
    for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        _draw_panel(axes, panel)
        axes.set(xlabel=results["row_title"], ylabel=QUANTITY_TITLES[results["quantity"]])
        if not axes.lines:
            axes.text(0.5, 0.5, "not run", ha="center", transform=axes.transAxes)
            continue
        axes.legend(fontsize=8, ncols=2, loc="upper center", bbox_to_anchor=(0.5, -0.15))
        if results["quantity"] == "mse":
            axes.set_yscale("log")
    return figure


def _draw_panel(axes: Axes, panel: Results) -> None:
    """Rows are evenly spaced, as they grow about geometrically and may start at zero."""
    rows = list(dict.fromkeys(cell["row"] for cell in panel["cells"]))
    for colour, (title, cells) in zip(_COLOURS, by_column(panel).items(), strict=False):
        for whose, style, label in (("ours", "o-", title), ("paper", "x--", f"{title}, paper")):
            values = [cell[whose] for cell in cells]
            if any(value is not None for value in values):
                axes.plot(values, style, color=colour, label=label)
    axes.set_xticks(range(len(rows)), [str(row) for row in rows])
    axes.set(title=panel["title"], xlim=(-0.3, len(rows) - 0.7))
