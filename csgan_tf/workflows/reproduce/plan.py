"""From an experiment, a budget and data to the cells that it takes. Nothing here trains."""

import dataclasses
import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

from csgan_tf.config import CONFIGS, Config
from csgan_tf.errors import InputError
from csgan_tf.workflows.published import PUBLISHED
from csgan_tf.workflows.reproduce.budgets import Budget
from csgan_tf.workflows.reproduce.data_sets import DATA_SETS, Source
from csgan_tf.workflows.reproduce.layout import Column, Experiment, Panel


@dataclasses.dataclass(frozen=True)
class Cell:
    """One evaluation of one run. Equal work has equal names, whichever experiment asks for it.

    Attributes:
        config: of the run, with every preset value filled in.
        sensing: the operator's name, m and scale factor in the evaluation.
    """

    source: Source
    config: Config
    sensing: tuple[str, int | None, int]
    baseline: str | None
    num_images: int

    @property
    def run_name(self) -> str:
        # The content stands for the path, so that the data may move.
        settings = dataclasses.asdict(self.config) | {"data": self.source.fingerprint}
        return f"{self.config.method}-{_digest(settings)}"

    @property
    def name(self) -> str:
        return f"{self.run_name}-{_digest([self.sensing, self.baseline, self.num_images])}"


@dataclasses.dataclass(frozen=True)
class Entry:
    """One place in a panel.

    Attributes:
        cell: None where there is no data, or where the entry is `impossible` for the given reason.
        paper: the printed figure on our scale, and only where the data is the paper's.
    """

    row: int
    column: Column
    cell: Cell | None = None
    impossible: str | None = None
    paper: float | None = None


@dataclasses.dataclass(frozen=True)
class Sheet:
    """A panel with its data, and its entries row by row."""

    panel: Panel
    source: Source | None
    entries: tuple[Entry, ...]

    @property
    def is_stand_in(self) -> bool:
        return self.source is not None and self.source.identity != self.panel.data_set

    @property
    def title(self) -> str:
        return self.panel.title + " (stand-in data)" * self.is_stand_in


@dataclasses.dataclass(frozen=True)
class Plan:
    experiment: Experiment
    budget: Budget
    sheets: tuple[Sheet, ...]


@dataclasses.dataclass(frozen=True)
class Selection:
    """The rows and columns to run, as the flags give them. Empty leaves it to the budget."""

    rows: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()

    def check(self, experiments: Sequence[Experiment]) -> None:
        panels = [panel for experiment in experiments for panel in experiment.panels]
        rows = [str(row) for row in sorted({row for panel in panels for row in panel.rows})]
        columns = list(dict.fromkeys(column.name for panel in panels for column in panel.columns))
        for flag, given, known in (("rows", self.rows, rows), ("columns", self.columns, columns)):
            if unknown := [name for name in given if name not in (*known, "all")]:
                raise InputError(
                    f"--{flag}={unknown[0]} is unknown; use {', '.join(known)} or all."
                )

    def includes(self, plan: Plan, entry: Entry) -> bool:
        # Tracing costs seconds a cell, so smoke keeps to a few that the experiments share.
        everything = plan.budget.name != "smoke"
        usual_row = everything or entry.row in plan.experiment.smoke_rows
        usual_column = everything or entry.column.in_smoke
        return _chosen(self.rows, str(entry.row), usual_row) and _chosen(
            self.columns, entry.column.name, usual_column
        )


def make_plan(experiment: Experiment, budget: Budget, sources: Mapping[str, Source]) -> Plan:
    sheets = []
    for panel in experiment.panels:
        source = sources.get(panel.data_set)
        entries = [
            _entry(experiment, budget, panel, source, row, column) if source else Entry(row, column)
            for row in panel.rows
            for column in panel.columns
        ]
        sheets.append(Sheet(panel, source, tuple(entries)))
    return Plan(experiment, budget, tuple(sheets))


def _entry(
    experiment: Experiment, budget: Budget, panel: Panel, source: Source, row: int, column: Column
) -> Entry:
    data_set = DATA_SETS[panel.data_set]
    settings = {**panel.settings, **column.settings, experiment.row_setting: row}
    config = _config(budget, panel.data_set, source, settings)
    if reason := _impossible(config, source, experiment):
        return Entry(row, column, impossible=reason)

    sensing = config.operator, config.num_measurements, config.scale_factor
    if config.method == "dcgan" and not config.classifier:
        # Its training never sees A, so one run serves every operator. A classifier on z does not.
        config = dataclasses.replace(
            config, operator="gaussian", num_measurements=data_set.prior_measurements
        )
    baseline = column.reads if column.is_baseline else None
    paper = None
    if source.identity == panel.data_set and row in column.printed:
        paper = column.printed[row] * (data_set.error_scale if experiment.quantity == "mse" else 1)
    return Entry(
        row, column, Cell(source, config, sensing, baseline, budget.num_images), paper=paper
    )


def _config(budget: Budget, data_set: str, source: Source, settings: dict[str, Any]) -> Any:
    values = {
        "data": source.path,
        "image_shape": source.image_shape,
        "noise_std": DATA_SETS[data_set].noise_std,
        "refinement": DATA_SETS[data_set].refinement,
        "paper_data": data_set if data_set in PUBLISHED else "mnist",
        **budget.applied_to(settings, is_colour=source.image_shape[2] > 1),
    }
    return Config.create(**CONFIGS[settings["method"]].own(values))


def _impossible(config: Config, source: Source, experiment: Experiment) -> str | None:
    if config.method == "dcgan" and config.num_clean == 0:
        return "DCGAN learns from clean images only"
    if config.num_clean is not None and config.num_clean >= source.num_training:
        return f"the data has only {source.num_training:,} training images"
    if not source.has_labels and (
        getattr(config, "contrastive_weight", False) or experiment.quantity == "accuracy"
    ):
        return "the data has no labels"
    return None


def _chosen(given: tuple[str, ...], name: str, usual: bool) -> bool:
    return (name in given or "all" in given) if given else usual


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:10]
