"""The shape of an experiment: panels of rows and columns, with one cell at each crossing."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal

Quantity = Literal["mse", "accuracy", "elbo"]
Picture = Literal["curves", "examples", "manifold"]


@dataclasses.dataclass(frozen=True)
class Column:
    """One method.

    Attributes:
        name: what `--columns` calls it.
        settings: fields of `Config` for the run behind it.
        reads: the recovery, classifier or baseline whose score and images it shows.
        is_baseline: whether `reads` is a baseline, for which nothing is trained.
        printed: the paper's figures by row, exactly as it prints them.
        in_smoke: whether the smoke budget runs it unasked.
    """

    name: str
    title: str
    settings: Mapping[str, Any]
    reads: str = "latent"
    is_baseline: bool = False
    printed: Mapping[int, float] = dataclasses.field(default_factory=dict)
    in_smoke: bool = True


@dataclasses.dataclass(frozen=True)
class Panel:
    """A table on one data set. `settings` hold for all of its cells."""

    title: str
    data_set: str
    rows: tuple[int, ...]
    columns: tuple[Column, ...]
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class Experiment:
    """One table or figure. A row is a value of the `Config` field `row_setting`."""

    name: str
    title: str
    panels: tuple[Panel, ...]
    smoke_rows: tuple[int, ...]
    row_setting: str = "num_measurements"
    quantity: Quantity = "mse"
    picture: Picture = "curves"
    note: str = ""

    @property
    def row_title(self) -> str:
        titles = {"num_measurements": "m", "num_clean": "NC", "latent_dim": "k"}
        return titles.get(self.row_setting, self.row_setting.replace("_", " "))

    @property
    def data_sets(self) -> list[str]:
        return list(dict.fromkeys(panel.data_set for panel in self.panels))
